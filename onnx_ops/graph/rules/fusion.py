"""Takes into a SegmentReduce the nodes that would make a tensor with a row for each id, or a tensor of zeros."""

from dataclasses import replace

import onnx_ir as ir

from onnx_ops.domain import DOMAIN, OPERATORS
from onnx_ops.graph.analysis.expansions import is_filled_with
from onnx_ops.graph.analysis.facts import attribute, facts_of, integers_of, operand
from onnx_ops.graph.analysis.ranges import range_of
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.building.segments import pool
from onnx_ops.graph.rules.gathered_rows import Rows, picked_rows, rows_behind
from onnx_ops.graph.rules.rule import Outputs, Rule


def _refused_if_negative(op: Builder, indices: ir.Value) -> ir.Value:
    return op.checked(indices, op.none_negative(indices), f"an index in {indices.name!r} is negative")


def pool_rows(
    op: Builder,
    rows: Rows,
    ids: ir.Value,
    count: ir.Value,
    reduction: str,
    negative: str | None,
    initial: ir.Value | None = None,
    with_sizes: bool = False,
) -> list[ir.Value]:
    """Pool the rows. `negative` is what a negative id does, or None if there can be none.

    The node has one way with negative ids and indices, so where those differ, a check before it does the rest.
    """
    if negative == "drop" and rows.negative != "drop":
        rows = rows.checked(op)
    indices = rows.indices
    if indices and (negative, rows.negative) == ("error", "wrap"):
        ids, negative = _refused_if_negative(op, ids), "wrap"
    elif indices and (negative, rows.negative) == ("wrap", "error"):
        indices = _refused_if_negative(op, indices)
    way = negative or rows.negative or "error"
    return pool(
        op,
        rows.data(op),
        ids,
        count,
        reduction,
        way,
        indices=indices,
        weights=rows.weights,
        initial=initial,
        with_sizes=with_sizes,
    )


def _is_needless(initial: ir.Value, data: ir.Value, count: ir.Value) -> bool:
    """Whether a sum starts from zeros that are known to have the shape of its result."""
    lengths, of_data = list(facts_of(initial).lengths), facts_of(data).lengths
    fits = bool(of_data) and lengths[1:] == list(of_data[1:]) and lengths[:1] == integers_of(count)
    return fits and is_filled_with(initial, 0)


def _fuse(op: Builder, node: ir.Node) -> Outputs | None:
    """Have a SegmentReduce gather and weigh its own rows. The bits stay the same.

        SegmentReduce(Gather(table, i) * w[:, None], ids, n)  ->  SegmentReduce(table, ids, n, i, w)
        SegmentReduce<sum>(data, ids, n, initial=zeros)       ->  SegmentReduce<sum>(data, ids, n)

    `rows_behind` has the other forms. A node that has indices only skips a Unique, as `picked_rows` says.
    """
    inputs = dict(zip((port.name for port in OPERATORS[node.op_type].inputs), node.inputs, strict=False))
    data, ids, count = (operand(node, index) for index in range(3))
    indices, weights, initial = inputs.get("indices"), inputs.get("weights"), inputs.get("initial")
    reduction, negative = attribute(node, "reduction", "sum"), attribute(node, "negative", "error")
    given = Rows(data, 0, indices, weights, negative if indices else None)
    if indices is None:
        found = rows_behind(op, data, takes_weights=reduction == "sum" and weights is None)
    elif (found := picked_rows(data, indices)).table is data:
        found = None
    start = None if initial and reduction == "sum" and _is_needless(initial, data, count) else initial
    if found is None and start is initial:
        return None
    rows = replace(found, weights=weights or found.weights) if found else given
    way = None if found and range_of(ids).low >= 0 else negative
    outputs = pool_rows(op, rows, ids, count, reduction, way, start, len(node.outputs) > 1)
    op.nodes[-1].name = node.name
    return outputs


FUSION = Rule("one that gathers, weighs or starts its sums by itself", (f"{DOMAIN}.SegmentReduce",), _fuse)
