"""The lengths of strings and parts of them, in bytes or in characters."""

import onnx_ir as ir

from onnx_ops.arrays.operands import Array
from onnx_ops.graph.building.builder import INT32, INT64, STRING, Builder
from onnx_ops.graph.building.segments import count_ids
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.coordinates import by_axis
from onnx_ops.tensorflow.translations.registry import translates
from onnx_ops.tensorflow.translations.text_kernels import (
    CHARACTER,
    KERNELS,
    STAND_IN,
    all_match,
    count_characters,
    join_rows,
    replace_matches,
    split,
    split_into_units,
    text_input,
    unescape,
)
from onnx_ops.tensorflow.translations.validation import same_shape

_BYTE = r"\C"
_MAX_REPEATS = 1000  # RE2 takes no higher count.
_OUT_OF_RANGE = "a position is outside its string"


def _text_and_unit(op: Builder, marker: Marker) -> tuple[ir.Value, str]:
    """Return the strings, and the pattern of one unit. A character is only defined in UTF-8."""
    x = text_input(op, marker)
    if marker.attribute("unit", "BYTE") == "BYTE":
        return x, _BYTE
    return marker.checked(op, x, all_match(op, x, f"{CHARACTER}*"), "a string is not UTF-8"), CHARACTER


@translates("StringLength", opset=9, becomes=KERNELS)
def length(op: Builder, marker: Marker) -> Outputs:
    x, unit = _text_and_unit(op, marker)
    if unit == CHARACTER:
        return [op.Cast(count_characters(op, x), to=INT32)]
    # The kernel counts characters. Replacing each byte by one is slow, and ASCII doesn't need it.
    counts = op.choose(
        all_match(op, x, "[[:ascii:]]*"),
        lambda op: count_characters(op, x),
        lambda op: count_characters(op, replace_matches(op, x, _BYTE, ".")),
    )
    return [op.Cast(counts, to=INT32)]


def _fit_a_pattern(start: Array, count: Array) -> bool:
    return start.ndim == count.ndim == 0 and abs(int(start)) <= _MAX_REPEATS and 0 <= int(count) <= _MAX_REPEATS


def _fixed_part(op: Builder, marker: Marker, x: ir.Value, unit: str, start: int, count: int) -> ir.Value:
    """Cut the same part out of each string, by one pattern."""
    if start:
        x = marker.checked(op, x, all_match(op, x, rf"{unit}{{{abs(start)}}}\C*"), _OUT_OF_RANGE)
    if start >= 0:
        return replace_matches(op, x, rf"\A{unit}{{{start}}}({unit}{{0,{count}}})\C*", r"\1", 0)
    count = min(count, -start)
    return replace_matches(op, x, rf"\A\C*({unit}{{{count}}}){unit}{{{-start - count}}}\z", r"\1", 0)


def _any_part(op: Builder, marker: Marker, x: ir.Value, unit: str, starts: ir.Value, counts: ir.Value) -> ir.Value:
    """Split a vector of strings into units, drop those outside each string's part, and join the others again."""
    places, units, _ = split_into_units(op, x, unit)
    rows, columns = (op.Gather(by_axis(op, places), axis) for axis in (0, 1))
    lengths = count_ids(op, rows, op.Shape(x))
    firsts = op.wrapped(starts, lengths)
    is_inside = op.all_within(firsts, op.Add(lengths, 1))
    if unit == _BYTE:  # A negative count means all the rest. For characters it means none, or fails from the end.
        counts = op.Where(op.Less(counts, 0), lengths, counts)
    else:
        is_inside = op.And(is_inside, op.all_of(op.Not(op.And(op.Less(starts, 0), op.Less(counts, 0)))))
    offsets = op.Sub(columns, op.picked(marker.checked(op, firsts, is_inside, _OUT_OF_RANGE), rows, 1))
    is_kept = op.And(op.Greater(offsets, -1), op.Less(offsets, op.picked(counts, rows, 1)))
    # Each string gets an end, and one more follows, since the kernels take neither no strings nor an empty one.
    ends = op.arange(op.Add(op.Size(x), 1))
    _, order = op.ours("Sort", op.join(op.Compress(rows, is_kept), ends), outputs=2)
    pieces = op.join(op.Compress(units, is_kept), op.filled(op.Shape(ends), STAND_IN, STRING))
    _, parts, _ = split(op, join_rows(op, op.unsqueeze(op.Gather(pieces, order), [0]), ""), [STAND_IN], False)
    return unescape(op, op.slice_axes(parts, [0], op.Shape(x), [0]))


@translates("Substr", opset=11, becomes=KERNELS)
def substring(op: Builder, marker: Marker) -> Outputs:
    x, unit = _text_and_unit(op, marker)
    start, count = marker.constant(1), marker.constant(2)
    if start is not None and count is not None and _fit_a_pattern(start, count):
        return [_fixed_part(op, marker, x, unit, int(start), int(count))]
    starts, counts = (op.cast(each, INT64) for each in marker.inputs[1:])
    starts = marker.checked(op, starts, same_shape(op, starts, counts), "its positions and lengths differ in shape")
    shape = op.Shape(op.Expand(starts, op.Shape(x)))
    x, starts, counts = (op.flat(op.Expand(each, shape)) for each in (x, starts, counts))
    return [op.reshape(_any_part(op, marker, x, unit, starts, counts), shape)]
