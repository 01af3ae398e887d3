"""Finds the lookup tables that a graph reads, and gives their contents."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from onnx_ops.arrays.operands import Array
from onnx_ops.tensorflow.loading.graph_defs import ancestors, node_of

_CREATORS = ("HashTableV2", "MutableHashTableV2")
_INITIALIZERS = ("InitializeTableV2", "InitializeTableFromTextFileV2", "LookupTableImportV2")


@dataclass(frozen=True)
class Table:
    """A lookup table, whose keys and values `export(key_type, value_type)` returns. Only its readers know the types."""

    node_name: str
    size: int
    export: Callable[[tf.DType, tf.DType], tuple[Array, Array]]


def _live_table(node_name: str, handle: Any) -> Iterator[Table]:
    """Yield the table behind a resource handle of this process, or nothing unless it is an initialised table."""

    def export(key_type: tf.DType, value_type: tf.DType) -> tuple[Array, Array]:
        keys, values = tf.raw_ops.LookupTableExportV2(table_handle=handle, Tkeys=key_type, Tvalues=value_type)
        return keys.numpy(), values.numpy()

    try:
        size = int(tf.raw_ops.LookupTableSizeV2(table_handle=handle))
    except tf.errors.OpError:
        return
    yield Table(node_name, size, export)


def tables_of_function(concrete: Any, frozen: Any) -> list[Table]:
    """Return the tables that the function captures or, as in a SavedModel of TensorFlow 1, opens by name."""
    unfrozen = {node.name for node in frozen.node if node.op == "Placeholder"}
    handles = {inner.op.name: outer for outer, inner in concrete.graph.captures if inner.op.name in unfrozen}
    for node in frozen.node:
        if node.op in _CREATORS and node.attr["shared_name"].s:
            handles[node.name] = getattr(tf.raw_ops, node.op)(
                container=node.attr["container"].s,
                shared_name=node.attr["shared_name"].s,
                key_dtype=node.attr["key_dtype"].type,
                value_dtype=node.attr["value_dtype"].type,
            )
    return [table for name, handle in handles.items() for table in _live_table(name, handle)]


def table_initializers(graph_def: Any) -> dict[str, str]:
    """Map the name of each static table's node to the name of the node that fills it."""
    static = {node.name for node in graph_def.node if node.op == "HashTableV2"}
    return {node.input[0]: node.name for node in graph_def.node if node.op in _INITIALIZERS and node.input[0] in static}


def tables_of_graph(graph_def: Any, frozen: Any, weights: Mapping[str, Array]) -> list[Table]:
    """Return the tables that `frozen` still reads, by running their initializers in the unpruned `graph_def`."""
    needed = {node.name for node in frozen.node if node.op in _CREATORS}
    initializers = table_initializers(graph_def)
    tables: list[Table] = []
    if needed.isdisjoint(initializers):
        return tables
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        for name in sorted(needed.intersection(initializers)):
            sources = ancestors(graph_def, [initializers[name]], through_control=True)
            session.run(initializers[name], {key: x for key, x in weights.items() if node_of(key) in sources})
            creator = graph.get_operation_by_name(name)
            types = {"Tkeys": creator.get_attr("key_dtype"), "Tvalues": creator.get_attr("value_dtype")}
            keys, values = session.run(tf.raw_ops.LookupTableExportV2(table_handle=creator.outputs[0], **types))
            tables.append(_fixed_table(name, keys, values))
    return tables


def _fixed_table(node_name: str, keys: Array, values: Array) -> Table:
    return Table(node_name, len(keys), lambda _key_type, _value_type: (keys, values))
