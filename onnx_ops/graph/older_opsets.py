"""Takes a model from opset 18 down to an older one.

onnx's own converter stops at a node of another domain, and leaves attributes that the older op doesn't have.
"""

from functools import partial

import onnx_ir as ir
from onnx import helper

from onnx_ops.graph.analysis.facts import UnprovenError, attribute, fixed_integers, operand
from onnx_ops.graph.building.builder import ALLOW_ZERO_FROM, HIGHEST, SCATTER_REDUCTIONS_FROM, Builder
from onnx_ops.graph.editing.walking import differs_between, nodes_of, schema_of
from onnx_ops.graph.rules.rule import NearMiss, Outputs, Rule
from onnx_ops.graph.rules.sweeping import sweep

_MIN_OPSET = 13  # Before it, Softmax means something else, and a check needs other nodes.


def _reduction(op: Builder, node: ir.Node) -> Outputs:
    """Move a reduction's axes from its input to its attribute."""
    axes = fixed_integers(node.inputs[1]) if len(node.inputs) > 1 and node.inputs[1] else []
    if axes is None:
        raise UnprovenError("its axes are not constant, which needs opset 18")
    if not axes and attribute(node, "noop_with_empty_axes"):
        return [operand(node)]
    return op.node(node.op_type, operand(node), axes=axes or None, keepdims=attribute(node, "keepdims"))


def _split(op: Builder, node: ir.Node) -> Outputs:
    """Give a Split explicit lengths instead of `num_outputs`. The last piece is the shorter one."""
    x, axis, count = operand(node), attribute(node, "axis", 0), len(node.outputs)
    whole = op.length(x, axis)
    piece = op.Div(op.Add(whole, count - 1), count)
    lengths = op.join(*[piece] * (count - 1), op.Sub(whole, op.Mul(piece, count - 1)))
    return op.node("Split", x, lengths, axis=axis, outputs=count)


def _has_default(node: ir.Node, name: str, opset: int) -> bool:
    schema = schema_of(node, opset)
    if schema is None or name not in schema.attributes or not (default := schema.attributes[name].default_value).type:
        return False
    value = attribute(node, name)
    return helper.get_attribute_value(default) in (value, str(value).encode())


def _for_older_opset(target: int, op: Builder, node: ir.Node) -> Outputs | None:
    """Rewrite the node for the target opset. If it can stay, drop its newer attributes and return None."""
    source, op.opset = op.opset, target
    if not differs_between(node, source, target):
        return None
    x, older = node.inputs[0] if node.inputs else None, schema_of(node, target)
    match node.op_type:
        case name if name.startswith("Reduce"):
            return _reduction(op, node)
        case "Split" if "num_outputs" in node.attributes:
            return _split(op, node)
        case "Shape" if not op.has("Shape", "start"):
            return [op.slice(op.Shape(x), attribute(node, "start", 0), attribute(node, "end", HIGHEST))]
        case "Reshape" if target < ALLOW_ZERO_FROM and attribute(node, "allowzero"):
            return [op.reshape(operand(node), _without_minus_one(op, operand(node), operand(node, 1)))]
        case "CastLike" if older is None and (dtype := operand(node, 1).dtype):
            return [op.Cast(x, to=dtype)]
        case "ScatterND" | "ScatterElements" if attribute(node, "reduction") in ("max", "min"):
            op.require_opset(SCATTER_REDUCTIONS_FROM)
    newer = [name for name in node.attributes if older is None or name not in older.attributes]
    if older is None or len(node.inputs) > older.max_input or not all(_has_default(node, n, source) for n in newer):
        raise UnprovenError(f"opset {target} has no such op")
    for name in newer:
        del node.attributes[name]
    return None


def _without_minus_one(op: Builder, x: ir.Value, shape: ir.Value) -> ir.Value:
    """Return the target shape of a Reshape of `x`, with its -1 replaced by the length that it stands for."""
    others = op.Max(op.product(op.Abs(shape)), 1)
    return op.Where(op.Less(shape, 0), op.Div(op.Size(x), others), shape)


def convert_down(model: ir.Model, target: int) -> list[NearMiss]:
    """Convert a model that has no functions, in place. Return the nodes that the older opset can't express."""
    if target < _MIN_OPSET:
        raise ValueError(f"opset {target} is too old: the least is {_MIN_OPSET}")
    op_types = tuple({node.op_type for node in nodes_of(model.graph) if not node.domain})
    _, left = sweep(model, [Rule("an older op", op_types, partial(_for_older_opset, target))])
    for node in nodes_of(model.graph):
        node.version = None
    model.opset_imports[""] = target
    return left
