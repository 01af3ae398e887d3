"""Follows one-hot matrices with constant keys as they are joined, reshaped and summed into a matrix of features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from onnx_ops.graph.analysis.ancestors import fold_ancestors
from onnx_ops.graph.analysis.axes import known_axes
from onnx_ops.graph.analysis.checks import check_behind
from onnx_ops.graph.analysis.constants import stored_array
from onnx_ops.graph.analysis.facts import (
    MAX_LOOKBACK,
    UnprovenError,
    attribute,
    facts_of,
    made_by,
    operand,
    rank_of,
)
from onnx_ops.graph.analysis.symbolic_int import ONE
from onnx_ops.graph.building.builder import INT64, LABEL_ENCODER_FROM, STRING, WIDE_TYPES, Builder
from onnx_ops.graph.editing.walking import ML_DOMAIN
from onnx_ops.graph.rules.pairs.factors import unmatched_ones
from onnx_ops.graph.rules.pairs.matrix import matrix_of

_RESHAPES = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
_STEPS = (*_RESHAPES, "Cast", "Concat", "Gather", "ReduceSum")
_MAX_BLOCKS, _MAX_WIDTH = 10_000, 2**25  # The analysis keeps a number for each column.
_NO_ROW = 2**40  # Past the end of any table, so that Gather refuses it.

Make = Callable[[Builder], ir.Value]


@dataclass(frozen=True)
class Sparse:
    """Some columns of the features, in which each id adds 1 to the column of its key.

    `columns[p, k]` is the column for key `k` at position `p` of a bag, or -1 for none. One row stands for
    all positions.
    """

    ids: Make  # In the shape of the features' other axes, and then the bag's axis if there is one.
    look_up: Callable[[Builder, ir.Value, int], ir.Value]  # Gives a number plus each id's key, or plus -1 for none.
    columns: NDArray[Any]
    bag: int | None = 0  # Its length, which is None if only the run tells it, or 0 if there is no such axis.
    is_strict: bool = False  # Whether an id that has no key must fail the run.
    is_compared: bool = False  # Whether the model compares each id with each key, rather than looking it up.


@dataclass(frozen=True)
class Dense:
    """Other features, which are joined to the one-hot ones."""

    values: Make
    columns: NDArray[Any]


@dataclass(frozen=True)
class Features:
    width: int
    sparse: Sequence[Sparse]
    dense: Sequence[Dense] = ()
    steps: int = 1  # The most nodes on one path to it.
    node_count: int = 1

    @property
    def has_bags(self) -> bool:
        return len(self.sparse) > 1 or self.sparse[0].bag != 0

    @property
    def ids_in_bag(self) -> int | None:
        """The number of ids in each vector of features, if it is known."""
        return None if any(each.bag is None for each in self.sparse) else sum(each.bag or 1 for each in self.sparse)

    def with_columns(self, width: int, move: Callable[[NDArray[Any]], NDArray[Any]]) -> "Features":
        sparse = [replace(each, columns=np.where(each.columns < 0, -1, move(each.columns))) for each in self.sparse]
        return replace(
            self, width=width, sparse=sparse, dense=[replace(each, columns=move(each.columns)) for each in self.dense]
        )


def _given(x: ir.Value) -> Make:
    return lambda _: x


def _then(make: Make, step: Callable[[Builder, ir.Value], ir.Value]) -> Make:
    return lambda op: step(op, make(op))


def _from_encoder(node: ir.Node) -> Features:
    x, numbers, texts = operand(node), attribute(node, "cats_int64s"), attribute(node, "cats_strings")
    keys = list((texts if x.dtype == STRING else numbers) or ())
    if x.dtype is None or x.shape is None or not keys or (numbers and texts):
        raise UnprovenError("the type and the rank of its encoder's input are not known")
    if len(set(keys)) != len(keys):
        raise UnprovenError("its encoder has a category twice")

    is_strict = not attribute(node, "zeros", 1)

    def look_up(op: Builder, ids: ir.Value, first: int) -> ir.Value:
        # LabelEncoder starts as quickly as the old encoder, which counts for a batch of one. A node of ours doesn't.
        if op.ml_opset < LABEL_ENCODER_FROM:
            raise UnprovenError(f"it needs version {LABEL_ENCODER_FROM} of {ML_DOMAIN}, which changes its LabelEncoder")
        table = {
            "keys_strings" if texts else "keys_int64s": keys,
            "values_int64s": list(range(first, first + len(keys))),
        }
        return op.LabelEncoder(ids, domain=ML_DOMAIN, default_int64=_NO_ROW if is_strict else first - 1, **table)

    block = Sparse(
        lambda op: x if texts else op.cast(x, INT64), look_up, np.arange(len(keys))[None], is_strict=is_strict
    )
    return Features(len(keys), [block])


def _from_comparison(value: ir.Value) -> Features | None:
    try:
        matrix = matrix_of(value)
    except UnprovenError:
        return None
    if matrix is None or not (matrix.on.is_number(1) and matrix.off.is_number(0)) or matrix.spreads_nan:
        return None
    selection, (*outer, last) = matrix.selection, matrix.labels
    ids, keys = (selection.left, selection.right)[:: -1 if last in selection.left.lengths else 1]
    is_lookup = selection.relation == "Equal" and not selection.is_negated and not selection.band
    if not is_lookup or list(keys.lengths) != [last] or not keys.is_constant or not keys.is_distinct:
        return None
    if any(last in each.lengths for each in (ids, *selection.masks)):
        return None

    def places(op: Builder) -> ir.Value:
        (found,) = op.ours("IndexOf", ids.make(op, outer), keys.make(op, [last]))
        for mask in selection.masks:
            found = op.Where(mask.make(op, outer), found, -1)
        return found

    width = keys.lengths[last].constant
    block = Sparse(
        places,
        lambda op, found, first: op.Add(found, first) if first else found,
        np.arange(width)[None],
        is_compared=True,
    )
    return Features(width, [block], node_count=matrix.steps)


def _with_bag(features: Features, axis: int, rank: int, length: int | None) -> list[Sparse]:
    """Return the blocks with one of the other axes as their bag."""
    if any(each.bag != 0 for each in features.sparse):
        raise UnprovenError("its one-hot matrix is pooled or flattened along several axes")
    axes = range(rank - 1)
    order = [*(each for each in axes if each != axis), axis]
    return [
        replace(each, ids=_then(each.ids, lambda op, x: op.reordered(x, axes, order)), bag=length)
        for each in features.sparse
    ]


def _reshaped(node: ir.Node, features: Features) -> Features | None:
    """Follow a reshape that keeps the last axis, or that joins the one before it to it."""
    x, result = operand(node), node.outputs[0]
    old, new = list(facts_of(x).lengths), list(facts_of(result).lengths)
    if check_behind(result) or not new or new[-1].terms:
        return None
    if old == new:
        return features
    count = old[-2].constant if len(old) > 1 and not old[-2].terms else 0
    # ONNX Runtime has a bag of 1 for free, whereas taking its axis away is a node for each column.
    if count and new[-1].constant == count * features.width and (count > 1 or len(new) < len(old)):
        if features.dense and count > 1:
            return None
        steps, axis = np.arange(count)[:, None] * features.width, len(old) - 2
        dense = [
            replace(each, values=_then(each.values, lambda op, y: op.squeeze(y, [axis]))) for each in features.dense
        ]
        features = replace(features, sparse=_with_bag(features, axis, len(old), count), dense=dense)
        features = features.with_columns(new[-1].constant, lambda columns: columns + steps if count > 1 else columns)
        old = [*old[:-2], new[-1]]
    if new[-1].constant != features.width:
        return None
    keeps_rows = len(old) == len(new) == 2
    # A computed number of rows may be a check on the batch, as our TensorFlow converter writes after a Concat.
    if old == new or (keeps_rows and (node.op_type != "Reshape" or stored_array(node.inputs[-1] or x) is not None)):
        return features
    is_squeeze = [each for each in old if each != ONE] == [each for each in new if each != ONE]
    is_reshape = node.op_type == "Reshape" and len(node.inputs) == 2
    if (features.dense and not keeps_rows) or not (
        is_squeeze or ((is_reshape or len(new) == 2) and features.ids_in_bag)
    ):
        return None

    def follow(bag: int | None, op: Builder, ids: ir.Value) -> ir.Value:
        if is_squeeze:
            dropped, added = unmatched_ones(old, new)
            return op.unsqueeze(op.squeeze(ids, dropped), added)
        if len(new) == 2 and not keeps_rows:
            return op.Reshape(ids, [-1, bag] if bag else [-1])
        outer = op.slice(operand(node, 1), 0, -1)
        return op.Reshape(ids, op.join(outer, [bag]) if bag else outer, allowzero=attribute(node, "allowzero"))

    sparse = [replace(each, ids=_then(each.ids, partial(follow, each.bag))) for each in features.sparse]
    return replace(features, sparse=sparse)


def _joined(node: ir.Node, found: Sequence[Features | None]) -> Features | None:
    rank, width = rank_of(node.outputs[0]) or 0, 0
    if attribute(node, "axis") not in (-1, rank - 1):
        return None
    sparse: list[Sparse] = []
    dense: list[Dense] = []
    for x, part in zip(_sources(node.outputs[0]), found, strict=True):
        if part is None:
            if x.shape is None or not (length := facts_of(x).lengths[-1]).is_fixed_below(_MAX_WIDTH):
                raise UnprovenError("the number of features beside its one-hot matrix is not known")
            part = Features(length.constant, [], [Dense(_given(x), np.arange(length.constant))])
        moved = part.with_columns(0, partial(np.add, width))
        sparse += moved.sparse
        dense += moved.dense
        width += part.width
    return Features(width, sparse, dense) if len(sparse) + len(dense) <= _MAX_BLOCKS else None


def _picked(node: ir.Node, features: Features) -> Features | None:
    """Follow a Gather of some columns, by which skl2onnx drops a category."""
    kept = stored_array(operand(node, 1))
    if kept is None or kept.ndim != 1 or attribute(node, "axis", 0) not in (-1, (rank_of(operand(node)) or 0) - 1):
        return None
    if features.dense or not ((kept >= 0) & (kept < features.width)).all() or len(set(kept.tolist())) != kept.size:
        return None
    places = np.full(features.width, -1)
    places[kept] = np.arange(kept.size)
    return features.with_columns(kept.size, places.__getitem__)


def _pooled(node: ir.Node, features: Features) -> Features | None:
    x = operand(node)
    rank, axes = rank_of(x) or 0, known_axes(node) or []
    if len(axes) != 1 or axes[0] == rank - 1 or features.dense or x.dtype not in WIDE_TYPES:
        return None
    length = facts_of(x).lengths[axes[0]]
    sparse = _with_bag(features, axes[0], rank, None if length.terms else length.constant or None)
    if attribute(node, "keepdims", 1):
        sparse = [replace(each, ids=_then(each.ids, lambda op, ids: op.unsqueeze(ids, axes))) for each in sparse]
    return replace(features, sparse=sparse)


def _followed(node: ir.Node, found: Sequence[Features | None]) -> Features | None:
    if node.op_type == "Concat":
        return _joined(node, found)
    if (features := found[0]) is None:
        return None
    if node.op_type == "Cast":
        dtype = node.outputs[0].dtype
        dense = [
            replace(each, values=_then(each.values, lambda op, x: op.Cast(x, to=dtype))) for each in features.dense
        ]
        return replace(features, dense=dense) if dtype in WIDE_TYPES else None
    return {"Gather": _picked, "ReduceSum": _pooled}.get(node.op_type, _reshaped)(node, features)


def _sources(value: ir.Value) -> list[ir.Value]:
    if (node := made_by(value, *_STEPS)) is None:
        return []
    return [operand(node, index) for index in range(len(node.inputs) if node.op_type == "Concat" else 1)]


def _step(value: ir.Value, earlier: list[Features | str | None]) -> Features | str | None:
    found = [each if isinstance(each, Features) else None for each in earlier]
    if any(length.constant > _MAX_WIDTH for length in facts_of(value).lengths[-1:]):
        return None
    try:
        if encoder := made_by(value, "OneHotEncoder", domain=ML_DOMAIN):
            return _from_encoder(encoder)
        if features := _from_comparison(value):
            return features
        if (node := value.producer()) is None or not any(found):
            return next(filter(None, earlier), None)
        steps = 1 + max(each.steps for each in found if each)
        if value.shape is None:
            raise UnprovenError("the rank of the features beside its one-hot matrix is not known")
        features = _followed(node, found) if steps <= MAX_LOOKBACK else None
    except UnprovenError as reason:
        return str(reason)
    return features and replace(features, steps=steps, node_count=1 + sum(each.node_count for each in found if each))


def features_of(value: ir.Value) -> Features | None:
    """Describe a value whose last axis holds one-hot columns. Raise UnprovenError if it nearly can be."""
    found = fold_ancestors(value, "one-hot features", _sources, _step)
    if isinstance(found, str):
        raise UnprovenError(found)
    return found
