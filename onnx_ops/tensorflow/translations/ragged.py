"""Ragged tensors: values, and for each ragged axis the splits at which its rows start. All splits here are int64."""

from typing import Any

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError
from onnx_ops.graph.building.builder import HIGHEST, INT64, Builder
from onnx_ops.graph.building.segments import segments_of_positions
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.adapter.stages import Stage
from onnx_ops.tensorflow.translations.coordinates import as_indices
from onnx_ops.tensorflow.translations.matching import Tensor, element, input_of
from onnx_ops.tensorflow.translations.registry import Condition, translates
from onnx_ops.tensorflow.translations.shapes import range_length
from onnx_ops.tensorflow.translations.validation import checked_scalar_broadcast, neighbours

_ALL_BUT_THE_FIRST = "StridedSlice", [[1], [0], [1], [0, 1, 0, 0, 0]]
_ALL_BUT_THE_LAST = "StridedSlice", [[0], [-1], [1], [1, 0, 0, 0, 0]]


def row_lengths(op: Builder, splits: ir.Value) -> ir.Value:
    starts, ends = neighbours(op, splits)
    return op.Sub(ends, starts)


def longest(op: Builder, lengths: ir.Value) -> ir.Value:
    """Return the greatest length as a vector of one element, which is 0 if there are no lengths."""
    return op.ReduceMax(op.join(lengths, [0]))


def value_rows(op: Builder, splits: ir.Value) -> ir.Value:
    """Return the row that each value is in."""
    return segments_of_positions(op, op.slice(splits, 1, HIGHEST), op.Gather(splits, -1))


def splits_of_rows(op: Builder, rows: ir.Value, count: ir.Value) -> ir.Value:
    """Return the splits for `count` rows, given the row of each value in ascending order."""
    return op.ours("SearchSorted", rows, op.arange(op.Add(count, 1)))[0]


def splits_of_lengths(op: Builder, lengths: ir.Value) -> ir.Value:
    return op.CumSum(op.join([0], lengths), 0)


def columns_of(op: Builder, splits: ir.Value, rows: ir.Value) -> ir.Value:
    """Return each value's position in its row."""
    return op.Sub(op.positions(rows), op.picked(splits, rows, 1))


def _rows_and_columns(op: Builder, splits: ir.Value) -> tuple[ir.Value, ir.Value]:
    rows = value_rows(op, splits)
    return rows, columns_of(op, splits, rows)


def checked_splits(op: Builder, marker: Marker, splits: ir.Value, values: ir.Value) -> ir.Value:
    """Fail the run unless the splits go from 0 to the number of values."""
    fits = op.all_of(op.Equal(op.Gather(splits, [0, -1]), op.join([0], op.Shape(values))))
    return marker.checked(op, splits, fits, "its rows don't hold just the values that it has")


def padded_positions(op: Builder, splits: ir.Value, rows: ir.Value, width: ir.Value) -> ir.Value:
    """Return the positions of the first `width` values of these rows, along a new last axis.

    Padding gets the position after the last value. `rows` may name the row after the last, which is all padding.
    """
    end = op.slice(splits, -1, HIGHEST)
    rows, splits = op.unsqueeze(rows, [-1]), op.join(splits, end)
    positions = op.Add(op.Gather(splits, rows), op.arange(width))
    return op.Where(op.Less(positions, op.Gather(splits, op.Add(rows, 1))), positions, end)


def _splits_behind(gather: Any) -> Tensor | None:
    """Match `value_rowids`, which is `repeat(range(len(splits) - 1), splits[1:] - splits[:-1])`. Return the splits."""
    tiled, mask = input_of(gather).behind("Reshape"), input_of(gather, 1).behind("Squeeze", "Where", "Reshape")
    tile, less = tiled and tiled.made_by("Tile"), mask and mask.made_by("Less")
    if not tile or not less or not (repeats := input_of(tile, 1).made_by("Pack")) or len(repeats.input) != 2:
        return None
    rows, longest = input_of(tile).behind(("ExpandDims", [1])), input_of(repeats, 1).made_by("Maximum")
    counts = input_of(less, 1).behind(("ExpandDims", [-1]))
    if not rows or not counts or not longest or input_of(longest, 1).behind(("Max", [[0]])) != counts:
        return None
    lengths = (broadcast := counts.behind("BroadcastTo")) and broadcast.made_by("Sub")
    if not lengths or input_of(repeats).constant != 1 or _end_of_range(input_of(less)) != input_of(repeats, 1):
        return None
    splits, count = input_of(lengths).behind(_ALL_BUT_THE_FIRST), _end_of_range(rows)
    others = input_of(lengths, 1).behind(_ALL_BUT_THE_LAST), count and count.behind(("Sub", [1]), element(-1), "Shape")
    return (
        splits if splits and len(splits.shape) == len(input_of(gather).shape) == 1 and set(others) == {splits} else None
    )


def _end_of_range(x: Tensor) -> Tensor | None:
    steps = x.made_by("Range")
    return input_of(steps, 1) if steps and (input_of(steps).constant, input_of(steps, 2).constant) == (0, 1) else None


def _read_the_splits(gather: Any) -> None:
    splits = _splits_behind(gather)
    assert splits is not None
    gather.graph.replace_inputs(gather, [splits.name])


@translates(
    "GatherV2",
    when=Condition("that ends a ragged tensor's `value_rowids`", _splits_behind),
    stage=Stage.BEFORE_REWRITERS,
    amend=_read_the_splits,
    opset=11,
    becomes="`SearchSorted`",
)
def row_ids(op: Builder, marker: Marker) -> Outputs:
    """Find each value's row. As in TensorFlow, a row whose splits descend is empty."""
    lengths = op.maximum(row_lengths(op, op.cast(marker.input(), INT64)), 0)
    return [op.cast(value_rows(op, splits_of_lengths(op, lengths)), marker.output_type())]


def _nested_splits(op: Builder, marker: Marker) -> list[ir.Value]:
    """Return the splits of each ragged axis of a RaggedTensorToTensor, which may give each value's row instead."""
    nested: list[ir.Value] = []
    count = None
    for kind, given in zip(marker.attribute("row_partition_types"), marker.inputs[3:], strict=True):
        given = op.cast(given, INT64)
        if kind == "FIRST_DIM_SIZE":
            count = given
            continue
        if kind != "ROW_SPLITS" and (kind != "VALUE_ROWIDS" or count is None):
            raise UnprovenError(f"its rows are given as {kind}")
        nested.append(given if kind == "ROW_SPLITS" or count is None else splits_of_rows(op, given, count))
        count = op.Gather(given, -1) if kind == "ROW_SPLITS" else op.Size(given)
    return nested


def _checked_values(op: Builder, marker: Marker, values: ir.Value, splits: ir.Value) -> ir.Value:
    fits = op.at_most(op.Gather(splits, -1), op.dimension(values, 0))
    return marker.checked(op, values, fits, "its rows have more values than there are")


@translates("RaggedTensorToTensor", opset=11)
def to_tensor(op: Builder, marker: Marker) -> Outputs:
    nested, asked = _nested_splits(op, marker), op.flat(op.cast(marker.input(0), INT64))
    count = op.Sub(op.Shape(nested[0]), 1)
    natural = op.join(count, *(longest(op, row_lengths(op, splits)) for splits in nested))
    asked = op.slice(asked, 0, len(nested) + 1)  # A shape of unknown rank is one -1.
    shape = op.Where(op.Less(asked, 0), natural, asked)
    positions = op.minimum(op.arange(op.Gather(shape, 0)), count)
    for axis, splits in enumerate(nested, 1):
        positions = padded_positions(op, splits, positions, op.Gather(shape, axis))
    values = _checked_values(op, marker, marker.input(1), nested[-1])
    used = op.slice_axes(values, [0], op.slice(nested[-1], -1, HIGHEST), [0])
    return [op.Gather(op.join(used, op.Expand(marker.input(2), op.shape_with(values, 0, [1]))), positions)]


def uniform_splits(op: Builder, x: ir.Value, axis: int) -> ir.Value:
    """Return the splits that describe an axis of a dense tensor, whose earlier axes are flattened into rows."""
    count = op.Gather(op.product(op.slice(op.Shape(x), 0, axis)), 0)
    return op.Mul(op.arange(op.Add(count, 1)), op.dimension(x, axis))


@translates("RaggedTensorToSparse", opset=11)
def to_sparse(op: Builder, marker: Marker) -> Outputs:
    *given, values = marker.inputs
    nested = [op.cast(splits, INT64) for splits in given]
    shape = [op.Sub(op.Shape(nested[0]), 1), *(longest(op, row_lengths(op, splits)) for splits in nested)]
    values = _checked_values(op, marker, values, nested[-1])
    nested += [uniform_splits(op, values, axis) for axis in range(1, marker.rank(len(given)))]
    indices = None
    for splits in nested:
        rows, columns = _rows_and_columns(op, splits)
        if indices is None:
            indices = as_indices(op, rows, columns)
        else:
            indices = op.join(op.Gather(indices, rows), op.column(columns), axis=1)
    return indices, op.flat(values), op.join(*shape, op.later_lengths(values, 0))


@translates("RaggedGather", opset=11)
def gather(op: Builder, marker: Marker) -> Outputs:
    *given, values, indices = marker.inputs
    dense_axes = range(1, len(marker.node.outputs) - len(given))
    results = [uniform_splits(op, indices, axis) for axis in dense_axes]
    picked = op.flat(op.cast(indices, INT64))
    picked = marker.checked(op, picked, op.all_within(picked, op.Sub(op.Size(given[0]), 1)), "an index is out of range")
    for splits in (op.cast(each, INT64) for each in given):
        results.append(splits_of_lengths(op, op.Gather(row_lengths(op, splits), picked)))
        rows, columns = _rows_and_columns(op, results[-1])
        picked = op.Add(op.Gather(op.Gather(splits, picked), rows), columns)
    return *(op.cast(splits, marker.output_type()) for splits in results), op.Gather(values, picked)


@translates("RaggedRange", opset=11)
def ranges(op: Builder, marker: Marker) -> Outputs:
    starts, limits, deltas = (op.flat(each) for each in marker.inputs)
    deltas = marker.checked(op, deltas, op.all_of(op.differs(deltas, 0)), "a delta is 0")
    lengths = checked_scalar_broadcast(op, marker, range_length(op, starts, limits, deltas), *marker.inputs)
    splits = splits_of_lengths(op, lengths)
    rows, columns = _rows_and_columns(op, splits)
    start, delta = (op.Gather(op.Expand(each, op.Shape(lengths)), rows) for each in (starts, deltas))
    return op.cast(splits, marker.output_type()), op.Add(start, op.Mul(op.cast(columns, marker.output_type(1)), delta))
