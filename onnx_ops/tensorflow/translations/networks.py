"""The layers and losses of neural networks, in the forms where tf2onnx ignores an attribute or rounds a length."""

from typing import Any

import numpy as np

from onnx_ops.graph.analysis.facts import UnprovenError
from onnx_ops.graph.building.builder import DOUBLE, INT64, Builder
from onnx_ops.graph.editing.links import is_read
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.ragged import longest
from onnx_ops.tensorflow.translations.reductions import position_of_extreme
from onnx_ops.tensorflow.translations.registry import (
    OF_INTEGERS,
    Condition,
    amends,
    refuse,
    translates,
    type_of,
    value_of,
)
from onnx_ops.tensorflow.translations.validation import checked_indices, checked_lengths

_CHANNELS_FIRST = Condition("with channels first", lambda node: node.data_format.startswith("NC"))


def _has_unknown_channels(node: Any) -> bool:
    return any(shape and shape[-1] < 0 for shape in map(node.graph.get_shape, node.input))


@translates("BiasAdd", when=_CHANNELS_FIRST)
def bias_add_in_front(op: Builder, marker: Marker) -> Outputs:
    x, bias = marker.inputs
    bias = checked_lengths(op, marker, bias, [(x, 1), (bias, 0)])
    return [op.Add(x, op.unsqueeze(bias, range(1, marker.rank() - 1)))]


@translates("BiasAdd", when=Condition("of an unknown number of channels", _has_unknown_channels))
def bias_add(op: Builder, marker: Marker) -> Outputs:
    x, bias = marker.inputs
    return [op.Add(x, checked_lengths(op, marker, bias, [(x, -1), (bias, 0)]))]


@translates(
    *("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"),
    when=Condition("in training mode", lambda node: node.get_attr_value("is_training", True)),
)
def batch_norm(op: Builder, marker: Marker) -> Outputs:
    if any(map(is_read, marker.node.outputs[1:])):
        raise UnprovenError("the statistics of its batch are read")
    layout = marker.attribute("data_format", "NHWC")
    axes = [axis for axis, letter in enumerate(layout) if letter != "C"]
    scale, offset = (op.unsqueeze(marker.input(index), axes) for index in (1, 2))
    x = op.cast(marker.input(), marker.input_type(1))
    centred = op.Sub(x, op.reduce("ReduceMean", x, axes, keepdims=True))
    variance = op.reduce("ReduceMean", op.Mul(centred, centred), axes, keepdims=True)
    factor = op.Div(scale, op.Sqrt(op.Add(variance, marker.attribute("epsilon"))))
    return [op.cast(op.Add(op.Mul(centred, factor), offset), marker.output_type())]


def _spatial_axes(layout: str) -> list[int]:
    return [axis for axis, letter in enumerate(layout) if letter not in "NC"]


def _is_cropped_wrongly(node: Any) -> bool:
    """Return whether tf2onnx may crop wrongly. It is right only if all lengths are known, and both ends lose alike."""
    shapes = [node.graph.get_shape(name) for name in (node.input[2], node.input[1], node.output[0])]
    if node.get_attr_value("padding") == b"EXPLICIT" or None in shapes:
        return True
    given, window, wanted = shapes
    strides, dilations = node.get_attr_value("strides"), node.get_attr_value("dilations", [1] * len(given))
    return not all(
        0 < given[axis] <= wanted[axis] <= strides[axis] * (given[axis] - 1) + dilations[axis] * (size - 1) + 1
        for axis, size in zip(_spatial_axes(node.data_format), window, strict=False)
    )


@translates(
    *("Conv2DBackpropInput", "Conv3DBackpropInputV2"),
    when=Condition("with unknown lengths or uneven padding", _is_cropped_wrongly),
    opset=11,
)
def transposed_convolution(op: Builder, marker: Marker) -> Outputs:
    sizes, kernel, x = marker.inputs
    layout, padding = marker.attribute("data_format"), marker.attribute("padding")
    spatial = _spatial_axes(layout)
    order, count = [0, layout.index("C"), *spatial], len(spatial)
    strides, dilations = (np.array(marker.attribute(name))[spatial] for name in ("strides", "dilations"))
    whole = op.ConvTranspose(
        op.Transpose(x, perm=order),
        op.Transpose(kernel, perm=[count + 1, count, *range(count)]),
        strides=strides.tolist(),
        dilations=dilations.tolist(),
    )
    # The sizes are those of all axes, or of the spatial ones alone.
    wanted = op.Gather(op.cast(sizes, INT64), op.Where(op.Equal(op.Size(sizes), count), list(range(count)), spatial))
    surplus = op.Sub(op.later_lengths(whole, 1), wanted)
    if padding == "SAME":
        before = op.Div(op.maximum(surplus, 0), 2)
        is_valid = op.Equal(op.Div(op.Add(wanted, strides - 1), strides), op.Gather(op.Shape(x), spatial))
    else:
        ends = np.reshape(marker.attribute("explicit_paddings") or [0, 0] * len(layout), (-1, 2))[spatial]
        before, unreached = op.constant(ends[:, 0]), op.Sub(ends.sum(axis=1), surplus)
        is_valid = op.And(op.at_most(0, unreached), op.Less(unreached, strides))
    pads = op.join([0, 0], op.Neg(before), [0, 0], op.Sub(before, surplus))
    has_batch = op.Or(
        op.Equal(op.Size(sizes), count), op.Equal(op.cast(op.Gather(sizes, 0), INT64), op.dimension(x, 0))
    )
    pads = marker.checked(op, pads, op.all_of(op.And(is_valid, has_batch)), "its output shape doesn't fit its input")
    return [op.Transpose(op.Pad(whole, pads), perm=np.argsort(order).tolist())]


def _pools_other_axes(node: Any) -> bool:
    windows = [value_of(each) for each in node.inputs[1:]] or [
        node.get_attr_value(name) for name in ("ksize", "strides")
    ]
    channels = 1 if node.data_format.startswith("NC") else -1
    return any(each is not None and (each[0], each[channels]) != (1, 1) for each in windows)


refuse(
    *("MaxPool", "MaxPoolV2", "MaxPool3D", "MaxPoolWithArgmax", "AvgPool", "AvgPool3D"),
    when=Condition("across channels or the batch", _pools_other_axes),
    reason="ONNX pools only along spatial axes",
)


@amends("MaxPool", "MaxPoolV2", when=OF_INTEGERS, becomes="tf2onnx's translation, in float64")
def pool_integers(node: Any) -> None:
    graph, dtype, [result] = node.graph, int(type_of(node)), node.output
    graph.insert_new_node_on_input(node, "Cast", node.input[0], input_index=0, to=int(DOUBLE))
    narrowed = graph.insert_new_node_on_output("Cast", result, to=dtype)
    graph.copy_shape(result, narrowed.output[0])
    graph.set_dtype(result, int(DOUBLE))


refuse(
    "NonMaxSuppressionV5",
    when=Condition("with a `soft_nms_sigma`", lambda node: value_of(node.inputs[5]) != 0),
    reason="ONNX has no soft suppression",
)


@translates("SoftmaxCrossEntropyWithLogits", opset=11)
def cross_entropy(op: Builder, marker: Marker) -> Outputs:
    """Broadcast the logits against the labels before normalising them, as TensorFlow does."""
    logits, labels = marker.inputs
    logarithms = op.LogSoftmax(op.Expand(logits, op.Shape(labels)), axis=1)
    return op.Neg(op.reduce("ReduceSum", op.Mul(labels, logarithms), [1])), op.Sub(op.Exp(logarithms), labels)


@translates("SparseSoftmaxCrossEntropyWithLogits", opset=11)
def sparse_cross_entropy(op: Builder, marker: Marker) -> Outputs:
    logits, labels = marker.input(0), op.column(op.cast(checked_indices(op, marker, marker.input(1)), INT64))
    labels = checked_lengths(op, marker, labels, [(x, 0) for x in marker.inputs])
    logarithms = op.LogSoftmax(logits, axis=1)
    is_label = op.Cast(op.Equal(labels, op.arange(op.dimension(logits, 1))), to=marker.output_type())
    return op.Neg(op.flat(op.GatherElements(logarithms, labels, axis=1))), op.Sub(op.Exp(logarithms), is_label)


@translates("CTCGreedyDecoder", opset=11)
def ctc_greedy_decoder(op: Builder, marker: Marker) -> Outputs:
    logits, lengths = op.Transpose(marker.input(), perm=[1, 0, 2]), op.cast(marker.input(1), INT64)
    steps, classes = op.dimension(logits, 1), op.dimension(logits, 2)
    lengths = marker.checked(op, lengths, op.all_of(op.at_most(lengths, steps)), "a sequence is longer than its logits")
    lengths = checked_lengths(op, marker, lengths, [(marker.input(), 1), (marker.input(1), 0)])
    blank = op.Add(classes, index) if (index := marker.attribute("blank_index", -1)) < 0 else op.constant(index)
    blank = marker.checked(op, blank, op.all_within(blank, classes), "its blank_index is not a class")
    best, is_in_sequence = position_of_extreme(op, logits, 2), op.Less(op.arange(steps), op.column(lengths))
    is_kept = op.And(is_in_sequence, op.differs(best, blank))
    if marker.attribute("merge_repeated", 0):
        previous = op.slice(op.join(op.filled(op.shape_with(best, 1, [1]), -1), best, axis=1), 0, -1, axis=1)
        is_kept = op.And(is_kept, op.differs(best, previous))
    positions, flags = op.Transpose(op.NonZero(is_kept), perm=[1, 0]), op.Cast(is_kept, to=INT64)
    columns = op.GatherND(op.CumSum(flags, 1, exclusive=1), positions)
    scores = op.squeeze(op.GatherElements(logits, op.unsqueeze(best, [2]), axis=2), [2])
    return (
        op.join(op.slice(positions, 0, 1, axis=1), op.column(columns), axis=1),
        op.GatherND(best, positions),
        op.join(op.Shape(lengths), longest(op, op.row_sums(flags))),
        op.Neg(op.reduce("ReduceSum", op.Where(is_in_sequence, scores, 0), [1], keepdims=True)),
    )
