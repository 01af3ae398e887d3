"""Finds the lookup tables that a graph reads, and gives their contents."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import tensorflow as tf

from onnx_ops.arrays.operands import Array
from onnx_ops.tensorflow.loading.graph_defs import node_of, pruned
from onnx_ops.tensorflow.loading.sessions import evaluate, start_session

_CREATORS = ("HashTableV2", "MutableHashTableV2")
_INITIALIZERS = ("InitializeTableV2", "InitializeTableFromTextFileV2", "LookupTableImportV2")


@dataclass(frozen=True)
class Table:
    """A lookup table, whose keys and values `export(key_type, value_type)` returns. Only its readers know the types."""

    node_name: str
    size: int
    export: Callable[[tf.DType, tf.DType], tuple[Array, Array]]


def _live_table(node_name: str, handle: Callable[[], Any], session: Any) -> Iterator[Table]:
    """Yield the table behind a resource handle, or nothing unless it is an initialised table."""

    def export(key_type: tf.DType, value_type: tf.DType) -> tuple[Array, Array]:
        types = {"Tkeys": key_type, "Tvalues": value_type}
        keys, values = evaluate(session, lambda: tf.raw_ops.LookupTableExportV2(table_handle=handle(), **types))
        return keys, values

    try:
        size = int(evaluate(session, lambda: tf.raw_ops.LookupTableSizeV2(table_handle=handle())))
    except tf.errors.OpError:
        return
    yield Table(node_name, size, export)


def _opened_by_name(creator: Any) -> Any:
    return getattr(tf.raw_ops, creator.op)(
        container=creator.attr["container"].s,
        shared_name=creator.attr["shared_name"].s,
        key_dtype=creator.attr["key_dtype"].type,
        value_dtype=creator.attr["value_dtype"].type,
    )


def _gives_a_handle(node: Any) -> bool:
    return "Table" in node.op or (node.op == "Placeholder" and node.attr["dtype"].type == tf.resource)


def tables_behind(handles: Mapping[str, Any], session: Any) -> list[Table]:
    """Return the table of each handle, by its node's name. They are in the session or, for None, eager."""
    return [table for name in handles for table in _live_table(name, partial(handles.get, name), session)]


def live_tables(frozen: Any, captures: Mapping[str, Any], session: Any) -> list[Table]:
    """Return the tables that the graph captures or opens by name."""
    handles = {
        node.name: captures[node.name] for node in frozen.node if node.name in captures and _gives_a_handle(node)
    }
    tables = tables_behind(handles, session)
    for node in frozen.node:
        if node.name not in handles and node.op in _CREATORS and node.attr["shared_name"].s:
            tables += _live_table(node.name, partial(_opened_by_name, node), session)
    return tables


def table_initializers(graph_def: Any) -> dict[str, str]:
    """Map the name of each static table's node to the name of the node that fills it."""
    static = {node.name for node in graph_def.node if node.op == "HashTableV2"}
    return {node.input[0]: node.name for node in graph_def.node if node.op in _INITIALIZERS and node.input[0] in static}


def start_with_tables(graph_def: Any, reader: Any, weights: Mapping[str, Array]) -> tuple[Any, dict[str, Any]]:
    """Return a session with the tables that the GraphDef `reader` has, and their handles by their nodes' names.

    Their initializers are in the unpruned `graph_def`.
    """
    needed = {node.name for node in reader.node}
    initializers = {table: each for table, each in table_initializers(graph_def).items() if table in needed}
    filling = pruned(graph_def, initializers.values())
    session, sources = start_session(filling), {node.name for node in filling.node}
    if initializers:
        session.run(list(initializers.values()), {key: x for key, x in weights.items() if node_of(key) in sources})
    return session, {name: session.graph.get_operation_by_name(name).outputs[0] for name in initializers}
