"""The rules for a product of all pairs with weights, which is a lookup and a pooled sum."""

from dataclasses import replace
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from onnx_ops.graph.analysis.constants import is_finite, stored_array
from onnx_ops.graph.analysis.facts import UnprovenError, attribute, operand, rank_of
from onnx_ops.graph.building.builder import DOUBLE, FLOAT, WIDE_TYPES, Builder
from onnx_ops.graph.editing.walking import ML_DOMAIN, name_of
from onnx_ops.graph.rules.pairs.contractions import PRODUCTS, Contraction, contractions_of, scaled_and_shifted
from onnx_ops.graph.rules.pairs.cost import check_gains, check_lookup_gains
from onnx_ops.graph.rules.pairs.factors import Factor
from onnx_ops.graph.rules.pairs.layout import layout_of
from onnx_ops.graph.rules.pairs.matrix import SOURCES, matrix_of
from onnx_ops.graph.rules.pairs.one_hot import Features, features_of
from onnx_ops.graph.rules.pairs.reducing import join_for, summed
from onnx_ops.graph.rules.rule import Outputs, Rule, remark_on_rounding

_NOT_FINITE = "its weights are not known to be finite constants, and a product with 0 would keep a NaN"
_FEW_SCORES, _SHORT_SUM = 8, 256
_ENCODER = f"{ML_DOMAIN}.OneHotEncoder"


def _table_rows(op: Builder, features: Features, rank: int) -> tuple[ir.Value, NDArray[Any]]:
    """Return each id's row in a table of weights, and the column of the features that each row is for, or -1 for zeros.

    `rank` is the features'. The rows have that rank too, unless there is just one id for each vector of features.
    """
    places, start = [], 0
    for block in features.sparse:
        count, width = block.columns.shape
        found = block.look_up(op, block.ids(op), start)
        found = op.Add(found, np.arange(count) * (width + 1)) if count > 1 else found
        places.append(op.unsqueeze(found, [rank - 1]) if block.bag == 0 and features.has_bags else found)
        start += count * (width + 1)
    # An id that has no key picks the zeros before its run of rows, which for the first run are the last row.
    columns = np.concatenate([np.append(run, -1) for block in features.sparse for run in block.columns])
    return op.join(*places, axis=rank - 1) if len(places) > 1 else places[0], columns


def _gathered(op: Builder, features: Features, table: ir.Value, rows: ir.Value) -> ir.Value:
    weights = op.Gather(table, rows)
    if any(block.is_strict for block in features.sparse):
        op.nodes[-1].name = "an unknown category, which a OneHotEncoder with zeros=0 refuses"
    return weights


def _pooled(op: Builder, features: Features, table: ir.Value, rows: ir.Value, rank: int, outputs: int) -> ir.Value:
    """Sum the rows of weights in each bag."""
    if not features.has_bags:
        return _gathered(op, features, table, rows)
    if (
        features.ids_in_bag is None or features.ids_in_bag * outputs >= _SHORT_SUM
    ):  # padded_bags.py takes large bags further.
        return op.reduce("ReduceSum", _gathered(op, features, table, rows), [rank - 1])
    # ONNX Runtime takes 70 ns for each sum along a middle axis, however short.
    rows = op.Transpose(rows, perm=[rank - 1, *range(rank - 1)])
    return op.reduce("ReduceSum", _gathered(op, features, table, rows), [0])


def _dense_part(op: Builder, features: Features) -> tuple[list[ir.Value], NDArray[Any]]:
    columns = [each.columns for each in features.dense]
    return [each.values(op) for each in features.dense], np.concatenate([np.zeros(0, int), *columns])


def _with_features(node: ir.Node) -> tuple[Contraction, Features] | None:
    """If the node multiplies one-hot features by a matrix or a vector, return how, and the features."""
    for each in contractions_of(node):
        extra = each.weight_axes.replace(each.summed, "")
        is_linear = each.summed == each.x_axes[-1] and len(extra) < 2 and each.output_axes == each.x_axes[:-1] + extra
        if is_linear and extra not in list(each.x_axes) and (features := features_of(each.x)):
            return each, features
    return None


def _are_finite_constants(weights: ir.Value) -> bool:
    return weights.dtype in WIDE_TYPES and stored_array(weights) is not None and is_finite(weights)


def _one_hot_product(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a product of one-hot features with constant weights.

        MatMul(Concat(OneHot(a), OneHot(b)), w)  ->  ReduceSum(Gather(w, Concat(IndexOf(a), len(a) + IndexOf(b))))

    one_hot.py has the other forms of the features. Those that are not one-hot keep a small product of their own. The
    weights must be finite, since the old product multiplies each by 0 or 1.
    """
    if (found := _with_features(node)) is None:
        return None
    each, features = found
    extra = each.weight_axes.replace(each.summed, "")
    array, rank, dtype = stored_array(each.weights), len(each.x_axes), each.weights.dtype
    if array is None or dtype is None or not _are_finite_constants(each.weights):
        if matrix_of(each.x) is None:  # Otherwise the rule for any pairs has its turn.
            raise UnprovenError(_NOT_FINITE if dtype in (FLOAT, DOUBLE) else f"its weights are {str(dtype).lower()}")
        return None
    if array.shape[each.weight_axes.index(each.summed)] != features.width:
        return None
    weights = op.reordered(each.weights, each.weight_axes, each.summed + extra)
    outputs = array.size // features.width
    padded = op.join(weights, op.zeros([1, outputs][: 1 + len(extra)], dtype))
    rows, columns = _table_rows(op, features, rank)
    table = padded if np.array_equal(columns, np.append(np.arange(features.width), -1)) else op.Gather(padded, columns)
    result = _pooled(op, features, table, rows, rank, outputs)
    if features.dense:
        values, columns = _dense_part(op, features)
        others = op.join(*values, axis=rank - 1) if len(values) > 1 else values[0]
        # The Reshape fails on batches of different lengths, as the old Concat did. Add might broadcast them.
        result = op.Add(result, op.Reshape(op.MatMul(others, op.Gather(weights, columns)), op.Shape(result)))
    result = scaled_and_shifted(op, node, result)
    check_lookup_gains(each.x, features, outputs, op.nodes, result)
    return [result]


def _linear_model(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace the one-hot features of a linear model by their share of each score.

        LinearClassifier<w>(Concat(OneHotEncoder(a), b))  ->  LinearClassifier<[I, w of b]>(Concat(w[lookup of a], b))

    The node stays, so its labels and its transform of the scores are as they were.
    """
    x = operand(node)
    if (features := features_of(x)) is None:
        return None
    is_regressor = node.op_type == "LinearRegressor"
    count = attribute(node, "targets", 1) if is_regressor else len(attribute(node, "intercepts", ()))
    weights = np.array(attribute(node, "coefficients", ()), np.float32)
    if rank_of(x) != 2 or not count or weights.size != count * features.width:
        raise UnprovenError("its input is not known to be a matrix with a column for each coefficient")
    # The scores are multiplied by the zeros of an identity matrix, so they must not even overflow.
    if not np.abs(weights, dtype=float).sum() * 2**32 < np.finfo(np.float32).max:
        raise UnprovenError(_NOT_FINITE)
    weights = weights.reshape(count, -1)
    rows, columns = _table_rows(op, features, 2)
    table = np.vstack([weights.T, np.zeros(count, np.float32)])[columns]
    if features.has_bags and features.ids_in_bag and count <= _FEW_SCORES:  # The node itself adds these up.
        scores, terms = (
            _gathered(op, features, op.constant(table.squeeze(1) if count == 1 else table), rows),
            features.ids_in_bag,
        )
        scores = scores if count == 1 else op.Flatten(scores, axis=1)
    else:
        scores, terms = _pooled(op, features, op.constant(table), rows, 2, count), 1
    values, columns = _dense_part(op, features)
    narrow = op.join(scores, *(op.cast(each, FLOAT) for each in values), axis=1) if values else scores
    check_lookup_gains(x, features, count, op.nodes, narrow, is_node_kept=True)
    coefficients = np.hstack([np.tile(np.eye(count), terms), weights[:, columns]])
    settings: dict[str, Any] = {**node.attributes, "coefficients": coefficients.ravel().tolist()}
    outputs = op.node(node.op_type, narrow, outputs=len(node.outputs), domain=ML_DOMAIN, **settings)
    op.nodes[-1].name = node.name
    return outputs


def _weighted_pairs(op: Builder, node: ir.Node, product: Contraction) -> Outputs | None:
    if (matrix := matrix_of(product.x)) is None or not matrix.selection.is_mutual:
        return None
    labels = dict(zip(product.x_axes, matrix.labels, strict=True))
    for letter in product.weight_axes:
        labels.setdefault(letter, max(labels.values()) + 1)
    weights, summed_axis = (
        Factor.of(product.weights, [labels[each] for each in product.weight_axes]),
        labels[product.summed],
    )
    # Only an Einsum may broadcast along the summed axis. The others fail unless its lengths are equal.
    own, other = weights.lengths.get(summed_axis), matrix.lengths.get(summed_axis)
    needs_check = node.op_type != "Einsum" and own != other
    if needs_check and own and other:
        weights = replace(weights, lengths={**weights.lengths, summed_axis: other})
    lengths = {
        **matrix.lengths,
        **{label: each for label, each in weights.lengths.items() if label not in matrix.lengths},
    }
    matrix = replace(matrix.times(weights), labels=list(labels.values()), lengths=lengths)
    layout = layout_of(matrix, [summed_axis], [labels[each] for each in product.output_axes])
    total = summed(join := join_for(op, layout))
    if needs_check:
        fits = op.Equal(op.dimension(product.weights, product.weight_axes.index(product.summed)), join.length)
        total = op.checked(total, fits, f"the operands of {name_of(node)!r} differ in length")
    result = scaled_and_shifted(op, node, layout.as_output(op, total))
    check_gains(layout, op.nodes, result, 1)
    return [result]


def _product(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a product of any pairs with weights, which may be fed.

    MatMul(Cast(x[:, None] == y), w)  ->  SegmentReduce(w, groups of y)[IndexOf(x, y)]
    MatMul(OneHot(ids).T, rows)       ->  SegmentReduce(rows, ids)
    """
    if (found := _with_features(node)) and _are_finite_constants(
        found[0].weights
    ):  # The rule for those has weighed it.
        return None
    return next(filter(None, (_weighted_pairs(op, node, each) for each in contractions_of(node))), None)


def _remark(node: ir.Node) -> str:
    dtype = node.outputs[-1].dtype
    return "" if dtype is not None and dtype.is_integer() else remark_on_rounding(node)


_LINEAR_MODELS = (f"{ML_DOMAIN}.LinearRegressor", f"{ML_DOMAIN}.LinearClassifier")
ONE_HOT_PRODUCT = Rule(
    "a lookup of its weights", PRODUCTS, _one_hot_product, remark=_remark, needs=("Equal", "OneHot", _ENCODER)
)
LINEAR_MODEL = Rule(
    "a lookup of its weights",
    _LINEAR_MODELS,
    _linear_model,
    remark=remark_on_rounding,
    needs=("Equal", "OneHot", _ENCODER),
)
PRODUCT = Rule("", PRODUCTS, _product, remark=_remark, needs=SOURCES)
