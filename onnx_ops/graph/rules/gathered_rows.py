"""Traces the rows that a node pools back to the table that they were gathered from, and to their weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import onnx_ir as ir

from onnx_ops.domain import DOMAIN
from onnx_ops.graph.analysis.axes import padded_lengths
from onnx_ops.graph.analysis.checks import check_behind, refused_if_negative
from onnx_ops.graph.analysis.expansions import is_filled_with
from onnx_ops.graph.analysis.facts import (
    MAX_LOOKBACK,
    attribute,
    facts_of,
    fixed_integers,
    integers_of,
    made_by,
    operand,
    rank_of,
)
from onnx_ops.graph.analysis.ranges import MAX_LENGTH, range_of
from onnx_ops.graph.analysis.symbolic_int import ONE
from onnx_ops.graph.building.builder import INT32, INT64, SHORT_FLOATS, Builder


@dataclass(frozen=True)
class Rows:
    """The slices of `table` along `axis` at `indices`, times `weights`. Those two have one shape.

    Without indices, the slices are taken in order. `negative` is what a negative index does, as in SegmentReduce, or
    None if there can be none.
    """

    table: ir.Value
    axis: int = 0
    indices: ir.Value | None = None
    weights: ir.Value | None = None
    negative: str | None = None

    def data(self, op: Builder) -> ir.Value:
        """Return the table with the rows along its first axis."""
        axes = range(rank_of(self.table) or 0)
        return op.reordered(self.table, axes, sorted(axes, key=lambda each: each != self.axis))

    def with_indices(self, op: Builder) -> tuple["Rows", ir.Value]:
        indices = self.indices or op.arange(op.dimension(self.table, self.axis))
        return replace(self, indices=indices), indices

    def checked(self, op: Builder) -> "Rows":
        """Fail the run for any index out of range, as the Gather did, also if its row is then left out."""
        if self.indices is None:
            return self
        length, indices = op.dimension(self.table, self.axis), op.cast(self.indices, INT64)
        indices = op.wrapped(indices, length) if self.negative == "wrap" else indices
        cause = f"an index into {self.table.name!r} is out of range"
        return replace(self, indices=op.checked(indices, op.all_within(indices, length), cause), negative=None)


def one_for_each_row(op: Builder, value: ir.Value, rank: int, row_axes: Sequence[int]) -> ir.Value:
    """Drop the axes along which a weight or a flag is broadcast over the rows of a tensor of this rank."""
    return op.squeeze(op.unsqueeze(value, range(rank - (rank_of(value) or 0))), row_axes)


def _unchanged_from(indices: ir.Value) -> ir.Value | None:
    """Return the input of a Cast that keeps each index, or of a node that keeps the shape and is no check."""
    if (cast := made_by(indices, "Cast")) and {indices.dtype, operand(cast).dtype} <= {INT32, INT64}:
        is_kept = indices.dtype == INT64 or max(map(abs, range_of(operand(cast)))) <= MAX_LENGTH
        return operand(cast) if is_kept else None
    earlier = facts_of(indices).reshaped_from
    if earlier is None or earlier.shape is None or indices.shape is None or check_behind(indices):
        return None
    return earlier if list(facts_of(earlier).lengths) == list(facts_of(indices).lengths) else None


def _before_checks(indices: ir.Value) -> tuple[ir.Value, bool]:
    """Look through checks of the sign, and nodes that change no index. Also return whether there was such a check."""
    is_checked = False
    for _ in range(MAX_LOOKBACK):
        unchecked = refused_if_negative(indices)
        if (earlier := unchecked or _unchanged_from(indices)) is None:
            break
        indices, is_checked = earlier, is_checked or unchecked is not None
    return indices, is_checked


def picked_rows(table: ir.Value, indices: ir.Value, axis: int = 0, negative: str | None = "wrap") -> Rows:
    """Describe `table[indices]`. A lookup of distinct ids that are then repeated becomes a lookup of the ids."""
    (given, is_checked), (rows, has_checked_rows) = _before_checks(indices), _before_checks(table)
    lookup = None if has_checked_rows or rows.dtype != table.dtype else made_by(rows, "Gather")
    unique = made_by(given, "Unique", domain=DOMAIN) or made_by(given, "Unique")
    if unique and lookup and given.index() == 2 and not axis and not attribute(lookup, "axis", 0):
        ids, (distinct, is_refused) = operand(unique), _before_checks(operand(lookup, 1))
        if rank_of(ids) == 1 and distinct is unique.outputs[0]:
            return Rows(operand(lookup), 0, ids, negative="error" if is_refused else "wrap")
    if is_checked:
        return Rows(table, axis, given, negative="error")
    return Rows(table, axis, indices, negative=None if range_of(indices).low >= 0 else negative)


@dataclass(frozen=True)
class _Search:
    """Looks back from a tensor in which `axes` number the rows, and the other axes are those of a row."""

    op: Builder
    axes: range
    takes_weights: bool
    steps: int = MAX_LOOKBACK

    def behind(self, value: ir.Value, axes: range | None = None) -> Rows | None:
        node = value.producer()
        if not self.steps or node is None or not made_by(value, node.op_type) or check_behind(value):
            return None
        if any(each is not None and each.shape is None for each in (value, *node.inputs)):
            return None
        search = replace(self, axes=axes or self.axes, steps=self.steps - 1)
        match node.op_type:
            case "Gather" | "GatherElements" | "GatherND":
                return search.of_gather(node)
            case "Mul":
                return search.of_product(node, 0) or search.of_product(node, 1)
            case "Transpose" if len(search.axes) == 1:
                return search.of_transpose(node)
            case "Slice" if len(search.axes) == 1:
                return search.of_slice(node)
            case "Expand" if len(search.axes) == 1:
                return search.of_expansion(node)
        return search.of_reshape(value)

    def keeps_rows(self, value: ir.Value, earlier: ir.Value) -> bool:
        """Whether the earlier tensor has the value's rank, and its lengths but for the axes that number the rows."""
        own, other = facts_of(value).lengths, facts_of(earlier).lengths
        return len(own) == len(other) and all(
            own[each] == other[each] for each in range(len(own)) if each not in self.axes
        )

    def behind_or_itself(self, value: ir.Value) -> Rows | None:
        return self.behind(value) or (Rows(value, self.axes.start) if len(self.axes) == 1 else None)

    def of_gather(self, node: ir.Node) -> Rows | None:
        table, indices, axis = operand(node), operand(node, 1), self.axes.start
        if node.op_type == "GatherND":
            lengths = facts_of(indices).lengths
            if axis or attribute(node, "batch_dims", 0) or list(lengths[len(self.axes) :]) != [ONE]:
                return None
            rows = picked_rows(table, indices)
            return replace(rows, indices=self.op.squeeze(rows.indices or indices, [len(self.axes)]))
        rank = rank_of(table) or 0
        is_of_rows = rank == 1 or node.op_type == "Gather"
        if (
            not is_of_rows
            or attribute(node, "axis", 0) not in (axis, axis - rank)
            or rank_of(indices) != len(self.axes)
        ):
            return None
        return picked_rows(table, indices, axis)

    def of_product(self, node: ir.Node, side: int) -> Rows | None:
        op, product, x, factor = self.op, node.outputs[0], operand(node, side), operand(node, 1 - side)
        rank = rank_of(product) or 0
        lengths, row_axes = padded_lengths(factor, rank), [each for each in range(rank) if each not in self.axes]
        if rank_of(x) != rank or any(lengths[each] != ONE for each in row_axes) or "axis" in node.attributes:
            return None
        is_ones = is_filled_with(factor, 1)
        # A product of short floats is rounded to 16 bits, where SegmentReduce would keep float32.
        if not is_ones and (not self.takes_weights or product.dtype in SHORT_FLOATS):
            return None
        # A product of two vectors is no larger than they are, so only a Gather is worth saving there.
        search = replace(self, takes_weights=False)
        if (rows := search.behind_or_itself(x) if row_axes else search.behind(x)) is None:
            return None
        weights = one_for_each_row(op, factor, rank, row_axes)
        if any(lengths[each] != facts_of(x).lengths[each] for each in self.axes):
            rows, indices = rows.with_indices(op)
            rows = replace(rows, indices=(indices := op.Expand(indices, op.Shape(weights))))
            weights = op.Expand(weights, op.Shape(indices))
        return rows if is_ones else replace(rows, weights=weights)

    def of_transpose(self, node: ir.Node) -> Rows | None:
        order = list(attribute(node, "perm", range(rank_of(operand(node)) or 0)[::-1]))
        axis = order.pop(self.axes.start)
        return self.behind(operand(node), range(axis, axis + 1)) if order == sorted(order) else None

    def of_slice(self, node: ir.Node) -> Rows | None:
        """Look through a Slice that keeps the first few rows whole."""
        op, x = self.op, operand(node)
        if facts_of(node.outputs[0]).reshaped_from is x or len(node.inputs) not in (3, 4):
            return self.of_reshape(node.outputs[0])
        starts, ends = fixed_integers(node.inputs[1]), integers_of(node.inputs[2])
        axes = fixed_integers(node.inputs[3]) if len(node.inputs) == 4 else range(len(starts or ()))
        if not starts or any(starts) or not ends or not axes or len(ends) != len(axes) or self.axes.start not in axes:
            return None
        lengths = dict(enumerate(facts_of(x).lengths))
        cut = [axis for axis, end in zip(axes, ends, strict=True) if end != lengths.get(axis)]
        if set(cut) - {self.axes.start} or (rows := self.behind(x)) is None:
            return None
        if not cut:
            return rows
        rows, indices = rows.checked(op).with_indices(op)
        end = op.flat(op.Gather(op.cast(operand(node, 2), INT64), axes.index(self.axes.start)))
        return replace(
            rows, indices=op.Slice(indices, [0], end), weights=rows.weights and op.Slice(rows.weights, [0], end)
        )

    def of_expansion(self, node: ir.Node) -> Rows | None:
        op, x, shape, axis = self.op, operand(node), operand(node, 1), self.axes.start
        if facts_of(node.outputs[0]).reshaped_from is x:
            return self.of_reshape(node.outputs[0])
        is_whole = shape.shape == ir.Shape([rank_of(x)]) and self.keeps_rows(node.outputs[0], x)
        if not is_whole or (rank_of(x) or 0) < 2 or (rows := self.behind_or_itself(x)) is None:
            return None
        rows, indices = rows.with_indices(op)
        length = op.slice(shape, axis, axis + 1)
        return replace(
            rows, indices=op.Expand(indices, length), weights=rows.weights and op.Expand(rows.weights, length)
        )

    def of_reshape(self, value: ir.Value) -> Rows | None:
        """Look through a node that keeps the shape, or merges the axes that number the rows."""
        if (earlier := facts_of(value).reshaped_from) is None or earlier.shape is None:
            return None
        own, other = list(facts_of(value).lengths), list(facts_of(earlier).lengths)
        if own == other:
            return self.behind(earlier)
        leading = len(other) - len(own) + 1
        if self.axes != range(1) or leading < 1 or own[1:] != other[leading:]:
            return None
        rows = self.behind(earlier, range(leading))
        return rows and flattened(self.op, rows)


def flattened(op: Builder, rows: Rows) -> Rows:
    return replace(rows, indices=rows.indices and op.flat(rows.indices), weights=rows.weights and op.flat(rows.weights))


def rows_behind(op: Builder, value: ir.Value, takes_weights: bool, leading: int = 1) -> Rows | None:
    """Describe the rows of a tensor, which its leading axes number, or return None if that would save no tensor.

        Gather(table, i)                ->  table at i
        Gather(table, i) * w[:, None]   ->  table at i, times w
        x * w[:, None]                  ->  x, times w

    GatherND with one coordinate may stand for Gather. The rows may be transposed to the front, reshaped, cut or
    broadcast on the way.
    """
    return _Search(op, range(leading), takes_weights).behind(value)
