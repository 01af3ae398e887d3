"""IsIn and ListDiff."""

from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
import torch
from onnx import TensorProto, helper

from benchmarks.peers.base import Peer, dense_size, flags_of, is_numeric, label_encoder, standard_graph
from benchmarks.work import Work
from onnx_ops.arrays.operands import Array


def _search_sorted(x: Array, y: Array) -> Array:
    members = np.sort(y)
    return members.take(np.searchsorted(members, x), mode="clip") == x


def _broadcast_graph(work: Work) -> Callable[[], Array]:
    nodes = [
        helper.make_node("Unsqueeze", ["in1", "one"], ["column"]),
        helper.make_node("Equal", ["in0", "column"], ["equal"]),
        helper.make_node("Cast", ["equal"], ["bytes"], to=TensorProto.UINT8),
        helper.make_node("ReduceMax", ["bytes", "zero"], ["any"], keepdims=0),
        helper.make_node("Cast", ["any"], ["out0"], to=TensorProto.BOOL),
    ]
    return standard_graph(work, nodes, one=[1], zero=[0])


def membership(work: Work) -> Iterator[Peer]:
    x, y = work.inputs
    is_diff = work.op == "ListDiff"
    masks: dict[str, Callable[[], Array]] = {}
    if is_numeric(x):
        masks["NumPy isin"] = lambda: np.isin(x, y)
        masks["NumPy searchsorted"] = lambda: _search_sorted(x, y)
    else:
        masks["Python set"] = lambda: np.fromiter(map(set(y).__contains__, x), bool, len(x))
    if size := dense_size(x, y):
        masks["NumPy flags"] = lambda: flags_of(size, y).take(x)
    if len(y) <= 32 and is_numeric(x):
        masks["NumPy =="] = lambda: reduce(np.ndarray.__ior__, (x == value for value in y))
        masks["ONNX broadcast"] = _broadcast_graph(work)
    if work.constant is not None:
        index, encoder = pd.Index(y), label_encoder(y, np.ones(len(y), np.int64), 0, "codes")
        to_bool = helper.make_node("Cast", ["codes"], ["out0"], to=TensorProto.BOOL)
        masks["pandas Index"] = lambda: index.get_indexer(x) >= 0
        masks["LabelEncoder"] = standard_graph(work, [encoder, to_bool])
    series = pd.Series(x)
    masks["pandas"] = lambda: series.isin(y).to_numpy()
    for name, mask in masks.items():
        yield name, (lambda mask=mask: x.compress(~mask())) if is_diff else mask

    frame, members = pl.DataFrame({"x": pa.array(x)}).lazy(), pl.Series(pa.array(y)).implode()
    found = pl.col("x").is_in(members)
    query = frame.filter(~found) if is_diff else frame.select(found)
    yield "Polars", lambda: query.collect(engine="in-memory").to_series()
    yield "Polars streaming", lambda: query.collect(engine="streaming").to_series()

    arrow_x, arrow_y = pa.array(x), pa.array(y)
    if is_diff:
        yield "PyArrow", lambda: arrow_x.filter(pc.invert(pc.is_in(arrow_x, arrow_y)))
        tf_x, tf_y = tf.constant(x), tf.constant(y)
        yield "TensorFlow", lambda: tf.raw_ops.ListDiff(x=tf_x, y=tf_y).out
    else:
        yield "PyArrow", lambda: pc.is_in(arrow_x, arrow_y)
    if is_numeric(x):
        a, b = torch.from_numpy(x), torch.from_numpy(y)
        yield "PyTorch", (lambda: a[torch.isin(a, b, invert=True)]) if is_diff else lambda: torch.isin(a, b)
