"""Splits a mask over all pairs into small masks and bands, such as the triangle that picks the earlier elements."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.checks import check_behind
from onnx_ops.graph.analysis.constants import stored_array
from onnx_ops.graph.analysis.expansions import is_filled_with
from onnx_ops.graph.analysis.facts import (
    COMPARISONS,
    UnprovenError,
    attribute,
    facts_of,
    fixed_integers,
    made_by,
    operand,
    rank_of,
)
from onnx_ops.graph.analysis.ranges import is_always
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt
from onnx_ops.graph.building.builder import BOOL, DOUBLE, FLOAT, INT32, INT64
from onnx_ops.graph.rules.expressions import match_expression
from onnx_ops.graph.rules.pairs.factors import Factor, Labels, Lengths, adds_nothing, labels_of, long_lengths

_MAX_STEPS = 64  # For a whole mask, so that many readers of a large expression don't take quadratic time.
_MAX_OFFSET = 2**20  # An index plus such a constant fits an int32.
# tf2onnx's `band_part` numbers the elements of a matrix, and divides by its width.
_TF2ONNX_OFFSETS = "Sub(Mod(numbers, columns), Div(numbers, columns))"
_TF2ONNX_NUMBERS = {"numbers": "Reshape(CumSum(Expand(1, size), 0, exclusive=1), shape)"}


@dataclass(frozen=True)
class Band:
    """The pairs with `low <= j - i <= high`, or all others, where `i` and `j` are the indices along two axes."""

    labels: tuple[int, int]
    lengths: tuple[SymbolicInt, SymbolicInt]
    low: float = -math.inf
    high: float = math.inf
    is_outside: bool = False

    def towards(self, label: int) -> "Band":
        """Return the same pairs, with `j` along this one of the two axes."""
        if label == self.labels[1]:
            return self
        return Band(self.labels[::-1], self.lengths[::-1], -self.high, -self.low, self.is_outside)

    def complement(self) -> "Band":
        if self.low == -math.inf:
            return replace(self, low=self.high + 1, high=math.inf)
        if self.high == math.inf:
            return replace(self, low=-math.inf, high=self.low - 1)
        return replace(self, is_outside=not self.is_outside)

    def within(self, other: "Band") -> "Band":
        other = other.towards(self.labels[1])
        low, high = max(self.low, other.low), min(self.high, other.high)
        if (
            (self.labels, self.lengths) != (other.labels, other.lengths)
            or self.is_outside
            or other.is_outside
            or low > high
        ):
            raise UnprovenError("its masks don't make one band of diagonals")
        return replace(self, low=low, high=high)


def triangle_of(trilu: ir.Node, labels: Labels) -> Band | None:
    """Return the pairs that a Trilu keeps, if its diagonal is a constant."""
    offsets = fixed_integers(trilu.inputs[1]) if any(trilu.inputs[1:]) else [0]
    if not offsets or abs(offsets[0]) > _MAX_OFFSET or (rank_of(trilu.outputs[0]) or 0) < 2:
        return None
    band = _whole_band(trilu.outputs[0], labels)
    return replace(band, low=offsets[0]) if attribute(trilu, "upper", 1) else replace(band, high=offsets[0])


def _whole_band(matrices: ir.Value, labels: Labels) -> Band:
    lengths = facts_of(matrices).lengths
    return Band((labels[-2], labels[-1]), (lengths[-2], lengths[-1]))


def _stored_diagonals(value: ir.Value) -> tuple[int, int] | None:
    """If the value is a constant band, return its first and last diagonal."""
    notes = facts_of(value).notes
    if "diagonals" not in notes:
        notes["diagonals"] = None
        if (array := stored_array(value)) is not None and array.size and (matrix := array.squeeze()).ndim == 2:
            diagonals = np.flatnonzero(np.concatenate([matrix[:0:-1, 0], matrix[0]])) - (len(matrix) - 1)
            is_run = diagonals.size and diagonals[-1] - diagonals[0] == diagonals.size - 1
            if is_run and np.array_equal(matrix[1:, 1:], matrix[:-1, :-1]) and np.isin(matrix, (0, 1)).all():
                notes["diagonals"] = int(diagonals[0]), int(diagonals[-1])
    found: tuple[int, int] | None = notes["diagonals"]
    return found


def _stored_band(value: ir.Value, labels: Labels) -> Band | None:
    lengths = long_lengths(value, labels)
    if len(lengths) != 2 or (diagonals := _stored_diagonals(value)) is None:
        return None
    (i, rows), (j, columns) = lengths.items()
    low, high = diagonals
    return Band(
        (i, j),
        (rows, columns),
        -math.inf if low == 1 - rows.constant and high < columns.constant - 1 else low,
        math.inf if high == columns.constant - 1 and low > 1 - rows.constant else high,
    )


class _Affine(NamedTuple):
    """A constant plus a multiple of the index along each of some axes."""

    offset: int
    slopes: dict[int, int]

    def plus(self, other: "_Affine", sign: int) -> "_Affine":
        slopes = {
            label: self.slopes.get(label, 0) + sign * other.slopes.get(label, 0) for label in self.slopes | other.slopes
        }
        return _Affine(self.offset + sign * other.offset, slopes)


def _before_reshape(value: ir.Value, labels: Labels) -> tuple[ir.Value, Labels] | None:
    """If the value only adds or drops axes of length 1, return the earlier one and its labels."""
    if check_behind(value) or (earlier := facts_of(value).reshaped_from) is None or earlier.shape is None:
        return None
    lengths, places = long_lengths(value, labels), range(len(earlier.shape))
    own = long_lengths(earlier, places)
    if list(own.values()) != list(lengths.values()):
        return None
    moved = dict(zip(own, lengths, strict=True))
    return earlier, [moved.get(place, -1) for place in places]


class _Splitter:
    def __init__(self, present: Lengths) -> None:
        self.present = present
        self.steps = 0

    def _has_steps(self) -> bool:
        self.steps += 1
        return self.steps <= _MAX_STEPS

    def terms(self, value: ir.Value, labels: Labels, answer: bool) -> Iterator[Factor | Band]:
        """Yield masks and bands that all hold of just those pairs for which the flags have this answer."""
        labels, lengths = labels_of(value, labels), long_lengths(value, labels)
        if is_always(value, answer) and adds_nothing(lengths, self.present):
            return
        if len(lengths) > 1 and self._has_steps():
            if (band := self._band(value, labels)) is not None:
                yield band if answer else band.complement()
                return
            if parts := self._parts(value, labels, answer):
                for part in parts:
                    yield from self.terms(*part)
                return
        flags = Factor.beside(value, labels, self.present)
        if flags.dtype != BOOL:
            flags = Factor.computed(BOOL, lambda op, x: op.Cast(x, to=BOOL), flags)
        yield flags if answer else Factor.computed(BOOL, lambda op, x: op.Not(x), flags)

    def _parts(self, value: ir.Value, labels: Labels, answer: bool) -> list[tuple[ir.Value, Labels, bool]]:
        if earlier := _before_reshape(value, labels):
            return [(*earlier, answer)]
        node = made_by(value, "Not", "Cast", "And", "Or", "Expand", "Transpose")
        if node is None or any(each is None or each.shape is None for each in node.inputs):
            return []
        x = operand(node)
        match node.op_type:
            case "Not":
                return [(x, labels, not answer)]
            case "Cast":
                return [(x, labels, answer)] if is_flags(x) else []
            case "Expand":
                own = {**self.present, **long_lengths(x, labels)}
                return [(x, labels, answer)] if adds_nothing(long_lengths(value, labels), own) else []
            case "Transpose":
                order = list(attribute(node, "perm", range(len(labels))[::-1]))
                return [(x, [labels[order.index(axis)] for axis in range(len(labels))], answer)]
        inputs = [x, operand(node, 1)]
        if (node.op_type == "And") != answer:
            inputs = [each for each in inputs if facts_of(each).lengths or not is_always(each, not answer)]
        return (
            [(each, labels, answer) for each in inputs] if (node.op_type == "And") == answer or len(inputs) == 1 else []
        )

    def _band(self, value: ir.Value, labels: Labels) -> Band | None:
        lengths = long_lengths(value, labels)
        if (trilu := made_by(value, "Trilu")) and is_filled_with(operand(trilu), 1):
            is_plain = set(lengths) == set(labels[-2:])
            return triangle_of(trilu, labels) if is_plain else None
        if eye := made_by(value, "EyeLike"):
            return replace(_whole_band(value, labels), low=attribute(eye, "k", 0), high=attribute(eye, "k", 0))
        if (comparison := made_by(value, *COMPARISONS)) is None or len(lengths) != 2:
            return _stored_band(value, labels)
        left, right = (self._affine(operand(comparison, side), labels, lengths) for side in (0, 1))
        if left is None or right is None or sorted((difference := left.plus(right, -1)).slopes.values()) != [-1, 1]:
            return None
        i, j = sorted(difference.slopes, key=difference.slopes.__getitem__)
        compare, tie = COMPARISONS[comparison.op_type], -difference.offset
        low = -math.inf if compare(-1, 0) else tie + (not compare(0, 0))
        high = math.inf if compare(1, 0) else tie - (not compare(0, 0))
        return Band((i, j), (lengths[i], lengths[j]), low, high)

    def _affine(self, value: ir.Value, labels: Labels, lengths: Lengths) -> _Affine | None:
        """Return the value in terms of the indices along two axes, which have these lengths."""
        if value.shape is None or not self._has_steps() or check_behind(value):
            return None
        # A float32 holds each index of any square matrix that fits in memory.
        is_small = len(set(lengths.values())) == 1 or all(each.is_fixed_below(2**23) for each in lengths.values())
        factor = Factor.of(value, labels)
        if value.dtype not in (INT32, INT64, DOUBLE, *[FLOAT] * is_small) or not adds_nothing(factor.lengths, lengths):
            return None
        if factor.scalar is not None:
            is_offset = abs(factor.scalar) <= _MAX_OFFSET and factor.scalar == int(factor.scalar)
            return _Affine(int(factor.scalar), {}) if is_offset else None
        if factor.is_positions:
            return _Affine(0, dict.fromkeys(factor.lengths, 1))
        if earlier := _before_reshape(value, labels):
            return self._affine(*earlier, lengths)
        if node := made_by(value, "Cast", "Expand"):
            return self._affine(operand(node), labels, lengths)
        if node := made_by(value, "Neg"):
            inner = self._affine(operand(node), labels, lengths)
            return inner and _Affine(0, {}).plus(inner, -1)
        if (found := match_expression(value, _TF2ONNX_OFFSETS, _TF2ONNX_NUMBERS)) and rank_of(value) == 2:
            is_width = facts_of(found["columns"]).integers == facts_of(value).lengths[1:]
            return _Affine(0, {labels[-2]: -1, labels[-1]: 1}) if is_width else None
        if node := made_by(value, "Add", "Sub"):
            left, right = (self._affine(operand(node, side), labels, lengths) for side in (0, 1))
            return left and right and left.plus(right, 1 if node.op_type == "Add" else -1)
        return None


def is_flags(value: ir.Value) -> bool:
    """Whether each element is known to be 0 or 1."""
    for _ in range(_MAX_STEPS):
        if value.dtype == BOOL or made_by(value, "EyeLike") or _stored_diagonals(value):
            return True
        if (trilu := made_by(value, "Trilu")) and is_filled_with(operand(trilu), 1):
            return True
        node = made_by(value, "Cast", "Expand", "Transpose")
        if (earlier := operand(node) if node else facts_of(value).reshaped_from) is None:
            break
        value = earlier
    return False


def terms_of(flags: ir.Value, labels: Labels, answer: bool, present: Lengths) -> list[Factor | Band]:
    """Return masks and bands that all hold of just those pairs for which the flags have this answer.

    `present` has the lengths of the tensor that is masked.
    """
    return list(_Splitter(present).terms(flags, labels, answer))
