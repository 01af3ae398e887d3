"""Keeps the rules from moving the point at which a float16 is rounded.

ONNX Runtime's CPU provider runs most standard float16 nodes in float32, and doesn't round between them, whereas our
nodes always see rounded values. In `x == max(sort(x))`, our Sort would round the right side alone, and nothing would be
equal. A node of ours also keeps its standard readers in float16, where they could have run unrounded.
"""

from collections.abc import Iterable

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError, facts_of

_ENDS_OF_FLOAT16 = ("Shape", "Size", "Cast")


def check_rounding_is_kept(operands: Iterable[ir.Value], result: ir.Value | None = None) -> None:
    """Raise UnprovenError if a node of ours could change where a float16 is rounded.

    Each float16 operand must be an input or a constant of the model, at most reshaped or concatenated. `result` is the
    output, if any, that has the operands' type. If that is float16, only Shape, Size, Cast and the model's caller may
    read it.
    """
    halves = [value for value in operands if value.dtype == ir.DataType.FLOAT16]
    if not all(facts_of(value).is_stored for value in halves):
        raise UnprovenError("it reads computed float16, which ONNX Runtime may then round at another place")
    if halves and result is not None:
        leaves_a_body = result.is_graph_output() and not facts_of(result).is_model_output
        if leaves_a_body or any(reader.op_type not in _ENDS_OF_FLOAT16 for reader in result.consumers()):
            raise UnprovenError(
                "other nodes read its float16 result, which ONNX Runtime may then round at another place"
            )
