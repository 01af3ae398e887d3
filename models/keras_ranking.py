"""Scores candidates with a Keras model that looks up, hashes, crosses and buckets its own raw features.

Stock tf2onnx can't convert the features, so the model is timed beside what is left to its users: TensorFlow
for all of it, or TensorFlow for the features and ONNX Runtime for the rest. Each starts from NumPy arrays.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
import onnxruntime
import tensorflow as tf
import tf2onnx
from comparing import output_path, print_times
from keras import layers
from numpy.typing import NDArray

import onnx_ops

ITEMS, CITIES, BUCKETS, WIDTH = 100_000, 1000, 50_000, 8
BATCHES = (1, 256, 16_384)
FEATURES = {"user": "int64", "item": "int64", "city": "string", "query": "string", "price": "float32"}
SIGNATURE = {name: tf.TensorSpec([None], dtype, name) for name, dtype in FEATURES.items()}

Feeds = dict[str, NDArray[Any]]
Run = Callable[[Feeds], NDArray[Any]]


def build(items: NDArray[np.int64]) -> tuple[keras.Model, keras.Model, keras.Model]:
    """Return the whole model, its encoder that turns features into ids, and its scorer of those ids."""
    keras.utils.set_random_seed(0)
    raw = {name: keras.Input((), dtype=dtype, name=name) for name, dtype in FEATURES.items()}
    item = layers.IntegerLookup(vocabulary=items, num_oov_indices=8)
    city = layers.StringLookup(vocabulary=[f"city {number}" for number in range(CITIES)], mask_token="")
    price_band = layers.Discretization(np.geomspace(1, 1000, 31).tolist())(raw["price"])
    ids_and_counts = [
        (item(raw["item"]), item.vocabulary_size()),
        (city(raw["city"]), city.vocabulary_size()),
        (layers.Hashing(BUCKETS)(raw["user"]), BUCKETS),
        (layers.Hashing(BUCKETS, salt=7)(raw["query"]), BUCKETS),
        (price_band, 32),
        (layers.HashedCrossing(BUCKETS)((raw["city"], price_band)), BUCKETS),
    ]
    encoder = keras.Model(raw, [ids for ids, _ in ids_and_counts])
    ports = [keras.Input((), dtype=ids.dtype) for ids in encoder.outputs]
    embedded = [layers.Embedding(n, WIDTH, "normal")(ids) for ids, (_, n) in zip(ports, ids_and_counts, strict=True)]
    scorer = keras.Model(ports, layers.Dense(1)(layers.Dense(32, "relu")(layers.Concatenate()(embedded))))
    return keras.Model(raw, {"score": scorer(encoder(raw))}), encoder, scorer


def candidates(rng: np.random.Generator, items: NDArray[np.int64], count: int) -> Feeds:
    """Return a batch of features, in which about one item and one city in ten are unknown to the model."""
    return {
        "user": rng.integers(10**12, size=count),
        "item": rng.choice(items, count) + (rng.random(count) < 0.1),
        "city": np.array([f"city {number}" for number in rng.integers(CITIES * 11 // 10, size=count)], object),
        "query": np.array([f"red shoes {number}" for number in rng.integers(10**6, size=count)], object),
        "price": rng.lognormal(3, 1.5, count).astype(np.float32),
    }


def in_tensorflow(net: keras.Model) -> Callable[[Feeds], Any]:
    traced = tf.function(net).get_concrete_function(SIGNATURE)
    return lambda feeds: traced({name: tf.constant(x) for name, x in feeds.items()})


def split_in_two(encoder: keras.Model, scorer: keras.Model) -> Run:
    encode = in_tensorflow(encoder)
    signature = [tf.TensorSpec([None], port.dtype) for port in scorer.inputs]
    model, _ = tf2onnx.convert.from_function(tf.function(lambda *ids: scorer(list(ids))), signature)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    names = [port.name for port in session.get_inputs()]
    return lambda feeds: session.run(None, {name: x.numpy() for name, x in zip(names, encode(feeds), strict=True)})[0]


def main() -> None:
    rng = np.random.default_rng(0)
    items = np.unique(rng.integers(10**15, size=ITEMS))
    net, encoder, scorer = build(items)
    path = output_path("keras_ranking.onnx")
    onnx_ops.tensorflow.from_function(net, output_path=path)
    session, traced = onnx_ops.create_session(path), in_tensorflow(net)
    runs: dict[str, Run] = {
        "onnx-ops": lambda feeds: session.run(None, feeds)[0],
        "tf.function": lambda feeds: traced(feeds)["score"].numpy(),
        "tf.function, then stock tf2onnx": split_in_two(encoder, scorer),
    }
    for count in BATCHES:
        feeds = candidates(rng, items, count)
        expected = net({name: tf.constant(x) for name, x in feeds.items()})["score"].numpy()
        for run in runs.values():
            np.testing.assert_allclose(run(feeds), expected, atol=1e-5)
        title = f"A batch of {count:,}. Each way gives Keras' scores."
        print_times(title, {name: partial(run, feeds) for name, run in runs.items()})


if __name__ == "__main__":
    main()
