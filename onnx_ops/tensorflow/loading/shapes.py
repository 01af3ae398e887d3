"""Imports a GraphDef and restores the shapes that freezing loses. Unlike in tf2onnx, an unknown rank is no scalar."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tf2onnx import shape_inference

# TensorFlow fails for any other rank of the first input.
_INPUT_RANKS = {
    **dict.fromkeys(("Conv2D", "DepthwiseConv2dNative", "MaxPool", "MaxPoolV2", "MaxPoolWithArgmax", "AvgPool"), 4),
    **dict.fromkeys(("LRN", "ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "CropAndResize"), 4),
    **dict.fromkeys(("FusedBatchNorm", "FusedBatchNormV2", "SpaceToDepth", "DepthToSpace"), 4),
    **dict.fromkeys(("Conv3D", "MaxPool3D", "AvgPool3D"), 5),
}


def _implied_shapes(operation: Any) -> Iterator[tuple[Any, Any]]:
    """Yield (tensor, shape) for each input or output whose shape or rank the operation implies."""
    inputs, outputs = operation.inputs, operation.outputs
    if operation.type in _INPUT_RANKS:
        yield inputs[0], [None] * _INPUT_RANKS[operation.type]
    elif operation.type == "MatMul":
        yield from ((each, [None, None]) for each in inputs)
    elif operation.type == "LookupTableFindV2" and inputs[2].shape.rank == 0:
        yield outputs[0], inputs[1].shape
    elif operation.type in ("Switch", "Enter"):
        yield from ((each, inputs[0].shape) for each in outputs)
    elif operation.type == "Merge":
        ranks = {each.shape.rank for each in inputs if each.op.type != "NextIteration"}
        if len(ranks) == 1 and (rank := ranks.pop()) is not None:
            yield outputs[0], [None] * rank


def _refine(operation: Any) -> bool:
    if operation.type in ("TensorArrayGatherV3", "TensorArrayReadV3"):
        return bool(shape_inference.infer_shape_for_op(operation))
    found = [(x, shape) for x, shape in _implied_shapes(operation) if x.shape.rank is None and tf.TensorShape(shape)]
    for tensor, shape in found:
        tensor.set_shape(shape)
    return bool(found)


def import_graph(graph_def: Any) -> Any:
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    return graph


def import_with_shapes(graph_def: Any, given: Mapping[str, Sequence[int]]) -> Any:
    """Return a tf.Graph with the given shapes and those that follow from them.

    A shape that is set reaches the tensor's readers only when the graph is imported again, hence the loop.
    """
    graph = import_graph(graph_def)
    for name, shape in given.items():
        graph.get_tensor_by_name(name).set_shape([None if length == -1 else length for length in shape])
    is_changed = bool(given)
    while sum(map(_refine, graph.get_operations())) or is_changed:
        graph, is_changed = import_graph(graph.as_graph_def(add_shapes=True)), False
    return graph
