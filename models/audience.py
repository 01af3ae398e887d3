"""Removes those who opted out from a list of a million user ids, and keeps the others in order.

It is timed against the fastest graphs of standard ops that we know, which are those that `lower` writes: a sort and a
binary search where the opt-outs are an input, and a LabelEncoder where they are built into the model.
"""

import sys
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import onnx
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


def milliseconds(model: onnx.ModelProto, arrays: dict[str, NDArray[np.int64]], expected: NDArray[np.int64]) -> float:
    session = onnx_ops.create_session(model)
    run = partial(session.run, None, {port.name: arrays[port.name] for port in session.get_inputs()})
    np.testing.assert_array_equal(run()[0], expected)
    return 1000 * min(timeit.repeat(run, number=1, repeat=10))


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(build(), folder / "audience.onnx")

    rng = np.random.default_rng(0)
    users = rng.integers(10**15, size=USERS)
    opted_out = rng.choice(users, OPTED_OUT, replace=False)
    expected = users[~np.isin(users, opted_out)]
    arrays = {"users": users, "opted_out": opted_out}

    print(f"{USERS:,} user ids without the {OPTED_OUT:,} who opted out. Each result is checked against NumPy's.\n")
    print(f"{'The opt-outs are':<18}{'ListDiff':>10}{'Standard ONNX':>16}")
    for kind, model, method in (
        ("an input", build(), "TopK, binary search"),
        ("in the model", build(opted_out), "LabelEncoder"),
    ):
        ours, standard = (milliseconds(each, arrays, expected) for each in (model, onnx_ops.lower(model)))
        print(f"{kind:<18}{ours:7.1f} ms{standard:13.1f} ms  ({method}): {standard / ours:.0f} times as long")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/models"))
