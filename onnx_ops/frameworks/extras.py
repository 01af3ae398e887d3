"""Checks that the optional dependencies are installed."""

from importlib.util import find_spec


def require(extra: str, *modules: str) -> None:
    """Raise an ImportError that names the pip extra to install, if any of the modules is missing."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ImportError(
            f'this needs {" and ".join(missing)}: run `pip install ".[{extra}]"` in the onnx-ops checkout',
            name=missing[0],
        )
