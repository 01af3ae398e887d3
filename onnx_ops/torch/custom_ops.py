"""Registers each row of `domain.OPERATORS` in `torch.ops.onnx_ops`. Eagerly, an op runs its CPU kernel on any device.

An op takes the row's inputs, then its attributes, then the `return_` flags of its NumPy function. A flag that is left
out is true. Saved ExportedPrograms hold calls to these ops, so a new argument needs a default that keeps their meaning.
"""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from onnx import helper

from onnx_ops.arrays import functions
from onnx_ops.domain import OPERATORS, Attribute, Extent, Operator
from onnx_ops.schemas.shapes import Length, NodeError, Shape, output_shapes
from onnx_ops.torch.tensors import onnx_type, to_array, to_tensor, torch_dtype


class Arguments(NamedTuple):
    inputs: list[Any]
    attributes: dict[str, Any]
    flags: dict[str, bool]  # One for each optional output, in their order.

    def wanted(self, outputs: Sequence[Any]) -> list[Any]:
        required = [True] * (len(outputs) - len(self.flags))
        return [each for each, is_wanted in zip(outputs, [*required, *self.flags.values()], strict=True) if is_wanted]


def _schema_type(attribute: Attribute) -> str:
    name = "bool" if attribute.choices == (0, 1) else {int: "SymInt", str: "str", tuple: "SymInt[]"}[attribute.kind]
    return name + "?" * (attribute.default is None and not attribute.required)


def _broadcast(one: Length, other: Length) -> Length:
    """Broadcast two lengths by PyTorch's rule, which records equalities and copes with data-dependent lengths."""
    return torch.broadcast_shapes([one], [other])[0]


class CustomOp:
    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self._function = getattr(functions, operator.function_name)
        self._flags = [name for name in inspect.signature(self._function).parameters if name.startswith("return_")]
        self._parameters = {
            **{port.name: "Tensor[]" if port.arity == "variadic" else "Tensor" for port in operator.inputs},
            **{attribute.name: _schema_type(attribute) for attribute in operator.attributes},
            **dict.fromkeys(self._flags, "bool"),
        }
        takes = ", ".join(f"{kind} {name}{'=True' * (name in self._flags)}" for name, kind in self._parameters.items())
        gives = "Tensor[]" if self._flags else "Tensor"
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
        return outputs if self._flags else outputs[0]

    def output_shapes(self, inputs: Sequence[Shape], attributes: Mapping[str, Any]) -> list[Shape]:
        selects = any(port.extent is Extent.SELECTION for port in self.operator.outputs)
        selected = torch.library.get_ctx().new_dynamic_size() if selects else None
        try:
            return output_shapes(self.operator, dict(enumerate(inputs)), attributes, None, lambda: selected, _broadcast)
        except NodeError as error:
            raise ValueError(f"{self.operator.name}: {error}") from None

    def _check_type(self, dtype: torch.dtype) -> None:
        if onnx_type(dtype) not in self.operator.types:
            raise TypeError(f"{self.operator.name}: the input cannot have type {str(dtype).removeprefix('torch.')}")

    def _run(self, *positional: Any, **named: Any) -> Any:
        inputs, attributes, flags = self.bind(*positional, **named)
        self._check_type(inputs[0].dtype)
        result = self._function(*map(to_array, inputs), **attributes, **flags)
        outputs = result if isinstance(result, tuple) else (result,)
        return self.as_result([to_tensor(np.asarray(output), inputs[0].device) for output in outputs])

    def _fake(self, *positional: Any, **named: Any) -> Any:
        arguments = self.bind(*positional, **named)
        first = arguments.inputs[0]
        self._check_type(first.dtype)
        shapes = self.output_shapes([list(tensor.shape) for tensor in arguments.inputs], arguments.attributes)
        # This also runs if only a later input is a meta tensor, and its result must not then look like data.
        device = "meta" if any(tensor.is_meta for tensor in arguments.inputs) else first.device
        outputs = []
        for port, shape in arguments.wanted(list(zip(self.operator.outputs, shapes, strict=True))):
            fixed = port.types and torch_dtype(helper.tensor_dtype_to_np_dtype(port.types[0]))
            outputs.append(first.new_empty(shape, dtype=fixed or first.dtype, device=device))
        return self.as_result(outputs)


CUSTOM_OPS = [CustomOp(operator) for operator in OPERATORS.values()]
