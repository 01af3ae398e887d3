"""The shapes that an operator takes and gives, derived from its Layout and Extents in domain.py."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from onnx_ops.domain import Extent, Layout, Operator, Port

# An integer, a symbol's name, None for an unknown length, or a framework's own symbolic integer.
Length = Any
Shape = list[Length] | None  # None if even the rank is unknown.
Broadcast = Callable[[Length, Length], Length]


class NodeError(ValueError):
    """A node breaks its operator's rules."""


def _is_searched(operator: Operator, port: Port) -> bool:
    return operator.layout is Layout.ROWS and port.name == operator.prepared_input


def _check_inputs(operator: Operator, inputs: Sequence[Shape], axis: int | None) -> None:
    for port, shape in zip(operator.inputs, inputs, strict=False):
        if shape is None:
            continue
        if operator.layout is Layout.VECTORS and len(shape) != 1:
            raise NodeError(f"{port.name} must be a vector (rank 1), but has rank {len(shape)}")
        if not shape and (operator.layout is Layout.BATCH or _is_searched(operator, port)):
            raise NodeError(f"{port.name} must have rank 1 or more, but is a scalar")
        if axis is not None and not -len(shape) <= axis < len(shape):
            raise NodeError(f"axis {axis} is out of range for an input of rank {len(shape)}")
        if operator.layout is Layout.VECTOR_OR_LANES and axis is None:
            is_matrix = len(shape) == 2 and all(isinstance(length, int) and length != 1 for length in shape)
            if is_matrix or len(shape) not in (1, 2):
                raise NodeError(
                    f"without an axis, {port.name} must have shape [N], [1, N] or [N, 1], but has shape {shape}"
                )


def _element_count(shape: Shape) -> Length:
    if shape is None:
        return None
    symbols = [length for length in shape if isinstance(length, str | None)]
    count = math.prod(length for length in shape if not isinstance(length, str | None))
    if not symbols or count == 0:
        return count
    return symbols[0] if len(symbols) == 1 and count == 1 else None


def _broadcast_names(one: Length, other: Length) -> Length:
    """Broadcast two lengths of which at least one is symbolic or unknown.

    A symbol may stand for 1. So a number wins over a symbol, and two different symbols give an unknown length.
    """
    return next((each for each in (one, other) if isinstance(each, int)), one if one == other else None)


def _broadcast(one: Length, other: Length, names: str, broadcast_symbols: Broadcast) -> Length:
    for first, second in ((one, other), (other, one)):
        if isinstance(first, int) and first == 1:
            return second
    if not isinstance(one, int) or not isinstance(other, int):
        return broadcast_symbols(one, other)
    if one != other:
        raise NodeError(f"the rows of {names} don't broadcast: one axis has lengths {one} and {other}")
    return one


def _lookup_shape(operator: Operator, inputs: Sequence[Shape], broadcast_symbols: Broadcast) -> Shape:
    x, searched = reversed(inputs) if _is_searched(operator, operator.inputs[0]) else inputs
    if x is None or searched is None:
        return None
    if len(searched) == 1:
        return x
    if not x:
        raise NodeError(f"x can be a scalar only if {operator.prepared_input} is a vector")
    names = f"x and {operator.prepared_input}"
    pairs = zip_longest(reversed(x[:-1]), reversed(searched[:-1]), fillvalue=1)
    return [*reversed([_broadcast(*pair, names, broadcast_symbols) for pair in pairs]), x[-1]]


def _shape(port: Port, x: Shape, axis: int | None, selected: Length) -> Shape:
    match port.extent:
        case Extent.PER_ITEM:
            return [x[0] if x else None]
        case Extent.SCALAR:
            return []
        case Extent.LIKE_INPUT:
            return x
        case Extent.SELECTION if axis is not None:
            return x and [selected if index == axis % len(x) else length for index, length in enumerate(x)]
        case Extent.PER_CANDIDATE:
            return [_element_count(x) if axis is None else x and x[axis]]
        case _:
            return [selected]


def output_shapes(
    operator: Operator,
    inputs: Sequence[Shape],
    attributes: Mapping[str, Any],
    selected: Length,
    broadcast_symbols: Broadcast = _broadcast_names,
) -> list[Shape]:
    """Return the shape of each output. Raise NodeError for input shapes that can't be valid.

    `selected` stands for the data-dependent length: how many elements or slices the op selects. A framework with its
    own symbolic integers passes `broadcast_symbols`, which broadcasts two lengths of which at least one is symbolic.
    """
    axis = attributes.get("axis")
    _check_inputs(operator, inputs, axis)
    return [
        _lookup_shape(operator, inputs, broadcast_symbols)
        if port.extent is Extent.PER_LOOKUP
        else _shape(port, inputs[0], axis, selected)
        for port in operator.outputs
    ]
