"""Repairs floats where ONNX Runtime's kernels differ from the frameworks: NaN, empty input, small values, rounding."""

from functools import reduce

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.axes import known_axes
from onnx_ops.graph.analysis.facts import attribute, facts_of, is_never_zero, made_by, operand, origin_of
from onnx_ops.graph.building.builder import BOOL, DOUBLE, Builder
from onnx_ops.graph.rules.rule import Outputs, Rule


def _float_type(node: ir.Node) -> ir.DataType | None:
    dtype = operand(node).dtype
    return dtype if dtype is not None and dtype.is_floating_point() else None


def _before_moves(x: ir.Value) -> tuple[ir.Value, list[ir.Node]]:
    """Return the value before the nodes that only rearrange its axes, and those nodes in order."""
    moves: list[ir.Node] = []
    while move := made_by(x, "Transpose", "Squeeze", "Unsqueeze"):
        x, moves = operand(move), [move, *moves]
    return x, moves


def _extreme(op: Builder, node: ir.Node) -> Outputs | None:
    """Have ReduceMax and ReduceMin of floats propagate NaN, which the kernels do only at some positions.

        ReduceMax(x)  ->  If(IsNaN(ReduceSum(x)), Where(ReduceMax(IsNaN(x)), NaN, ReduceMax(x)), ReduceMax(x))

    A sum always keeps a NaN, so it shows when to look for one.
    """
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
    """Have the mean of no floats be NaN, and not 0.

        ReduceMean(x)  ->  ReduceMean(x) / (Size(x) > 0)

    It applies unless each reduced axis is known to have a positive length.
    """
    if (dtype := _float_type(node)) is None or _reduces_something(node):
        return None
    [mean] = op.like(node, *node.inputs)
    one_or_zero = op.Cast(op.Greater(op.Size(operand(node)), 0), to=dtype)
    return [op.Div(mean, one_or_zero)]


def _is_a_gate(sigmoid: ir.Value) -> bool:
    """Whether the sigmoid only scales other tensors, as in swish and recurrent cells, where a tiny one may be 0."""
    readers = sigmoid.consumers()
    return not sigmoid.is_graph_output() and all(
        reader.op_type == "Mul" and not all(made_by(each, "Sigmoid") for each in reader.inputs) for reader in readers
    )


def _sigmoid(op: Builder, node: ir.Node) -> Outputs | None:
    """Give Sigmoid a small relative error. The kernel gives 0 from -18 down, so that small probabilities tie.

        Sigmoid(x)  ->  1 / (1 + Exp(-x))

    It applies to float64, and to other floats unless the result is only a gate.
    """
    if (dtype := _float_type(node)) is None or (dtype != DOUBLE and _is_a_gate(node.outputs[0])):
        return None
    return [op.Reciprocal(op.Add(op.Exp(op.Neg(operand(node))), 1))]


def _log_softmax(op: Builder, node: ir.Node) -> Outputs | None:
    """Have LogSoftmax of float64 spread a NaN. The kernel gives finite results beside one.

        LogSoftmax(x)  ->  s - Log(ReduceSum(Exp(s))), with s = x - ReduceMax(x)

    Before opset 13 the op takes all later axes too, so there it applies only along the last axis.
    """
    x, axis = operand(node), attribute(node, "axis", -1 if op.opset >= 13 else 1)
    if x.dtype != DOUBLE or (op.opset < 13 and axis not in (-1, len(x.shape or ()) - 1)):
        return None
    shifted = op.Sub(x, op.reduce("ReduceMax", x, [axis], keepdims=True))
    return [op.Sub(shifted, op.Log(op.reduce("ReduceSum", op.Exp(shifted), [axis], keepdims=True)))]


def _rounding_cast(op: Builder, node: ir.Node) -> Outputs | None:
    """Have a Cast to float16 round. ONNX Runtime skips one whose reader it runs in float32.

        Cast<float16>(x)  ->  fenced(Cast<float16>(x))

    It applies unless `x` is float16 or bool.
    """
    if attribute(node, "to") != ir.DataType.FLOAT16 or operand(node).dtype in (ir.DataType.FLOAT16, ir.DataType.BOOL):
        return None
    return [op.rounded(op.like(node, *node.inputs)[0], ir.DataType.FLOAT16)]


def _cast_of_rounded(op: Builder, node: ir.Node) -> Outputs | None:
    """Have a Cast from float16 see rounded values. ONNX Runtime drops one whose input it computes in float32.

        Cast(x)  ->  Cast(fenced(x))

    It applies to a float16 `x`, unless that only moves inputs and constants, or comes from a Reshape.
    """
    x = operand(node)
    if x.dtype != ir.DataType.FLOAT16 or facts_of(x).is_stored or made_by(x, "Reshape"):
        return None
    return op.like(node, op.rounded(x, x.dtype))


def _wrapping_cast(op: Builder, node: ir.Node) -> Outputs | None:
    """Have a Cast to narrower integers wrap around. ONNX Runtime would merge it with an earlier Cast from floats.

        Cast<narrow>(Cast<wide>(floats))  ->  Cast<narrow>(fenced(Cast<wide>(floats)))

    It applies also with reshapes and then transposes between the two.
    """
    x, narrow = operand(node), ir.DataType(attribute(node, "to"))
    if x.dtype is None or not (x.dtype.is_integer() and narrow.is_integer() and narrow.bitwidth < x.dtype.bitwidth):
        return None
    earlier = made_by(origin_of(_before_moves(x)[0]), "Cast")
    return op.like(node, op.fenced(x)) if earlier and _float_type(earlier) else None


RULES = (
    Rule("a reduction that keeps NaN", ("ReduceMax", "ReduceMin"), _extreme, fault="loses a NaN at some positions"),
    Rule("a mean that may be of nothing", ("ReduceMean",), _mean),
    Rule("a sigmoid with a small relative error", ("Sigmoid",), _sigmoid),
    Rule("a log-softmax that spreads a NaN", ("LogSoftmax",), _log_softmax, fault="gives finite float64 beside a NaN"),
    Rule("a cast that rounds", ("Cast",), _rounding_cast),
    Rule("a cast of what has been rounded", ("Cast",), _cast_of_rounded),
    Rule("a cast that wraps around", ("Cast",), _wrapping_cast),
)
