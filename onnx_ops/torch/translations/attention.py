"""Attention, for opsets with no node for it. A query that sees no key gives 0; the stock translation gives a mean."""

import numpy as np
import onnx_ir as ir
import torch

from onnx_ops.graph.building.builder import BOOL, DOUBLE, INT32, Builder
from onnx_ops.torch.translations.operands import Number, as_type, dtype_of, rank_of, shape_of
from onnx_ops.torch.translations.registry import Build
from onnx_ops.torch.translations.shapes import repeat_each

ATTENTION_OPSET = 23
_HEADS = -3


def _causal_mask(op: Builder, query: ir.Value, key: ir.Value) -> ir.Value:
    rows, columns = (op.arange(op.dimension(each, rank_of(each) - 2)) for each in (query, key))
    return op.at_most(columns, op.column(rows))


def _for_each_head(op: Builder, x: ir.Value, query: ir.Value) -> ir.Value:
    """Repeat the heads of `x` to match the query's. In grouped-query attention, several query heads share one."""
    if shape_of(x)[_HEADS] == shape_of(query)[_HEADS]:
        return x
    wanted, given = (op.dimension(each, rank_of(each) + _HEADS) for each in (query, x))
    return repeat_each(op, x, op.Div(wanted, given), _HEADS)


def zero_where_no_key_is_seen(op: Builder, result: ir.Value, mask: ir.Value) -> ir.Value:
    is_seen = mask if mask.dtype == BOOL else op.differs(mask, -np.inf)
    return op.Where(op.Greater(op.reduce("ReduceMax", op.Cast(is_seen, to=INT32), [-1], keepdims=True), 0), result, 0)


def attention(
    op: Builder,
    query: ir.Value,
    key: ir.Value,
    value: ir.Value,
    attn_mask: ir.Value | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: Number | None = None,
    enable_gqa: bool = False,
) -> ir.Value:
    dtype, rank = dtype_of(query), rank_of(key)
    keys, values = (_for_each_head(op, each, query) if enable_gqa else each for each in (key, value))
    if scale is None:
        scale = op.Reciprocal(op.Sqrt(op.cast(op.dimension(key, rank - 1), DOUBLE)))
    transposed = op.Transpose(keys, perm=[*range(rank - 2), rank - 1, rank - 2])
    scores = op.MatMul(op.Mul(query, as_type(op, scale, dtype)), transposed)
    if (mask := _causal_mask(op, query, key) if is_causal else attn_mask) is not None:
        is_flags = op.type_of(mask) == BOOL
        bias = op.Where(mask, op.constant(0, dtype), -np.inf) if is_flags else op.cast(mask, dtype)
        scores = op.Add(scores, bias)
    weights = op.Softmax(scores, axis=-1)
    if dropout_p:
        weights = op.Dropout(weights, op.constant(dropout_p, DOUBLE), True)
    result = op.MatMul(weights, values)
    return result if attn_mask is None else zero_where_no_key_is_seen(op, result, attn_mask)


ATTENTION_TRANSLATIONS: dict[object, Build] = {torch.ops.aten.scaled_dot_product_attention.default: attention}
