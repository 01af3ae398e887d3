"""Makes names that clash with no other. onnx-ir links values by identity, but a saved model links them by name."""

from collections import Counter
from collections.abc import Iterable, Sequence

import onnx_ir as ir

from onnx_ops.graph.editing.walking import nodes_of, scopes, subgraphs_of, values_defined_in


class Names:
    def __init__(self, model: ir.Model) -> None:
        self._taken: set[str | None] = set()
        self._suffixes: Counter[str] = Counter()
        for scope in scopes(model):
            nodes = nodes_of(scope)
            self._taken.update(node.name for node in nodes)
            for graph in (scope, *(graph for node in nodes for graph in subgraphs_of(node))):
                self._taken.update(value.name for value in values_defined_in(graph))

    def fresh(self, stem: str | None) -> str:
        name = stem = stem or "onnx_ops"
        while name in self._taken:
            name = f"{stem}_{self._suffixes[stem]}"
            self._suffixes[stem] += 1
        self._taken.add(name)
        return name

    def give_to(self, new_nodes: Iterable[ir.Node]) -> None:
        """Give fresh names to the nodes and all that they define. An omitted output keeps its empty name."""
        for node in nodes_of(new_nodes):
            node.name = self.fresh(node.name)
            values = list(node.outputs)
            for graph in subgraphs_of(node):
                values += dict.fromkeys((*graph.inputs, *graph.initializers.values()))
            for value in values:
                if value.name != "":
                    value.name = self.fresh(value.name)

    def unshadow(self, graph: ir.Graph, enclosing: Sequence[set[str | None]] = ()) -> None:
        """Rename each value of a subgraph that hides an outer one, which a new node may have to read."""
        values = list(values_defined_in(graph))
        for value in values:
            if value.name and any(value.name in names for names in enclosing):
                value.name = self.fresh(value.name)
        visible = [*enclosing, {value.name for value in values}]
        for node in graph:
            for subgraph in subgraphs_of(node):
                self.unshadow(subgraph, visible)
