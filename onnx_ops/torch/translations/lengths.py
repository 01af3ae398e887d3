"""Python's arithmetic on lengths that are not fixed, such as `int(0.7 * n)`. Its floats are float64.

The exporter declares each such float as a float32, so these translations need `declare_float64` to have run.
"""

import math
import operator
from collections.abc import Callable
from functools import partial

import onnx_ir as ir
import torch
from torch import fx

from onnx_ops.graph.building import arithmetic
from onnx_ops.graph.building.builder import DOUBLE, INT64, Builder
from onnx_ops.torch.translations.arithmetic import floor_divide
from onnx_ops.torch.translations.operands import Number, as_type, declared, is_float
from onnx_ops.torch.translations.registry import Build

_SCALAR_TENSOR = torch.ops.aten.scalar_tensor.default


def _common(op: Builder, *numbers: Number) -> list[ir.Value]:
    dtype = DOUBLE if any(map(is_float, numbers)) else INT64
    return [declared(as_type(op, each, dtype), dtype, []) for each in numbers]


def _by_node(op_type: str) -> Build:
    return _in_common_type(lambda op, *values: op.node(op_type, *values)[0])


def _in_common_type(build: Callable[..., ir.Value]) -> Build:
    def on_numbers(op: Builder, *numbers: Number) -> ir.Value:
        return build(op, *_common(op, *numbers))

    return on_numbers


def _rounding(op_type: str) -> Build:
    def to_integer(op: Builder, x: ir.Value, digits: int | None = None) -> ir.Value:
        if digits is not None:
            raise NotImplementedError("Python rounds to decimal digits in a way that ONNX can't")
        return op.cast(op.node(op_type, x)[0], INT64) if is_float(x) else x

    return to_integer


def _true_divide(op: Builder, x: Number, y: Number) -> ir.Value:
    return op.Div(as_type(op, x, DOUBLE), as_type(op, y, DOUBLE))


def _to_float(op: Builder, x: Number) -> ir.Value:
    return as_type(op, x, DOUBLE)


def _item(op: Builder, x: ir.Value) -> ir.Value:
    scalar = op.Reshape(x, op.constant([], INT64))
    return scalar if x.dtype == ir.DataType.BOOL else op.cast(scalar, DOUBLE if is_float(x) else INT64)


_NODES = {
    **{operator.add: "Add", operator.sub: "Sub", operator.mul: "Mul", operator.pow: "Pow"},
    **{operator.lt: "Less", operator.le: "LessOrEqual", operator.gt: "Greater", operator.ge: "GreaterOrEqual"},
    **{operator.eq: "Equal", torch.sym_max: "Max", torch.sym_min: "Min"},
}
LENGTH_TRANSLATIONS: dict[object, Build] = {
    **{target: _by_node(op_type) for target, op_type in _NODES.items()},
    operator.ne: _in_common_type(Builder.differs),
    operator.floordiv: _in_common_type(floor_divide),
    operator.mod: _in_common_type(arithmetic.floored_remainder),
    operator.truediv: _true_divide,
    torch.sym_float: _to_float,
    math.floor: _rounding("Floor"),
    math.ceil: _rounding("Ceil"),
    math.trunc: _rounding("Identity"),
    round: _rounding("Round"),
    torch.ops.aten._local_scalar_dense.default: _item,
}


def _redeclare(node: fx.Node, example: Callable[..., torch.Tensor]) -> None:
    node.meta["val"] = example(dtype=torch.float64)
    for reader in list(node.users):
        if reader.target not in (*LENGTH_TRANSLATIONS, operator.neg, operator.abs, _SCALAR_TENSOR, "output"):
            with node.graph.inserting_before(reader):
                narrow = node.graph.call_function(_SCALAR_TENSOR, (node,), {"dtype": torch.float32})
            narrow.meta = node.meta | {"val": example(dtype=torch.float32)}
            reader.replace_input_with(node, narrow)


def declare_float64(graph: fx.Graph) -> None:
    """Declare each Python float as a float64. An op on tensors still reads it as a float32, as the exporter expects."""
    for node in list(graph.nodes):
        if node.op == "call_function" and isinstance(node.meta.get("val"), torch.SymFloat):
            _redeclare(node, partial(torch.empty, (), device="meta"))
