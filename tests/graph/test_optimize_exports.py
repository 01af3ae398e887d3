"""The rules on graphs as the stock exporters write them today, against the frameworks' own results."""

import numpy as np
import onnx
import pytest
from onnx import helper

import onnx_ops
from tests.support import assert_identical, our_ops, strings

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
