"""Hashed crosses of dense columns: in each row, a hash for every choice of one entry from each column."""

from functools import partial, reduce
from typing import Any

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError
from onnx_ops.graph.building.builder import INT64, STRING, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker, tensorflow_type
from onnx_ops.tensorflow.adapter.stages import Stage
from onnx_ops.tensorflow.translations.registry import Condition, translates
from onnx_ops.tensorflow.translations.validation import LENGTHS_DIFFER, checked_lengths

_XOR_FROM = 18
_WORD = ir.DataType.UINT64
_SPARSE_CROSSES = ("SparseCross", "SparseCrossHashed")
_BECOMES = "`Fingerprint` and standard ops"

# The constants of TensorFlow's FingerprintCat64.
_MULTIPLIER = 0xC6A4A7935BD1E995
_SHIFT = 47


def _word(op: Builder, number: int) -> ir.Value:
    return op.constant(number % 2**64, _WORD)


def _fingerprint_cat(op: Builder, first: ir.Value, second: ir.Value) -> ir.Value:
    """Combine two hashes as TensorFlow's FingerprintCat64 does."""
    multiplier, shift = _word(op, _MULTIPLIER), _word(op, _SHIFT)

    def mixed(x: ir.Value) -> ir.Value:
        return op.BitwiseXor(x, op.BitShift(x, shift, direction="RIGHT"))

    spread = op.Mul(mixed(op.Mul(second, multiplier)), multiplier)
    both = op.Mul(op.BitwiseXor(op.BitwiseXor(first, multiplier), spread), multiplier)
    return mixed(op.Mul(mixed(both), multiplier))


def _as_words(op: Builder, x: ir.Value, dtype: ir.DataType) -> ir.Value:
    """Convert a vector to uint64: a string to its fingerprint, and an integer to its own bits."""
    return op.Cast(op.ours("Fingerprint", x)[0] if dtype == STRING else x, to=_WORD)


def _hashes_of_single_entries(op: Builder, marker: Marker, count: int, key: ir.Value | None) -> ir.Value:
    """Return a vector with the hash of each row, for columns of width 1, such as Keras makes."""
    first = op.flat(marker.input())
    shape, cause = op.Shape(first), marker.describe(LENGTHS_DIFFER)
    vectors = [first, *(op.checked_reshape(x, shape, cause) for x in marker.inputs[1:count])]
    words = [_as_words(op, x, marker.input_type(index)) for index, x in enumerate(vectors)]
    return reduce(partial(_fingerprint_cat, op), [key, *words] if key else words)


def _hashes_of_choices(op: Builder, marker: Marker, count: int, key: ir.Value | None) -> ir.Value:
    """Return a matrix with each row's hash of every choice of entries. The last column's entry varies fastest.

    The work is transposed: ONNX Runtime broadcasts a scalar many times slower over a last axis of length 1.
    """
    first, *others = (
        op.Transpose(op.reshape_like(_as_words(op, op.flat(x), marker.input_type(index)), x), perm=[1, 0])
        for index, x in enumerate(marker.inputs[:count])
    )
    hashes = _fingerprint_cat(op, key, first) if key else first
    hashes = checked_lengths(op, marker, hashes, [(x, 0) for x in marker.inputs[:count]])
    for column in others:
        hashes = op.Flatten(_fingerprint_cat(op, op.unsqueeze(hashes, [1]), column), axis=2)
    return op.Transpose(hashes, perm=[1, 0])


def _cross_buckets(op: Builder, marker: Marker, count: int, key: ir.Value | None, buckets: int) -> ir.Value:
    """Return a matrix with the buckets of the cross of the first `count` inputs."""
    if not marker.attribute("hashed_output", 1):
        raise UnprovenError("only a hashed cross can be converted")
    if not count or marker.attribute("sparse_types") or set(marker.attribute("input_order", "")) - {"D"}:
        raise UnprovenError("its columns must all be dense")
    is_narrow = all(x.shape and x.shape[-1] == 1 for x in marker.inputs[:count])
    hashes = (_hashes_of_single_entries if is_narrow else _hashes_of_choices)(op, marker, count, key)
    result = op.Cast(op.Mod(hashes, _word(op, buckets if buckets > 0 else 2**63 - 1)), to=INT64)
    return op.column(result) if is_narrow else result


def _keyed_cross_buckets(op: Builder, marker: Marker) -> ir.Value:
    key = _word(op, marker.attribute("hash_key"))
    return _cross_buckets(op, marker, len(marker.inputs), key, marker.attribute("num_buckets"))


def _as_sparse(op: Builder, matrix: ir.Value) -> Outputs:
    shape = op.Shape(matrix)
    indices = op.Transpose(op.NonZero(op.Expand(True, shape)), perm=[1, 0])
    # TensorFlow gives the width of the widest row, which is 0 without rows.
    return indices, op.flat(matrix), op.Mul(shape, op.Sign(op.Gather(shape, 0)))


@translates("SparseCross", opset=_XOR_FROM, becomes=_BECOMES)
def sparse(op: Builder, marker: Marker) -> Outputs:
    return _as_sparse(op, _keyed_cross_buckets(op, marker))


@translates("SparseCrossHashed", opset=_XOR_FROM, becomes=_BECOMES)
def sparse_without_key(op: Builder, marker: Marker) -> Outputs:
    count = len(marker.node.inputs) - 3
    buckets, is_strong = marker.constant(count), marker.constant(count + 1)
    if buckets is None or is_strong is None or is_strong:
        raise UnprovenError("its num_buckets must be a constant, and its strong_hash false")
    return _as_sparse(op, _cross_buckets(op, marker, count, None, int(buckets)))


@translates("RaggedCross", opset=_XOR_FROM, becomes=_BECOMES)
def ragged(op: Builder, marker: Marker) -> Outputs:
    matrix = _keyed_cross_buckets(op, marker)
    rows, width = (op.Gather(op.Shape(matrix), axis) for axis in (0, 1))
    splits = op.Mul(op.arange(op.Add(rows, 1)), width)
    return op.flat(matrix), op.Cast(splits, to=marker.output_type(1))


def _is_of_a_cross(node: Any) -> bool:
    """Return whether a SparseToDense node reads the indices, shape and values of one cross of dense columns."""
    cross = node.inputs[0]
    is_dense = tensorflow_type(cross) in _SPARSE_CROSSES and not cross.get_attr_value("sparse_types")
    return is_dense and node.input[:3] == [cross.output[index] for index in (0, 2, 1)]


@translates(
    "SparseToDense", when=Condition("of a cross of dense columns", _is_of_a_cross), stage=Stage.BEFORE_REWRITERS
)
def to_dense(op: Builder, marker: Marker) -> Outputs:
    """Reshape the values, since a cross of dense columns has one at every position, in order."""
    return [op.reshape(marker.input(2), marker.input(1))]
