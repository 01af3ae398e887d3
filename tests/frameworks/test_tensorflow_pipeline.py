"""What a conversion does beside translating ops: names, fed tensors, rules, random numbers and memory."""

import numpy as np
import pytest
import tensorflow as tf

import onnx_ops
from docs.make_tensorflow_page import PAGE, tensorflow_page
from onnx_ops.tensorflow import from_function, from_graph_def, from_saved_model
from tests.frameworks.tensorflow_support import assert_converts, run, spec, words
from tests.support import assert_succeeded, our_ops, run_python

pytestmark = pytest.mark.frameworks

v1 = tf.compat.v1


def test_the_page_of_translations_is_current():
    assert PAGE.read_text() == tensorflow_page(), "run: python -m docs.make_tensorflow_page"


def test_the_rules_of_optimize_are_applied():
    def is_seen(items, seen):
        return tf.reduce_any(tf.equal(items[:, None], seen[None]), axis=1)

    model = assert_converts(is_seen, [spec(tf.int64)] * 2, [[np.int64([1, 2, 9]), np.int64([9, 2])]])
    assert our_ops(model) == ["IsIn"]


def test_the_parts_of_a_sparse_input_of_tensorflow_1_keep_their_names(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        forms = (tf.int64, [None, 2]), (tf.float32, [None]), (tf.int64, [2])
        x = tf.SparseTensor(*(v1.placeholder(*form) for form in forms))
        v1.saved_model.simple_save(session, str(tmp_path / "m"), {"x": x}, {"y": tf.sparse.to_dense(x)})
    feeds = {"x_indices": np.int64([[0, 1], [1, 0]]), "x_values": np.float32([5, 7]), "x_dense_shape": np.int64([2, 2])}
    assert onnx_ops.create_session(from_saved_model(tmp_path / "m")).run(None, feeds)[0].tolist() == [[0, 5], [7, 0]]


@pytest.mark.parametrize("fed", ["inner:0", "default:0"])
def test_any_tensor_of_a_frozen_graph_can_be_fed(fed):
    with tf.Graph().as_default() as graph:
        inner = tf.add(tf.constant([1, 2]), 1, "inner")
        tf.multiply(v1.placeholder_with_default(inner, [None], "default"), 10, "out")
    model = from_graph_def(graph.as_graph_def(), input_names=[fed], output_names=["out:0"])
    assert onnx_ops.create_session(model).run(None, {fed: np.int32([7, 8])})[0].tolist() == [70, 80]


def test_shapes_and_layouts_can_be_given():
    with tf.Graph().as_default() as graph:
        tf.add(tf.sort(v1.placeholder(tf.float32, name="x"), axis=1), [1.0, 2.0], "out")
    layouts = {"inputs_as_nchw": ["x:0"], "outputs_as_nchw": ["out:0"], "shape_override": {"x:0": [1, 3, 4, 2]}}
    model = from_graph_def(graph.as_graph_def(), input_names=["x:0"], output_names=["out:0"], **layouts)
    x = np.sin(np.arange(24, dtype=np.float32)).reshape(1, 2, 3, 4)
    expected = np.sort(x, axis=2) + np.float32([1, 2])[:, None, None]
    np.testing.assert_array_equal(run(onnx_ops.create_session(model), [x])[0], expected, strict=True)


@pytest.mark.parametrize(
    ("draw", "mean", "deviation"),
    [
        (lambda count: tf.random.uniform([count], 2, 4), 3, 3**-0.5),
        (lambda count: tf.random.normal([count], 5, 2, tf.float64), 5, 2),
        (lambda count: tf.random.uniform([count], 2**60, 2**60 + 2, tf.int64) - 2**60, 0.5, 0.5),
        (lambda count: tf.nn.dropout(tf.ones([count]), 0.5), 1, 1),
        (lambda _: tf.random.categorical([[0.0, 0.0]], 100_000)[0], 0.5, 0.5),
    ],
)
@pytest.mark.parametrize("seed", [None, 0, 7])
def test_random_numbers_have_their_distribution_and_are_independent(draw, mean, deviation, seed):
    tf.random.set_seed(seed)
    model = from_function(lambda count: (draw(count), draw(count)), [tf.TensorSpec([], tf.int32)])
    first, second = run(onnx_ops.create_session(model), [np.array(100_000, np.int32)])
    found = first.mean(), first.std(), np.corrcoef(first, second)[0, 1]
    np.testing.assert_allclose(found, [mean, deviation, 0], atol=0.06)


def test_case_needs_no_locale():
    model = assert_converts(lambda x: tf.strings.upper(x, "utf-8"), [spec(tf.string)], [[words("straße é")]])
    assert "StringNormalizer" not in {node.op_type for node in model.graph.node}


def test_a_large_table_takes_a_few_times_its_memory():
    script = """
import re, tensorflow as tf, onnx_ops
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
for rows in 10, 400_000:
    table = tf.Variable(tf.random.uniform([rows, 64]))
    before = peak()
    onnx_ops.tensorflow.from_function(lambda ids: tf.gather(table, ids), [tf.TensorSpec([None], tf.int64)])
assert peak() - before < 8 * rows * 64 * 4, peak() - before
"""
    assert_succeeded(run_python("-c", script))
