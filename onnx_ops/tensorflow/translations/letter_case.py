"""Lower and upper case, with no locale. ONNX's StringNormalizer needs one, and maps one character to one."""

import string
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import onnx_ir as ir
import tensorflow as tf

from onnx_ops.arrays.operands import Array
from onnx_ops.graph.building.builder import INT64, STRING, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.patterns import every_character
from onnx_ops.tensorflow.translations.registry import Condition, translates
from onnx_ops.tensorflow.translations.text_kernels import (
    CHARACTER,
    KERNELS,
    join_rows,
    replace_matches,
    split_into_units,
    text_input,
    unescape,
)

_CASE_OPS = ("StringLower", "StringUpper")
_SIGMA, _FINAL_SIGMA = "\N{GREEK CAPITAL LETTER SIGMA}", "\N{GREEK SMALL LETTER FINAL SIGMA}"


@translates(
    *_CASE_OPS,
    when=Condition("of ASCII", lambda node: not node.get_attr_value("encoding")),
    opset=9,
    becomes=KERNELS,
)
def ascii_case(op: Builder, marker: Marker) -> Outputs:
    x, letters = text_input(op, marker), string.ascii_uppercase
    for old in letters if marker.op_type == "StringLower" else letters.lower():
        x = replace_matches(op, x, old, old.swapcase())
    return [x]


@cache
def _characters() -> Array:
    """Return the characters of the Unicode planes that have cased letters or case-ignorable marks."""
    return np.array([each.encode() for each in every_character() if ord(each) >> 16 in (0, 1, 14)], object)


@cache
def _changes(change: Callable[..., Any]) -> tuple[Array, Array]:
    """Return the characters that TensorFlow's `change` function changes, and what each becomes."""
    changed = change(_characters(), encoding="utf-8").numpy()
    return _characters()[changed != _characters()], changed[changed != _characters()]


@cache
def _cased_and_ignorable() -> tuple[Array, Array]:
    """Return the cased and the case-ignorable characters, as TensorFlow has them. They decide if a sigma is final."""

    def makes_it_final(prefix: bytes) -> Array:
        lowered = tf.strings.lower(prefix + _characters() + _SIGMA.encode(), encoding="utf-8").numpy()
        return np.array([each.endswith(_FINAL_SIGMA.encode()) for each in lowered])

    is_cased = makes_it_final(b"")
    return _characters()[is_cased], _characters()[makes_it_final(b"A") & ~is_cased]


def _is_final_sigma(op: Builder, characters: ir.Value, rows: ir.Value) -> ir.Value:
    """Flag each sigma that follows a cased letter of its string and precedes none, skipping ignorable characters."""
    cased, ignorable = _cased_and_ignorable()
    [is_significant] = op.ours("IsIn", characters, ignorable, invert=1)
    rows_of_cased = op.Compress(op.Where(*op.ours("IsIn", characters, cased), rows, -1), is_significant, axis=0)
    positions, padded = (
        op.CumSum(op.Cast(is_significant, to=INT64), 0, exclusive=1),
        op.join([-1], rows_of_cased, [-1, -1]),
    )
    follows, precedes = (op.Equal(op.Gather(padded, op.Add(positions, offset)), rows) for offset in (0, 2))
    return op.And(op.And(follows, op.Not(precedes)), *op.ours("IsIn", characters, [_SIGMA]))


@translates(*_CASE_OPS, opset=11, becomes=f"{KERNELS} and `IndexOf`")
def unicode_case(op: Builder, marker: Marker) -> Outputs:
    """Split the strings into characters, look each up in TensorFlow's own case mapping, and join them again."""
    x, is_lower = text_input(op, marker), marker.op_type == "StringLower"
    indices, characters, shape = split_into_units(op, op.flat(x), CHARACTER)
    old, new = _changes(tf.strings.lower if is_lower else tf.strings.upper)
    [positions] = op.ours("IndexOf", characters, old)
    if is_lower:
        positions = op.Where(_is_final_sigma(op, characters, op.Gather(indices, 0, axis=1)), len(new), positions)
    choices = op.join(np.array([*new, _FINAL_SIGMA], object), characters)
    changed = op.GatherElements(
        choices, op.Where(op.Less(positions, 0), op.Add(op.positions(positions), len(new) + 1), positions)
    )
    matrix = op.ScatterND(op.zeros(op.Add(shape, [0, 1]), STRING), indices, changed)
    return [op.reshape_like(unescape(op, join_rows(op, matrix, "")), x)]
