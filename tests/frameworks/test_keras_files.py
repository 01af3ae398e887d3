"""`onnx-ops convert` on the files that Keras saves."""

import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import h5py
import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
from keras import layers

import onnx_ops
from onnx_ops.files.reading import read_model
from onnx_ops.version import metadata_of
from tests.cli.conftest import cli as cli


def dense_model(activation="relu"):
    scale = layers.Normalization()
    scale.adapt(np.float32([[1, 2, 3], [5, 0, 9]]))
    steps = [scale, layers.Dense(4, activation), layers.Dropout(0.5), layers.Dense(2, name="score")]
    return keras.Sequential([keras.Input((3,), name="x"), *steps])


def lookup_model():
    city, history = keras.Input((), dtype="string", name="City"), keras.Input((None,), dtype="int64", name="history")
    lookup = layers.StringLookup()
    lookup.adapt(["Oslo", "Lima", "Lima"])
    pooled = layers.GlobalAveragePooling1D()(layers.Embedding(20, 4)(layers.Hashing(20)(history)))
    both = layers.Concatenate()([layers.Embedding(3, 4)(lookup(city)), pooled])
    return keras.Model([city, history], [layers.Dense(1, name="click")(both), layers.Dense(2, name="buy")(both)])


@pytest.mark.parametrize("name", ["m.keras", "m.h5", "folder"])
def test_each_format_gives_the_results_of_the_model_that_was_saved(cli, name, rng):
    model, x = dense_model(), rng.normal(size=(5, 3)).astype(np.float32)
    model.save(name, **({"zipped": False} if name == "folder" else {}))
    misnamed = Path(name).rename({"m.h5": "other.keras", "m.keras": "other", "folder": "unzipped"}[name])
    lines = cli(f"convert {misnamed} -o m.onnx --verify x=[[1,2,3]]").splitlines()
    assert lines[0].startswith("verified: same results")
    assert lines[1:] == [
        "input x: float32[?, 3]",
        "output score: float32[?, 2]",
        "needs only ONNX Runtime",
        "wrote m.onnx",
    ]
    np.testing.assert_allclose(onnx_ops.create_session("m.onnx").run(None, {"x": x})[0], model(x), atol=1e-5)


def test_raw_features_and_named_outputs(cli):
    (model := lookup_model()).save("m.keras")
    Path("feeds.json").write_text('{"City": ["Lima", "Bonn"], "history": [[9007199254740993], [4]]}')
    assert "needs the onnx-ops library (" in cli("convert m.keras -o m.onnx --verify feeds.json")
    feeds = {"City": np.array(["Oslo", "Lima"], object), "history": np.array([[2**53 + 1, 7], [2**53, 7]])}
    results = onnx_ops.create_session("m.onnx").run(["click", "buy"], feeds)
    for result, expected in zip(results, model([tf.constant(x) for x in feeds.values()]), strict=True):
        np.testing.assert_allclose(result, expected, atol=1e-6)
    converted = onnx.load("m.onnx")
    assert (converted.producer_name, metadata_of(converted)["onnx_ops.version"]) == ("tf2onnx", onnx_ops.__version__)


def test_the_first_batch_of_a_sequential_does_not_fix_its_size(cli):
    model = keras.Sequential([layers.Dense(2)])
    model(np.ones((5, 3), np.float32))
    model.save("m.keras")
    assert "verified" in cli("convert m.keras -o m.onnx --verify [[1,2,3]]")


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_code_in_a_file_is_not_run(cli, name):
    x = keras.Input((3,))
    keras.Model(x, layers.Lambda(lambda x: (open("ran", "w").close(), x)[1])(x)).save(name)  # noqa: PTH123
    Path("ran").unlink()
    cli(f"convert {name} -o m.onnx", fails="it could run code")
    onnx_ops.tensorflow.from_function(keras.saving.load_model(name, safe_mode=False))
    assert Path("ran").exists()


class AddOne(layers.Layer):
    def call(self, x):
        return x + 1


def test_files_that_lack_part_of_their_model(cli):
    keras.Sequential([keras.Input((3,)), AddOne()]).save("own.keras")
    cli("convert own.keras -o m.onnx", fails="Could not locate class 'AddOne'")
    keras.Sequential([layers.Dense(2)]).save("unbuilt.keras")
    cli("convert unbuilt.keras -o m.onnx", fails="doesn't say what its inputs are")
    dense_model().save_weights("m.weights.h5")
    cli("convert m.weights.h5 -o m.onnx", fails="at most weights")
    lookup_model().save("lookup.h5")
    cli("convert lookup.h5 -o m.onnx", fails="has no vocabulary")
    Path("short.h5").write_bytes(Path("lookup.h5").read_bytes()[:2000])
    cli("convert short.h5 -o m.onnx", fails="truncated file")


def test_the_hard_sigmoid_of_keras_2_is_not_taken_for_that_of_keras_3(cli):
    dense_model("hard_sigmoid").save("new.h5")
    with h5py.File(shutil.copy("new.h5", "old.h5"), "r+") as file:
        file.attrs["keras_version"] = "2.13.1"
    cli("convert new.h5 -o m.onnx")
    cli("convert old.h5 -o m.onnx", fails="hard_sigmoid has another slope")


def test_tensorflow_lite_is_named(cli):
    function = tf.function(lambda x: x + 1).get_concrete_function(tf.TensorSpec([1]))
    Path("m.tflite").write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module()).convert())
    with pytest.raises(ValueError, match="a TensorFlow Lite model"):
        read_model(Path("m.tflite"))


def test_a_terminal_shows_the_steps_whatever_the_users_backend(tmp_path):
    dense_model().save(tmp_path / "m.keras")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "onnx_ops", "convert", "m.keras", "-o", "m.onnx"]
    environment = os.environ | {"KERAS_BACKEND": "jax", "TERM": "xterm"}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # That is how a terminal says that its process has ended.
            while chunk := os.read(screen, 4096):
                shown += chunk
        assert process.stdout.read().endswith(b"wrote m.onnx\n")
    os.close(screen)
    assert 0 < shown.find(b"importing tensorflow") < shown.find(b"translating") < shown.find(b"writing the new model")
