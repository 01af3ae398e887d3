"""Hashes of strings and tensors."""

from typing import Any

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError, made_by, operand
from onnx_ops.graph.building.builder import INT64, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker, tensorflow_type
from onnx_ops.tensorflow.translations.registry import Condition, translates


@translates(
    "StringToHashBucketFast",
    "StringToHashBucketStrong",
    becomes="`HashBucket`; after an `AsString` of integers, it hashes the integers directly",
)
def bucket(op: Builder, marker: Marker) -> Outputs:
    x = marker.input()
    if (text := made_by(x, "Cast")) and (source_type := operand(text).dtype) and source_type.is_integer():
        x = operand(text)
    return op.ours("HashBucket", x, buckets=marker.attribute("num_buckets"), key=marker.attribute("key"))


@translates("Fingerprint", opset=11, becomes="`Fingerprint`")
def fingerprint(op: Builder, marker: Marker) -> Outputs:
    if (method := marker.constant(1)) is None or method.item() != b"farmhash64":
        raise UnprovenError("its method must be the constant 'farmhash64'")
    words = op.Cast(*op.ours("Fingerprint", marker.input()), to=ir.DataType.UINT64)
    column = op.unsqueeze(words, [1])
    shifted = op.BitShift(column, list(range(0, 64, 8)), direction="RIGHT")
    return [op.Cast(shifted, to=ir.DataType.UINT8)]


def _joins_a_fingerprint(node: Any) -> bool:
    """Return whether a Bitcast node joins a fingerprint's bytes into one integer."""
    is_word = node.output_dtypes[0] in (INT64, ir.DataType.UINT64)
    return is_word and tensorflow_type(node.inputs[0]) == "Fingerprint"


@translates("Bitcast", when=Condition("of a fingerprint, to 64 bits", _joins_a_fingerprint), becomes="`Fingerprint`")
def whole_fingerprint(op: Builder, marker: Marker) -> Outputs:
    """Take the 64-bit hash from before the nodes with which `fingerprint` split it into bytes."""
    words = marker.input()
    for step in ("Cast", "BitShift", "Unsqueeze", "Cast"):
        if not (node := made_by(words, step)):
            raise UnprovenError("the fingerprint that it reads is not converted")
        words = operand(node)
    return [op.Cast(words, to=marker.output_type())]
