"""SegmentReduce from the scatters that combine their updates."""

import onnx_ir as ir

from onnx_ops.domain import NUMERIC_OR_BOOL
from onnx_ops.graph.analysis.expansions import vector_along
from onnx_ops.graph.analysis.facts import UnprovenError, attribute, length_of, operand, rank_of, size_of
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.building.segments import along_first_axis, in_corner, scatter_nd, scatter_rows
from onnx_ops.graph.rules.half_precision import check_rounding_is_kept
from onnx_ops.graph.rules.rule import Outputs, Rule

_REDUCTIONS = {"add": "sum", "mul": "prod", "max": "max", "min": "min"}
_MIN_UPDATES = 256


def _reduction_of(node: ir.Node) -> str | None:
    reduction = _REDUCTIONS.get(attribute(node, "reduction"))
    if reduction and operand(node).dtype not in NUMERIC_OR_BOOL:
        raise UnprovenError("the type of its input is not known to be one that onnx-ops pools")
    return reduction


def _from_elements(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a scatter of whole slices.

        ScatterElements<reduction>(data, Expand(ids[:, None]), rows)  ->  SegmentReduce(rows, ids, initial=data)

    Another axis is transposed to the front. If the rows may be narrower than `data`, it is cut and joined again.

    It applies if the ranks are known, there may be 256 updates or more, and `check_rounding_is_kept` passes.
    """
    if (reduction := _reduction_of(node)) is None:
        return None
    data, indices, updates = (operand(node, index) for index in range(3))
    rank, axis = rank_of(data) or 0, attribute(node, "axis", 0)
    if not -rank <= axis < rank or rank_of(indices) != rank or rank_of(updates) != rank:
        raise UnprovenError("the ranks of its inputs are not known")
    axis %= rank
    if (lane := vector_along(indices, axis - rank)) is None:
        raise UnprovenError("its indices are not known to be one expanded vector")
    if size_of(updates).is_fixed_below(_MIN_UPDATES):
        raise UnprovenError(f"SegmentReduce is no faster on fewer than {_MIN_UPDATES} elements")
    check_rounding_is_kept([data, updates], node.outputs[0])
    ids = op.as_vector(lane)
    if size_of(lane) not in (length_of(indices, axis), length_of(updates, axis)):
        ids = op.Expand(ids, op.length(indices, axis))

    def scatter(part: ir.Value) -> ir.Value:
        return along_first_axis(
            op, [part, updates], axis, rank, lambda x, rows: scatter_rows(op, x, ids, rows, reduction, "wrap")
        )

    widths = [(each, {length_of(indices, each), length_of(updates, each)}) for each in range(rank) if each != axis]
    return [in_corner(op, data, indices, [each for each, own in widths if length_of(data, each) not in own], scatter)]


def _from_nd(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a ScatterND that has a reduction. It applies whatever the size, since the node is wrong on threads.

    ScatterND<reduction>(data, ids[:, None], rows)  ->  SegmentReduce(rows, ids, initial=data)
    """
    if (reduction := _reduction_of(node)) is None:
        return None
    data, indices, updates = (operand(node, index) for index in range(3))
    return [scatter_nd(op, data, indices, updates, reduction, "wrap", f"an index of {node.name!r} is out of bounds")]


def _remark_on_nan(node: ir.Node) -> str:
    dtype = operand(node).dtype
    is_ordering = attribute(node, "reduction") in ("max", "min") and dtype is not None and dtype.is_floating_point()
    return "a NaN now stays wherever it comes, and the first of 0 and -0" if is_ordering else ""


def _remark_on_race(node: ir.Node) -> str:
    return "; ".join(filter(None, ["this mends a race, in which repeated indices lost updates", _remark_on_nan(node)]))


SCATTER_ELEMENTS = Rule("SegmentReduce", ("ScatterElements",), _from_elements, remark=_remark_on_nan)
SCATTER_ND = Rule("SegmentReduce", ("ScatterND",), _from_nd, remark=_remark_on_race)
