"""`optimize` replaces standard subgraphs by nodes of ours that provably compute the same.

Each rule's function shows its pattern as `before -> after`, with attributes in angle brackets, and then the conditions
under which it applies.
"""

import copy
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence

import onnx_ir as ir
from onnx import ModelProto

from onnx_ops.graph.analysis.facts import Doubt, UnprovenError, doubt_of, is_set_by_caller
from onnx_ops.graph.analysis.inference import Inference
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.building.shape_barriers import insert_barriers
from onnx_ops.graph.editing.links import is_read
from onnx_ops.graph.editing.loading import from_editable, to_editable
from onnx_ops.graph.editing.substitution import Editor
from onnx_ops.graph.editing.walking import differs_between, name_of, nodes_of, opset_of, scopes
from onnx_ops.graph.rules import (
    bag_loops,
    counting,
    distinct,
    encoders,
    filling,
    fusion,
    measured,
    membership,
    padded_bags,
    permutation,
    repeats,
    scatters,
    sorting,
    tensorflow_nodes,
)
from onnx_ops.graph.rules.rule import NearMiss, Outputs, Replacement, Rule

RULES = (
    tensorflow_nodes.STRAY_LIST_DIFF,
    tensorflow_nodes.HASH_BUCKET,
    membership.IS_IN,
    membership.IS_IN_ROW,
    membership.LIST_DIFF,
    filling.SHORTLIST,
    filling.FILL,
    permutation.INVERT_PERMUTATION,
    permutation.UNSORT,
    sorting.SORT,
    sorting.TOP_K,
    scatters.SCATTER_ELEMENTS,
    scatters.SCATTER_ND,
    bag_loops.BAG_LOOP,
    padded_bags.PADDED_BAGS,
    counting.SEARCH_SORTED,
    repeats.REPEAT,
    encoders.INDEX_OF,
    distinct.MULTI_UNIQUE,
    distinct.UNIQUE,
)
_DEFAULT_OPSET = 14  # For a model that has no standard node, and so need not import that domain.


def _root_name(node: ir.Node) -> str:
    return f"{node.domain}.{node.op_type}" if node.domain else node.op_type


def _is_candidate(node: ir.Node, model: ir.Model) -> bool:
    return node.op_identifier() not in model.functions and any(map(is_read, node.outputs))


def _has_candidates(model: ir.Model, rules: Sequence[Rule]) -> bool:
    roots = {op_type for rule in rules for op_type in rule.roots}
    nodes = (node for scope in scopes(model) for node in nodes_of(scope))
    return any(_root_name(node) in roots and _is_candidate(node, model) for node in nodes)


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
    rule: Rule, model: ir.Model, scope: ir.Graph, node: ir.Node, opset: int
) -> tuple[Sequence[ir.Node], Outputs] | None:
    """Return the new nodes and their outputs, or None if the node is unrelated to the rule."""
    if is_set_by_caller(node):
        if len(rule.roots) == 1:
            raise UnprovenError("its function's caller sets one of its attributes")
        return None
    op = Builder(opset)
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
    return new_nodes, outputs


def sweep(
    model: ir.Model, rules: Sequence[Rule], *, is_converted: bool = True
) -> tuple[list[Replacement], list[NearMiss]]:
    """Apply the rules in place, in one pass. Return the replacements and the near misses.

    The pass is in topological order, so each rule sees what was made of the nodes before its own.
    """
    if not _has_candidates(model, rules):
        return [], []
    rules_for: dict[str, list[Rule]] = defaultdict(list)
    for rule in rules:
        for op_type in rule.roots:
            rules_for[op_type].append(rule)
    replaced: list[Replacement] = []
    left: list[tuple[ir.Node, NearMiss]] = []
    spare_opset = max(map(opset_of, scopes(model))) or _DEFAULT_OPSET
    with Editor(model) as editor, Inference(model, is_converted=is_converted) as inference:
        for scope, node in inference.nodes():
            if _root_name(node) not in rules_for or not _is_candidate(node, model):
                continue
            name, opset = name_of(node), opset_of(scope) or spare_opset
            for rule in rules_for[_root_name(node)]:
                try:
                    rewritten = _rewrite(rule, model, scope, node, opset)
                except UnprovenError as reason:
                    left.append((node, NearMiss(node.op_type, name, str(reason))))
                    continue
                if rewritten is not None:
                    for graph in (scope, model.graph):
                        if not opset_of(graph):
                            graph.opset_imports[""] = opset
                    replaced.append(Replacement(node.op_type, name, rule.makes, rule.change, rule.remark(node)))
                    inference.add(scope, editor.replace(scope, node, *rewritten))
                    break
        return replaced, [near_miss for node, near_miss in dict.fromkeys(left) if not editor.has_removed(node)]


def apply_rules(
    model: ir.Model, rules: Sequence[Rule] = RULES, *, is_converted: bool = True
) -> tuple[list[Replacement], list[NearMiss]]:
    """Rewrite the model in place, in a few sweeps. Return the replacements and the near misses.

    `is_converted` is as for `Inference`.
    """
    replaced, left = sweep(model, [rule for rule in rules if not rule.is_last_resort], is_converted=is_converted)
    # A replacement can also remove the reader that stood in an earlier one's way.
    if (replaced and left) or _has_candidates(model, [rule for rule in rules if rule.is_last_resort]):
        more, left = sweep(model, rules, is_converted=is_converted)
        replaced += more
    if _has_candidates(model, [fusion.FUSION]):
        replaced += sweep(model, [fusion.FUSION], is_converted=is_converted)[0]
        if replaced:
            sweep(model, [measured.SHAPE], is_converted=is_converted)
    return replaced, left


def optimize(model: ModelProto, *, report: Callable[[str], object] | None = None) -> ModelProto:
    """Return a copy of the model that uses our nodes wherever that provably gives the same results.

    `report` is called with one line for each replacement, and for each near miss with the reason.
    A line says so if floats are added in another order, or if the node mends a race. One rule mends a wrong hash, and
    so changes a result. Its line is a warning if there is no `report`.
    """
    editable = to_editable(model)
    replaced, left = apply_rules(editable, is_converted=False)
    if report:
        for record in (*replaced, *left):
            report(str(record))
    else:
        for record in replaced:
            if record.change:
                warnings.warn(str(record), stacklevel=3)
    return from_editable(editable) if replaced else copy.deepcopy(model)
