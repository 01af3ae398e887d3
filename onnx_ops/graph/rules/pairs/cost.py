"""Weighs a rewrite against the all-pairs work that it replaces, on the smallest input that the model is likely to get.

The times are rough, in nanoseconds on one core. `python -m benchmarks rules` shows how the decisions turn out.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import onnx_ir as ir

from onnx_ops.domain import DOMAIN
from onnx_ops.graph.analysis.constants import stored_array
from onnx_ops.graph.analysis.facts import FACTS_KEY, UnprovenError, facts_of, size_of
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt
from onnx_ops.graph.editing.walking import nodes_of
from onnx_ops.graph.rules.pairs.layout import Layout
from onnx_ops.graph.rules.pairs.one_hot import Features


class _Time(NamedTuple):
    to_start: float
    per_probe: float = 0
    per_member: float = 0  # Unless the members are constant.


_STANDARD, _OURS = _Time(220, 0.3, 0.1), _Time(650, 1, 0.3)
_OTHERS = {"Sort": _Time(650, 0, 2), "Unique": _Time(800, 4), "If": _Time(1200), "Loop": _Time(6000, 0, 3)}
# The old nodes' time for each probe, each pair, each product with a weight, and each cell of an encoder's result.
_PER_ROW, _PER_PAIR, _PER_WEIGHT, _PER_CELL = 12.0, 0.6, 0.05, 0.1
_COMPARING = 15  # A cell of a OneHot, or of an Equal and its casts, takes this many times as long.
_PER_LOOKUP = 8.0
# What a length that only the run tells is taken to be. That of a batch of sets is taken to be 1.
_DYNAMIC_PROBES, _DYNAMIC_MEMBERS, _DYNAMIC_FEATURES = 16, 1024, 16
_FIX_THE_SHAPE = ", unless each batch is large: then give the input a fixed shape"


def _times(nodes: Iterable[ir.Node], result: ir.Value) -> list[_Time]:
    """Return the times of the nodes that the result needs, but for those that are computed as the model loads."""
    constants: set[ir.Value | None] = {None}
    computed = []
    for node in nodes:
        constants.update(x for x in node.inputs if x and FACTS_KEY in x.meta and stored_array(x) is not None)
        if node.domain or node.op_type in _OTHERS or not constants.issuperset(node.inputs):
            computed.append(node)
        else:
            constants.update(node.outputs)
    needed, times = {result}, []
    for node in reversed(computed):
        if needed.intersection(node.outputs):
            times.append(_OTHERS.get(node.op_type, _OURS if node.domain == DOMAIN else _STANDARD))
            needed.update(x for each in nodes_of([node]) for x in each.inputs if x)
    return times


def _size(lengths: Sequence[SymbolicInt], if_dynamic: int) -> int:
    fixed = [each.constant for each in lengths if not each.terms]
    return math.prod(fixed) * (1 if len(fixed) == len(lengths) else if_dynamic)


def check_gains(layout: Layout, nodes: Iterable[ir.Node], result: ir.Value, old_count: int) -> None:
    """Raise UnprovenError if the new nodes may well be slower than the matrix and `old_count` more nodes."""
    lengths = layout.matrix.lengths
    lanes = [length for label, length in layout.probes.lengths.items() if label not in layout.batch]
    if layout.set_length.terms and any(each.terms for each in lanes):
        return
    sets = _size([lengths[label] for label in layout.batch], 1)
    probes, members = sets * _size(lanes, _DYNAMIC_PROBES), _size([layout.set_length], _DYNAMIC_MEMBERS)
    features = _size([lengths[label] for label in layout.features], _DYNAMIC_FEATURES)
    old_for_each = _PER_ROW + members * (_PER_PAIR + _PER_WEIGHT * features)
    old = _STANDARD.to_start * (layout.matrix.steps + old_count) + probes * old_for_each
    fed = 0 if layout.members.is_constant else sets * members
    new = sum(each.to_start + each.per_probe * probes + each.per_member * fed for each in _times(nodes, result))
    new += 0 if layout.matrix.on.is_constant else sets * members * features * _STANDARD.per_probe
    if new > old:
        advice = _FIX_THE_SHAPE if any(each.terms for each in lengths.values()) else ""
        raise UnprovenError(f"there are too few pairs for a lookup to be faster{advice}")


def check_lookup_gains(
    matrix: ir.Value,
    features: Features,
    outputs: int,
    nodes: Iterable[ir.Node],
    result: ir.Value,
    is_node_kept: bool = False,
) -> None:
    """Raise UnprovenError if a lookup of weights may be slower than their product with a one-hot matrix, at batch 1."""
    rows = _size(facts_of(matrix).lengths[:-1], 1)
    ids, old = 0, _STANDARD.to_start * (features.node_count + (not is_node_kept))
    old += rows * features.width * outputs * _PER_WEIGHT
    for block in features.sparse:
        ids += (count := rows * (_DYNAMIC_PROBES if block.bag is None else block.bag or 1))
        old += count * block.columns.shape[1] * _PER_CELL * (_COMPARING if block.is_compared else 1)
    new = sum(each.to_start for each in _times(nodes, result))
    new += ids * (_PER_LOOKUP + outputs * _STANDARD.per_probe) + is_node_kept * rows * outputs**2 * _PER_WEIGHT
    if new > old:
        advice = _FIX_THE_SHAPE if size_of(matrix).terms else ""
        raise UnprovenError(f"a lookup is no faster than a product with {features.width:,} columns{advice}")
