"""Scores candidates with a Keras model that looks up, hashes, crosses and buckets its own raw features.

Beside single values it takes a history of varying length, which is ragged, and tags with weights, which are sparse.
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
BATCHES = (1, 256, 4096, 16_384)
MAX_HISTORY, MAX_TAGS = 20, 5
FEATURES = {"user": "int64", "item": "int64", "city": "string", "query": "string", "price": "float32"}
SIGNATURE = [
    *(tf.TensorSpec([None], dtype, name) for name, dtype in FEATURES.items()),
    tf.TensorSpec([None], tf.int64, "history_values"),
    tf.TensorSpec([None], tf.int64, "history_row_splits"),
    tf.TensorSpec([None, 2], tf.int64, "tags_indices"),
    tf.TensorSpec([None], tf.string, "tags_values"),
    tf.TensorSpec([2], tf.int64, "tags_dense_shape"),
    tf.TensorSpec([None], tf.float32, "tag_weights"),
]

Feeds = dict[str, NDArray[Any]]
Run = Callable[[Feeds], NDArray[Any]]


class Features(keras.layers.Layer):
    """Turns the raw features into a vector for each."""

    def __init__(self, items: NDArray[np.int64]) -> None:
        super().__init__()
        self.items = layers.IntegerLookup(vocabulary=items, num_oov_indices=8)
        self.cities = layers.StringLookup(vocabulary=[f"city {number}" for number in range(CITIES)], mask_token="")
        self.bands = layers.Discretization(np.geomspace(1, 1000, 31).tolist())
        self.hashed, self.salted = layers.Hashing(BUCKETS), layers.Hashing(BUCKETS, salt=7)
        self.crossed = layers.HashedCrossing(BUCKETS)
        counts = {"item": self.items.vocabulary_size(), "city": self.cities.vocabulary_size(), "band": 32}
        counts |= dict.fromkeys(("user", "query", "city by band", "tags", "history by tags"), BUCKETS)
        self.tables = {name: self.add_weight((count, WIDTH), "normal") for name, count in counts.items()}

    def call(self, raw: dict[str, Any]) -> list[Any]:
        band = self.bands(raw["price"])
        single = {
            "item": self.items(raw["item"]),
            "city": self.cities(raw["city"]),
            "user": self.hashed(raw["user"]),
            "query": self.salted(raw["query"]),
            "band": band,
            "city by band": self.crossed((raw["city"], band)),
        }
        mean_of = partial(tf.nn.safe_embedding_lookup_sparse, allow_fast_lookup=True)
        history, tags = raw["history"], raw["tags"]
        bags = [
            ("item", history.with_values(self.items(history.values)), None),
            ("tags", tags.with_values(self.hashed(tags.values)), raw["tag_weights"]),
            ("history by tags", tf.ragged.cross_hashed([history, tags], BUCKETS), None),
        ]
        return [
            *(tf.gather(self.tables[name], ids) for name, ids in single.items()),
            *(mean_of(self.tables[name].value, *bag) for name, *bag in bags),
        ]


def assembled(*tensors: Any) -> dict[str, Any]:
    """Return the features, given a tensor for each spec of the signature."""
    *single, values, splits, indices, tags, shape, weights = tensors
    return {
        **dict(zip(FEATURES, single, strict=True)),
        "history": tf.RaggedTensor.from_row_splits(values, splits, validate=False),
        "tags": tf.SparseTensor(indices, tags, shape),
        "tag_weights": tf.SparseTensor(indices, weights, shape),
    }


def build(items: NDArray[np.int64]) -> tuple[Features, keras.Model, Callable[..., Any]]:
    """Return the layer of features, the layers that score their vectors, and the whole as a function."""
    keras.utils.set_random_seed(0)
    features = Features(items)
    scorer = keras.Sequential([keras.Input([9 * WIDTH]), layers.Dense(32, "relu"), layers.Dense(1)])
    return features, scorer, lambda *tensors: {"score": scorer(tf.concat(features(assembled(*tensors)), 1))}


def candidates(rng: np.random.Generator, items: NDArray[np.int64], count: int) -> Feeds:
    """Return a batch of features, in which about one item and one city in ten are unknown to the model."""
    # The first row is of middling length, so that a batch of one is typical. Of the others, some are empty.
    lengths, tag_counts = ([most // 2, *rng.integers(most + 1, size=count - 1)] for most in (MAX_HISTORY, MAX_TAGS))
    places = np.argwhere(np.arange(MAX_TAGS) < np.array(tag_counts)[:, None])
    return {
        "user": rng.integers(10**12, size=count),
        "item": rng.choice(items, count) + (rng.random(count) < 0.1),
        "city": np.array([f"city {number}" for number in rng.integers(CITIES * 11 // 10, size=count)], object),
        "query": np.array([f"red shoes {number}" for number in rng.integers(10**6, size=count)], object),
        "price": rng.lognormal(3, 1.5, count).astype(np.float32),
        "history_values": rng.choice(items, sum(lengths)) + (rng.random(sum(lengths)) < 0.1),
        "history_row_splits": np.cumsum([0, *lengths]),
        "tags_indices": np.ascontiguousarray(places),
        "tags_values": np.array([f"tag {number}" for number in rng.integers(5000, size=len(places))], object),
        "tags_dense_shape": np.array([count, MAX_TAGS]),
        "tag_weights": rng.random(len(places), np.float32),
    }


def in_tensorflow(function: Callable[..., Any]) -> Callable[[Feeds], Any]:
    traced = tf.function(function).get_concrete_function(*SIGNATURE)
    return lambda feeds: traced(*map(tf.constant, feeds.values()))


def split_in_two(features: Features, scorer: keras.Model) -> Run:
    encode = in_tensorflow(lambda *tensors: tf.concat(features(assembled(*tensors)), 1))
    signature = [tf.TensorSpec(scorer.inputs[0].shape, name="vectors")]
    model, _ = tf2onnx.convert.from_function(tf.function(lambda vectors: scorer(vectors)), signature)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda feeds: session.run(None, {"vectors": encode(feeds).numpy()})[0]


def main() -> None:
    rng = np.random.default_rng(0)
    items = np.unique(rng.integers(10**15, size=ITEMS))
    features, scorer, score = build(items)
    path = output_path("keras_ranking.onnx")
    onnx_ops.tensorflow.from_function(score, SIGNATURE, output_path=path)
    session, traced = onnx_ops.create_session(path), in_tensorflow(score)
    runs: dict[str, Run] = {
        "onnx-ops": lambda feeds: session.run(None, feeds)[0],
        "tf.function": lambda feeds: traced(feeds)["score"].numpy(),
        "tf.function, then stock tf2onnx": split_in_two(features, scorer),
    }
    for count in BATCHES:
        feeds = candidates(rng, items, count)
        expected = score(*map(tf.constant, feeds.values()))["score"].numpy()
        for run in runs.values():
            np.testing.assert_allclose(run(feeds), expected, atol=1e-5)
        title = f"A batch of {count:,}. Each way gives Keras' scores."
        print_times(title, {name: partial(run, feeds) for name, run in runs.items()})


if __name__ == "__main__":
    main()
