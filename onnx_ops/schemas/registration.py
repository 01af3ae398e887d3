"""The table of operators as onnx's OpSchemas."""

import atexit
import importlib
from functools import partial

import onnx
from onnx import AttributeProto, helper
from onnx.defs import OpSchema
from onnx.shape_inference import InferenceContext, InferenceError

from onnx_ops.domain import DOMAIN, OPERATORS, OPSET_VERSION, Attribute, Operator, Port, type_name
from onnx_ops.schemas.inference import ATTRIBUTE_TYPES, NodeError, output_types


def _infer(operator: Operator, context: InferenceContext) -> None:
    input_types: list[onnx.TypeProto | None] = [context.get_input_type(i) for i in range(context.get_num_inputs())]
    found = {attribute.name: context.get_attribute(attribute.name) for attribute in operator.attributes}
    attributes = {name: proto for name, proto in found.items() if proto is not None}
    try:
        if len(input_types) < len(operator.inputs):
            raise NodeError("an input is missing")
        inferred = output_types(operator, input_types, attributes, context.get_num_outputs())
    except NodeError as error:
        raise InferenceError(f"{operator.name}: {error}") from None
    for index, output_type in enumerate(inferred):
        if output_type.tensor_type.elem_type:
            context.set_output_type(index, output_type)


def _parameter(port: Port) -> OpSchema.FormalParameter:
    options = OpSchema.FormalParameterOption
    option = {"single": options.Single, "optional": options.Optional, "variadic": options.Variadic}[port.arity]
    type_text = f"tensor({type_name(port.types[-1])})" if port.types else "T"
    return OpSchema.FormalParameter(port.name, type_text, port.doc, param_option=option)


def _schema_attribute(attribute: Attribute) -> OpSchema.Attribute:
    if attribute.default is None:
        kind = getattr(OpSchema.AttrType, AttributeProto.AttributeType.Name(ATTRIBUTE_TYPES[attribute.kind]))
        return OpSchema.Attribute(attribute.name, kind, attribute.doc, required=attribute.required)
    return OpSchema.Attribute(attribute.name, helper.make_attribute(attribute.name, attribute.default), attribute.doc)


def register_schemas() -> None:
    # onnx.reference fails to import once two domains have an op of the same name, and we are about to add a Unique.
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
            type_constraints=[("T", [f"tensor({type_name(each)})" for each in operator.types], "The inputs' type.")],
            attributes=[_schema_attribute(attribute) for attribute in operator.attributes],
        )
        schema.set_type_and_shape_inference_function(partial(_infer, operator))
        onnx.defs.register_schema(schema)
        # Before 1.23, onnx frees a Python inference function after the interpreter is gone, and crashes.
        atexit.register(onnx.defs.deregister_schema, operator.name, OPSET_VERSION, DOMAIN)
