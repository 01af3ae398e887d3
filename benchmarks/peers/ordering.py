"""InvertPermutation, Sort and TopK."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
import torch
from onnx import helper

from benchmarks.peers.base import Peer, standard_graph
from benchmarks.work import Work
from onnx_ops.arrays.operands import Array


def inverse(work: Work) -> Iterator[Peer]:
    """Yield the peers of InvertPermutation.

    Each validates its input, as ours does: indexing checks the upper bound, and a repeat leaves a -1.
    """
    (x,) = work.inputs
    axis = work.attributes.get("axis", 0)
    positions = np.indices(x.shape, x.dtype)[axis]
    a, torch_positions = torch.from_numpy(x), torch.from_numpy(positions)

    def with_numpy() -> Array | None:
        y = np.full(x.shape, -1, x.dtype)
        index = x.astype(np.intp) if x.dtype.kind == "f" else x
        if x.ndim == 1:
            y[index] = positions
        else:
            np.put_along_axis(y, index, positions, axis)
        return y if x.min() >= 0 and y.min() >= 0 else None

    def with_torch() -> torch.Tensor | None:
        y = torch.full_like(a, -1).scatter_(axis, a.long(), torch_positions)
        return y if y.min() >= 0 else None

    yield "NumPy", with_numpy
    yield "PyTorch", with_torch
    if x.ndim == 1 and x.dtype.kind == "i":
        tf_x, arrow_x = tf.constant(x), pa.array(x)
        yield "TensorFlow", lambda: tf.math.invert_permutation(tf_x)
        yield "PyArrow", lambda: y if (y := pc.inverse_permutation(arrow_x)).null_count == 0 else None


def top_k(work: Work) -> Peer:
    node = helper.make_node("TopK", ["in0", "k"], ["out0", "out1"], largest=0)
    return "ONNX Runtime's TopK", standard_graph(work, [node], k=work.inputs[0].shape[-1:])


def sort_order(work: Work) -> Iterator[Peer]:
    """Yield the peers of Sort, which need give only the indices, and need not be stable."""
    (x,) = work.inputs
    a = torch.from_numpy(x)
    yield "NumPy, unstable", lambda: np.argsort(x)
    yield "NumPy", lambda: np.argsort(x, kind="stable")
    yield "PyTorch", lambda: torch.sort(a, stable=True).indices
    if x.ndim == 1:
        arrow_x, series = pa.array(x), pl.Series(x)
        yield "PyArrow", lambda: pc.sort_indices(arrow_x)
        yield "Polars", series.arg_sort
    yield top_k(work)


def largest(work: Work) -> Iterator[Peer]:
    """Yield the peers of TopK, which need give only the indices, and may break ties in any way."""
    x, k = work.inputs[0], int(work.inputs[1])
    a, t = torch.from_numpy(x), tf.constant(x)

    def by_partition() -> Array:
        chosen = np.argpartition(x, -k)[..., -k:]
        return np.take_along_axis(chosen, np.argsort(np.take_along_axis(x, chosen, -1))[..., ::-1], -1)

    yield "PyTorch", lambda: torch.topk(a, k).indices
    yield "NumPy argpartition", by_partition
    yield "NumPy argsort", lambda: np.argsort(x)[..., : -k - 1 : -1]
    yield "TensorFlow", lambda: tf.math.top_k(t, k).indices
    yield "ONNX Runtime's TopK", standard_graph(work, [helper.make_node("TopK", ["in0", "k"], ["out0", "out1"])], k=[k])
