"""Keras' layers for categorical features, converted from a model, from its export and by the command."""

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
from keras import layers

import onnx_ops
from onnx_ops.cli import main
from onnx_ops.tensorflow import from_function, from_saved_model
from tests.frameworks.tensorflow_support import assert_same_results, run, words
from tests.support import our_ops

pytestmark = pytest.mark.frameworks

IDS = np.array([[10, 0, -7], [2**40, 30, 30], [-(2**63), 2**63 - 1, -1], [1, 2, 3], [4, 5, -5]])
WORDS = words(["b", "", "q"], ["é", "a", "a"], ["[UNK]", "B", "long " * 20], ["1", "2", "3"], ["", "", ""])
NUMBERS = np.float32([[-1, 0, -0.0], [0.5, 1, 7], [np.nan, np.inf, -np.inf], [2.5, 2.4, 3], [1, 1, 1]])
MODES = ("one_hot", "multi_hot", "count")


def lookups(layer, vocabulary, mask):
    def made(**settings):
        return layer(vocabulary=vocabulary, **settings)

    forms = [{}, {"mask_token": mask}, {"num_oov_indices": 3}, {"num_oov_indices": 4, "mask_token": mask}]
    return [
        *(made(**form) for form in forms),
        *(made(output_mode=mode, **form) for mode in MODES for form in forms[::3]),
        made(output_mode="multi_hot", max_tokens=9, pad_to_max_tokens=True),
        made(output_mode="tf_idf", idf_weights=[0.5, 2.0, 4.0]),
        made(num_oov_indices=5, salt=[3, 4], **({"oov_method": "farmhash"} if mask == 0 else {})),
    ]


def integer_lookups(ids):
    hashed = layers.IntegerLookup(vocabulary=[1, 2], num_oov_indices=5, oov_method="farmhash")
    return [layer(ids) for layer in (*lookups(layers.IntegerLookup, [30, 10, 2**40], 0), hashed)]


def string_lookups(text):
    return [layer(text) for layer in lookups(layers.StringLookup, ["b", "a", "é"], "")]


def inverse_lookups(ids):
    forms = [(layers.IntegerLookup, [30, 10, 2**40], 0), (layers.StringLookup, ["b", "a", "é"], "")]
    return [
        layer(vocabulary=vocabulary, invert=True, **form)(ids)
        for layer, vocabulary, mask in forms
        for form in [{}, {"mask_token": mask, "num_oov_indices": 2}]
    ]


def hashing(x):
    mask = "" if x.dtype == "string" else 0
    forms = [{}, {"salt": 5}, {"mask_value": mask}, {"salt": [133, 137], "mask_value": mask}]
    return [layers.Hashing(11, **form)(x) for form in (*forms, *({"output_mode": mode} for mode in MODES))]


def vectorization(text):
    def made(**settings):
        return layers.TextVectorization(vocabulary=["a", "the", "the cat"], **settings)(text)

    return made(ngrams=2, output_mode="tf_idf", idf_weights=[0.5, 2.0, 4.0]), made(output_mode="multi_hot")


def discretization(x):
    return [layers.Discretization([0.0, 1.0, 2.5], output_mode=mode)(x) for mode in ("int", *MODES)]


def crossing(ids, text, numbers):
    columns = ids, text, layers.Discretization([0.0, 1.0])(numbers)
    return [
        layers.HashedCrossing(1_000_003)(columns[1:]),
        layers.HashedCrossing(7, output_mode="one_hot")(columns[:2]),
        layers.HashedCrossing(20)(columns[::2]),
    ]


FEATURES = {
    "integer lookups": (integer_lookups, [IDS], {"IndexOf", "HashBucket"}),
    "string lookups": (string_lookups, [WORDS], {"IndexOf", "HashBucket", "IsIn"}),
    "inverse lookups": (inverse_lookups, [IDS], {"IndexOf"}),
    "hashed integers": (hashing, [IDS], {"HashBucket"}),
    "hashed strings": (hashing, [WORDS], {"HashBucket", "IsIn"}),
    "text": (vectorization, [words("The cat, the HAT.", "a", "")], {"IndexOf", "IsIn", "SearchSorted", "Sort"}),
    "discretization": (discretization, [NUMBERS], {"SearchSorted"}),
    "crossed columns": (crossing, [IDS[:, :1], WORDS[:, :1], NUMBERS[:, :1]], {"Fingerprint", "SearchSorted"}),
    "crossed vectors": (crossing, [IDS[:, 1], WORDS[:, 1], NUMBERS[:, 1]], {"Fingerprint", "SearchSorted"}),
}


def model_of(build, inputs):
    ports = [
        keras.Input(x.shape[1:], dtype="string" if x.dtype == object else x.dtype.name, name=name)
        for name, x in zip("abc", inputs, strict=False)
    ]
    # A signature gives its outputs in the order of their names.
    return keras.Model(ports, {f"y{index:02}": output for index, output in enumerate(build(*ports))})


@pytest.mark.parametrize("name", FEATURES)
def test_from_the_model_and_from_its_export(name, tmp_path):
    build, inputs, ops = FEATURES[name]
    net = model_of(build, inputs)
    net.export(tmp_path, verbose=False)
    for model in from_function(net), from_saved_model(tmp_path):
        assert set(our_ops(model)) - {"SegmentReduce"} == ops
        assert_same_results(model, lambda *x: net(list(x)), [inputs, [x[-1:] for x in inputs]])


def test_an_adapted_feature_space():
    space = keras.utils.FeatureSpace
    kinds = {"a": "integer_categorical", "b": "string_categorical", "c": space.float_discretized(3)}
    features = space(kinds | {"d": space.string_hashed(8)}, crosses=[("a", "b")])
    inputs = [IDS[:, :1].astype(np.int32), WORDS[:, :1], NUMBERS[:, :1], WORDS[:, 1:2]]
    features.adapt(tf.data.Dataset.from_tensor_slices({name: x[:2] for name, x in zip("abcd", inputs, strict=True)}))
    net = keras.Model(features.get_inputs(), features.get_encoded_features())
    cases = [inputs, [x[:1] for x in inputs]]
    assert_same_results(from_function(net), lambda *x: net(dict(zip("abcd", x, strict=True))), cases)


def test_without_buckets_for_other_keys_they_fail_the_run():
    net = model_of(lambda ids: [layers.IntegerLookup(vocabulary=[10, 30], num_oov_indices=0)(ids)], [IDS[0]])
    model = from_function(net)
    assert_same_results(model, net, [[np.array([30, 10])]])
    with pytest.raises(Exception, match="num_oov_indices"):
        run(onnx_ops.create_session(model), [np.array([30, 5])])


def test_the_command(tmp_path, capfd):
    def build(ids, text, numbers):
        known = layers.IntegerLookup(vocabulary=[10, 1], num_oov_indices=2)(ids)
        return known, layers.Hashing(9, salt=1)(text), *crossing(ids, text, numbers)

    model_of(build, FEATURES["crossed columns"][1]).export(tmp_path / "saved", verbose=False)
    feeds = ["a=[[10],[-3]]", 'b=[["x"],["é"]]', "c=[[0.5],[2]]"]
    assert main(["convert", str(tmp_path / "saved"), "-o", str(tmp_path / "m.onnx"), "--verify", *feeds]) == 0
    assert "verified: same results" in capfd.readouterr().out
    assert set(our_ops(onnx.load(tmp_path / "m.onnx"))) == {"IndexOf", "HashBucket", "Fingerprint", "SearchSorted"}
