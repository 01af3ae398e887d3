"""Computes the shape of a tensor whose elements nothing reads any more, so that the tensor is not made."""

from functools import reduce

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import attribute, facts_of, made_by, operand, rank_of, static_size
from onnx_ops.graph.analysis.symbolic_shapes import BROADCASTING
from onnx_ops.graph.building.builder import HIGHEST, Builder
from onnx_ops.graph.rules.rule import Outputs, Rule

_KEEP_THE_SHAPE = ("Identity", "Cast", "Not", "Trilu")
_TRACED = ("Gather", "GatherND", "Expand", "ConstantOfShape", "Transpose", "OneHot", *_KEEP_THE_SHAPE, *BROADCASTING)
_MAX_STEPS = 4


def _is_only_measured(value: ir.Value, steps: int) -> bool:
    return not value.is_graph_output() and all(
        reader.op_type == "Shape"
        or (steps and reader.op_type in _TRACED and all(_is_only_measured(each, steps - 1) for each in reader.outputs))
        for reader in value.consumers()
    )


def _broadcast(op: Builder, rank: int, *shapes: tuple[ir.Value, int]) -> ir.Value:
    padded = (shape if own == rank else op.join([1] * (rank - own), shape) for shape, own in shapes)
    return reduce(lambda a, b: op.Where(op.Equal(a, 1), b, a), padded)


def _shape_from_inputs(op: Builder, value: ir.Value, steps: int) -> ir.Value | None:
    def shape_of(x: ir.Value) -> ir.Value:
        return _shape_from_inputs(op, x, steps - 1) or op.Shape(x)

    node, rank = made_by(value, *_TRACED), rank_of(value)
    if not steps or node is None or rank is None or any(each is None or each.shape is None for each in node.inputs):
        return None
    x, other = operand(node), operand(node, len(node.inputs) - 1)
    own, others = rank_of(x) or 0, rank_of(other) or 0
    match node.op_type:
        case "ConstantOfShape":
            return x
        case name if name in _KEEP_THE_SHAPE:
            return shape_of(x)
        case "OneHot" if value.shape is not None and isinstance(
            depth := value.shape[axis := attribute(node, "axis", -1) % rank], int
        ):
            return op.join(op.slice(op.Shape(x), 0, axis), [depth], op.slice(op.Shape(x), axis, HIGHEST))
        case "Transpose":
            return op.Gather(shape_of(x), list(attribute(node, "perm", range(rank)[::-1]))) if rank else None
        case "Gather" if own:
            axis, whole = attribute(node, "axis", 0) % own, shape_of(x)
            return op.join(op.slice(whole, 0, axis), op.Shape(other), op.slice(whole, axis + 1, HIGHEST))
        case "GatherND" if others and not attribute(node, "batch_dims", 0):
            depth = own - rank + others - 1
            return op.join(op.slice(op.Shape(other), 0, -1), op.slice(shape_of(x), depth, HIGHEST))
        case name if name in BROADCASTING and "axis" not in node.attributes:
            inputs = [each for each in node.inputs if each and rank_of(each)] or [x]
            return _broadcast(op, rank, *((shape_of(each), rank_of(each) or 0) for each in inputs))
        case "Expand" if (count := static_size(other)) is not None:
            return _broadcast(op, rank, (shape_of(x), own), (other, count))
    return None


def _shape(op: Builder, node: ir.Node) -> Outputs | None:
    """Take a shape from the inputs of the node that makes the tensor, if only its shape is read.

    Shape(Gather(table, i))  ->  Concat(Shape(i), Shape(table)[1:])
    """
    x = operand(node)
    if "is_only_measured" not in (notes := facts_of(x).notes):
        notes["is_only_measured"] = _is_only_measured(x, _MAX_STEPS)
    if not notes["is_only_measured"] or (shape := _shape_from_inputs(op, x, _MAX_STEPS + 1)) is None:
        return None
    start, end = attribute(node, "start", 0), attribute(node, "end", HIGHEST)
    return [shape if (start, end) == (0, HIGHEST) else op.slice(shape, start, end)]


SHAPE = Rule("the shapes of earlier tensors", ("Shape",), _shape)
