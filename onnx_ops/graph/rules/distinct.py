"""Our Unique for the standard one, and MultiUnique where only the number of its values is compared."""

import onnx_ir as ir

from onnx_ops.domain import ANY_TYPE, DOMAIN, FLOATS
from onnx_ops.graph.analysis.facts import (
    COMPARISONS,
    UnprovenError,
    attribute,
    facts_of,
    integers_of,
    made_by,
    operand,
    origin_of,
    rank_of,
    size_of,
)
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt, measured_tensors
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.rules.half_precision import check_rounding_is_kept
from onnx_ops.graph.rules.rule import Outputs, Rule

_MIN_ELEMENTS = 5


def _check_type(x: ir.Value) -> None:
    if x.dtype not in ANY_TYPE:
        raise UnprovenError("the type of its input is not known to be one that onnx-ops takes")


def _unique(op: Builder, node: ir.Node) -> Outputs:
    """Replace the standard Unique by ours.

        Unique<sorted, axis>(x)  ->  our Unique<sorted, axis>(x)

    It applies if `x` has a type that we take, `sorted` is 0 or 1, and `check_rounding_is_kept` passes. Unless it may
    mend a NaN, there must be a few elements. It is tried last, since MultiUnique may remove the node.
    """
    _check_type(operand(node))
    if attribute(node, "sorted", 1) not in (0, 1):
        raise UnprovenError("its attribute 'sorted' is neither 0 nor 1")
    if operand(node).dtype not in FLOATS and size_of(operand(node)).is_fixed_below(_MIN_ELEMENTS):
        raise UnprovenError(f"our Unique is no faster on fewer than {_MIN_ELEMENTS} elements")
    check_rounding_is_kept([operand(node)], node.outputs[0])
    attributes = {name: attribute(node, name) for name in ("sorted", "axis")}
    return op.ours("Unique", operand(node), outputs=len(node.outputs), **attributes)


def _multi_unique(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a count of distinct values that only tests for a repeat.

        Size(Unique(x)) == Size(x)  ->  MultiUnique(x)
        Size(Unique(x)) < Size(x)   ->  Not(MultiUnique(x))

    If `x` is `Concat(a, b)`, the result is `MultiUnique(a, b)`. The sizes may be computed in any way that inference
    follows, and the Unique may be ours.

    It applies if the two sides differ by just the number of repeats, and the comparison tells 0 repeats from more. The
    Unique must be of elements rather than slices, in a type that we take, and `check_rounding_is_kept` must pass.
    """
    left, right = integers_of(operand(node)), integers_of(operand(node, 1))
    if not left or not right or len(left) != 1 or len(right) != 1:
        return None
    difference = left[0].plus(right[0], -1)
    for values in measured_tensors(difference):
        unique = made_by(values, "Unique") or made_by(values, "Unique", domain=DOMAIN)
        if unique is None or values.index() != 0:
            continue
        x = operand(unique)
        _check_type(x)
        repeats = size_of(x).plus(size_of(values), -1)
        sign = next((sign for sign in (1, -1) if difference == SymbolicInt().plus(repeats, sign)), None)
        compare = COMPARISONS[node.op_type]
        rank = rank_of(node.outputs[0])
        if sign is None or rank is None or compare(0, 0) == compare(sign, 0):
            raise UnprovenError("it doesn't compare the number of distinct values with the number of elements")
        if attribute(unique, "axis") is not None and rank_of(x) != 1:
            raise UnprovenError("its Unique compares slices, not elements")
        check_rounding_is_kept([x])
        joined = made_by(origin_of(x), "Concat")
        # Only the first comparison reads the Concat's inputs. Otherwise many nodes could each repeat a long list.
        if joined and facts_of(origin_of(x)).notes.setdefault("split_for", node) is node:
            pieces = [operand(joined, index) for index in range(len(joined.inputs))]
        else:
            pieces = [x]
        (all_distinct,) = op.ours("MultiUnique", *map(origin_of, pieces))
        answer = all_distinct if compare(0, 0) else op.Not(all_distinct)
        return [op.unsqueeze(answer, range(rank))]
    return None


UNIQUE = Rule("Unique", ("Unique",), _unique, is_last_resort=True)
MULTI_UNIQUE = Rule("MultiUnique", tuple(COMPARISONS), _multi_unique)
