"""Finds the *guards*: the conditions on its inputs' lengths under which a traced program behaves as the model does.

The stock exporter drops them all. Each branch that the model's own code took gives a guard. So does each assumption of
the tracer, unless it holds for all lengths from 2 up, or only excludes a length of 0 or 1: the traced ops work for
those too.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy
import torch
from torch import fx
from torch.export import ExportedProgram
from torch.utils._sympy.functions import FloorDiv
from torch.utils._sympy.numbers import int_oo

from onnx_ops.torch.branches import Branch
from onnx_ops.torch.formulas import holds_from

aten = torch.ops.aten
_JOINING = (aten.cat.default, aten.concat.default, aten.concatenate.default, aten.stack.default)


@dataclass(frozen=True, eq=False)
class Length:
    """The dynamic length of an input's axis or, if `axis` is None, the value of an input that is an int."""

    input_name: str
    axis: int | None
    traced: torch.SymInt

    @property
    def symbol(self) -> sympy.Symbol:
        name = self.input_name if self.axis is None else f"{self.input_name}.shape[{self.axis}]"
        return sympy.Symbol(name, integer=True, nonnegative=self.axis is not None or None)


class Guard(NamedTuple):
    condition: sympy.Basic  # Written in the `symbol` of each Length.
    origin: str  # What relied on the condition, for the error message.


def input_lengths(program: ExportedProgram) -> list[Length]:
    found = []
    for node in program.graph.find_nodes(op="placeholder"):
        example = node.meta.get("val")
        sizes = enumerate(example.shape) if isinstance(example, torch.Tensor) else [(None, example)]
        found += [Length(node.name, axis, size) for axis, size in sizes if isinstance(size, torch.SymInt)]
    return found


def _stated_conditions(program: ExportedProgram, shape_env: Any) -> list[sympy.Basic]:
    deferred = shape_env.deferred_runtime_asserts.get(None, ())
    assertions = program.graph.find_nodes(op="call_function", target=aten._assert_scalar.default)
    return [
        *(shape_env.replace(each.expr) for each in (*shape_env.guards, *deferred)),
        *(flag.meta["val"].node.expr for node in assertions if isinstance(flag := node.args[0], fx.Node)),
    ]


def _assumptions(program: ExportedProgram, shape_env: Any, knows_branches: bool) -> Iterator[sympy.Basic]:
    """Yield the conditions and the ranges that the tracer assumed.

    An `a != b` is skipped unless it may be a branch of the model. Otherwise it only excludes a special case of the
    tracer's, such as a slice of length 1.
    """
    stated = _stated_conditions(program, shape_env)
    special = {each for each in stated if isinstance(each, sympy.Ne) and (knows_branches or {0, 1} & {*each.args})}
    yield from (each for each in stated if each not in special)
    for length, (least, most) in ((symbol, (r.lower, r.upper)) for symbol, r in program.range_constraints.items()):
        if least == most:
            yield sympy.Eq(length, least)
        # The tracer raises the least length past each special case.
        while least != -int_oo and sympy.Ne(length, least - 1) in special:
            least -= 1
        if least != -int_oo:
            yield sympy.Ge(length, least, evaluate=False)
        if most != int_oo:
            yield sympy.Le(length, most, evaluate=False)


def _reads_numbers(node: fx.Node) -> bool:
    """Return whether the node really uses its scalar inputs. One that yields a scalar may only feed an assertion."""
    return node.op == "output" or not isinstance(node.meta.get("val"), torch.SymInt | torch.SymBool | None)


def _formulas(examples: Iterable[Any]) -> set[sympy.Basic]:
    return {each.node.expr for each in examples if isinstance(each, torch.SymInt | torch.SymFloat | torch.SymBool)}


def _numbers_read(graph: fx.Graph) -> set[sympy.Basic]:
    return _formulas(
        each.meta.get("val") for node in filter(_reads_numbers, graph.nodes) for each in node.all_input_nodes
    )


def _lengths_that_nothing_compares(graph: fx.Graph) -> set[sympy.Basic]:
    """Return the lengths that PyTorch requires to agree, but that no exported node would compare.

    ONNX Runtime's Concat skips the shape of an empty input, and returns memory that it never wrote. And
    `repeat_interleave` is decomposed into ops that take any number of counts.
    """
    found = set()
    for node in graph.nodes:
        if node.target in _JOINING and len(node.all_input_nodes) > 1:
            shape = list(node.meta["val"].shape)
            del shape[node.args[1] if len(node.args) > 1 else node.kwargs.get("dim", 0)]
            found |= _formulas(shape)
        elif node.target is aten.repeat_interleave.Tensor:
            found |= _formulas(node.all_input_nodes[0].meta["val"].shape)
    return found


def _lengths_that_must_not_be_negative(graph: fx.Graph) -> set[sympy.Basic]:
    """Return the traced lengths that the program uses as numbers, other than as the bounds of a slice.

    The tracer takes `x[1:]` to have the length n - 1, which is -1 for an empty `x`. Only a slice's end may be that.
    """
    examples = (node.meta.get("val") for node in graph.nodes)
    lengths = _formulas(size for each in examples if isinstance(each, torch.Tensor) for size in each.shape)
    used: set[fx.Node] = set()
    for node in reversed(graph.nodes):
        if node in used or (_reads_numbers(node) and node.target is not aten.slice.Tensor):
            used.update(each for each in node.all_input_nodes if not _reads_numbers(each))
    return lengths & _formulas(node.meta.get("val") for node in used)


def _definitions(lengths: Sequence[Length]) -> dict[sympy.Symbol, sympy.Basic]:
    """Express each of the tracer's symbols in terms of the first input length that determines it."""
    found: dict[sympy.Symbol, sympy.Basic] = {}
    for formulas in ([each.traced.node._expr for each in lengths], [each.traced.node.expr for each in lengths]):
        for length, formula in zip(lengths, formulas, strict=True):
            if formula.is_Symbol:
                found.setdefault(formula, length.symbol)
    for length in lengths:  # Solve for `dim` where a length is declared as, say, `2 * dim + 1`.
        formula = length.traced.node.expr
        if len(unknown := formula.free_symbols - found.keys()) == 1:
            offset, step = formula.as_independent(*unknown, as_Add=True)
            found[unknown.pop()] = FloorDiv(length.symbol - offset, step.as_coeff_Mul()[0])
    return found


def guards_of(program: ExportedProgram, branches: Sequence[Branch] | None) -> list[Guard]:
    """Return the program's guards. `branches` is None if the program was traced elsewhere, so they are unknown."""
    if not (lengths := input_lengths(program)):
        return []
    shape_env, definitions = lengths[0].traced.node.shape_env, _definitions(lengths)
    origins: dict[sympy.Basic, str] = {}

    def require(condition: sympy.Basic, origin: str = "PyTorch's trace") -> None:
        """Add a guard, unless it always holds or is on a data-dependent length, which the program asserts itself."""
        if not condition.free_symbols <= definitions.keys():
            condition = shape_env.replace(condition)
        if condition.free_symbols <= {*definitions, *(each.symbol for each in lengths)}:
            condition = condition.xreplace(definitions)
            if not holds_from(0, condition):
                origins.setdefault(condition.canonical if condition.is_Relational else condition, origin)

    for branch in branches or ():
        require(branch.condition, branch.location)
    for assumption in _assumptions(program, shape_env, branches is not None):
        if not holds_from(2, assumption):
            require(assumption)
    for formula in _lengths_that_must_not_be_negative(program.graph):
        require(sympy.Ge(formula, 0, evaluate=False))
    # ONNX's ops broadcast two lengths that were traced as one, or fail, as PyTorch's do. But a length that the
    # program reads may be read from the wrong tensor.
    relied_on = (*_numbers_read(program.graph), *_lengths_that_nothing_compares(program.graph))
    binding = {symbol for formula in relied_on for symbol in formula.free_symbols}
    for length in lengths:
        if not (formula := length.traced.node.expr).is_Symbol or formula in binding:
            require(sympy.Eq(length.symbol, formula.xreplace(definitions)))
    return [Guard(*each) for each in origins.items()]
