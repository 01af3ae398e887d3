"""Has a lowered node fail on the input that its kernel refuses. What inference has proved is not checked again."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import onnx_ir as ir

from onnx_ops.domain import OPERATORS, Layout, Operator
from onnx_ops.graph.analysis.facts import attribute, operand, rank_of
from onnx_ops.graph.building.builder import INT32, INT64, Builder
from onnx_ops.graph.building.shape_barriers import with_hidden_rank


@contextmanager
def _named(op: Builder, cause: str) -> Iterator[None]:
    """Name the nodes that are recorded in the block after the cause. A runtime quotes the name of one that fails."""
    first = len(op.nodes)
    yield
    for node in op.nodes[first:]:
        if node.op_type != "Constant":
            node.name = cause


def broadcasting_rows(op: Builder) -> AbstractContextManager[None]:
    """Name the nodes of a block that fail by themselves if the rows don't broadcast."""
    return _named(op, "the rows don't broadcast")


def one_if(op: Builder, is_valid: ir.Value, cause: str) -> ir.Value:
    """Return the scalar 1, and fail the run unless the condition holds. Multiply by it what must wait for the check.

    It is the dot product of [1, 1] with [0, 1], or else with [0, 1, 2]. `Builder.checked` doesn't serve here: OpenVINO
    and tract can't load its nodes, and onnxruntime-web doesn't quote their name.
    """
    length = op.Sub(3, op.Cast(is_valid, to=INT32))  # tract multiplies no matrices of int64.
    with _named(op, cause):
        product = op.MatMul(op.Range(0, length, 1), [[1], [1]])
    return op.Cast(op.Gather(product, 0), to=INT64)


def _checked(op: Builder, x: ir.Value, is_valid: ir.Value, cause: str) -> ir.Value:
    return with_hidden_rank(op, x, op.Sub(one_if(op, is_valid, cause), [1]))


def _rank(op: Builder, x: ir.Value) -> ir.Value:
    return op.Size(op.Shape(x))


def _vector(op: Builder, x: ir.Value, name: str) -> ir.Value:
    if rank_of(x) is not None:
        return x
    return _checked(op, x, op.Equal(_rank(op, x), 1), f"{name} must be a vector (rank 1)")


def _with_axis(op: Builder, x: ir.Value, axis: int) -> ir.Value:
    if rank_of(x) is not None:
        return x
    has_axis = op.Greater(_rank(op, x), axis if axis >= 0 else -axis - 1)
    return _checked(op, x, has_axis, f"axis {axis} is out of range for the rank of the input")


def _row_or_column(op: Builder, x: ir.Value) -> ir.Value:
    if x.shape is not None and (len(x.shape) == 1 or 1 in x.shape.dims):
        return x
    rank = _rank(op, x)
    has_a_one = op.Not(op.all_of(op.differs(op.Shape(x), 1)))
    is_valid = op.Or(op.Equal(rank, 1), op.And(op.Equal(rank, 2), has_a_one))
    one = one_if(op, is_valid, "without an axis, x must have shape [N], [1, N] or [N, 1]")
    return op.Reshape(x, op.Mul(op.Shape(x), one))


def _rows(op: Builder, x: ir.Value, searched: ir.Value, name: str) -> tuple[ir.Value, ir.Value]:
    if rank_of(searched) is None:
        has_rows = op.Greater(_rank(op, searched), 0)
        searched = _checked(op, searched, has_rows, f"{name} must have rank 1 or more, but is a scalar")
    if rank_of(x) or rank_of(searched) == 1:
        return x, searched
    is_valid = op.Or(op.Greater(_rank(op, x), 0), op.Equal(_rank(op, searched), 1))
    return _checked(op, x, is_valid, f"x can be a scalar only if {name} is a vector"), searched


def _checked_rows(op: Builder, operator: Operator, inputs: list[ir.Value]) -> list[ir.Value]:
    step = -1 if operator.inputs[0].name == operator.prepared_input else 1
    x, searched = inputs[::step]
    return list(_rows(op, x, searched, operator.prepared_input or ""))[::step]


def inputs_of_valid_shapes(op: Builder, node: ir.Node) -> list[ir.Value]:
    """Return the node's inputs, and fail the run unless their ranks suit it. Inference has checked known ranks."""
    operator, inputs = OPERATORS[node.op_type], [operand(node, index) for index in range(len(node.inputs))]
    if operator.layout is Layout.VECTORS:
        return [_vector(op, x, port.name) for x, port in zip(inputs, operator.inputs, strict=True)]
    if operator.layout is Layout.ROWS:
        return _checked_rows(op, operator, inputs)
    for each in operator.attributes:
        if each.name == "axis" and (axis := attribute(node, "axis", each.default)) is not None:
            return [_with_axis(op, inputs[0], axis)]
    return [_row_or_column(op, inputs[0])] if operator.layout is Layout.VECTOR_OR_LANES else inputs
