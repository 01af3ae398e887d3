"""Comparing, matching, joining, replacing and parsing strings."""

from functools import reduce

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError
from onnx_ops.graph.building.builder import HIGHEST, INT64, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.patterns import portable_pattern
from onnx_ops.tensorflow.translations.ragged import splits_of_rows, value_rows
from onnx_ops.tensorflow.translations.registry import OF_STRINGS, translates
from onnx_ops.tensorflow.translations.text_kernels import (
    KERNELS,
    NUL_REASON,
    all_match,
    is_empty,
    join_rows,
    matches,
    replace_matches,
    text_input,
)
from onnx_ops.tensorflow.translations.validation import checked_scalar_broadcast

_DECIMAL, _HEXADECIMAL = (
    r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?",
    r"0x([[:xdigit:]]+\.?[[:xdigit:]]*|\.[[:xdigit:]]+)(p[+-]?\d+)?",
)
_FLOAT = rf"(?i)[+-]?({_DECIMAL}|{_HEXADECIMAL}|inf(inity)?|nan(\(\w*\))?)"


def _equal(op: Builder, marker: Marker) -> ir.Value:
    for index in (0, 1):
        if (word := marker.constant(index)) is not None and word.ndim == 0:
            return op.ours("IsIn", marker.input(1 - index), marker.input(index))[0]
    x, y = (op.flat(each) for each in marker.inputs)
    _, _, numbers = op.ours("Unique", op.join(x, y), outputs=3, sorted=0)
    codes = op.slice_axes(numbers, [0], op.Shape(x), [0]), op.slice_axes(numbers, op.Shape(x), [HIGHEST], [0])
    return op.Equal(*map(op.reshape_like, codes, marker.inputs))


@translates("Equal", "NotEqual", when=OF_STRINGS, becomes="`IsIn` or `Unique`")
def equality(op: Builder, marker: Marker) -> Outputs:
    """Compare integer codes of the strings, since ONNX's Equal takes strings only from opset 19."""
    return [_equal(op, marker) if marker.op_type == "Equal" else op.Not(_equal(op, marker))]


@translates("StringJoin", "Add", "AddV2", when=OF_STRINGS, opset=11, becomes=KERNELS)
def join(op: Builder, marker: Marker) -> Outputs:
    inputs = [text_input(op, marker, index) for index in range(len(marker.inputs))]
    whole = reduce(lambda broadcast, x: op.Expand(broadcast, op.Shape(x)), inputs, op.constant(False))
    shape = op.Shape(
        checked_scalar_broadcast(op, marker, whole, *marker.inputs) if marker.op_type == "StringJoin" else whole
    )
    rows = op.join(*(op.column(op.flat(op.Expand(x, shape))) for x in inputs), axis=1)
    return [op.reshape(join_rows(op, rows, marker.attribute("separator", "")), shape)]


@translates("ReduceJoin", opset=11, becomes=KERNELS)
def reduce_join(op: Builder, marker: Marker) -> Outputs:
    rank, axes = marker.rank(), [axis % marker.rank() for axis in marker.integers(1, "axes")]
    if not axes:
        return [marker.input()]
    x, kept = text_input(op, marker), [axis for axis in range(rank) if axis not in axes]
    # The first axis that is listed varies fastest.
    rows = op.Flatten(op.Transpose(x, perm=[*kept, *reversed(axes)]), axis=len(kept))
    shape = op.Gather(op.Shape(x), np.array(kept, np.int64))
    joined = op.reshape(join_rows(op, rows, marker.attribute("separator", "")), shape)
    return [op.unsqueeze(joined, sorted(axes) if marker.attribute("keep_dims") else [])]


@translates("StringNGrams", opset=11, becomes=f"{KERNELS} and `Sort`")
def ngrams(op: Builder, marker: Marker) -> Outputs:
    """Make the n-grams of each width for all rows at once, and then sort them back into their rows."""
    if marker.attribute("pad_width") or marker.attribute("preserve_short_sequences"):
        raise UnprovenError("it must have no padding, and not preserve short sequences")
    tokens, splits = text_input(op, marker), op.cast(marker.input(1), INT64)
    rows = value_rows(op, splits)
    positions = op.positions(rows)
    room = op.Sub(op.Gather(op.slice(splits, 1, HIGHEST), rows), positions)
    joined, their_rows = [], []
    for width in marker.attribute("ngram_widths"):
        starts = op.Compress(positions, op.Greater(room, width - 1), axis=0)
        windows = op.Gather(tokens, op.Add(op.column(starts), list(range(width))))
        joined.append(join_rows(op, windows, marker.attribute("separator", "")))
        their_rows.append(op.Gather(rows, starts))
    sorted_rows, order = op.ours("Sort", op.join(*their_rows), outputs=2)
    new_splits = splits_of_rows(op, sorted_rows, op.Sub(op.Size(splits), 1))
    return op.Gather(op.join(*joined), order), op.cast(new_splits, marker.output_type(1))


def _all_empty(op: Builder, texts: ir.Value) -> ir.Value:
    return op.all_of(is_empty(op, texts))


def _fed_pattern(op: Builder, marker: Marker) -> ir.Value:
    """Return a pattern that is only known at run time, and so can't be tried in advance.

    The run fails unless the pattern compiles, and doesn't depend on Unicode's version.
    """
    pattern = replace_matches(op, op.flat(text_input(op, marker, 1)), r"\A\z", "(?:)")
    compiles = op.Not(
        _all_empty(op, replace_matches(op, op.constant([""]), replace_matches(op, pattern, r"\A", "|", 0), "matched"))
    )
    is_plain = op.Not(_all_empty(op, replace_matches(op, pattern, r"(?s).*\\[pP].*", "")))
    cause = "a pattern that isn't constant must have no Unicode class, and compile in onnxruntime-extensions' RE2"
    return marker.checked(op, pattern, op.And(compiles, is_plain), cause)


@translates("StaticRegexReplace", "RegexReplace", opset=9, becomes=KERNELS)
def regex_replace(op: Builder, marker: Marker) -> Outputs:
    pattern: str | ir.Value
    if marker.op_type == "StaticRegexReplace":
        pattern, rewrite = portable_pattern(marker.attribute("pattern")), marker.attribute("rewrite")
        if "\0" in rewrite:
            raise UnprovenError(NUL_REASON)
    else:
        given, rewrite = marker.constant(1), op.flat(text_input(op, marker, 2))
        pattern = _fed_pattern(op, marker) if given is None else portable_pattern(given.item().decode())
    return [replace_matches(op, text_input(op, marker), pattern, rewrite, marker.attribute("replace_global", 1))]


@translates("StaticRegexFullMatch", "RegexFullMatch", opset=9, becomes=KERNELS)
def regex_full_match(op: Builder, marker: Marker) -> Outputs:
    if marker.op_type == "StaticRegexFullMatch":
        pattern = marker.attribute("pattern")
    elif (given := marker.constant(1)) is not None:
        pattern = given.item().decode()
    else:
        raise UnprovenError("its pattern must be a constant")
    return [matches(op, text_input(op, marker), portable_pattern(pattern))]


@translates("StringStrip", opset=9, becomes=KERNELS)
def strip(op: Builder, marker: Marker) -> Outputs:
    return [replace_matches(op, text_input(op, marker), r"\A[[:space:]]+|[[:space:]]+\z", "")]


@translates("StringToNumber", opset=9, becomes=f"`Cast`, and a check by {KERNELS}")
def to_number(op: Builder, marker: Marker) -> Outputs:
    """Check the text, then cast it. ONNX Runtime's Cast alone reads "12 apples" as 12, and wraps a large number."""
    x, dtype = text_input(op, marker), marker.output_type()
    number = _FLOAT if dtype.is_floating_point() else r"[+-]?\d+" if dtype.is_signed() else r"\+?\d+"
    is_number = all_match(op, x, f"[[:space:]]*(?:{number})[[:space:]]*")
    x = marker.checked(op, x, is_number, "a string is not a number")
    if dtype.is_floating_point() or dtype.bitwidth == 64:
        return [op.Cast(x, to=dtype)]
    wide = op.Cast(x, to=INT64)
    result = op.Cast(wide, to=dtype)
    return [marker.checked(op, result, op.all_of(op.Equal(op.Cast(result, to=INT64), wide)), "a number is too large")]
