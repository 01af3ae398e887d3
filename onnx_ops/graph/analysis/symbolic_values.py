"""Works out the elements of a small integer tensor, such as a shape, from the facts of its node's inputs."""

from collections.abc import Sequence

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import (
    MAX_CONSTANT_SIZE,
    attribute,
    facts_of,
    fixed_integers,
    integers_of,
    made_by,
    operand,
    rank_of,
    size_of,
    slice_bounds,
    static_size,
)
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt

_Integers = Sequence[SymbolicInt | None] | None

_MAX_TERMS = 64
# Arithmetic on lengths is followed only where it could not wrap around, were each length or product this large.
_LONG_LENGTH = {ir.DataType.INT32: 2**24, ir.DataType.INT64: 2**48}


def fits(number: SymbolicInt, dtype: ir.DataType | None) -> bool:
    """Whether the number is short enough to track, and stays within the type even if its lengths are large."""
    if dtype is None or dtype not in _LONG_LENGTH or len(number.terms) > _MAX_TERMS:
        return False
    return abs(number.constant) + _LONG_LENGTH[dtype] * sum(abs(count) for _, count in number.terms) <= int(dtype.max)


def _gather_or_slice(node: ir.Node) -> _Integers:
    """Return the elements of a Gather or Slice of a vector."""
    items = facts_of(operand(node)).integers
    if items is None or rank_of(operand(node)) != 1:
        return None
    if node.op_type == "Slice":
        bounds = slice_bounds(node)
        return items[slice(*bounds[0])] if bounds else None
    indices = fixed_integers(operand(node, 1))
    is_valid = indices is not None and all(-len(items) <= index < len(items) for index in indices)
    return [items[index] for index in indices or ()] if is_valid else None


def _concat(node: ir.Node) -> _Integers:
    items: list[SymbolicInt | None] = []
    for index in range(len(node.inputs)):
        piece = operand(node, index)
        if rank_of(piece) != 1 or (size := static_size(piece)) is None or len(items) + size > MAX_CONSTANT_SIZE:
            return None
        items += facts_of(piece).integers or [None] * size
    return items


def _scatter(node: ir.Node) -> _Integers:
    """Return the elements of a vector in which a ScatterElements overwrites some."""
    items, indices = facts_of(operand(node)).integers, fixed_integers(operand(node, 1))
    if items is None or indices is None or rank_of(operand(node)) != 1 or min(indices, default=0) < 0:
        return None
    return [None if index in indices else item for index, item in enumerate(items)]


def _broadcast_elements(result: ir.Value, *operands: ir.Value) -> list[tuple[SymbolicInt, ...]] | None:
    """Return, for each element of the result, those of the operands, which must have its size or one element."""
    size, columns = static_size(result), [integers_of(each) or [] for each in operands]
    if not size or size > MAX_CONSTANT_SIZE or any(len(column) not in (1, size) for column in columns):
        return None
    return list(zip(*(column * (size // len(column)) for column in columns), strict=True))


def _arithmetic(node: ir.Node) -> _Integers:
    """Return the elements of an Add, Sub or Mul."""
    result = node.outputs[0]
    pairs = _broadcast_elements(result, operand(node), operand(node, 1))
    if pairs is None:
        return None
    if node.op_type != "Mul":
        return [left.plus(right, 1 if node.op_type == "Add" else -1) for left, right in pairs]
    # A product of lengths is soon too large for an int32.
    is_wide = result.dtype == ir.DataType.INT64
    return [left.times(right) if is_wide or not (left.terms and right.terms) else None for left, right in pairs]


def _where(node: ir.Node) -> _Integers:
    """Return the elements of a Where on an Equal, by which PyTorch's older exporter replaces each -1 in a shape."""
    if (equal := made_by(operand(node), "Equal")) is None:
        return None
    rows = _broadcast_elements(node.outputs[0], operand(equal), operand(equal, 1), operand(node, 1), operand(node, 2))
    if rows is None:
        return None
    return [then if a == b else otherwise if a.exceeds(b) or b.exceeds(a) else None for a, b, then, otherwise in rows]


def _constant_of_shape(node: ir.Node) -> _Integers:
    size = static_size(node.outputs[0])
    if size is None or size > MAX_CONSTANT_SIZE or (filling := attribute(node, "value")) is None:
        return None
    return None if isinstance(filling, ir.ExternalTensor) else [SymbolicInt(filling.numpy().item())] * size


def _reduce_prod(node: ir.Node) -> _Integers:
    """Return the result of a ReduceProd of a whole shape, which is the tensor's size, or of one element."""
    if static_size(operand(node)) == 1:
        return facts_of(operand(node)).integers
    shape = made_by(operand(node), "Shape")
    is_whole = shape is not None and not shape.attributes and not attribute(node, "noop_with_empty_axes")
    return [size_of(operand(shape))] if shape and is_whole else None


def _fitting(items: _Integers, dtype: ir.DataType | None) -> _Integers:
    return items and [item if item is not None and fits(item, dtype) else None for item in items]


def symbolic_elements(value: ir.Value) -> _Integers:
    """Return the elements of a small computed int32 or int64 tensor, with None for each that is unknown."""
    node = value.producer()
    if node is None or value.dtype not in _LONG_LENGTH or not made_by(value, node.op_type):
        return None
    match node.op_type:
        case "Shape" if rank_of(operand(node)) is not None:
            return facts_of(operand(node)).lengths[attribute(node, "start", 0) : attribute(node, "end")]
        case "Size":
            return [size_of(operand(node))]
        case "Gather" | "Slice":
            return _gather_or_slice(node)
        case "Concat":
            return _concat(node)
        case "ScatterElements":
            return _scatter(node)
        case "Cast":
            return _fitting(facts_of(operand(node)).integers, value.dtype)
        case "Add" | "Sub" | "Mul":
            return _fitting(_arithmetic(node), value.dtype)
        case "Where":
            return _where(node)
        case "ConstantOfShape":
            return _constant_of_shape(node)
        case "ReduceProd":
            return _reduce_prod(node)
    return None
