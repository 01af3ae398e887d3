"""Gives each axis of an all-pairs tensor its part in a reduction.

Each *probe* is compared with a *set*, whose *members* lie along the reduced axis. In `(x[:, None] == y).sum(1)`, `x`
holds the probes and `y` the members. Along a *batch* axis, each row of probes has a set of its own. Along a *feature*
axis, only the weights vary.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError, size_of
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.rules.pairs.factors import Factor, Labels
from onnx_ops.graph.rules.pairs.masks import Band
from onnx_ops.graph.rules.pairs.matrix import PairMatrix


@dataclass(frozen=True)
class Layout:
    matrix: PairMatrix
    probes: Factor
    members: Factor
    probes_are_left: bool
    axis: int  # The members'.
    rows: Labels  # The probes' axes. If there are several sets, each meets a lane along the last.
    batch: Labels
    features: Labels
    later: Labels  # The axes that are reduced as well, once each probe has its result.
    output: Labels
    band: Band | None

    @property
    def member_masks(self) -> list[Factor]:
        return [mask for mask in self.matrix.selection.masks if self.axis in mask.lengths]

    @property
    def probe_masks(self) -> list[Factor]:
        return [mask for mask in self.matrix.selection.masks if self.axis not in mask.lengths]

    @property
    def set_axes(self) -> Labels:
        return [*self.rows[:-1], self.axis] if self.batch else [self.axis]

    @property
    def set_axis(self) -> int:
        """Where the members' axis is in a tensor that has the `set_axes`."""
        return len(self.set_axes) - 1

    @property
    def set_length(self) -> SymbolicInt:
        return self.members.lengths[self.axis]

    def as_output(self, op: Builder, result: ir.Value) -> ir.Value:
        """Give a result the output's axes. It has those of the rows and the features, less the later ones."""
        axes = [label for label in (*self.rows, *self.features) if label not in self.later]
        ordered = op.reordered(result, axes, [label for label in self.output if label in axes])
        return op.unsqueeze(ordered, [axis for axis, label in enumerate(self.output) if label not in axes])


def _as_one_set(members: Factor, axis: int) -> Factor:
    """Return members that have several long axes as a vector."""
    assert members.source is not None

    def make(op: Builder, _: Labels) -> ir.Value:
        return op.flat(members.make(op, list(members.lengths)))

    return replace(members, lengths={axis: size_of(members.source)}, make=make, source=None)


def _with_members(matrix: PairMatrix, probes_are_left: bool, reduced: Collection[int], output: Labels) -> Layout | None:
    selection = matrix.selection
    probes, members = (selection.left, selection.right)[:: 1 if probes_are_left else -1]
    if not (own := [label for label in members.lengths if label in reduced and label not in probes.lengths]):
        return None
    axis, is_plain = own[-1], not selection.is_masked and not matrix.on.lengths and not matrix.off.lengths
    if len(own) > 1 and is_plain and members.source is not None and len(own) == len(members.lengths):
        members = _as_one_set(members, axis)
    else:
        own = [axis]
    member_masks = [mask for mask in selection.masks if axis in mask.lengths]
    compared = {label for each in (probes, members, *selection.masks) for label in each.lengths}
    weighed = {*matrix.on.lengths, *matrix.off.lengths}
    features = [label for label in matrix.lengths if label in weighed and label not in (*compared, *own)]
    of_sets = {label for each in (members, *member_masks, matrix.on) for label in each.lengths}
    batch = [label for label in matrix.lengths if label in of_sets and label not in (*own, *features)]
    band = selection.band and (selection.band.towards(axis) if axis in selection.band.labels else selection.band)
    lanes = [label for label in probes.lengths if label not in batch]
    if batch and not lanes:
        raise UnprovenError("its mask or its weights differ for each pair, so each element has a set of its own")
    if band and (band.labels[0] not in lanes or band.labels[1] != axis):
        raise UnprovenError("its triangle doesn't lie across the two compared axes")
    later = [label for label in matrix.lengths if label in reduced and label not in own]
    if batch or band:
        last = band.labels[0] if band else lanes[-1]
        rows = [*(label for label in matrix.lengths if label not in (*own, *features, last)), last]
    else:
        rows = [label for label in (*output, *later) if label not in features]
    return Layout(matrix, probes, members, probes_are_left, axis, rows, batch, features, later, output, band)


def layout_of(matrix: PairMatrix, reduced: Collection[int], output: Labels) -> Layout:
    """Return the layout for a reduction of these axes, or raise UnprovenError.

    `output` has the labels of the result. Where either operand could hold the members, one set is preferred to many,
    and a constant to an input.
    """
    layouts, reason = [], UnprovenError("it is not known to compare each element with a whole set")
    for probes_are_left in True, False:
        try:
            layouts.append(_with_members(matrix, probes_are_left, reduced, output))
        except UnprovenError as error:
            reason = error
    if not any(layouts):
        raise reason
    return max(filter(None, layouts), key=lambda each: (not each.batch, each.members.is_constant))
