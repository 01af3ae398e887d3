"""Arguments whose lengths must agree. Each is cut in turn, since ONNX may broadcast or skip it, or drop a surplus."""

import numpy as np
import pytest
import tensorflow as tf

import onnx_ops
from tests.frameworks.cases import Case
from tests.frameworks.differential.harness import assert_agrees, spec_of

pytestmark = pytest.mark.frameworks

raw, i32, i64 = tf.raw_ops, np.int32, np.int64
X = np.arange(12, dtype=np.float32).reshape(3, 4) / 4
IDS, WORDS = i64([2, 0, 1]), np.array(["a", "b", "c"], object)

FUNCTIONS = {
    "concat of columns": (lambda *x: tf.concat(x, 1), X, X[:, :2], X[:, :1]),
    "concat of rows": (lambda *x: tf.concat(x, 0), X, X[:2]),
    "concat of layers": (lambda x, y: tf.concat([tf.nn.relu(x), x + 1, y, -y], -1), X, X),
    "concat of strings": (lambda *x: tf.concat(x, 1), WORDS[:, None], WORDS[:, None]),
    "concat of a padded and a cut one": (lambda x: tf.concat([tf.pad(x, [[0, 0], [1, 0]]), x[:, 1:], x], 1), X),
    "concat of more rows": (lambda x: tf.concat([tf.pad(x[:2], [[1, 0], [0, 0]]), x], 1), X),
    "stack of vectors": (lambda *x: tf.stack(x, 1), IDS, IDS, IDS),
    "stack in front": (lambda *x: tf.stack(x), X, X),
    "stack at the end": (lambda *x: tf.stack(x, -1), X, X),
    "bias": (tf.nn.bias_add, X, X[0]),
    "bias with channels first": (lambda x, bias: tf.nn.bias_add(x, bias, "NCW"), X[None], X[:, 0]),
    "clip": (lambda x, low, high: raw.ClipByValue(t=x, clip_value_min=low, clip_value_max=high), X, X / 2, X + 1),
    "join": (lambda *x: tf.strings.join(x), WORDS, WORDS),
    "ragged range": (tf.ragged.range, IDS, IDS + 2),
    "batched gather": (lambda x, ids: tf.gather(x, ids, batch_dims=1), X, IDS[:, None] * 0),
    "stitch": (lambda x, y: tf.dynamic_stitch([tf.range(len_of(x)), tf.range(len_of(y))], [x, y]), X, X[:2]),
    "searchsorted": (tf.searchsorted, X, X[:, :2]),
    "diagonal": (tf.linalg.set_diag, np.stack([X, X]), X[:2, :3]),
    "slice": (tf.slice, X, i32([0, 1]), i32([1, 0])),
    "roll": (lambda x, shifts: tf.roll(x, shifts, [0, 1]), X, i32([1, 2])),
    "einsum as a product": (lambda x, y: tf.einsum("bi,bj->bij", x, y), X, X),
    "einsum": (lambda x, y: tf.einsum("bi,bj->b", x, y), X, X),
    "einsum of integers": (lambda x, y: tf.einsum("bi,bj->b", x, y), i64(X * 4), i64(X * 4)),
    "cross entropy": (lambda x, labels: raw.SoftmaxCrossEntropyWithLogits(features=x, labels=labels)[0], X, X),
    "sparse cross entropy": (lambda x, y: raw.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=y), X, IDS * 0),
    "ctc": (lambda x, n: tf.nn.ctc_greedy_decoder(x, n)[0][0].values, np.stack([X, -X]), i32([1, 0, 1])),
    "cross": (lambda *x: tf.sparse.cross_hashed(list(x), 100), WORDS[:, None], IDS[:, None]),
    "ragged cross": (lambda *x: tf.ragged.cross_hashed(list(x), 100), WORDS[:, None], IDS[:, None]),
}


def len_of(x):
    return tf.shape(x)[0]


def with_one_cut(arguments, axes):
    for position, x in enumerate(arguments):
        for axis in range(x.ndim)[:axes]:
            for length in sorted({0, 1} - {x.shape[axis]}):
                yield (*arguments[:position], x.take(range(length), axis), *arguments[position + 1 :])


@pytest.mark.parametrize(("axes", "opset"), [(1, 18), (3, 18), (3, 12)], ids=["batches", "all axes", "opset 12"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_lengths_that_differ(name, axes, opset):
    function, *arguments = FUNCTIONS[name]
    runs = [arguments, *with_one_cut(arguments, axes)]
    signature = [spec_of(x, [None if axis < axes else n for axis, n in enumerate(x.shape)]) for x in arguments]
    needs_18 = name in ("cross", "ragged cross")
    assert_agrees(Case(name, function, runs, floor=16), runs, signature, opset=18 if needs_18 else opset)


def failing_nodes(function, *shapes):
    model = onnx_ops.tensorflow.from_function(function, [tf.TensorSpec(shape) for shape in shapes])
    return model, [node for node in model.graph.node if "lengths of its inputs" in node.name or "window" in node.name]


def test_branches_of_one_input_need_no_check():
    def branches(x):
        padded = tf.pad(x, [[0, 0], [0, 1], [0, 1], [0, 0]])
        return tf.concat([tf.nn.max_pool2d(each, 2, 2, "VALID") for each in (x, padded[:, 1:, 1:])], -1)

    assert failing_nodes(branches, [None, 8, 8, 3])[1] == []


def test_the_shape_is_still_known_after_a_check():
    """Without the shape, the pool would need a check too, and the runtime would fuse no later layer."""
    shape = [None, 8, 8, 3]
    model, [check] = failing_nodes(lambda *x: tf.nn.max_pool2d(tf.concat(x, -1), 2, 2, "VALID"), shape, shape)
    [declared] = (value.type.tensor_type.shape for value in model.graph.value_info if value.name == check.output[0])
    assert sorted(length.dim_value for length in declared.dim) == [0, 6, 8, 8]
