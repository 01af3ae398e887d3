"""Ordinary models, run beside TensorFlow. Each must convert, have just the declared inputs and be right."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import onnx_ops
from onnx_ops.tensorflow import from_function, from_graph_def, from_saved_model
from tests.frameworks.tensorflow_support import as_array, keras_model, results_of, run, spec, words

pytestmark = pytest.mark.frameworks

v1 = tf.compat.v1


def assert_close(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-4, strict=True)
        else:
            np.testing.assert_array_equal(result, wanted, strict=True)


def assert_right(model, name, x, compute):
    """Compare the model with `compute` on x, and on an empty batch if TensorFlow takes one."""
    assert [port.name for port in model.graph.input] == [name]
    session = onnx_ops.create_session(model)
    assert_close(run(session, [x]), compute(x))
    try:
        expected = compute(x[:0])
    except tf.errors.OpError:
        with pytest.raises(Exception, match="Non-zero status code"):
            run(session, [x[:0]])
    else:
        assert_close(run(session, [x[:0]]), expected)


_RANDOM = np.random.default_rng(0)
ROWS, STEPS, IMAGES = (_RANDOM.normal(size=shape).astype(np.float32) for shape in [(3, 4), (2, 5, 4), (2, 6, 6, 2)])
IDS = np.int32([[3, 1, 2, 0], [4, 4, 0, 0]])
WORDS = words(["b"], ["q"], [""], ["a"])
SENTENCES = words(["The cat, the HAT."], [""], ["É  a\tcat"])
VOCABULARY = ["a", "b", "cat", "the", "é"]


def attend(x):
    return layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True)


KERAS = {
    "dense": (ROWS, lambda: [layers.Dense(5, "swish"), layers.Dropout(0.5), layers.PReLU(), layers.Softmax()]),
    "norms": (ROWS, lambda: [layers.BatchNormalization(), layers.LayerNormalization(), layers.UnitNormalization()]),
    "normalization": (ROWS, lambda: [layers.Normalization(mean=ROWS[0], variance=ROWS[1] ** 2), layers.Rescaling(2)]),
    "conv 1d": (STEPS, lambda: [layers.Conv1D(3, 2, padding="causal", dilation_rate=2), layers.GlobalMaxPooling1D()]),
    "conv 2d": (IMAGES, lambda: [layers.Conv2D(3, 3), layers.MaxPooling2D(), layers.Flatten(), layers.Dense(2)]),
    "separable": (IMAGES, lambda: [layers.SeparableConv2D(4, 2), layers.GroupNormalization(2), layers.Cropping2D(1)]),
    "grouped": (IMAGES, lambda: [layers.Conv2D(4, 2, groups=2), layers.GlobalMaxPooling2D()]),
    "upsampling": (IMAGES, lambda: [layers.Conv2DTranspose(2, 2, 2), layers.UpSampling2D(), layers.Resizing(5, 7)]),
    "lstm": (IDS, lambda: [layers.Embedding(5, 4), layers.LSTM(3)]),
    "masked lstm": (IDS, lambda: [layers.Embedding(5, 4, mask_zero=True), layers.LSTM(3)]),
    "gru": (STEPS, lambda: [layers.GRU(3, return_sequences=True), layers.TimeDistributed(layers.Dense(2))]),
    "simple rnn": (STEPS, lambda: [layers.SimpleRNN(3, go_backwards=True)]),
    "bidirectional": (STEPS, lambda: [layers.Bidirectional(layers.LSTM(2, return_sequences=True))]),
    "attention": (STEPS, lambda: [attend, layers.GlobalAveragePooling1D()]),
    "category encoding": (IDS, lambda: [layers.CategoryEncoding(5, "count")]),
    "string lookup": (WORDS, lambda: [layers.StringLookup(vocabulary=VOCABULARY), layers.Embedding(6, 2)]),
    "one-hot lookup": (WORDS, lambda: [layers.StringLookup(vocabulary=VOCABULARY, output_mode="one_hot")]),
    "inverse lookup": (IDS.astype(np.int64), lambda: [layers.StringLookup(vocabulary=VOCABULARY, invert=True)]),
    "gelu": (ROWS, lambda: [layers.Dense(5, "gelu")]),
    "text": (SENTENCES, lambda: [layers.TextVectorization(vocabulary=VOCABULARY), layers.Embedding(7, 2)]),
}


@pytest.mark.parametrize("name", KERAS)
def test_keras(name):
    x, make_layers = KERAS[name]
    net = keras_model(x, make_layers)
    signature = [spec(net.input.dtype, *net.input.shape, name="x")]
    traced = tf.function(net, input_signature=signature)
    assert_right(from_function(net, signature), "x", x, lambda x: results_of(traced, [x]))


@pytest.mark.parametrize("name", ["gelu", "text", "normalization", "lstm"])
def test_keras_by_its_own_signature_and_exported(name, tmp_path):
    x, make_layers = KERAS[name]
    net = keras_model(x, make_layers)
    net.export(tmp_path, verbose=False)
    for model in from_function(net), from_saved_model(tmp_path):
        assert [port.name for port in model.graph.input] == ["x"]
        assert_close(run(onnx_ops.create_session(model), [x]), results_of(net, [x]))


@pytest.mark.parametrize("is_keyed", [False, True])
def test_keras_with_several_inputs_and_outputs(is_keyed):
    a, b = (keras.Input([4], name=name) for name in "ab")
    outputs = {"a": layers.Dense(2)(a), "both": layers.Subtract()([a, b])}
    net = keras.Model({"a": a, "b": b} if is_keyed else [a, b], outputs)
    expected = results_of(lambda a, b: net({"a": a, "b": b} if is_keyed else [a, b]), [ROWS, ROWS**2])
    for model in from_function(net), from_function(net, [spec(tf.float32, None, 4, name=name) for name in "ab"]):
        assert [port.name for port in (*model.graph.input, *model.graph.output)] == ["a", "b", "a_1", "both"]
        assert_close(run(onnx_ops.create_session(model), [ROWS, ROWS**2]), expected)


def test_a_signature_may_list_the_keys_of_a_keras_model_in_any_order():
    ports = {name: keras.Input([4], name=name) for name in "ab"}
    model = from_function(keras.Model(ports, ports["a"] - ports["b"]), [spec(tf.float32, 3, 4, name=n) for n in "ba"])
    assert_close(onnx_ops.create_session(model).run(None, {"a": ROWS, "b": ROWS**2}), [ROWS - ROWS**2])


TABLE = tf.constant(_RANDOM.normal(size=(300, 4)), tf.float32)

FUNCTIONS = {
    "captured constant": (IDS, lambda ids: tf.gather(TABLE, ids)),
    "embedding bag": (IDS, lambda ids: tf.nn.safe_embedding_lookup_sparse(TABLE, tf.sparse.from_dense(ids))),
    "segments": (IDS, lambda ids: tf.math.unsorted_segment_mean(TABLE[:4], tf.unique(ids[1]).idx, 2)),
    "ragged": (IDS, lambda ids: tf.RaggedTensor.from_tensor(ids, padding=0).to_tensor(-1)),
    "map": (STEPS, lambda x: tf.map_fn(lambda row: tf.nn.top_k(row, 2).values, x)),
    "scan": (ROWS, lambda x: tf.scan(lambda total, row: total * 0.5 + row, x)),
    "branch": (ROWS, lambda x: tf.cond(x[0, 0] > 0, lambda: x @ tf.transpose(TABLE), lambda: x[:, :1] + TABLE[:, 0])),
    "unread input": (ROWS, lambda x: TABLE[0] + 1),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name):
    x, function = FUNCTIONS[name]
    signature = [spec(x.dtype, None, *x.shape[1:], name="x")]
    traced = tf.function(function, input_signature=signature)
    assert_right(from_function(function, signature), "x", x, lambda x: results_of(traced, [x]))


def recurrence(x):
    """What dynamic_rnn builds: a loop that reads one TensorArray and writes another."""
    steps = tf.shape(x)[0]
    given = tf.TensorArray(tf.float32, steps).unstack(x)

    def step(time, state, states):
        state = tf.tanh(given.read(time) + state @ np.tile(ROWS[:1], (4, 1)))
        return time + 1, state, states.write(time, state)

    start = (0, tf.zeros([5, 4]), tf.TensorArray(tf.float32, steps))
    return v1.while_loop(lambda time, *_: time < steps, step, start)[2].stack()


def counted(step, x):
    return v1.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, step(h)), [0, x])[1]


def inference_or_training(x):
    is_training = v1.placeholder_with_default(False, [], "is_training")
    return v1.cond(is_training, lambda: x * 0, lambda: x + 1) * v1.placeholder_with_default(2.0, [])


def guarded(x):
    with tf.control_dependencies([v1.assert_positive(tf.size(x), message="no rows")]):
        return x + 1


def of_any_size(x):
    return x[:, : tf.shape(x)[0] + 3, : tf.shape(x)[0] + 4]


def with_dead_nodes(x):
    tf.math.digamma(x) + v1.placeholder(tf.float32, name="labels")
    with tf.device("/gpu:0"):
        return tf.nn.lrn(v1.nn.fused_batch_norm(x, ROWS[0, :2], ROWS[1, :2], [0, 1], [1, 2], is_training=False)[0])


GRAPHS = {
    "loop": (ROWS, lambda x: counted(lambda h: tf.tanh(h + x), x)),
    "branch in a loop": (ROWS, lambda x: counted(lambda h: v1.cond(h[0, 0] > 0, lambda: h - 1, lambda: h * -2), x)),
    "our op in a loop": (IDS, lambda x: counted(lambda h: h + tf.size(tf.unique(h[1]).y), x)),
    "branch": (ROWS, lambda x: v1.cond(tf.reduce_sum(x) > 0, lambda: tf.exp(x), lambda: tf.square(x))),
    "recurrence": (STEPS, recurrence),
    "map": (ROWS, lambda x: v1.map_fn(tf.nn.softmax, x)),
    "assertion": (ROWS, guarded),
    "assertion in a loop": (ROWS, lambda x: counted(guarded, x)),
    "assertion in a branch": (ROWS, lambda x: v1.cond(tf.size(x) < 99, lambda: guarded(x), lambda: -x)),
    "assertion in a branch not taken": (ROWS, lambda x: v1.cond(tf.size(x) > 99, lambda: guarded(x), lambda: -x)),
    "defaults": (ROWS, inference_or_training),
    "dead nodes": (IMAGES, with_dead_nodes),
    "dilated": (IMAGES, lambda x: tf.nn.leaky_relu(tf.nn.atrous_conv2d(x, IMAGES[:, :2, :2], 2, "SAME"))),
    "dilated, of any size": (IMAGES, lambda x: tf.nn.atrous_conv2d(of_any_size(x), IMAGES[:, :2, :2], 2, "VALID")),
    "flatten": (IMAGES, lambda x: tf.nn.log_softmax(tf.reshape(x, [tf.shape(x)[0], -1]))),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_graphs_of_tensorflow_1(name, control_flow_v1):
    x, build = GRAPHS[name]
    with tf.Graph().as_default() as graph, v1.Session(config=v1.ConfigProto(allow_soft_placement=True)) as session:
        tf.identity(build(v1.placeholder(x.dtype, [None, *x.shape[1:]], "x")), "y")
        model = from_graph_def(graph.as_graph_def(), input_names=["x:0"], output_names=["y:0"])
        assert_right(model, "x:0", x, lambda x: [as_array(session.run("y:0", {"x:0": x}))])


def test_nested_loops_of_tensorflow_1_which_stock_converts_only_by_chance(control_flow_v1):
    def middle(h):
        return counted(lambda g: counted(tf.sin, g) * 0.5, h) + counted(tf.cos, h)

    with tf.Graph().as_default() as graph, v1.Session() as session:
        tf.identity(counted(middle, counted(middle, v1.placeholder(tf.float32, [None, 4], "x"))), "y")
        expected = [session.run("y:0", {"x:0": ROWS})]
    model = from_graph_def(graph.as_graph_def(), input_names=["x:0"], output_names=["y:0"])
    assert_close(run(onnx_ops.create_session(model), [ROWS]), expected)
