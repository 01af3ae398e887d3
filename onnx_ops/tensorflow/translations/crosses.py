"""Crosses of columns: in each row, a hash or a text for every choice of one entry from each column.

The last column's entry varies fastest.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError
from onnx_ops.graph.building.builder import INT32, INT64, STRING, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker, tensorflow_type
from onnx_ops.tensorflow.adapter.stages import Stage
from onnx_ops.tensorflow.translations.coordinates import as_indices, rows_of, sparse_input
from onnx_ops.tensorflow.translations.ragged import (
    checked_splits,
    columns_of,
    longest,
    row_lengths,
    splits_of_lengths,
    splits_of_rows,
    uniform_splits,
    value_rows,
)
from onnx_ops.tensorflow.translations.registry import Condition, translates
from onnx_ops.tensorflow.translations.text_kernels import KERNELS, join_rows, text_input
from onnx_ops.tensorflow.translations.validation import LENGTHS_DIFFER, checked_lengths

_XOR_FROM = 18
_WORD = ir.DataType.UINT64
_SPARSE_CROSSES = ("SparseCross", "SparseCrossHashed")
_BECOMES = "`Fingerprint`, `SearchSorted` and standard ops"

# The constants of TensorFlow's FingerprintCat64.
_MULTIPLIER = 0xC6A4A7935BD1E995
_SHIFT = 47


class _Column(NamedTuple):
    """`source` is the index of the input with the values. A dense column has neither `splits` nor `rows`."""

    source: int
    splits: ir.Value | None = None
    rows: ir.Value | None = None


class _Rows(NamedTuple):
    """Values, the splits at which their rows start, and the row of each."""

    values: ir.Value
    splits: ir.Value
    rows: ir.Value


_Crossed = _Rows | ir.Value  # A hashed cross of dense columns is a matrix.


def _word(op: Builder, number: int) -> ir.Value:
    return op.constant(number % 2**64, _WORD)


def _mixed(op: Builder, x: ir.Value) -> ir.Value:
    return op.BitwiseXor(x, op.BitShift(x, _word(op, _SHIFT), direction="RIGHT"))


def _spread(op: Builder, second: ir.Value) -> ir.Value:
    """Do the part of FingerprintCat64 that reads only its second hash, which is cheaper before a column is repeated."""
    multiplier = _word(op, _MULTIPLIER)
    return op.BitwiseXor(op.Mul(_mixed(op, op.Mul(second, multiplier)), multiplier), multiplier)


def _combined(op: Builder, first: ir.Value, spread: ir.Value) -> ir.Value:
    """Do the rest of FingerprintCat64."""
    multiplier = _word(op, _MULTIPLIER)
    return _mixed(op, op.Mul(_mixed(op, op.Mul(op.BitwiseXor(first, spread), multiplier)), multiplier))


def _words(op: Builder, marker: Marker, columns: Sequence[_Column], key: int | None) -> list[ir.Value]:
    """Return each column as a vector of uint64. The first has the key in it, and the others are spread."""
    words = []
    for column in columns:
        x, is_text = op.as_vector(marker.input(column.source)), marker.input_type(column.source) == STRING
        if key is None and column.splits and not is_text:  # Here TensorFlow hashes an integer's lowest four bytes.
            x, is_text = op.cast(x, INT32), True
        words.append(op.Cast(op.ours("Fingerprint", x)[0] if is_text else x, to=_WORD))
    first = words[0] if key is None else _combined(op, _word(op, key), _spread(op, words[0]))
    return [first, *(_spread(op, each) for each in words[1:])]


def _dense_hashes(op: Builder, marker: Marker, matrices: Sequence[ir.Value], words: Sequence[ir.Value]) -> ir.Value:
    """Return a matrix with each row's hash of every choice of entries.

    The work is transposed: ONNX Runtime broadcasts a scalar many times slower over a last axis of length 1.
    """
    hashes, *others = (op.Transpose(op.reshape_like(*pair), perm=[1, 0]) for pair in zip(words, matrices, strict=True))
    hashes = checked_lengths(op, marker, hashes, [(x, 0) for x in matrices])
    for column in others:
        hashes = op.Flatten(_combined(op, op.unsqueeze(hashes, [1]), column), axis=2)
    return op.Transpose(hashes, perm=[1, 0])


def _buckets(op: Builder, hashes: ir.Value, count: int) -> ir.Value:
    return op.Cast(op.Mod(hashes, _word(op, count if count > 0 else 2**63 - 1)), to=INT64)


def _is_narrow(marker: Marker, column: _Column) -> bool:
    """Return whether the column is known to have one entry in each row, as most of Keras' have."""
    shape = marker.input(column.source).shape
    return column.splits is None and bool(shape and shape[-1] == 1)


def _dense_cross(op: Builder, marker: Marker, columns: Sequence[_Column], key: int | None, count: int) -> ir.Value:
    """Return a matrix with the buckets of a cross of dense columns."""
    matrices, words = [marker.input(each.source) for each in columns], _words(op, marker, columns, key)
    if not all(_is_narrow(marker, each) for each in columns):
        return _buckets(op, _dense_hashes(op, marker, matrices, words), count)
    shape, cause = op.Shape(words[0]), marker.describe(LENGTHS_DIFFER)
    others = (op.checked_reshape(x, shape, cause) for x in words[1:])
    return op.column(_buckets(op, reduce(partial(_combined, op), others, words[0]), count))


def _paired(op: Builder, a: _Rows, b: _Rows, combine: Callable[[ir.Value, ir.Value], ir.Value]) -> _Rows:
    """Combine each value of `a` with each value in the same row of `b`."""
    runs = splits_of_lengths(op, op.picked(row_lengths(op, b.splits), a.rows, 1))
    firsts = value_rows(op, runs)
    offsets = op.Sub(op.picked(b.splits, a.rows, 1), op.slice(runs, 0, -1))
    seconds = op.Add(op.positions(firsts), op.picked(offsets, firsts, 1))
    values = combine(op.GatherElements(a.values, firsts), op.GatherElements(b.values, seconds))
    return _Rows(values, op.picked(runs, a.splits, 1), op.picked(a.rows, firsts, 1))


def _ragged_cross(
    op: Builder,
    marker: Marker,
    columns: Sequence[_Column],
    vectors: Sequence[ir.Value],
    combine: Callable[[ir.Value, ir.Value], ir.Value],
) -> _Rows:
    """Cross columns of any kind, whose values are the vectors. A narrow column repeats nothing, so it is gathered."""
    splits = [each.splits or uniform_splits(op, marker.input(each.source), 1) for each in columns]
    vectors = [checked_lengths(op, marker, vectors[0], [(each, 0) for each in splits]), *vectors[1:]]
    so_far, *others = (
        _Rows(x, starts, column.rows or value_rows(op, starts))
        for column, x, starts in zip(columns, vectors, splits, strict=True)
    )
    is_narrow = _is_narrow(marker, columns[0])
    for column, other in zip(columns[1:], others, strict=True):
        if _is_narrow(marker, column):
            so_far = so_far._replace(values=combine(so_far.values, op.GatherElements(other.values, so_far.rows)))
        elif is_narrow:
            so_far = other._replace(values=combine(op.GatherElements(so_far.values, other.rows), other.values))
        else:
            so_far = _paired(op, so_far, other, combine)
        is_narrow = is_narrow and _is_narrow(marker, column)
    return so_far


def _hashed_cross(op: Builder, marker: Marker, columns: Sequence[_Column], key: int | None, count: int) -> _Crossed:
    if not any(each.splits for each in columns):
        return _dense_cross(op, marker, columns, key, count)
    crossed = _ragged_cross(op, marker, columns, _words(op, marker, columns, key), partial(_combined, op))
    return crossed._replace(values=_buckets(op, crossed.values, count))


def _joined_cross(op: Builder, marker: Marker, columns: Sequence[_Column], separator: str) -> _Rows:
    def joined(*pair: ir.Value) -> ir.Value:
        return join_rows(op, op.join(*map(op.column, pair), axis=1), separator)

    texts = [op.flat(op.cast(text_input(op, marker, each.source), STRING)) for each in columns]
    return _ragged_cross(op, marker, columns, texts, joined)


def _cross_by_attributes(op: Builder, marker: Marker, columns: Sequence[_Column]) -> _Crossed:
    if not marker.attribute("hashed_output"):
        return _joined_cross(op, marker, columns, "_X_")
    return _hashed_cross(op, marker, columns, marker.attribute("hash_key"), marker.attribute("num_buckets"))


def _sparse_columns(op: Builder, marker: Marker, first: int, count: int) -> list[_Column]:
    """Return the columns of the `3 * count` inputs from `first` on: all indices, all values and then all shapes."""
    columns = []
    for index in range(first, first + count):
        indices, _, shape = sparse_input(op, marker, index, count)
        rows, batch = rows_of(op, indices), op.Gather(shape, 0)
        splits = splits_of_rows(op, rows, batch)
        op.nodes[-1].name = marker.describe("the rows of a sparse column must ascend")
        columns.append(_Column(index + count, checked_splits(op, marker, splits, rows), rows))
    return columns


def _ragged_column(op: Builder, marker: Marker, values: int, splits: int) -> _Column:
    given = checked_splits(op, marker, op.cast(marker.input(splits), INT64), marker.input(values))
    return _Column(
        values, marker.checked(op, given, op.none_negative(row_lengths(op, given)), "its splits must ascend")
    )


def _sparse_and_dense(op: Builder, marker: Marker, settings: int) -> list[_Column]:
    """Return the columns of a cross that gives a sparse tensor. Its last so many inputs are no columns."""
    count = len(marker.attribute("sparse_types", ()))
    return [*_sparse_columns(op, marker, 0, count), *map(_Column, range(3 * count, len(marker.inputs) - settings))]


def _as_sparse(op: Builder, crossed: _Crossed) -> Outputs:
    """Return a cross as a sparse tensor. Its width is that of its longest row, which is 0 without rows."""
    if isinstance(crossed, _Rows):
        values, splits, rows = crossed
        shape = op.join(op.Sub(op.Shape(splits), 1), longest(op, row_lengths(op, splits)))
        return as_indices(op, rows, columns_of(op, splits, rows)), values, shape
    shape = op.Shape(crossed)
    indices = op.Transpose(op.NonZero(op.Expand(True, shape)), perm=[1, 0])
    return indices, op.flat(crossed), op.Mul(shape, op.Sign(op.Gather(shape, 0)))


@translates("SparseCross", opset=_XOR_FROM, becomes=_BECOMES)
def sparse(op: Builder, marker: Marker) -> Outputs:
    return _as_sparse(op, _cross_by_attributes(op, marker, _sparse_and_dense(op, marker, 0)))


@translates("SparseCrossV2", opset=11, becomes=f"`SearchSorted` and {KERNELS}")
def sparse_of_texts(op: Builder, marker: Marker) -> Outputs:
    if (separator := marker.constant(len(marker.inputs) - 1)) is None:
        raise UnprovenError("its separator must be a constant")
    return _as_sparse(op, _joined_cross(op, marker, _sparse_and_dense(op, marker, 1), separator.item().decode()))


@translates("SparseCrossHashed", opset=_XOR_FROM, becomes=_BECOMES)
def sparse_without_key(op: Builder, marker: Marker) -> Outputs:
    inputs = len(marker.node.inputs) - 3
    count, is_strong = marker.constant(inputs), marker.constant(inputs + 1)
    if count is None or is_strong is None or is_strong:
        raise UnprovenError("its num_buckets must be a constant, and its strong_hash false")
    return _as_sparse(op, _hashed_cross(op, marker, _sparse_and_dense(op, marker, 3), None, int(count)))


@translates("RaggedCross", opset=_XOR_FROM, becomes=_BECOMES)
def ragged(op: Builder, marker: Marker) -> Outputs:
    order = marker.attribute("input_order")
    ragged, sparse = order.count("R"), order.count("S")
    kinds = {
        "R": (_ragged_column(op, marker, index, ragged + index) for index in range(ragged)),
        "S": iter(_sparse_columns(op, marker, 2 * ragged, sparse)),
        "D": map(_Column, range(2 * ragged + 3 * sparse, len(marker.inputs))),
    }
    crossed = _cross_by_attributes(op, marker, [next(kinds[kind]) for kind in order])
    values, splits = crossed[:2] if isinstance(crossed, _Rows) else (op.flat(crossed), uniform_splits(op, crossed, 1))
    return values, op.cast(splits, marker.output_type(1))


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
