"""Lookup tables, whose contents become constants of the model."""

import numpy as np
import onnx_ir as ir
import tensorflow as tf

from onnx_ops.arrays.operands import Array
from onnx_ops.graph.analysis.facts import UnprovenError, rank_of
from onnx_ops.graph.building.builder import STRING, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import translates

_NEGATIVE_INDICES_FROM = 11
UNFILLED = "not filled yet; create it outside the function"


def _tensorflow_type(element_type: ir.DataType) -> tf.DType:
    return tf.string if element_type == STRING else tf.as_dtype(element_type.numpy())


def _contents(marker: Marker) -> tuple[Array, Array]:
    """Return the table's keys and values, sorted by key so that a table always gives the same model."""
    try:
        keys, values = marker.table().export(*map(_tensorflow_type, (marker.input_type(1), marker.output_type())))
    except tf.errors.AbortedError:
        raise UnprovenError(f"its table is {UNFILLED}") from None
    except tf.errors.OpError as error:
        raise UnprovenError(f"its table can't be read: {error.message}") from None
    if rank_of(marker.input(2)) or keys.size != len(keys) or values.size != len(values):
        raise UnprovenError("its table's keys, values and default must be scalars")
    # A DenseHashTable lists its empty key once for each free slot.
    distinct, first = np.unique(keys.ravel(), return_index=True)
    return distinct, values.ravel()[first]


def _counts_up_from(default: Array, values: Array) -> bool:
    """Return whether the values are default + 1, default + 2, ... in any order, as in most of Keras' tables."""
    return values.dtype == np.int64 and np.array_equal(np.sort(values), default + 1 + np.arange(values.size))


@translates("LookupTableFindV2", becomes="`IndexOf`, then `Gather` or `Add`")
def find(op: Builder, marker: Marker) -> Outputs:
    keys, values = _contents(marker)
    if (default := marker.constant(2)) is not None and _counts_up_from(default, values):
        [positions] = op.ours("IndexOf", marker.input(1), op.constant(keys[np.argsort(values)]))
        return [op.Add(positions, int(default) + 1)]
    [positions] = op.ours("IndexOf", marker.input(1), op.constant(keys))
    if op.opset < _NEGATIVE_INDICES_FROM:
        with_default = op.join(op.flat(marker.input(2)), op.constant(values))
        return [op.Gather(with_default, op.Add(positions, 1))]
    # A missing key has the position -1, which picks the default at the end.
    return [op.Gather(op.join(op.constant(values), op.flat(marker.input(2))), positions)]


@translates("LookupTableSizeV2", becomes="a constant")
def size(op: Builder, marker: Marker) -> Outputs:
    if not (count := marker.table().size):
        raise UnprovenError(f"its table is empty, or {UNFILLED}")
    return [op.constant(count)]
