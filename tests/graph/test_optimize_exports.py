"""The rules on graphs as the stock exporters write them today, against the frameworks' own results."""

import math

import numpy as np
import onnx
import pytest
from onnx import helper

import onnx_ops
from tests.support import assert_identical, our_ops, session_of, shapes_made, strings

pytestmark = pytest.mark.frameworks

BOUNDS = np.linspace(-2, 2, 81, dtype=np.float32)
SLOW_OPS = {"TopK", "ScatterND", "ScatterElements", "ReduceSum", "ReduceMax", "ReduceMin", "StringToHashBucketFast"}


def inputs(rng, batch, length):
    """Return feeds whose scores have no ties, which the frameworks' default sorts need not keep in order."""
    return {
        "scores": (rng.permutation(batch * length).reshape(batch, length) / 20 - 2).astype(np.float32),
        "ids": rng.integers(30, size=(batch, length)),
        "seen": rng.integers(30, size=(batch, 7)),
    }


def optimized_session(model, ops):
    optimized = onnx_ops.optimize(model, report=[].append)
    assert our_ops(optimized) == sorted(op for op, count in ops.items() for _ in range(count))
    assert not SLOW_OPS & {node.op_type for node in optimized.graph.node}
    onnx.checker.check_model(optimized, full_check=True)
    return onnx_ops.create_session(optimized)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("dynamo", "is_dynamic"), [(True, True), (False, True), (False, False)])
def test_pytorch(rng, tmp_path, dynamo, is_dynamic):
    import torch

    bounds = torch.from_numpy(BOUNDS)

    class Model(torch.nn.Module):
        def forward(self, scores, ids, seen):
            values, order = scores.sort(descending=True)
            ranks = torch.empty_like(order).scatter(1, order, torch.arange(order.shape[1]).expand_as(order))
            flat_order = scores.flatten().argsort()
            inverse = torch.empty_like(flat_order)
            inverse[flat_order] = torch.arange(flat_order.numel())
            is_seen = (ids[:, :, None] == seen[:, None, :]).any(-1)
            is_new = (seen.unsqueeze(2) != ids.unsqueeze(1)).all(2)
            return values, ranks, inverse, is_seen, is_new, (scores[..., None] >= bounds).sum(-1)

    cases = [inputs(rng, *shape) for shape in [(3, 40), (2, 300), (1, 1)][: 3 if is_dynamic else 1]]
    names, example = list(cases[0]), tuple(map(torch.from_numpy, cases[0].values()))
    options = {"dynamic_axes": {name: [0, 1] for name in names}} if is_dynamic else {}
    if dynamo:
        options = {"dynamic_shapes": [dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)] * 3}
    path = tmp_path / "model.onnx"
    torch.onnx.export(Model().eval(), example, path, dynamo=dynamo, input_names=names, verbose=False, **options)
    session = optimized_session(onnx.load(path), {"Sort": 2, "InvertPermutation": 2, "IsInRow": 2, "SearchSorted": 1})
    for feeds in cases:
        expected = Model()(*map(torch.from_numpy, feeds.values()))
        assert_identical(session.run(None, feeds), [each.numpy() for each in expected])


def test_tf2onnx(rng):
    import tensorflow as tf
    import tf2onnx

    def function(scores, ids, seen, words):
        order = tf.argsort(tf.reshape(scores, [-1]))
        return (
            tf.sort(scores),
            tf.scatter_nd(order[:, None], tf.range(tf.size(order)), tf.shape(order)),
            tf.reduce_any(ids[:, :, None] == seen[:, None, :], -1),
            tf.reduce_sum(tf.cast(scores[..., None] > BOUNDS, tf.int32), -1),
            tf.strings.to_hash_bucket_fast(words, 1000),
        )

    words = strings(*("é" * length for length in range(80)))
    cases = [inputs(rng, *shape) | {"words": words} for shape in [(3, 40), (2, 300), (1, 1)]]
    signature = [tf.TensorSpec([None] * x.ndim, tf.as_dtype(x.dtype), name) for name, x in cases[0].items()]
    extensions = [helper.make_opsetid(onnx_ops.DOMAIN, 1)]
    model, _ = tf2onnx.convert.from_function(tf.function(function), signature, extra_opset=extensions)
    ops = {"Sort": 2, "InvertPermutation": 1, "IsInRow": 1, "SearchSorted": 1, "HashBucket": 1}
    session = optimized_session(model, ops)
    for feeds in cases:
        expected = function(*map(tf.constant, feeds.values()))
        assert_identical(session.run(None, feeds), [each.numpy() for each in expected])


def pairs_inputs(rng, batch, length, members):
    return {
        "x": rng.normal(size=length).astype(np.float32),
        "edges": rng.choice(np.float32([-1, 0, 0.5, 1, np.nan]), members),
        "ids": rng.integers(30, size=(batch, length)),
        "keys": rng.integers(30, size=(batch, members)),
        "mask": rng.random((batch, members)) < 0.7,
    }


def assert_pairs_are_gone(model, cases, expected_of):
    """No tensor may be as large as the pairs of the last case, and every result must be the framework's."""
    session, largest = onnx_ops.create_session(model), cases[-1]
    sizes = [math.prod(shape) for shape in shapes_made(model, largest.values()) if shape[:1] not in ((2000,), (2001,))]
    assert max(sizes) < largest["x"].size * largest["edges"].size
    for feeds in cases:
        for actual, expected in zip(session.run(None, feeds), expected_of(feeds), strict=True):
            np.testing.assert_allclose(actual, expected, 1e-5, 1e-5, strict=True)


SIZES = [(2, 9, 7), (1, 1, 1), (3, 300, 200)]
WEIGHTS = np.random.default_rng(0).normal(size=(2000, 4)).astype(np.float32)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("exporter", ["dynamo", "TorchScript", "ours"])
def test_all_pairs_from_pytorch(rng, tmp_path, exporter):
    import torch
    from torch.nn.functional import one_hot

    weights = torch.from_numpy(WEIGHTS)

    class Model(torch.nn.Module):
        def forward(self, x, edges, ids, keys, mask):
            same, own = ids[:, :, None] == keys[:, None, :], ids[:, :, None] == ids[:, None, :]
            steps = torch.arange(ids.shape[1])
            return (
                same.int().argmax(-1),
                same.sum(-1),
                same.all(-1),
                (same & mask[:, None]).any(-1),
                torch.where(same, torch.arange(keys.shape[1]), -1).amax(-1),
                torch.tril(own, -1).any(-1),
                (own & (steps[:, None] > steps)).sum(-1),
                (x[:, None] >= edges).sum(-1),
                (x[:, None] < edges).float().argmax(-1),
                one_hot(ids, 2000).sum(1).float() @ weights,
            )

    cases = [pairs_inputs(rng, *sizes) for sizes in SIZES]
    names, example = list(cases[0]), tuple(map(torch.from_numpy, cases[0].values()))
    if exporter == "TorchScript":
        options = {"dynamo": False, "dynamic_axes": {name: list(range(x.ndim)) for name, x in cases[0].items()}}
    else:
        options = {"dynamic_shapes": [dict.fromkeys(range(x.ndim), torch.export.Dim.AUTO) for x in example]}
    export = onnx_ops.torch.export if exporter == "ours" else torch.onnx.export
    export(Model().eval(), example, tmp_path / "model.onnx", input_names=names, verbose=False, **options)
    model = onnx.load(tmp_path / "model.onnx")
    model = model if exporter == "ours" else onnx_ops.optimize(model)
    assert_pairs_are_gone(model, cases, lambda feeds: Model()(*map(torch.from_numpy, feeds.values())))


@pytest.mark.parametrize("converter", ["tf2onnx", "ours"])
def test_all_pairs_from_tensorflow(rng, converter):
    import tensorflow as tf
    import tf2onnx

    @tf.function(autograph=False)
    def function(x, edges, ids, keys, mask):
        same, own = ids[:, :, None] == keys[:, None, :], ids[:, :, None] == ids[:, None, :]
        length = tf.shape(ids)[1]
        return (
            tf.argmax(tf.cast(same, tf.int32), -1),
            tf.math.count_nonzero(same, -1),
            tf.reduce_any(same & mask[:, None], -1),
            tf.reduce_sum(tf.linalg.band_part(tf.cast(own, tf.int32), -1, 0), -1),
            tf.reduce_any(own & tf.sequence_mask(tf.range(length), length), -1),
            tf.reduce_sum(tf.cast(x[:, None] >= edges, tf.int32), -1),
            tf.argmax(tf.cast(x[:, None] < edges, tf.int32), -1),
            tf.tensordot(tf.one_hot(ids, 2000), WEIGHTS, 1),
            tf.concat([tf.one_hot(ids[0], 1999), x[:, None]], 1) @ WEIGHTS,
        )

    cases = [pairs_inputs(rng, *sizes) for sizes in SIZES]
    signature = [tf.TensorSpec([None] * x.ndim, tf.as_dtype(x.dtype), name) for name, x in cases[0].items()]
    if converter == "ours":
        model = onnx_ops.tensorflow.from_function(function, signature)
    else:
        model = onnx_ops.optimize(tf2onnx.convert.from_function(function, signature)[0])
    assert_pairs_are_gone(model, cases, lambda feeds: function(*map(tf.constant, feeds.values())))


def test_joined_one_hot_features_of_different_batches_fail_as_in_tensorflow():
    import tensorflow as tf

    def function(a, b):
        return tf.concat([tf.one_hot(a, 1000), tf.one_hot(b, 1000)], 1) @ WEIGHTS

    model = onnx_ops.tensorflow.from_function(function, [tf.TensorSpec([None], tf.int64, name) for name in "ab"])
    assert our_ops(model) == ["IndexOf", "IndexOf"]
    session = session_of(model)
    assert_identical(session.run(None, {"a": np.array([1]), "b": np.array([2])}), [WEIGHTS[[1]] + WEIGHTS[[1002]]])
    with pytest.raises(Exception, match=r"(?i)reshape"):
        session.run(None, {"a": np.array([1]), "b": np.zeros(0, np.int64)})
