"""Products, bands and diagonals of matrices."""

from typing import Any

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import rank_of
from onnx_ops.graph.building.builder import FLOAT, INT32, INT64, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import Condition, translates, type_of, value_of


def _transpose_matrices(op: Builder, x: ir.Value) -> ir.Value:
    if (rank := rank_of(x)) is None:
        return op.Einsum(x, equation="...ij->...ji")
    return op.Transpose(x, perm=[*range(rank - 2), rank - 1, rank - 2])


def _is_unusual_product(node: Any) -> bool:
    types = [type_of(node, 0), type_of(node, 1), *node.output_dtypes]
    is_quantized = {*types[:2]} <= {ir.DataType.INT8, ir.DataType.UINT8} and types[2] == INT32
    if is_quantized and not any(node.get_attr_value(name) for name in ("adj_x", "adj_y")):
        return False
    return types != [FLOAT] * 3 or None in map(node.graph.get_rank, node.input)


@translates(
    *("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"),
    when=Condition("not of float32, or of unknown rank", _is_unusual_product),
)
def product(op: Builder, marker: Marker) -> Outputs:
    flags = ("transpose_a", "transpose_b") if marker.op_type == "MatMul" else ("adj_x", "adj_y")
    a, b = (
        _transpose_matrices(op, x) if marker.attribute(flag) else x
        for x, flag in zip(marker.inputs, flags, strict=True)
    )
    return [op.MatMul(op.cast(a, marker.output_type()), op.cast(b, marker.output_type()))]


def _offsets(op: Builder, rows: ir.Value, columns: ir.Value) -> ir.Value:
    """Return the matrix whose element (i, j) is j - i."""
    return op.Sub(op.arange(columns), op.column(op.arange(rows)))


def _zero(op: Builder, marker: Marker) -> ir.Value:
    return op.zeros(np.zeros(0, np.int64), marker.output_type())


@translates("MatrixBandPart", opset=11)
def band(op: Builder, marker: Marker) -> Outputs:
    """Select the band with Where. tf2onnx multiplies by a mask, which turns an attention mask's infinities into NaN."""
    x, (below, above) = marker.input(), (op.cast(marker.input(index), INT64) for index in (1, 2))
    rows, columns = op.dimension(x, -2), op.dimension(x, -1)
    offsets = _offsets(op, rows, columns)
    offsets = marker.checked(op, offsets, op.And(op.at_most(below, rows), op.at_most(above, columns)), "it is too wide")
    is_too_low = op.And(op.Greater(below, -1), op.Less(offsets, op.Neg(below)))
    is_too_high = op.And(op.Greater(above, -1), op.Less(above, offsets))
    return [op.Where(op.Not(op.Or(is_too_low, is_too_high)), x, _zero(op, marker))]


def _is_of_the_main_diagonal(node: Any) -> bool:
    """Return whether the inputs after the tensors pick diagonal 0 and, for a MatrixDiag, the default lengths."""
    settings = [value_of(each) for each in node.inputs[2 if "Set" in node.type else 1 :]]
    expected = [0] if "Set" in node.type or "Part" in node.type else [0, -1, -1]
    return all(given is not None and np.all(given == each) for given, each in zip(settings, expected, strict=False))


_MAIN_DIAGONAL = Condition("of the main diagonal", _is_of_the_main_diagonal)


@translates("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3", when=_MAIN_DIAGONAL, opset=11)
def diagonal_matrix(op: Builder, marker: Marker) -> Outputs:
    x, size = marker.input(), op.dimension(marker.input(), -1)
    filler = _zero(op, marker) if marker.op_type == "MatrixDiag" else marker.input(4)
    return [op.Where(op.Equal(_offsets(op, size, size), 0), op.unsqueeze(x, [-1]), filler)]


@translates("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3", when=_MAIN_DIAGONAL, opset=11)
def set_diagonal(op: Builder, marker: Marker) -> Outputs:
    x, diagonal = marker.input(0), marker.input(1)
    rows, columns = op.dimension(x, -2), op.dimension(x, -1)
    fits = op.all_of(
        op.Equal(op.Shape(diagonal), op.join(op.slice(op.Shape(x), 0, -2), op.flat(op.minimum(rows, columns))))
    )
    rest = op.zeros(op.shape_with(diagonal, -1, op.flat(op.Sub(rows, op.minimum(rows, columns)))), marker.output_type())
    for_each_row = op.join(marker.checked(op, diagonal, fits, "the diagonal has another shape"), rest, axis=-1)
    return [op.Where(op.Equal(_offsets(op, rows, columns), 0), op.unsqueeze(for_each_row, [-1]), x)]


@translates("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3", when=_MAIN_DIAGONAL, opset=11)
def diagonal_part(op: Builder, marker: Marker) -> Outputs:
    x = marker.input()
    rows, columns = op.dimension(x, -2), op.dimension(x, -1)
    flat = op.reshape(x, op.join(op.slice(op.Shape(x), 0, -2), op.flat(op.Mul(rows, columns))))
    return [op.Gather(flat, op.Mul(op.arange(op.minimum(rows, columns)), op.Add(columns, 1)), axis=-1)]
