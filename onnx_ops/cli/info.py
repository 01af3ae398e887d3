"""`onnx-ops info`: what is installed, built and usable."""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from importlib import metadata

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

from onnx_ops import _native
from onnx_ops.domain import DOMAIN, OPSET_VERSION
from onnx_ops.runtime.cuda import CUDA_PROVIDER, find_obstacles, has_provider
from onnx_ops.runtime.library import get_library_path, get_standalone_library_path
from onnx_ops.runtime.models import make_model
from onnx_ops.runtime.sessions import create_session
from onnx_ops.version import VERSION


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    add_parser("info", help="show versions, the instruction set, providers and libraries").set_defaults(handle=_info)


def _version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "not installed"


def _try_cuda() -> list[str]:
    """Start the CUDA provider and run a node on it. Return what went wrong, if anything."""
    keys = np.array([3, 1, 3])
    x, y = (helper.make_tensor_value_info(name, TensorProto.INT64, [None]) for name in "xy")
    model = make_model(helper.make_graph([helper.make_node("Unique", ["x"], ["y"], domain=DOMAIN)], "trial", [x], [y]))
    try:
        # Both the warning and ONNX Runtime's printing would only say again what is returned.
        with warnings.catch_warnings(action="ignore"), redirect_stdout(None):
            session = create_session(model, providers=[CUDA_PROVIDER])
            if obstacles := find_obstacles(session):
                return obstacles
            session.disable_fallback()
            (result,) = session.run(None, {"x": keys})
    except Exception as error:  # ONNX Runtime's exceptions have no narrower base.
        return [str(error).strip()]
    return [] if np.array_equal(result, np.unique(keys)) else ["a trial run gave a wrong result"]


def _cuda_status() -> str:
    architectures = _native.cuda_architectures()
    if architectures is None:
        return "not built (install with ONNX_OPS_CUDA=1)"
    obstacles = _try_cuda()
    return f"built for {architectures}; " + ("not usable: " + "; ".join(obstacles) if obstacles else "usable")


def _runtime_version() -> str:
    cuda = f" (CUDA {onnxruntime.cuda_version})" if has_provider() else ""
    return f"{onnxruntime.__version__}{cuda}"


def _info(_: Namespace) -> None:
    facts = {
        "onnx-ops": VERSION,
        "domain": f"{DOMAIN}, version {OPSET_VERSION}",
        "onnx": _version("onnx"),
        "onnxruntime": _runtime_version(),
        "onnxruntime-extensions": _version("onnxruntime-extensions"),
        "instruction set": _native.instruction_set(),
        "providers": ", ".join(onnxruntime.get_available_providers()),
        "CUDA kernels": _cuda_status(),
        "library": get_library_path(),
        "standalone library": get_standalone_library_path(),
    }
    for name, fact in facts.items():
        print(f"{name + ':':<24}{fact}")
