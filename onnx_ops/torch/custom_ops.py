"""Registers each row of `domain.OPERATORS` in `torch.ops.onnx_ops`. Eagerly, an op runs its CPU kernel on any device.

An op takes the row's inputs, then its attributes, then the `return_` flags of its NumPy function. A flag that is left
out is true. A length input is a SymInt, so that a trace knows the outputs' shapes.

Saved ExportedPrograms hold calls to these ops, so a new argument needs a default that keeps their meaning.
"""

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from onnx import TensorProto, helper

import onnx_ops
from onnx_ops.arrays.options import check_type_is_allowed
from onnx_ops.domain import OPERATORS, Attribute, Operator, Port
from onnx_ops.schemas.shapes import Length, NodeError, Shape, output_shapes
from onnx_ops.torch.tensors import onnx_type, to_array, to_tensor, torch_dtype


class Arguments(NamedTuple):
    inputs: list[Any]  # None for an optional one that is left out.
    attributes: dict[str, Any]
    flags: dict[str, bool]  # One for each optional output, in their order.

    def in_order(self) -> list[Any]:
        """Return the positional arguments of an op that has no variadic input."""
        return [*self.inputs, *self.attributes.values(), *self.flags.values()]

    def wanted(self, outputs: Sequence[Any]) -> list[Any]:
        required = [True] * (len(outputs) - len(self.flags))
        return [each for each, is_wanted in zip(outputs, [*required, *self.flags.values()], strict=True) if is_wanted]


def _input_type(operator: Operator, port: Port) -> str:
    if port.name == operator.length_input:
        return "SymInt"
    return {"single": "Tensor", "optional": "Tensor?", "variadic": "Tensor[]"}[port.arity]


def _schema_type(attribute: Attribute) -> str:
    name = "bool" if attribute.choices == (0, 1) else {int: "SymInt", str: "str", tuple: "SymInt[]"}[attribute.kind]
    return name + "?" * (attribute.default is None and not attribute.required)


def _broadcast(one: Length, other: Length) -> Length:
    """Broadcast two lengths by PyTorch's rule, which records equalities and copes with data-dependent lengths."""
    return torch.broadcast_shapes([one], [other])[0]


def _new_length() -> Length:
    return torch.library.get_ctx().new_dynamic_size()


class CustomOp:
    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self._function = getattr(onnx_ops, operator.function_name)
        self._flags = [name for name in inspect.signature(self._function).parameters if name.startswith("return_")]
        self._parameters = {
            **{port.name: _input_type(operator, port) for port in operator.inputs},
            **{attribute.name: _schema_type(attribute) for attribute in operator.attributes},
            **dict.fromkeys(self._flags, "bool"),
        }
        takes = ", ".join(f"{kind} {name}{'=True' * (name in self._flags)}" for name, kind in self._parameters.items())
        gives = "Tensor[]" if len(operator.outputs) > 1 else "Tensor"
        name = f"onnx_ops::{operator.function_name}"
        torch.library.custom_op(name, self._run, mutates_args=(), schema=f"({takes}) -> {gives}").register_fake(
            self._fake
        )
        self.overload = getattr(torch.ops.onnx_ops, operator.function_name).default

    def bind(self, *positional: Any, **named: Any) -> Arguments:
        given = dict(zip(self._parameters, positional, strict=False)) | named
        groups = [given[port.name] if port.arity == "variadic" else [given[port.name]] for port in self.operator.inputs]
        return Arguments(
            [value for group in groups for value in group],
            {attribute.name: given[attribute.name] for attribute in self.operator.attributes},
            {name: given.get(name, True) for name in self._flags},
        )

    def as_result(self, outputs: list[Any]) -> Any:
        """Return the wanted outputs as the op's schema declares them: a list, or one tensor."""
        return outputs if len(self.operator.outputs) > 1 else outputs[0]

    def output_shapes(self, arguments: Arguments, batch_axes: Sequence[int | None] = ()) -> list[Shape]:
        """Return the shape of each output or, given each input's batch axis, that of one item of the batch."""
        inputs, attributes, _ = arguments
        operator, batch_axis = self.operator, dict(enumerate(batch_axes))
        shapes: dict[int, Shape] = {
            index: [n for axis, n in enumerate(getattr(x, "shape", ())) if axis != batch_axis.get(index)]
            for index, x in enumerate(inputs)
            if x is not None
        }
        length = inputs[operator.input_index(operator.length_input)] if operator.length_input else None
        try:
            if refusal := operator.refusal(TensorProto.UNDEFINED, shapes, attributes):
                raise NodeError(refusal)
            return output_shapes(operator, shapes, attributes, length, _new_length, _broadcast)
        except NodeError as error:
            raise ValueError(f"{operator.name}: {error}") from None

    def _check_type(self, arguments: Arguments) -> None:
        dtype = arguments.inputs[0].dtype
        name = str(dtype).removeprefix("torch.")
        check_type_is_allowed(self.operator.name, onnx_type(dtype), name, arguments.attributes)

    def _run(self, *positional: Any, **named: Any) -> Any:
        inputs, attributes, flags = arguments = self.bind(*positional, **named)
        self._check_type(arguments)
        arrays = [to_array(each) if torch.is_tensor(each) else each for each in inputs]
        ports = map(self.operator.input_port, range(len(arrays)))
        optional = {port.name: each for port, each in zip(ports, arrays, strict=True) if port.arity == "optional"}
        result = self._function(*arrays[: len(arrays) - len(optional)], **optional, **attributes, **flags)
        outputs = result if isinstance(result, tuple) else (result,)
        return self.as_result([to_tensor(np.asarray(output), inputs[0].device) for output in outputs])

    def _fake(self, *positional: Any, **named: Any) -> Any:
        arguments = self.bind(*positional, **named)
        first = arguments.inputs[0]
        self._check_type(arguments)
        shapes = self.output_shapes(arguments)
        # This also runs if only a later input is a meta tensor, and its result must not then look like data.
        device = "meta" if any(torch.is_tensor(x) and x.is_meta for x in arguments.inputs) else first.device
        outputs = []
        for port, shape in arguments.wanted(list(zip(self.operator.outputs, shapes, strict=True))):
            fixed = port.types and torch_dtype(helper.tensor_dtype_to_np_dtype(port.types[0]))
            outputs.append(first.new_empty(shape, dtype=fixed or first.dtype, device=device))
        return self.as_result(outputs)


CUSTOM_OPS = {name: CustomOp(operator) for name, operator in OPERATORS.items()}
