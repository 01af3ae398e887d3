"""What the peers share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import NodeProto, helper, numpy_helper

from benchmarks.work import Work
from onnx_ops.arrays.operands import Array

Peer = tuple[str, Callable[[], Any]]


def is_numeric(x: Array) -> bool:
    return x.dtype.kind != "O"


def dense_size(*arrays: Array) -> int:
    """Return the length of a lookup array for these keys, or 0 if they don't suit one. Finding it isn't timed."""
    if arrays[0].dtype.kind != "i" or min(x.min() for x in arrays) < 0:
        return 0
    size = max(int(x.max()) for x in arrays) + 1
    return size if size <= 8 * sum(x.size for x in arrays) else 0


def flags_of(size: int, *arrays: Array) -> Array:
    flags = np.zeros(size, bool)
    for x in arrays:
        flags[x] = True
    return flags


def label_encoder(keys: Array, values: Array, default: int, output: str) -> NodeProto:
    return helper.make_node(
        "LabelEncoder",
        ["in0"],
        [output],
        domain="ai.onnx.ml",
        default_tensor=numpy_helper.from_array(np.array([default])),
        keys_tensor=numpy_helper.from_array(keys),
        values_tensor=numpy_helper.from_array(values),
    )


def standard_graph(work: Work, nodes: list[NodeProto], **constants: Any) -> Callable[[], Array]:
    """Return a function that runs these nodes instead of ours, and returns their last output."""
    model = work.model()
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items())
    model.opset_import.add(domain="ai.onnx.ml", version=4)
    run = work.runner(model)
    return lambda: run()[-1]
