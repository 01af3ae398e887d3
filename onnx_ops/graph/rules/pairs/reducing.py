"""Computes each reduction of a pair matrix from a join."""

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError, integers_of
from onnx_ops.graph.analysis.symbolic_int import ONE, SymbolicInt
from onnx_ops.graph.building.builder import INT32, WIDE_TYPES, Builder
from onnx_ops.graph.rules.exactness import check_holds_indices
from onnx_ops.graph.rules.pairs.band_join import BandJoin
from onnx_ops.graph.rules.pairs.hash_join import HashJoin
from onnx_ops.graph.rules.pairs.join import Join
from onnx_ops.graph.rules.pairs.layout import Layout
from onnx_ops.graph.rules.pairs.matrix import PairMatrix
from onnx_ops.graph.rules.pairs.sort_join import SortJoin


def join_for(op: Builder, layout: Layout) -> Join:
    if layout.band:
        return BandJoin(op, layout)
    return (HashJoin if layout.matrix.selection.relation == "Equal" else SortJoin)(op, layout)


def _pooled_type(layout: Layout) -> ir.DataType:
    if (dtype := layout.matrix.on.dtype) not in WIDE_TYPES or dtype is None:
        raise UnprovenError(f"its result could overflow or be rounded in {str(dtype).lower()}")
    if layout.axis in layout.matrix.off.lengths:
        raise UnprovenError("the pairs that don't match are not known to have one value")
    return dtype


def _with_nan_from_others(join: Join, total: ir.Value) -> ir.Value:
    """Make a sum NaN where a weight that is not selected is not finite, as its product with 0 does."""
    op, layout, values = join.op, join.layout, join.values

    def corrected(op: Builder) -> ir.Value:
        inner, are_bad = join.within(op), op.Cast(op.IsNaN(op.Sub(values, values)), to=INT32)
        among_selected = inner.pool(are_bad, "sum", 0, layout.features)
        return op.Where(op.Less(among_selected, inner.for_each_probe(are_bad)), float("nan"), total)

    everything = op.ReduceSum(values, keepdims=0)
    return op.choose(op.IsNaN(op.Sub(everything, everything)), corrected, lambda op: op.Identity(total))


def summed(join: Join) -> ir.Value:
    op, layout, matrix = join.op, join.layout, join.layout.matrix
    dtype, on, off = _pooled_type(layout), matrix.on, matrix.off
    if on.scalar is None or off.scalar is None or not (on.is_finite and off.is_finite):
        if not off.is_number(0):
            raise UnprovenError("the pairs that don't match are not known to add nothing")
        total = join.pool(join.values, "sum", 0, layout.features)
        return _with_nan_from_others(join, total) if matrix.spreads_nan else total
    if on.is_number(0) and off.is_number(0):
        raise UnprovenError("its weight is 0")
    count = join.count()
    parts = [(count, on), (op.Sub(join.length, count), off)]
    terms = [
        op.cast(number, dtype) if each.is_number(1) else op.Mul(op.cast(number, dtype), each.scalar)
        for number, each in parts
        if each.scalar is not None and not each.is_number(0)
    ]
    return op.Add(*terms) if len(terms) > 1 else terms[0]


def selects_extreme(matrix: PairMatrix, is_max: bool) -> bool:
    """Whether the selected pairs have the greater of two known values or, without `is_max`, the less."""
    on, off = matrix.on.scalar, matrix.off.scalar
    if on is None or off is None or not (on < off or off < on):
        raise UnprovenError("it is not known to choose between two numbers")
    return bool(on > off) == is_max


def _is_never_chosen(layout: Layout, is_max: bool) -> bool:
    """Whether the value of the other pairs is known to lose against every position."""
    off = layout.matrix.off
    if off.scalar is not None:
        return bool(off.scalar <= 0 if is_max else layout.set_length.is_fixed_below(off.scalar.item() + 2))
    numbers = [] if off.lengths else integers_of(off.source) or []
    return any(
        ONE.exceeds(each) if is_max else each.plus(SymbolicInt(2)).exceeds(layout.set_length) for each in numbers
    )


def extreme(join: Join, is_max: bool) -> ir.Value:
    """Return each probe's maximum or minimum over a set that is not empty."""
    op, layout, on, off = join.op, join.layout, join.layout.matrix.on, join.layout.matrix.off
    if on.scalar is not None and off.scalar is not None and on.dtype is not None:
        ask = join.any if selects_extreme(layout.matrix, is_max) else join.all
        if {on.scalar.item(), off.scalar.item()} == {0, 1}:
            return op.cast(ask(invert=on.is_number(0)), on.dtype)
        return op.Where(ask(), op.constant(on.scalar), op.constant(off.scalar))
    dtype, axes = _pooled_type(layout), [*layout.rows, *layout.features]
    if (
        layout.matrix.spreads_nan
        or not on.is_finite
        or not (off.is_finite or off.is_number(-float("inf")) or off.is_number(float("inf")))
    ):
        raise UnprovenError("its values may be NaN, whose effect on ONNX Runtime's result depends on their place")
    others = off.make(op, axes)
    is_aligned = on.lengths == {layout.axis: layout.set_length} and join.known is layout.members
    if on.is_positions and is_aligned and not layout.features and _is_never_chosen(layout, is_max):
        check_holds_indices(dtype, layout.set_length)
        position = join.position(is_max, -1)
        return op.Where(op.Less(position, 0), others, op.cast(position, dtype))
    if dtype.is_floating_point():
        initial = float("-inf" if is_max else "inf")
    else:
        initial = int(dtype.min if is_max else dtype.max)
    pooled = join.pool(join.values, "max" if is_max else "min", initial, layout.features)
    has_others = op.unsqueeze(join.all(invert=True), range(len(layout.rows), len(axes)))
    is_worse = op.Less(pooled, others) if is_max else op.Less(others, pooled)
    return op.Where(op.And(has_others, is_worse), others, pooled)


def place_of_extreme(join: Join, is_last: bool) -> ir.Value:
    """Return what ArgMax gives for the selected pairs. With none, every pair ties."""
    if not is_last:
        return join.position(False, 0)
    op, position = join.op, join.position(True, -1)
    return op.Where(op.Less(position, 0), op.Sub(join.length, 1), position)
