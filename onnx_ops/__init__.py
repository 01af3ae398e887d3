"""Fast set, lookup, search, sort, pooling and hash operators for ONNX. Importing registers their schemas with onnx.

The public interface is what `__all__` lists here and in `reference`, `tensorflow` and `torch`.
"""

import importlib
import importlib.util
import pkgutil
from typing import TYPE_CHECKING, Any

# In a checkout, this folder hides the installed package, which is where the compiled kernels are.
__path__ = pkgutil.extend_path(__path__, __name__)
if importlib.util.find_spec("onnx_ops._native") is None:
    raise ImportError("onnx-ops is not built: run `pip install .` or `pip install -e .` in its checkout")

from onnx_ops.arrays.distinct import multi_unique, unique
from onnx_ops.arrays.hashing import fingerprint, hash_bucket, hash_code
from onnx_ops.arrays.ordering import invert_permutation, sort, top_k
from onnx_ops.arrays.pooling import segment_reduce
from onnx_ops.arrays.rows import index_of, is_in_row, search_sorted
from onnx_ops.arrays.sets import is_in, list_diff
from onnx_ops.arrays.threads import set_max_threads
from onnx_ops.domain import DOMAIN, OPSET_VERSION
from onnx_ops.runtime.library import get_library_path, get_standalone_library_path
from onnx_ops.runtime.models import make_model
from onnx_ops.runtime.sessions import create_session
from onnx_ops.schemas.registration import register_schemas as _register_schemas
from onnx_ops.version import VERSION as _VERSION

if TYPE_CHECKING:
    from onnx_ops import reference as reference
    from onnx_ops import tensorflow as tensorflow
    from onnx_ops import torch as torch
    from onnx_ops.frameworks.script import opset
    from onnx_ops.graph import lower, optimize, with_fallback

__version__ = _VERSION

__all__ = [
    "DOMAIN",
    "OPSET_VERSION",
    "create_session",
    "fingerprint",
    "get_library_path",
    "get_standalone_library_path",
    "hash_bucket",
    "hash_code",
    "index_of",
    "invert_permutation",
    "is_in",
    "is_in_row",
    "list_diff",
    "lower",
    "make_model",
    "multi_unique",
    "opset",
    "optimize",
    "search_sorted",
    "segment_reduce",
    "set_max_threads",
    "sort",
    "top_k",
    "unique",
    "with_fallback",
]

# Loaded on first use, so that a program that only runs models never pays for importing them.
_LAZY_NAMES = {"lower": "graph", "optimize": "graph", "with_fallback": "graph", "opset": "frameworks.script"}
_LAZY_MODULES = ("reference", "tensorflow", "torch")


def __getattr__(name: str) -> Any:
    if name in _LAZY_NAMES:
        return getattr(importlib.import_module(f"{__name__}.{_LAZY_NAMES[name]}"), name)
    if name in _LAZY_MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


def __dir__() -> list[str]:
    # `help` reads every name that is listed, so a module that needs a framework is listed only once it is imported.
    return [*__all__, *(name for name in globals() if name.startswith("__") or name in _LAZY_MODULES)]


_register_schemas()
