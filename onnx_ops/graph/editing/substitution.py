"""Replaces nodes by new ones, and removes the nodes that become dead."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import onnx_ir as ir

from onnx_ops.domain import DOMAIN, OPERATORS, OPSET_VERSION
from onnx_ops.graph.editing.links import few_readers, is_read, set_inputs, set_outputs
from onnx_ops.graph.editing.names import Names
from onnx_ops.graph.editing.walking import nodes_of, opset_of, scopes


def drop_unread_outputs(node: ir.Node) -> None:
    """Omit the node's unread optional outputs: one that has a name is computed, even if nothing reads it."""
    for value in node.outputs[1:]:
        if not is_read(value):
            value.name = ""
    # onnx-ir logs a warning for each nameless output in a function.
    while len(node.outputs) > 1 and node.outputs[-1].name == "":
        set_outputs(node, node.outputs[:-1])


class Editor:
    """Replaces nodes. Whatever it isn't asked to replace stays as it is, unless it becomes unread.

    Use it in a `with` block: the model is whole again at the end of it.
    """

    def __init__(self, model: ir.Model) -> None:
        self._model = model
        self._names = Names(model)
        self._removed: set[ir.Node] = set()
        self._within_removed: set[ir.Node] = set()  # Those, and the nodes of their subgraphs.
        self._made: list[ir.Node] = []
        self._first_read: dict[ir.Node, int] = {}
        # A model and its functions must import one version.
        self._our_version = max(opset_of(scope, DOMAIN) for scope in scopes(model)) or OPSET_VERSION

    def __enter__(self) -> "Editor":
        return self

    def __exit__(self, *_: object) -> None:
        if not self._removed:
            return
        for node in self._made:
            drop_unread_outputs(node)
        # Each call of `remove` goes through all of the graph's outputs.
        by_graph: dict[ir.Graph, list[ir.Node]] = defaultdict(list)
        for node in self._removed:
            assert node.graph is not None
            by_graph[node.graph].append(node)
        for graph, nodes in by_graph.items():
            graph.remove(nodes)
        for scope in scopes(self._model):
            self._names.unshadow(scope)

    def has_removed(self, node: ir.Node) -> bool:
        return node in self._within_removed

    def replace(
        self,
        scope: ir.Graph,
        node: ir.Node,
        new_nodes: Sequence[ir.Node],
        new_outputs: Iterable[ir.Value | None],
    ) -> list[ir.Node]:
        """Have new nodes compute the node's outputs, and return those of them that are needed.

        `new_outputs` has a value for each of the node's outputs, or None for an unread one. The old values keep their
        names and their readers, and only change their producer.
        """
        assert node.graph is not None
        added = list(new_nodes)
        unclaimed = {value for new_node in added for value in new_node.outputs}
        successors: dict[ir.Value, ir.Value] = {}
        for old, new in zip(node.outputs, new_outputs, strict=False):
            if new is None or not is_read(old):
                continue
            if new not in unclaimed:
                added.append(ir.node("Identity", [new]))
            claimed = new if new in unclaimed else added[-1].outputs[0]
            unclaimed.discard(claimed)
            successors[claimed] = old
        self._names.give_to(added)
        for new_node in nodes_of(added):
            new_node.metadata_props.update(node.metadata_props | new_node.metadata_props)
            set_inputs(new_node, [None if value is None else successors.get(value, value) for value in new_node.inputs])
            set_outputs(new_node, [successors.get(value, value) for value in new_node.outputs])
            if new_node.domain == DOMAIN and new_node.op_type in OPERATORS:
                self._made.append(new_node)
                scope.opset_imports.setdefault(DOMAIN, self._our_version)
                self._model.opset_imports.setdefault(DOMAIN, self._our_version)
        node.graph.insert_after(node, added)
        set_outputs(node, ())
        self._remove_unread([node, *added])
        return [new_node for new_node in added if new_node not in self._removed]

    def _remove_unread(self, candidates: list[ir.Node]) -> None:
        while candidates:
            node = candidates.pop()
            if node in self._within_removed or self._is_needed(node):
                continue
            self._removed.add(node)
            inner = nodes_of([node])
            self._within_removed.update(inner)
            inputs = {value for each in inner for value in each.inputs if value is not None}
            for each in inner:
                set_inputs(each, ())
            for value in inputs:
                if is_read(value):
                    # An exporter may leave an Identity that nothing reads, for which a runtime still makes the value.
                    candidates += [each for each in few_readers(value) if each.op_type == "Identity"]
                    continue
                if (producer := value.producer()) is not None:
                    candidates.append(producer)
                elif value.is_initializer() and not value.is_graph_input() and value.graph is not None and value.name:
                    del value.graph.initializers[value.name]

    def _is_needed(self, node: ir.Node) -> bool:
        """Whether an output of the node is read."""
        # The output that was found to be read last time is tried first, or a wide Split would cost its width each time.
        outputs, start = node.outputs, self._first_read.get(node, 0)
        for index in range(start, start + len(outputs)):
            if is_read(outputs[index % len(outputs)]):
                self._first_read[node] = index % len(outputs)
                return True
        return False
