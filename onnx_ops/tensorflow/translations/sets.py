"""`tf.sets`, whose operands hold one set in each row of their last axis.

A row's number and a value's rank among all values make one int64 key, so a single pass of our ops serves
every row, and sorted keys are in TensorFlow's order.
"""

from typing import NamedTuple

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError
from onnx_ops.graph.building.builder import INT32, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.coordinates import checked_order, checked_positions, rank_in
from onnx_ops.tensorflow.translations.ragged import longest
from onnx_ops.tensorflow.translations.registry import translates

_BECOMES = "`Unique`, `IsIn` and `ListDiff`"


class _Sets(NamedTuple):
    """A batch of sets: the members, the flat index of each member's row, and the shape without its last axis."""

    values: ir.Value
    rows: ir.Value
    row_shape: ir.Value


def _safe_divide(op: Builder, numbers: ir.Value, count: ir.Value) -> ir.Value:
    """Divide by `count`. It is 0 only when there are no numbers, but ONNX Runtime would refuse it even then."""
    return op.Div(numbers, op.maximum(count, 1))


def _dense(op: Builder, marker: Marker, index: int) -> _Sets:
    x = marker.input(index)
    shape = op.Shape(x)
    rows = _safe_divide(op, op.arange(op.Size(x)), op.Gather(shape, -1))
    return _Sets(op.flat(x), rows, op.slice(shape, 0, -1))


def _sparse(op: Builder, marker: Marker, first: int) -> _Sets:
    indices, values, shape = (marker.input(first + offset) for offset in range(3))
    row_shape = op.slice(shape, 0, -1)
    positions = checked_order(op, marker, checked_positions(op, marker, indices, shape, rank_in(shape)))
    return _Sets(values, _safe_divide(op, positions, op.Gather(shape, -1)), row_shape)


def _keys(op: Builder, rows: ir.Value, values: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Return an int64 key for each member, and the sorted distinct values."""
    distinct, _, ranks = op.ours("Unique", values, outputs=3)
    return op.Add(op.Mul(rows, op.Size(distinct)), ranks), distinct


def _result_keys(op: Builder, operation: str, keys: ir.Value, first_count: ir.Value) -> ir.Value:
    """Return the sorted keys of the result. `keys` has those of both operands; `first_count` belong to the first."""
    if operation != "union":
        a = op.Slice(keys, [0], first_count)
        b = op.Slice(keys, first_count, op.Shape(keys))
        if operation == "intersection":
            keys = op.Compress(a, *op.ours("IsIn", a, b), axis=0)
        elif operation in ("a-b", "b-a"):
            [keys] = op.ours("ListDiff", *((a, b) if operation == "a-b" else (b, a)))
        else:
            raise UnprovenError(f"its set_operation '{operation}' is unknown")
    return op.ours("Unique", keys)[0]


def _set_operation(op: Builder, marker: Marker, a: _Sets, b: _Sets) -> Outputs:
    keys, distinct = _keys(op, op.join(a.rows, b.rows), op.join(a.values, b.values))
    kept = _result_keys(op, marker.attribute("set_operation").lower(), keys, op.Shape(a.values))
    rows = _safe_divide(op, kept, op.Size(distinct))
    values = op.Gather(distinct, op.Sub(kept, op.Mul(rows, op.Size(distinct))))
    _, starts, groups, counts = op.ours("Unique", rows, outputs=4, sorted=0)
    columns = op.Sub(op.arange(op.Size(rows)), op.Gather(starts, groups))
    coordinates = op.Transpose(op.NonZero(op.filled(a.row_shape, 1)), perm=[1, 0])
    indices = op.Concat(op.Gather(coordinates, rows), op.unsqueeze(columns, [1]), axis=1)
    widest = longest(op, counts)
    fits = op.all_of(op.Equal(a.row_shape, b.row_shape))
    return marker.checked(op, indices, fits, "the sets are in different shapes"), values, op.join(a.row_shape, widest)


@translates("DenseToDenseSetOperation", opset=11, becomes=_BECOMES)
def dense_with_dense(op: Builder, marker: Marker) -> Outputs:
    return _set_operation(op, marker, _dense(op, marker, 0), _dense(op, marker, 1))


@translates("DenseToSparseSetOperation", opset=11, becomes=_BECOMES)
def dense_with_sparse(op: Builder, marker: Marker) -> Outputs:
    return _set_operation(op, marker, _dense(op, marker, 0), _sparse(op, marker, 1))


@translates("SparseToSparseSetOperation", opset=11, becomes=_BECOMES)
def sparse_with_sparse(op: Builder, marker: Marker) -> Outputs:
    return _set_operation(op, marker, _sparse(op, marker, 0), _sparse(op, marker, 3))


@translates("SetSize", opset=11, becomes="`Unique`")
def size(op: Builder, marker: Marker) -> Outputs:
    sets = _sparse(op, marker, 0)
    _, firsts = op.ours("Unique", _keys(op, sets.rows, sets.values)[0], outputs=2, sorted=0)
    rows, _, _, counts = op.ours("Unique", op.Gather(sets.rows, firsts), outputs=4, sorted=0)
    sizes = op.ScatterElements(op.flat(op.filled(sets.row_shape, 0)), rows, counts)
    return [op.Cast(op.reshape(sizes, sets.row_shape), to=INT32)]
