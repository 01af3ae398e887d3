"""`optimize`: put our nodes in the place of the standard subgraphs that provably do the same."""

import copy
from collections.abc import Callable, Sequence
from functools import cache

import onnx_ir as ir
from onnx import ModelProto
from onnxscript.rewriter import pattern

from onnx_ops.graph.editing import Builder, Editor, describe, is_read, nodes_of, scopes, to_editable
from onnx_ops.graph.facts import UnprovenError
from onnx_ops.graph.inference import declared_types_restored, infer_types
from onnx_ops.graph.rules import distinct, membership, permutation
from onnx_ops.graph.rules.rule import Outputs, Rule

# In this order: ListDiff builds on IsIn, and MultiUnique can make a Unique unnecessary.
_RULES = (
    membership.STRAY_LIST_DIFF,
    membership.IS_IN,
    membership.LIST_DIFF,
    permutation.INVERT_PERMUTATION,
    distinct.MULTI_UNIQUE,
    distinct.UNIQUE,
)


@cache
def _rewriter_rule(rule: Rule, op_type: str, output_count: int, opset: int) -> pattern.RewriteRule:
    """Only the last node is matched by pattern. What leads up to it varies too much, and is traced."""

    def root(op: Builder) -> Builder:
        names = ["first", *(f"output_{index}" for index in range(1, output_count))]
        return getattr(op, op_type)(_allow_other_inputs=True, _allow_other_attributes=True, _outputs=names)

    def rewrite(op: Builder, first: ir.Value, **_: ir.Value) -> Outputs | None:
        node = first.producer()
        assert node is not None
        outputs = rule.rewrite(op, node, opset)
        return outputs and outputs[:output_count]

    return pattern.RewriteRule(root, rewrite, remove_nodes=False)


def _is_candidate(rule: Rule, node: ir.Node, model: ir.Model) -> bool:
    return (
        node.op_type in rule.roots
        and node.domain == ""
        and node.graph is not None
        and node.op_identifier() not in model.functions
        and any(map(is_read, node.outputs))
    )


def _apply_once(model: ir.Model, rules: Sequence[Rule]) -> tuple[list[str], list[str]]:
    """One line for each replacement made, and one for each near miss."""
    infer_types(model)
    editor = Editor(model)
    replaced: list[str] = []
    left: list[str] = []
    for rule in rules:
        for scope in scopes(model):
            for node in (node for node in nodes_of(scope) if _is_candidate(rule, node, model)):
                label = describe(node)
                try:
                    if any(attribute.is_ref() for attribute in node.attributes.values()):
                        if len(rule.roots) == 1:
                            raise UnprovenError("its function's caller sets one of its attributes")
                        continue
                    rewriter = _rewriter_rule(rule, node.op_type, len(node.outputs), scope.opset_imports.get("", 0))
                    replacement = rewriter.try_rewrite(model, scope, node)
                except UnprovenError as reason:
                    left.append(f"left {label}: {reason}")
                    continue
                if replacement is not None:
                    editor.replace(scope, node, replacement.new_nodes, replacement.new_outputs)
                    replaced.append(f"replaced {label} by {rule.makes}")
    return replaced, left


def apply_rules(model: ir.Model, rules: Sequence[Rule] = _RULES) -> tuple[list[str], list[str]]:
    """Rewrite in place until nothing changes: a new node can reveal types that another rule needs."""
    all_replaced: list[str] = []
    with declared_types_restored(model):
        while True:
            replaced, left = _apply_once(model, rules)
            if not replaced:
                return all_replaced, left
            all_replaced += replaced


def optimize(model: ModelProto, *, report: Callable[[str], object] | None = None) -> ModelProto:
    """A copy of the model that uses our nodes wherever that provably gives the same results.

    `report` is called with one line for each replacement, and for each near miss with the reason.
    """
    editable = to_editable(model)
    replaced, left = apply_rules(editable)
    if report:
        for line in (*replaced, *left):
            report(line)
    return ir.serde.serialize_model(editable) if replaced else copy.deepcopy(model)
