"""Measures the TensorFlow converter: the run time of the checks that it adds, and its own time and memory.

python -m benchmarks.conversion
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnxruntime
import tensorflow as tf

import onnx_ops
from onnx_ops.cli.timing import duration, seconds_in_turns
from onnx_ops.graph.building.builder import Builder
from onnx_ops.tensorflow import conversion
from onnx_ops.tensorflow.translations import joining

_MEGABYTES = (25, 100, 400)
_LAYER_WIDTH = 500  # A square of float32 is then a megabyte.


def _time_checks() -> None:
    sys.path.append(str(Path(__file__).parents[1] / "models"))  # The examples are scripts, and import each other so.
    import keras_ranking

    rng = np.random.default_rng(0)
    items = np.unique(rng.integers(10**15, size=keras_ranking.ITEMS))
    *_, score = keras_ranking.build(items)
    with (
        mock.patch.object(Builder, "checked", lambda _op, value, *_: value),
        mock.patch.object(joining, "_checked_batches", lambda _op, _pieces, result, *_: result),
    ):
        models = [onnx_ops.tensorflow.from_function(score, keras_ranking.SIGNATURE)]
    models.append(onnx_ops.tensorflow.from_function(score, keras_ranking.SIGNATURE))
    with mock.patch.object(conversion, "settle_checks"):
        models.append(onnx_ops.tensorflow.from_function(score, keras_ranking.SIGNATURE))
    counts = [sum("(node '" in node.name for node in model.graph.node) for model in models[1:]]
    print(
        "models/keras_ranking.py with no checks, as converted ({}), and with the needless ones too ({})".format(*counts)
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = [onnx_ops.create_session(model, options) for model in models]
    for count in keras_ranking.BATCHES:
        feeds = keras_ranking.candidates(rng, items, count)
        seconds = seconds_in_turns([partial(each.run, None, feeds) for each in sessions], 0.03, 100)
        print(f"  a batch of {count:,}:", *(f"{duration(each)} ({each / seconds[0] - 1:+.1%})" for each in seconds))


def _table(megabytes: int) -> tuple[Any, Any]:
    table = tf.Variable(tf.random.uniform([megabytes * 10**6 // 256, 64]))
    return lambda ids: tf.gather(table, ids), tf.TensorSpec([None], tf.int64)


def _layers(megabytes: int) -> tuple[Any, Any]:
    weights = [tf.Variable(tf.random.uniform([_LAYER_WIDTH] * 2)) for _ in range(megabytes)]

    def forward(x: Any) -> Any:
        for each in weights:
            x = tf.nn.relu(x @ each)
        return x

    return forward, tf.TensorSpec([None, _LAYER_WIDTH])


_KINDS = {"one table": _table, "layers of 1 MB": _layers}


def _convert(kind: str, megabytes: int) -> str:
    """Convert a model, and describe the time and memory that it took. Call this in a fresh process.

    A small conversion comes first, so that imports are not counted.
    """
    for size in 1, megabytes:
        function, spec = _KINDS[kind](size)
        peak, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
        onnx_ops.tensorflow.from_function(function, [spec])
    seconds, growth = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak
    return f"{megabytes} MB in {kind}: {duration(seconds)}, and {growth * 1024 / megabytes / 1e6:.1f} times the memory"


def main() -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for kind in _KINDS:
            for megabytes in _MEGABYTES:
                print(pool.submit(_convert, kind, megabytes).result())
    _time_checks()  # Last, since a new process starts with the peak memory of this one.


if __name__ == "__main__":
    main()
