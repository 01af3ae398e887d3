"""Removes those who opted out from a list of a million user ids, and keeps the others in order.

It is timed against the fastest graphs of standard ops that we know, which are those that `lower` writes: a sort and a
binary search where the opt-outs are an input, and a LabelEncoder where they are built into the model.
"""

import numpy as np
import onnx
from comparing import output_path, print_times, runner
from numpy.typing import NDArray
from onnx import numpy_helper, parser

import onnx_ops

USERS, OPTED_OUT = 1_000_000, 100_000

# With the sizes declared, the standard graphs need no loop.
GRAPH = f"""
audience (int64[{USERS}] users, int64[{OPTED_OUT}] opted_out) => (int64[K] reachable) {{
    reachable = ai.onnx.contrib.ListDiff(users, opted_out)
}}
"""


def build(built_in: NDArray[np.int64] | None = None) -> onnx.ModelProto:
    graph = parser.parse_graph(GRAPH)
    if built_in is not None:
        graph.initializer.append(numpy_helper.from_array(built_in, graph.input.pop().name))
    return onnx_ops.make_model(graph)


def main() -> None:
    onnx.save(build(), output_path("audience.onnx"))
    rng = np.random.default_rng(0)
    users = rng.integers(10**15, size=USERS)
    opted_out = rng.choice(users, OPTED_OUT, replace=False)
    expected = users[~np.isin(users, opted_out)]

    print(f"{USERS:,} user ids without the {OPTED_OUT:,} who opted out. Each result is checked against NumPy's.")
    for kind, model, inputs, method in (
        ("an input", build(), (users, opted_out), "TopK, binary search"),
        ("in the model", build(opted_out), (users,), "LabelEncoder"),
    ):
        runs = {"ListDiff": runner(model)(*inputs), f"standard ONNX: {method}": runner(onnx_ops.lower(model))(*inputs)}
        for run in runs.values():
            np.testing.assert_array_equal(run()[0], expected)
        print_times(f"The opt-outs are {kind}:", runs)


if __name__ == "__main__":
    main()
