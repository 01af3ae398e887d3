"""Order, by SearchSorted. A probe cuts the sorted members in two, and selects one part."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from onnx_ops.domain import DOMAIN
from onnx_ops.graph.analysis.constants import ascends, has_no_nan
from onnx_ops.graph.analysis.facts import COMPARISONS, attribute, made_by, matching_axis, origin_of, rank_of
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt
from onnx_ops.graph.building.scans import running_extreme
from onnx_ops.graph.rules.pairs.factors import Factor
from onnx_ops.graph.rules.pairs.join import Join
from onnx_ops.graph.rules.sorting import is_a_sort


class _Cut(NamedTuple):
    places: ir.Value  # The number of members in each probe's first part.
    takes_first: bool
    order: ir.Value | None  # The position of each sorted member, or None if they came in order.


def _has_no_nan(factor: Factor) -> bool:
    return factor.is_finite or (factor.source is not None and has_no_nan(factor.source))


def _is_sorted(members: Factor, label: int) -> bool:
    """Whether each set ascends, with any NaN last."""
    if members.is_positions or members.source is None:
        return members.is_positions
    axis, origin = list(members.labels).index(label), origin_of(members.source)
    sort = made_by(origin, "Sort", domain=DOMAIN) or made_by(origin, "TopK")
    if sort is None or origin.index() or not (rank := rank_of(origin)):
        return ascends(members.source, axis)
    descends = attribute(sort, "descending", 0) if sort.domain else attribute(sort, "largest", 1) or not is_a_sort(sort)
    return not descends and matching_axis(members.source, axis, origin) == attribute(sort, "axis", -1) % rank


class SortJoin(Join):
    def _in_order(self, values: ir.Value, order: ir.Value) -> ir.Value:
        return self.op.GatherElements(values, order, axis=self.layout.set_axis)

    def _sorted(self, members: ir.Value, known: Factor | None) -> tuple[ir.Value, ir.Value | None]:
        if known and _is_sorted(known, self.layout.axis):
            return members, None
        if known and (array := known.array(self.layout.set_axes)) is not None:
            order = self.op.constant(
                np.argsort(array if array.dtype.kind in "iu" else array.astype(float), kind="stable")
            )
            return self._in_order(members, order), order
        in_order, order = self.op.ours("Sort", members, outputs=2)
        return in_order, order

    @property
    def _selects_lower(self) -> bool:
        """Whether the comparison holds of the members that are less than a probe."""
        return bool(COMPARISONS[self.selection.relation](1, 0) == self.layout.probes_are_left)

    def _search(self, in_order: ir.Value, probes: ir.Value, selects_lower: bool, order: ir.Value | None) -> _Cut:
        op, takes_ties = self.op, COMPARISONS[self.selection.relation](0, 0)
        (places,) = op.ours("SearchSorted", in_order, probes, side="right" if takes_ties == selects_lower else "left")
        if selects_lower and not _has_no_nan(self.layout.probes):  # A NaN is greater than no member.
            places = op.Where(op.IsNaN(probes), 0, places)
        return _Cut(places, selects_lower != self.selection.is_negated, order)

    @cached_property
    def _cut(self) -> _Cut:
        if self._selects_lower or _has_no_nan(self.layout.members):
            in_order, order = self._sorted(self.members, self.known)
            return self._search(in_order, self.probes, self._selects_lower, order)
        # A NaN sorts after the members that are greater than a probe, but is not among them. So the order is mirrored.
        in_order, order = self._sorted(self.op.Neg(self.members), None)
        return self._search(in_order, self.op.Neg(self.probes), True, order)

    def number_found(self) -> ir.Value:
        if self.layout.member_masks:
            return super().number_found()
        return self._cut.places if self._cut.takes_first else self.op.Sub(self.length, self._cut.places)

    def _end_of_part(self, cut: _Cut, is_last: bool, missing: int) -> ir.Value:
        """Do `position` for members that came in order."""
        op, places = self.op, cut.places
        if cut.takes_first:
            return self.or_else(op.Sub(places if is_last else op.minimum(places, 1), 1), missing)
        if not is_last and not missing and self.layout.set_length.exceeds(SymbolicInt(0)) and op.has("Mod"):
            return op.Mod(places, self.length)
        return op.Where(op.Less(places, self.length), op.Sub(self.length, 1) if is_last else places, missing)

    def position_found(self, is_last: bool, missing: int) -> ir.Value:
        op, by_scan = self.op, Join.position_found
        if self.layout.member_masks:
            return by_scan(self, is_last, missing)
        if self.known.is_constant or _is_sorted(self.known, self.layout.axis):
            is_in_order = self._cut.order is None
            return self._end_of_part(self._cut, is_last, missing) if is_in_order else by_scan(self, is_last, missing)
        # Fed members are nearly always in order, which is much quicker to test than to do without.
        (in_order,) = op.ours("Sort", self.members)
        direct = self._end_of_part(self._search(in_order, self.probes, self._selects_lower, None), is_last, missing)
        return op.choose(
            op.all_of(op.equal(in_order, self.members)),
            lambda op: op.Identity(direct),
            lambda op: by_scan(self.within(op), is_last, missing),
        )

    def first_or_length(self) -> ir.Value:
        """The position of a probe's first member, or else the number of members."""
        places, takes_first, order = self._cut
        if not takes_first and order is None and not self.selection.is_masked:
            return places
        return super().first_or_length()

    def _pool(self, values: ir.Value, reduction: str, initial: float, features: Sequence[int]) -> ir.Value:
        """Scan the values from the end at which the selected part starts, and read each probe's result at its cut."""
        op, (places, takes_first, order), axis = self.op, self._cut, self.layout.set_axis
        if features and self.layout.batch:
            raise self.refuse("pools rows of weights by the order in several sets")
        if order is not None:
            values = op.Gather(values, order) if features else self._in_order(values, order)
        if not takes_first:
            values, places = op.flipped(values, axis), op.Sub(self.length, places)
        shape = op.shape_with(values, axis, [1]) if axis or features else [1]
        values = op.join(op.filled(shape, initial, op.type_of(values)), values, axis=axis)
        if reduction == "sum":
            scanned = op.CumSum(values, axis)
        else:
            scanned = running_extreme(op, values, axis, axis + 1 + len(features), reduction == "max")
        return op.Gather(scanned, places) if features else self.in_rows(scanned, places)
