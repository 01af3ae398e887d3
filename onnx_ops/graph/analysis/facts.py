"""What is known about a value, and the queries on it. No query walks the graph: propagation.py has stored the answers.

A *length* is the extent of one axis, and a *size* is a number of elements. Lengths are traced to the tensors they are
read from. Symbolic names are not relied on, since models reuse one name for lengths that differ.
"""

import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, TypeGuard

import onnx_ir as ir
from numpy.typing import NDArray

from onnx_ops.graph.analysis.symbolic_int import ONE, SymbolicInt

FACTS_KEY = "onnx_ops.facts"  # In a value's `meta`, which is never saved.
MISTYPED_KEY = "onnx_ops.mistyped"  # In a node's `meta`: the attributes that don't match its schema.
MAX_CONSTANT_SIZE = 64  # The facts keep the elements of constants up to this size: shapes, axes and scalars.
MAX_LOOKBACK = 16  # Steps from one node. Without a limit, many readers of one long chain would take quadratic time.
COMPARISONS = {
    "Equal": operator.eq,
    "Less": operator.lt,
    "Greater": operator.gt,
    "LessOrEqual": operator.le,
    "GreaterOrEqual": operator.ge,
}


class UnprovenError(Exception):
    """A subgraph looks like one of our ops, but isn't known to be one. The message says why."""


class Doubt(IntEnum):
    """What a runtime may wrongly believe of a value's shape, from a declaration on it or on one of its ancestors."""

    NONE = 0
    NAMES = 1  # That two lengths of one name are equal.
    SHAPE = 2  # A rank or a fixed length.


@dataclass(slots=True)
class Facts:
    origin: ir.Value  # The earliest value that has the same elements in the same order.
    size: SymbolicInt
    lengths: Sequence[SymbolicInt] = ()  # Empty if the rank is unknown.
    reshaped_from: ir.Value | None = None  # The next value on the way to `origin`.
    constant: NDArray[Any] | None = None  # Its elements, if it is a small constant.
    integers: Sequence[SymbolicInt | None] | None = None  # The elements of a small integer tensor, such as a shape.
    is_stored: bool = False  # Whether its elements are those of the model's inputs and constants, only moved.
    is_model_output: bool = False
    doubt: Doubt = Doubt.NONE
    notes: dict[str, Any] = field(default_factory=dict)  # What rules have worked out, so that none does it twice.


def facts_of(value: ir.Value) -> Facts:
    if FACTS_KEY not in value.meta:
        raise UnprovenError(f"nothing is known to compute {value.name!r} before it is read")
    facts: Facts = value.meta[FACTS_KEY]
    return facts


def doubt_of(values: Iterable[ir.Value | None]) -> Doubt:
    """Return the greatest doubt among the values. A value that isn't inferred yet has none."""
    inferred = (value for value in values if value is not None and FACTS_KEY in value.meta)
    return max((facts_of(value).doubt for value in inferred), default=Doubt.NONE)


def is_set_by_caller(node: ir.Node) -> bool:
    """Whether the node is in a function, and takes an attribute from that function's caller."""
    return any(attribute.is_ref() for attribute in node.attributes.values())


def made_by(value: ir.Value | None, *op_types: str, domain: str = "") -> ir.Node | None:
    """Return the value's producer, if it has one of these op types and a function's caller can't alter it."""
    node = None if value is None else value.producer()
    if node is None or node.op_type not in op_types or node.domain != domain:
        return None
    return None if is_set_by_caller(node) else node


def operand(node: ir.Node, index: int = 0) -> ir.Value:
    """Return an input of the node, or raise UnprovenError if it is omitted."""
    value = node.inputs[index] if index < len(node.inputs) else None
    if value is None:
        raise UnprovenError(f"a {node.op_type} node lacks an input")
    return value


def attribute(node: ir.Node, name: str, default: Any = None) -> Any:
    """Return the value of an attribute of the node, or raise UnprovenError if it doesn't match the schema."""
    if name in node.meta.get(MISTYPED_KEY, ()):
        raise UnprovenError(f"the attribute {name!r} of a {node.op_type} node is not as its schema defines it")
    return node.attributes[name].value if name in node.attributes else default


def constant_of(value: ir.Value | None) -> NDArray[Any] | None:
    """Return the elements of a small constant. An initializer that is also an input isn't one: a feed overrides it."""
    return None if value is None else facts_of(value).constant


def is_minus_infinity(value: ir.Value) -> bool:
    """Whether the value is that constant, as a scalar."""
    return (fixed := constant_of(value)) is not None and fixed.ndim == 0 and bool(fixed == -math.inf)


def rank_of(value: ir.Value) -> int | None:
    return None if value.shape is None else len(value.shape)


def is_never_zero(length: object) -> TypeGuard[int]:
    """Whether an entry of a shape is fixed, and positive."""
    return isinstance(length, int) and length > 0


def static_size(value: ir.Value) -> int | None:
    lengths = [length for length in value.shape or () if isinstance(length, int)]
    return math.prod(lengths) if len(lengths) == rank_of(value) else None


def origin_of(value: ir.Value) -> ir.Value:
    """Return the earliest value that has the same elements in the same order, whatever its shape."""
    return facts_of(value).origin


def size_of(value: ir.Value) -> SymbolicInt:
    """Return the value's number of elements."""
    return facts_of(value).size


def length_of(value: ir.Value, axis: int) -> SymbolicInt:
    """Return the length of an axis of a value whose rank is known."""
    return facts_of(value).lengths[axis]


def is_column(value: ir.Value) -> bool:
    """Whether the value is known to be a matrix of one column."""
    return list(facts_of(value).lengths[1:]) == [ONE]


def matching_axis(value: ir.Value, axis: int, reshaped: ir.Value) -> int | None:
    """Return the axis of `reshaped` that has the lanes of `axis` in `value`, which has the same elements.

    Return None unless the two shapes differ only in axes of length 1.
    """
    own, other = (
        {index: length for index, length in enumerate(facts_of(each).lengths) if length != ONE}
        for each in (value, reshaped)
    )
    if facts_of(value).lengths == facts_of(reshaped).lengths:
        return axis
    return dict(zip(own, other, strict=True)).get(axis) if list(own.values()) == list(other.values()) else None


def integers_of(value: ir.Value | None) -> list[SymbolicInt] | None:
    """Return the elements of a small integer tensor, if all are known, at least in terms of lengths."""
    items = None if value is None else facts_of(value).integers
    known = [item for item in items or () if item is not None]
    return known if items is not None and len(known) == len(items) else None


def fixed_integers(value: ir.Value | None) -> list[int] | None:
    """Return the elements of a small integer tensor, if all are known numbers."""
    items = integers_of(value)
    return None if items is None or any(each.terms for each in items) else [each.constant for each in items]


def top_k_count(node: ir.Node) -> SymbolicInt | None:
    """Return the k of a TopK, if it is known."""
    if len(node.inputs) == 1:
        return SymbolicInt(count) if isinstance(count := attribute(node, "k"), int) else None
    counts = integers_of(operand(node, 1))
    return counts[0] if counts else None


def slice_bounds(node: ir.Node) -> list[tuple[int, int]] | None:
    """Return the start and the end on each axis that a Slice names, if they are constant and each step is 1."""
    if len(node.inputs) == 1:
        starts, ends = attribute(node, "starts"), attribute(node, "ends")
    else:
        starts, ends = fixed_integers(operand(node, 1)), fixed_integers(operand(node, 2))
    has_steps = any(steps is not None and set(fixed_integers(steps) or [0]) != {1} for steps in node.inputs[4:])
    return list(zip(starts, ends, strict=False)) if starts and ends and not has_steps else None
