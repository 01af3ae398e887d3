"""SavedModels in the styles of TFX: how they load, their parsers, feature columns and TensorFlow Transform's graphs."""

import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import onnx_ops
from onnx_ops.cli import main
from onnx_ops.tensorflow import from_function, from_graph_def, from_saved_model
from tests.frameworks.tensorflow_support import as_array, spec, words
from tests.frameworks.test_tensorflow_models import assert_close
from tests.support import our_ops, quiet_options, shapes_made

pytestmark = pytest.mark.frameworks

v1, columns = tf.compat.v1, tf.feature_column
MASS, EXAMPLES = "Body Mass (g/m)", [spec(tf.string, name="examples")]
FEATURES = {
    MASS: tf.io.VarLenFeature(tf.float32),
    "price": tf.io.FixedLenFeature([1], tf.float32, 1.0),
    "tags": tf.io.VarLenFeature(tf.string),
    "weights": tf.io.VarLenFeature(tf.float32),
    "history": tf.io.RaggedFeature(tf.int64, row_splits_dtype=tf.int64),
    "label": tf.io.FixedLenFeature([], tf.int64, 0),
}


def example(**features):
    result = tf.train.Example()
    for name, values in features.items():
        feature = result.features.feature[MASS if name == "mass" else name]
        lists = {float: feature.float_list, int: feature.int64_list, bytes: feature.bytes_list}
        lists[type(values[0])].value.extend(values)
    return result.SerializeToString()


FULL = example(mass=[3.5], price=[25.0], tags=[b"b", "né".encode(), b"b"], weights=[1.0, 0.5, 2.0], history=[4, 9])
ODD = example(mass=[np.nan], price=[400.0], tags=[b"unknown"], weights=[0.0], history=[2**60])
BATCHES = [[FULL, example(), ODD], [FULL], [example(), example()]]


def feeds_for(session, examples, features=FEATURES):
    """Parse the examples, and name the parts of each feature as the docs say."""
    feeds = {}
    for name, x in tf.io.parse_example(examples, features).items():
        parts = {tf.SparseTensor: ("indices", "values", "dense_shape"), tf.RaggedTensor: ("values", "row_splits")}
        feeds |= {f"{name}_{part}": getattr(x, part) for part in parts.get(type(x), ())} or {name: x}
    return {port.name: as_array(feeds[port.name]) for port in session.get_inputs()}


def assert_agrees(model, original, features=FEATURES):
    session = onnx_ops.create_session(model)
    for examples in BATCHES:
        expected = [as_array(each) for each in tf.nest.flatten(original(examples), expand_composites=True)]
        assert_close(session.run(None, feeds_for(session, examples, features)), expected)


def inputs_of(model):
    return [port.name for port in model.graph.input]


def edit(folder, change):
    saved = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    change(saved)
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString())


def vocabulary_in(folder):
    (folder / "vocabulary").write_text("a\nb\nné\n", encoding="utf-8")
    return str(folder / "vocabulary")


def table_of(path, buckets=2):
    lines = tf.lookup.TextFileIndex
    initializer = tf.lookup.TextFileInitializer(path, tf.string, lines.WHOLE_LINE, tf.int64, lines.LINE_NUMBER)
    return tf.lookup.StaticVocabularyTable(initializer, buckets)


class Trainer(tf.Module):
    """What TFX's Trainer saves: a parser in one function, a transform of every feature in another, and a model."""

    def __init__(self, vocabulary):
        self.table = table_of(tf.saved_model.Asset(vocabulary))
        self.embeddings = tf.Variable(np.sin(np.arange(1500, dtype=np.float32)).reshape(5, 300))
        self.scale = tf.Variable(0.5)

    @tf.function
    def parse(self, examples):
        tf.debugging.assert_none_equal(examples, "corrupt")
        return tf.io.parse_example(examples, FEATURES)

    @tf.function
    def transform(self, raw):
        tf.debugging.assert_non_negative(raw["label"])
        tf.debugging.assert_less(raw["price"], 1000.0, "too dear")
        mass = tf.sparse.to_dense(tf.sparse.reset_shape(raw[MASS], [raw[MASS].dense_shape[0], 1]))
        return {**raw, "mass": (mass - 3) * self.scale, "ids": self.table.lookup(raw["tags"])}

    @tf.function(input_signature=EXAMPLES)
    def serve(self, examples):
        x = self.transform(self.parse(examples))
        pooled = tf.nn.safe_embedding_lookup_sparse(self.embeddings, x["ids"], x["weights"])
        return {"score": pooled + x["mass"] * x["price"], "count": tf.shape(examples)[0], "history": x["history"]}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, scratch = tmp_path_factory.mktemp("trained"), tmp_path_factory.mktemp("scratch")
    trainer = Trainer(vocabulary_in(scratch))
    tf.saved_model.save(trainer, str(folder), {"predict": trainer.serve})
    shutil.rmtree(scratch)
    return folder, trainer


def test_a_model_starts_after_its_parser_and_takes_only_the_features_that_it_needs(trained):
    folder, trainer = trained
    for model in from_saved_model(folder, parsed_inputs=True), from_function(trainer.serve, parsed_inputs=True):
        sparse = [
            f"{name}_{part}" for name in (MASS, "tags", "weights") for part in ("indices", "values", "dense_shape")
        ]
        assert sorted(inputs_of(model)) == sorted([*sparse, "price", "history_values", "history_row_splits"])
        assert our_ops(model).count("SegmentReduce") == 1
        assert_agrees(model, trainer.serve)
    session = onnx_ops.create_session(model, quiet_options())
    with pytest.raises(Exception, match="too dear"):
        session.run(None, feeds_for(session, [example(price=[1000.0])]))


def test_without_the_option_the_refusal_names_it(trained):
    with pytest.raises(ValueError, match=r"ParseExampleV2 .*parsed_inputs=True.*--parsed-inputs"):
        from_saved_model(trained[0])


def test_the_command_verifies_it_though_its_objects_cannot_be_loaded(trained, tmp_path, capfd):
    def add_a_slot(saved):  # As an optimizer of tf.keras left it.
        nodes = saved.meta_graphs[0].object_graph_def.nodes
        variables = [index for index, node in enumerate(nodes) if node.HasField("variable")]
        nodes[0].slot_variables.add(
            original_variable_node_id=variables[0], slot_name="m", slot_variable_node_id=variables[1]
        )

    folder = shutil.copytree(trained[0], tmp_path / "7")
    edit(folder, add_a_slot)
    with pytest.raises(AttributeError, match="add_slot"):
        tf.saved_model.load(str(folder))
    feeds = feeds_for(onnx_ops.create_session(from_saved_model(folder, parsed_inputs=True)), BATCHES[0])
    for number, x in enumerate(feeds.values()):
        np.save(tmp_path / f"{number}.npy", x.astype(str) if x.dtype == object else x)
    given = [f"{name}={tmp_path / str(number)}.npy" for number, name in enumerate(feeds)]
    assert main(["convert", str(folder), "--parsed-inputs", "-o", str(tmp_path / "m.onnx"), "--verify", *given]) == 0
    assert "verified: same results" in capfd.readouterr().out
    with pytest.raises(ValueError, match=r"folders in it have: \[.*7'\]"):
        from_saved_model(tmp_path)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: tf.map_fn(lambda y: tf.io.parse_single_example(y, FEATURES)["price"], x, tf.float32), "in a loop"),
        (lambda x: [tf.io.parse_example(y, FEATURES)["price"] for y in (x, x[::-1])], "'price' to two inputs"),
    ],
)
def test_parsers_that_cannot_be_skipped(function, reason):
    with pytest.raises(ValueError, match=reason):
        from_function(function, EXAMPLES, parsed_inputs=True)


def test_the_parsers_of_tensorflow_1_and_another_input():
    def parsed(examples):
        keys = {"sparse_keys": ["tags"], "dense_keys": ["label"]}
        forms = {"sparse_types": [tf.string], "dense_defaults": [np.int64(0)], "dense_shapes": [[]]}
        single = tf.raw_ops.ParseSingleExample(serialized=examples[0], num_sparse=1, **keys, **forms)
        return tf.raw_ops.ParseExample(serialized=examples, names=[], **keys, **forms), single

    with tf.Graph().as_default() as graph:
        batch, single = parsed(v1.placeholder(tf.string, [None], "examples"))
        tf.add(batch.dense_values[0], v1.placeholder(tf.int64, [], "offset"), "labels")
        tf.identity(single.sparse_values[0], "words")
    names = {"input_names": ["examples:0", "offset:0"], "output_names": ["labels:0", "words:0"]}
    model = from_graph_def(graph.as_graph_def(), **names, parsed_inputs=True)
    feeds = {"label": [1, 2], "tags_indices": [[0]], "tags_values": words("a"), "tags_dense_shape": [1], "offset:0": 10}
    assert inputs_of(model) == list(feeds)
    results = onnx_ops.create_session(model).run(None, {name: np.asarray(x) for name, x in feeds.items()})
    assert [each.tolist() for each in results] == [[11, 12], ["a"]]


def test_an_assertion_in_a_branch_of_tensorflow_1_goes_with_its_feature(control_flow_v1):
    with tf.Graph().as_default() as graph:
        x = v1.parse_example(v1.placeholder(tf.string, [None], "examples"), FEATURES)
        guard = v1.cond(x["label"][0] < 0, lambda: tf.group(tf.Assert(False, ["label"])), tf.no_op)
        with tf.control_dependencies([guard]):
            tf.identity(v1.cond(x["price"][0, 0] > 9, lambda: x["price"][0, 0] / 10, lambda: 2.0), "y")
    model = from_graph_def(graph.as_graph_def(), input_names=["examples:0"], output_names=["y:0"], parsed_inputs=True)
    assert [onnx_ops.create_session(model).run(None, {"price": [[x]]})[0] for x in (10.0, 1.0)] == [1, 2]


def test_an_estimator_of_feature_columns(tmp_path):
    tags = columns.categorical_column_with_vocabulary_file("tags", vocabulary_in(tmp_path), num_oov_buckets=2)
    weighted = columns.weighted_categorical_column(tags, "weights")
    band = columns.bucketized_column(columns.numeric_column("price", default_value=1.0), [10, 100])
    crossed = columns.crossed_column([band, "history", tags], 100_003)
    deep = [columns.indicator_column(weighted), columns.embedding_column(crossed, 2), band]
    features = {**FEATURES, "history": tf.io.VarLenFeature(tf.int64)}
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.parse_example(examples := v1.placeholder(tf.string, [None]), features)
        with v1.variable_scope("old", use_resource=False):
            outputs = {"deep": v1.feature_column.input_layer(x, deep)}
        outputs["wide"] = v1.feature_column.linear_model(x, [weighted, crossed], sparse_combiner="sqrtn")
        session.run(
            [v1.tables_initializer(), *(v1.assign(w, tf.random.normal(w.shape)) for w in v1.global_variables())]
        )
        v1.saved_model.simple_save(session, str(tmp_path / "m"), {"inputs": examples}, outputs, v1.tables_initializer())
        expected = {len(batch): session.run(outputs, {examples: batch}) for batch in BATCHES}
    model = from_saved_model(tmp_path / "m", parsed_inputs=True)
    assert_agrees(model, lambda batch: expected[len(batch)], features)


def save_transform(folder):
    """Write what TensorFlow Transform 0.15 did: sparse inputs, no main op, no variables, and an op without a kernel."""
    info, builder = v1.saved_model.build_tensor_info, v1.saved_model.Builder(str(folder / "transform_fn"))
    with tf.Graph().as_default() as graph, v1.Session() as session:
        forms = (tf.int64, [None, 2]), (tf.string, [None]), (tf.int64, [2])
        tags, fare = tf.SparseTensor(*(v1.placeholder(*form) for form in forms)), v1.placeholder(tf.float32, [None])
        edges = tf.concat([[1.0, 2.0, 2.0, 5.0], fare[-1:]], 0)
        [band] = tf.raw_ops.BoostedTreesBucketize(float_values=[fare], bucket_boundaries=[edges])
        outputs = {"band": band, "fare": fare, "fare again": fare, "ids": table_of(vocabulary_in(folder)).lookup(tags)}
        inputs = {"Tags [a/b]": info(tags), "fare": info(fare)}
        signature = v1.saved_model.build_signature_def(inputs, {name: info(x) for name, x in outputs.items()})
        assets = graph.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(session, ["transform"], {"transform_signature": signature}, assets)
    builder.save()
    (folder / "vocabulary").unlink()
    shutil.rmtree(folder / "transform_fn" / "variables")
    return folder / "transform_fn"


def test_a_graph_of_tensorflow_transform(tmp_path, capfd):
    folder = save_transform(tmp_path)
    feeds = {"indices": [[0, 0], [2, 0]], "values": ["né", "a"], "dense_shape": [3, 1]}
    feeds = {f"Tags [a/b]_{part}": x for part, x in feeds.items()} | {"fare": [1, 2, 2.5, 9, np.nan, -1, 3]}
    session = onnx_ops.create_session(from_saved_model(folder))
    assert [port.name for port in session.get_inputs()] == list(feeds)
    band, fare, again, _, ids, _ = session.run(None, feeds)
    assert band.tolist() == [0, 1, 3, 4, 0, 0, 3]  # As TensorFlow 2.8 gives for boundaries that are in order.
    assert (ids.tolist(), fare[3], again[3]) == ([2, 0], 9, 9)
    given = [f"{name}={x}".replace("'", '"').replace("nan", "NaN") for name, x in feeds.items()]
    assert main(["convert", str(folder), "-o", str(tmp_path / "m.onnx"), "--verify", *given]) == 0
    assert "verified: same results" in capfd.readouterr().out


def test_several_tag_sets_or_signatures_are_listed(tmp_path):
    def add_others(saved):
        saved.meta_graphs.add().CopyFrom(first := saved.meta_graphs[0])
        saved.meta_graphs[1].meta_info_def.tags.append("gpu")
        first.signature_def["other"].CopyFrom(first.signature_def["transform_signature"])

    edit(folder := save_transform(tmp_path), add_others)
    with pytest.raises(ValueError, match=r"tag sets \['gpu,transform', 'transform'\]; choose one with `tag=` or --tag"):
        from_saved_model(folder)
    with pytest.raises(ValueError, match=r"signatures \['other', 'transform_signature'\]; choose"):
        from_saved_model(folder, tag="transform")
    assert main(["convert", str(folder), "--tag", "transform,gpu", "-o", str(tmp_path / "m.onnx")]) == 0


def test_a_lost_vocabulary_or_checkpoint_is_named(trained, tmp_path):
    for part in "assets", "variables":
        shutil.rmtree((folder := shutil.copytree(trained[0], tmp_path / f"without {part}")) / part)
        with pytest.raises(ValueError, match=f"(?s)cannot load the SavedModel.*/{part}"):
            from_saved_model(folder, parsed_inputs=True)


def test_the_parts_of_a_functions_inputs_are_numbered(tmp_path):
    signature = [tf.SparseTensorSpec([None, None]), tf.RaggedTensorSpec([None, None])]
    function = tf.function(
        lambda x, y: {"sums": tf.sparse.reduce_sum(x, 1) + tf.reduce_sum(y, 1)}, input_signature=signature
    )
    tf.saved_model.save(tf.Module(), str(tmp_path), function)
    feeds = {"x": [[1, 2]], "x_1": [5.0], "x_2": [2, 3], "y": [1.0, 2.0], "y_1": [0, 2, 2]}
    for model in from_function(function), from_saved_model(tmp_path, shape_override={"x_1:0": [1]}):
        assert onnx_ops.create_session(model).run(None, feeds)[0].tolist() == [3, 5]


def test_a_sparse_keras_model_makes_nothing_of_its_vocabularys_size():
    tags, counts = keras.Input([2], dtype="string", name="tags"), keras.Input([10_007], sparse=True, name="counts")
    encoded = keras.layers.Hashing(10_007, output_mode="count", sparse=True)(tags)
    net = keras.Model([tags, counts], keras.layers.Dense(2)(encoded) + keras.layers.Dense(2)(counts))
    given = tf.SparseTensor([[0, 5], [0, 10_006]], [2.0, 3.0], [2, 10_007])
    feeds = {
        "tags": words(["a", "a"], ["", "b"]),
        "counts": given.indices,
        "counts_1": given.values,
        "counts_2": given.dense_shape,
    }
    feeds, model = {name: np.asarray(x) for name, x in feeds.items()}, from_function(net)
    assert_close(onnx_ops.create_session(model).run(None, feeds), [net([tf.constant(feeds["tags"]), given]).numpy()])
    assert not any(10_007 in shape for shape in shapes_made(model, feeds.values()))


@pytest.mark.parametrize(
    ("function", "cause"),
    [(lambda x: tf.sparse.cross_hashed([x, x]), "must ascend"), (lambda x: tf.sparse.add(x, x), "out of order")],
)
def test_rows_out_of_order_fail_where_tensorflow_would_lose_entries(function, cause):
    session = onnx_ops.create_session(
        from_function(function, [tf.SparseTensorSpec([None, None], tf.int64)]), quiet_options()
    )
    with pytest.raises(Exception, match=cause):
        session.run(None, {"x": [[1, 0], [0, 0]], "x_1": [5, 6], "x_2": [2, 1]})
