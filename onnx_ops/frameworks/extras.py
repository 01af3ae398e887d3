"""Checks that the optional dependencies are installed."""

from importlib.util import find_spec

_MODULES = {"tensorflow": ("tensorflow", "tf2onnx"), "torch": ("torch",)}


def require(extra: str) -> None:
    """Raise an ImportError that names the pip extra to install, if any of its modules is missing."""
    if missing := [module for module in _MODULES[extra] if find_spec(module) is None]:
        raise ImportError(
            f'this needs {" and ".join(missing)}: run `pip install ".[{extra}]"` in the onnx-ops checkout',
            name=missing[0],
        )
