"""Has a lowered node fail on the input that its kernel refuses. What inference has proved is not checked again."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import onnx_ir as ir

from onnx_ops.domain import OPERATORS, Extent, Layout, Operator
from onnx_ops.graph.analysis.facts import attribute, rank_of, static_size
from onnx_ops.graph.analysis.propagation import readable_constant
from onnx_ops.graph.building.builder import HIGHEST, INT32, INT64, Builder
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


def after(op: Builder, x: ir.Value, one: ir.Value) -> ir.Value:
    """Return `x` once the check that gave `one` has passed, without a copy.

    An optimizer that knows the shape may take this out, so some result must also be multiplied by `one`.
    """
    return op.Reshape(x, op.Mul(op.Shape(x), one))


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
    return after(op, x, one_if(op, is_valid, "without an axis, x must have shape [N], [1, N] or [N, 1]"))


def _not_scalar(op: Builder, x: ir.Value, name: str) -> ir.Value:
    if rank_of(x) is not None:
        return x
    return _checked(op, x, op.Greater(_rank(op, x), 0), f"{name} must have rank 1 or more, but is a scalar")


def _rows(op: Builder, x: ir.Value, searched: ir.Value, name: str) -> tuple[ir.Value, ir.Value]:
    searched = _not_scalar(op, searched, name)
    if rank_of(x) or rank_of(searched) == 1:
        return x, searched
    is_valid = op.Or(op.Greater(_rank(op, x), 0), op.Equal(_rank(op, searched), 1))
    return _checked(op, x, is_valid, f"x can be a scalar only if {name} is a vector"), searched


def _checked_rows(op: Builder, operator: Operator, inputs: list[ir.Value]) -> list[ir.Value]:
    step = -1 if operator.inputs[0].name == operator.prepared_input else 1
    x, searched = inputs[::step]
    return list(_rows(op, x, searched, operator.prepared_input or ""))[::step]


def _known_length(x: ir.Value, axis: int) -> int | None:
    length = x.shape[axis] if x.shape else None
    return length if isinstance(length, int) else None


def _length_input(op: Builder, given: ir.Value, name: str, lanes: tuple[ir.Value, int] | None = None) -> ir.Value:
    """Return the one element as a scalar. It must not be negative, nor exceed the length of a tensor along an axis."""
    if static_size(given) == 1:
        length, fixed = op.Gather(op.flat(given), 0), readable_constant(given)
        most = _known_length(*lanes) if lanes else HIGHEST
        if fixed is not None and 0 <= fixed.numpy().item() <= (most or 0):
            return op.constant(fixed.numpy().item())
    else:
        one = one_if(op, op.Equal(op.Size(given), 1), f"{name} must have one element")
        length = op.Gather(op.join(op.flat(given), [0]), op.Sub(one, 1))
    is_valid = op.Greater(length, -1)
    if lanes:
        is_valid = op.And(is_valid, op.at_most(length, op.dimension(*lanes)))
    return op.Mul(length, one_if(op, is_valid, f"{name} is out of range" if lanes else f"{name} is negative"))


def _checked_segments(op: Builder, operator: Operator, inputs: dict[str, ir.Value]) -> None:
    """Check each input against its extent. The length input waits for all those checks."""
    first, length_name = operator.inputs[0].name, operator.length_input or ""
    data = inputs[first] = _not_scalar(op, inputs[first], first)
    count = _length_input(op, inputs[length_name], length_name)
    source = operator.gather_input if operator.gather_input in inputs else first
    per_row = [port.name for port in operator.inputs if port.name in inputs and port.extent is Extent.PER_ROW]
    inputs.update({name: _vector(op, inputs[name], name) for name in per_row})
    for name in per_row:
        x, known = inputs[name], _known_length(inputs[source], 0)
        if name != source and (known is None or known != _known_length(x, 0)):
            agrees = op.Equal(op.dimension(x, 0), op.dimension(inputs[source], 0))
            one = one_if(op, agrees, f"{name} has another length than {source}")
            inputs[name], count = after(op, x, one), op.Mul(count, one)
    for name in (port.name for port in operator.inputs if port.name in inputs and port.extent is Extent.PER_SEGMENT):
        x = inputs[name]
        one = one_if(op, op.Equal(_rank(op, x), _rank(op, data)), f"{name} must have the rank of {first}")
        agrees = op.Equal(op.Shape(x), op.Mul(op.shape_with(data, 0, op.flat(count)), one))
        one = one_if(op, op.all_of(agrees), f"{name} must have the lengths of {operator.outputs[0].name}")
        inputs[name], count = after(op, x, one), op.Mul(count, one)
    inputs[length_name] = count


def _checked_lanes(op: Builder, operator: Operator, inputs: dict[str, ir.Value], axis: int) -> None:
    first = operator.inputs[0].name
    inputs[first] = _with_axis(op, inputs[first], axis)
    if name := operator.length_input:
        inputs[name] = _length_input(op, inputs[name], name, (inputs[first], axis))


def named_inputs(node: ir.Node) -> dict[str, ir.Value]:
    """Return the inputs that the node has, by the names of their ports. Of variadic ones it is only the first."""
    ports = OPERATORS[node.op_type].inputs
    return {port.name: x for port, x in zip(ports, node.inputs, strict=False) if x is not None}


def inputs_of_valid_shapes(op: Builder, node: ir.Node) -> Sequence[ir.Value | None]:
    """Return the node's inputs, and fail the run unless their shapes suit it. Inference has checked known ranks.

    A length input is checked too, and becomes a scalar.
    """
    operator, inputs = OPERATORS[node.op_type], named_inputs(node)
    axes = (attribute(node, each.name, each.default) for each in operator.attributes if each.name == "axis")
    if operator.layout is Layout.VECTORS:
        return [_vector(op, x, name) for name, x in inputs.items()]
    if operator.layout is Layout.ROWS:
        return _checked_rows(op, operator, list(inputs.values()))
    if operator.layout is Layout.SEGMENTS:
        _checked_segments(op, operator, inputs)
    elif (axis := next(axes, None)) is not None:
        _checked_lanes(op, operator, inputs, axis)
    elif operator.layout is Layout.VECTOR_OR_LANES:
        return [_row_or_column(op, x) for x in inputs.values()]
    else:
        return node.inputs
    return [inputs.get(port.name) for port in operator.inputs]
