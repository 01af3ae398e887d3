"""Our nodes for those that still have TensorFlow's inputs, outputs and attributes."""

import onnx_ir as ir

from onnx_ops.domain import DOMAIN, INTEGERS
from onnx_ops.graph.analysis.facts import UnprovenError, attribute, fixed_integers, made_by, operand
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.rules.rule import Outputs, Rule


def tensorflow_list_diff(op: Builder, node: ir.Node) -> Outputs:
    """Replace a node that has the inputs, outputs and attribute of TensorFlow's ListDiff. It always applies.

    out, idx = ListDiff<out_idx>(x, y)  ->  out, i = our ListDiff(x, y); idx = Cast<out_idx>(i)
    """
    out, positions = op.ours("ListDiff", operand(node), operand(node, 1), outputs=2)
    return out, as_index_type(op, node, positions)


def as_index_type(op: Builder, node: ir.Node, positions: ir.Value) -> ir.Value:
    """Cast int64 positions to the type that a TensorFlow node's `out_idx` asks for."""
    index_type = attribute(node, "out_idx", int(ir.DataType.INT32))
    return op.cast(positions, ir.DataType(index_type))


def _hash_bucket(op: Builder, node: ir.Node) -> Outputs:
    """Replace the hash of onnxruntime-extensions, whose buckets differ from TensorFlow's. This changes the result.

        StringToHashBucketFast(text, n)            ->  HashBucket<buckets=n>(text)
        StringToHashBucketFast(Cast(integers), n)  ->  HashBucket<buckets=n>(integers)

    It applies if `n` is a positive constant.
    """
    text = operand(node)
    match fixed_integers(operand(node, 1)):
        case [buckets] if buckets > 0:
            # HashBucket hashes an integer as its decimal text.
            cast = made_by(text, "Cast")
            x = operand(cast) if cast and operand(cast).dtype in INTEGERS else text
            return op.ours("HashBucket", x, buckets=buckets)
    raise UnprovenError("its number of buckets is not a positive constant, so it keeps other buckets than TensorFlow's")


HASH_BUCKET = Rule(
    "HashBucket",
    (f"{DOMAIN}.StringToHashBucketFast",),
    _hash_bucket,
    change="it gives TensorFlow's buckets, and the node of onnxruntime-extensions gave others",
)
# Stock tf2onnx leaves a ListDiff that it can't convert in the default domain.
STRAY_LIST_DIFF = Rule("ListDiff", ("ListDiff",), tensorflow_list_diff)
