"""Proves PyTorch's symbolic conditions on lengths, and builds the nodes that compute its symbolic expressions."""

from collections.abc import Callable, Mapping
from functools import reduce

import onnx_ir as ir
import sympy
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from onnx_ops.graph.building import arithmetic
from onnx_ops.graph.building.builder import DOUBLE, INT64, Builder

# The ONNX op for each class of sympy expression. These take any number of operands.
_NODES = {
    **{"Add": "Add", "Mul": "Mul", "Min": "Min", "Max": "Max", "Mod": "Mod", "PythonMod": "Mod"},
    **{"Pow": "Pow", "PowByNatural": "Pow", "FloatPow": "Pow", "And": "And", "Or": "Or", "Equality": "Equal"},
    **{"StrictLessThan": "Less", "LessThan": "LessOrEqual"},
    **{"StrictGreaterThan": "Greater", "GreaterThan": "GreaterOrEqual"},
}
_STEPS: dict[str, Callable[..., ir.Value]] = {
    "Not": lambda op, x: op.Not(x),
    "Abs": lambda op, x: op.Abs(x),
    "Unequality": Builder.differs,
    "FloorDiv": arithmetic.floored_quotient,
    "CleanDiv": arithmetic.floored_quotient,
    "IntTrueDiv": lambda op, x, y: op.Div(op.cast(x, DOUBLE), op.cast(y, DOUBLE)),
    "FloatTrueDiv": lambda op, x, y: op.Div(x, y),
    "ToFloat": lambda op, x: op.cast(x, DOUBLE),
    "TruncToInt": lambda op, x: op.cast(x, INT64),
    "FloorToInt": lambda op, x: op.cast(op.Floor(x), INT64),
    "CeilToInt": lambda op, x: op.cast(op.Ceil(x), INT64),
    "RoundToInt": lambda op, x: op.cast(op.Round(x), INT64),
    "OpaqueUnaryFn_sqrt": lambda op, x: op.Sqrt(x),
}


def holds_from(least: int, condition: sympy.Basic) -> bool:
    """Return whether the condition is sure to hold when every length in it is at least `least`."""
    # The tracer's own symbols are positive, so that sympy would take `n != 0` for true.
    lengths = {each: sympy.Dummy(integer=True) for each in condition.free_symbols if each.is_nonnegative}
    ranges = {each: ValueRanges(least, int_oo) for each in lengths.values()}
    return bound_sympy(condition.xreplace(lengths), ranges).lower is sympy.true


def build_formula(
    op: Builder, formula: sympy.Basic, lengths: Mapping[sympy.Symbol, Callable[[], ir.Value]]
) -> ir.Value:
    """Build the nodes that compute a sympy expression. `lengths` has a function that reads each symbol."""
    if formula.is_Symbol:
        return lengths[formula]()
    if formula.is_Number:
        return op.constant(int(formula) if formula.is_Integer else float(formula))
    if formula.is_Atom:
        return op.constant(bool(formula))
    operands, name = [build_formula(op, each, lengths) for each in formula.args], type(formula).__name__
    if DOUBLE in map(op.type_of, operands):
        operands = [op.cast(each, DOUBLE) for each in operands]
    if name in _NODES:
        return reduce(getattr(op, _NODES[name]), operands)
    if name in _STEPS:
        return _STEPS[name](op, *operands)
    raise ValueError(f"cannot export the model: it relies on {formula}, which can't be checked in a run")
