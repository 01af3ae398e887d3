"""The types and shapes of a node's outputs."""

import reprlib
import secrets
from collections.abc import Mapping

import onnx
from onnx import AttributeProto, TensorProto, TensorShapeProto, helper, numpy_helper

from onnx_ops.domain import Attribute, AttributeValue, Operator, type_name
from onnx_ops.schemas.shapes import Length, NodeError, Shape, output_shapes

__all__ = [
    "ATTRIBUTE_TYPES",
    "InputTypes",
    "NodeError",
    "attribute_value",
    "constant_length",
    "output_types",
    "shape_of",
]

# By position. An optional input that is left out has no entry, and an input of which nothing is known has None.
InputTypes = Mapping[int, onnx.TypeProto | None]

ATTRIBUTE_TYPES = {int: AttributeProto.INT, str: AttributeProto.STRING, tuple: AttributeProto.INTS}


def attribute_value(attribute: Attribute, proto: AttributeProto | None) -> AttributeValue | None:
    """Return an attribute's value, or its default if the node omits it. Raise NodeError if it is not allowed."""
    if proto is None:
        if attribute.required:
            raise NodeError(f"attribute '{attribute.name}' is missing, but is not optional")
        return attribute.default
    if proto.type != ATTRIBUTE_TYPES[attribute.kind]:
        expected = AttributeProto.AttributeType.Name(ATTRIBUTE_TYPES[attribute.kind])
        found = AttributeProto.AttributeType.Name(proto.type)
        raise NodeError(f"attribute '{attribute.name}' must have type {expected}, but has type {found}")
    by_kind: dict[type, AttributeValue] = {
        int: proto.i,
        str: proto.s.decode(errors="replace"),
        tuple: tuple(proto.ints),
    }
    value = by_kind[attribute.kind]
    if not attribute.allows(value):
        raise NodeError(f"attribute '{attribute.name}' must be {attribute.expected}, but is {reprlib.repr(value)}")
    return value


def _length(dimension: TensorShapeProto.Dimension) -> Length:
    if dimension.HasField("dim_value"):
        return dimension.dim_value if dimension.dim_value >= 0 else None
    return dimension.dim_param or None


def shape_of(value_type: onnx.TypeProto | None) -> Shape:
    if value_type is None or not value_type.tensor_type.HasField("shape"):
        return None
    return [_length(dimension) for dimension in value_type.tensor_type.shape.dim]


def constant_length(tensor: TensorProto | None) -> int | None:
    """Return the value of a constant length input, or None if it is not one int64 that the model itself holds."""
    if tensor is None or tensor.data_type != TensorProto.INT64 or any(length != 1 for length in tensor.dims):
        return None
    is_whole = len(tensor.raw_data) == 8 if tensor.HasField("raw_data") else len(tensor.int64_data) == 1
    if not is_whole or tensor.data_location == TensorProto.EXTERNAL:
        return None
    return int(numpy_helper.to_array(tensor).item())


def _element_type(operator: Operator, input_types: InputTypes) -> int:
    """Check the inputs' types, and return the type T that they share, or UNDEFINED if none is known."""
    types = []
    for index, value in input_types.items():
        port = operator.input_port(index)
        if value is None or not value.WhichOneof("value"):
            continue
        if not value.HasField("tensor_type"):
            raise NodeError("the inputs must be tensors")
        found = value.tensor_type.elem_type
        if found and port.types and found not in port.types:
            expected = " or ".join(map(type_name, port.types))
            raise NodeError(f"{port.name} must have type {expected}, but has type {type_name(found)}")
        if found and not port.types and found not in types:
            types.append(found)
    if len(types) > 1:
        names = [operator.input_port(index).name for index in input_types if not operator.input_port(index).types]
        subject = "the inputs" if len(names) == len(input_types) else " and ".join(names)
        raise NodeError(f"{subject} must have one type, but have {' and '.join(map(type_name, types))}")
    if types and types[0] not in operator.types:
        raise NodeError(f"the input cannot have type {type_name(types[0])}")
    return types[0] if types else TensorProto.UNDEFINED


def _new_symbol() -> str:
    """Equal symbols promise equal lengths. A random name can't clash, even with one that another process has added."""
    return f"length_{secrets.token_hex(8)}"


def output_types(
    operator: Operator,
    input_types: InputTypes,
    attributes: Mapping[str, AttributeProto],
    output_count: int,
    length: Length = None,
) -> list[onnx.TypeProto]:
    """Return the types and shapes of a node's outputs. Raise NodeError if the node can't be valid.

    `length` is the value of the op's length input, if that is known.
    """
    element_type = _element_type(operator, input_types)
    values = {each.name: attribute_value(each, attributes.get(each.name)) for each in operator.attributes}
    if refusal := operator.refusal(element_type, input_types, values):
        raise NodeError(refusal)
    inputs = {index: shape_of(value) for index, value in input_types.items()}
    shapes = output_shapes(operator, inputs, values, length, _new_symbol if output_count > 1 else lambda: None)
    return [
        helper.make_tensor_type_proto(port.output_type(element_type), shape)
        for port, shape in zip(operator.outputs[:output_count], shapes, strict=False)
    ]
