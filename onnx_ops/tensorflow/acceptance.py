"""Refuses a converted model that still has an unconverted node, or has more inputs than were declared."""

from collections.abc import Collection, Sequence

import onnx_ir as ir
from onnx import defs

from onnx_ops.domain import DOMAIN
from onnx_ops.graph.analysis.facts import attribute
from onnx_ops.graph.editing.walking import nodes_of
from onnx_ops.graph.rules.rule import NearMiss
from onnx_ops.tensorflow.adapter.markers import FAILURE, FAILURE_TEXT, MARKER, is_marker
from onnx_ops.tensorflow.loading.graph_defs import describe

# Only the caller's `custom_ops` and handlers can produce this node.
_WRONG_HASH = (DOMAIN, "StringToHashBucketFast")
_WRONG_HASH_REASON = "the op of this name in onnxruntime-extensions gives other buckets than TensorFlow"


def refuse_unconverted(model: ir.Model, left: Sequence[NearMiss]) -> None:
    """Raise a ValueError that lists each unconverted node, if there is any.

    `left` has the nodes that a translation or a repair could not make right.
    """
    failures = [describe(miss.op_type.removeprefix(MARKER), miss.node_name, miss.reason) for miss in left]
    for node in nodes_of(model.graph):
        if node.op_type == FAILURE:
            failures.append(attribute(node, FAILURE_TEXT))
        elif not (node.domain or defs.has(node.op_type) or is_marker(node)):  # A handler made a non-ONNX op.
            failures.append(describe(node.op_type, node.name or ""))
        elif (node.domain, node.op_type) == _WRONG_HASH:
            failures.append(describe(node.op_type, node.name or "", _WRONG_HASH_REASON))
    if failures:
        raise ValueError(f"cannot convert these TensorFlow ops: {'; '.join(dict.fromkeys(failures))}")


def refuse_other_inputs(model: ir.Model, declared: Collection[str]) -> None:
    if others := [port.name for port in model.graph.inputs if port.name not in declared]:
        raise ValueError(f"the outputs also depend on {others}, which are not among the inputs {list(declared)}")
