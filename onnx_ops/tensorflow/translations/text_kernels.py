"""Wraps the string kernels of onnxruntime-extensions, and avoids or checks for the inputs that they mishandle."""

from functools import reduce

import onnx_ir as ir
import tensorflow as tf

from onnx_ops.domain import DOMAIN
from onnx_ops.graph.analysis.checks import check_behind
from onnx_ops.graph.analysis.facts import MAX_LOOKBACK, UnprovenError, facts_of, made_by
from onnx_ops.graph.analysis.propagation import readable_constant
from onnx_ops.graph.analysis.ranges import MOVE_ELEMENTS
from onnx_ops.graph.building.builder import INT64, STRING, Builder
from onnx_ops.graph.building.tape import Operand
from onnx_ops.tensorflow.adapter.markers import Marker

CHARACTER = "(?s:.)"
KERNELS = "string kernels"
NUL_REASON = "a string holds a NUL character, at which the kernels of onnxruntime-extensions would end it"

# One byte stands in for a separator. Where the text has that byte itself, it is escaped meanwhile.
STAND_IN = "\x01"
_ESCAPES = (("\x02", "\x02\x03"), (STAND_IN, "\x02\x04"))
RESERVED = frozenset("".join(plain + escape for plain, escape in _ESCAPES))


def _declared(value: ir.Value, dtype: ir.DataType, rank: int | None) -> ir.Value:
    """Declare an output's type and rank, since these ops have no schemas to infer them from."""
    value.dtype, value.shape = dtype, None if rank is None else ir.Shape([None] * rank)
    return value


def replace_matches(
    op: Builder, x: ir.Value, pattern: str | ir.Value, rewrite: str | ir.Value, everywhere: int = 1
) -> ir.Value:
    """Replace the pattern's matches in each string. The pattern must be one that patterns.py accepts.

    The kernel refuses an empty pattern, so it gets an empty group instead.
    """
    texts = (op.constant([each]) if isinstance(each, str) else each for each in (pattern or "(?:)", rewrite))
    return _declared(op.ours("StringRegexReplace", x, *texts, global_replace=everywhere)[0], STRING, None)


def is_empty(op: Builder, x: ir.Value) -> ir.Value:
    return op.ours("IsIn", x, [""])[0]


def matches(op: Builder, x: ir.Value, pattern: str) -> ir.Value:
    """Return whether each string matches the pattern as a whole."""
    is_emptied = is_empty(op, replace_matches(op, x, rf"\A(?:{pattern})\z", "", 0))
    return is_emptied if tf.strings.regex_full_match("", pattern) else op.And(is_emptied, op.Not(is_empty(op, x)))


def all_match(op: Builder, x: ir.Value, pattern: str) -> ir.Value:
    return op.all_of(matches(op, x, pattern))


def count_characters(op: Builder, x: ir.Value) -> ir.Value:
    """Return the number of characters in each string. The kernel reads past the end of one that is not UTF-8."""
    return _declared(op.ours("StringLength", x)[0], INT64, None)


def split(op: Builder, x: ir.Value, delimiters: Operand, skip_empty: bool) -> list[ir.Value]:
    """Split a vector of strings at any of the bytes in `delimiters`. Return the tokens as a sparse matrix."""
    indices, tokens, shape = op.ours("StringSplit", x, delimiters, [skip_empty], outputs=3)
    return [_declared(indices, INT64, 2), _declared(tokens, STRING, 1), _declared(shape, INT64, 1)]


def join_rows(op: Builder, rows: ir.Value, separator: str) -> ir.Value:
    """Join each row of a matrix. The kernel crashes the process if there are no rows, so it gets an extra one."""
    if "\0" in separator:
        raise UnprovenError(NUL_REASON)
    [joined] = op.ours("StringJoin", op.join(rows, op.zeros(op.shape_with(rows, 0, [1]), STRING)), [separator], [1])
    return op.slice(_declared(joined, STRING, 1), 0, -1)


def escape(op: Builder, x: ir.Value) -> ir.Value:
    return reduce(lambda text, pair: replace_matches(op, text, *pair), _ESCAPES, x)


def unescape(op: Builder, x: ir.Value) -> ir.Value:
    return reduce(lambda text, pair: replace_matches(op, text, pair[1], pair[0]), reversed(_ESCAPES), x)


def split_into_units(op: Builder, x: ir.Value, unit: str) -> list[ir.Value]:
    """Split a vector of strings into the matches of `unit`, as `split` does. The tokens are escaped."""
    pattern = "|".join([*(escaped for _, escaped in _ESCAPES), unit])
    return split(op, replace_matches(op, escape(op, x), pattern, rf"\0{STAND_IN}"), [STAND_IN], skip_empty=True)


def _has_no_nul(value: ir.Value, depth: int = MAX_LOOKBACK) -> bool:
    """Return whether the strings surely have no NUL: they come from these kernels, numbers or constants without one."""
    notes = facts_of(value).notes
    if "has_no_nul" not in notes and depth:
        if (tensor := readable_constant(value)) is not None:
            is_certain = not any(b"\0" in text for text in ir.to_proto(tensor).string_data)
        elif check := check_behind(value):
            is_certain = _has_no_nul(check[0], depth - 1)
        elif node := made_by(value, *MOVE_ELEMENTS, "Concat", "Where", "ScatterElements", "Cast"):
            is_certain = all(
                _has_no_nul(each, depth - 1) for each in node.inputs if each and each.dtype in (STRING, None)
            )
        else:
            is_certain = bool(made_by(value, "StringRegexReplace", "StringSplit", "StringJoin", domain=DOMAIN))
        notes["has_no_nul"] = is_certain
    return bool(notes.get("has_no_nul"))


def text_input(op: Builder, marker: Marker, index: int = 0) -> ir.Value:
    """Return an input for these kernels, and fail the run if a string has a NUL, at which they would cut it short."""
    x = marker.input(index)
    if marker.input_type(index) != STRING or _has_no_nul(x):
        return x
    if marker.constant(index) is not None:
        raise UnprovenError(NUL_REASON)
    return marker.checked(op, x, op.all_of(*op.ours("IsIn", x, replace_matches(op, x, r"\A", "", 0))), NUL_REASON)
