"""Matches a value against an expression in Python's syntax, also through the bodies of If and Loop.

| In the expression | Matches |
|---|---|
| `Add(a, b)` | the output of a standard node. Attributes that it doesn't name must have their defaults. |
| `If(condition, a, b)` | an If whose branches give `a` and `b` |
| `Loop(inputs, names, outputs)[i]` | a Loop's output, given lists of its inputs, and of its body's inputs and outputs |
| `1`, `[0]`, `True`, `None` | a constant of that shape, or an input that is left out |
| `a \\| b` | either |
| a name | what `definitions` has for it, or else any value that the Loop doesn't compute, the same each time |

Identity nodes, and casts that keep the type, are skipped.
"""

import ast
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import permutations

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import MAX_LOOKBACK, attribute, constant_of, made_by, operand

Bindings = dict[str, ir.Value]

_DEFAULTS = {"axis": 0, "keepdims": 1, "noop_with_empty_axes": 0, "allowzero": 0, "new_axis": 0, "start": 0}


@cache
def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _unchanged_from(value: ir.Value) -> ir.Value:
    for _ in range(MAX_LOOKBACK):
        node = made_by(value, "Identity", "Cast", "CastLike")
        if node is None or (node.op_type != "Identity" and (not value.dtype or operand(node).dtype != value.dtype)):
            break
        value = operand(node)
    return value


class _Matcher:
    def __init__(self, definitions: Mapping[str, str]) -> None:
        self.definitions = definitions
        self.bindings: Bindings = {}
        self.bodies: list[ir.Graph | None] = []

    def matches(self, pattern: ast.expr, given: ir.Value | None) -> bool:
        if given is None:
            return isinstance(pattern, ast.Constant) and pattern.value is None
        value = _unchanged_from(given)
        match pattern:
            case ast.Name(name) if name in self.definitions:
                return self.matches(_parsed(self.definitions[name]), value)
            case ast.Name(name) if name in self.bindings:
                return self.bindings[name] is value
            case ast.Name(name):
                self.bindings[name] = value
                return value.graph not in self.bodies or constant_of(value) is not None or value.is_initializer()
            case ast.BinOp(one, ast.BitOr(), other):
                before = dict(self.bindings)
                if self.matches(one, value):
                    return True
                self.bindings = before
                return self.matches(other, value)
            case ast.Subscript(ast.Call(args=[ast.List(inputs), ast.List(names), ast.List(outputs)]), index):
                return self._matches_loop(value, ast.literal_eval(index), inputs, names, outputs)
            case ast.Call(ast.Name("If"), arguments):
                node = made_by(value, "If")
                branches = [attribute(node, name) for name in ("then_branch", "else_branch")] if node else []
                self.bodies += branches
                results = [each.outputs[value.index()] for each in branches]
                return node is not None and self._all_match(arguments, [*node.inputs, *results])
            case ast.Call(ast.Name(op_type), arguments, keywords):
                if (node := made_by(value, op_type)) is None:
                    return False
                wanted = _DEFAULTS | {each.arg: ast.literal_eval(each.value) for each in keywords}
                found = _DEFAULTS | {name: attribute(node, name) for name in node.attributes}
                return self._matches_node(node, arguments, found, wanted)
        constant = constant_of(value)
        return constant is not None and bool(constant.tolist() == ast.literal_eval(pattern))

    def _matches_node(
        self,
        node: ir.Node,
        arguments: Sequence[ast.expr],
        found: dict[str, object],
        wanted: Mapping[str | None, object],
    ) -> bool:
        if "axes" in found and arguments:  # Older opsets have as an attribute what is now the last input.
            axes, last = found.pop("axes"), arguments[-1]
            if not isinstance(last, ast.List) or not isinstance(axes, Sequence) or list(axes) != ast.literal_eval(last):
                return False
            arguments = arguments[:-1]
        return found == wanted and self._all_match(arguments, node.inputs)

    def _matches_loop(
        self, value: ir.Value, index: int, inputs: list[ast.expr], names: list[ast.expr], outputs: list[ast.expr]
    ) -> bool:
        """The states may come in any order. onnxscript takes it from a set, so it varies between exports."""
        node = made_by(value, "Loop")
        body, count, before = node and attribute(node, "body"), len(names) - 2, self.bindings
        if node is None or not isinstance(body, ir.Graph) or len(body.inputs) != len(names):
            return False
        self.bodies.append(body)
        for states in permutations(range(count)):
            order = [*states, *range(count, len(outputs) - 1)]
            ports = [0, 1, *(each + 2 for each in states)]
            patterns = [*(inputs[each] for each in ports), outputs[0], *(outputs[each + 1] for each in order)]
            self.bindings = before | {ast.unparse(names[each]): x for each, x in zip(ports, body.inputs, strict=True)}
            if order.index(index) == value.index() and self._all_match(patterns, [*node.inputs, *body.outputs]):
                return True
        return False

    def _all_match(self, patterns: Sequence[ast.expr], values: Sequence[ir.Value | None]) -> bool:
        return len(patterns) == len(values) and all(map(self.matches, patterns, values))


def match_expression(value: ir.Value, expression: str, definitions: Mapping[str, str]) -> Bindings | None:
    """Return the value that each free name stands for, or None if the value is not computed by the expression."""
    matcher = _Matcher(definitions)
    return matcher.bindings if matcher.matches(_parsed(expression), value) else None
