"""Getting the kernels into ONNX Runtime, and building models that it loads."""

import ctypes
import importlib.machinery
import importlib.util
import os
import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import onnxruntime
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, helper

from onnx_ops import _native
from onnx_ops.domain import DOMAIN, OPSET_VERSION
from onnx_ops.validation import all_nodes, find_problems, is_ours

# onnx's own defaults are newer than any ONNX Runtime loads.
DEFAULT_OPSET = 19
_OLDEST_IR_VERSION = 9

CUDA_PROVIDER = "CUDAExecutionProvider"

Providers = Sequence[str | tuple[str, dict[str, Any]]]


def get_standalone_library_path() -> str:
    """The kernels as a library that needs no Python, for `RegisterCustomOpsLibrary` in any host."""
    return str(Path(_native.__file__).with_name("libonnx_ops.so"))


def _find_extensions_library() -> str | None:
    """Finds it without importing its package, which would import torch and transformers."""
    package = importlib.util.find_spec("onnxruntime_extensions")
    if package is None:
        return None
    library = importlib.machinery.PathFinder.find_spec("_extensions_pydll", package.submodule_search_locations)
    if library is None:
        raise ImportError(f"onnxruntime-extensions at {package.origin} has no compiled library; reinstall it")
    return library.origin


@cache
def get_library_path() -> str:
    """The library to give to `SessionOptions.register_custom_ops_library`.

    It is onnxruntime-extensions' own, with our kernels handed to it, so its ops work in the same model.
    Where that package isn't installed (it has no wheels from Python 3.14), it is the standalone library.
    """
    standalone = get_standalone_library_path()
    extensions = _find_extensions_library()
    if extensions is None:
        return standalone
    # Shape inference needs ONNX Runtime's API before any kernel is made, and this is how Python can pass it.
    onnxruntime.SessionOptions().register_custom_ops_library(standalone)
    add_to_extensions = ctypes.CDLL(standalone).OnnxOpsAddToExtensions
    add_to_extensions.restype = ctypes.c_void_p
    if add_to_extensions(None, ctypes.CDLL(extensions).AddExternalCustomOp):
        raise RuntimeError("onnxruntime-extensions refused the kernels of onnx-ops")
    return extensions


def _register(options: onnxruntime.SessionOptions) -> None:
    """Registers the library once, since ONNX Runtime refuses options that have it twice."""
    marker = "onnx_ops.registered"
    try:
        options.get_session_config_entry(marker)
    except RuntimeError:
        options.register_custom_ops_library(get_library_path())
        options.add_session_config_entry(marker, "1")


def _parse(model: str | bytes) -> ModelProto:
    """The model without its external data, or an empty one if it is not in ONNX's own format."""
    try:
        parsed: ModelProto = ModelProto.FromString(model if isinstance(model, bytes) else Path(model).read_bytes())
    except DecodeError:
        return ModelProto()
    return parsed


def _warn_if_left_on_cpu(session: onnxruntime.InferenceSession, providers: Providers | None) -> None:
    if CUDA_PROVIDER not in [each if isinstance(each, str) else each[0] for each in providers or ()]:
        return
    if _native.cuda_architectures() is None:
        reason = "onnx-ops was built without its CUDA kernels; reinstall it with ONNX_OPS_CUDA=1"
    elif CUDA_PROVIDER not in session.get_providers():
        reason = "ONNX Runtime could not start that provider; see `onnx-ops info`"
    else:
        return
    warnings.warn(f"{CUDA_PROVIDER} was requested, but onnx-ops nodes will run on the CPU: {reason}", stacklevel=3)


def create_session(
    model: str | os.PathLike[str] | bytes | ModelProto,
    sess_options: onnxruntime.SessionOptions | None = None,
    providers: Providers | None = None,
) -> onnxruntime.InferenceSession:
    """An InferenceSession with the domain registered, for a path, serialised bytes or a ModelProto.

    The library is registered on `sess_options`, which must not have it by other means. Raises ValueError
    for a faulty node of ours, also where ONNX Runtime would ignore the fault, as with a misspelt attribute.
    """
    if isinstance(model, ModelProto):
        parsed, source = model, model.SerializeToString()
    else:
        source = model if isinstance(model, bytes) else os.fspath(model)
        parsed = _parse(source)
    if problems := find_problems(parsed):
        raise ValueError(problems[0])
    may_use_domain = not parsed.HasField("graph") or any(map(is_ours, all_nodes(parsed)))
    del parsed
    options = sess_options or onnxruntime.SessionOptions()
    _register(options)
    session = onnxruntime.InferenceSession(source, options, providers=providers or ["CPUExecutionProvider"])
    if may_use_domain:
        _warn_if_left_on_cpu(session, providers)
    return session


def make_model(graph: GraphProto, *, opset_version: int = DEFAULT_OPSET, **fields: Any) -> ModelProto:
    """`onnx.helper.make_model`, with opset imports and an IR version that ONNX Runtime loads.

    `opset_version` is that of the standard ops. Entries in `opset_imports` are kept, and take precedence.
    """
    versions = {"": opset_version, DOMAIN: OPSET_VERSION}
    versions |= {function.domain: 1 for function in fields.get("functions", ())}
    versions |= {entry.domain: entry.version for entry in fields.pop("opset_imports", ())}
    imports = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
    needed = helper.find_min_ir_version_for(imports, ignore_unknown=True)
    fields.setdefault("ir_version", max(needed, _OLDEST_IR_VERSION))
    return helper.make_model(graph, opset_imports=imports, **fields)
