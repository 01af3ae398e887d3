"""Equality within a band, such as a match among the earlier elements of a row."""

import math
from collections.abc import Sequence
from functools import cached_property

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt
from onnx_ops.graph.building.builder import INT64, Builder
from onnx_ops.graph.rules.pairs.hash_join import HashJoin
from onnx_ops.graph.rules.pairs.join import Join
from onnx_ops.graph.rules.pairs.layout import Layout


class BandJoin(Join):
    """Each probe has a window of positions.

    Where that is open at one end, the first or the last match tells whether there is one. Otherwise the members are
    sorted by key and position, so that the matches in a window are one run, whose ends a search finds.
    """

    def __init__(self, op: Builder, layout: Layout) -> None:
        super().__init__(op, layout)
        assert layout.band is not None
        if self.selection.relation != "Equal" or self.selection.is_negated:
            raise self.refuse("counts the smaller or the different elements within a triangle")
        self.band, self.unbounded = layout.band, HashJoin(op, layout)
        self.unbounded.probes, self.unbounded.members = self.probes, self.members

    def _measured(self, length: SymbolicInt) -> ir.Value:
        """Return one of the band's lengths as a scalar, from a small tensor if one has it."""
        if not length.terms:
            return self.op.constant(length.constant)
        if length == self.layout.probes.lengths[self.band.labels[0]]:
            return self.op.dimension(self.probes, len(self.layout.rows) - 1)
        if length == self.layout.set_length:
            return self.op.dimension(self.layout.members.make(self.op, self.layout.set_axes), -1)
        match list(length.terms):
            case [(((tensor, axis),), 1)] if not length.constant:
                return self.op.Size(tensor) if axis is None else self.op.dimension(tensor, axis)
        raise UnprovenError("the lengths of its triangle are not known")

    @cached_property
    def _rows(self) -> ir.Value:
        return self.op.arange(self._measured(self.band.lengths[0]))

    def _edge(self, offset: float, is_clipped: bool = True) -> ir.Value:
        """Return the position of one diagonal for each probe. Unless `is_clipped`, it may lie outside the set."""
        op = self.op
        if math.isinf(offset):
            return op.constant(0) if offset < 0 else self.length
        edge = op.Add(self._rows, int(offset)) if offset else self._rows
        if not is_clipped and self.band.lengths[1] == self.layout.set_length and self.known is self.layout.members:
            return edge
        # A band of one column may have been broadcast over all the members.
        return op.Where(op.Less(edge, self._measured(self.band.lengths[1])), op.maximum(edge, 0), self.length)

    def _is_open_towards(self, is_last: bool) -> bool:
        return math.isinf(self.band.high if is_last else self.band.low) and not self.band.is_outside

    def _outermost(self, is_last: bool) -> tuple[ir.Value, ir.Value]:
        """Return the position of the match that is nearest to the window's open end, and whether it is inside."""
        op, layout = self.op, self.layout
        position = self.unbounded.position_found(is_last, -1)
        if is_last:
            return position, op.at_most(self._edge(self.band.low), position)
        is_inside = op.Less(position, self._edge(self.band.high + 1, is_clipped=False))
        is_own = layout.probes.is_finite and not layout.member_masks and self.is_with_itself
        return position, is_inside if is_own else op.And(is_inside, op.Greater(position, -1))

    @cached_property
    def _runs(self) -> tuple[ir.Value, ir.Value, ir.Value, ir.Value]:
        """Return the members' sorted codes, each probe's least code, and the start and the end of its run."""
        op = self.op
        width, groups = op.Add(self.length, 1), self.unbounded.first_of_members
        # A probe that matches nothing has the group -1, which no member may have.
        is_kept = (
            op.Greater(groups, -1) if self.member_mask is None else op.And(op.Greater(groups, -1), self.member_mask)
        )
        if self.member_mask is not None or not self.known.is_finite:
            groups = op.Where(is_kept, groups, -2)
        (codes,) = op.ours("Sort", op.Add(op.Mul(groups, width), op.arange(self.length)))
        least = op.Mul(self.unbounded.first_equal, width)
        start, end = (
            op.ours("SearchSorted", codes, least if offset == -math.inf else op.Add(least, self._edge(offset)))[0]
            for offset in (self.band.low, self.band.high + 1)
        )
        return codes, least, start, end

    def finds(self, invert: bool) -> ir.Value:
        for is_last in False, True:
            if self._is_open_towards(is_last):
                is_inside = self._outermost(is_last)[1]
                return self.op.Not(is_inside) if invert else is_inside
        return super().finds(invert)

    def number_found(self) -> ir.Value:
        *_, start, end = self._runs
        inside = self.op.Sub(end, start)
        return self.op.Sub(self.unbounded.number_found(), inside) if self.band.is_outside else inside

    def position_found(self, is_last: bool, missing: int) -> ir.Value:
        op = self.op
        if self.band.is_outside:
            raise self.refuse("finds the first match outside a band")
        if self._is_open_towards(is_last):
            position, is_inside = self._outermost(is_last)
            return op.Where(is_inside, position, missing)
        codes, least, start, end = self._runs
        axis = self.layout.set_axis
        padded = op.join(codes, op.zeros(op.shape_with(codes, axis, [1]), INT64), axis=axis)
        found = self.in_rows(padded, op.Sub(end, 1) if is_last else start)
        return op.Where(op.Less(start, end), op.Sub(found, least), missing)

    def _pool(self, values: ir.Value, reduction: str, initial: float, features: Sequence[int]) -> ir.Value:
        raise self.refuse("pools weights within a triangle")
