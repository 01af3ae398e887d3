"""The shapes that an operator takes and gives, derived from its Layout and Extents in domain.py."""

import math
from collections.abc import Callable, Mapping
from itertools import zip_longest
from typing import Any

from onnx_ops.domain import Extent, Layout, Operator, Port

# An integer, a symbol's name, None for an unknown length, or a framework's own symbolic integer.
Length = Any
Shape = list[Length] | None  # None if even the rank is unknown.
InputShapes = Mapping[int, Shape]  # By position. An optional input that is left out has no entry.
Broadcast = Callable[[Length, Length], Length]

_WITH_A_NEW_LENGTH = (Extent.SELECTION, Extent.PER_SELECTED, Extent.PER_SEGMENT)


class NodeError(ValueError):
    """A node breaks its operator's rules."""


def _is_searched(operator: Operator, port: Port) -> bool:
    return operator.layout is Layout.ROWS and port.name == operator.prepared_input


def _check_vector(port: Port, shape: Shape) -> None:
    if shape is not None and len(shape) != 1:
        raise NodeError(f"{port.name} must be a vector (rank 1), but has rank {len(shape)}")


def _check_ranks(operator: Operator, inputs: InputShapes, axis: int | None) -> None:
    for index, port in enumerate(operator.inputs):
        if (shape := inputs.get(index)) is None:
            continue
        if operator.layout is Layout.VECTORS or port.extent is Extent.PER_ROW:
            _check_vector(port, shape)
        is_sliced = index == 0 and operator.layout in (Layout.BATCH, Layout.SEGMENTS)
        if not shape and (is_sliced or _is_searched(operator, port)):
            raise NodeError(f"{port.name} must have rank 1 or more, but is a scalar")
        if index == 0 and axis is not None and not -len(shape) <= axis < len(shape):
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


def _differ(one: Length, other: Length) -> bool:
    return isinstance(one, int) and isinstance(other, int) and one != other


def _check_length_input(operator: Operator, inputs: InputShapes, axis: int | None, length: Length) -> None:
    name, x = operator.length_input, inputs[0]
    if _differ(size := _element_count(inputs[operator.input_index(name)]), 1):
        raise NodeError(f"{name} must have one element, but has {size}")
    if not isinstance(length, int):
        return
    most = x[axis] if x and axis is not None else None
    if isinstance(most, int) and not 0 <= length <= most:
        raise NodeError(f"{name} = {length} is out of range [0, {most}]")
    if length < 0:
        raise NodeError(f"{name} = {length} is negative")


def _shapes_with(extent: Extent, operator: Operator, inputs: InputShapes) -> list[tuple[str, list[Length]]]:
    """Return the name and the shape of each input that must have this extent, if its rank is known."""
    shapes = ((port, inputs.get(index)) for index, port in enumerate(operator.inputs))
    return [(port.name, shape) for port, shape in shapes if port.extent is extent and shape is not None]


def _check_row_counts(operator: Operator, inputs: InputShapes) -> None:
    """Check that the inputs with an entry for each row agree, with each other and with the source of the rows."""
    gather = operator.input_index(operator.gather_input)
    source = gather if gather in inputs else 0
    shapes = [(operator.inputs[source].name, inputs[source]), *_shapes_with(Extent.PER_ROW, operator, inputs)]
    counts = [(name, shape[0]) for name, shape in shapes if shape and isinstance(shape[0], int)]
    for name, count in counts[1:]:
        if count != counts[0][1]:
            raise NodeError(f"{name} has length {count}, but {counts[0][0]} has length {counts[0][1]}")


def _better_known(one: Length, other: Length) -> Length:
    """Return the more telling of two lengths that must be equal."""
    return other if one is None or isinstance(other, int) else one


def _segments_shape(operator: Operator, inputs: InputShapes, length: Length) -> Shape:
    """Return the shape that has a slice for each segment. An input that must have it is checked, and adds to it."""
    shape = inputs[0] and [length, *inputs[0][1:]]
    for name, given in _shapes_with(Extent.PER_SEGMENT, operator, inputs):
        shape = shape or [length, *[None] * (len(given) - 1)]
        if len(given) != len(shape):
            raise NodeError(f"{name} must have rank {len(shape)}, but has {len(given)}")
        for axis, (expected, found) in enumerate(zip(shape, given, strict=True)):
            if _differ(expected, found):
                raise NodeError(f"{name} must have length {expected} along axis {axis}, but has {found}")
        shape = list(map(_better_known, shape, given))
    return shape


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


def _lookup_shape(operator: Operator, inputs: InputShapes, broadcast_symbols: Broadcast) -> Shape:
    position = operator.input_index(operator.prepared_input)
    x, searched = inputs[1 - position], inputs[position]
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
        case Extent.PER_SEGMENT:
            return x and [selected, *x[1:]]
        case Extent.PER_CANDIDATE:
            return [_element_count(x) if axis is None else x and x[axis]]
        case _:
            return [selected]


def output_shapes(
    operator: Operator,
    inputs: InputShapes,
    attributes: Mapping[str, Any],
    length: Length,
    new_length: Callable[[], Length],
    broadcast_symbols: Broadcast = _broadcast_names,
) -> list[Shape]:
    """Return the shape of each output. Raise NodeError for input shapes that can't be valid.

    `length` is the value of the op's length input, if that is known. If the outputs have a length that only a run can
    tell, `new_length` is called once to name it. A framework with its own symbolic integers passes `broadcast_symbols`,
    which broadcasts two lengths of which at least one is symbolic.
    """
    x, axis = inputs[0], attributes.get("axis")
    _check_ranks(operator, inputs, axis)
    if operator.length_input:
        _check_length_input(operator, inputs, axis, length)
    if operator.layout is Layout.SEGMENTS:
        _check_row_counts(operator, inputs)
        x = _segments_shape(operator, inputs, length)
        length = x[0] if x else length
    if length is None and any(port.extent in _WITH_A_NEW_LENGTH for port in operator.outputs):
        length = new_length()
    return [
        _lookup_shape(operator, inputs, broadcast_symbols)
        if port.extent is Extent.PER_LOOKUP
        else _shape(port, x, axis, length)
        for port in operator.outputs
    ]
