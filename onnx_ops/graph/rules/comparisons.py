"""Analyses an all-pairs comparison and its reduction: which operand holds the probes, and which the sets."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import onnx_ir as ir

from onnx_ops.domain import ANY_TYPE, NUMERIC_OR_BOOL
from onnx_ops.graph.analysis.facts import (
    MAX_LOOKBACK,
    UnprovenError,
    attribute,
    facts_of,
    fixed_integers,
    made_by,
    operand,
    origin_of,
    rank_of,
)
from onnx_ops.graph.analysis.symbolic_int import ONE, SymbolicInt
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.rules.half_precision import check_rounding_is_kept

COMPARISONS = {
    "Equal": operator.eq,
    "Less": operator.lt,
    "Greater": operator.gt,
    "LessOrEqual": operator.le,
    "GreaterOrEqual": operator.ge,
}
_MIN_PROBES = 3


def comparison_behind(flags: ir.Value) -> tuple[ir.Node, bool] | None:
    """Return the comparison that these flags come from by Cast and Not, and whether they are negated."""
    is_negated = False
    for _ in range(MAX_LOOKBACK):
        if (step := made_by(flags, "Cast", "Not", "Identity")) is None or flags.dtype not in NUMERIC_OR_BOOL:
            break
        flags, is_negated = operand(step), is_negated != (step.op_type == "Not")
    comparison = made_by(flags, *COMPARISONS)
    return None if comparison is None else (comparison, is_negated)


def reduced_axes(reduction: ir.Node, rank: int) -> list[int]:
    """Return the reduction's axes in ascending order, none of them negative, or raise UnprovenError."""
    has_input = len(reduction.inputs) > 1 and reduction.inputs[1] is not None
    axes = fixed_integers(reduction.inputs[1]) if has_input else attribute(reduction, "axes", [])
    if axes is None:
        raise UnprovenError("the axes of its reduction are not constant")
    if not all(-rank <= axis < rank for axis in axes):
        raise UnprovenError("an axis of its reduction is out of range")
    if not axes and not attribute(reduction, "noop_with_empty_axes", 0):
        return list(range(rank))
    return sorted({axis % rank for axis in axes})


def known_axes(reduction: ir.Node) -> list[int] | None:
    """Return `reduced_axes`, or None if they or the input's rank aren't known."""
    try:
        return None if (rank := rank_of(operand(reduction))) is None else reduced_axes(reduction, rank)
    except UnprovenError:
        return None


def padded_lengths(value: ir.Value, rank: int) -> list[SymbolicInt]:
    lengths = list(facts_of(value).lengths)
    return [ONE] * (rank - len(lengths)) + lengths


def before_expansion(value: ir.Value) -> ir.Value:
    """Return the input of the Expand or Tile that made the value, if its rank is known, or else the value."""
    node = made_by(value, "Expand", "Tile")
    return value if node is None or operand(node).shape is None else operand(node)


def _unexpanded(left: ir.Value, right: ir.Value, rank: int) -> Sequence[ir.Value]:
    """Return the operands before any Expand or Tile, if that only did what the comparison's broadcasting does."""
    small = [before_expansion(left), before_expansion(right)]
    before, after = ([padded_lengths(each, rank) for each in pair] for pair in (small, (left, right)))
    is_needless = all(
        new == old or (old, new) == (ONE, other)
        for side in (0, 1)
        for new, old, other in zip(after[side], before[side], before[1 - side], strict=True)
    )
    return small if is_needless else (left, right)


def _same_elements(value: ir.Value) -> list[ir.Value]:
    """Return the value's origin, the last few values on the way from there, and the value itself."""
    steps = [value]
    while len(steps) < MAX_LOOKBACK and (earlier := facts_of(steps[-1]).reshaped_from) is not None:
        steps.append(earlier)
    return [origin_of(value), *reversed(steps)]


@dataclass(frozen=True)
class AllPairs:
    """An all-pairs comparison. Each probe is compared with a set: the members along the reduced axes.

    In `any(x[:, None] == y, axis=1)`, `x` holds the probes and `y` the members. Axes are those of the comparison.
    """

    probes: ir.Value
    members: ir.Value
    probes_are_left: bool
    rank: int
    reduced: list[int]
    keeps_axes: bool

    @property
    def _kept(self) -> list[int]:
        return [axis for axis in range(self.rank) if axis not in self.reduced]

    def long_axes(self, value: ir.Value, among: Sequence[int]) -> list[int]:
        """Return the axes, of those given, along which the value is not known to have length 1."""
        lengths = padded_lengths(value, self.rank)
        return [axis for axis in among if lengths[axis] != ONE]

    @property
    def has_one_set(self) -> bool:
        return not self.long_axes(self.members, self._kept)

    def _with_only(self, op: Builder, value: ir.Value, axes: Sequence[int]) -> ir.Value:
        """Return the value with only these axes, in this order. Its other axes must have length 1.

        If an earlier value has the same elements in that shape, it is used instead of new nodes.
        """
        lengths, kept = padded_lengths(value, self.rank), sorted(axes)
        wanted = [lengths[axis] for axis in kept]
        fitting = (each for each in _same_elements(value) if each.shape is not None)
        found = next((each for each in fitting if list(facts_of(each).lengths) == wanted), None)
        if found is None:
            padded = op.unsqueeze(value, range(self.rank - len(facts_of(value).lengths)))
            found = op.squeeze(padded, [axis for axis in range(self.rank) if axis not in kept])
        return op.reordered(found, kept, list(axes))

    def probes_as_result(self, op: Builder) -> ir.Value:
        """Return the probes in the shape of the result, if there is one set."""
        return self._with_only(op, self.probes, range(self.rank) if self.keeps_axes else self._kept)

    @property
    def set_axis(self) -> int:
        match self.long_axes(self.members, self.reduced):
            case [axis]:
                return axis
        raise UnprovenError("what each element is compared with is not known to lie along one axis")

    def by_rows(self, op: Builder, look_up: Callable[[ir.Value, ir.Value], ir.Value]) -> ir.Value:
        """Return the reduction's result, from a `look_up(probes, members)` that is given broadcast rows."""
        if self.has_one_set:
            return look_up(self.probes_as_result(op), self._with_only(op, self.members, [self.set_axis]))
        between_sets = self.long_axes(self.members, self._kept)
        within_a_set = [axis for axis in self.long_axes(self.probes, self._kept) if axis not in between_sets]
        lengths = [padded_lengths(self.probes, self.rank)[axis] for axis in within_a_set]
        if not any(each.terms for each in lengths) and math.prod(each.constant for each in lengths) < _MIN_PROBES:
            raise UnprovenError(f"each set may meet fewer than {_MIN_PROBES} elements, too few to gain from a table")
        outer = [axis for axis in self._kept if axis != within_a_set[-1]]
        order = [*outer, within_a_set[-1]]
        rows = look_up(
            self._with_only(op, self.probes, order),
            self._with_only(op, self.members, [*outer, self.set_axis]),
        )
        result = op.reordered(rows, order, self._kept)
        return op.unsqueeze(result, self.reduced if self.keeps_axes else ())


def check_broadcasts_as_numpy(comparison: ir.Node) -> None:
    if "axis" in comparison.attributes:
        raise UnprovenError(f"its {comparison.op_type} broadcasts in the way of opset 6 and before")


def all_pairs_of(comparison: ir.Node, reduction: ir.Node) -> AllPairs:
    """Return the comparison and its reduction as an all-pairs comparison, or raise UnprovenError.

    The ranks, the type and the reduced axes must be known. One operand must have length 1 along all those axes. The
    comparison must broadcast as NumPy does, and `check_rounding_is_kept` must pass.
    """
    check_broadcasts_as_numpy(comparison)
    left, right = operand(comparison), operand(comparison, 1)
    if left.shape is None or right.shape is None or left.dtype not in ANY_TYPE:
        raise UnprovenError("the ranks and types of the compared tensors are not known")
    rank = max(len(left.shape), len(right.shape))
    reduced, keeps_axes = reduced_axes(reduction, rank), bool(attribute(reduction, "keepdims", 1))
    pair = _unexpanded(left, right, rank)
    candidates = (AllPairs(pair[side], pair[1 - side], side == 0, rank, reduced, keeps_axes) for side in (0, 1))
    possible = [each for each in candidates if not each.long_axes(each.probes, reduced)]
    if not possible:
        raise UnprovenError("it is not known to compare each element with a whole set")
    check_rounding_is_kept([left, right])
    return max(possible, key=lambda each: each.has_one_set)
