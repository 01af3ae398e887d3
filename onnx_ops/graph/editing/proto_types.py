"""Carries the types that onnx-ir has no class for, such as maps, through a rewrite.

While a model is in onnx-ir's form, a value of such a type has none, and keeps the type's message in its metadata.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import onnx_ir as ir
from onnx import GraphProto, ModelProto, NodeProto, TypeProto, ValueInfoProto

_KEY = "onnx_ops.type"


@dataclass(frozen=True)
class ProtoType:
    """Stands for a type that onnx-ir lacks, during inference."""

    message: bytes
    denotation = None
    dtype = None


def _survives(proto: TypeProto) -> bool:
    """Whether onnx-ir reads the type, and writes it back the same."""
    match proto.WhichOneof("value"):
        case "tensor_type" | "sparse_tensor_type" as kind:
            return bool(getattr(proto, kind).elem_type)
        case "sequence_type" | "optional_type" as kind:
            return _survives(getattr(proto, kind).elem_type)
    return False


def type_and_shape(proto: TypeProto) -> tuple[ir.TypeProtocol | None, ir.Shape | None]:
    if _survives(proto):
        return ir.serde.deserialize_type_proto_for_type(proto), ir.serde.deserialize_type_proto_for_shape(proto)
    is_another_kind = proto.WhichOneof("value") not in (None, "tensor_type")
    return ProtoType(proto.SerializeToString()) if is_another_kind else None, None  # type: ignore[return-value]


def type_proto(value: ir.Value) -> TypeProto:
    proto = TypeProto()
    if isinstance(value.type, ProtoType):
        proto.ParseFromString(value.type.message)
    elif value.type is not None:
        ir.serde.serialize_type_into(proto, value.type)
        if value.shape is not None:
            ir.serde.serialize_shape_into(proto, value.shape)
    return proto


def type_set_aside(value: ir.Value) -> ir.TypeProtocol | None:
    """Return the type that `set_types_aside` moved into the value's metadata, if any."""
    text = value.metadata_props.get(_KEY)
    return None if text is None else type_and_shape(TypeProto.FromString(bytes.fromhex(text)))[0]


def _in_subgraphs(nodes: Iterable[NodeProto]) -> Iterator[ValueInfoProto]:
    for node in nodes:
        for attribute in node.attribute:
            for graph in (attribute.g,) if attribute.HasField("g") else attribute.graphs:
                yield from _in_graph(graph)


def _in_graph(graph: GraphProto) -> Iterator[ValueInfoProto]:
    yield from (*graph.input, *graph.output, *graph.value_info)
    yield from _in_subgraphs(graph.node)


def _declarations(model: ModelProto) -> Iterator[ValueInfoProto]:
    yield from _in_graph(model.graph)
    for function in model.functions:
        yield from function.value_info
        yield from _in_subgraphs(function.node)


def set_types_aside(model: ModelProto) -> None:
    """Move each type that onnx-ir would lose into its value's metadata."""
    for value in _declarations(model):
        if value.type.WhichOneof("value") and not _survives(value.type):
            value.metadata_props.add(key=_KEY, value=value.type.SerializeToString().hex())
            value.ClearField("type")


def put_types_back(model: ModelProto) -> None:
    for value in _declarations(model):
        for index, entry in enumerate(value.metadata_props):
            if entry.key == _KEY:
                value.type.ParseFromString(bytes.fromhex(entry.value))
                del value.metadata_props[index]
                break
