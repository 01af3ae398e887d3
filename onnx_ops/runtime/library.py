"""Finding the library, and registering it with ONNX Runtime."""

import ctypes
import importlib.machinery
import importlib.util
import sys
import threading
from functools import cache
from pathlib import Path

import onnxruntime

from onnx_ops import _native
from onnx_ops.runtime.python_ops import reserve_our_names

_hand_over_lock = threading.Lock()


def get_standalone_library_path() -> str:
    """Return the path of the library that has only our kernels, and needs no Python.

    Copy that file to a server, or give it to a tool in another process, to register as a library of custom ops.

    Returns
    -------
    path : str
        A file in the installed package.

    Examples
    --------
    >>> options = onnxruntime.SessionOptions()
    >>> options.register_custom_ops_library(onnx_ops.get_standalone_library_path())
    """
    return str(Path(_native.__file__).with_name(_native.LIBRARY_NAME))


def _find_extensions_library() -> importlib.machinery.ModuleSpec | None:
    """Find onnxruntime-extensions' library without importing its package, which imports torch and transformers."""
    package = importlib.util.find_spec("onnxruntime_extensions")
    if package is None:
        return None
    name = f"{package.name}._extensions_pydll"
    library = importlib.machinery.PathFinder.find_spec(name, package.submodule_search_locations)
    if library is None:
        raise ImportError(f"onnxruntime-extensions at {package.origin} has no compiled library; reinstall it")
    return library


def get_library_path() -> str:
    """Return the path of the library to register for a session in this process.

    It is onnxruntime-extensions' library with our kernels added, so that package's ops work in the same model. The
    kernels are added in this process only: give any other process `get_standalone_library_path()`.

    Returns
    -------
    path : str
        For `SessionOptions.register_custom_ops_library`. It is that of the standalone library on Windows, and where
        onnxruntime-extensions isn't installed.

    Raises
    ------
    ValueError
        A Python op that was defined through onnxruntime-extensions has the name of one of ours.

    Examples
    --------
    >>> options = onnxruntime.SessionOptions()
    >>> options.register_custom_ops_library(onnx_ops.get_library_path())
    """
    # A cache alone would let several threads make the first call at once.
    with _hand_over_lock:
        return _hand_over_kernels()


@cache
def _hand_over_kernels() -> str:
    """Add our kernels to onnxruntime-extensions if possible, and return the path of the library that has them."""
    standalone = get_standalone_library_path()
    library = None if sys.platform == "win32" else _find_extensions_library()
    if library is None:
        return standalone
    reserve_our_names(library)
    extensions = str(library.origin)
    # Shape inference needs ONNX Runtime's API before any kernel is made, and from Python only a registration passes it.
    onnxruntime.SessionOptions().register_custom_ops_library(standalone)
    add_to_extensions = ctypes.CDLL(standalone).OnnxOpsAddToExtensions
    add_to_extensions.restype = ctypes.c_void_p
    if add_to_extensions(None, ctypes.CDLL(extensions).AddExternalCustomOp):
        raise RuntimeError("onnxruntime-extensions refused the kernels of onnx-ops")
    return extensions
