"""Slices, splits and padding. ONNX clips or crops at bounds that TensorFlow fails on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError, facts_of, fixed_integers, rank_of
from onnx_ops.graph.building.builder import FLOAT, HIGHEST, INT64, LOWEST, STRING, Builder
from onnx_ops.graph.building.tape import Operand
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import Condition, translates, type_of, value_of
from onnx_ops.tensorflow.translations.validation import LENGTHS_DIFFER, checked_lengths

_Bound = int | ir.Value


class _AxisSlice(NamedTuple):
    axis: int
    start: _Bound
    end: _Bound
    step: _Bound


def _entry(op: Builder, vector: ir.Value, index: int) -> _Bound:
    """Return `vector[index]`: as a Python int if it is known, or else as an int64 vector of one element."""
    items = facts_of(vector).integers
    if items is not None and (item := items[index]) is not None and not item.terms:
        return item.constant
    return op.cast(op.slice(vector, index, index + 1), INT64)


def _as_vector(op: Builder, bounds: Sequence[_Bound]) -> Operand:
    if all(isinstance(bound, int) for bound in bounds):
        return list(bounds)
    return bounds[0] if len(bounds) == 1 else op.join(*([each] if isinstance(each, int) else each for each in bounds))


def _by_direction(op: Builder, step: _Bound, forwards: int, backwards: int) -> _Bound:
    if isinstance(step, int):
        return forwards if step > 0 else backwards
    return op.Where(op.Greater(step, 0), forwards, backwards)


def _axis_slice(op: Builder, marker: Marker, position: int, axis: int) -> _AxisSlice:
    """Return the bounds for `axis`, from the entry at that position of the node's begin, end and strides."""
    x, step = marker.input(), _entry(op, marker.input(3), position)
    is_open = [marker.attribute(f"{bound}_mask", 0) >> position & 1 for bound in ("begin", "end")]
    start = _by_direction(op, step, 0, HIGHEST) if is_open[0] else _entry(op, marker.input(1), position)
    end = _by_direction(op, step, HIGHEST, LOWEST) if is_open[1] else _entry(op, marker.input(2), position)
    if not is_open[0] and not (isinstance(step, int) and step > 0) and not (isinstance(start, int) and start >= 0):
        # Backwards from before the first element, TensorFlow takes nothing and ONNX takes that element.
        is_outside = op.And(op.Less(op.Add(op.length(x, axis), start), 0), op.Less(step, 0))
        end = op.Where(is_outside, 0, end)
    return _AxisSlice(axis, start, end, step)


@translates("StridedSlice")
def strided_slice(op: Builder, marker: Marker) -> Outputs:
    """Slice, squeeze and unsqueeze. An axis after an ellipsis is counted from the end, so the rank may be unknown."""
    x, count = marker.input(), marker.input(1).shape
    if not count or not isinstance(count[0], int):
        raise UnprovenError("the number of its indices is not known")
    ellipsis, new, shrunk = (
        [position for position in range(count[0]) if marker.attribute(f"{kind}_mask", 0) >> position & 1]
        for kind in ("ellipsis", "new_axis", "shrink_axis")
    )

    def axes_of(positions: list[int], rank: int | None) -> dict[int, int]:
        after = {position for position in positions if ellipsis and position > ellipsis[0]}
        return {
            position: axis - (len(positions) - (rank or 0)) * (position in after)
            for axis, position in enumerate(positions)
        }

    new = [position for position in new if position not in ellipsis]
    old_axes = axes_of([position for position in range(count[0]) if position not in ellipsis + new], rank_of(x))
    shrunk = [position for position in shrunk if position in old_axes]
    new_rank = None if (rank := rank_of(x)) is None else rank - len(shrunk) + len(new)
    new_axes = axes_of([position for position in range(count[0]) if position not in ellipsis + shrunk], new_rank)
    slices = []
    for position, axis in old_axes.items():
        if position not in shrunk:
            slices.append(_axis_slice(op, marker, position, axis))
        elif isinstance(index := _entry(op, marker.input(1), position), int):
            slices.append(_AxisSlice(axis, index, index + 1 or HIGHEST, 1))
        else:
            slices.append(_AxisSlice(axis, index, op.Where(op.Equal(index, -1), HIGHEST, op.Add(index, 1)), 1))
    if slices := [each for each in slices if each[1:] != (0, HIGHEST, 1)]:
        axes, starts, ends, steps = zip(*slices, strict=True)
        strides = None if set(steps) == {1} else _as_vector(op, steps)
        x = op.slice_axes(x, _as_vector(op, starts), _as_vector(op, ends), axes, strides)
    # An index that is out of range leaves an empty axis, which Squeeze fails on.
    return [
        op.unsqueeze(
            op.squeeze(x, [old_axes[position] for position in shrunk]), [new_axes[position] for position in new]
        )
    ]


@translates("Slice")
def plain_slice(op: Builder, marker: Marker) -> Outputs:
    x, starts, sizes = marker.input(), fixed_integers(marker.input(1)), fixed_integers(marker.input(2))
    if starts is not None and sizes is not None and min(starts, default=0) >= 0 and min(sizes, default=0) >= -1:
        pairs = list(zip(starts, sizes, strict=True))
        fits = op.all_of(op.Less([start + max(size, 0) - 1 for start, size in pairs] or [0], op.Shape(x)))
        ends = [HIGHEST if size == -1 else start + size for start, size in pairs]
        result = op.slice_axes(x, starts, ends, range(len(pairs))) if pairs else x
    else:
        op.require_opset(10)
        start, size = (op.cast(marker.input(index), INT64) for index in (1, 2))
        start = checked_lengths(op, marker, start, [(marker.input(index), 0) for index in (1, 2)])
        size = op.Where(op.Equal(size, -1), op.Sub(op.Shape(x), start), size)
        end = op.Add(start, size)
        fits = op.none_negative(op.join(start, size, op.Sub(op.Shape(x), end)))
        result = op.Slice(x, start, end)
    return [marker.checked(op, result, fits, "the slice is not within the tensor")]


def _split(op: Builder, x: ir.Value, sizes: Operand, axis: int, count: int) -> Outputs:
    op.require_opset(13)
    return op.node("Split", x, sizes, axis=axis, outputs=count)


def _has_unknown_length(node: Any) -> bool:
    axis, shape = value_of(node.inputs[0]), node.graph.get_shape(node.input[1])
    return axis is not None and node.graph.opset >= 18 and (shape is None or shape[axis.item()] < 0)


@translates("Split", when=Condition("of an unknown length, from opset 18", _has_unknown_length), opset=18)
def split_evenly(op: Builder, marker: Marker) -> Outputs:
    """Give Split the lengths, so that an uneven split fails. Given only a count, it would shorten the last output."""
    x, [axis], count = marker.input(1), marker.integers(0, "axis"), len(marker.node.outputs)
    return _split(op, x, op.Div(op.length(x, axis), [count] * count), axis, count)


def _has_unknown_sizes(node: Any) -> bool:
    sizes, axis, shape = value_of(node.inputs[1]), value_of(node.inputs[2]), node.graph.get_shape(node.input[0])
    return sizes is None or axis is None or (-1 in sizes and (shape is None or shape[axis.item()] < 0))


@translates("SplitV", when=Condition("into unknown lengths", _has_unknown_sizes), opset=13)
def split_by_sizes(op: Builder, marker: Marker) -> Outputs:
    x, sizes, [axis] = marker.input(), op.cast(marker.input(1), INT64), marker.integers(2, "axis")
    rest = op.Sub(op.length(x, axis), op.ReduceSum(op.maximum(sizes, 0)))
    return _split(op, x, op.Where(op.Equal(sizes, -1), rest, sizes), axis, len(marker.node.outputs))


@translates("ReverseV2", opset=10)
def reverse(op: Builder, marker: Marker) -> Outputs:
    x, axes = marker.input(), marker.integers(1, "axes")
    return [op.slice_axes(x, [-1] * len(axes), [LOWEST] * len(axes), axes, [-1] * len(axes)) if axes else x]


@translates("Roll", opset=10)
def roll(op: Builder, marker: Marker) -> Outputs:
    x, shifts = marker.input(), op.flat(op.cast(marker.input(1), INT64))
    shifts = marker.checked(op, shifts, op.Equal(op.Size(shifts), op.Size(marker.input(2))), LENGTHS_DIFFER)
    for position, axis in enumerate(marker.integers(2, "axes")):
        length = op.length(x, axis)
        cut = op.Sub(length, op.Mod(op.slice(shifts, position, position + 1), op.maximum(length, 1)))
        x = op.join(op.slice_axes(x, cut, length, [axis]), op.slice_axes(x, [0], cut, [axis]), axis=axis)
    return [x]


def _is_plain_padding(node: Any) -> bool:
    """Return whether this padding can be left to tf2onnx, which is then able to move a Transpose across it."""
    widths, shape = value_of(node.inputs[1]), node.graph.get_shape(node.input[0])
    if type_of(node) not in (FLOAT, ir.DataType.FLOAT16) or widths is None or widths.min(initial=0) < 0:
        return False
    mode = node.get_attr_value("mode")
    return not mode or (mode == b"REFLECT" and shape is not None and bool(np.all(widths.max(1) < np.maximum(shape, 1))))


def _padded_by_gathers(op: Builder, marker: Marker, widths: ir.Value, filler: ir.Value | None) -> ir.Value:
    """Pad by gathering along each axis: from the mirrored position or, with a `filler`, from an appended slice."""
    x, fixed = marker.input(), marker.constant(1)
    edge = int(marker.attribute("mode") == "SYMMETRIC")
    for axis in range(marker.rank()):
        if fixed is not None and not fixed[axis].any():
            continue
        before, after = (op.Gather(op.Gather(widths, axis), side) for side in (0, 1))
        length = op.dimension(x, axis)
        positions = op.Range(op.Neg(before), op.Add(length, after), 1)
        if filler is None:
            widest = op.maximum(before, after)
            fits = op.Or(op.Less(widest, op.Add(length, edge)), op.Equal(widest, 0))
            x = marker.checked(op, x, fits, "the padding is wider than the tensor")
            early, late = op.Sub(-edge, positions), op.Sub(op.Add(op.Add(length, length), edge - 2), positions)
        else:
            x = op.join(x, op.Expand(filler, op.shape_with(x, axis, [1])), axis=axis)
            early = late = length
        sources = op.Where(op.Less(positions, 0), early, op.Where(op.Less(positions, length), positions, late))
        x = op.Gather(x, sources, axis=axis)
    return x


_OTHER_PADDING = Condition("unless it pads floats by constant widths", lambda node: not _is_plain_padding(node))


@translates("Pad", "PadV2", "MirrorPad", when=_OTHER_PADDING, opset=11)
def pad(op: Builder, marker: Marker) -> Outputs:
    dtype, widths = marker.output_type(), op.cast(marker.input(1), INT64)
    widths = marker.checked(op, widths, op.none_negative(widths), "a width is negative")
    if marker.op_type == "MirrorPad":
        return [_padded_by_gathers(op, marker, widths, None)]
    filler = marker.input(2) if marker.op_type == "PadV2" else op.constant("" if dtype == STRING else 0, dtype)
    if dtype == STRING:
        return [_padded_by_gathers(op, marker, widths, filler)]
    return [op.Pad(marker.input(), op.flat(op.Transpose(widths, perm=[1, 0])), filler)]
