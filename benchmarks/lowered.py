"""Lowered models and fallbacks, beside the kernels and the best standard graphs that we could write by hand.

A hand-written graph is made for exactly the sizes and type that it is timed on, and needn't be right on NaN or empty
input. The model that is lowered declares those sizes too. A fallback takes any, like a lowering of unknown sizes.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import onnx_ir as ir
import onnxruntime
from onnx import ModelProto, helper, numpy_helper

import onnx_ops
from benchmarks.report import row, table, times
from benchmarks.work import Work, dense_keys, distinct_keys, lookups, repeated, rng
from onnx_ops.cli.timing import duration, seconds_per_call
from onnx_ops.graph.building.builder import HIGHEST, INT64, Builder
from onnx_ops.graph.editing.walking import ML_DOMAIN
from onnx_ops.runtime.models import DEFAULT_OPSET

_MILLION = 10**6
_ML_OPSET = 4

# Given a builder, the work and its inputs, it returns the outputs.
ByHand = Callable[..., list[Any]]


@dataclass
class _Case:
    title: str
    work: Work
    by_hand: dict[str, ByHand]


def _count_below(op: Builder, ordered: Any, x: Any, shape: tuple[int, ...]) -> tuple[Any, Any]:
    """Count the keys below each `x` by an unrolled binary search in rows of `shape`. Also return the padded rows."""
    steps = shape[-1].bit_length()
    padded = op.Concat(ordered, op.filled([*shape[:-1], 2**steps - shape[-1]], HIGHEST), axis=-1)
    positions = op.Cast(op.Less(op.Slice(padded, [2 ** (steps - 1) - 1], [2 ** (steps - 1)], [-1]), x), to=INT64)
    for level in range(steps - 1, 0, -1):
        keys = op.Slice(padded, [2 ** (level - 1) - 1], [2**steps], [-1], [2**level])
        positions = op.Add(
            op.Add(positions, positions), op.Cast(op.Less(op.GatherElements(keys, positions, axis=-1), x), to=INT64)
        )
    return positions, padded


def _sort(op: Builder, work: Work, x: Any) -> list[Any]:
    return list(op.node("TopK", x, [work.inputs[-1].shape[-1]], largest=0, outputs=2))


def _search(op: Builder, work: Work, ordered: Any, x: Any) -> list[Any]:
    return [_count_below(op, ordered, x, work.inputs[0].shape)[0]]


def _sort_and_search(op: Builder, work: Work, x: Any, y: Any) -> list[Any]:
    ordered, order = _sort(op, work, y)
    positions, padded = _count_below(op, ordered, x, work.inputs[1].shape)
    found = op.Equal(op.GatherElements(padded, positions, axis=-1), x)
    if work.op == "IndexOf":
        return [op.Where(found, op.GatherElements(op.Concat(order, [-1], axis=0), positions), -1)]
    return [op.Compress(x, op.Not(found)) if work.op == "ListDiff" else found]


def _label_encoder(op: Builder, work: Work, x: Any, _: Any) -> list[Any]:
    keys = work.inputs[1].tolist()
    name = {"i": "keys_int64s", "f": "keys_floats", "O": "keys_strings"}[work.inputs[1].dtype.kind]
    positions = op.LabelEncoder(x, values_int64s=list(range(len(keys))), domain=ML_DOMAIN, **{name: keys})
    return [positions if work.op == "IndexOf" else op.Greater(positions, -1)]


def _comparisons(op: Builder, work: Work, x: Any, y: Any) -> list[Any]:
    columns = (op.Slice(y, [position], [position + 1], [-1]) for position in range(work.inputs[1].shape[-1]))
    return [reduce(op.Or, (op.Equal(x, column) for column in columns))]


def _count_of_comparisons(op: Builder, work: Work, ordered: Any, x: Any) -> list[Any]:
    """Count the edges below each `x` in int8, which is right for fewer than 128 edges."""
    edges = (op.Gather(ordered, position) for position in range(work.inputs[0].size))
    return [op.Cast(reduce(op.Add, (op.Cast(op.Less(edge, x), to=ir.DataType.INT8) for edge in edges)), to=INT64)]


def _unique(op: Builder, work: Work, x: Any) -> list[Any]:
    outputs = op.node("Unique", x, outputs=4, **work.attributes)
    return [outputs[index] for index in work.outputs]


def _neighbours(op: Builder, work: Work, x: Any) -> list[Any]:
    ordered = _sort(op, work, x)[0]
    repeats = op.Equal(op.Slice(ordered, [1], [HIGHEST]), op.Slice(ordered, [0], [-1]))
    if work.op == "Unique":
        return [op.Compress(ordered, op.Concat([True], op.Not(repeats), axis=0))]
    return [op.Equal(op.Size(op.NonZero(repeats)), 0)]


def _scatter(op: Builder, work: Work, x: Any) -> list[Any]:
    shape = list(work.inputs[0].shape)
    return [op.ScatterElements(x, x, op.Expand(op.Range(0, shape[-1], 1), shape), axis=-1)]


def _products(op: Builder, work: Work, x: Any) -> list[Any]:
    """Compute HashCode by matrix products, for an input whose size is a power of 32."""
    first, *powers = np.array([31**exponent % 2**64 for exponent in range(32, -1, -1)], np.uint64).view(np.int64)
    for _ in range(work.inputs[0].size.bit_length() // 5):
        x = op.Add(op.MatMul(op.Reshape(x, [-1, 32]), [[int(power)] for power in powers]), int(first))
    return [op.Gather(op.flat(x), 0)]


def _top_k(op: Builder, work: Work, x: Any, k: Any) -> list[Any]:
    return list(op.node("TopK", x, k, outputs=2))


def _scatter_rows(op: Builder, work: Work, data: Any, ids: Any, _: Any, indices: Any = None) -> list[Any]:
    """Pool by one ScatterElements into a vector, which is several times as fast as one into a matrix."""
    shape = [work.inputs[2].item(), *work.inputs[0].shape[1:]]
    width, reduction = math.prod(shape[1:]), work.attributes.get("reduction", "add")
    rows = op.Gather(data, indices) if indices else data
    targets = op.flat(op.Add(op.column(op.Mul(ids, width)), list(range(width)))) if width > 1 else ids
    start = op.filled([math.prod(shape)], np.float32(0 if reduction == "add" else -np.inf))
    return [op.Reshape(op.ScatterElements(start, targets, op.flat(rows), reduction=reduction), shape)]


def _equal_bags(op: Builder, work: Work, data: Any, _ids: Any, _count: Any, indices: Any) -> list[Any]:
    """Sum bags that are consecutive and all of one size. CumSum adds in order, which ReduceSum need not."""
    bags = op.Gather(data, op.Reshape(indices, [work.inputs[2].item(), -1]))
    return [op.Gather(op.CumSum(bags, 1), -1, axis=1)]


def _selecting_cases() -> Iterator[_Case]:
    for rows, length, k in ((1, 150_000, 50), (32, 50_000, 50), (1, _MILLION, 1000), (16_384, 64, 8)):
        work = Work("TopK", [rng.standard_normal((rows, length), np.float32), np.array([k])], (0, 1), constant=1)
        yield _Case(f"`TopK`, {k:,} of {rows:,}x{length:,}", work, {"`TopK`": _top_k})


def _pooling_cases() -> Iterator[_Case]:
    def pooling(shape: tuple[int, ...], ids: Any, *indices: Any, **attributes: str) -> Work:
        inputs = [rng.standard_normal(shape, np.float32), ids, np.array([ids.max() + 1]), *indices]
        return Work("SegmentReduce", inputs, attributes=attributes, constant=2)

    def shuffled(rows: int, count: int) -> Any:
        return rng.permutation(np.concatenate([np.arange(count), rng.integers(count, size=rows - count)]))

    scatter: dict[str, ByHand] = {"`ScatterElements`": _scatter_rows}
    yield _Case("`SegmentReduce`, 1M scalars into 100k", pooling((_MILLION,), shuffled(_MILLION, 100_000)), scatter)
    ids = shuffled(200_000, 20_000)
    yield _Case("`SegmentReduce`, 200k rows of 64 into 20k", pooling((200_000, 64), ids), scatter)
    yield _Case("the same, maximum", pooling((200_000, 64), ids, reduction="max"), scatter)
    edges = pooling((50_000, 64), shuffled(500_000, 50_000), rng.integers(50_000, size=500_000))
    yield _Case("`SegmentReduce`, 500k edges over 50k nodes of 64", edges, scatter)
    bags = pooling((500_000, 64), np.arange(4096).repeat(50), rng.integers(500_000, size=4096 * 50))
    yield _Case("`SegmentReduce`, 4,096 bags of 50 from 500k x 64", bags, scatter | {"`Gather`, `CumSum`": _equal_bags})


def _cases() -> Iterator[_Case]:
    search = {"`TopK`, binary search": _sort_and_search}
    for name in ("IsIn", "ListDiff", "IndexOf"):
        yield _Case(f"`{name}`, 200k in 20k", lookups(name, 200_000, 20_000), search)
    encoder = {"`LabelEncoder`": _label_encoder}
    for name, dtype in (("IsIn", "int64"), ("IndexOf", "int64"), ("IndexOf", "float32"), ("IndexOf", "object")):
        work = replace(lookups(name, _MILLION, 100_000, dtype=dtype), constant=1)
        yield _Case(f"`{name}`, 1M in 100k constant {dtype.replace('object', 'strings')}", work, encoder)
    work = replace(lookups("IsIn", _MILLION, 8), constant=1)
    yield _Case("`IsIn`, 1M in 8 constants", work, encoder | {"`Equal`, `Or`": _comparisons})
    for rows, length, members in ((64, 10_000, 500), (4096, 100, 20)):
        work = Work("IsInRow", [rng.integers(10 * members, size=(rows, each)) for each in (length, members)])
        yield _Case(f"`IsInRow`, {rows}x{length:,} in {members}", work, search | {"`Equal`, `Or`": _comparisons})
    for edges in (100, 100_000):
        work = Work("SearchSorted", [np.sort(distinct_keys(edges)), distinct_keys(_MILLION)])
        yield _Case(f"`SearchSorted`, 1M in {edges:,}", work, {"binary search": _search})
    for edges in (8, 30, 70):
        work = Work("SearchSorted", [np.sort(distinct_keys(edges, "float32")), distinct_keys(_MILLION, "float32")])
        counting = {"`Less`, `Add`": _count_of_comparisons}
        yield _Case(f"`SearchSorted`, 1M float32 in {edges} constants", replace(work, constant=0), counting)
    for dtype in ("int64", "float32", "float64"):
        yield _Case(f"`Sort`, 1M {dtype}", Work("Sort", [distinct_keys(_MILLION, dtype)], (0, 1)), {"`TopK`": _sort})
    yield _Case(
        "`Sort`, 256x196 float32", Work("Sort", [rng.random((256, 196), np.float32)], (0, 1)), {"`TopK`": _sort}
    )
    sorting, unique = {"`TopK`, neighbours": _neighbours}, {"`Unique`": _unique}
    for distinct in (100, 100_000):
        x = repeated(200_000, distinct)
        yield _Case(f"`Unique`, 200k of {distinct:,}", Work("Unique", [x]), sorting | unique)
        yield _Case("the same, first-seen with inverse", Work("Unique", [x], (0, 2), {"sorted": 0}), unique)
    yield _Case("`MultiUnique`, 200k", Work("MultiUnique", [distinct_keys(200_000)]), sorting)
    scatter = {"`ScatterElements`": _scatter}
    yield _Case("`InvertPermutation`, 1M", Work("InvertPermutation", [dense_keys(_MILLION)]), scatter)
    lanes = Work("InvertPermutation", [rng.random((4096, 196)).argsort()], attributes={"axis": -1})
    yield _Case("`InvertPermutation`, 4096x196", lanes, scatter)
    yield _Case("`HashCode`, 1M int64", Work("HashCode", [distinct_keys(2**20)]), {"`MatMul`": _products})
    yield from _selecting_cases()
    yield from _pooling_cases()


def _named_inputs(work: Work) -> dict[str, Any]:
    return {f"in{index}": x for index, x in enumerate(work.inputs)}


def _model_by_hand(work: Work, build: ByHand) -> ModelProto:
    op = Builder(DEFAULT_OPSET)
    inputs = [ir.val(name, ir.DataType.from_numpy(x.dtype), x.shape) for name, x in _named_inputs(work).items()]
    graph = ir.serde.serialize_graph(ir.Graph(inputs, build(op, work, *inputs), nodes=op.nodes, name="by_hand"))
    if work.constant is not None:
        name = graph.input.pop(work.constant).name
        graph.initializer.append(numpy_helper.from_array(work.inputs[work.constant], name))
    return onnx_ops.make_model(graph, opset_imports=[helper.make_opsetid(ML_DOMAIN, _ML_OPSET)])


def _model_with_sizes(work: Work) -> ModelProto:
    model, inputs = work.model(), _named_inputs(work)
    for value in model.graph.input:
        for dimension, length in zip(value.type.tensor_type.shape.dim, inputs[value.name].shape, strict=True):
            dimension.dim_value = length
    return model


def _seconds_without_library(model: ModelProto, work: Work, expected: list[Any]) -> float:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    run = partial(session.run, None, {port.name: _named_inputs(work)[port.name] for port in session.get_inputs()})
    for found, wanted in zip(run(), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)
    return seconds_per_call(run)


def lowered() -> None:
    table("Without the library", "Work", "Kernel", "`lower`", "Fallback", "By hand", "Its ops", "`lower` over by hand")
    for case in _cases():
        model = _model_with_sizes(case.work)
        kernel = case.work.runner(model)
        seconds = partial(_seconds_without_library, work=case.work, expected=kernel())
        ours = [seconds_per_call(kernel), seconds(onnx_ops.lower(model)), seconds(onnx_ops.with_fallback(model))]
        best, name = min((seconds(_model_by_hand(case.work, build)), name) for name, build in case.by_hand.items())
        row(case.title, *map(duration, (*ours, best)), name, times(ours[1] / best))
