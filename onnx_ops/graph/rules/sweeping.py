"""Applies rules to a model, in one pass over its nodes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import onnx_ir as ir

from onnx_ops.domain import DOMAIN
from onnx_ops.graph.analysis.facts import Doubt, UnprovenError, doubt_of, is_set_by_caller
from onnx_ops.graph.analysis.inference import Inference
from onnx_ops.graph.building.builder import LABEL_ENCODER_FROM, Builder
from onnx_ops.graph.building.shape_barriers import insert_barriers
from onnx_ops.graph.editing.links import is_read, set_inputs
from onnx_ops.graph.editing.substitution import Editor
from onnx_ops.graph.editing.walking import ML_DOMAIN, differs_between, name_of, nodes_of, opset_of, scopes
from onnx_ops.graph.rules.rule import NearMiss, Outputs, Replacement, Rule

_DEFAULT_OPSET = 14  # For a model that has no standard node, and so need not import that domain.


def root_name(node: ir.Node) -> str:
    return f"{node.domain}.{node.op_type}" if node.domain else node.op_type


def by_root(rules: Sequence[Rule]) -> dict[str, list[Rule]]:
    found: dict[str, list[Rule]] = {}
    for rule in rules:
        for op_type in rule.roots:
            found.setdefault(op_type, []).append(rule)
    return found


def _is_candidate(node: ir.Node, model: ir.Model) -> bool:
    return node.op_identifier() not in model.functions and any(map(is_read, node.outputs))


def has_candidates(model: ir.Model, rules: Sequence[Rule]) -> bool:
    present = {root_name(node) for scope in scopes(model) for node in nodes_of(scope) if _is_candidate(node, model)}
    return any(
        present.intersection(rule.roots) and (not rule.needs or present.intersection(rule.needs)) for rule in rules
    )


def _usable_ml_opset(model: ir.Model) -> int:
    """Return the version of ai.onnx.ml that new nodes may have. Its first two differ in LabelEncoder alone."""
    version = max(opset_of(scope, ML_DOMAIN) for scope in scopes(model))
    nodes = (node for scope in scopes(model) for node in nodes_of(scope))
    is_free = version == 1 and all(root_name(node) != f"{ML_DOMAIN}.LabelEncoder" for node in nodes)
    return LABEL_ENCODER_FROM if is_free else version


@contextmanager
def trial(opset: int, ml_opset: int = 0) -> Iterator[Builder]:
    """Yield a builder. The nodes that it has at the end are unlinked, or they would keep their inputs alive."""
    op = Builder(opset, ml_opset)
    try:
        yield op
    finally:
        for node in nodes_of(op.nodes):
            set_inputs(node, ())


def _made(rule: Rule, nodes: Sequence[ir.Node]) -> str:
    return rule.makes or " and ".join(dict.fromkeys(node.op_type for node in nodes if node.domain == DOMAIN))


def _with_stated_types(op: Builder, node: ir.Node, outputs: Outputs) -> Outputs:
    """Cast each output that is read to its own type.

    ONNX Runtime infers a function's types without our schemas, and refuses a call whose types it can't tell.
    """
    return [
        new if new is None or old.dtype is None or not is_read(old) else op.Cast(new, to=old.dtype)
        for old, new in zip(node.outputs, outputs, strict=False)
    ]


def _behind_barriers(op: Builder, is_in_function: bool) -> list[ir.Node]:
    """Return the recorded nodes, after a shape barrier for each input whose shape the runtime may have wrong.

    The new nodes might carry that shape further than the old ones did, to a Shape node that is then folded by it.
    """
    doubted = [value for node in op.nodes for value in node.inputs if value and doubt_of([value]) is Doubt.SHAPE]
    barrier_op = Builder(op.opset)
    for barrier in insert_barriers(barrier_op, op.nodes, doubted):
        if is_in_function:  # Before IR version 10, a function can't declare its values.
            barrier.type = barrier.shape = None
    return [*barrier_op.nodes, *op.nodes]


def _rewrite(
    rule: Rule, model: ir.Model, scope: ir.Graph, node: ir.Node, op: Builder
) -> tuple[Sequence[ir.Node], Outputs] | None:
    """Return the new nodes and their outputs, or None if the node is unrelated to the rule."""
    if is_set_by_caller(node):
        if len(rule.roots) == 1:
            raise UnprovenError("its function's caller sets one of its attributes")
        return None
    opset = op.opset  # A rule that converts to another opset changes the builder's.
    if (outputs := rule.rewrite(op, node)) is None:
        return None
    if scope is not model.graph:
        outputs = _with_stated_types(op, node, outputs)
    new_nodes = _behind_barriers(op, is_in_function=scope is not model.graph)
    for new_node in new_nodes:
        if new_node.domain == "" and differs_between(new_node, opset, opset_of(model.graph) or opset):
            raise UnprovenError(
                f"it needs {new_node.op_type}, which differs between its function's opset and the model's"
            )
    op.nodes = []
    return new_nodes, outputs


def sweep(
    model: ir.Model, rules: Sequence[Rule], *, is_converted: bool = True
) -> tuple[list[Replacement], list[NearMiss]]:
    """Apply the rules in place, in one pass. Return the replacements and the near misses.

    The pass is in topological order, so each rule sees what was made of the nodes before its own.
    """
    if not has_candidates(model, rules):
        return [], []
    rules_for = by_root(rules)
    replaced: list[Replacement] = []
    left: list[NearMiss] = []
    spare_opset = max(map(opset_of, scopes(model))) or _DEFAULT_OPSET
    ml_opset = _usable_ml_opset(model)
    with Editor(model) as editor, Inference(model, is_converted=is_converted) as inference:
        for scope, node in inference.nodes():
            if root_name(node) not in rules_for or not _is_candidate(node, model):
                continue
            name, opset = name_of(node), opset_of(scope) or spare_opset
            for rule in rules_for[root_name(node)]:
                try:
                    with trial(opset, ml_opset) as op:
                        rewritten = _rewrite(rule, model, scope, node, op)
                except UnprovenError as reason:
                    left.append(NearMiss(node.op_type, name, str(reason), node))
                    continue
                if rewritten is not None:
                    for graph in (scope, model.graph):
                        if not opset_of(graph):
                            graph.opset_imports[""] = opset
                    remark, added = rule.remark(node), editor.replace(scope, node, *rewritten)
                    replaced.append(Replacement(node.op_type, name, _made(rule, added), rule.change, remark, node))
                    if any(root_name(each) == f"{ML_DOMAIN}.LabelEncoder" for each in added):
                        scope.opset_imports[ML_DOMAIN] = model.opset_imports[ML_DOMAIN] = ml_opset
                    inference.add(scope, added)
                    break
        return replaced, [each for each in dict.fromkeys(left) if not editor.has_removed(each.node)]
