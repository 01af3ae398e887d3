"""Guards the kernels of ONNX Runtime that end the process, or make up a result, on an input that is too short."""

from functools import reduce

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import attribute, is_never_zero, operand
from onnx_ops.graph.building.builder import FLOAT, INT64, Builder
from onnx_ops.graph.rules.rule import Outputs, Rule

# The batch axis of a recurrent layer's inputs (the sequence, its lengths and the two states) and of its outputs.
_INPUT_AXES, _OUTPUT_AXES = {0: 1, 4: 0, 5: 1, 6: 1}, (2, 1, 1)


def _recurrent_layer(op: Builder, node: ir.Node) -> Outputs | None:
    """Have an LSTM or GRU refuse zero steps, and take an empty batch.

        LSTM(x, ...)  ->  LSTM(check(x, steps > 0) with one more sequence if batch == 0, ...), sliced to the batch

    It applies to the default layout. Each half is left out if its length is known to be positive.
    """
    x, inputs = operand(node), list(node.inputs)
    has_steps, has_batch = (is_never_zero(length) for length in list(x.shape or [None, None])[:2])
    if attribute(node, "layout", 0) or (has_steps and has_batch):
        return None
    if not has_steps:
        inputs[0] = op.checked(x, op.Less(0, op.dimension(x, 0)), "a recurrent layer needs at least one step")
    if has_batch:
        return op.like(node, *inputs)
    batch = op.length(x, 1)
    spare = op.Cast(op.Equal(batch, 0), to=INT64)
    for index, axis in _INPUT_AXES.items():
        if index < len(inputs) and (value := inputs[index]) is not None:
            filler = op.filled(op.shape_with(value, axis, spare), 1, ir.DataType.INT32 if axis == 0 else x.dtype)
            inputs[index] = op.join(value, filler, axis=axis)
    results = zip(op.like(node, *inputs), _OUTPUT_AXES, strict=False)
    return [op.slice_axes(result, [0], batch, [axis]) for result, axis in results]


def _einsum(op: Builder, node: ir.Node) -> Outputs | None:
    """Have an Einsum give zeros if an operand is empty.

        Einsum(a, b)  ->  If(Size(a) == 0 or Size(b) == 0, zeros, Einsum(a, b))

    It applies unless every shape is static and not empty. The shape of the zeros comes from an Einsum of operands that
    are longer by 2 along each axis whose length is not 1.
    """
    operands = [operand(node, index) for index in range(len(node.inputs))]
    if all(x.shape is not None and x.shape.is_static() and 0 not in x.shape for x in operands):
        return None
    if (dtype := operands[0].dtype) is None:
        return None

    def lengthened(op: Builder, x: ir.Value, by: int) -> ir.Value:
        shape = op.Shape(x)
        return op.zeros(op.Where(op.Equal(shape, 1), shape, op.Add(shape, by)), dtype)

    def zeros(op: Builder) -> ir.Value:
        return lengthened(op, op.like(node, *(lengthened(op, x, 2) for x in operands))[0], -2)

    is_empty = reduce(op.Or, [op.Equal(op.Size(x), 0) for x in operands])
    return [op.choose(is_empty, zeros, lambda op: op.like(node, *operands)[0])]


def _pool(op: Builder, node: ir.Node) -> Outputs | None:
    """Have a pool fail where a strided window doesn't fit even once. The kernel would give one result.

        MaxPool(x)  ->  check(MaxPool(x), padded length >= window along each strided axis)

    It applies also to AveragePool, unless the window is known to fit, or the node has `ceil_mode` or SAME padding.
    """
    x, window = operand(node), attribute(node, "kernel_shape")
    if attribute(node, "auto_pad", "").startswith("SAME") or attribute(node, "ceil_mode"):
        return None
    ones, pads = [1] * len(window), np.reshape(attribute(node, "pads", [0, 0] * len(window)), (2, -1))
    least = (np.array(window) - 1) * attribute(node, "dilations", ones) + 1 - pads.sum(axis=0)
    least = np.where(np.equal(attribute(node, "strides", ones), 1), 0, least)
    known = [length if isinstance(length, int) else 1 for length in list(x.shape or [])[2:]] or ones
    if np.all(least <= known):
        return None
    result, *indices = op.like(node, x)
    lengths = op.Cast(op.later_lengths(x, 1), to=FLOAT)  # Before opset 9, only floats can be compared.
    fits = op.Greater(op.ReduceMin(op.Sub(lengths, least), keepdims=0), -1)
    return [op.checked(result, fits, f"the input of {node.name!r} is smaller than its pooling window"), *indices]


RULES = (
    Rule(
        "a layer that takes an empty batch",
        ("LSTM", "GRU"),
        _recurrent_layer,
        fault="can end the process on an empty input",
    ),
    Rule("an Einsum that takes empty operands", ("Einsum",), _einsum, fault="can end the process on an empty input"),
    Rule("a pool that refuses too small an input", ("MaxPool", "AveragePool"), _pool),
)
