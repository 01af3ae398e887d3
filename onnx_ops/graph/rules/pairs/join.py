"""What the rules ask of the members that each probe selects, and the answers that don't depend on the relation."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import Self

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError, origin_of
from onnx_ops.graph.building.builder import INT64, Builder
from onnx_ops.graph.building.tape import Operand
from onnx_ops.graph.rules.pairs.factors import Factor, Labels
from onnx_ops.graph.rules.pairs.layout import Layout


def _may_stretch(factor: Factor, other: Factor, axes: Labels) -> bool:
    """Whether broadcasting against the other may lengthen the factor along one of these axes."""
    return any(
        (own := factor.lengths.get(label)) is None or (bool(own.terms) and own != other.lengths[label])
        for label in axes
        if label in other.lengths
    )


class Join(ABC):
    """Finds each probe's members without comparing all pairs. A result has the layout's `rows`.

    A position is along the members' axis. `values` has the members' shape, and then the layout's `features`.
    """

    def __init__(self, op: Builder, layout: Layout) -> None:
        self.op, self.layout = op, layout
        self.selection = layout.matrix.selection
        self._of_members = [layout.members, *layout.member_masks, layout.matrix.on]
        stretches = any(_may_stretch(layout.members, each, layout.set_axes) for each in self._of_members)
        # What is known of the members' elements doesn't hold of a broadcast of them.
        self.known = (
            replace(layout.members, source=None, is_constant=False, is_positions=False) if stretches else layout.members
        )

    @property
    def is_with_itself(self) -> bool:
        """Whether `probes` and `members` are the same tensor."""
        probes, members, rows, axes = self.layout.probes, self.known, self.layout.rows, self.layout.set_axes
        if probes.source is None or members.source is None or len(rows) != len(axes):
            return False
        orders = [
            [(order.index(label), length) for label, length in each.lengths.items()]
            for each, order in ((probes, rows), (members, axes))
        ]
        return origin_of(probes.source) is origin_of(members.source) and orders[0] == orders[1]

    def within(self, op: Builder) -> Self:
        """Return this join for use in a subgraph, which reads the tensors that are made so far."""
        inner = copy.copy(self)
        inner.op = op
        return inner

    def _broadcast(self, factor: Factor, features: Labels = ()) -> ir.Value:
        """Make one of the tensors that has an entry for each member, in the shape that they share."""
        op, axes = self.op, self.layout.set_axes
        tensor = factor.make(op, [*axes, *features])
        for other in self._of_members:
            if _may_stretch(factor, other, axes):
                more = [label for label in self.layout.features if label in other.lengths]
                shape = op.Shape(other.make(op, [*axes, *more]))
                shape = op.slice(shape, 0, len(axes)) if more else shape
                tensor = op.Expand(tensor, op.join(shape, [1] * len(features)) if features else shape)
        return tensor

    @cached_property
    def probes(self) -> ir.Value:
        return self.layout.probes.make(self.op, self.layout.rows)

    @cached_property
    def members(self) -> ir.Value:
        return self._broadcast(self.layout.members)

    @cached_property
    def values(self) -> ir.Value:
        """What the matrix has for each member where it is selected."""
        return self._broadcast(self.layout.matrix.on, self.layout.features)

    @cached_property
    def member_mask(self) -> ir.Value | None:
        masks = [self._broadcast(mask) for mask in self.layout.member_masks]
        return reduce(self.op.And, masks) if masks else None

    @cached_property
    def length(self) -> ir.Value:
        """The number of members in a set, as a scalar."""
        if not (length := self.layout.set_length).terms:
            return self.op.constant(length.constant)
        axis = self.layout.set_axis
        return self.op.dimension(self.members, axis) if axis else self.op.Size(self.members)

    def for_each_probe(self, of_sets: ir.Value) -> ir.Value:
        """Sum a tensor over the members of each set. The sums broadcast against a result."""
        return self.op.reduce("ReduceSum", of_sets, [self.layout.set_axis], keepdims=bool(self.layout.batch))

    def _unless_masked(self, result: ir.Value, otherwise: Operand | None, features: Labels = ()) -> ir.Value:
        """Give the masked probes this result or, with None, false."""
        for factor in self.layout.probe_masks:
            mask = factor.make(self.op, [*self.layout.rows, *features])
            result = self.op.And(result, mask) if otherwise is None else self.op.Where(mask, result, otherwise)
        return result

    def any(self, invert: bool = False) -> ir.Value:
        """Whether a probe selects any member or, with `invert`, none."""
        if not self.layout.probe_masks:
            return self.finds(invert)
        found = self._unless_masked(self.finds(False), None)
        return self.op.Not(found) if invert else found

    def all(self, invert: bool = False) -> ir.Value:
        """Whether a probe selects every member or, with `invert`, not."""
        compare = self.op.Less if invert else self.op.Equal
        return compare(self.count(), self.length)

    def count(self) -> ir.Value:
        return self._unless_masked(self.number_found(), 0)

    def position(self, is_last: bool, missing: int) -> ir.Value:
        """The position of a probe's first or last member, or else `missing`, which is 0 or -1."""
        return self._unless_masked(self.position_found(is_last, missing), missing)

    def first_or_length(self) -> ir.Value:
        """The position of a probe's first member, or else the number of members."""
        position = self.position(False, -1)
        return self.op.Where(self.op.Less(position, 0), self.length, position)

    def in_rows(self, tables: ir.Value, places: ir.Value) -> ir.Value:
        """Pick an entry for each probe from the table of its set."""
        op, rank = self.op, len(self.layout.rows)
        if not self.layout.batch:
            return op.picked(tables, places, rank)
        starts = op.Range(0, op.Size(tables), op.dimension(tables, rank - 1))
        return op.picked(
            op.flat(tables), op.Add(places, op.reshape(starts, op.shape_with(tables, rank - 1, [1]))), rank
        )

    def pool(self, values: ir.Value, reduction: str, initial: float, features: Labels = ()) -> ir.Value:
        """Reduce the values of a probe's members by "sum", "max" or "min". `initial` is that of no values."""
        return self._unless_masked(self._pool_unmasked(values, reduction, initial, features), initial, features)

    def _pool_unmasked(self, values: ir.Value, reduction: str, initial: float, features: Labels = ()) -> ir.Value:
        if self.member_mask is not None:
            rank = len(self.layout.set_axes)
            values = self.op.Where(
                self.op.unsqueeze(self.member_mask, range(rank, rank + len(features))), values, initial
            )
        return self._pool(values, reduction, initial, features)

    # The next three leave out the masks of the probes. Each kind of join has faster ways for some cases.

    def finds(self, invert: bool) -> ir.Value:
        return self.op.Less(self.number_found(), 1) if invert else self.op.Greater(self.number_found(), 0)

    def number_found(self) -> ir.Value:
        assert self.member_mask is not None
        return self._pool(self.op.Cast(self.member_mask, to=INT64), "sum", 0, ())

    def position_found(self, is_last: bool, missing: int) -> ir.Value:
        # A member's number starts at 1 at the other end, so that the greatest is wanted and 0 stands for none.
        op, length = self.op, self.length
        numbers = op.Range(1, op.Add(length, 1), 1) if is_last else op.Range(length, 0, -1)
        numbers = op.Expand(numbers, op.Shape(self.members)) if self.layout.batch else numbers
        greatest = self._pool_unmasked(numbers, "max", 0)
        if is_last:
            return self.or_else(op.Sub(greatest, 1), missing)
        return op.Where(op.Greater(greatest, 0), op.Sub(length, greatest), missing)

    def or_else(self, positions: ir.Value, missing: int) -> ir.Value:
        """Replace each -1 by `missing`."""
        return positions if missing else self.op.maximum(positions, 0)

    @abstractmethod
    def _pool(self, values: ir.Value, reduction: str, initial: float, features: Sequence[int]) -> ir.Value:
        """Do `pool` as if there were no masks."""

    @staticmethod
    def refuse(work: str) -> UnprovenError:
        return UnprovenError(f"no op of ours {work}")
