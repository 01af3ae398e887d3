import shutil
import sys

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf2onnx

import onnx_ops
from onnx_ops.cli import main
from onnx_ops.tensorflow import from_function, from_graph_def, from_saved_model
from tests.frameworks.tensorflow_support import assert_same_results, spec
from tests.stock_graphs import ENTRIES, FOLDER, assert_gives_recorded_outputs
from tests.support import assert_succeeded, edge_values, our_ops, run_python

pytestmark = pytest.mark.frameworks


def assert_agrees(model, function, cases, ops):
    assert our_ops(model) == ops
    onnx.checker.check_model(model)
    assert_same_results(model, function, cases)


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


def test_the_command_verifies_a_model_that_prints_and_has_capitals_in_its_inputs(tmp_path, capfd):
    @tf.function(input_signature=[spec(tf.int64, name="UserId")])
    def function(ids):
        tf.print("\x1b[2J", output_stream=sys.stdout)
        return tf.sort(ids)

    tf.saved_model.save(tf.Module(), str(tmp_path), signatures=function)
    assert main(["convert", str(tmp_path), "-o", str(tmp_path / "m.onnx"), "--verify", "userid=[3,1]"]) == 0
    assert [line.split()[0] for line in capfd.readouterr().out.splitlines()] == [
        "verified:",
        "input",
        "output",
        "needs",
        "wrote",
    ]


@pytest.mark.parametrize("content", [b"plain text\n", (FOLDER / "tf_cond_both.pb").read_bytes()[:700]], ids=len)
def test_the_command_refuses_other_files(content, tmp_path, capfd):
    (tmp_path / "in.pb").write_bytes(content)
    assert main(["convert", str(tmp_path / "in.pb"), "--outputs", "y:0", "-o", str(tmp_path / "out.onnx")]) == 1
    assert "is not a frozen TensorFlow graph" in capfd.readouterr().err
    assert main(["convert", str(tmp_path / "in.pb"), "-o", str(tmp_path / "in.pb")]) == 1
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


def test_only_the_nodes_that_failed_are_blamed_and_with_the_reason():
    def function(x, order):
        return tf.transpose(tf.transpose(x, name="fine") + 1, order, name="dynamic")

    with pytest.raises(ValueError, match=r"ops: Transpose \(node 'dynamic'\): perm can't be dynamic[^;]*$"):
        from_function(function, [spec(tf.float32, 2, 2), spec(tf.int32, 2)])


def test_a_model_that_would_not_load_or_needs_more_inputs_is_refused():
    with pytest.raises(ValueError, match=r"does not load in ONNX Runtime.*Conv"):
        from_function(lambda x: tf.nn.conv2d(x, np.ones((2, 2, 1, 1)), 1, "SAME"), [spec(tf.float64, 1, 3, 3, 1)])
    graph = tf.function(lambda x, y: x + y).get_concrete_function(*[spec(tf.float32)] * 2).graph
    with pytest.raises(ValueError, match=r"also depend on \['y:0'\]"):
        from_graph_def(graph.as_graph_def(), input_names=["x:0"], output_names=["Identity:0"])


def test_the_callers_own_ops_are_kept():
    model = from_function(lambda x: tf.math.digamma(x), [spec(tf.float32)], custom_ops={"Digamma": "mine"})
    assert [node.op_type for node in model.graph.node if node.domain == "mine"] == ["Digamma"]
    assert "mine" in [entry.domain for entry in model.opset_import]


def test_the_default_signature_is_serving_default(tmp_path):
    first, default = (
        tf.function(op, input_signature=[spec(tf.float32, name="x")]) for op in (lambda x: -x, lambda x: x * x)
    )
    tf.saved_model.save(tf.Module(), str(tmp_path), signatures={"a": first, "serving_default": default, "z": first})
    assert_same_results(from_saved_model(tmp_path), default, [[np.float32([3])]])
    assert_same_results(from_saved_model(tmp_path, signature_def="a"), first, [[np.float32([3])]])
    with pytest.raises(ValueError, match="no signature 'b'"):
        from_saved_model(tmp_path, signature_def="b")


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.float32], ids=repr)
def test_tensorflow_keeps_the_two_zeros_apart_in_16_bits(dtype):
    zeros = tf.constant([0.0, -0.0], dtype)
    is_narrow = dtype.size == 2
    assert (len(tf.unique(zeros).y), len(without(zeros[:1], zeros[1:]))) == ((2, 1) if is_narrow else (1, 0))
    assert (len(onnx_ops.unique(zeros.numpy())), onnx_ops.is_in(zeros.numpy()[:1], zeros.numpy()[1:])[0]) == (1, True)


PARTS = ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"]


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("kept", [0, 0.5])
def test_the_command_names_a_damaged_saved_model(saved_model, tmp_path, capfd, part, kept):
    folder = shutil.copytree(saved_model, tmp_path / "damaged")
    content = (folder / part).read_bytes()
    (folder / part).write_bytes(content[: int(len(content) * kept)])
    assert main(["convert", str(folder), "-o", str(tmp_path / "out.onnx")]) == 1
    [line] = capfd.readouterr().err.splitlines()
    assert f"cannot load the SavedModel {folder}" in line
    assert not (tmp_path / "out.onnx").exists()


def test_the_command_names_a_damaged_graph(tmp_path, capfd):
    graph_def = tf.compat.v1.GraphDef.FromString((FOLDER / "tf_listdiff_i32.pb").read_bytes())
    next(node for node in graph_def.node if node.op == "ListDiff").input[0] = "lost"
    (tmp_path / "in.pb").write_bytes(graph_def.SerializeToString())
    assert main(["convert", str(tmp_path / "in.pb"), "--outputs", "Identity:0", "-o", str(tmp_path / "o.onnx")]) == 1
    [line] = capfd.readouterr().err.splitlines()
    assert "in.pb" in line and "lost" in line


def test_the_command_overwrites_no_input_even_through_links(saved_model, tmp_path, capfd):
    folder = shutil.copytree(saved_model, tmp_path / "saved")
    for name in ("saved_model.pb", "variables"):
        (folder / name).symlink_to((folder / name).rename(tmp_path / name))
    (folder / "assets" / "inner.onnx").write_text("an asset")
    np.save(tmp_path / "ids.npy", [1])
    command = ["convert", str(folder), "--verify", f"ids={tmp_path / 'ids.npy'}", "-o"]
    parts = [parent / part for parent in (folder, tmp_path) for part in PARTS]
    for target in (*parts, folder / "assets" / "inner.onnx", tmp_path / "ids.npy"):
        content = target.read_bytes()
        assert main([*command, str(target)]) == 1
        assert "cannot write" in capfd.readouterr().err
        assert target.read_bytes() == content
    assert [main([*command, str(folder / "model.onnx")]) for _ in range(2)] == [0, 0]
