"""Constant folding for what Grappler leaves: whatever is computed from the weights, and lengths that are known."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from onnx_ops.arrays.operands import Array
from onnx_ops.tensorflow.loading.shapes import import_graph

_NEVER_FOLDED = ("Placeholder", "Enter", "Exit", "Switch", "Merge", "NextIteration", "LoopCond")
_KEPT_FOR_QUANTIZATION = ("QuantizeAndDequantize", "FakeQuant")
_MAX_GROWTH = 1_000_000  # The elements that folding a node may add, so that a large Tile or Fill stays a node.
SLICE_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask")


def is_plain(tensor: Any) -> bool:
    """Return whether the tensor holds numbers or strings, rather than a table's handle or a list."""
    return tensor.dtype not in (tf.resource, tf.variant)


def _known_length(operation: Any) -> Array | None:
    """Return the value of `tf.shape(x)[axis]` or `tf.rank(x)`, if the operation is one and its value is static."""
    if operation.type == "Rank" and (rank := operation.inputs[0].shape.rank) is not None:
        return np.array(rank, np.int32)
    if operation.type != "StridedSlice" or operation.inputs[0].op.type != "Shape":
        return None
    shape, axis = operation.inputs[0].op.inputs[0].shape, tf.get_static_value(operation.inputs[1])
    is_one_entry = operation.get_attr("shrink_axis_mask") == 1 and not any(map(operation.get_attr, SLICE_MASKS))
    if not is_one_entry or axis is None or axis.size != 1 or not -(shape.rank or 0) <= axis[0] < (shape.rank or 0):
        return None
    return None if shape[axis[0]] is None else np.array(shape[axis[0]], operation.outputs[0].dtype.as_numpy_dtype)


def _can_fold(operation: Any) -> bool:
    if operation.op_def.is_stateful or operation.type.startswith(_NEVER_FOLDED + _KEPT_FOR_QUANTIZATION):
        return False
    before, after = (sum(x.shape.num_elements() or 0 for x in each) for each in (operation.inputs, operation.outputs))
    calls = any(value.HasField("func") for value in operation.node_def.attr.values())
    return all(map(is_plain, operation.outputs)) and after < before + _MAX_GROWTH and not calls


def _evaluate(operations: list[Any], wanted: list[Any], values: Mapping[str, Array]) -> dict[str, Array]:
    """Compute the wanted tensors in a new graph, since a tensor in a branch or a loop can't be fetched from there."""
    graph_def, feeds = tf.compat.v1.GraphDef(), {}
    for operation in operations:
        node = graph_def.node.add(name=operation.name, op=operation.type, input=[x.name for x in operation.inputs])
        if operation.outputs[0].name in values:
            node.op, node.input[:] = "Placeholder", []
            node.attr["dtype"].type = operation.outputs[0].dtype.as_datatype_enum
            feeds[operation.outputs[0].name] = values[operation.outputs[0].name]
        else:
            for name, value in operation.node_def.attr.items():
                if not name.startswith("_"):
                    node.attr[name].CopyFrom(value)
    options = tf.compat.v1.OptimizerOptions(opt_level=tf.compat.v1.OptimizerOptions.L0)
    config = tf.compat.v1.ConfigProto(graph_options=tf.compat.v1.GraphOptions(optimizer_options=options))
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    try:
        with tf.compat.v1.Session(graph=import_graph(graph_def), config=config) as session:
            results = session.run([tensor.name for tensor in wanted], feeds)
    except tf.errors.OpError:  # Then the model fails there when it runs, if it ever gets there.
        return {}
    return {x.name: np.asarray(y, x.dtype.as_numpy_dtype) for x, y in zip(wanted, results, strict=True)}


def known_values(graph: Any, outputs: list[Any], weights: Mapping[str, Array]) -> dict[str, Array]:
    """Return, by name, the weights and the other tensors of a tf.Graph that are the same in every run."""
    values, constant = dict(weights), {}
    for operation in graph.get_operations():
        if not operation.outputs:
            continue
        name = operation.outputs[0].name
        if operation.type == "Identity" and operation.inputs[0].name in values:
            values[name] = values[operation.inputs[0].name]
        elif (length := _known_length(operation)) is not None:
            values[name] = length
        is_source = name in values or operation.type == "Const"
        if is_source or (operation.inputs and all(x.op in constant for x in operation.inputs) and _can_fold(operation)):
            constant[operation] = is_source
    ends = {tensor.name for tensor in outputs}
    wanted = [
        tensor
        for operation, is_source in constant.items()
        for tensor in (() if is_source else operation.outputs)
        if tensor.name in ends or any(reader not in constant for reader in tensor.consumers())
    ]
    needed = {tensor.op for tensor in wanted}
    for operation in reversed(constant):
        if operation in needed and not constant[operation]:
            needed.update(tensor.op for tensor in operation.inputs)
    return values | (_evaluate([each for each in constant if each in needed], wanted, values) if wanted else {})
