"""Exposes our operators as an opset that onnxscript functions can call."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnxscript import evaluator, values
from onnxscript._internal import param_manipulation
from onnxscript.tensor import Tensor

from onnx_ops.arrays.intake import as_operand
from onnx_ops.arrays.kernels import run_kernel
from onnx_ops.arrays.operands import Array, element_type, with_common_type
from onnx_ops.arrays.options import check_type_is_allowed
from onnx_ops.arrays.positions import as_positions
from onnx_ops.domain import DOMAIN, OPERATORS, OPSET_VERSION, Operator


def _as_arrays(operator: Operator, inputs: Mapping[int, Any]) -> dict[int, Array]:
    """Convert the inputs, by position: each that has types of its own alone, and the others to one type."""
    ports = {index: operator.input_port(index) for index in inputs}
    shared = {index: as_operand(operator.name, inputs[index]) for index, port in ports.items() if not port.types}
    arrays = dict(zip(shared, with_common_type(operator.name, list(shared.values())), strict=True))
    for index, port in ports.items():
        if port.types:
            positions = as_positions(operator.name, port.name, inputs[index])
            arrays[index] = positions if element_type(positions.dtype) in port.types else positions.astype(np.int64)
    return arrays


def _by_position(
    operator: Operator, positional: Sequence[Any], named: Mapping[str, Any], left_out: Any
) -> tuple[list[Any], dict[str, Any]]:
    """Return a call's inputs in their order, with `left_out` in each gap, and its other named arguments."""
    names = [port.name for port in operator.inputs[len(positional) :]]
    while names and names[-1] not in named:
        names.pop()
    inputs = [*positional, *(named.get(name, left_out) for name in names)]
    return inputs, {name: value for name, value in named.items() if name not in names}


def _run(operator: Operator, positional: Sequence[Any], named: Mapping[str, Any]) -> list[Array]:
    given, attributes = _by_position(operator, positional, named, None)
    if unknown := attributes.keys() - {attribute.name for attribute in operator.attributes}:
        raise TypeError(f"{operator.name}: has no attribute {min(unknown)!r}")
    inputs = {index: x.value if isinstance(x, Tensor) else x for index, x in enumerate(given) if x is not None}
    if missing := [
        port.name for index, port in enumerate(operator.inputs[: operator.least_inputs]) if index not in inputs
    ]:
        raise TypeError(f"{operator.name}: its input {missing[0]!r} is missing, but is not optional")
    converted = _as_arrays(operator, inputs)
    check_type_is_allowed(operator.name, element_type(converted[0].dtype), converted[0].dtype, attributes)
    arrays = [converted.get(index) for index in range(max(converted) + 1)]
    outputs, _ = run_kernel(operator.name, arrays, [True] * len(operator.outputs), **attributes)
    return [outputs[index] for index in range(len(outputs))]


class _Op(values.Op):
    def __call__(self, *inputs: Any, **attributes: Any) -> Any:
        """Run the kernel directly in eager mode, where onnxscript would start a session that lacks our library."""
        if not isinstance(evaluator.default(), evaluator.ORTEvaluator):
            return super().__call__(*inputs, **attributes)
        outputs = _run(OPERATORS[self.name], inputs, attributes)
        return tuple(map(Tensor, outputs)) if len(outputs) > 1 else Tensor(outputs[0])


class _Opset(values.Opset):
    def __getattr__(self, name: str) -> values.Op:
        if name not in OPERATORS:
            raise AttributeError(f"onnx-ops has no operator '{name}'")
        return _Op(self, name)


_separate = param_manipulation.separate_input_attributes_from_arguments


def _separate_with_gaps(signature: Any, positional: Any, named: Any, *others: Any, **options: Any) -> Any:
    """Keep the places of our ops' inputs in a script. onnxscript would move a named one up past those left out."""
    if signature.domain == DOMAIN and signature.name in OPERATORS:
        positional, named = _by_position(OPERATORS[signature.name], positional, named, ast.Constant(None))
    return _separate(signature, positional, named, *others, **options)


param_manipulation.separate_input_attributes_from_arguments = _separate_with_gaps  # type: ignore[assignment]
opset = _Opset(DOMAIN, OPSET_VERSION)
