"""Infers the types and shapes of one node's outputs, by its schema."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
import onnx_ir as ir
from onnx import defs, helper, numpy_helper

from onnx_ops.graph.analysis.facts import constant_of, facts_of, fixed_integers, made_by, operand, static_size
from onnx_ops.graph.editing.proto_types import type_and_shape, type_proto
from onnx_ops.graph.editing.walking import ML_DOMAIN

_MAX_RANK = 64  # A chain of Unsqueeze nodes would otherwise take quadratic time.


class InvalidNodeError(Exception):
    """The node's schema refuses it. The message says why."""


@dataclass(frozen=True)
class Form:
    """A type and a shape, as far as they are known. A length is a number or None, never a name."""

    type: ir.TypeProtocol | None = None
    shape: tuple[int | None, ...] | None = None

    @classmethod
    def of(cls, value_type: ir.TypeProtocol | None, shape: ir.ShapeProtocol | None) -> "Form":
        if shape is None or len(shape) > _MAX_RANK:
            return cls(value_type)
        return cls(value_type, tuple(each if isinstance(each, int) and each >= 0 else None for each in shape.dims))

    def without_lengths(self) -> "Form":
        return Form(self.type, None if self.shape is None else (None,) * len(self.shape))

    def refined_by(self, other: "Form") -> "Form":
        """Return what holds of a value that has both forms: their meet."""
        if self.shape is None or other.shape is None or len(self.shape) != len(other.shape):
            return Form(self.type or other.type, other.shape if self.shape is None else self.shape)
        lengths = (b if a is None else a for a, b in zip(self.shape, other.shape, strict=True))
        return Form(self.type or other.type, tuple(lengths))

    def shared_with(self, other: "Form") -> "Form":
        """Return what holds of a value that has either form: their join."""
        shared_type = self.type if self.type == other.type else None
        if self.shape is None or other.shape is None or len(self.shape) != len(other.shape):
            return Form(shared_type)
        return Form(shared_type, tuple(a if a == b else None for a, b in zip(self.shape, other.shape, strict=True)))


def form_of(value: ir.Value | None) -> Form:
    return Form() if value is None else Form.of(value.type, value.shape)


def _known_data(value: ir.Value) -> onnx.TensorProto | None:
    """Return the value's elements for onnx's inference, if they are few and known."""
    if (array := constant_of(value)) is not None:
        return numpy_helper.from_array(array) if array.dtype.kind in "if" else None
    items, shape = fixed_integers(value), value.shape
    if items is None or value.dtype is None or shape is None or not shape.is_static():
        return None
    return numpy_helper.from_array(np.array(items, value.dtype.numpy()).reshape(shape.numpy()))


def _with_target_shape(node: ir.Node, form: Form) -> Form:
    """Refine the form of a Reshape, Expand or ConstantOfShape by the known entries of its target shape.

    onnx reads a shape that is an input only if all of it is constant.
    """
    if not made_by(node.outputs[0], "Reshape", "Expand", "ConstantOfShape") or not node.inputs:
        return form
    target = operand(node, len(node.inputs) - 1)
    match form_of(target).shape:
        case (int(count),) if count <= _MAX_RANK and (len(node.inputs) == 2 or node.op_type == "ConstantOfShape"):
            items = facts_of(target).integers or [None] * count
        case _:
            return form
    lengths = [item.constant if item is not None and not item.terms and item.constant > 0 else None for item in items]
    if node.op_type == "Expand":
        if (own := form_of(operand(node)).shape) is None:
            return form
        lengths = [1] * (len(own) - count) + lengths
        padded = (1,) * (count - len(own)) + own
        lengths = [
            new if old == 1 else old if new in (1, None) else new for old, new in zip(padded, lengths, strict=True)
        ]
    if form.shape is not None and len(form.shape) == len(lengths):
        lengths = [new if old is None else old for old, new in zip(form.shape, lengths, strict=True)]
    return Form(form.type, tuple(lengths))


def _of_ml_op(node: ir.Node) -> Form | None:
    """Return the form of a result of ai.onnx.ml for which onnx infers less than ONNX Runtime always gives."""
    if made_by(node.outputs[0], "Scaler", "Normalizer", "Imputer", domain=ML_DOMAIN) and node.inputs:
        x = form_of(node.inputs[0])
        return Form(x.type if node.op_type == "Imputer" else ir.TensorType(ir.DataType.FLOAT), x.shape or None)
    if made_by(node.outputs[0], "ArrayFeatureExtractor", domain=ML_DOMAIN) and len(node.inputs) == 2:
        x, count = form_of(node.inputs[0]), static_size(node.inputs[1]) if node.inputs[1] else None
        return Form(x.type, (*x.shape[:-1], count)) if x.shape and len(x.shape) > 1 else None
    return None


def _as_function(
    schema: defs.OpSchema, node: onnx.NodeProto, version: int, input_types: Sequence[onnx.TypeProto]
) -> onnx.FunctionProto:
    """Return a function of the node alone, or its op's body if that depends on the node: onnx would not make that."""
    if not schema.has_context_dependent_function:  # type: ignore[attr-defined]
        imports = [helper.make_opsetid(node.domain, version)]
        return helper.make_function("", "", list(filter(None, node.input)), node.output, [node], imports)
    messages = node.SerializeToString(), [each.SerializeToString() for each in input_types]
    body = onnx.FunctionProto()
    body.ParseFromString(schema.get_context_dependent_function(*messages))  # type: ignore[attr-defined]
    return body


def _forms_as_function(
    schema: defs.OpSchema, node: onnx.NodeProto, version: int, input_types: Sequence[onnx.TypeProto]
) -> Sequence[Form]:
    """Infer an op that has no inference of its own. onnx then goes by its function body or its type constraints."""
    function = _as_function(schema, node, version, input_types)
    found = onnx.shape_inference.infer_function_output_types(function, input_types, node.attribute)
    return [Form.of(*type_and_shape(each)) for each in found]


def output_forms(
    node: ir.Node, schema: defs.OpSchema, attributes: Mapping[str, ir.Attr], version: int
) -> Sequence[Form]:
    """Return the forms of the node's outputs, or raise InvalidNodeError.

    `attributes` are the node's own, with those that a function's caller sets filled in.
    """
    if node.outputs and (form := _of_ml_op(node)):
        return [form]
    inputs = {f"in{index}": value for index, value in enumerate(node.inputs) if value is not None}
    outputs = [f"out{index}" for index in range(len(node.outputs))]
    input_names = ["" if value is None else f"in{index}" for index, value in enumerate(node.inputs)]
    proto = onnx.NodeProto(op_type=node.op_type, domain=node.domain, input=input_names, output=outputs)
    try:
        for name, attribute in attributes.items():
            ir.serde.serialize_attribute_into(added := proto.attribute.add(), attribute)
            added.name = name
        input_types = {name: type_proto(value) for name, value in inputs.items()}
        if not schema.has_type_and_shape_inference_function:
            return _forms_as_function(schema, proto, version, list(input_types.values()))
        found = onnx.shape_inference.infer_node_outputs(
            schema,
            proto,
            input_types,
            {name: data for name, value in inputs.items() if (data := _known_data(value)) is not None},
            opset_imports=[helper.make_opsetid(node.domain, version)],
        )
        forms = [Form.of(*type_and_shape(found.get(name, onnx.TypeProto()))) for name in outputs]
        return [_with_target_shape(node, forms[0]), *forms[1:]] if forms else []
    except Exception as error:  # onnx raises whichever Python type is nearest to the C++ one.
        raise InvalidNodeError(str(error)) from None
