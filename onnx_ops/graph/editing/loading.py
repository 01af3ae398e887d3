"""Turns a ModelProto into onnx-ir's form and back, or refuses one that would not come back the same."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx_ir as ir
from onnx import GraphProto, ModelProto, NodeProto

from onnx_ops.domain import NUMERIC_OR_BOOL
from onnx_ops.errors import root_cause
from onnx_ops.graph.editing.proto_types import put_types_back, set_types_aside
from onnx_ops.graph.editing.walking import nodes_of, scopes
from onnx_ops.version import record_version

MAPPED_KEY = "onnx_ops.mapped"  # In the `meta` of an external initializer: its data, as a tensor.


def _check_nodes(
    nodes: Sequence[NodeProto], given: Iterable[str], outputs: Iterable[str], enclosing: list[set[str]]
) -> None:
    """Raise ValueError for a name that is undefined or defined twice, or for a sparse constant."""
    defined = set(given)
    for name in (name for node in nodes for name in node.output if name):
        if name in defined:
            raise ValueError(f"the model defines {name!r} twice in one graph")
        defined.add(name)
    for name in outputs:
        if name not in defined:
            raise ValueError(f"nothing in its own graph defines the output {name!r}")
    visible = [defined, *enclosing]
    for node in nodes:
        for name in node.input:
            if name and not any(name in names for names in visible):
                raise ValueError(f"the model reads {name!r}, which nothing defines")
        for attribute in node.attribute:
            if attribute.HasField("sparse_tensor") or attribute.sparse_tensors:
                raise ValueError("the model has sparse constants, which a rewrite would lose")
            for graph in (attribute.g,) if attribute.HasField("g") else attribute.graphs:
                _check_graph(graph, visible)


def _check_graph(graph: GraphProto, enclosing: list[set[str]]) -> None:
    if graph.sparse_initializer:
        raise ValueError("the model has sparse initializers, which a rewrite would lose")
    given = [value.name for value in graph.input] + [tensor.name for tensor in graph.initializer]
    _check_nodes(graph.node, given, (value.name for value in graph.output), enclosing)


def _is_in_order(scope: ir.Graph) -> bool:
    earlier: set[ir.Node | None] = {None}
    for node in nodes_of(scope):
        if any(value is not None and value.producer() not in earlier for value in node.inputs):
            return False
        earlier.add(node)
    return True


def to_editable(model: ModelProto) -> ir.Model:
    """Return a copy in onnx-ir's form, sorted topologically: ONNX Runtime takes nodes in any order."""
    if not isinstance(model, ModelProto):
        raise TypeError(f"the model must be an onnx.ModelProto, not {type(model).__name__}; read files with onnx.load")
    if model.training_info:
        raise ValueError("the model has training information, which a rewrite would lose")
    _check_graph(model.graph, [])
    for function in model.functions:
        _check_nodes(function.node, function.input, function.output, [])
    # onnx-ir renames the tensors of the message that it is made from.
    set_types_aside(model := copy.deepcopy(model))
    try:
        editable = ir.serde.deserialize_model(model)
    except ir.serde.SerdeError as error:
        raise ValueError(f"the model is malformed: {str(root_cause(error))!r}") from None
    for scope in scopes(editable):
        if not _is_in_order(scope):
            scope.sort()
    return editable


def map_external_data(editable: ir.Model, files: Mapping[str, Path]) -> None:
    """Let the rules read the external initializers, given the file at each location. Only what they read is loaded."""
    mapped = {location: np.memmap(file, mode="r") for location, file in files.items() if file.stat().st_size}
    for value in (value for graph in editable.graphs() for value in graph.initializers.values()):
        tensor = value.const_value
        if isinstance(tensor, ir.ExternalTensor) and tensor.dtype in NUMERIC_OR_BOOL and str(tensor.location) in mapped:
            data = mapped[str(tensor.location)][tensor.offset or 0 :][: tensor.nbytes]
            value.meta[MAPPED_KEY] = ir.Tensor(
                np.asarray(data).view(tensor.dtype.numpy()).reshape(tensor.shape.numpy())
            )


def from_editable(editable: ir.Model) -> ModelProto:
    """Return the ModelProto of a model that `to_editable` made, with a record of the version that rewrote it."""
    record_version(editable.metadata_props)
    put_types_back(model := ir.serde.serialize_model(editable))
    return model
