"""Functions that ONNX lacks, in forms that keep a small relative error where the result is small."""

from typing import Any

from onnx_ops.graph.building import special_functions as special
from onnx_ops.graph.building.builder import DOUBLE, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import NOT_OF_FLOAT32, Condition, of_types, translates, type_of

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@translates("Log", when=NOT_OF_FLOAT32)
def log(op: Builder, marker: Marker) -> Outputs:
    """Use Log in the input's own type. tf2onnx casts float64 to float32, and refuses float16."""
    return [op.Log(marker.input())]


@translates("Log1p", opset=9)
def log1p(op: Builder, marker: Marker) -> Outputs:
    return [op.cast(special.log1p(op, special.widened(op, marker.input())), marker.output_type())]


@translates("Expm1")
def expm1(op: Builder, marker: Marker) -> Outputs:
    return [op.cast(special.expm1(op, special.widened(op, marker.input())), marker.output_type())]


@translates("Softplus", when=of_types("float64", DOUBLE), opset=9)
def softplus(op: Builder, marker: Marker) -> Outputs:
    return [special.softplus(op, marker.input())]


@translates("Selu", when=of_types("float64", DOUBLE), opset=9)
def selu(op: Builder, marker: Marker) -> Outputs:
    """Write out the formula, since ONNX's Selu holds its two constants in float32."""
    x = marker.input()
    return [op.Mul(op.Where(op.Less(x, 0), op.Mul(op.Sub(op.Exp(x), 1), _SELU_ALPHA), x), _SELU_SCALE)]


@translates("Xdivy", "Xlogy", "Xlog1py", opset=11)
def zero_where_x_is(op: Builder, marker: Marker) -> Outputs:
    x, y = (special.widened(op, each) for each in marker.inputs)
    if marker.op_type == "Xdivy":
        result = op.Div(x, y)
    else:
        result = op.Mul(x, op.Log(y) if marker.op_type == "Xlogy" else special.log1p(op, y))
    return [op.cast(op.Where(op.Equal(x, 0), 0, result), marker.output_type())]


@translates("Atan2", opset=11)
def atan2(op: Builder, marker: Marker) -> Outputs:
    return [special.atan2(op, *marker.inputs)]


def _unscaled(node: Any, index: int) -> str:
    """Return the tensor that an input of a tf2onnx node is a constant multiple of."""
    while (source := node.inputs[index]).type in ("Mul", "RealDiv", "Neg"):
        variables = [position for position, each in enumerate(source.inputs) if not each.is_const()]
        if len(variables) != 1 or (source.type == "RealDiv" and variables != [0]):
            break
        node, index = source, variables[0]
    return str(node.input[index])


def _is_in_a_gelu(node: Any) -> bool:
    readers = node.graph.find_output_consumers(node.output[0])
    return all(
        each.type == "Mul" and _unscaled(node, 0) in (_unscaled(each, 0), _unscaled(each, 1)) for each in readers
    )


_IN_A_GELU = Condition("in a GELU, not of float64", lambda node: type_of(node) != DOUBLE and _is_in_a_gelu(node))


@translates("Erfc", when=_IN_A_GELU, opset=9, becomes="`1 - Erf`")
def erfc_of_gelu(op: Builder, marker: Marker) -> Outputs:
    """Use the cheaper `1 - Erf`. An activation is added to others, so only its absolute error counts."""
    return [op.Sub(1, op.Erf(marker.input()))]


@translates("Erfc", opset=9, becomes="a polynomial")
def erfc(op: Builder, marker: Marker) -> Outputs:
    return [op.cast(special.erfc(op, marker.input()), marker.output_type())]
