"""Exposes our operators as an opset that onnxscript functions can call."""

from typing import Any

import onnxscript
from onnxscript import evaluator, values

from onnx_ops.arrays.intake import as_operand
from onnx_ops.arrays.kernels import run_kernel
from onnx_ops.arrays.operands import Array, with_common_type
from onnx_ops.domain import DOMAIN, OPERATORS, OPSET_VERSION, Operator


def _run(operator: Operator, inputs: list[Any], attributes: dict[str, Any]) -> list[Array]:
    if unknown := attributes.keys() - {attribute.name for attribute in operator.attributes}:
        raise TypeError(f"{operator.name}: has no attribute {min(unknown)!r}")
    arrays = with_common_type(operator.name, [as_operand(operator.name, value) for value in inputs])
    outputs, _ = run_kernel(operator.name, arrays, [True] * len(operator.outputs), **attributes)
    return [outputs[index] for index in range(len(outputs))]


class _Op(values.Op):
    def __call__(self, *inputs: Any, **attributes: Any) -> Any:
        """Run the kernel directly in eager mode, where onnxscript would start a session that lacks our library."""
        if not isinstance(evaluator.default(), evaluator.ORTEvaluator):
            return super().__call__(*inputs, **attributes)
        tensor = onnxscript.tensor.Tensor
        outputs = _run(OPERATORS[self.name], [x.value if isinstance(x, tensor) else x for x in inputs], attributes)
        return tuple(map(tensor, outputs)) if len(outputs) > 1 else tensor(outputs[0])


class _Opset(values.Opset):
    def __getattr__(self, name: str) -> values.Op:
        if name not in OPERATORS:
            raise AttributeError(f"onnx-ops has no operator '{name}'")
        return _Op(self, name)


opset = _Opset(DOMAIN, OPSET_VERSION)
