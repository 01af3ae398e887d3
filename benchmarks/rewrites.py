"""Times `optimize` and `lower` on graphs that are large in one way, to show that the time is linear in the size."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from onnx import ModelProto, parser

import onnx_ops
from benchmarks.report import count, row, table, times
from onnx_ops.cli.timing import duration

_SIZES = (1000, 10_000)
_IMPORTS = f'opset_import: ["": 20, "ai.onnx.ml": 2, "local": 1, "{onnx_ops.DOMAIN}": 1]'
_HASH_CODE = f"{onnx_ops.DOMAIN}.HashCode"
_INVERT = f"{onnx_ops.DOMAIN}.InvertPermutation"


@dataclass(frozen=True)
class LargeGraph:
    title: str
    rewrite: Callable[[ModelProto], ModelProto]
    build: Callable[[int], ModelProto]
    makes: str | None = None  # The op of ours that `optimize` must make of it.


def _model(outputs: str, body: str, functions: Iterable[str] = ()) -> ModelProto:
    signature = f"(int64[N] x0, int64[N] y0) => ({outputs}) <int64[1] last = {{-1}}>"
    return parser.parse_model(f"<ir_version: 10, {_IMPORTS}> main {signature} {{ {body} }} {' '.join(functions)}")


def _repeated(text: str, size: int, separator: str = " ") -> str:
    return separator.join(text.format(i=index, next=index + 1) for index in range(size))


def _function(index: int, body: str) -> str:
    return f'<domain: "local", {_IMPORTS}> F{index} (a) => (b) {{ {body} }}'


def _lattice(size: int) -> ModelProto:
    steps = _repeated("x{next} = Add(x{i}, y{i}) y{next} = Sub(x{i}, y{i})", size)
    return _model("bool[N] out", f"{steps} out = Greater(x{size}, y{size})")


def _long_sum(size: int) -> ModelProto:
    steps = _repeated("x{next} = Abs(x{i}) n{i} = Size(x{next}) s{next} = Add(s{i}, n{i})", size)
    return _model("bool out", f"s0 = Size(y0) {steps} out = Greater(s{size}, s0)")


def _reshapes(size: int) -> ModelProto:
    steps = _repeated("x{next} = Reshape(x{i}, last)", size)
    return _model("bool out", f"{steps} u = Unique(x{size}) d = Size(u) n = Size(x0) out = Equal(d, n)")


def _negated_masks(size: int) -> ModelProto:
    steps = _repeated("m{next} = Not(m{i}) k{i} = Compress(x0, m{next})", size)
    joined = _repeated("k{i}", size, ", ")
    return _model("int64[?] out", f"m0 = {onnx_ops.DOMAIN}.IsIn(x0, y0) {steps} out = Concat <axis = 0> ({joined})")


def _negated_orders(size: int) -> ModelProto:
    steps = _repeated("p{next} = Neg(p{i}) v{i}, r{i} = TopK <largest = 0> (p{next}, k)", size)
    joined = _repeated("r{i}", size, ", ")
    return _model("int64[?] out", f"k = Shape(x0) v, p0 = TopK(x0, k) {steps} out = Concat <axis = 0> ({joined})")


def _scatters(size: int) -> ModelProto:
    start = "k = Shape(x0) v, p0 = TopK(x0, k) n = Size(x0) zero = Constant <value_int = 0> ()"
    positions = "one = Constant <value_int = 1> () r = Range(zero, n, one)"
    steps = _repeated("p{next} = ScatterElements(p{i}, p{i}, r)", size)
    return _model(f"int64[?] p{size}", f"{start} {positions} {steps}")


def _row_lookups(size: int) -> ModelProto:
    rows = "c = Unsqueeze(x0, last) s = Unsqueeze(y0, last) t = Unsqueeze(s, last) d = Sub(t, x0) e = Equal(c, d)"
    steps = _repeated("m{i} = ReduceMax(e, last)", size)
    return _model(_repeated("bool[N, N, 1] m{i}", size, ", "), f"{rows} {steps}")


def _counts(size: int) -> ModelProto:
    bounds = f"b = Constant <value_ints = {list(range(size))}> () c = Unsqueeze(x0, last)"
    steps = _repeated("n{i} = ReduceSum(f, last)", size)
    return _model(_repeated("int64[N, 1] n{i}", size, ", "), f"{bounds} e = Less(c, b) f = Cast <to = 7> (e) {steps}")


def _encoder(size: int) -> ModelProto:
    keys = list(range(100 * size))
    many = "n = Constant <value_ints = [4096, 4]> () x = Expand(x0, n)"
    table = f"keys_int64s = {keys}, values_int64s = {keys[::-1]}"
    return _model("int64[?, ?] out", f"{many} out = ai.onnx.ml.LabelEncoder <{table}> (x)")


def _masks(size: int) -> ModelProto:
    start = "c = Unsqueeze(x0, last) e = Equal(c, y0) m0 = Less(x0, y0)"
    step = "m{next} = And(m{i}, m{i}) a{i} = And(e, m{next}) f{i} = Cast <to = 7> (a{i}) n{i} = ReduceSum(f{i}, last)"
    return _model(_repeated("int64[N, 1] n{i}", size, ", "), f"{start} {_repeated(step, size)}")


def _columns(size: int) -> ModelProto:
    encoders = _repeated(f"h{{i}} = ai.onnx.ml.OneHotEncoder <cats_int64s = {list(range(100))}> (x0)", size)
    joined = f"h = Concat <axis = 1> ({_repeated('h{i}', size, ', ')})"
    return _model(
        "float[N, 1] out",
        f"{encoders} {joined} out = ai.onnx.ml.LinearRegressor <coefficients = {[0.5] * 100 * size}> (h)",
    )


def optimize_and_report(model: ModelProto) -> ModelProto:
    return onnx_ops.optimize(model, report=[].append)


def _sorts(size: int) -> ModelProto:
    steps = _repeated("x{next}, p{i} = TopK(x{i}, k)", size)
    return _model(f"int64[N] x{size}", f"k = Shape(x0) {steps}")


def _outputs(op: str) -> Callable[[int], ModelProto]:
    return lambda size: _model(_repeated("int64[?] u{i}", size, ", "), _repeated(f"u{{i}} = {op}(x0)", size))


def _functions(step: str) -> Callable[[int], ModelProto]:
    return lambda size: _model(
        f"int64[?] x{size}",
        _repeated("x{next} = local.F{i}(x{i})", size),
        (_function(index, f"c = {step}(a) b = Cast <to = 7> (c)") for index in range(size)),
    )


def _nested_functions(op: str) -> Callable[[int], ModelProto]:
    def build(size: int) -> ModelProto:
        callers = (_function(index, f"b = local.F{index + 1}(a)") for index in range(size))
        return _model("int64[?] out", "out = local.F0(x0)", [*callers, _function(size, f"b = {op}(a)")])

    return build


def _chain_of_ours(size: int) -> ModelProto:
    steps = _repeated(f"x{{next}} = {_INVERT} <axis = 0> (x{{i}})", size)
    return _model("int64 out", f"{steps} out = {_HASH_CODE}(x{size})")


LARGE_GRAPHS = (
    LargeGraph("rungs of an `Add` and `Sub` lattice", onnx_ops.optimize, _lattice),
    LargeGraph("terms in a sum of lengths", onnx_ops.optimize, _long_sum),
    LargeGraph("reshapes in a row", onnx_ops.optimize, _reshapes, "MultiUnique"),
    LargeGraph("selections along a chain of `Not`", onnx_ops.optimize, _negated_masks, "ListDiff"),
    LargeGraph("argsorts along a chain of `Neg`", onnx_ops.optimize, _negated_orders, "InvertPermutation"),
    LargeGraph("scatters in a row", onnx_ops.optimize, _scatters, "InvertPermutation"),
    LargeGraph("sorts in a row", onnx_ops.optimize, _sorts, "Sort"),
    LargeGraph("reductions of one comparison of rows", onnx_ops.optimize, _row_lookups, "IsInRow"),
    LargeGraph("counts, all against as many bounds", onnx_ops.optimize, _counts, "SearchSorted"),
    LargeGraph("counts along a chain of masks", optimize_and_report, _masks, "SegmentReduce"),
    LargeGraph("encoded columns of a linear model", optimize_and_report, _columns),
    LargeGraph("hundreds of keys in a `LabelEncoder`", onnx_ops.optimize, _encoder, "IndexOf"),
    LargeGraph("replaced outputs", onnx_ops.optimize, _outputs("Unique"), "Unique"),
    LargeGraph("functions", onnx_ops.optimize, _functions("Unique"), "Unique"),
    LargeGraph("nested functions", onnx_ops.optimize, _nested_functions("Unique"), "Unique"),
    LargeGraph("nodes in a row", onnx_ops.lower, _chain_of_ours),
    LargeGraph("replaced outputs", onnx_ops.lower, _outputs(f"{_INVERT} <axis = 0>")),
    LargeGraph("functions", onnx_ops.lower, _functions(f"{_INVERT} <axis = 0>")),
    LargeGraph("nested functions", onnx_ops.lower, _nested_functions(f"{_INVERT} <axis = 0>")),
)


def _seconds(graph: LargeGraph, size: int) -> float:
    """Return the CPU time of one rewrite, which is long enough to need no repeats."""
    model = graph.build(size)
    started = time.process_time()
    graph.rewrite(model)
    return time.process_time() - started


def rewrites() -> None:
    table("Rewriting large graphs", "Function", "Number of", *map(count, _SIZES), "Ratio")
    for graph in LARGE_GRAPHS:
        _seconds(graph, 1)
        small, large = (_seconds(graph, size) for size in _SIZES)
        row(f"`{graph.rewrite.__name__}`", graph.title, duration(small), duration(large), times(large / small))
