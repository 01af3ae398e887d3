"""Sorts a batch by length, processes it in that order, and puts the results back in the original one."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import parser

import onnx_ops

# The work here is a running total, whose result depends on the order. Unique gives the groups of equal
# length, as a packed recurrent layer would need them.
GRAPH = """
sort_unsort (float[B, D] rows, int64[B] lengths) => (float[B, D] totals, int64[G] group_sizes) {
    count = Shape(lengths)
    sorted_lengths, order = TopK(lengths, count)
    group_lengths, "", "", group_sizes = ai.onnx.contrib.Unique <sorted = 0> (sorted_lengths)
    sorted_rows = Gather(rows, order)
    axis = Constant <value_int = 0> ()
    sorted_totals = CumSum(sorted_rows, axis)
    positions = ai.onnx.contrib.InvertPermutation(order)
    totals = Gather(sorted_totals, positions)
}
"""


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(onnx_ops.make_model(parser.parse_graph(GRAPH)), folder / "sort_unsort.onnx")

    rng = np.random.default_rng(0)
    rows, lengths = rng.integers(9, size=(4096, 8)).astype(np.float32), rng.integers(1, 6, size=4096)
    session = onnx_ops.create_session(folder / "sort_unsort.onnx")
    totals, group_sizes = session.run(None, {"rows": rows, "lengths": lengths})

    order = np.argsort(-lengths, kind="stable")
    np.testing.assert_array_equal(totals[order], rows[order].cumsum(axis=0))
    np.testing.assert_array_equal(group_sizes, np.unique(lengths, return_counts=True)[1][::-1])
    print(f"{len(rows)} rows in groups of {group_sizes.tolist()} came back in order, as with NumPy")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/models"))
