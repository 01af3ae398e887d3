"""Traces a model, and finds the branches on lengths that make a difference to its program.

Many models ask whether a length is 1, or 0, and then do the same either way: transformers' attention does at each step
of decoding. So for each such case the model is traced again, and if that gives the same program it needs no check.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

import sympy
import torch
from torch import fx
from torch.export import ExportedProgram

from onnx_ops.torch.branches import Branch, Lengths, is_false_for, recording_branches
from onnx_ops.torch.formulas import holds_from

Trace = Callable[[], ExportedProgram]

_MAX_LENGTHS, _MAX_TRACES = 4, 8  # Past these, every branch is taken to make a difference.


def _steps(graph: fx.Graph) -> list[str]:
    """List the graph's steps in a form that ignores node names, and the order of the nodes that only handle lengths."""
    numbers: dict[fx.Node, str] = {}
    steps: list[str] = []
    for node in graph.nodes:
        example = node.meta.get("val")
        if isinstance(example, torch.SymInt | torch.SymFloat | torch.SymBool):
            numbers[node] = str(example)
        elif node.target is not torch.ops.aten._assert_scalar.default:
            numbers[node] = f"%{len(steps)}"
            steps.append(str((node.target, fx.map_arg((node.args, node.kwargs), numbers.__getitem__))))
    return steps


def _is_same(one: ExportedProgram, other: ExportedProgram) -> bool:
    graphs = [[_steps(module.graph) for module in each.graph_module.modules()] for each in (one, other)]
    if graphs[0] != graphs[1] or one.call_spec != other.call_spec or one.constants.keys() != other.constants.keys():
        return False
    pairs = ((constant, other.constants[name]) for name, constant in one.constants.items())
    return all(a is b or (a.dtype == b.dtype and torch.equal(a, b)) for a, b in pairs)


def _small_cases(symbols: Sequence[sympy.Symbol]) -> Iterator[Lengths]:
    """Yield each way to set some of the lengths to 0 or 1. A length that a case omits is 2 or more."""
    for lengths in product((None, 0, 1), repeat=len(symbols)):
        yield {symbol: sympy.Integer(n) for symbol, n in zip(symbols, lengths, strict=True) if n is not None}


def _makes_no_difference(case: Lengths, trace: Trace, program: ExportedProgram, branches: Sequence[Branch]) -> bool:
    with recording_branches(case) as taken:
        try:
            other = trace()
        except Exception:  # The model refuses such lengths, in whatever way.
            return False
        # Another length may decide a branch that only this case comes to.
        new = {each.condition for each in taken} - {each.condition for each in branches}
        return all(each.free_symbols <= case.keys() for each in new) and _is_same(program, other)


def _branches_to_guard(trace: Trace, program: ExportedProgram, branches: Sequence[Branch]) -> Sequence[Branch]:
    """Return the branches that need a guard, leaving out those for lengths of 0 or 1 that give the same program."""
    small = [each for each in branches if holds_from(2, each.condition) and not holds_from(0, each.condition)]
    symbols = sorted({symbol for each in small for symbol in each.condition.free_symbols}, key=str)
    if len(symbols) > _MAX_LENGTHS:
        return branches
    cases = [(case, [each for each in small if is_false_for(case, each.condition)]) for case in _small_cases(symbols)]
    cases = [(case, broken) for case, broken in cases if broken]
    if len(cases) > _MAX_TRACES:
        return branches
    differing = [(case, broken) for case, broken in cases if not _makes_no_difference(case, trace, program, branches)]
    if len(differing) == len(cases):
        return branches
    binding = [each for each in branches if each not in small]
    for case, broken in differing:
        apart = (sympy.Ne(s, case[s], evaluate=False) if s in case else sympy.Lt(s, 2) for s in symbols)
        binding.append(Branch(_any_of(list(apart)), broken[0].location))
    return binding


def _any_of(conditions: Sequence[sympy.Basic]) -> sympy.Basic:
    """Return the unsimplified Or of the conditions. To simplify it, sympy would take each length to be positive."""
    return conditions[0] if len(conditions) == 1 else sympy.Or(*conditions, evaluate=False)


def trace_with_branches(trace: Trace) -> tuple[ExportedProgram, Sequence[Branch]]:
    with recording_branches({}) as taken:
        program = trace()
    return program, _branches_to_guard(trace, program, list(dict.fromkeys(taken)))
