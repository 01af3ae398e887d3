"""Integers that are known only in terms of the lengths of tensors."""

from collections.abc import Iterable
from dataclasses import dataclass

import onnx_ir as ir

# The length of one axis of a tensor or, with None for the axis, its number of elements.
_Length = tuple[ir.Value, int | None]
_Unknown = tuple[_Length, ...]  # The product of these, in a fixed order.
_MAX_FACTORS = 4


@dataclass(frozen=True)
class SymbolicInt:
    """An integer, as a constant plus multiples of unknown lengths and of their products."""

    constant: int = 0
    terms: frozenset[tuple[_Unknown, int]] = frozenset()

    def plus(self, other: "SymbolicInt", factor: int = 1) -> "SymbolicInt":
        return total([(self, 1), (other, factor)])

    def exceeds(self, other: "SymbolicInt") -> bool:
        """Whether this number is greater than the other, whatever the lengths are."""
        difference = self.plus(other, -1)
        return difference.constant > 0 and all(count > 0 for _, count in difference.terms)

    def is_zero_with(self, other: "SymbolicInt") -> bool:
        """Whether this number is known to be 0 if the other is: it is the other, or a product of which that is part."""
        if self.constant or other.constant or len(self.terms) != 1 or len(other.terms) != 1:
            return self == other
        ((factors, _),), ((others, _),) = self.terms, other.terms
        return set(others) <= set(factors)

    def is_fixed_below(self, limit: int) -> bool:
        return not self.terms and self.constant < limit

    def times(self, other: "SymbolicInt") -> "SymbolicInt | None":
        """Return the product, or None unless a factor is a constant or the result is one short product of lengths."""
        if not self.terms or not other.terms:
            return total([(self, other.constant) if self.terms else (other, self.constant)])
        if self.constant or other.constant or len(self.terms) + len(other.terms) != 2:
            return None
        ((left, count),), ((right, other_count),) = self.terms, other.terms
        factors = sorted(left + right, key=lambda length: (id(length[0]), str(length[1])))
        return (
            SymbolicInt(0, frozenset([(tuple(factors), count * other_count)])) if len(factors) <= _MAX_FACTORS else None
        )

    def over(self, divisor: int) -> "SymbolicInt | None":
        """Return the quotient, or None unless the division is exact whatever the lengths are."""
        if self.constant % divisor or any(count % divisor for _, count in self.terms):
            return None
        return SymbolicInt(self.constant // divisor, frozenset((each, count // divisor) for each, count in self.terms))


ONE = SymbolicInt(1)


def total(multiples: Iterable[tuple[SymbolicInt, int]]) -> SymbolicInt:
    """Return the sum of `number * factor` over the pairs."""
    constant = 0
    terms: dict[_Unknown, int] = {}
    for number, factor in multiples:
        constant += factor * number.constant
        for each, count in number.terms:
            terms[each] = terms.get(each, 0) + factor * count
    return SymbolicInt(constant, frozenset(term for term in terms.items() if term[1]))


def unknown(value: ir.Value, axis: int | None = None) -> SymbolicInt:
    """Return the symbol for the length of an axis of the value or, with no axis, for its size."""
    return SymbolicInt(0, frozenset([(((value, axis),), 1)]))


def measured_tensors(number: SymbolicInt) -> list[ir.Value]:
    """Return the tensors whose lengths or sizes the number depends on, in a repeatable order."""
    return sorted({value for factors, _ in number.terms for value, _ in factors}, key=lambda value: value.name or "")
