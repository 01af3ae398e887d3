"""A piece of work to time, and the data for it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import DTypeLike
from onnx import ModelProto, TensorProto, helper, numpy_helper

import onnx_ops
from onnx_ops.arrays.operands import Array

M = 1_000_000
rng = np.random.default_rng(0)


@dataclass
class Work:
    op: str
    inputs: Sequence[Array]
    outputs: tuple[int, ...] = (0,)
    attributes: Mapping[str, Any] = field(default_factory=dict)
    constant: int | None = None  # The input that is an initializer.

    @property
    def wanted(self) -> list[bool]:
        """A flag for each output, as `run_kernel` takes them."""
        return [index in self.outputs for index in range(max(self.outputs) + 1)]

    def model(self, domain: str = onnx_ops.DOMAIN) -> ModelProto:
        inputs = [
            helper.make_tensor_value_info(f"in{i}", helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim)
            for i, x in enumerate(self.inputs)
        ]
        names = [f"out{i}" if is_wanted else "" for i, is_wanted in enumerate(self.wanted)]
        node = helper.make_node(self.op, [value.name for value in inputs], names, domain=domain, **self.attributes)
        outputs = [helper.make_empty_tensor_value_info(name) for name in names if name]
        graph = helper.make_graph([node], self.op, inputs, outputs)
        if self.constant is not None:
            name = graph.input.pop(self.constant).name
            graph.initializer.append(numpy_helper.from_array(self.inputs[self.constant], name))
        return onnx_ops.make_model(graph)

    def _feeds(self, session: onnxruntime.InferenceSession) -> dict[str, Array]:
        return {port.name: self.inputs[int(port.name.removeprefix("in"))] for port in session.get_inputs()}

    def runner(self, model: ModelProto | None = None, threads: int = 0) -> Callable[[], list[Array]]:
        """Return a function that calls `InferenceSession.run`, with default options. 0 threads means all cores."""
        session = _session_of(model or self.model(), threads)
        feeds = self._feeds(session)
        return lambda: session.run(None, feeds)

    def node_runner(self, threads: int = 0) -> Callable[[], object]:
        """Like `runner`, but strings go in and out as OrtValues, as they do between two nodes.

        Copying a string from Python takes far longer than any op, and the peers start from their own format too.
        """
        if self.inputs[0].dtype != object:
            return self.runner(threads=threads)
        session = _session_of(self.model(), threads)
        feeds, names = _as_ort_values(self._feeds(session)), [port.name for port in session.get_outputs()]
        return lambda: session.run_with_ort_values(names, feeds)

    def repeating_runner(self, nodes: int) -> Callable[[], object]:
        """Like `runner`, for a model with `nodes` copies of the node. Only the first one's outputs leave the model."""
        model = self.model()
        for number in range(1, nodes):
            model.graph.node.append(model.graph.node[0])
            model.graph.node[-1].output[:] = [name and f"{name}_{number}" for name in model.graph.node[0].output]
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # Keeps the copies.
        session = onnx_ops.create_session(model, options)
        feeds = self._feeds(session)
        return lambda: session.run(None, feeds)


def _session_of(model: ModelProto, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    return onnx_ops.create_session(model, options)


def _as_ort_values(arrays: Mapping[str, Array]) -> dict[str, onnxruntime.OrtValue]:
    """Turn arrays of strings into OrtValues, which Python can get only as a model's outputs."""
    graph = helper.make_graph(
        [helper.make_node("Identity", [f"{name}_held"], [name]) for name in arrays],
        "strings",
        [],
        [helper.make_empty_tensor_value_info(name) for name in arrays],
        [
            helper.make_tensor(f"{name}_held", TensorProto.STRING, x.shape, [text.encode() for text in x.flat])
            for name, x in arrays.items()
        ],
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnx_ops.create_session(onnx_ops.make_model(graph), options)
    return dict(zip(arrays, session.run_with_ort_values(list(arrays), {}), strict=True))


def distinct_keys(count: int, dtype: DTypeLike = np.int64) -> Array:
    """Return distinct keys in random order. Integers are spread over the type's range, and floats are Gaussian."""
    dtype = np.dtype(dtype)
    if dtype.kind == "O":
        return np.array([f"user-{key:x}" for key in distinct_keys(count).view(np.uint64).tolist()], dtype=object)
    if dtype.itemsize == 8 and dtype.kind == "i":
        return rng.integers(-(2**63), 2**63, count)
    drawn = (
        rng.standard_normal(2 * count + 9) if dtype.kind == "f" else rng.integers(-(2**31), 2**31, count * 5 // 4 + 9)
    )
    ordered = np.sort(drawn.astype(dtype))
    return rng.permutation(ordered[1:][ordered[1:] != ordered[:-1]])[:count]


def dense_keys(count: int, dtype: DTypeLike = np.int64) -> Array:
    return rng.permutation(count).astype(dtype)


Keys = Callable[[int, DTypeLike], Array]


def lookups(
    op: str, size: int, members: int, keys: Keys = distinct_keys, dtype: DTypeLike = np.int64, hits: float = 0.5
) -> Work:
    """Return work that looks up `size` elements in `members` keys, and finds a share `hits` of them.

    With dense keys, the misses come from the same range as the members. Otherwise they are all different.
    """
    pool = keys(members + (members if keys is dense_keys else size), dtype)
    y, others = pool[:members], pool[members:]
    x = rng.choice(others, size) if keys is dense_keys else others
    return Work(op, [np.where(rng.random(size) < hits, rng.choice(y, size), x), y])


def repeated(size: int, distinct: int, keys: Keys = distinct_keys, dtype: DTypeLike = np.int64) -> Array:
    return rng.permutation(np.resize(keys(distinct, dtype), size))


def first_seen_with_inverse(x: Array) -> Work:
    return Work("Unique", [x], (0, 2), {"sorted": 0})


def sorted_with_counts(x: Array) -> Work:
    return Work("Unique", [x], (0, 2, 3))


def with_indices(x: Array) -> Work:
    return Work("Sort", [x], (0, 1))


def best_of(x: Array, k: int) -> Work:
    return Work("TopK", [x, np.array(k)], (0, 1))


def summing(data: Array, ids: Array, count: int, *indices: Array) -> Work:
    return Work("SegmentReduce", [data, ids, np.array(count), *indices])


def four_inputs(x: Array) -> Work:
    return Work("MultiUnique", np.array_split(x, 4))


def _against_a_tenth(op: str) -> Callable[[Array], Work]:
    return lambda x: Work(op, [x, x[9::10].copy()])


ON_ONE_VECTOR: dict[str, Callable[[Array], Work]] = {
    "IsIn": _against_a_tenth("IsIn"),
    "ListDiff": _against_a_tenth("ListDiff"),
    "MultiUnique": four_inputs,
    "Unique, first-seen": first_seen_with_inverse,
    "Unique, counts": sorted_with_counts,
    "Unique, values": lambda x: Work("Unique", [x]),
    "IndexOf": _against_a_tenth("IndexOf"),
    "SearchSorted": lambda x: Work("SearchSorted", [np.sort(x[9::10]), x]),
    "Sort": with_indices,
    "TopK, 50": lambda x: best_of(x, min(50, len(x))),
    "TopK, a tenth": lambda x: best_of(x, len(x) // 10),
}
