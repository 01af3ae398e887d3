"""Times what each rule of `optimize` makes against what it replaces, from a batch of one up."""

import json
import timeit
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from onnx import ModelProto, helper, numpy_helper, parser

import onnx_ops
from benchmarks.report import progress, row, table, times
from benchmarks.timing import ratio_by_turns

_BATCHES = (1, 4, 32, 256)
_LENGTHS = {"L": 200, "M": 2000}  # The dynamic lengths other than the batch, B.
_SECONDS = 0.5
_RNG = np.random.default_rng(0)
_KEYS = _RNG.permutation(20_000)[:2000]
_WORDS = json.dumps([f"word {key}" for key in _KEYS])
_CONSTANTS = {
    "none": np.int32(0),
    **{"first": [0], "second": [1], "last": [-1], "zero": 0, "one": 1, "minus": -1, "ten": [10], "items": 4000},
    **{"keys": _KEYS, "depth": 2000, "flags": np.float32([0, 1]), "columns": [-1, 6000], "lowest": np.float32("-inf")},
    **{"bounds": np.linspace(-3, 3, 255, dtype=np.float32), "ones": np.float32([1]), "zeros": np.float32([0])},
    "table": _RNG.normal(size=(2000, 16)).astype(np.float32),
    "wide": _RNG.normal(size=(2000, 128)).astype(np.float32),
}
_PAIRS = "c = Unsqueeze(x, last) e = {}(c, {}) f = Cast<to = 6>(e)"
_ROWS = "c = Unsqueeze(x, last) d = Unsqueeze({}, second) e = Equal(c, d)"
_ANY = "f = Cast<to = 6>({}) r = ReduceMax<keepdims = 0>(f, last) out = Cast<to = 9>(r)"
_SUM, _FIRST = "out = ReduceSum<keepdims = 0>(f, last)", "out = ArgMax<axis = -1, keepdims = 0>(f)"
_ENCODER = f"ai.onnx.ml.OneHotEncoder<cats_int64s = {_KEYS.tolist()}>"
_MASKED = """r = Range(zero, items, one) d = Unsqueeze(seen, last) e = Equal(d, r) f = Cast<to = 6>(e)
    m = ReduceMax<keepdims = 0>(f, second) b = Cast<to = 9>(m) w = Where(b, lowest, x)"""


@dataclass(frozen=True)
class _Case:
    title: str
    inputs: str
    body: str
    # By the input's name: what its integers are below, or "sorted".
    data: Mapping[str, Any] = field(default_factory=dict)

    def model(self, batch: int | None) -> ModelProto:
        inputs = self.inputs if batch is None else self.inputs.replace("B", str(batch))
        imports = '<ir_version: 9, opset_import: ["": 20, "ai.onnx.ml": 3]>'
        model = parser.parse_model(f"{imports} rule ({inputs}) => (out) {{ {self.body} }}")
        read = {name for node in model.graph.node for name in node.input}.intersection(_CONSTANTS)
        model.graph.initializer.extend(numpy_helper.from_array(np.asarray(_CONSTANTS[name]), name) for name in read)
        return model

    def feeds(self, batch: int) -> dict[str, Any]:
        feeds = {}
        for value in self.model(batch).graph.input:
            tensor, rule = value.type.tensor_type, self.data.get(value.name, 2000)
            shape = [each.dim_value or _LENGTHS[each.dim_param] for each in tensor.shape.dim]
            dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            drawn = _RNG.normal(size=shape) if dtype.kind == "f" else _RNG.integers(rule, size=shape)
            feeds[value.name] = (np.sort(drawn) if rule == "sorted" else drawn).astype(dtype)
        return feeds


_IDS, _FLOATS, _SORTED = "int64[B] x, int64[M] y", "float[B] x, float[M] y", {"y": "sorted"}
_CASES = (
    _Case("any, B ids in 2k fed", _IDS, f"c = Unsqueeze(x, last) e = Equal(c, y) {_ANY.format('e')}"),
    _Case("the first match", _IDS, f"{_PAIRS.format('Equal', 'y')} {_FIRST}"),
    _Case("a count of matches", _IDS, f"{_PAIRS.format('Equal', 'y')} {_SUM}"),
    _Case("a count of 2k fed edges", _FLOATS, f"{_PAIRS.format('Greater', 'y')} {_SUM}", _SORTED),
    _Case("the same, out of order", _FLOATS, f"{_PAIRS.format('Greater', 'y')} {_SUM}"),
    _Case("the first fed edge that is greater", _FLOATS, f"{_PAIRS.format('Less', 'y')} {_FIRST}", _SORTED),
    _Case("a count of 255 constant edges", "float[B] x", f"{_PAIRS.format('Greater', 'bounds')} {_SUM}"),
    _Case(
        "skl2onnx's 256 bins",
        "float[B, 1] x",
        """e = Less(x, bounds) f = Cast<to = 1>(e) z = Mul(x, zeros) t = Add(z, ones) j = Concat<axis = 1>(f, t)
        out = ArgMax<axis = 1>(j)""",
    ),
    _Case("any, in B rows of 200", "int64[B, L] x, int64[B, L] y", f"{_ROWS.format('y')} {_ANY.format('e')}"),
    _Case(
        "the same, masked",
        "int64[B, L] x, int64[B, L] y, bool[B, L] mask",
        f"{_ROWS.format('y')} m = Unsqueeze(mask, second) a = And(e, m) {_ANY.format('a')}",
        {"mask": 2},
    ),
    _Case(
        "repeats in a row", "int64[B, L] x", f"{_ROWS.format('x')} t = Trilu<upper = 0>(e, minus) {_ANY.format('t')}"
    ),
    _Case(
        "a count of earlier repeats",
        "int64[B, L] x",
        f"{_ROWS.format('x')} t = Trilu<upper = 0>(e, minus) f = Cast<to = 6>(t) {_SUM}",
    ),
    _Case("`OneHot` of 2k, times weights", "int64[B] x", "h = OneHot(x, depth, flags) out = MatMul(h, table)"),
    _Case(
        "3 `OneHotEncoder`s of 2k, and a linear model",
        "int64[B, 1] x, int64[B, 1] y, int64[B, 1] z",
        f"""a = {_ENCODER}(x) b = {_ENCODER}(y) c = {_ENCODER}(z) j = Concat<axis = -1>(a, b, c) h = Reshape(j, columns)
        out = ai.onnx.ml.LinearRegressor<coefficients = {_RNG.normal(size=6000).round(2).tolist()}>(h)""",
    ),
    _Case(
        "`LabelEncoder`, B rows of 256",
        "int64[B, 256] x",
        f"out = ai.onnx.ml.LabelEncoder<keys_int64s = {_KEYS.tolist()}, values_int64s = {_KEYS.tolist()}>(x)",
    ),
    _Case(
        "`CategoryMapper`, B rows of 256",
        "int64[B, 256] x",
        f"out = ai.onnx.ml.CategoryMapper<cats_int64s = {_KEYS.tolist()}, cats_strings = {_WORDS}>(x)",
    ),
    _Case(
        "B ids less 2k fed",
        _IDS,
        """c = Unsqueeze(x, last) e = Equal(c, y) f = Cast<to = 6>(e) r = ReduceMax<keepdims = 0>(f, last)
        m = Equal(r, none) out = Compress(x, m)""",
    ),
    _Case("whether B ids are distinct", "int64[B] x", "u = Unique(x) n = Size(u) m = Size(x) out = Equal(n, m)"),
    _Case(
        "a sort of B rows of 2k, undone",
        "float[B, M] x",
        "k = Shape<start = 1>(x) v, p = TopK(x, k) s = CumSum(v, one) out = ScatterElements<axis = 1>(x, p, s)",
    ),
    _Case("`Unique` of B", "int64[B] x", "out = Unique(x)"),
    _Case("a sort of B rows of 8", "float[B, 8] x", "k = Shape<start = 1>(x) v, out = TopK(x, k)"),
    _Case("a sort of B rows of 200", "float[B, L] x", "k = Shape<start = 1>(x) v, out = TopK(x, k)"),
    _Case(
        "ranks in B rows of 200",
        "float[B, L] x",
        "k = Shape<start = 1>(x) v, p = TopK(x, k) w, out = TopK<largest = 0>(p, k)",
    ),
    _Case("the top 10 of B rows of 64", "float[B, 64] x", "v, out = TopK(x, ten)"),
    _Case("the top 10 of B rows of 2k", "float[B, M] x", "v, out = TopK(x, ten)"),
    _Case("a fill of 50 seen in 4k", "float[B, 4000] x, int64[B, 50] seen", f"{_MASKED} out = Identity(w)"),
    _Case("the same, and the top 10", "float[B, 4000] x, int64[B, 50] seen", f"{_MASKED} v, out = TopK(w, ten)"),
    _Case(
        "a scatter of B rows of 16",
        "float[200, 16] x, int64[B, 1] ids, float[B, 16] rows",
        's = Shape(rows) i = Expand(ids, s) out = ScatterElements<reduction = "add">(x, i, rows)',
        {"ids": 200},
    ),
    _Case(
        "a `ScatterND` of B rows of 16",
        "float[200, 16] x, int64[B, 1] ids, float[B, 16] rows",
        'out = ScatterND<reduction = "add">(x, ids, rows)',
        {"ids": 200},
    ),
    _Case("B bags of 20 rows of 16", "int64[B, 20] x", "g = Gather(table, x) out = ReduceSum<keepdims = 0>(g, second)"),
    _Case("B bags of 200 rows of 128", "int64[B, L] x", "g = Gather(wide, x) out = ReduceSum<keepdims = 0>(g, second)"),
)


def _speed_up(model: ModelProto, feeds: Mapping[str, Any]) -> str:
    if (optimized := onnx_ops.optimize(model)) == model:
        return "left"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    runs = [partial(onnx_ops.create_session(each, options).run, None, feeds) for each in (model, optimized)]
    turns = min(2000, max(9, int(_SECONDS / timeit.timeit(runs[0], number=3))))
    return times(ratio_by_turns(*runs, turns=turns))


def rules() -> None:
    columns = [f"{kind} {batch}" for kind in ("B =", "fixed at") for batch in _BATCHES]
    table("Speed-up by each rule, on one thread", "In the model", *columns)
    for case in progress(_CASES):
        fixed = (_speed_up(case.model(batch), case.feeds(batch)) for batch in _BATCHES)
        row(case.title, *(_speed_up(case.model(None), case.feeds(batch)) for batch in _BATCHES), *fixed)
