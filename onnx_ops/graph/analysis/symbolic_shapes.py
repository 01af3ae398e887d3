"""Works out a value's lengths and size from the facts of its node's inputs."""

import math
from collections.abc import Sequence

import onnx_ir as ir

from onnx_ops.domain import DOMAIN, OPERATORS, Extent
from onnx_ops.graph.analysis.barriers import barrier_behind
from onnx_ops.graph.analysis.checks import check_behind
from onnx_ops.graph.analysis.facts import (
    COMPARISONS,
    attribute,
    facts_of,
    fixed_integers,
    integers_of,
    made_by,
    operand,
    rank_of,
    size_of,
    static_size,
    top_k_count,
)
from onnx_ops.graph.analysis.symbolic_int import ONE, SymbolicInt, total, unknown
from onnx_ops.graph.analysis.symbolic_values import fits
from onnx_ops.graph.editing.walking import ML_DOMAIN

_Lengths = Sequence[SymbolicInt | None]

# These are the ops that usually stand between a tensor whose shape is read and a sort of it.
_KEEP_THE_SHAPE = (
    *("Identity", "Cast", "Neg", "Not", "Abs", "Exp", "Log", "Sqrt", "Relu", "Sigmoid", "Tanh", "Gelu", "Clip"),
    *("Softmax", "LogSoftmax", "CumSum", "Scatter", "ScatterElements", "ScatterND", "Trilu", "EyeLike", "CastLike"),
)
_OURS_THAT_KEEP_THE_SHAPE = ("IsIn", "InvertPermutation", "Sort", "HashBucket")
BROADCASTING = ("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Where", "And", "Or", "Xor", *COMPARISONS)


def _shape_source(value: ir.Value) -> ir.Value | None:
    """Return an input of the value's node that has the same shape, if one is known to."""
    if node := made_by(value, *_KEEP_THE_SHAPE) or made_by(value, *_OURS_THAT_KEEP_THE_SHAPE, domain=DOMAIN):
        return operand(node)
    if check := check_behind(value):
        return check[0]
    if (x := barrier_behind(value)) is not None:
        return x
    if node := made_by(value, "IndexOf", "IsInRow", "SearchSorted", domain=DOMAIN):
        searched = 0 if node.op_type == "SearchSorted" else 1
        return operand(node, 1 - searched) if rank_of(operand(node, searched)) == 1 else None
    if node := made_by(value, "GatherElements"):
        return operand(node, 1)
    if node := made_by(value, "Add", "Sub", "Mul", "Div"):
        for index in (0, 1):
            if rank_of(operand(node, 1 - index)) == 0:
                return operand(node, index)
    return None


def _broadcast(shapes: Sequence[_Lengths], rank: int) -> _Lengths:
    columns = zip(*((*[ONE] * (rank - len(shape)), *shape) for shape in shapes), strict=True)
    return [longer.pop() if len(longer := set(column) - {ONE} or {ONE}) == 1 else None for column in columns]


def _with_other_ones(earlier: ir.Value, shape: ir.Shape) -> _Lengths:
    """Return the lengths of a tensor of this shape, which is `earlier` with axes of length 1 added or removed."""
    longer = [length for length, own in zip(facts_of(earlier).lengths, earlier.shape or (), strict=True) if own != 1]
    axes = [axis for axis, length in enumerate(shape) if length != 1]
    found = dict(zip(axes, longer, strict=True)) if len(axes) == len(longer) else {}
    return [found.get(axis) for axis in range(len(shape))]


def _reshape_lengths(node: ir.Node, own: Sequence[SymbolicInt]) -> _Lengths:
    """Return the lengths of a Reshape's result. A -1 in the target is the rest.

    A 0 may copy the input's length, which fails the run past the input's last axis.
    """

    def is_taken(axis: int, item: SymbolicInt) -> bool:
        keeps_zero = attribute(node, "allowzero", 0) or axis >= len(own) or own[axis].is_zero_with(item)
        return item.exceeds(SymbolicInt(-1 if keeps_zero else 0))

    items = facts_of(operand(node, 1)).integers or ()
    lengths = [item if item and is_taken(axis, item) else None for axis, item in enumerate(items)]
    others = [length.constant for length in lengths if length and not length.terms and length.constant > 0]
    if len(others) == len(lengths) - 1 and None in lengths:
        lengths[lengths.index(None)] = size_of(operand(node)).over(math.prod(others))
    return lengths


def _lengths_with_given_one(node: ir.Node, value: ir.Value, rank: int) -> _Lengths:
    """Return the lengths of an output of one of our ops that has a length input. A run with a negative one fails."""
    operator = OPERATORS[node.op_type]
    if operator.length_input is None or (index := value.index() or 0) >= len(operator.outputs):
        return []
    defaults = {each.name: each.default for each in operator.attributes}
    axis = attribute(node, "axis", defaults.get("axis", 0)) % rank
    if given := integers_of(operand(node, operator.input_index(operator.length_input))):
        length: SymbolicInt | None = given[0]
    else:  # A length that only the run tells is still the same in all the outputs.
        length = dict(enumerate(facts_of(node.outputs[0]).lengths)).get(axis) if index else None
    if operator.outputs[index].extent is Extent.PER_SELECTED:
        return [length]
    return [length if each == axis else own for each, own in enumerate(facts_of(operand(node)).lengths)]


def _trace_lengths(value: ir.Value, shape: ir.Shape) -> _Lengths:
    """Return the value's lengths in terms of earlier ones. The caller ignores a result that has the wrong rank."""
    if node := made_by(value, *OPERATORS, domain=DOMAIN):
        return _lengths_with_given_one(node, value, len(shape))
    node = value.producer()
    if (
        node is None
        or not node.inputs
        or not (made_by(value, node.op_type) or made_by(value, "OneHotEncoder", domain=ML_DOMAIN))
    ):
        return []
    own, rank = facts_of(operand(node)).lengths, len(shape)
    if any(each is not None and rank_of(each) is None for each in node.inputs):
        return []
    match node.op_type:
        case "TopK":
            axis = attribute(node, "axis", -1) % rank
            return [*own[:axis], top_k_count(node), *own[axis + 1 :]]
        case "Gather" if own:
            axis = attribute(node, "axis", 0) % len(own)
            return [*own[:axis], *facts_of(operand(node, 1)).lengths, *own[axis + 1 :]]
        case "Gemm" if not attribute(node, "transA", 0):
            return [*own[:1], None]
        case "MatMul" if rank_of(operand(node, 1)) == 2:
            return [*own[:-1], None]
        case "LayerNormalization" | "RMSNormalization" if value.index() == 0:
            return own
        case "Transpose":
            return [dict(enumerate(own)).get(axis) for axis in attribute(node, "perm", range(rank)[::-1])]
        case "OneHot" | "OneHotEncoder":
            axis = attribute(node, "axis", -1) % rank
            return [*own[:axis], None, *own[axis:]]
        case "Squeeze" | "Unsqueeze":
            return _with_other_ones(operand(node), shape)
        case "Reshape" if len(node.inputs) == 2:
            return _reshape_lengths(node, own)
        case "ConstantOfShape":
            return facts_of(operand(node)).integers or []
        case "Expand" if (target := facts_of(operand(node, 1)).integers) is not None:
            return _broadcast([own, target], rank)
        case "Tile" if len(node.inputs) == 2 and (repeats := facts_of(operand(node, 1)).integers):
            return [a if b == ONE else b if a == ONE else None for a, b in zip(own, repeats, strict=True)]
        case "Range" if fixed_integers(operand(node)) == [0] and fixed_integers(operand(node, 2)) == [1]:
            return [limit for limit in integers_of(operand(node, 1)) or () if limit.exceeds(SymbolicInt(-1))]
        case name if name in BROADCASTING and "axis" not in node.attributes:
            return _broadcast([facts_of(operand(node, index)).lengths for index in range(len(node.inputs))], rank)
    return []


def _size(value: ir.Value, traced: _Lengths) -> SymbolicInt:
    if node := made_by(value, "Concat"):
        joined = total((size_of(operand(node, index)), 1) for index in range(len(node.inputs)))
        if fits(joined, ir.DataType.INT64):
            return joined
    if value.shape is None:
        return unknown(value)
    size: SymbolicInt | None = ONE
    for axis, (own, length) in enumerate(zip(value.shape, traced, strict=True)):
        size = size and size.times(SymbolicInt(own) if isinstance(own, int) else length or unknown(value, axis))
    return size or unknown(value)


def symbolic_shape(value: ir.Value, earlier: ir.Value | None) -> tuple[SymbolicInt, list[SymbolicInt]]:
    """Return the value's size and its lengths. `earlier` is an input of its node that has the same elements."""
    shape, rank = value.shape or (), rank_of(value) or 0
    source = earlier if made_by(value, "Slice", "Max") else _shape_source(value)
    traced: _Lengths = []
    if source is not None:
        traced = facts_of(source).lengths
    elif value.shape is not None and not value.shape.is_static():
        traced = _trace_lengths(value, value.shape)
    if len(traced) != rank:
        traced = [None] * rank
    if (static := static_size(value)) is not None:
        size = SymbolicInt(static)
    else:
        same_size = source if earlier is None else earlier
        size = _size(value, traced) if same_size is None else size_of(same_size)
    has_one_long_axis = sum(length != 1 for length in shape) == 1
    return size, [
        SymbolicInt(length)
        if isinstance(length, int)
        else size
        if has_one_long_axis
        else traced[axis] or unknown(value, axis)
        for axis, length in enumerate(shape)
    ]
