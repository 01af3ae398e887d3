"""InvertPermutation from the argsort of an argsort, and from `inverse[order] = arange`."""

from dataclasses import dataclass, replace

import onnx_ir as ir

from onnx_ops.domain import DOMAIN, INTEGERS, NUMERIC
from onnx_ops.graph.analysis.ancestors import fold_ancestors
from onnx_ops.graph.analysis.facts import (
    MAX_LOOKBACK,
    UnprovenError,
    attribute,
    constant_of,
    facts_of,
    is_column,
    length_of,
    made_by,
    operand,
    rank_of,
    size_of,
)
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.building.segments import in_corner
from onnx_ops.graph.editing.links import is_read
from onnx_ops.graph.rules.exactness import check_holds_indices
from onnx_ops.graph.rules.positions import counts_up
from onnx_ops.graph.rules.rule import Outputs, Rule
from onnx_ops.graph.rules.sorting import is_a_sort

_NOT_A_PERMUTATION = "its indices are not known to be a permutation"
_ANOTHER_AXIS = "its indices are a permutation along another axis"
_SCATTERS = ("Scatter", "ScatterElements", "ScatterND")
_MIN_UNSORTED = 4096


@dataclass(frozen=True)
class _Permuted:
    """A tensor that equals `sign * permutation + offset` exactly."""

    permutation: ir.Value
    length: SymbolicInt
    axis: int = 0  # Never negative.
    sign: int = 1
    offset: int = 0


def _whole_number(value: ir.Value) -> int | None:
    scalar = constant_of(value)
    is_number = scalar is not None and scalar.shape == () and value.dtype in NUMERIC
    return int(scalar) if scalar is not None and is_number and float(scalar).is_integer() else None


def _sources(value: ir.Value) -> list[ir.Value]:
    """Return the input, if any, through which the value may be traced back to a permutation."""
    if node := made_by(value, "Identity", "Cast", "Neg"):
        return [operand(node)]
    earlier = facts_of(value).reshaped_from
    if earlier is not None and rank_of(value) and facts_of(earlier).lengths == facts_of(value).lengths:
        return [earlier]
    if node := made_by(value, "Add", "Sub"):
        for index in (0, 1):
            if _whole_number(operand(node, 1 - index)) is not None:
                return [operand(node, index)]
    if (node := made_by(value, "Gather", "GatherElements")) and rank_of(operand(node)) == 1:
        return [operand(node, 1)]
    return []


def _base_permutation(value: ir.Value) -> _Permuted:
    """Describe a value that is a permutation by construction: a full sort's indices, or an InvertPermutation."""
    rank = rank_of(value)
    node = made_by(value, "TopK") or made_by(value, "TopK", "Sort", "InvertPermutation", domain=DOMAIN)
    if not rank or node is None or (node.op_type == "TopK" and not is_a_sort(node)):
        raise UnprovenError(_NOT_A_PERMUTATION)
    is_inverse = node.op_type == "InvertPermutation"
    if not is_inverse and value.index() != 1:
        raise UnprovenError(_NOT_A_PERMUTATION)
    axis = attribute(node, "axis", None if is_inverse and rank != 1 else -1)
    if axis is None:
        raise UnprovenError(_ANOTHER_AXIS)
    return _Permuted(value, length_of(value, axis % rank), axis % rank)


def _apply_node(permuted: _Permuted, node: ir.Node) -> _Permuted:
    """Describe the node's result, given `permuted`, which describes the input that `_sources` chose."""
    if node.op_type == "Neg":
        return replace(permuted, sign=-permuted.sign, offset=-permuted.offset)
    if node.op_type in ("Add", "Sub"):
        if (shift := _whole_number(operand(node, 1))) is not None:
            return replace(permuted, offset=permuted.offset + (shift if node.op_type == "Add" else -shift))
        shift = _whole_number(operand(node))
        assert shift is not None
        if node.op_type == "Add":
            return replace(permuted, offset=permuted.offset + shift)
        return replace(permuted, sign=-permuted.sign, offset=shift - permuted.offset)
    is_lookup = node.op_type in ("Gather", "GatherElements")
    if is_lookup and ((permuted.sign, permuted.offset) != (1, 0) or not counts_up(operand(node), 0, permuted.length)):
        raise UnprovenError(_NOT_A_PERMUTATION)
    return permuted


def _step(value: ir.Value, earlier: list[_Permuted | str]) -> _Permuted | str:
    """Return how the value follows from a permutation, or the reason why it doesn't, given the same of its source."""
    source, node = earlier[0] if earlier else None, value.producer()
    if isinstance(source, str):
        return source
    try:
        found = _base_permutation(value) if source is None or node is None else _apply_node(source, node)
        check_holds_indices(value.dtype, found.length, found.sign, found.offset)
    except UnprovenError as reason:
        return str(reason)
    return found


def _trace(value: ir.Value) -> _Permuted:
    """Return how the value follows from a permutation, or raise UnprovenError."""
    found = fold_ancestors(value, "permuted", _sources, _step)
    if isinstance(found, str):
        raise UnprovenError(found)
    return found


def _from_sort(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace the argsort of a permutation `p` by its inverse.

        argsort(p)              ->  InvertPermutation(p)
        argsort<descending>(p)  ->  InvertPermutation(n - 1 - p)

    An argsort is the indices of our Sort, or of a TopK of the whole axis. `p` comes from another, or from
    InvertPermutation. It may then be cast, shifted by a constant, negated (which reverses the order), or used as the
    indices into an `arange`.

    It applies if both work along one axis, each type on the way holds the indices exactly, and nothing reads the sorted
    values.
    """
    if len(node.outputs) != 2 or not is_read(node.outputs[1]) or (node.op_type == "TopK" and not is_a_sort(node)):
        return None
    try:
        permuted = _trace(operand(node))
    except UnprovenError as reason:
        if str(reason) == _NOT_A_PERMUTATION:  # As for most sorts.
            return None
        raise
    axis = attribute(node, "axis", -1)
    if axis not in (permuted.axis, permuted.axis - (rank_of(operand(node)) or 0)):
        raise UnprovenError(_ANOTHER_AXIS)
    if is_read(node.outputs[0]):
        raise UnprovenError("its sorted values are read too")
    indices = op.cast(permuted.permutation, ir.DataType.INT64)
    descends = attribute(node, "largest", 1) if node.op_type == "TopK" else attribute(node, "descending", 0)
    if (permuted.sign < 0) != bool(descends):
        if op.has("Sub", "broadcast"):  # Sub has this attribute only before opset 7.
            raise UnprovenError("reversing its order needs opset 7")
        count = op.dimension(indices, permuted.axis)
        indices = op.Sub(op.Sub(count, 1), indices)
    return None, *op.ours("InvertPermutation", indices, axis=axis)  # The values are unread, so they need no output.


def _vector_behind(column: ir.Value) -> ir.Value:
    """Return the vector that was reshaped and cast to give ScatterND its indices."""
    for _ in range(MAX_LOOKBACK):
        if rank_of(column) == 1:
            return column
        check_holds_indices(column.dtype, size_of(column))
        cast = made_by(column, "Cast")
        if (earlier := operand(cast) if cast else facts_of(column).reshaped_from) is None:
            break
        column = earlier
    raise UnprovenError(_NOT_A_PERMUTATION)


def _from_scatter(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a scatter of positions by the inverse of its indices, a permutation `p`.

        ScatterElements(data, p, arange(n))     ->  Cast(InvertPermutation(p))
        ScatterND(data, p[:, None], arange(n))  ->  Cast(InvertPermutation(p))

    It applies if `p` is as for `_from_sort`, along the same axis, with no net shift or negation. `data` must be
    integers in the shape of `p` (a vector, for ScatterND), and the scatter must have no reduction. The node runs only
    if there is an update for each index, so their number needs no proof.
    """
    data, indices, updates = (operand(node, index) for index in range(3))
    rank, axis = rank_of(data) or 0, attribute(node, "axis", 0)
    if data.dtype is None or data.dtype not in INTEGERS or not -rank <= axis < rank or rank_of(updates) != rank:
        return None
    is_nd = node.op_type == "ScatterND"
    fits = (rank == 1 and is_column(indices)) if is_nd else rank_of(indices) == rank
    if not fits or not counts_up(updates, axis % rank, length_of(indices, axis)):
        return None
    if attribute(node, "reduction", "none") != "none":
        raise UnprovenError("it combines the positions with what was there")
    permuted = _trace(_vector_behind(indices) if is_nd else indices)
    if (permuted.sign, permuted.offset) != (1, 0):
        raise UnprovenError(_NOT_A_PERMUTATION)
    if permuted.axis != axis % rank:
        raise UnprovenError(_ANOTHER_AXIS)
    if facts_of(data).lengths != facts_of(permuted.permutation).lengths:
        raise UnprovenError("it is not known to overwrite every element")
    (inverse,) = op.ours("InvertPermutation", permuted.permutation, axis=axis)
    return [op.cast(inverse, data.dtype)]


def _unsort(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a scatter that puts sorted elements back, as top-p sampling does.

        ScatterElements(data, p, updates)  ->  GatherElements(updates, InvertPermutation(p))

    It applies to bools and wide floats, if `p` is as for `_from_scatter`, along the last axis, and may have 4,096
    elements or more. What `data` may have beyond them is joined to the result.
    """
    data, indices, updates = (operand(node, index) for index in range(3))
    rank, axis = rank_of(data) or 0, attribute(node, "axis", 0)
    if attribute(node, "reduction", "none") != "none" or not rank or axis not in (-1, rank - 1):
        return None
    if data.dtype not in (ir.DataType.BOOL, ir.DataType.FLOAT, ir.DataType.DOUBLE) or not op.has("GatherElements"):
        return None
    if size_of(indices).is_fixed_below(_MIN_UNSORTED) or rank_of(indices) != rank:
        return None
    try:
        permuted = _trace(indices)
    except UnprovenError:
        return None
    if (permuted.sign, permuted.offset, permuted.axis) != (1, 0, rank - 1):
        return None
    result = op.GatherElements(updates, *op.ours("InvertPermutation", permuted.permutation, axis=axis), axis=axis)
    if not (doubtful := [each for each in range(rank) if length_of(data, each) != length_of(indices, each)]):
        return [result]
    fits = op.all_of(op.at_most(op.Shape(indices), op.Shape(data)))
    result = op.checked(result, fits, f"the indices of {node.name!r} are larger than its data")
    return [in_corner(op, data, indices, doubtful, lambda _: result)]


def _invert_permutation(op: Builder, node: ir.Node) -> Outputs | None:
    return _from_scatter(op, node) if node.op_type in _SCATTERS else _from_sort(op, node)


INVERT_PERMUTATION = Rule(
    "InvertPermutation", ("TopK", f"{DOMAIN}.TopK", f"{DOMAIN}.Sort", *_SCATTERS), _invert_permutation
)
UNSORT = Rule("InvertPermutation", ("ScatterElements",), _unsort)
