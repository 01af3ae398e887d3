"""Checks that two lists of ids don't overlap or repeat, flags the blocked ids, and returns a checksum."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

import onnx_ops

GRAPH = """
input_guard (int64[N] train, int64[M] test) => (bool disjoint, bool[N] is_blocked, int64 checksum) {
    disjoint = ai.onnx.contrib.MultiUnique(train, test)
    is_blocked = ai.onnx.contrib.IsIn(train, blocklist)
    checksum = ai.onnx.contrib.HashCode(test)
}
"""
BLOCKLIST = np.arange(0, 1_000_000, 97)


def main(folder: Path) -> None:
    graph = parser.parse_graph(GRAPH)
    # The table of a set that is an initializer is built once, when the model loads.
    graph.initializer.append(numpy_helper.from_array(BLOCKLIST, "blocklist"))
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(onnx_ops.make_model(graph), folder / "input_guard.onnx")

    session = onnx_ops.create_session(folder / "input_guard.onnx")
    ids = np.random.default_rng(0).permutation(1_000_000)
    for train, test in [(ids[32:], ids[:32]), (ids[31:], ids[:32])]:
        disjoint, is_blocked, checksum = session.run(None, {"train": train, "test": test})
        np.testing.assert_equal(bool(disjoint), np.intersect1d(train, test).size == 0)
        np.testing.assert_array_equal(is_blocked, np.isin(train, BLOCKLIST))
        # Up to 32 elements, the checksum is one polynomial in 31.
        np.testing.assert_equal(checksum, np.append(1, test) @ 31 ** np.arange(32, -1, -1))
        print(f"disjoint: {disjoint}, blocked: {is_blocked.sum()}, checksum: {checksum}; as with NumPy")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/models"))
