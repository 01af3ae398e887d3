"""Makes a converted model's standard nodes compute in ONNX Runtime what the source frameworks do.

Unlike the rules, these change results: they replace nodes that have no kernel, round integers, lose a NaN or stop the
process, and some that are slow. They don't ask who wrote a node, so they also mend another converter's translations.

Each repair's function shows its pattern as `before  ->  after`. `check(x, condition)` is `Builder.checked`, and
`If(condition, a, b)` computes only the branch that it takes.
"""

import onnx_ir as ir

from onnx_ops.domain import DOMAIN, OPERATORS
from onnx_ops.graph.analysis.checks import check_behind
from onnx_ops.graph.analysis.facts import operand
from onnx_ops.graph.analysis.inference import Inference
from onnx_ops.graph.analysis.ranges import is_always
from onnx_ops.graph.building.builder import FLOAT, Builder
from onnx_ops.graph.editing.walking import nodes_of
from onnx_ops.graph.repairs import (
    empty_input,
    extremes,
    floats,
    integers,
    older_runtimes,
    selection,
    slow_kernels,
    strings,
    widening,
)
from onnx_ops.graph.rules.rule import NearMiss, Outputs, Rule
from onnx_ops.graph.rules.sweeping import sweep

_CHECKING_OPS = ("Squeeze", "Reshape")
KNOWN_FAULTS = [
    rule for each in (strings, integers, extremes, floats, empty_input) for rule in each.RULES if rule.fault
]


def _settle_check(op: Builder, node: ir.Node) -> Outputs | None:
    """Settle a check whose condition interval analysis can decide.

    check(x, always true)   ->  x
    check(x, always false)  ->  check(x, RandomUniform() < -1)
    """
    if (check := check_behind(node.outputs[0])) is None:
        return None
    x, condition = check
    if is_always(condition, True):
        return [x]
    if is_always(condition, False) and (failing := operand(node).producer() if node.op_type == "Squeeze" else node):
        # ONNX Runtime would refuse to load it, also in a branch that is never taken. It can't foresee a random number.
        never = op.Less(op.ReduceMin(op.RandomUniform(shape=[1]), keepdims=0), op.constant(-1, FLOAT))
        return [op.checked(x, never, failing.name or "")]
    return None


def settle_checks(model: ir.Model) -> None:
    """Take out each check that is proved to pass, and have one that must fail do so only when it runs."""
    sweep(model, [Rule("its input", _CHECKING_OPS, _settle_check)])


def _declare_reshaped_forms(model: ir.Model) -> None:
    """Declare the shapes that a runtime can't infer through a check, and needs in order to fuse the later layers.

    Every check ends in a Squeeze or a Reshape, so all of those get their shapes declared. One with no unknown length is
    left out: a reader of only that shape would be folded, and the check lost.
    """
    if not any(node.op_type in _CHECKING_OPS for node in nodes_of(model.graph)):
        return
    with Inference(model) as inference:
        forms = {
            value: (value.type, value.shape)
            for _, node in inference.nodes()
            if node.op_type in _CHECKING_OPS and (value := node.outputs[0]).shape and not value.shape.is_static()
        }
    for value, form in forms.items():
        if value.shape is None:
            value.type, value.shape = form


def repair(model: ir.Model) -> list[NearMiss]:
    """Apply all the repairs in place. Return the nodes that would still be wrong, with the reason."""
    if any(node.domain == DOMAIN and node.op_type in OPERATORS for node in nodes_of(model.graph)):
        sweep(model, slow_kernels.RULES_WITH_OUR_NODES)
    # Widening comes first, so that the others meet only types that have kernels.
    _, left = sweep(model, widening.RULES)
    _, more = sweep(model, (*integers.RULES, *floats.RULES, *empty_input.RULES, *selection.RULES, *strings.RULES))
    # These are last, so that they also meet the nodes that the others make.
    sweep(model, extremes.RULES)
    sweep(model, (*older_runtimes.RULES, *slow_kernels.RULES))
    _declare_reshaped_forms(model)
    return left + more
