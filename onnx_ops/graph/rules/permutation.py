"""InvertPermutation from the argsort of an argsort."""

from dataclasses import dataclass, replace

import ml_dtypes
import onnx_ir as ir

from onnx_ops.domain import DOMAIN, FLOATS, INTEGERS
from onnx_ops.graph.editing import Builder, constant, is_read, our_node
from onnx_ops.graph.facts import (
    Sum,
    UnprovenError,
    attribute,
    constant_of,
    fixed_integers,
    integers_of,
    length_of,
    made_by,
    operand,
    rank_of,
    top_k_count,
)
from onnx_ops.graph.rules.rule import Outputs, Rule

_NOT_A_PERMUTATION = "what it sorts is not known to be a permutation"


@dataclass(frozen=True)
class _Permuted:
    """A tensor that equals `sign * permutation + offset` exactly."""

    permutation: ir.Value
    length: Sum
    sign: int = 1
    offset: int = 0


def _sorts_whole_axis(top_k: ir.Node) -> bool:
    keys, axis = operand(top_k), attribute(top_k, "axis", -1)
    rank = rank_of(keys)
    return rank is not None and -rank <= axis < rank and top_k_count(top_k) == length_of(keys, axis)


def _check_exact(permuted: _Permuted, dtype: ir.DataType | None) -> _Permuted:
    # An unknown length is taken to fit an int32, as graphs that keep indices in one take it to.
    largest = 2**31 - 2 if permuted.length.terms else max(permuted.length.constant - 1, 0)
    ends = (permuted.offset, permuted.offset + permuted.sign * largest)
    if dtype is not None and dtype in FLOATS:
        fits = max(map(abs, ends)) <= 2 ** (ml_dtypes.finfo(dtype.numpy()).nmant + 1)
    else:
        fits = dtype is not None and dtype in INTEGERS and dtype.min <= min(ends) and max(ends) <= dtype.max
    if not fits:
        raise UnprovenError(f"the indices pass through {str(dtype).lower()}, which may not hold them all exactly")
    return permuted


def _counts_up(table: ir.Value, length: Sum) -> bool:
    """Whether the table is 0, 1, 2 and so on, for `length` entries."""
    if cast := made_by(table, "Cast"):
        _check_exact(_Permuted(table, length), table.dtype)
        return _counts_up(operand(cast), length)
    if steps := made_by(table, "Range"):
        start, limit, delta = steps.inputs
        return fixed_integers(start) == [0] and fixed_integers(delta) == [1] and integers_of(limit) == [length]
    return (
        rank_of(table) == 1
        and (items := fixed_integers(table)) is not None
        and length == Sum(len(items))
        and items == list(range(len(items)))
    )


def _shifted(node: ir.Node, axis: int) -> _Permuted:
    for index in (0, 1):
        shift = constant_of(operand(node, 1 - index))
        if shift is None or shift.shape != () or not float(shift).is_integer():
            continue
        permuted = _trace(operand(node, index), axis)
        if node.op_type == "Add":
            return replace(permuted, offset=permuted.offset + int(shift))
        if index == 0:
            return replace(permuted, offset=permuted.offset - int(shift))
        return replace(permuted, sign=-permuted.sign, offset=int(shift) - permuted.offset)
    raise UnprovenError(_NOT_A_PERMUTATION)


def _trace(value: ir.Value, axis: int) -> _Permuted:
    """How the value follows from a permutation along `axis`."""
    rank = rank_of(value)
    if node := made_by(value, "Identity", "Cast"):
        permuted = _trace(operand(node), axis)
    elif node := made_by(value, "Neg"):
        permuted = _trace(operand(node), axis)
        permuted = replace(permuted, sign=-permuted.sign, offset=-permuted.offset)
    elif node := made_by(value, "Add", "Sub"):
        permuted = _shifted(node, axis)
    elif (node := made_by(value, "Gather", "GatherElements")) and rank_of(operand(node)) == 1:
        permuted = _trace(operand(node, 1), axis)
        if (permuted.sign, permuted.offset) != (1, 0) or not _counts_up(operand(node), permuted.length):
            raise UnprovenError(_NOT_A_PERMUTATION)
    elif rank and (node := made_by(value, "TopK") or made_by(value, "InvertPermutation", domain=DOMAIN)):
        if node.op_type == "TopK" and not (value.index() == 1 and _sorts_whole_axis(node)):
            raise UnprovenError(_NOT_A_PERMUTATION)
        own_axis = attribute(node, "axis", -1 if node.op_type == "TopK" or rank == 1 else None)
        if own_axis is None or own_axis % rank != axis % rank:
            raise UnprovenError("what it sorts is a permutation along another axis")
        permuted = _Permuted(value, length_of(value, axis))
    else:
        raise UnprovenError(_NOT_A_PERMUTATION)
    return _check_exact(permuted, value.dtype)


def _invert_permutation(op: Builder, node: ir.Node, _opset: int) -> Outputs | None:
    if len(node.outputs) != 2 or not is_read(node.outputs[1]):
        return None
    axis = attribute(node, "axis", -1)
    if not _sorts_whole_axis(node) or not attribute(node, "sorted", 1):
        raise UnprovenError("it is not known to sort the whole axis")
    permuted = _trace(operand(node), axis)
    if is_read(node.outputs[0]):
        raise UnprovenError("its sorted values are read too")
    indices = permuted.permutation
    if indices.dtype != ir.DataType.INT64:
        indices = op.Cast(indices, to=int(ir.DataType.INT64))
    if (permuted.sign < 0) != bool(attribute(node, "largest", 1)):
        count = op.Gather(op.Shape(indices), constant(op, axis % (rank_of(permuted.permutation) or 1)))
        indices = op.Sub(op.Sub(count, constant(op, 1)), indices)
    return None, *our_node(op, "InvertPermutation", indices, axis=axis)


INVERT_PERMUTATION = Rule("InvertPermutation", ("TopK",), _invert_permutation)
