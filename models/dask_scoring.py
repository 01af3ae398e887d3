"""Scores the partitions of a large array on a Dask cluster, with one InferenceSession for each worker.

Needs dask[distributed]. For more than one machine, give Client the address of your scheduler.
"""

import dask.array
import numpy as np
import onnx
import onnxruntime
from comparing import output_path
from dask.distributed import Client, LocalCluster, Worker, WorkerPlugin, get_worker
from onnx import numpy_helper, parser

import onnx_ops

GRAPH = """
score (int64[N] ids) => (float[N] scores) {
    is_allowed = ai.onnx.contrib.IsIn <invert = 1> (ids, blocklist)
    scores = Cast <to = 1> (is_allowed)
}
"""


class Scorer(WorkerPlugin):
    """Sends the model's bytes to each worker, also to one that joins later. A session can't be pickled."""

    name = "scorer"

    def __init__(self, model: bytes) -> None:
        self.model = model

    def setup(self, worker: Worker) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Dask's threads already keep the cores busy, and can share a session.
        self.session = onnx_ops.create_session(self.model, options)


def score(ids: np.ndarray) -> np.ndarray:
    return get_worker().plugins[Scorer.name].session.run(None, {"ids": ids})[0]


def main() -> None:
    rng = np.random.default_rng(0)
    blocklist, ids = rng.integers(10**9, size=200_000), rng.integers(10**9, size=2_000_000)
    graph = parser.parse_graph(GRAPH)
    graph.initializer.append(numpy_helper.from_array(blocklist, "blocklist"))
    path = output_path("score.onnx")
    onnx.save(onnx_ops.make_model(graph), path)

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        client.register_plugin(Scorer(path.read_bytes()))
        partitions = dask.array.from_array(ids, chunks=250_000)
        scores = partitions.map_blocks(score, meta=np.empty(0, np.float32)).compute()
    np.testing.assert_array_equal(scores, ~np.isin(ids, blocklist))
    print(f"{partitions.npartitions} partitions scored, with {(scores == 0).sum()} ids blocked, as with NumPy")


if __name__ == "__main__":
    main()
