"""Recommends the k best of a million items that a user has not seen.

It is timed beside the same model in standard ops, written in the two ways that those allow.
"""

import sys
import timeit
from pathlib import Path

import numpy as np
import onnx
from onnx import parser

import onnx_ops

ITEMS, SEEN, K = 1_000_000, 500, 10

SIGNATURE = "(int64[N] items, float[N] scores, int64[M] seen, int64[1] k) => (int64[K] best)"
TOP_K = """
    unseen_scores = Gather(scores, unseen_places)
    best_scores, best_places = TopK(unseen_scores, k)
    best = Gather(unseen, best_places)
"""
WITH_LIST_DIFF = "unseen, unseen_places = ai.onnx.contrib.ListDiff(items, seen)"
WITH_BROADCAST = """
    axis = Constant <value_ints = [1]> ()
    column = Unsqueeze(items, axis)
    equal = Equal(column, seen)
    equal_bytes = Cast <to = 2> (equal)
    any_equal = ReduceMax <keepdims = 0> (equal_bytes, axis)
    is_seen = Cast <to = 9> (any_equal)
    is_unseen = Not(is_seen)
    place_row = NonZero(is_unseen)
    flat = Constant <value_ints = [-1]> ()
    unseen_places = Reshape(place_row, flat)
    unseen = Gather(items, unseen_places)
"""


def build(drop_seen: str) -> onnx.ModelProto:
    return onnx_ops.make_model(parser.parse_graph(f"recommender {SIGNATURE} {{ {drop_seen} {TOP_K} }}"))


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(build(WITH_LIST_DIFF), folder / "recommender.onnx")

    rng = np.random.default_rng(0)
    items = rng.integers(10**15, size=ITEMS)
    scores = rng.permutation(ITEMS).astype(np.float32)
    seen = items[np.argsort(-scores)[: 2 * SEEN : 2]]
    feeds = {"items": items, "scores": scores, "seen": seen, "k": np.array([K])}
    unseen = ~np.isin(items, seen)
    expected = items[unseen][np.argsort(-scores[unseen])[:K]]

    print(f"The best {K} of {ITEMS:,} items, leaving out {SEEN} seen:\n{expected}")
    for name, model in {
        "onnx-ops ListDiff": folder / "recommender.onnx",
        "standard ops, N x M comparison": build(WITH_BROADCAST),
        "standard ops, by Unique": onnx_ops.lower(build(WITH_LIST_DIFF)),
    }.items():
        session = onnx_ops.create_session(model)
        np.testing.assert_array_equal(session.run(None, feeds)[0], expected)
        seconds = min(timeit.repeat(lambda session=session: session.run(None, feeds), number=1, repeat=3))
        print(f"{name:<32}{1000 * seconds:8.1f} ms, same result as NumPy")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/models"))
