"""Starting an InferenceSession on a model that has our nodes."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnxruntime
from google.protobuf.message import DecodeError
from onnx import ModelProto

from onnx_ops.runtime.cuda import CUDA_PROVIDER as CUDA_PROVIDER
from onnx_ops.runtime.cuda import check_graph_capture, find_obstacles, load_cuda_libraries
from onnx_ops.runtime.options import find_conflict, new_options, register_library
from onnx_ops.schemas.validation import (
    all_nodes,
    find_misspelling,
    find_problems,
    find_unfaithful_hashes,
    find_unknown_versions,
    is_ours,
)

Providers = Sequence[str | tuple[str, dict[str, Any]]]


def _parse(model: str | bytes) -> ModelProto:
    """Return the model without its external data, or an empty model if it is not in ONNX's own format."""
    try:
        parsed: ModelProto = ModelProto.FromString(model if isinstance(model, bytes) else Path(model).read_bytes())
    except DecodeError:
        return ModelProto()
    return parsed


def _warn_if_left_on_cpu(session: onnxruntime.InferenceSession) -> None:
    if obstacles := find_obstacles(session):
        reasons = "; ".join(obstacles)
        warnings.warn(f"{CUDA_PROVIDER} was requested, but onnx-ops nodes will run on the CPU: {reasons}", stacklevel=3)


def create_session(
    model: str | os.PathLike[str] | bytes | ModelProto,
    sess_options: onnxruntime.SessionOptions | None = None,
    providers: Providers | None = None,
) -> onnxruntime.InferenceSession:
    """Start an ONNX Runtime session that has our kernels, and those of onnxruntime-extensions.

    Parameters
    ----------
    model : path, bytes or onnx.ModelProto
        The model. Give a path if it has external data.
    sess_options : onnxruntime.SessionOptions, optional
        The library is registered on them unless they have it already. Threads may share them.
    providers : list, optional
        As for `onnxruntime.InferenceSession`. The default is the CPU provider alone.

    Returns
    -------
    session : onnxruntime.InferenceSession
        An ordinary session. Bad data fails one run, with an error that names the op and the cause.

    Raises
    ------
    TypeError
        `model` has another type.
    ValueError
        A node of ours is faulty, even where ONNX Runtime would ignore that, as with a misspelt attribute. Or the
        options have another library for the domain, or `enable_cuda_graph` would leave out nodes that run on the CPU.
        ONNX Runtime's own errors pass through.

    Warns
    -----
    UserWarning
        The model has a version of the domain that this release lacks, or a node of onnxruntime-extensions that doesn't
        hash as TensorFlow does. Or CUDA is requested, but our nodes will run on the CPU.

    Examples
    --------
    >>> graph = onnx.parser.parse_graph("g (int64[N] x) => (int64[N] y) { y = ai.onnx.contrib.Sort(x) }")
    >>> session = onnx_ops.create_session(onnx_ops.make_model(graph))
    >>> session.run(None, {"x": [3, 1, 2]})[0].tolist()
    [1, 2, 3]
    """
    if isinstance(model, ModelProto):
        parsed, source = model, model.SerializeToString()
    elif not isinstance(model, str | bytes | os.PathLike):
        raise TypeError(f"the model must be a path, bytes or an onnx.ModelProto, not {type(model).__name__}")
    else:
        source = model if isinstance(model, bytes) else os.fspath(model)
        parsed = _parse(source)
    if problems := find_problems(parsed):
        raise ValueError(problems[0])
    for line in find_unfaithful_hashes(parsed) + find_unknown_versions(parsed):
        warnings.warn(line, stacklevel=2)
    may_use_domain = not parsed.HasField("graph") or any(map(is_ours, all_nodes(parsed)))
    del parsed
    if sess_options is not None:
        register_library(sess_options, is_needed=may_use_domain)
    options = sess_options or new_options()
    if wants_cuda := CUDA_PROVIDER in [each if isinstance(each, str) else each[0] for each in providers or ()]:
        load_cuda_libraries()
    try:
        session = onnxruntime.InferenceSession(source, options, providers=providers or ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's exceptions have no narrower base.
        if cause := find_conflict(str(error)) or find_misspelling(_parse(source), str(error)):
            raise ValueError(cause) from error
        raise
    if wants_cuda and may_use_domain:
        check_graph_capture(session)
        _warn_if_left_on_cpu(session)
    return session
