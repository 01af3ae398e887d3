"""Seeded graphs that are what a rule looks for, or differ from it in a way that matters."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, parser

from tests.support import TOPK_IS_SOUND

_TYPES = {"int64": np.int64, "int32": np.int32, "float": np.float32, "float16": np.float16}
_LENGTH = 6


@dataclass
class Case:
    text: str
    model: onnx.ModelProto
    feeds: list[dict[str, np.ndarray]]


class Writer:
    """Writes nodes in onnx's text form. Each method returns the name of what it computed."""

    def __init__(self, rng):
        self.rng = rng
        self.opset = self.pick(11, 12, 13, 15, 18, 20)
        self.type = self.pick("int64", "int64", "float", "float", "int32", "float16")
        self.lines = []
        self.takes_nan = TOPK_IS_SOUND
        self.defaults = {}  # For each initializer that a feed can override: its default, and the override.

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def rarely(self):
        return self.rng.random() < 0.15

    def node(self, op, *inputs, outputs=1, **attributes):
        names = [f"v{len(self.lines)}_{index}" for index in range(outputs)]
        settings = ", ".join(f"{name} = {value}" for name, value in attributes.items())
        self.lines.append(f"{', '.join(names)} = {op} {settings and f'<{settings}>'} ({', '.join(inputs)})")
        return names[-1]

    def integers(self, *values, override=None):
        if override is not None and self.rng.random() < 0.4:
            name = f"setting{len(self.defaults)}"
            self.defaults[name] = values, override
            return name
        return self.node("Constant", value=f"int64[{len(values)}] {{{', '.join(map(str, values))}}}")

    def along(self, op, x, axes, inputs_from=13, **attributes):
        if self.opset >= inputs_from:
            return self.node(op, x, self.integers(*axes), **attributes)
        return self.node(op, x, axes=axes, **attributes)

    def with_axes(self, op, x, axis, inputs_from=13, **attributes):
        return self.along(op, x, [axis], inputs_from, **attributes)

    def cast(self, x, type_name):
        return self.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(_TYPES.get(type_name, type_name))))

    def disguised(self, x, type_name):
        """Pass the vector through a few steps, most of which leave it as it is."""
        for _ in range(self.pick(0, 0, 1, 2)):
            match self.pick("same", "same", "column", "cast", "shuffle", "narrow"):
                case "same":
                    x = self.node("Identity", x)
                case "cast":
                    x = self.cast(x, type_name)
                case "narrow":
                    x = self.cast(self.cast(x, self.pick("int8", "bool", "int32")), type_name)
                case step:
                    shape = self.integers(2, -1) if step == "shuffle" else self.integers(1, -1, override=(2, -1))
                    turned = self.node("Transpose", self.node("Reshape", x, shape))
                    x = self.node("Reshape", turned, self.integers(-1))
        return x

    def source(self):
        if self.rng.random() < 0.25:
            return self.node("Add", "x", "z")
        if self.rarely():
            return self.node("Slice", "x", self.integers(0), self.integers(_LENGTH, override=(4,)))
        return self.disguised("x", self.type)

    def mask(self, x):
        column = self.pick(self.with_axes, None)
        if column:
            probes = self.with_axes("Unsqueeze", x, 1)
        else:
            probes = self.node("Reshape", x, self.integers(-1, 1, override=(-1, 2)))
        equal = self.node("Equal", *self.pick((probes, "y"), ("y", probes)))
        flags = self.cast(self.node("Not", equal) if self.rarely() else equal, self.pick("int32", "float"))
        op = self.pick("ReduceMax", "ReduceMax", "ReduceSum", "ReduceMin")
        reduced = self.with_axes(op, flags, 0 if self.rarely() else 1, 13 if op == "ReduceSum" else 18, keepdims=0)
        return self.disguised(self.cast(reduced, "bool"), "bool")

    def membership(self):
        return self.mask(self.source())

    def selection(self):
        x = self.source()
        mask = self.mask(x)
        for _ in range(self.pick(1, 1, 1, 0, 2, 3)):
            mask = self.node("Not", mask)
        x = "z" if self.rarely() else self.disguised(x, self.type)
        if self.pick(True, False):
            return self.node("Compress", x, mask)
        positions = self.node("Reshape", self.node("NonZero", mask), self.integers(-1))
        return self.node("Gather", x, self.disguised(positions, "int64"))

    def ranks(self):
        x = self.cast(self.source(), "float")
        count = self.pick(self.node("Shape", x), self.node("Shape", x), self.integers(_LENGTH, override=(4,)))
        order = self.disguised(self.node("TopK", x, count, outputs=2), "int64")
        order = self.cast(self.node("Neg", order) if self.rarely() else order, self.pick("int64", "int64", "float"))
        return self.node("TopK", order, count, outputs=2, largest=self.pick(0, 1))

    def matrix(self, x):
        return self.node("Reshape", x, self.integers(*self.pick((2, 3), (2, -1), (-1, 3), (1, -1)), override=(3, 2)))

    def row_membership(self):
        x, members = self.matrix(self.source()), self.matrix(self.disguised("z", self.type))
        axes = self.pick((2, 1), (2, 1), (2, 1), (1, 2), (2, 0), (0, 1))
        pair = [self.with_axes("Unsqueeze", each, axis) for each, axis in zip((x, members), axes, strict=True)]
        if self.rarely():
            pair[0] = self.node("Expand", pair[0], self.integers(1, 1, 3))
        flags = self.cast(self.node("Equal", *pair[:: self.pick(1, -1)]), "int32")
        keeps = self.pick(0, 1)
        counts = self.with_axes("ReduceSum", flags, self.pick(axes[0], axes[0], axes[1]), keepdims=keeps)
        bound = self.node("Constant", value=f"int32 {{{self.pick(0, 0, 1)}}}")
        return self.node(self.pick("Greater", "Equal", "Less"), *(counts, bound)[:: self.pick(1, 1, -1)])

    def count_of_comparisons(self):
        bounds = self.pick((0, 2, 2, 5), (0, 2, 2, 5), (-1, 1, 3, 200), (0, 3, 2, 5), (5, 3, 2, 0))
        if self.type == "int64":
            bounds = self.integers(*bounds, override=(3, 0, 7, 1))
        elif self.type != "float16":
            bounds = self.node("Constant", value=f"{self.type}[4] {{{', '.join(map(str, bounds))}}}")
        else:
            bounds = "y"
        pair = self.with_axes("Unsqueeze", self.source(), 1), self.disguised(bounds, self.type)
        op = self.pick("Less", "Greater", *("LessOrEqual", "GreaterOrEqual") * (self.opset >= 12))
        flags = self.node(op, *pair[:: self.pick(1, -1)])
        flags = self.cast(self.pick(flags, self.node("Not", flags)), self.pick("int64", "int32", "float"))
        return self.with_axes("ReduceSum", flags, 0 if self.rarely() else 1, keepdims=self.pick(0, 1))

    def top_k(self, x, axis):
        """Write a TopK, and return the names of its values and its indices."""
        count = self.node("Gather", self.node("Shape", x), self.integers(0 if self.rarely() else axis))
        count = self.integers(self.pick(_LENGTH, 2), override=(4,)) if self.rarely() else count
        indices = self.node("TopK", x, count, outputs=2, axis=axis, largest=self.pick(0, 1))
        return indices.removesuffix("1") + "0", indices

    def sorting(self):
        x = self.source()
        return self.pick(*self.top_k(*self.pick((x, 0), (x, -1), (self.matrix(x), 1), (self.matrix(x), 0))))

    def scattering(self):
        x, is_matrix = self.source(), self.pick(True, False)
        order = self.top_k(self.matrix(x) if is_matrix else x, -1)[1]
        shape = self.node("Shape", order)
        first, step = (self.node("Constant", value=f"int64 {{{each}}}") for each in self.pick(*[(0, 1)] * 5, (1, 1)))
        length = self.with_axes("Squeeze", self.node("Gather", shape, self.integers(-1)), 0)
        positions = self.node("Range", first, self.node("Add", length, first) if self.rarely() else length, step)
        zeros = self.node("Expand", first, self.integers(_LENGTH + 1) if self.rarely() else shape)
        if is_matrix:
            positions = self.with_axes("Unsqueeze", positions, self.pick(0, 0, 1))
            return self.node("ScatterElements", zeros, order, self.node("Expand", positions, shape), axis=1)
        order, positions = self.disguised(order, "int64"), self.disguised(positions, "int64")
        if self.pick(True, False):
            return self.node("ScatterElements", zeros, order, positions)
        return self.node("ScatterND", zeros, self.with_axes("Unsqueeze", order, 1), positions)

    def encoding(self):
        word, dtype = ("float", np.float32) if self.type.startswith("float") else ("int64", np.int64)
        x = self.node("Concat", self.cast(self.source(), dtype), self.cast("y", dtype), axis=0)
        keys = self.rng.permutation(1100)[:1000].astype(dtype)
        keys[0] = keys[self.pick(0, 0, 0, 1)]
        values = np.arange(1000) * self.pick(1, -2)
        table = {f"keys_{word}s": keys.tolist(), "values_int64s": values.tolist(), "default_int64": self.pick(-1, 7)}
        return self.node("ai.onnx.ml.LabelEncoder", self.pick(x, self.matrix(x)), **table)

    def distinct(self):
        self.takes_nan = False  # ONNX Runtime's own Unique is wrong on NaN.
        return self.node("Abs", self.node("Unique", self.source(), sorted=self.pick(0, 1)))

    def all_distinct(self):
        self.takes_nan = False
        x = self.node("Concat", self.source(), "y", axis=0) if self.pick(True, False) else self.source()
        counts = [self.node("Size", self.node("Unique", x)), self.node("Size", self.pick(x, x, x, "x"))]
        if self.rarely():
            # The larger of the two wraps around.
            nearly_all = self.node("Constant", value=f"int32 {{{2**31 - _LENGTH}}}")
            counts = [self.node("Add", self.cast(each, "int32"), nearly_all) for each in counts]
        return self.node(self.pick("Equal", "Less", "Greater"), *counts[:: self.pick(1, -1)])


_KINDS = (
    Writer.membership,
    Writer.row_membership,
    Writer.selection,
    Writer.count_of_comparisons,
    Writer.sorting,
    Writer.ranks,
    Writer.scattering,
    Writer.encoding,
    Writer.distinct,
    Writer.all_distinct,
)


def _placed(writer, result, inputs):
    """Return the main graph's nodes and the model's functions, with the writer's nodes somewhere among them."""
    lines = [*writer.lines, f"wide = Cast <to = 11> ({result})"]
    split = writer.rng.integers(len(lines))
    match writer.pick("main", "loop", "branch"):
        case "main":
            body = " ".join([*lines, "out = Identity(wide)"])
        case "loop":
            # From the split on, x is the loop's own.
            state = f"(int64 i, bool going, {writer.type}[{_LENGTH}] x) => (bool more, {writer.type}[?] again, wide)"
            inner = " ".join([*lines[split:], "more = Identity(going) again = Neg(x)"])
            start = "rounds = Constant <value = int64 {1}> () yes = Constant <value = bool {1}> ()"
            body = f"{' '.join(lines[:split])} {start} end, out = Loop(rounds, yes, z) <body = b {state} {{ {inner} }}>"
        case _:
            inner = " ".join(lines[split:])
            branches = f"then_branch = a () => (wide) {{ {inner} }}, else_branch = b () => (wide) {{ {inner} }}"
            body = f"{' '.join(lines[:split])} out = If (flag) <{branches}>"
    if writer.pick(True, False, False):
        # The arguments have the names of other parameters.
        arguments = ["z", "y", "x", *inputs[3:]]
        header = f'<domain: "local", opset_import: ["": {writer.opset}, "ai.onnx.ml": 2]>'
        return (
            f"got = local.F({', '.join(arguments)}) out = Identity(got)",
            f"{header} F ({', '.join(inputs)}) => (out) {{ {body} }}",
        )
    return body, ""


def _feeds(writer):
    def draw(size):
        values = writer.rng.integers(writer.pick(4, 9, 300), size=size)
        if writer.type == "float16":  # Sums of these need rounding.
            values += 2040 * writer.rng.integers(2, size=size)
        values = values.astype(_TYPES[writer.type])
        if values.dtype.kind == "f" and writer.takes_nan and writer.pick(True, False):
            values[writer.rng.integers(size, size=2)] = np.nan, -0.0
        return values

    overrides = {name: np.array(other) for name, (_, other) in writer.defaults.items() if writer.pick(True, False)}
    return {
        "x": draw(_LENGTH),
        "y": draw(2),
        "z": draw(_LENGTH),
        "flag": np.array(writer.pick(True, False)),
    } | overrides


def near_miss(seed):
    """Return a case, which ONNX Runtime may still refuse, for want of a kernel or on some of the feeds."""
    writer = Writer(np.random.default_rng(seed))
    result = _KINDS[seed % len(_KINDS)](writer)
    body, functions = _placed(writer, result, ["x", "y", "z", "flag", *writer.defaults])
    length = writer.pick(_LENGTH, "N")
    inputs = [f"{writer.type}[{length}] x", f"{writer.type}[M] y", f"{writer.type}[{length}] z", "bool flag"]
    inputs += [
        f"int64[{len(values)}] {name} = {{{', '.join(map(str, values))}}}"
        for name, (values, _) in writer.defaults.items()
    ]
    header = f'<ir_version: 9, opset_import: ["": {writer.opset}, "ai.onnx.ml": 2, "local": 1]>'
    text = f"{header} main ({', '.join(inputs)}) => (double[] out) {{ {body} }} {functions}"
    model = parser.parse_model(text)
    if writer.pick(True, False):
        model = onnx.shape_inference.infer_shapes(model)  # It declares shapes that hold only for the defaults.
    return Case(text, model, [_feeds(writer) for _ in range(6)])
