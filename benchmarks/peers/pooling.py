"""SegmentReduce, as a sum of rows."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf
import torch
from onnx import helper

from benchmarks.peers.base import Peer, standard_graph
from benchmarks.work import Work
from onnx_ops.arrays.operands import Array


def _of_bags(work: Work, table: Array, ids: Array, count: int, indices: Array) -> Iterator[Peer]:
    """Yield the peers that need ascending ids. Those that take offsets are given them."""
    offsets = np.searchsorted(ids, np.arange(count))
    torch_inputs = [torch.from_numpy(each) for each in (indices, table, offsets)]
    tf_inputs = [tf.constant(each) for each in (table, indices, ids)]
    yield "PyTorch embedding_bag", lambda: torch.nn.functional.embedding_bag(*torch_inputs, mode="sum")
    yield "TensorFlow sparse", lambda: tf.sparse.segment_sum(*tf_inputs, num_segments=count)
    if np.array_equal(offsets, np.arange(count) * (len(ids) // count)) and len(ids) % count == 0:
        nodes = [
            helper.make_node("Reshape", ["in3", "shape"], ["bags"]),
            helper.make_node("Gather", ["in0", "bags"], ["rows"]),
            helper.make_node("ReduceSum", ["rows", "axes"], ["out0"], keepdims=0),
        ]
        yield "ONNX Runtime's ReduceSum", standard_graph(work, nodes, shape=[count, -1], axes=[1])


def _scatter_elements(work: Work, shape: tuple[int, ...]) -> Peer:
    rows = "rows" if len(work.inputs) > 3 else "in0"
    nodes = [
        *[helper.make_node("Gather", ["in0", "in3"], ["rows"])] * (rows == "rows"),
        helper.make_node("Reshape", ["in1", "column"], ["ids"]),
        helper.make_node("Shape", [rows], ["shape"]),
        helper.make_node("Expand", ["ids", "shape"], ["targets"]),
        helper.make_node("ScatterElements", ["zeros", "targets", rows], ["out0"], reduction="add"),
    ]
    constants = {"column": [-1, 1][: len(shape)], "zeros": np.zeros(shape, work.inputs[0].dtype)}
    return "ONNX Runtime's ScatterElements", standard_graph(work, nodes, **constants)


def segment_sums(work: Work) -> Iterator[Peer]:
    data, ids, length, *gathered = work.inputs
    count, shape = int(length), (int(length), *data.shape[1:])
    a, torch_ids, *torch_indices = map(torch.from_numpy, (data, ids, *gathered))
    t, tf_ids, *tf_indices = map(tf.constant, (data, ids, *gathered))
    if gathered and (np.diff(ids) >= 0).all():
        yield from _of_bags(work, data, ids, count, *gathered)

    def torch_rows() -> torch.Tensor:
        return a.index_select(0, *torch_indices) if gathered else a

    def tf_rows() -> tf.Tensor:
        return tf.gather(t, *tf_indices) if gathered else t

    def with_numpy() -> Array:
        y = np.zeros(shape, data.dtype)
        np.add.at(y, ids, data[gathered[0]] if gathered else data)
        return y

    expanded = torch_ids.view(-1, *[1] * (data.ndim - 1)).expand(-1, *shape[1:])
    yield "PyTorch index_add", lambda: a.new_zeros(shape).index_add_(0, torch_ids, torch_rows())
    yield "PyTorch scatter_add", lambda: a.new_zeros(shape).scatter_add_(0, expanded, torch_rows())
    yield "TensorFlow", lambda: tf.math.unsorted_segment_sum(tf_rows(), tf_ids, count)
    yield "NumPy add.at", with_numpy
    if data.ndim == 1 and not gathered:
        yield "NumPy bincount", lambda: np.bincount(ids, data, count)
    yield _scatter_elements(work, shape)
