"""Recognises tensors that only repeat a smaller one.

These queries read nodes and shapes, but no facts, so a converter can also ask them while it translates.
"""

from typing import Literal

import numpy as np
import onnx_ir as ir

from onnx_ops.domain import NUMERIC_OR_BOOL
from onnx_ops.graph.analysis.facts import MAX_LOOKBACK, attribute, made_by, operand
from onnx_ops.graph.analysis.propagation import readable_constant

_KEEP_A_FILLING = ("Identity", "Cast", "CastLike", "Expand", "Tile", "Transpose", "Reshape", "Unsqueeze")


def _holds_only(tensor: ir.TensorProtocol | None, number: int) -> bool:
    if tensor is None or isinstance(tensor, ir.ExternalTensor) or tensor.dtype not in NUMERIC_OR_BOOL:
        return False
    array = tensor.numpy()
    return bool((array == number).all()) and not (tensor.dtype.is_floating_point() and np.signbit(array).any())


def is_filled_with(value: ir.Value, number: Literal[0, 1]) -> bool:
    """Whether each element is known to be this number, which every Cast keeps. A -0 is no 0."""
    for _ in range(MAX_LOOKBACK):
        if fill := made_by(value, "ConstantOfShape"):
            return _holds_only(attribute(fill, "value"), number) if "value" in fill.attributes else number == 0
        if not (step := made_by(value, *_KEEP_A_FILLING)):
            break
        value = operand(step)
    return _holds_only(readable_constant(value), number)


def filled_shape(value: ir.Value) -> ir.Value | None:
    """If the value is one scalar, repeated, return the shape that its node was given."""
    if cast := made_by(value, "Identity", "Cast", "CastLike"):
        value = operand(cast)
    if fill := made_by(value, "ConstantOfShape"):
        return operand(fill)
    if (fill := made_by(value, "Expand")) and operand(fill).shape == ir.Shape([]):
        return operand(fill, 1)
    return None


def vector_along(value: ir.Value, axis: int) -> ir.Value | None:
    """If all the value's lanes along the axis are the same, return the earlier tensor that has just one of them.

    The axis is negative. That tensor may have length 1 along it too.
    """
    for _ in range(MAX_LOOKBACK):
        if value.shape is None:
            break
        rank = len(value.shape)
        if all(length == 1 for index, length in enumerate(value.shape) if index != rank + axis):
            return value
        step = made_by(value, "Expand", "Identity", "Tile")
        if step is None or (step.op_type == "Tile" and not _repeats_once(step, axis)):
            break
        value = operand(step)
    return None


def _repeats_once(tile: ir.Node, axis: int) -> bool:
    """Whether the Tile keeps the length of the axis. Its repeats are a constant, or joined from one for each axis."""
    repeats, index = tile.inputs[-1], axis
    if (joined := made_by(repeats, "Concat")) and len(joined.inputs) == len(operand(tile).shape or ()):
        pieces = [each for each in joined.inputs if each is not None and each.shape == ir.Shape([1])]
        repeats, index = (pieces[axis], 0) if len(pieces) == len(joined.inputs) else (None, 0)
    tensor = readable_constant(repeats) if repeats is not None and len(tile.inputs) == 2 else None
    return tensor is not None and tensor.size >= -index and bool(tensor.numpy().ravel()[index] == 1)
