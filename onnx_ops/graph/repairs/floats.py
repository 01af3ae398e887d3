"""Floats where ONNX Runtime's kernels part from the frameworks: NaN, empty input, small values and rounding."""

from functools import reduce

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import attribute, facts_of, is_never_zero, made_by, operand, origin_of
from onnx_ops.graph.building.builder import BOOL, DOUBLE, Builder
from onnx_ops.graph.rules.comparisons import known_axes
from onnx_ops.graph.rules.rule import Outputs, Rule


def _float_type(node: ir.Node) -> ir.DataType | None:
    dtype = operand(node).dtype
    return dtype if dtype is not None and dtype.is_floating_point() else None


def _before_moves(x: ir.Value) -> tuple[ir.Value, list[ir.Node]]:
    """The value before the nodes that only rearrange its axes, and those nodes in order."""
    moves: list[ir.Node] = []
    while move := made_by(x, "Transpose", "Squeeze", "Unsqueeze"):
        x, moves = operand(move), [move, *moves]
    return x, moves


def _extreme(op: Builder, node: ir.Node) -> Outputs | None:
    """ReduceMax and ReduceMin keep a NaN only at some positions. A sum always does, so it shows when to look."""
    if (dtype := _float_type(node)) is None:
        return None
    [extreme], x = op.like(node, *node.inputs), operand(node)
    # The runtime can move a Transpose behind the reduction only if nothing else reads it.
    source, moves = _before_moves(x)

    def with_nan(op: Builder) -> ir.Value:
        moved = reduce(lambda value, move: op.like(move, value, *move.inputs[1:])[0], moves, source)
        flags = op.Cast(op.IsNaN(moved), to=dtype)
        [found] = op.like(node, flags if node.op_type == "ReduceMax" else op.Neg(flags), *node.inputs[1:])
        return op.Where(op.Cast(found, to=BOOL), np.nan, extreme)

    return [op.choose(op.IsNaN(op.ReduceSum(source, keepdims=0)), with_nan, lambda op: op.Identity(extreme))]


def _reduces_something(node: ir.Node) -> bool:
    if (shape := operand(node).shape) is None or (axes := known_axes(node)) is None:
        return False
    return all(is_never_zero(shape[axis]) for axis in axes)


def _mean(op: Builder, node: ir.Node) -> Outputs | None:
    """The mean of nothing is NaN, and not 0."""
    if (dtype := _float_type(node)) is None or _reduces_something(node):
        return None
    [mean] = op.like(node, *node.inputs)
    one_or_zero = op.Cast(op.Greater(op.Size(operand(node)), 0), to=dtype)
    return [op.Div(mean, one_or_zero)]


def _is_a_gate(sigmoid: ir.Value) -> bool:
    """Whether it only scales other tensors, as in swish and in recurrent cells, where a small one is as good as 0."""
    readers = sigmoid.consumers()
    return not sigmoid.is_graph_output() and all(
        reader.op_type == "Mul" and not all(made_by(each, "Sigmoid") for each in reader.inputs) for reader in readers
    )


def _sigmoid(op: Builder, node: ir.Node) -> Outputs | None:
    """The kernel's error is absolute: it gives 0 from -18 down, so that small probabilities tie."""
    if (dtype := _float_type(node)) is None or (dtype != DOUBLE and _is_a_gate(node.outputs[0])):
        return None
    return [op.Reciprocal(op.Add(op.Exp(op.Neg(operand(node))), 1))]


def _log_softmax(op: Builder, node: ir.Node) -> Outputs | None:
    """The float64 kernel gives finite results beside a NaN. Before opset 13, the op takes all later axes too."""
    x, axis = operand(node), attribute(node, "axis", -1 if op.opset >= 13 else 1)
    if x.dtype != DOUBLE or (op.opset < 13 and axis not in (-1, len(x.shape or ()) - 1)):
        return None
    shifted = op.Sub(x, op.reduce("ReduceMax", x, [axis], keepdims=True))
    return [op.Sub(shifted, op.Log(op.reduce("ReduceSum", op.Exp(shifted), [axis], keepdims=True)))]


def _rounding_cast(op: Builder, node: ir.Node) -> Outputs | None:
    """ONNX Runtime skips a Cast to float16 whose reader it runs in float32."""
    if attribute(node, "to") != ir.DataType.FLOAT16 or operand(node).dtype in (ir.DataType.FLOAT16, ir.DataType.BOOL):
        return None
    return [op.rounded(op.like(node, *node.inputs)[0], ir.DataType.FLOAT16)]


def _cast_of_rounded(op: Builder, node: ir.Node) -> Outputs | None:
    """It also drops a Cast from float16 whose input it computes in float32, and so never rounds that."""
    x = operand(node)
    if x.dtype != ir.DataType.FLOAT16 or facts_of(x).is_stored or made_by(x, "Reshape"):
        return None
    return op.like(node, op.rounded(x, x.dtype))


def _wrapping_cast(op: Builder, node: ir.Node) -> Outputs | None:
    """ONNX Runtime merges a Cast from floats to integers with one to narrower integers, which then doesn't wrap."""
    x, narrow = operand(node), ir.DataType(attribute(node, "to"))
    if x.dtype is None or not (x.dtype.is_integer() and narrow.is_integer() and narrow.bitwidth < x.dtype.bitwidth):
        return None
    earlier = made_by(origin_of(_before_moves(x)[0]), "Cast")
    return op.like(node, op.fenced(x)) if earlier and _float_type(earlier) else None


RULES = (
    Rule("a reduction that keeps NaN", ("ReduceMax", "ReduceMin"), _extreme),
    Rule("a mean that may be of nothing", ("ReduceMean",), _mean),
    Rule("a sigmoid with a small relative error", ("Sigmoid",), _sigmoid),
    Rule("a log-softmax that spreads a NaN", ("LogSoftmax",), _log_softmax),
    Rule("a cast that rounds", ("Cast",), _rounding_cast),
    Rule("a cast of what has been rounded", ("Cast",), _cast_of_rounded),
    Rule("a cast that wraps around", ("Cast",), _wrapping_cast),
)
