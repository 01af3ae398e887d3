"""Interval analysis: the least and the greatest value that the elements of an integer or bool tensor can have.

It proves checks needless, and arithmetic safe. A length is taken to fit an int32, as it is in the rules.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import onnx_ir as ir

from onnx_ops.domain import DOMAIN
from onnx_ops.graph.analysis.checks import check_behind
from onnx_ops.graph.analysis.facts import (
    attribute,
    facts_of,
    integers_of,
    made_by,
    operand,
    rank_of,
    size_of,
    static_size,
)
from onnx_ops.graph.analysis.propagation import readable_constant
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt

MAX_LENGTH = 2**31 - 1
# How many nodes are looked back. Past that, a value may be anything, so that a long chain costs neither time nor stack.
_MAX_DEPTH, _MAX_DEPTH_UNDER_A_CONDITION = 48, 3

# Each element of the result of these ops is an element of their first input.
MOVE_ELEMENTS = (
    *("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose", "Slice", "Split", "Expand", "Tile"),
    *("Gather", "GatherND", "GatherElements", "Compress"),
)


class Interval(NamedTuple):
    low: int
    high: int

    def __contains__(self, number: object) -> bool:
        return isinstance(number, int) and self.low <= number <= self.high


_ANYTHING = Interval(-(2**64), 2**64)
_FALSE, _TRUE, _EITHER = Interval(0, 0), Interval(1, 1), Interval(0, 1)
_POSITION = Interval(0, MAX_LENGTH - 1)
_Assumed = Mapping[ir.Value, Interval]  # What the condition of a Where implies, in one of its branches.


def _hull(intervals: Iterable[Interval]) -> Interval:
    lows, highs = zip(*intervals, strict=True)
    return Interval(min(lows), max(highs))


def _of_type(dtype: ir.DataType | None) -> Interval:
    if dtype == ir.DataType.BOOL:
        return _EITHER
    return Interval(int(dtype.min), int(dtype.max)) if dtype is not None and dtype.is_integer() else _ANYTHING


def range_of_symbolic(number: SymbolicInt) -> Interval:
    """Return the bounds of a symbolic integer, if each of its products of lengths fits an int32."""
    counts = [count for _, count in number.terms]
    low, high = (MAX_LENGTH * sum(count for count in counts if count * sign > 0) for sign in (-1, 1))
    return Interval(number.constant + low, number.constant + high)


def _of_comparison(op_type: str, difference: Interval) -> Interval:
    """Return the bounds of a comparison's result, from those of its left operand minus its right."""
    holds = {
        "Equal": Interval(0, 0),
        "Less": Interval(_ANYTHING.low * 2, -1),
        "LessOrEqual": Interval(_ANYTHING.low * 2, 0),
        "Greater": Interval(1, _ANYTHING.high * 2),
        "GreaterOrEqual": Interval(0, _ANYTHING.high * 2),
    }[op_type]
    if difference.low in holds and difference.high in holds:
        return _TRUE
    return _FALSE if difference.high < holds.low or difference.low > holds.high else _EITHER


def _difference(node: ir.Node, a: Interval, b: Interval) -> Interval:
    """Return the bounds of the node's left operand minus its right. Lengths that are on both sides cancel."""
    left, right = (integers_of(operand(node, side)) or [] for side in (0, 1))
    count = max(len(left), len(right))
    if rank_of(node.outputs[0]) in (0, 1) and {len(left), len(right)} <= {1, count} and count:
        pairs = zip(left * (count // len(left)), right * (count // len(right)), strict=True)
        return _hull(range_of_symbolic(x.plus(y, -1)) for x, y in pairs)
    return Interval(a.low - b.high, a.high - b.low)


def _implied_by(condition: ir.Value, answer: bool, depth: int) -> _Assumed:
    """Return the bounds of an operand of a comparison with a constant, given that the comparison has this answer."""
    if negation := made_by(condition, "Not"):
        condition, answer = operand(negation), not answer
    node = made_by(condition, "Equal", "Less", "LessOrEqual")
    if node is None:
        return {}
    for side in (0, 1):
        x, (bound, other_end) = operand(node, side), _range(operand(node, 1 - side), depth, {})
        if bound != other_end or (known := _range(x, depth, {})) == _ANYTHING:
            continue
        if node.op_type == "Equal":
            unequal = Interval(known.low + (known.low == bound), known.high - (known.high == bound))
            return {x: Interval(bound, bound) if answer else unequal}
        is_strict = (node.op_type == "Less") == answer
        if answer == (side == 0):
            return {x: Interval(known.low, min(known.high, bound - is_strict))}
        return {x: Interval(max(known.low, bound + is_strict), known.high)}
    return {}


def _of_where(node: ir.Node, depth: int) -> Interval:
    """Return the bounds of a Where, taking each branch under its condition, as in `Where(index == -1, 0, index)`."""
    condition = operand(node)
    branches = []
    for index, answer in (1, True), (2, False):
        if int(answer) in _range(condition, depth, {}):
            branches.append(_range(operand(node, index), depth, _implied_by(condition, answer, depth)))
    return _hull(branches)


def _of_our_node(node: ir.Node, index: int | None) -> Interval | None:
    """Return the bounds of one output of a node of ours, if it holds indices, counts or buckets."""
    match node.op_type, index:
        case "HashBucket", _:
            return Interval(0, attribute(node, "buckets") - 1)
        case "IndexOf", _:
            return Interval(-1, range_of_symbolic(size_of(operand(node, 1))).high - 1)
        case "SearchSorted", _:
            return Interval(0, range_of_symbolic(size_of(operand(node))).high)
        case "Unique", 3:
            return Interval(1, MAX_LENGTH)
        case "SegmentReduce", 1:
            return Interval(0, range_of_symbolic(size_of(operand(node, 1))).high)
        case ("InvertPermutation", _) | ("Sort" | "TopK" | "ListDiff" | "Unique", 1 | 2):
            return _POSITION
    return None


def _of_producer(value: ir.Value, depth: int, assumed: _Assumed) -> Interval:
    """Return the bounds of the value from those of its node's inputs, before any wrapping around."""

    def of(index: int) -> Interval:
        return _range(operand(node, index), depth, assumed)

    producer = value.producer()
    if producer is None or not made_by(value, producer.op_type, domain=producer.domain):
        return _ANYTHING
    node = producer
    if node.domain == DOMAIN:
        keeps_elements = node.op_type in ("Sort", "TopK", "ListDiff", "Unique")
        return _of_our_node(node, value.index()) or (of(0) if keeps_elements else _ANYTHING)
    if check := check_behind(value):
        return _range(check[0], depth, assumed)
    match node.domain or node.op_type:
        case name if name in MOVE_ELEMENTS:
            return of(0)
        case "Concat":
            return _hull(map(of, range(len(node.inputs))))
        case "Cast" if value.dtype != ir.DataType.BOOL:
            return of(0)
        case "Shape" | "Size":
            return Interval(0, MAX_LENGTH)
        case "NonZero" | "ArgMax" | "ArgMin":
            return _POSITION
        case "TopK":
            return _POSITION if value.index() else of(0)
        case "Range" if of(2).low > 0:
            return Interval(of(0).low, max(of(0).low, of(1).high - 1))
        case "ReduceMin" | "ReduceMax" as name:
            # On an empty input, these give the other end of the type.
            if static_size(operand(node)):
                return of(0)
            ends = _of_type(value.dtype)
            return Interval(of(0).low, ends.high) if name == "ReduceMin" else Interval(ends.low, of(0).high)
        case "Where":
            return _of_where(node, depth)
        case "Not":
            return Interval(1 - of(0).high, 1 - of(0).low)
        case "Abs":
            return Interval(0, max(map(abs, of(0))))
        case _ if len(node.inputs) != 2 or node.domain:
            return _ANYTHING
    return _of_binary_op(node, of(0), of(1))


def _of_binary_op(node: ir.Node, a: Interval, b: Interval) -> Interval:
    """Return the bounds of a binary op's result from those of its operands."""
    if _ANYTHING in (a, b):
        return _ANYTHING
    match node.op_type:
        case "Equal" | "Less" | "LessOrEqual" | "Greater" | "GreaterOrEqual":
            return _of_comparison(node.op_type, _difference(node, a, b))
        case "Add":
            return Interval(a.low + b.low, a.high + b.high)
        case "Sub":
            return Interval(a.low - b.high, a.high - b.low)
        case "Mul":
            return _hull(Interval(x * y, x * y) for x in a for y in b)
        case "Div" if a.low >= 0 and b.low > 0:
            return Interval(a.low // b.high, a.high // b.low)
        case "Mod" if b.low > 0 and not attribute(node, "fmod"):
            return Interval(0, b.high - 1)
        case "Max" | "Or":
            return Interval(max(a.low, b.low), max(a.high, b.high))
        case "Min" | "And":
            return Interval(min(a.low, b.low), min(a.high, b.high))
        case "BitwiseAnd" if a.low >= 0 or b.low >= 0:
            return Interval(0, min(each.high for each in (a, b) if each.low >= 0))
    return _ANYTHING


def _within_type(interval: Interval, dtype: ir.DataType | None) -> Interval:
    """Return the interval, or the whole range of the type if the arithmetic may wrap around."""
    ends = _of_type(dtype)
    return interval if interval.low in ends and interval.high in ends else ends


def _unconditional(value: ir.Value, depth: int) -> Interval:
    """Return the bounds of the value under no assumption, and memoise them."""
    notes = facts_of(value).notes
    if "range" not in notes:
        if items := integers_of(value):
            (low, high), ends = _hull(map(range_of_symbolic, items)), _of_type(value.dtype)
            notes["range"] = Interval(max(low, ends.low), min(high, ends.high))
        elif (tensor := readable_constant(value)) is not None:
            array = tensor.numpy()
            notes["range"] = Interval(int(array.min()), int(array.max())) if array.size else _FALSE
        elif depth:
            notes["range"] = _within_type(_of_producer(value, depth - 1, {}), value.dtype)
    known: Interval = notes.get("range", _of_type(value.dtype))
    return known


def _range(value: ir.Value, depth: int, assumed: _Assumed) -> Interval:
    if _of_type(value.dtype) == _ANYTHING:
        return _ANYTHING
    if value in assumed:
        return assumed[value]
    known = _unconditional(value, depth)
    if not assumed or not depth or not made_by(value, "Add", "Sub", "Cast"):
        return known
    refined = _within_type(_of_producer(value, min(depth, _MAX_DEPTH_UNDER_A_CONDITION) - 1, assumed), value.dtype)
    return Interval(max(known.low, refined.low), min(known.high, refined.high))


def range_of(value: ir.Value) -> Interval:
    """Return the bounds of a value that has been inferred. Those of a float are wider than any integer type."""
    return _range(value, _MAX_DEPTH, {})


def is_always(condition: ir.Value, answer: bool) -> bool:
    return range_of(condition) == (_TRUE if answer else _FALSE)
