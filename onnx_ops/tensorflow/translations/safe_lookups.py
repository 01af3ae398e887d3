"""Shortens `safe_embedding_lookup_sparse`, which every embedding column and linear model is made of.

It reshapes its ids to the shape that they have, gives each empty row an entry, pools, and then sets those rows to zero.
SegmentReduce gives zero for an empty row by itself. Any other form is translated op by op.
"""

from typing import Any, NamedTuple

from onnx_ops.graph.building.builder import SHORT_FLOATS, Builder
from onnx_ops.graph.building.segments import pool
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker, tensorflow_type
from onnx_ops.tensorflow.adapter.stages import Stage
from onnx_ops.tensorflow.translations.coordinates import rows_of
from onnx_ops.tensorflow.translations.matching import Tensor, constants_of, element, input_of
from onnx_ops.tensorflow.translations.registry import Condition, translates

_FILLS = ("SparseFillEmptyRows", "RaggedFillEmptyRows")
_COMBINERS = {"SparseSegmentSum": "sum", "SparseSegmentMean": "mean", "SparseSegmentSqrtN": "sqrtn"}


def _is_element(x: Tensor, vector: Tensor, position: int) -> bool:
    """Return whether a scalar is that element of the vector."""
    ways = [("GatherV2", [position, 0])], [element(position)], [("Prod", [[0]]), ("Slice", [[position], [1]])]
    return any(x.behind(*steps) == vector.uncast() for steps in ways)


def _keeps_its_shape(reshape: Any) -> bool:
    """Return whether a SparseReshape of a matrix asks for its own number of rows, and its own width or -1."""
    shape, target = input_of(reshape, 1), input_of(reshape, 2).uncast().made_by("Pack")
    if shape.shape != [2] or not target or len(target.input) != 2 or not _is_element(input_of(target), shape, 0):
        return False
    return input_of(target, 1).constant == -1 or _is_element(input_of(target, 1), shape, 1)


def _note_whether_inferred(reshape: Any) -> None:
    reshape.set_attr("is_inferred", int(input_of(input_of(reshape, 2).uncast().made_by("Pack"), 1).constant == -1))


@translates(
    "SparseReshape",
    when=Condition("of a matrix to its own shape", _keeps_its_shape),
    stage=Stage.BEFORE_REWRITERS,
    amend=_note_whether_inferred,
    opset=9,
    becomes="nothing, or a check",
)
def own_shape(op: Builder, marker: Marker) -> Outputs:
    indices, shape, _ = marker.inputs
    if marker.attribute("is_inferred"):
        shape = marker.checked(op, shape, op.Greater(op.Gather(shape, 0), 0), "without rows, -1 stands for any width")
    return indices, shape


class _Lookup(NamedTuple):
    """The names of the table and of any weights, and how the rows are combined. `fill` gave each empty row an entry."""

    fill: Any
    table: str
    combiner: str
    weights: str | None = None
    division: str = ""


def _are_rows_of(ids: Tensor, fill: Any) -> bool:
    if tensorflow_type(fill) == "RaggedFillEmptyRows":
        return ids.uncast().made_by(*_FILLS) is fill
    indices = ids.behind(("StridedSlice", [[0, 0], [0, 1], [1, 1], [1, 1, 0, 0, 2]]))
    return indices is not None and indices.made_by(*_FILLS) is fill


def _gathered(rows: Tensor) -> tuple[Tensor, Tensor] | None:
    gather = rows.made_by("GatherV2")
    is_of_rows = gather and input_of(gather, 2).constant == 0 and not gather.get_attr_value("batch_dims", 0)
    return (input_of(gather), input_of(gather, 1)) if is_of_rows else None


def _table_behind(data: Tensor, indices: Tensor, fill: Any) -> str | None:
    """Return the matrix of which `data[indices]` has the row for each filled id. It may look up the distinct ids."""
    if (unique := indices.made_by("Unique", output=1)) and (first := _gathered(data)):
        data, indices = first[0], input_of(unique) if first[1].made_by("Unique") is unique else indices
    return data.name if indices.made_by(*_FILLS, output=1) is fill and len(data.shape) == 2 else None


def _summed(x: Tensor, fill: Any) -> Tensor | None:
    total = x.made_by("SegmentSum")
    return input_of(total) if total and _are_rows_of(input_of(total, 1), fill) else None


def _weighted_sum(x: Tensor, fill: Any) -> tuple[_Lookup, Tensor] | None:
    """Match the sum of rows times a column of weights, which is also returned."""
    product = (rows := _summed(x, fill)) and rows.made_by("Mul")
    if not product or not (gathered := _gathered(input_of(product))) or not (table := _table_behind(*gathered, fill)):
        return None
    column = input_of(product, 1)
    reshape = column.made_by("Reshape") if column.shape[1:] == [1] else None
    other = reshape and input_of(reshape).made_by(tensorflow_type(fill), output=1)
    if not other or not all(input_of(other, index).is_retained_as(input_of(fill, index)) for index in (0, 2)):
        return None
    return _Lookup(fill, table, "sum", other.input[1]), column


def _pooling(x: Tensor, fill: Any) -> _Lookup | None:
    if node := x.made_by(*_COMBINERS):
        table = (
            _table_behind(input_of(node), input_of(node, 1), fill) if _are_rows_of(input_of(node, 2), fill) else None
        )
        return _Lookup(fill, table, _COMBINERS[tensorflow_type(node)]) if table else None
    division = x.made_by("RealDiv", "DivNoNan")
    if not (found := _weighted_sum(input_of(division) if division else x, fill)) or not division:
        return found and found[0]
    (lookup, weights), root = found, input_of(division, 1).made_by("Sqrt")
    terms = _summed(input_of(root) if root else input_of(division, 1), fill)
    if root:
        power = terms and terms.made_by("Pow")
        terms = input_of(power) if power and constants_of(power) == [2] else None
    combined = lookup._replace(combiner="sqrtn" if root else "mean", division=tensorflow_type(division))
    return combined if terms == weights else None


def _safe_lookup(select: Any) -> _Lookup | None:
    """Match `Select(tile(is_empty[:, None], [1, width]), zeros_like(pooled), pooled)`."""
    tile, zeros, pooled = (
        input_of(select).made_by("Tile"),
        input_of(select, 1).made_by("ZerosLike"),
        input_of(select, 2),
    )
    column = tile and input_of(tile).made_by("Reshape")
    if not column or constants_of(column) != [[-1, 1]] or not zeros or input_of(zeros) != pooled:
        return None
    fill = input_of(column).made_by(*_FILLS, output=2)
    return _pooling(pooled, fill) if fill and select.output_dtypes[0] not in SHORT_FLOATS else None


def _read_the_unfilled(select: Any) -> None:
    lookup = _safe_lookup(select)
    assert lookup is not None
    select.graph.replace_inputs(select, [lookup.table, *lookup.fill.input[:3], *filter(None, [lookup.weights])])
    select.set_attr("combiner", lookup.combiner)
    select.set_attr("is_zero_without_weight", int(lookup.division == "DivNoNan"))
    select.set_attr("is_ragged", int(tensorflow_type(lookup.fill) == "RaggedFillEmptyRows"))


@translates(
    "Select",
    when=Condition("that ends a `safe_embedding_lookup_sparse`", _safe_lookup),
    stage=Stage.BEFORE_REWRITERS,
    amend=_read_the_unfilled,
    opset=11,
    becomes="one `SegmentReduce` for the whole lookup",
)
def safe_lookup(op: Builder, marker: Marker) -> Outputs:
    table, places, ids, shape, *given = marker.inputs
    rows, count = (places, shape) if marker.attribute("is_ragged") else (rows_of(op, places), op.slice(shape, 0, 1))
    combiner, weights = marker.attribute("combiner"), next(iter(given), None)
    is_zero_without_weight = marker.attribute("is_zero_without_weight")
    if combiner == "sum" or (combiner == "mean" and (weights is None or is_zero_without_weight)):
        return pool(op, table, rows, count, combiner, indices=ids, weights=weights)
    sums, sizes = pool(op, table, rows, count, indices=ids, weights=weights, with_sizes=True)
    if weights is None:
        return [op.Div(sums, op.column(op.Sqrt(op.Cast(op.maximum(sizes, 1), to=marker.output_type()))))]
    [totals] = pool(op, weights if combiner == "mean" else op.Mul(weights, weights), rows, count)
    quotients = op.Div(sums, op.column(totals if combiner == "mean" else op.Sqrt(totals)))
    return [op.Where(op.column(op.Equal(totals if is_zero_without_weight else sizes, 0)), 0, quotients)]
