"""Splitting strings. The kernel of onnxruntime-extensions splits at each of a set of bytes, as TensorFlow 1 did."""

import string

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import translates
from onnx_ops.tensorflow.translations.text_kernels import (
    KERNELS,
    NUL_REASON,
    RESERVED,
    STAND_IN,
    escape,
    replace_matches,
    split,
    text_input,
    unescape,
)


@translates("StringSplit", opset=9, becomes=KERNELS)
def split_at_any_byte(op: Builder, marker: Marker) -> Outputs:
    return split(
        op, text_input(op, marker), op.flat(text_input(op, marker, 1)), bool(marker.attribute("skip_empty", 1))
    )


def _add_columns(op: Builder, shape: ir.Value, change: int) -> ir.Value:
    """Add `change` columns to the shape, unless it has no rows."""
    return op.Add(shape, op.Mul([0, change], op.Sign(op.slice(shape, 0, 1))))


def _split_keeping_empty(op: Builder, x: ir.Value, byte: str) -> list[ir.Value]:
    """Split at a byte, and keep the empty tokens.

    The kernel finds no token in "", where TensorFlow finds one. So each string gets an extra first token, which is
    dropped again.
    """
    indices, tokens, shape = split(op, replace_matches(op, x, r"\A", byte.replace("\\", r"\\"), 0), [byte], False)
    is_real = op.Greater(op.Gather(indices, 1, axis=1), 0)
    kept = op.Sub(op.Compress(indices, is_real, axis=0), [0, 1])
    return [kept, op.Compress(tokens, is_real, axis=0), _add_columns(op, shape, -1)]


def _split_at_text(op: Builder, x: ir.Value, separator: str) -> list[ir.Value]:
    if RESERVED.intersection(separator):
        raise UnprovenError("a separator of several bytes must not hold the control characters 1 to 4")
    pattern = "".join(f"\\x{{{ord(character):x}}}" for character in separator)
    indices, tokens, shape = _split_keeping_empty(op, replace_matches(op, escape(op, x), pattern, STAND_IN), STAND_IN)
    return [indices, unescape(op, tokens), shape]


@translates("StringSplitV2", opset=11, becomes=KERNELS)
def split_at_separator(op: Builder, marker: Marker) -> Outputs:
    if (max_splits := marker.attribute("maxsplit", -1)) > 0:
        raise UnprovenError("onnxruntime-extensions has no maxsplit")
    if max_splits == 0:
        x = marker.input()
        indices = op.Mul(op.column(op.positions(x)), [1, 0])
        return indices, x, _add_columns(op, op.join(op.Shape(x), [0]), 1)
    if (given := marker.constant(1)) is None:
        raise UnprovenError("its separator must be a constant")
    x, separator = text_input(op, marker), given.item()
    if b"\0" in separator:
        raise UnprovenError(NUL_REASON)
    if not separator:
        return split(op, x, [string.whitespace], True)
    return (_split_keeping_empty if len(separator) == 1 else _split_at_text)(op, x, separator.decode())
