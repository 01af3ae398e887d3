"""Gives each function on tensors the description that its NumPy namesake has."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

import onnx_ops

Function = TypeVar("Function", bound=Callable[..., Any])

_SHARED = ("Parameters", "Returns", "Raises")


def _sections(function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """Return the opening of a docstring in NumPy's style, and the text under each of its headings."""
    opening, *parts = re.split(r"\n\n(\w+)\n-+\n", inspect.getdoc(function) or "")
    return opening, dict(zip(parts[::2], parts[1::2], strict=True))


def documented_as_namesake(function: Function) -> Function:
    """Complete a docstring that has only a first line, what is particular to tensors, and an example."""
    opening, inherited = _sections(getattr(onnx_ops, function.__name__))
    own_opening, own = _sections(function)
    sections = {title: re.sub("array_like|ndarray", "Tensor", inherited.get(title, "")) for title in _SHARED} | own
    parts = [opening, *own_opening.split("\n\n")[1:]]
    function.__doc__ = "\n\n".join(
        [*parts, *(f"{title}\n{'-' * len(title)}\n{text}" for title, text in sections.items())]
    )
    return function
