"""HashCode in standard ops. It relies on int64 arithmetic wrapping, as it does in ONNX Runtime."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import attribute, operand
from onnx_ops.graph.building.builder import INT64, Builder
from onnx_ops.graph.building.tape import Operand
from onnx_ops.graph.lowering.registry import InexpressibleError, lowers

_RUN = 32
_POWERS = np.array([31**exponent % 2**64 for exponent in range(_RUN + 1)], np.uint64).view(np.int64)


def _bits(op: Builder, x: ir.Value, signed_type: ir.DataType) -> ir.Value:
    return op.Cast(op.BitCast(x, to=signed_type), to=INT64)


def _words(op: Builder, x: ir.Value, dtype: ir.DataType) -> ir.Value:
    """Return the int64 word that is hashed for each element: an integer's value, or a float's bits."""
    if not dtype.is_floating_point():
        return op.Cast(x, to=INT64)
    if not op.has("BitCast"):
        raise InexpressibleError("reading the bits of floats needs BitCast, from opset 26")
    if dtype.bitwidth > 16:
        return _bits(op, x, ir.DataType.INT64 if dtype.bitwidth == 64 else ir.DataType.INT32)
    bits = _bits(op, x, ir.DataType.INT16)
    if dtype == ir.DataType.BFLOAT16:
        return op.Mul(bits, 1 << 16)
    # Cast may do anything to the payload of a NaN, so that is widened by hand.
    quiet_nans = op.Add(op.Mul(op.Mod(bits, 0x200), 1 << 13), op.Where(op.Less(bits, 0), -0x400000, 0x7FC00000))
    widened = _bits(op, op.Cast(x, to=ir.DataType.FLOAT), ir.DataType.INT32)
    return op.Where(op.Greater(op.Mod(bits, 0x8000), 0x7C00), quiet_nans, widened)


def _fold(op: Builder, runs: ir.Value, lengths: Operand) -> ir.Value:
    """Return the base-31 polynomial hash of each row. A short run is aligned to the right, behind zeros."""
    weighted = op.MatMul(runs, op.constant(_POWERS[_RUN - 1 :: -1, None]))
    return op.flat(op.Add(weighted, op.Gather(op.constant(_POWERS), lengths)))


def _tree_level(op: Builder, words: ir.Value) -> ir.Value:
    """Hash each run of 32 words, and the shorter run that is left."""
    count = op.Shape(words)
    rest = op.Mod(count, _RUN)
    split = op.Sub(count, rest)
    whole = op.Slice(words, [0], split)
    last = op.Concat(op.filled(op.Mod(op.Sub(_RUN, rest), _RUN), 0), op.Slice(words, split, count), axis=0)
    hashes = [_fold(op, op.Reshape(runs, [-1, _RUN]), length) for runs, length in ((whole, _RUN), (last, rest))]
    return op.Concat(*hashes, axis=0)


def _legacy_level(op: Builder, words: ir.Value) -> ir.Value:
    """Hash runs of up to 32 words. In the legacy algorithm, their starts are as far apart as there are runs."""
    count = op.Size(words)
    runs = op.Div(op.Add(count, _RUN - 1), _RUN)
    starts = op.column(op.Mul(op.Range(0, runs, 1), runs))
    remaining = op.Sub(count, starts)
    lengths = op.Where(op.Less(remaining, 0), 0, op.Where(op.Less(remaining, _RUN), remaining, _RUN))
    offsets = op.Add(lengths, list(range(-_RUN, 0)))
    padded = op.Gather(op.Concat(words, [0], axis=0), op.Where(op.Less(offsets, 0), count, op.Add(starts, offsets)))
    return _fold(op, padded, lengths)


def _fold_runs(op: Builder, words: ir.Value, is_legacy: bool) -> ir.Value:
    return _legacy_level(op, words) if is_legacy else _tree_level(op, words)


def _next_levels(opset: int, dtype: ir.DataType, is_legacy: bool, last_length: int) -> ir.Graph:
    """Return the body of a Loop that folds the hashes again, until few enough are left."""
    op = Builder(opset)
    words = hashes = ir.val("hashes", ir.DataType.INT64, [None])
    if is_legacy:
        is_short_float = dtype.is_floating_point() and dtype.bitwidth == 16
        narrowed = op.Cast(op.Cast(hashes, to=ir.DataType.FLOAT) if is_short_float else hashes, to=dtype)
        words = _words(op, narrowed, dtype)
    folded = _fold_runs(op, words, is_legacy)
    return op.loop_body("fold_again", {hashes: folded}, op.Greater(op.Size(folded), last_length))


@lowers("HashCode")
def hash_code(op: Builder, node: ir.Node, dtype: ir.DataType) -> Sequence[ir.Value]:
    is_legacy = attribute(node, "algorithm") == "legacy"
    last_length = _RUN if is_legacy else 1
    hashes = _fold_runs(op, _words(op, op.flat(operand(node)), dtype), is_legacy)
    body = _next_levels(op.opset, dtype, is_legacy, last_length)
    hashes = op.Loop(None, op.Greater(op.Size(hashes), last_length), hashes, body=body)
    return [op.Gather(op.Concat(hashes, [1], axis=0), 0)]
