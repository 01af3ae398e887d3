"""Works out the facts of a value from those of its node's inputs.

Each step looks one node back and keeps a bounded amount, so a pass in the graph's order takes linear time.
"""

import contextlib
from typing import cast

import onnx_ir as ir

from onnx_ops.graph.analysis.barriers import barrier_behind
from onnx_ops.graph.analysis.facts import (
    FACTS_KEY,
    MAX_CONSTANT_SIZE,
    Facts,
    UnprovenError,
    attribute,
    facts_of,
    integers_of,
    made_by,
    operand,
    rank_of,
    slice_bounds,
    static_size,
)
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt, unknown
from onnx_ops.graph.analysis.symbolic_shapes import symbolic_shape
from onnx_ops.graph.analysis.symbolic_values import symbolic_elements
from onnx_ops.graph.editing.loading import MAPPED_KEY
from onnx_ops.graph.editing.tensors import elements_of, tensor_of

_RESHAPES = ("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten")
_TO_THE_END = 10**9  # What tf2onnx writes for an open end.


def constant_tensor(value: ir.Value) -> ir.TensorProtocol | None:
    """Return the tensor of a constant. An initializer that is also an input isn't one: a feed overrides it."""
    if value.is_initializer():
        return None if value.is_graph_input() else value.const_value
    if node := made_by(value, "Constant"):
        with contextlib.suppress(ValueError, TypeError):  # A malformed node is for the runtime to refuse.
            match list(node.attributes.values()):
                case [texts] if texts.type in (ir.AttributeType.STRING, ir.AttributeType.STRINGS):
                    # onnx-ir's reader drops the NULs that end a string, and takes only ASCII.
                    return tensor_of(texts.value, ir.DataType.STRING)
                case [held] if held.name == "value" and held.type == ir.AttributeType.TENSOR:
                    # onnx-ir's reader checks the tensor against a protocol, which is slow in Python 3.11.
                    return cast("ir.TensorProtocol | None", held.value)
            return ir.convenience.get_const_tensor(value)
    return None


def readable_constant(value: ir.Value) -> ir.TensorProtocol | None:
    """Return the tensor of a constant, unless it is external and nobody has said where its file is."""
    tensor = constant_tensor(value)
    return value.meta.get(MAPPED_KEY) if isinstance(tensor, ir.ExternalTensor) else tensor


def _transposes_only_ones(node: ir.Node) -> bool:
    """Whether the Transpose moves only axes of length 1, and so keeps the order of the elements."""
    if (shape := operand(node).shape) is None:
        return False
    order = attribute(node, "perm", range(len(shape))[::-1])
    if sorted(order) != list(range(len(shape))):
        return False
    moved = [axis for axis in order if shape[axis] != 1]
    return moved == sorted(moved)


def _reshaped_from(value: ir.Value) -> ir.Value | None:
    """Return the input of the value's node or shape barrier, if it has the same elements in the same order."""
    if (x := barrier_behind(value)) is not None:
        return x
    node = made_by(value, *_RESHAPES, "Cast", "Max", "Expand", "Transpose", "Slice")
    if node is None:
        return None
    x = operand(node)
    match node.op_type:
        case "Cast":
            is_same = x.dtype is not None and x.dtype == attribute(node, "to")
        case "Max":
            is_same = len(node.inputs) == 1
        case "Expand":
            keeps_shape = rank_of(x) is not None and integers_of(operand(node, 1)) == list(facts_of(x).lengths)
            is_same = keeps_shape or (static_size(x) is not None and static_size(x) == static_size(value))
        case "Transpose":
            is_same = _transposes_only_ones(node)
        case "Slice":
            bounds = slice_bounds(node)
            longest = max([_TO_THE_END, *(length for length in x.shape or () if isinstance(length, int))])
            is_same = bounds is not None and all(start == 0 and end >= longest for start, end in bounds)
        case _:
            is_same = True
    return x if is_same else None


def _facts(value: ir.Value) -> Facts:
    earlier = _reshaped_from(value)
    facts = Facts(value, *symbolic_shape(value, earlier), earlier)
    if earlier is not None:
        same = facts_of(earlier)
        facts.origin, facts.integers, facts.is_stored = same.origin, same.integers, same.is_stored
        facts.constant = same.constant if made_by(value, "Identity") else None
    elif (tensor := constant_tensor(value)) is not None:
        facts.is_stored = True
        if not isinstance(tensor, ir.ExternalTensor) and tensor.size <= MAX_CONSTANT_SIZE:
            facts.constant = elements_of(tensor)
            if facts.constant.dtype.kind == "i":
                facts.integers = [SymbolicInt(item) for item in facts.constant.ravel().tolist()]
    else:
        facts.integers = symbolic_elements(value)
        if node := made_by(value, "Concat"):
            facts.is_stored = all(piece is not None and facts_of(piece).is_stored for piece in node.inputs)
    return facts


def propagate(value: ir.Value) -> Facts:
    """Record the facts of a value whose type and shape are inferred, as are those of all that it comes from."""
    try:
        facts = _facts(value)
    except (UnprovenError, TypeError, ValueError):  # A malformed node or tensor is for the runtime to refuse.
        facts = Facts(value, unknown(value), [unknown(value, axis) for axis in range(rank_of(value) or 0)])
    value.meta[FACTS_KEY] = facts
    return facts
