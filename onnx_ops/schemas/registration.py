"""The table of operators as onnx's OpSchemas."""

import atexit
import importlib
from contextlib import suppress
from functools import partial

import onnx
from onnx import AttributeProto, helper
from onnx.defs import OpSchema
from onnx.shape_inference import InferenceContext, InferenceError

from onnx_ops.domain import DOMAIN, OPERATORS, OPSET_VERSION, Attribute, Operator, Port, type_name
from onnx_ops.schemas.inference import ATTRIBUTE_TYPES, InputTypes, NodeError, constant_length, output_types
from onnx_ops.schemas.shapes import Length


def _input_types(operator: Operator, context: InferenceContext) -> InputTypes:
    """Return the types of the inputs that the node is taken to have.

    onnx doesn't tell an input that is left out from one of unknown type. No valid node is refused if a gather input is
    then taken to be there, and any other optional input to be left out.
    """
    types = {index: context.get_input_type(index) for index in range(context.get_num_inputs())}
    gather = operator.input_index(operator.gather_input)
    return {
        index: each
        for index, each in types.items()
        if each is not None or index == gather or operator.input_port(index).arity != "optional"
    }


def _given_length(operator: Operator, context: InferenceContext) -> Length:
    """Return the value of the op's length input, if it is a constant or onnx has traced it to a shape."""
    if (index := operator.input_index(operator.length_input)) < 0:
        return None
    with suppress(RuntimeError):  # onnx 1.21 can't pass on what it has traced.
        if (traced := context.get_symbolic_input(index)) is not None and len(traced.dim) == 1:
            return traced.dim[0].dim_value if traced.dim[0].HasField("dim_value") else traced.dim[0].dim_param or None
    return constant_length(context.get_input_data(index))


def _infer(operator: Operator, context: InferenceContext) -> None:
    found = {attribute.name: context.get_attribute(attribute.name) for attribute in operator.attributes}
    attributes = {name: proto for name, proto in found.items() if proto is not None}
    try:
        if context.get_num_inputs() < operator.least_inputs:
            raise NodeError("an input is missing")
        input_types, length = _input_types(operator, context), _given_length(operator, context)
        inferred = output_types(operator, input_types, attributes, context.get_num_outputs(), length)
    except NodeError as error:
        raise InferenceError(f"{operator.name}: {error}") from None
    for index, output_type in enumerate(inferred):
        if output_type.tensor_type.elem_type:
            context.set_output_type(index, output_type)


def _tensor_types(element_types: tuple[int, ...]) -> list[str]:
    return [f"tensor({type_name(each)})" for each in element_types]


def _type_text(port: Port) -> str:
    """Return a port's only type, or the name of its type constraint. A choice of its own types binds no other port."""
    if len(port.types) == 1:
        return _tensor_types(port.types)[0]
    return f"T_{port.name}" if port.types else "T"


def _type_constraints(operator: Operator) -> list[tuple[str, list[str], str]]:
    free = [port for port in operator.inputs if len(port.types) > 1]
    return [
        ("T", _tensor_types(operator.types), "The type of the data."),
        *((_type_text(port), _tensor_types(port.types), f"The type of `{port.name}`.") for port in free),
    ]


def _parameter(port: Port) -> OpSchema.FormalParameter:
    options = OpSchema.FormalParameterOption
    option = {"single": options.Single, "optional": options.Optional, "variadic": options.Variadic}[port.arity]
    return OpSchema.FormalParameter(port.name, _type_text(port), port.doc, param_option=option)


def _schema_attribute(attribute: Attribute) -> OpSchema.Attribute:
    if attribute.default is None:
        kind = getattr(OpSchema.AttrType, AttributeProto.AttributeType.Name(ATTRIBUTE_TYPES[attribute.kind]))
        return OpSchema.Attribute(attribute.name, kind, attribute.doc, required=attribute.required)
    return OpSchema.Attribute(attribute.name, helper.make_attribute(attribute.name, attribute.default), attribute.doc)


def register_schemas() -> None:
    # onnx.reference fails to import once two domains have an op of the same name, as our Unique and TopK do.
    importlib.import_module("onnx.reference")
    for operator in OPERATORS.values():
        if onnx.defs.has(operator.name, DOMAIN):
            continue
        schema = OpSchema(
            operator.name,
            DOMAIN,
            OPSET_VERSION,
            operator.doc,
            inputs=[_parameter(port) for port in operator.inputs],
            outputs=[_parameter(port) for port in operator.outputs],
            type_constraints=_type_constraints(operator),
            attributes=[_schema_attribute(attribute) for attribute in operator.attributes],
        )
        schema.set_type_and_shape_inference_function(partial(_infer, operator))
        onnx.defs.register_schema(schema)
        # Before 1.23, onnx frees a Python inference function after the interpreter is gone, and crashes.
        atexit.register(onnx.defs.deregister_schema, operator.name, OPSET_VERSION, DOMAIN)
