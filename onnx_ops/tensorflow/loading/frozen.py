"""What the loaders hand to the conversion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from onnx_ops.arrays.operands import Array
from onnx_ops.tensorflow.loading.graph_defs import node_of
from onnx_ops.tensorflow.loading.tables import Table


@dataclass(frozen=True)
class Frozen:
    """A graph without variables.

    `inputs` and `outputs` are TensorFlow's names of tensors. `renames` maps some of them to their names in ONNX.
    """

    graph_def: Any
    inputs: list[str]
    outputs: list[str]
    renames: Mapping[str, str]
    weights: Mapping[str, Array] = field(default_factory=dict)  # The graph has a Placeholder for each.
    tables: Sequence[Table] = ()

    @property
    def inputs_of_unknown_rank(self) -> list[str]:
        nodes = {node.name: node.attr for node in self.graph_def.node}
        attributes = {name: nodes[node_of(name)] for name in self.inputs}
        return [name for name, each in attributes.items() if "shape" not in each or each["shape"].shape.unknown_rank]
