"""IsInRow, IndexOf and SearchSorted."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
import torch

from benchmarks.peers.base import Peer, label_encoder, standard_graph
from benchmarks.work import Work
from onnx_ops.arrays.operands import Array


def row_membership(work: Work) -> Iterator[Peer]:
    """Yield the peers of IsInRow. Some add a per-row offset to the ids, which is timed, to make all rows one set."""
    x, y = work.inputs
    offsets = np.arange(len(x))[:, None] * (max(x.max(), y.max()) + 1)
    a, b = torch.from_numpy(x), torch.from_numpy(y)

    def with_polars() -> Array:
        members = pl.Series((y + offsets).ravel()).implode()
        return pl.Series((x + offsets).ravel()).is_in(members).to_numpy().reshape(x.shape)

    def with_torch() -> torch.Tensor:
        members = b.sort().values
        return members.gather(1, torch.searchsorted(members, a).clamp_(max=y.shape[1] - 1)) == a

    yield "Polars on offset ids", with_polars
    yield "NumPy on offset ids", lambda: np.isin(x + offsets, y + offsets)
    yield "PyTorch searchsorted", with_torch
    yield "PyTorch broadcast", lambda: (a[:, :, None] == b[:, None, :]).any(-1)


def first_positions(work: Work) -> Iterator[Peer]:
    """Yield the peers of IndexOf. With constant keys, a peer's table is built beforehand, as ours is."""
    x, keys = work.inputs
    if work.constant is None:
        arrow_x, arrow_keys = pa.array(x), pa.array(keys)
        yield "PyArrow", lambda: pc.index_in(arrow_x, arrow_keys).fill_null(-1)
        yield "pandas", lambda: pd.Index(keys).get_indexer(x)
        return
    index, positions, tf_x = pd.Index(keys), np.arange(len(keys)), tf.constant(x)
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, positions), -1)
    yield "pandas", lambda: index.get_indexer(x)
    yield "TensorFlow", lambda: table.lookup(tf_x)
    yield "LabelEncoder", standard_graph(work, [label_encoder(keys, positions, -1, "out0")])


def insertion_positions(work: Work) -> Iterator[Peer]:
    """Yield the peers of SearchSorted. Unlike ours, none of them checks that the rows are in order."""
    ordered, x = work.inputs
    a, b, tf_ordered, tf_x = torch.from_numpy(ordered), torch.from_numpy(x), tf.constant(ordered), tf.constant(x)
    yield "PyTorch", lambda: torch.searchsorted(a, b)
    yield "TensorFlow", lambda: tf.searchsorted(tf_ordered, tf_x)
    if ordered.ndim == 1:
        series, wanted = pl.Series(ordered), pl.Series(x)
        yield "NumPy", lambda: np.searchsorted(ordered, x)
        yield "Polars", lambda: series.search_sorted(wanted, side="left")
