"""Follows a broadcast comparison through the casts, masks, weights and moves that come before its reduction.

However it is spelled, such a tensor has one value where a pair is *selected* and another elsewhere. It is described by
small tensors alone, so that a rule can reduce it without making it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from onnx_ops.domain import ANY_TYPE, NUMERIC_OR_BOOL
from onnx_ops.graph.analysis.ancestors import fold_ancestors
from onnx_ops.graph.analysis.checks import check_behind
from onnx_ops.graph.analysis.constants import cast_exactly, is_finite, stored_array
from onnx_ops.graph.analysis.expansions import is_filled_with
from onnx_ops.graph.analysis.facts import (
    COMPARISONS,
    MAX_LOOKBACK,
    UnprovenError,
    attribute,
    facts_of,
    fixed_integers,
    integers_of,
    made_by,
    operand,
    rank_of,
    static_size,
)
from onnx_ops.graph.analysis.ranges import range_of
from onnx_ops.graph.analysis.symbolic_int import ONE, SymbolicInt
from onnx_ops.graph.building.builder import DOUBLE, FLOAT, HIGHEST, INT32, INT64, Builder
from onnx_ops.graph.rules.half_precision import check_rounding_is_kept
from onnx_ops.graph.rules.pairs.factors import (
    Factor,
    Labels,
    Lengths,
    before_expansion,
    broadcast_each_other,
    long_lengths,
)
from onnx_ops.graph.rules.pairs.masks import Band, is_flags, terms_of, triangle_of

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **COMPARISONS,
    **{"Not": np.logical_not, "And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor, "Where": np.where},
    **{"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Neg": np.negative},
}
_CASTS = ("Cast", "CastLike")
_MOVES = ("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Expand", "Slice", "Transpose", "Trilu")
STEPS = (*_FUNCTIONS, *_CASTS, *_MOVES)  # The ops that an all-pairs tensor is followed through.
SOURCES = (*COMPARISONS, "OneHot")
_HALVES = (ir.DataType.FLOAT16, ir.DataType.BFLOAT16)
_UNKNOWN_RANKS = "the ranks and types of the compared tensors are not known: declare the shapes of the model's inputs"


@dataclass(frozen=True, eq=False)
class Selection:
    """The pairs for which a comparison holds, or else fails, and that pass each mask and lie in the band."""

    relation: str
    left: Factor
    right: Factor
    is_negated: bool = False
    masks: tuple[Factor, ...] = ()
    band: Band | None = None

    @property
    def is_masked(self) -> bool:
        return bool(self.masks or self.band)

    @property
    def is_mutual(self) -> bool:
        return broadcast_each_other(self.left.lengths, self.right.lengths)

    @property
    def has_one_probe(self) -> bool:
        return not (self.left.lengths and self.right.lengths)

    @property
    def is_a_lookup(self) -> bool:
        """Whether a table could save work: it serves many elements, or is made as the model loads."""
        return self.is_mutual or (self.has_one_probe and (self.left.is_constant or self.right.is_constant))


@dataclass(frozen=True)
class PairMatrix:
    """A tensor that is `on` for the selected pairs, and `off` for the others."""

    selection: Selection
    on: Factor
    off: Factor
    labels: Labels
    lengths: Lengths
    steps: int = 1  # The number of nodes that compute it.
    spreads_nan: bool = False  # Whether `off` stands for `0 * on`, which is NaN where `on` is not finite.

    def negated(self) -> "PairMatrix":
        """Return the same tensor, described by the other pairs."""
        if self.selection.is_masked or self.spreads_nan:
            raise UnprovenError("its masks set pairs to different values")
        selection = replace(self.selection, is_negated=not self.selection.is_negated)
        return replace(self, selection=selection, on=self.off, off=self.on)

    def masked(self, terms: Sequence[Factor | Band], filler: NDArray[Any] | None) -> "PairMatrix":
        """Return the tensor with the filler for each pair of which a term doesn't hold."""
        matrix = self if self.off.scalar is not None and self.off.scalar == filler else self.negated()
        if filler is None or matrix.off.scalar is None or matrix.off.scalar != filler:
            raise UnprovenError("its masks set pairs to different values")
        masks, band = list(matrix.selection.masks), matrix.selection.band
        for term in terms:
            if isinstance(term, Band):
                band = band.within(term) if band else term
            else:
                masks.append(term)
        return replace(matrix, selection=replace(matrix.selection, masks=tuple(masks), band=band))

    def times(self, weights: Factor) -> "PairMatrix":
        matrix = self.negated() if self.on.is_number(0) else self
        if not matrix.off.is_number(0) or matrix.spreads_nan or not (matrix.on.is_number(1) or weights.is_finite):
            raise UnprovenError("the pairs that don't match are not known to add nothing")
        on = _applied("Mul", weights.dtype, [matrix.on, weights])
        return replace(matrix, on=on, spreads_nan=not weights.is_finite)


_Found = PairMatrix | str | None  # A string is the reason why a tensor that comes from all pairs can't be described.


def _applied(op_type: str, dtype: ir.DataType | None, inputs: Sequence[Factor]) -> Factor:
    """Return an elementwise op's result. Known numbers are folded, so that flags stay known as such."""
    first, last, numbers = inputs[0], inputs[-1], [each.scalar for each in inputs if each.scalar is not None]
    if op_type == "Where" and first.scalar is not None:
        return inputs[1 if first.scalar else 2]
    if op_type not in (*_CASTS, "Where") and first.dtype in _HALVES and not all(x in (0, 1) for x in numbers):
        raise UnprovenError("it computes in 16-bit floats, which ONNX Runtime may then round at another place")
    if len(numbers) == len(inputs) and (op_type != "Div" or (dtype and dtype.is_floating_point())):
        with np.errstate(all="ignore"):
            folded = cast_exactly(numbers[0], dtype) if op_type in _CASTS else _FUNCTIONS[op_type](*numbers)
        if folded is not None:
            return Factor.number(np.asarray(folded))
    for one, other in ((first, last), (last, first)) if op_type in ("Add", "Mul") else ():
        if one.is_number(op_type == "Mul") or (op_type == "Mul" and other.is_number(0) and one.is_finite):
            return other
    if op_type in _CASTS:
        return Factor.computed(dtype, lambda op, x: op.Cast(x, to=dtype), first)
    return Factor.computed(dtype, lambda op, *given: op.node(op_type, *given)[0], *inputs)


def _compared(node: ir.Node) -> tuple[ir.Value, ir.Value]:
    """Return a comparison's operands. Those of `a - b > 0` are `a` and `b`, where that is the same as `a > b`."""
    operands = operand(node), operand(node, 1)
    for side, (x, zero) in enumerate((operands, operands[::-1])):
        magnitude = made_by(x, "Abs") if node.op_type == "Equal" else None
        difference = made_by(operand(magnitude) if magnitude else x, "Sub")
        if not difference or "axis" in difference.attributes or rank_of(zero) != 0 or not is_filled_with(zero, 0):
            continue
        a, b = operand(difference), operand(difference, 1)
        if x.dtype in (FLOAT, DOUBLE):  # The difference of two equal infinities is NaN.
            is_exact = node.op_type in ("Less", "Greater") or is_finite(a) or is_finite(b)
        elif x.dtype in (INT32, INT64):
            spread = max(range_of(a).high - range_of(b).low, range_of(b).high - range_of(a).low)
            is_exact = node.op_type == "Equal" or spread <= int(x.dtype.max)
        else:
            is_exact = False
        if is_exact:
            return (b, a) if side else (a, b)
    return operands


def _from_comparison(node: ir.Node) -> PairMatrix | None:
    operands = _compared(node)
    if any(static_size(x) == 1 and (integers_of(x) or stored_array(x) is not None) for x in operands):
        return None
    if any(x.shape is None or x.dtype is None for x in operands):
        raise UnprovenError(_UNKNOWN_RANKS)
    if "axis" in node.attributes:
        raise UnprovenError(f"its {node.op_type} broadcasts in the way of opset 6 and before")
    labels = range(max(rank_of(x) or 0 for x in operands))
    left, right = (
        Factor.beside(x, labels, long_lengths(before_expansion(other), labels))
        for x, other in (operands, operands[::-1])
    )
    if left.lengths.keys() == right.lengths.keys() or left.dtype not in ANY_TYPE:
        return None
    on, off = (Factor.number(np.array(flag)) for flag in (True, False))
    matrix = PairMatrix(Selection(node.op_type, left, right), on, off, labels, {}, steps=2)
    try:
        check_rounding_is_kept(operands)
    except UnprovenError:
        if matrix.selection.is_mutual:
            raise
        return None
    return matrix


def _from_one_hot(node: ir.Node) -> PairMatrix:
    """Describe a OneHot as the comparison of each index with each class."""
    ids, depths, values = operand(node), stored_array(operand(node, 1)), stored_array(operand(node, 2))
    rank, axis = rank_of(node.outputs[0]), attribute(node, "axis", -1)
    if rank is None or ids.dtype is None or ids.shape is None:
        raise UnprovenError(_UNKNOWN_RANKS)
    if depths is None or depths.size != 1 or values is None or values.shape != (2,) or values.dtype.kind == "O":
        raise UnprovenError("the depth and the values of its OneHot are not constant numbers")
    if not ids.dtype.is_integer() or not 1 < depths.item() < 2**31:
        raise UnprovenError("its OneHot doesn't take integers to several classes")
    depth, axis, may_wrap = int(depths.item()), axis % rank, range_of(ids).low < 0

    def indices(op: Builder, x: ir.Value) -> ir.Value:
        return op.wrapped(op.cast(x, INT64), op.constant(depth)) if may_wrap else op.cast(x, INT64)

    left = Factor.computed(INT64, indices, Factor.of(ids, [label for label in range(rank) if label != axis]))
    off, on = (Factor.number(values[index, ...]) for index in (0, 1))
    return PairMatrix(Selection("Equal", left, Factor.positions(axis, depth)), on, off, range(rank), {})


def _moved(node: ir.Node, matrix: PairMatrix) -> PairMatrix | None:
    """Describe the result of a node that moves the elements, if it keeps the long axes apart."""
    result, labels = node.outputs[0], matrix.labels
    if node.op_type == "Transpose":
        return replace(matrix, labels=[labels[axis] for axis in attribute(node, "perm", range(len(labels))[::-1])])
    if node.op_type == "Trilu":
        if (band := triangle_of(node, labels)) is None or matrix.spreads_nan:
            raise UnprovenError("the diagonal of its Trilu is not a constant, or it comes after weights")
        return matrix.masked([band], np.array(0))
    if facts_of(result).reshaped_from is not None and not check_behind(result):
        if (lengths := facts_of(result).lengths) == facts_of(operand(node)).lengths:
            return matrix
        if [each for each in lengths if each != ONE] != list(matrix.lengths.values()):
            return None
        kept, spare = iter(matrix.lengths), max(labels) + 1
        return replace(
            matrix, labels=[spare + axis if each == ONE else next(kept) for axis, each in enumerate(lengths)]
        )
    settings = [fixed_integers(each) for each in node.inputs[1:]] if node.op_type == "Slice" else []
    match settings:
        case [[-1], [end], [axis], [-1]] if end <= -HIGHEST and not matrix.selection.band:
            label, old = labels[axis], matrix.selection
            left, right, on, off = (x.flipped(label) for x in (old.left, old.right, matrix.on, matrix.off))
            selection = replace(old, left=left, right=right, masks=tuple(x.flipped(label) for x in old.masks))
            return replace(matrix, selection=selection, on=on, off=off)
    return None


def _as_masked(node: ir.Node, matrix: PairMatrix, place: int) -> PairMatrix | None:
    """Describe the node's result if it masks the matrix, which is its input at this place."""

    def masked(flags: ir.Value, answer: bool, filler: NDArray[Any] | None) -> PairMatrix:
        return matrix.masked(terms_of(flags, matrix.labels, answer, matrix.lengths), filler)

    if node.op_type == "Where" and place and not matrix.spreads_nan:
        filler = Factor.beside(operand(node, 3 - place), matrix.labels, matrix.lengths)
        return masked(operand(node), place == 1, filler.scalar)
    if node.op_type in ("And", "Or"):
        return masked(operand(node, 1 - place), node.op_type == "And", np.array(node.op_type == "Or"))
    if node.op_type == "Mul" and is_flags(flags := operand(node, 1 - place)):
        is_exact = matrix.spreads_nan or (matrix.on.is_finite and matrix.off.is_finite)
        return masked(flags, True, np.array(0)) if is_exact else None
    return None


def _elementwise(node: ir.Node, found: Sequence[_Found]) -> PairMatrix | None:
    result, inputs = node.outputs[0], _sources(node.outputs[0])
    if result.dtype not in NUMERIC_OR_BOOL or any(x.shape is None for x in inputs) or "axis" in node.attributes:
        return None
    matrices = {place: each for place, each in enumerate(found) if isinstance(each, PairMatrix)}

    rank = rank_of(result) or 0

    def precedence(place: int) -> tuple[bool, ...]:
        """Tell the matrix from its masks, which are often comparisons too."""
        each = matrices[place]
        is_band = all(isinstance(term, Band) for term in terms_of(inputs[place], each.labels, True, each.lengths))
        return each.selection.is_mutual, not is_band, len(each.lengths) == len(long_lengths(result, range(rank)))

    place = max(matrices, key=precedence) if len(matrices) > 1 else min(matrices)
    matrix, spare = matrices[place], max(matrices[place].labels) + 1
    same = {
        index: each
        for index, each in matrices.items()
        if each.selection is matrix.selection and list(each.labels) == list(matrix.labels)
    }
    labels = [*range(spare, spare + rank - len(matrix.labels)), *matrix.labels]
    matrix = replace(matrix, labels=labels, steps=sum(each.steps for each in same.values()))
    if len(same) == 1 and (masked := _as_masked(node, matrix, place)):
        return masked
    if matrix.spreads_nan or any(each.spreads_nan for each in same.values()):
        return None
    others = {index: Factor.beside(x, labels, matrix.lengths) for index, x in enumerate(inputs) if index not in same}
    if node.op_type == "Mul" and not all(each.is_finite for each in others.values()):
        return matrix.times(others[1 - place])
    on, off = (
        _applied(node.op_type, result.dtype, [others.get(at) or getattr(same[at], part) for at in range(len(inputs))])
        for part in ("on", "off")
    )
    is_uniform = on.scalar is not None and off.scalar is not None and on.scalar == off.scalar
    return None if is_uniform else replace(matrix, on=on, off=off)


def _sources(value: ir.Value) -> list[ir.Value]:
    if (node := made_by(value, *STEPS)) is None:
        return []
    return [operand(node, index) for index in range(len(node.inputs) if node.op_type in _FUNCTIONS else 1)]


def _described(node: ir.Node, found: Sequence[_Found]) -> _Found:
    if node.op_type == "OneHot":
        return _from_one_hot(node)
    if node.op_type in COMPARISONS and (matrix := _from_comparison(node)):
        return matrix
    if not (matrices := [each for each in found if isinstance(each, PairMatrix)]):
        return next(filter(None, found), None)
    if node.outputs[0].shape is None or max(each.steps for each in matrices) >= MAX_LOOKBACK:
        return None
    try:
        matrix = _moved(node, matrices[0]) if node.op_type in _MOVES else _elementwise(node, found)
    except UnprovenError:
        if any(each.selection.is_mutual for each in matrices):
            raise
        return None
    return matrix and replace(matrix, steps=matrix.steps + 1)


def _step(value: ir.Value, found: list[_Found]) -> _Found:
    if (node := made_by(value, *STEPS, "OneHot")) is None:
        return None
    try:
        matrix = _described(node, found)
    except UnprovenError as reason:
        return str(reason)
    if not isinstance(matrix, PairMatrix):
        # A reason is passed on by the casts that lead to a reduction, but not through the rest of a network.
        return matrix if node.op_type in (*_CASTS, *_MOVES, "Not", "And", "Or") else None
    lengths: Sequence[SymbolicInt] = facts_of(value).lengths
    return replace(matrix, lengths=long_lengths(value, matrix.labels)) if len(lengths) == len(matrix.labels) else None


def matrix_of(value: ir.Value) -> PairMatrix | None:
    """Describe a value that comes from a broadcast comparison. Raise UnprovenError if it nearly can be."""
    found = fold_ancestors(value, "pair matrix", _sources, _step)
    if isinstance(found, str):
        raise UnprovenError(found)
    return found
