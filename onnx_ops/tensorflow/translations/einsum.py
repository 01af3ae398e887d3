"""Sums of products in Einstein's notation."""

import re
import string
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.building.tape import Operand
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import OF_INTEGERS, Condition, translates
from onnx_ops.tensorflow.translations.validation import checked_lengths


def _in_lower_case(node: Any) -> None:
    """Rename each capital label to an unused small letter, since ONNX Runtime takes only small letters."""
    equation = node.get_attr_str("equation")
    free = (letter for letter in string.ascii_lowercase if letter not in equation)
    capitals = sorted({letter for letter in equation if letter.isupper()})
    node.set_attr("equation", equation.translate(dict(zip(map(ord, capitals), free, strict=False))))


def _labels(equation: str, ranks: Sequence[int]) -> list[str]:
    """Return the labels of each operand and of the result, with a digit for each axis of an ellipsis."""
    terms = re.split(",|->", equation)
    widths = [rank - len(term) + 3 if "..." in term else 0 for term, rank in zip(terms, ranks, strict=False)]
    return [
        term.replace("...", string.digits[:width][::-1])
        for term, width in zip(terms, [*widths, max(widths)], strict=True)
    ]


def _is_a_contraction(node: Any) -> bool:
    """Return whether the Einsum has two operands, no diagonal, and no sum over a label that only one operand has."""
    ranks = [node.graph.get_rank(name) for name in node.input]
    if len(ranks) != 2 or None in ranks or max(ranks) > len(string.digits):
        return False
    a, b, result = terms = _labels(node.get_attr_str("equation"), ranks)
    return all(len(set(term)) == len(term) for term in terms) and set(a) ^ set(b) <= set(result)


def _lengths(op: Builder, x: ir.Value, term: str, labels: Sequence[str]) -> Operand:
    axes = np.array([term.index(label) for label in labels], np.int64)
    known = [x.shape[axis] if x.shape else None for axis in axes.tolist()]
    return np.array(known, np.int64) if all(isinstance(each, int) for each in known) else op.Gather(op.Shape(x), axes)


def _as_matrices(
    op: Builder, x: ir.Value, term: str, batch: list[str], rows: list[str], columns: list[str]
) -> ir.Value:
    ordered = op.reordered(x, term, batch + rows + columns)
    if len(rows) == len(columns) == 1:
        return ordered
    sides = (op.product(op.join(_lengths(op, x, term, labels))) for labels in (rows, columns))
    return op.reshape(ordered, op.join(_lengths(op, x, term, batch), *sides))


def _axis_of(label: str, term: str) -> int:
    """Return a label's axis. After an ellipsis it is counted from the end, so the rank need not be known."""
    position = term.index(label)
    return position - len(term) * ("..." in term[:position])


def _checked(op: Builder, marker: Marker, result: ir.Value, labels: Iterable[str]) -> ir.Value:
    """Check that the operands agree on each label's length. ONNX would broadcast a 1, but TensorFlow doesn't."""
    terms = marker.attribute("equation").split("->")[0].split(",")
    groups = (
        [(x, _axis_of(label, term)) for x, term in zip(marker.inputs, terms, strict=True) if label in term]
        for label in dict.fromkeys(filter(str.isalpha, labels))
    )
    return checked_lengths(op, marker, result, *groups)


@translates("Einsum", when=Condition("that is a product of matrices", _is_a_contraction), opset=9, becomes="`MatMul`")
def contraction(op: Builder, marker: Marker) -> Outputs:
    """Translate to a MatMul. ONNX Runtime's Einsum is slower, and tf2onnx's MatMul fails on an empty batch."""
    (x, y), (a, b, result) = marker.inputs, _labels(marker.attribute("equation"), [marker.rank(0), marker.rank(1)])
    batch = [label for label in result if label in a and label in b]
    summed = [label for label in a if label not in result]
    rows, columns = [label for label in a if label not in b], [label for label in b if label not in a]
    product = op.MatMul(_as_matrices(op, x, a, batch, rows, summed), _as_matrices(op, y, b, batch, summed, columns))
    product = _checked(op, marker, product, batch)
    if not len(rows) == len(columns) == 1:
        outer = op.slice(op.Shape(product), 0, len(batch))
        product = op.reshape(product, op.join(outer, _lengths(op, x, a, rows), _lengths(op, y, b, columns)))
    return [op.reordered(product, batch + rows + columns, result)]


@translates("Einsum", when=OF_INTEGERS, opset=12, amend=_in_lower_case)
def integer_einsum(op: Builder, marker: Marker) -> Outputs:
    """Translate an Einsum of integers exactly.

    ONNX Runtime rounds the sum over a label that only one operand has. So that sum becomes a product with ones.
    """
    given, result = marker.attribute("equation").split("->")
    terms, operands = given.split(","), marker.inputs
    for position, (term, x) in enumerate(zip(given.split(","), marker.inputs, strict=True)):
        others = result + "".join(given.split(",")[:position] + given.split(",")[position + 1 :])
        kept = "".join(dict.fromkeys(re.findall(r"\.\.\.|\w", term)))
        for label in sorted(set(term) - set(others) - {"."}):
            ones = op.filled(op.length(x, _axis_of(label, term)), 1, marker.output_type())
            kept = kept.replace(label, "")
            operands[position] = op.Einsum(operands[position], ones, equation=f"{terms[position]},{label}->{kept}")
            terms[position] = kept
    return [_checked(op, marker, op.Einsum(*operands, equation=f"{','.join(terms)}->{result}"), given)]


@translates("Einsum", opset=12, amend=_in_lower_case, becomes="`Einsum`")
def einsum(op: Builder, marker: Marker) -> Outputs:
    equation = marker.attribute("equation")
    return [_checked(op, marker, op.Einsum(*marker.inputs, equation=equation), equation)]
