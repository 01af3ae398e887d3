"""Runs a node in another type where ONNX Runtime has no kernel for its own, without changing any result.

The lists are for ONNX Runtime 1.22, so that a model doesn't depend on the version that was installed to convert it.
"""

import onnx_ir as ir
from onnx import defs

from onnx_ops.graph.analysis.facts import operand
from onnx_ops.graph.building.builder import BOOL, FLOAT, INT32, INT64, LOWEST, Builder
from onnx_ops.graph.building.tape import type_parameter
from onnx_ops.graph.editing.walking import schema_of
from onnx_ops.graph.rules.rule import Outputs, Rule

_UINT32, _UINT64 = ir.DataType.UINT32, ir.DataType.UINT64
_NARROW_INTEGERS = (ir.DataType.INT8, ir.DataType.UINT8, ir.DataType.INT16, ir.DataType.UINT16)

_ORDERING = ("ReduceMax", "ReduceMin", "ArgMax", "ArgMin", "TopK")
_WITHOUT_UNSIGNED = (*_ORDERING, "ReduceSum", "ReduceProd", "CumSum", "Neg", "Pow", "Einsum", "Where", "Range")
_WITHOUT_NARROW = (
    *_WITHOUT_UNSIGNED,
    *("Add", "Sub", "Mul", "Div", "Mod", "MatMul", "Max", "Min", "Clip", "Pad"),
    *("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"),
)
# The only ones with kernels for bfloat16, apart from those that have subgraphs.
_MOVING = (
    *("Cast", "Identity", "Shape", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Concat", "Split"),
    *("Slice", "Gather", "GatherND", "GatherElements", "Compress", "If", "Loop", "Scan"),
)


def _working_type(op_type: str, dtype: ir.DataType | None) -> ir.DataType | None:
    """Return the type to run the op in, or None if its own will do."""
    # The kernel of Sign for float16 loses a NaN.
    if dtype == ir.DataType.BFLOAT16 or (dtype, op_type) == (ir.DataType.FLOAT16, "Sign"):
        return FLOAT
    if op_type == "Trilu" and dtype is not None and dtype.is_integer() and dtype != INT64:
        return INT64
    if (dtype in _NARROW_INTEGERS or (dtype == BOOL and op_type != "Equal")) and op_type in _WITHOUT_NARROW:
        return INT32
    return INT64 if dtype in (_UINT32, _UINT64) and op_type in _WITHOUT_UNSIGNED else None


def _widen(op: Builder, node: ir.Node) -> Outputs | None:
    """Run a node in a type that has a kernel.

        Op(x)  ->  Cast<type of x>(Op(Cast<wide>(x)))

    It applies where `_working_type` gives a type. An op that orders uint64 gets them with the top bit flipped.
    """
    first = 1 if node.op_type == "Where" else 0
    dtype = operand(node, first).dtype if node.inputs else None
    wide, schema = _working_type(node.op_type, dtype), schema_of(node, op.opset)
    if dtype is None or wide is None or schema is None:
        return None
    # With its top bit flipped, a uint64 has the same order as an int64.
    flips = dtype == _UINT64 and node.op_type in _ORDERING

    def widened(x: ir.Value) -> ir.Value:
        return op.Add(op.Cast(x, to=wide), LOWEST) if flips else op.Cast(x, to=wide)

    def narrowed(y: ir.Value) -> ir.Value:
        if flips:
            y = op.Add(y, LOWEST)
        elif node.op_type == "ReduceMax" and dtype.is_integer():  # The maximum of nothing is the type's least value.
            y = op.maximum(y, int(dtype.min))
        elif node.op_type == "ReduceMin" and dtype.is_integer():
            y = op.minimum(y, int(dtype.max))
        return op.Cast(y, to=dtype)

    inputs = [widened(x) if x and x.dtype == dtype and index >= first else x for index, x in enumerate(node.inputs)]
    outputs = op.like(node, *inputs)
    parameter = type_parameter(schema.inputs, first)
    return [narrowed(y) if type_parameter(schema.outputs, i) == parameter else y for i, y in enumerate(outputs)]


_COMPUTING = {schema.name for schema in defs.get_all_schemas() if not schema.domain}.difference(_MOVING)
RULES = (Rule("the same op in a wider type", tuple(sorted(_COMPUTING)), _widen),)
