"""Equality, by hash tables: IsIn, IsInRow and IndexOf, and SegmentReduce over the members that are equal."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import onnx_ir as ir

from onnx_ops.domain import NUMERIC
from onnx_ops.graph.building.builder import INT64
from onnx_ops.graph.building.segments import as_rows, count_ids, pool
from onnx_ops.graph.rules.pairs.join import Join

_FEW_MEMBERS = 1024  # A table of these is made in a few microseconds, however few probes there turn out to be.


class _Groups(NamedTuple):
    """Numbers for the distinct keys. A member's is -1 if no probe has it, and a probe's is that of an empty group."""

    of_members: ir.Value  # A vector.
    of_probes: ir.Value | None  # None if the groups are the probes themselves.
    size: ir.Value  # The number of groups.
    is_flat: bool = False  # Whether `of_probes` is a vector, and not in the probes' shape.


class HashJoin(Join):
    @property
    def _has_distinct_members(self) -> bool:
        return not self.layout.batch and self.known.is_distinct

    def _look_up(self, invert: bool) -> ir.Value:
        op_type = "IsInRow" if self.layout.batch else "IsIn"
        return self.op.ours(op_type, self.probes, self.members, invert=1 if invert else None)[0]

    @cached_property
    def first_of_members(self) -> ir.Value:
        return self.op.ours("IndexOf", self.members, self.members)[0]

    @cached_property
    def first_equal(self) -> ir.Value:
        return self.first_of_members if self.is_with_itself else self.op.ours("IndexOf", self.probes, self.members)[0]

    @cached_property
    def _groups(self) -> _Groups:
        """Group by the members or by the probes. Hashing a long fed set for a few probes is slower than a scan."""
        op, layout = self.op, self.layout
        if layout.batch:
            return self._groups_by_row()
        if self.known.is_constant or layout.set_length.is_fixed_below(_FEW_MEMBERS) or self._has_as_many_probes:
            return _Groups(self.first_of_members, self.first_equal, op.Add(self.length, 1))
        keys = self.probes if len(layout.rows) == 1 else op.flat(self.probes)
        if layout.probes.is_distinct:
            return _Groups(op.ours("IndexOf", self.members, keys)[0], None, op.Size(keys), True)
        keys, _, inverse = op.ours("Unique", keys, outputs=3, sorted=0)
        return _Groups(op.ours("IndexOf", self.members, keys)[0], inverse, op.Size(keys), True)

    @property
    def _has_as_many_probes(self) -> bool:
        length = self.layout.set_length
        return any(each == length or each.exceeds(length) for each in self.layout.probes.lengths.values())

    def _groups_by_row(self) -> _Groups:
        """Give each row a run of groups. Its first is for the probes that match nothing."""
        op = self.op
        width, outer = op.Add(self.length, 1), op.slice(op.Shape(self.members), 0, -1)
        count = op.Mul(op.ReduceProd(outer, keepdims=0), width)
        starts = op.reshape(op.Range(1, op.Add(count, 1), width), op.join(outer, [1]))
        own = self.first_of_members
        numbers = op.Add(own, starts)
        if (dtype := self.known.dtype) and dtype.is_floating_point():  # A NaN is not even equal to itself.
            numbers = op.Where(op.Less(own, 0), -1, numbers)
        return _Groups(op.flat(numbers), op.Add(self.first_equal, starts), count)

    def _for_probes(self, pooled: ir.Value, has_features: bool = False) -> ir.Value:
        op, groups, rank = self.op, self._groups, len(self.layout.rows)
        if groups.of_probes is not None and has_features:
            pooled = op.Gather(pooled, groups.of_probes)
        elif groups.of_probes is not None:
            pooled = op.picked(pooled, groups.of_probes, 1 if groups.is_flat else rank)
        if not groups.is_flat or rank == 1:
            return pooled
        shape = op.Shape(self.probes)
        return op.reshape(pooled, op.shape_with(pooled, 0, shape) if has_features else shape)

    def finds(self, invert: bool) -> ir.Value:
        return super().finds(invert) if self.selection.is_negated or self.layout.member_masks else self._look_up(invert)

    def all(self, invert: bool = False) -> ir.Value:
        if self.selection.is_negated and not self.selection.is_masked:
            return self._look_up(not invert)
        return super().all(invert)

    def number_found(self) -> ir.Value:
        op, total = self.op, self.length
        if self.member_mask is not None:
            ones = op.Cast(self.member_mask, to=INT64)
            equal, total = self._pool_equal(ones, "sum", 0, ()), self.for_each_probe(ones)
        elif self._has_distinct_members:
            equal = op.Cast(self._look_up(False), to=INT64)
        elif self.layout.batch and self.known.dtype in NUMERIC:
            equal = self._length_of_run()
        else:
            equal = self._for_probes(count_ids(op, self._groups.of_members, self._groups.size, "drop"))
        return op.Sub(total, equal) if self.selection.is_negated else equal

    def _length_of_run(self) -> ir.Value:
        """Count in sorted rows. That takes a sixth of the nodes that groups in several sets do."""
        op, (in_order,) = self.op, self.op.ours("Sort", self.members)
        start, end = (op.ours("SearchSorted", in_order, self.probes, side=side)[0] for side in ("left", "right"))
        count = op.Sub(end, start)
        return count if self.layout.probes.is_finite else op.Where(op.IsNaN(self.probes), 0, count)

    def position_found(self, is_last: bool, missing: int) -> ir.Value:
        if self.selection.is_negated or self.layout.member_masks:
            return super().position_found(is_last, missing)
        if not is_last or self._has_distinct_members:
            return self.or_else(self.first_equal, missing)
        op = self.op
        (from_end,) = op.ours("IndexOf", self.probes, op.flipped(self.members, self.layout.set_axis))
        return op.Where(op.Less(from_end, 0), missing, op.Sub(op.Sub(self.length, 1), from_end))

    def _pool(self, values: ir.Value, reduction: str, initial: float, features: Sequence[int]) -> ir.Value:
        if self.selection.is_negated:
            raise self.refuse("finds or pools the elements that differ")
        return self._pool_equal(values, reduction, initial, features)

    def _pool_equal(self, values: ir.Value, reduction: str, initial: float, features: Sequence[int]) -> ir.Value:
        op, rank = self.op, len(self.layout.set_axes)
        if self._has_distinct_members:  # The -1 of a probe that matches nothing picks the added row.
            table = op.join(
                values, op.filled(op.shape_with(values, 0, [1]) if features else [1], initial, op.type_of(values))
            )
            return (
                op.Gather(table, self.first_equal)
                if features
                else op.picked(table, self.first_equal, len(self.layout.rows))
            )
        groups = self._groups
        rows = as_rows(op, values, op.Shape(groups.of_members), rank) if features or rank == 1 else op.flat(values)
        # An empty group gives 0, and no position or count is less.
        start = (
            op.filled(op.shape_with(rows, 0, op.flat(groups.size)), initial, op.type_of(values)) if initial else None
        )
        (pooled,) = pool(op, rows, groups.of_members, groups.size, reduction, "drop", initial=start)
        return self._for_probes(pooled, bool(features))
