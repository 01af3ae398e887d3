"""Registers the library on SessionOptions, which callers may share, and may already have given a library.

ONNX Runtime takes one library for a domain. A second registration succeeds, but then no session can start with those
options, and the API has no way to ask which libraries they hold.
"""

import threading
from weakref import WeakSet

import onnxruntime
from onnx import TensorProto, helper

from onnx_ops.domain import DOMAIN
from onnx_ops.runtime.library import get_library_path
from onnx_ops.runtime.models import make_model

# Each of these takes one tensor of strings.
_OP_OF_OURS, _OP_OF_EXTENSIONS = "Fingerprint", "StringUpper"
_UNKNOWN_OP = "NoLibraryHasThisOp"
_ADVICE = f"make new options, and for '{DOMAIN}' register either nothing or only onnx_ops.get_library_path()"

_lock = threading.Lock()
_registered: WeakSet[onnxruntime.SessionOptions] = WeakSet()


def _has_op(options: onnxruntime.SessionOptions, op_type: str) -> bool:
    """Return whether the options have a library that defines this op.

    The probe is a model with this op followed by an unknown one: the load error names the first that is missing. The
    load fails before ONNX Runtime starts a provider or saves an optimized model.
    """
    nodes = [
        helper.make_node(op_type, ["x"], ["y"], domain=DOMAIN),
        helper.make_node(_UNKNOWN_OP, ["y"], ["z"], domain=DOMAIN),
    ]
    x, z = (helper.make_tensor_value_info(name, TensorProto.STRING, [1]) for name in "xz")
    model = make_model(helper.make_graph(nodes, "probe", [x], [z]))
    profiles, options.enable_profiling = options.enable_profiling, False  # Profiling would leave a file.
    try:
        onnxruntime.InferenceSession(model.SerializeToString(), options, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's exceptions have no narrower base.
        return _UNKNOWN_OP in str(error)
    finally:
        options.enable_profiling = profiles
    return False


def new_options() -> onnxruntime.SessionOptions:
    """Return default options with the library registered."""
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(get_library_path())
    return options


def register_library(options: onnxruntime.SessionOptions, *, is_needed: bool = True) -> None:
    """Register the library, unless the options have our kernels already.

    Options that have onnxruntime-extensions without our kernels are left unchanged, and raise ValueError if
    `is_needed`.
    """
    with _lock:
        if options in _registered:
            return
        if _has_op(options, _OP_OF_OURS):
            _registered.add(options)
        elif not _has_op(options, _OP_OF_EXTENSIONS):
            options.register_custom_ops_library(get_library_path())
            _registered.add(options)
        elif is_needed:
            raise ValueError(
                "sess_options has onnxruntime-extensions without the kernels of onnx-ops, and ONNX Runtime takes one "
                f"library for a domain; {_ADVICE}, which has the ops of both"
            )


def find_conflict(load_error: str) -> str | None:
    """Return an explanation if the load failed because the options have two libraries for a domain, or else None."""
    if "Conflicting with a registered kernel" in load_error or "Domain already set" in load_error:
        return f"sess_options has two libraries for one domain, and ONNX Runtime takes only one; {_ADVICE}"
    return None
