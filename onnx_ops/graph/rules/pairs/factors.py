"""The small tensors that an all-pairs tensor is made of: its two operands, and its masks and weights.

An axis is named by a *label*, which stays the same when a later node moves the axis. It is *long* in a tensor unless it
is known to have length 1 there.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from onnx_ops.graph.analysis.checks import check_behind
from onnx_ops.graph.analysis.constants import are_distinct, is_finite, stored_array
from onnx_ops.graph.analysis.expansions import is_filled_with
from onnx_ops.graph.analysis.facts import MAX_LOOKBACK, UnprovenError, facts_of, made_by, operand, static_size
from onnx_ops.graph.analysis.symbolic_int import ONE, SymbolicInt, unknown
from onnx_ops.graph.building.builder import INT64, Builder
from onnx_ops.graph.rules.positions import counts_up

Labels = Sequence[int]
Lengths = Mapping[int, SymbolicInt]


def labels_of(value: ir.Value, labels: Labels) -> Labels:
    """Return the labels of a value's axes, where it is broadcast against a tensor that has these."""
    return labels[len(labels) - len(facts_of(value).lengths) :]


def long_lengths(value: ir.Value, labels: Labels) -> Lengths:
    pairs = zip(labels_of(value, labels), facts_of(value).lengths, strict=True)
    return {label: length for label, length in pairs if length != ONE}


def adds_nothing(lengths: Lengths, present: Lengths) -> bool:
    """Whether broadcasting against a tensor with these lengths is known to leave the present ones as they are."""
    return all(present.get(label) == length for label, length in lengths.items())


def broadcast_each_other(left: Lengths, right: Lengths) -> bool:
    """Whether each tensor is long where the other is not, so that they have more pairs than elements."""
    return bool(left.keys() - right.keys() and right.keys() - left.keys())


def _with_lengths(value: ir.Value, wanted: Sequence[SymbolicInt]) -> ir.Value | None:
    """Return the earliest value that has the same elements with these lengths, but not one from before a check."""
    found = None
    for _ in range(MAX_LOOKBACK):
        if value.shape is not None and list(facts_of(value).lengths) == wanted:
            found = value
        if check_behind(value) or (earlier := facts_of(value).reshaped_from) is None:
            break
        value = earlier
    return found


def unmatched_ones(given: Sequence[SymbolicInt], wanted: Sequence[SymbolicInt]) -> tuple[list[int], list[int]]:
    """Return the axes of length 1 to drop from one shape, and then to add, to get another with the same long axes."""
    dropped: list[int] = []
    added: list[int] = []
    old = new = 0
    while old < len(given) or new < len(wanted):
        if list(given[old : old + 1]) == list(wanted[new : new + 1]):
            old, new = old + 1, new + 1
        elif old < len(given) and given[old] == ONE:
            dropped.append(old)
            old += 1
        else:
            added.append(new)
            new += 1
    return dropped, added


def _arranged(op: Builder, value: ir.Value, labels: Labels, order: Labels) -> ir.Value:
    lengths = long_lengths(value, labels)
    own = iter(lengths)
    unmoved = [next(own) if label in lengths else label for label in order]
    wanted, given = [lengths.get(label, ONE) for label in unmoved], facts_of(value).lengths
    if (found := _with_lengths(value, wanted)) is None:
        if bare := _with_lengths(value, list(lengths.values())):
            value, given = bare, list(lengths.values())
        dropped, added = unmatched_ones(given, wanted)
        found = op.unsqueeze(op.squeeze(value, dropped), added)
    return op.reordered(found, unmoved, order)


def _are_positions(value: ir.Value) -> bool:
    lengths = long_lengths(value, range(len(facts_of(value).lengths)))
    try:
        return len(lengths) == 1 and all(counts_up(value, axis, length) for axis, length in lengths.items())
    except UnprovenError:  # Their type may round them.
        return False


@dataclass(frozen=True, eq=False)
class Factor:
    """A tensor whose nodes are made only once a rule knows which axes it wants.

    `make(op, order)` gives it with just those axes, in that order. They must include the long ones.
    """

    dtype: ir.DataType | None
    lengths: Lengths  # Of the long axes.
    make: Callable[[Builder, Labels], ir.Value]
    source: ir.Value | None = None  # The value that it is, if it is one of the model's, and the labels of its axes.
    labels: Labels = ()
    scalar: NDArray[Any] | None = None  # If it is one known number.
    is_finite: bool = False
    is_constant: bool = False  # Whether ONNX Runtime has its elements once the model is loaded.
    is_positions: bool = False  # Whether it is 0, 1, 2 and so on, along its one long axis.

    @classmethod
    def of(cls, value: ir.Value, labels: Labels) -> "Factor":
        lengths, labels = long_lengths(value, labels), labels_of(value, labels)
        array, is_positions = stored_array(value), _are_positions(value)
        scalar = None if lengths or array is None or array.dtype.kind == "O" else array.reshape(())
        is_constant = array is not None or (is_positions and static_size(value) is not None)

        def make(op: Builder, order: Labels) -> ir.Value:
            return _arranged(op, value, labels, order)

        return cls(value.dtype, lengths, make, value, labels, scalar, is_finite(value), is_constant, is_positions)

    @classmethod
    def positions(cls, label: int, length: int) -> "Factor":
        def make(op: Builder, order: Labels) -> ir.Value:
            steps = op.arange(length) if op.has("Range") else op.constant(np.arange(length))
            return op.unsqueeze(steps, [axis for axis, each in enumerate(order) if each != label])

        return cls(INT64, {label: SymbolicInt(length)}, make, is_finite=True, is_constant=True, is_positions=True)

    @classmethod
    def beside(cls, value: ir.Value, labels: Labels, present: Lengths) -> "Factor":
        """Return the value before any expansion that broadcasting against the present lengths does anyway."""
        lengths = long_lengths(value, labels)
        if value.dtype and adds_nothing(lengths, present) and (is_filled_with(value, 0) or is_filled_with(value, 1)):
            return cls.number(np.array(is_filled_with(value, 1), value.dtype.numpy()))
        if (small := before_expansion(value)) is not value:
            own = long_lengths(small, labels)
            if all(own.get(label, present.get(label)) == length for label, length in lengths.items()):
                value = small
        return cls.of(value, labels)

    @classmethod
    def number(cls, scalar: NDArray[Any]) -> "Factor":
        def make(op: Builder, order: Labels) -> ir.Value:
            return op.constant(scalar.reshape([1] * len(order)))

        dtype = ir.DataType.from_numpy(scalar.dtype)
        return cls(dtype, {}, make, scalar=scalar, is_finite=bool(np.isfinite(scalar)))

    @classmethod
    def computed(cls, dtype: ir.DataType | None, build: Callable[..., ir.Value], *inputs: "Factor") -> "Factor":
        """Return the result of `build(op, *inputs)`, which works element by element."""

        def make(op: Builder, order: Labels) -> ir.Value:
            return build(op, *(each.make(op, order) for each in inputs))

        lengths: dict[int, SymbolicInt] = {}
        for label, length in (item for each in inputs for item in each.lengths.items()):
            lengths[label] = length if lengths.get(label, length) == length else unknown(ir.Value())
        return cls(dtype, lengths, make, is_finite=dtype is not None and not dtype.is_floating_point())

    @property
    def is_distinct(self) -> bool:
        """Whether no two of the elements are equal."""
        return self.is_positions or (self.source is not None and are_distinct(self.source))

    def is_number(self, number: float) -> bool:
        return self.scalar is not None and bool(self.scalar == number)

    def flipped(self, label: int) -> "Factor":
        def make(op: Builder, order: Labels) -> ir.Value:
            return op.flipped(self.make(op, order), list(order).index(label))

        return replace(self, make=make, source=None, is_positions=False) if label in self.lengths else self

    def array(self, order: Labels) -> NDArray[Any] | None:
        """Return the elements as `make` would, if they are constant."""
        if self.source is None or (array := stored_array(self.source)) is None:
            return None
        own = list(self.lengths)
        bare = array.reshape([length for length in array.shape if length != 1])
        moved = bare.transpose([own.index(label) for label in order if label in own])
        return np.expand_dims(moved, [axis for axis, label in enumerate(order) if label not in own])


def before_expansion(value: ir.Value) -> ir.Value:
    """Return the input of the Expand or Tile that made the value, if its rank is known, or else the value."""
    node = made_by(value, "Expand", "Tile")
    return value if node is None or operand(node).shape is None else operand(node)
