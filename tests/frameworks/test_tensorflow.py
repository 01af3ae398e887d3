import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf2onnx

import onnx_ops
from onnx_ops.cli import main
from onnx_ops.tensorflow import from_function, from_graph_def, from_saved_model
from tests.stock_graphs import ENTRIES, FOLDER, assert_gives_recorded_outputs
from tests.support import assert_identical, assert_succeeded, edge_values, our_ops, run_python

pytestmark = pytest.mark.frameworks


def spec(dtype, *shape, name=None):
    return tf.TensorSpec(shape or [None], dtype, name)


def as_array(tensor):
    array = np.asarray(tensor)
    return np.vectorize(bytes.decode, otypes=[object])(array) if array.dtype == object else array


def assert_agrees(model, function, cases, ops):
    assert our_ops(model) == ops
    onnx.checker.check_model(model)
    session = onnx_ops.create_session(model)
    for inputs in cases:
        expected = [as_array(each) for each in tf.nest.flatten(function(*map(tf.constant, inputs)))]
        feeds = {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)}
        assert_identical(session.run(None, feeds), expected)


def check(function, signature, cases, ops, **options):
    assert_agrees(from_function(tf.function(function), signature, **options), function, cases, ops)


def vectors(rng, dtype, count):
    pool = edge_values(object if dtype == tf.string else dtype.as_numpy_dtype)
    if dtype.is_floating:  # TensorFlow takes subnormal numbers for zero.
        pool = pool[~((pool != 0) & (abs(pool) < np.finfo(pool.dtype).tiny))]
    return [[rng.choice(pool, size) for size in sizes[:count]] for sizes in [(40, 4), (7, 30), (1, 1)]]


each_type = pytest.mark.parametrize("dtype", [tf.int32, tf.int64, tf.float32, tf.float64, tf.string], ids=repr)
each_index_type = pytest.mark.parametrize("out_idx", [tf.int32, tf.int64], ids=repr)


@each_type
@each_index_type
def test_list_diff(rng, dtype, out_idx):
    def function(x, y):
        return tuple(tf.raw_ops.ListDiff(x=x, y=y, out_idx=out_idx))

    check(function, [spec(dtype)] * 2, vectors(rng, dtype, 2), ["ListDiff"])


@each_type
@each_index_type
def test_unique(rng, dtype, out_idx):
    def function(x):
        return *tf.unique(x, out_idx), *tf.unique_with_counts(x[::-1], out_idx)

    check(function, [spec(dtype)], vectors(rng, dtype, 1), ["Unique"] * 2)


@pytest.mark.parametrize("op", [tf.raw_ops.UniqueV2, tf.raw_ops.UniqueWithCountsV2])
@pytest.mark.parametrize(("axis", "shape"), [([0], (30, 2)), ([-1], (2, 30)), ([], (30,)), ([0], (30,))])
def test_unique_v2(rng, op, axis, shape):
    def function(x):
        return tuple(op(x=x, axis=tf.constant(axis, tf.int64)))

    check(function, [spec(tf.int64, *[None] * len(shape))], [[rng.integers(3, size=shape)]], ["Unique"])


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_invert_permutation_keeps_its_type(rng, dtype):
    cases = [[rng.permutation(size).astype(dtype)] for size in (1, 50)]
    check(lambda x: tf.math.invert_permutation(x) + 1, [spec(dtype)], cases, ["InvertPermutation"])


def without(x, y):
    return tf.raw_ops.ListDiff(x=x, y=y).out


def test_in_branches_loop_bodies_and_loop_conditions(rng):
    def function(x, y):
        def peel(count, rest):
            return count + 1, without(rest, rest[:1])

        shapes = (tf.TensorShape([]), tf.TensorShape([None]))
        start = tf.cond(x[0] > 4, lambda: without(x, y[:1]), lambda: tf.unique(x).y)
        return tf.while_loop(lambda _, rest: tf.size(without(rest, y)) > 2, peel, (0, start), shapes)

    model = from_function(tf.function(function), [spec(tf.int64)] * 2)
    assert set(our_ops(model)) == {"ListDiff", "Unique"}
    cases = [[rng.integers(10, size=size), rng.integers(10, size=2)] for size in range(2, 30, 3)]
    assert_agrees(model, function, cases, our_ops(model))


@pytest.mark.parametrize("size", [6, 1_500_000])
def test_constant_inputs_keep_order_and_duplicates(rng, size):
    """Grappler folds the small one, and leaves the large one to tf2onnx, whose own folding would sort it."""
    values = rng.integers(5, size=size)

    def function(x):
        kept, positions = tf.raw_ops.ListDiff(x=tf.constant(values), y=tf.constant([3], tf.int64))
        return kept + x, positions

    model = from_function(tf.function(function), [spec(tf.int64, 1)])
    assert_agrees(model, function, [[np.array([7])]], our_ops(model))


class Deduplicate(keras.layers.Layer):
    def call(self, ids):
        return tf.unique(without(tf.reshape(ids, [-1]), tf.constant([0]))).y


def test_keras_model(rng):
    model = keras.Sequential([keras.Input([4], dtype="int32"), Deduplicate(), keras.layers.Embedding(9, 3)])
    cases = [[rng.integers(9, size=(batch, 4), dtype=np.int32)] for batch in (1, 5)]
    assert_agrees(from_function(model, [spec(tf.int32, None, 4)]), model, cases, ["ListDiff", "Unique"])


class Blocklist(tf.Module):
    def __init__(self):
        self.blocked = tf.Variable(np.arange(0, 6000, 3))

    @tf.function(input_signature=[spec(tf.int64, name="ids")])
    def __call__(self, ids):
        return {"allowed": without(ids, self.blocked)}


@pytest.fixture(scope="module")
def saved_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    module = Blocklist()
    tf.saved_model.save(module, str(folder), signatures=module.__call__)
    return folder


@pytest.mark.parametrize("large_model", [False, True])
def test_saved_model(rng, saved_model, tmp_path, large_model):
    model = from_saved_model(saved_model, opset=18, large_model=large_model, output_path=tmp_path / "out.onnx")
    assert [value.name for value in (*model.graph.input, *model.graph.output)] == ["ids", "allowed"]
    assert onnx.load(tmp_path / "out.onnx") == model
    assert_agrees(model, Blocklist(), [[rng.integers(9000, size=50)]], ["ListDiff"])


def convert_stock_graph(file, **options):
    graph_def = tf.compat.v1.GraphDef.FromString((FOLDER / file).read_bytes())
    return from_graph_def(
        graph_def, input_names=ENTRIES[file]["inputs"], output_names=ENTRIES[file]["outputs"], **options
    )


@pytest.mark.parametrize("file", [file for file in ENTRIES if file.endswith(".pb") and "tensordot" not in file])
def test_stock_graphs(file):
    assert_gives_recorded_outputs(onnx_ops.create_session(convert_stock_graph(file)), file)


def test_an_op_that_fails_to_convert_is_named_and_nothing_is_written(tmp_path):
    with pytest.raises(ValueError, match=r"cannot convert these TensorFlow ops: .*Transpose"):
        convert_stock_graph("tf_tensordot_dyn_axes.pb", output_path=tmp_path / "out.onnx")
    assert not list(tmp_path.iterdir())


def test_every_unsupported_op_is_listed():
    def function(x):
        return tf.cond(x[0] > 0, lambda: tf.math.digamma(x), lambda: x), tf.math.zeta(x, x)

    with pytest.raises(ValueError, match=r"(?=.*Digamma)(?=.*Zeta)"):
        from_function(function, [spec(tf.float32)])
    with pytest.raises(ValueError, match=r"UniqueV2 .* axis must be one constant"):
        from_function(lambda x, axis: tf.raw_ops.UniqueV2(x=x, axis=axis), [spec(tf.int32, 2, 2), spec(tf.int32, 1)])


def test_plain_tf2onnx_is_unchanged_afterwards():
    function = tf.function(lambda x: tf.unique(without(x, x[:1])).y)
    assert our_ops(from_function(function, [spec(tf.int64)])) == ["ListDiff", "Unique"]
    stock, _ = tf2onnx.convert.from_function(function, [spec(tf.int64)])
    assert {(node.domain, node.op_type) for node in stock.graph.node} >= {("", "ListDiff"), ("", "Unique")}


def test_the_command_converts_and_verifies(saved_model, tmp_path, capfd):
    process = run_python("-m", "onnx_ops", "convert", saved_model, "-o", tmp_path / "a.onnx", "--verify", "ids=[3,4,5]")
    assert_succeeded(process)
    assert (process.stdout.startswith("verified: same results"), process.stderr) == (True, "")
    frozen = [str(FOLDER / "tf_listdiff_str.pb"), "-o", str(tmp_path / "b.onnx")]
    assert main(["convert", *frozen]) == 1
    assert "needs --outputs; nothing in this one reads Identity:0,Identity_1:0" in capfd.readouterr().err
    assert main(["convert", *frozen, "--outputs", "Identity:0", "--verify", str(FOLDER / "tf_listdiff_str.npz")]) == 0
    assert our_ops(onnx.load(tmp_path / "b.onnx")) == ["ListDiff"]


@pytest.mark.parametrize("content", [b"", b"plain text\n", (FOLDER / "tf_cond_both.pb").read_bytes()[:700]], ids=len)
def test_the_command_refuses_other_files(content, tmp_path, capfd):
    (tmp_path / "in.pb").write_bytes(content)
    assert main(["convert", str(tmp_path / "in.pb"), "--outputs", "y:0", "-o", str(tmp_path / "out.onnx")]) == 1
    assert "is not a frozen TensorFlow graph" in capfd.readouterr().err
    assert main(["convert", str(tmp_path / "in.pb"), "-o", str(tmp_path / "in.pb")]) == 1
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]
