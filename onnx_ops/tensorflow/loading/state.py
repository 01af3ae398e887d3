"""Drops or refuses the ops that change a variable or a table. An ONNX model keeps no state between nodes or runs."""

import re
from collections.abc import Sequence
from typing import Any

from onnx_ops.tensorflow.loading.graph_defs import ancestors, called_nodes, describe, node_of
from onnx_ops.tensorflow.loading.tables import table_initializers

_WRITES_A_TABLE = re.compile(r"(LookupTable(Insert|Remove|Import)|InitializeTable).*")
_FILLS_A_TABLE = re.compile(r"(LookupTableImport|InitializeTable).*")
_WRITES_A_VARIABLE = re.compile(
    r"(Assign|Resource(Apply|SparseApply|Scatter|StridedSliceAssign|CountUpTo)|Rng(ReadAnd)?Skip|Stateful(?!Part)).*"
    r"|Scatter(Nd)?(Add|Sub|Mul|Div|Min|Max|Update)|StridedSliceAssign|CountUpTo"
)


def _refuse(node: Any, what: str, advice: str = "") -> None:
    raise ValueError(f"cannot convert {describe(node.op, node.name)}: an ONNX model can't change a {what}{advice}")


def _variable_behind(writer: Any, nodes: dict[str, Any]) -> str:
    source = nodes[node_of(writer.input[0])]
    while source.op in ("Identity", "Enter", "Switch", "RefEnter", "RefSwitch"):
        source = nodes[node_of(source.input[0])]
    return str(source.name)


def drop_or_refuse_writes(graph_def: Any, outputs: Sequence[str]) -> None:
    """Drop each write that no output can observe, as to a counter or unread batch statistics. Refuse the others."""
    running = ancestors(graph_def, outputs, through_control=True)
    read = ancestors(graph_def, outputs, through_control=False)
    initializers = set(table_initializers(graph_def).values())
    for node in (*running.values(), *called_nodes(graph_def, running.values())):
        is_outermost = running.get(node.name) is node
        if _WRITES_A_TABLE.fullmatch(node.op) and not (is_outermost and node.name in initializers):
            _refuse(node, "table", "; create it outside the function" if _FILLS_A_TABLE.fullmatch(node.op) else "")
        elif _WRITES_A_VARIABLE.fullmatch(node.op):
            if not is_outermost or _variable_behind(node, running) in read:
                _refuse(node, "variable")
            node.op = "NoOp"
            node.input[:] = [each for each in node.input if each.startswith("^")]
            node.attr.clear()
