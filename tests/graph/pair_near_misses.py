"""Seeded all-pairs graphs: a comparison or a one-hot matrix, then a few random steps, then a reduction or a product."""

import numpy as np
from onnx import helper, numpy_helper, parser

from tests.graph.near_misses import Case, Writer
from tests.support import RUNTIME_VERSION

_DTYPES = {"int64": np.int64, "int32": np.int32, "float": np.float32, "double": np.float64, "bool": np.bool_}
_FIXED = {"B": 2, "N": 5, "M": 5, "D": 3, "K": 2}


class PairWriter(Writer):
    """`axes` names those of the current tensor by letters: batch, probes (N), members (M) and features (D)."""

    def __init__(self, rng):
        super().__init__(rng)
        self.opset, self.type = self.pick(11, 13, 15, 18, 20), self.pick("int64", "int32", "float", "float", "double")
        self.is_fixed = {axis: self.pick(True, False, False) for axis in _FIXED}
        self.lengths = _FIXED | dict.fromkeys("BN", 1) if self.rarely() else _FIXED
        self.inputs, self.constants, self.same_as = {}, [], {}
        self.axes, self.kind = "", "bool"
        self.may_be_empty = RUNTIME_VERSION >= (1, 32)  # Earlier kernels may give garbage then, or end the process.
        self.stretching = 0.07  # The chance that one input has length 1 where the others don't.

    def draw(self, kind, shape, is_plain=False):
        values = self.rng.integers(-2, self.pick(1, 4), size=shape) if kind != "bool" else self.rng.random(shape) < 0.7
        values = np.array(np.sort(values) if len(shape) and self.pick(True, False, False) else values, _DTYPES[kind])
        if values.dtype.kind == "f" and not is_plain and self.pick(True, False):
            odd = self.rng.choice([np.nan, np.inf, -np.inf, -0.0], size=shape)
            values = np.where(self.rng.random(shape) < 0.2, odd, values).astype(values.dtype)
        return values

    def constant(self, values, kind=None):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, _DTYPES.get(kind)), name))
        return name

    def fed(self, kind, axes):
        name = f"in{len(self.inputs)}"
        self.inputs[name] = kind, axes
        return name

    def tensor(self, kind, axes):
        if all(self.is_fixed[axis] for axis in axes) and self.pick(True, False):
            return self.constant(self.draw(kind, [self.lengths[axis] for axis in axes], self.pick(True, True, False)))
        return self.fed(kind, axes)

    def placed(self, x, own, axes=None):
        """Give a tensor that has some of the axes, in their order, the rank of all."""
        missing = [place for place, axis in enumerate(axes or self.axes) if axis not in own]
        return self.along("Unsqueeze", x, missing) if missing else x

    def beside(self, kind, wanted):
        own = "".join(axis for axis in self.axes if axis in wanted)
        return self.placed(self.tensor(kind, own), own)

    def length(self, axis):
        x, axes = self.operands[axis]
        return self.node("Gather", self.node("Shape", x), self.constant(axes.index(axis)))

    def positions(self, axis):
        steps = self.node("Range", self.constant(0), self.length(axis), self.constant(1))
        return self.placed(steps, axis)

    def comparison(self):
        self.axes = self.pick("NM", "NM", "MN", "BNM", "BNM", "BMN", "NBM")
        own = [self.axes.replace("M", ""), self.axes.replace("N", "")]
        shared = self.pick(0, 1, 1, None, None, None)
        own = [each.replace("B", "") if side == shared else each for side, each in enumerate(own)]
        x = self.fed(self.type, own[0])
        if own[0].replace("N", "M") == own[1] and self.lengths["N"] > 1 and self.pick(True, False):
            y, self.same_as, self.is_fixed["M"] = x, {"M": "N"}, self.is_fixed["N"]
        elif self.is_fixed["M"] and own[1] == "M" and self.pick(True, False):
            keys = self.pick([-2, -1, 0, 1, 3], [0, 1, 2, 3, 4], [3, 1, -1, 0, 2], [3, 2, 0, 0, -1], [-1, 0, 0, 2, 2])
            y = self.constant(keys, self.type)
        else:
            y = self.tensor(self.type, own[1])
            if self.rarely() and (self.takes_nan or self.type.startswith("int")):
                count = self.node("Gather", self.node("Shape", y), self.integers(axis := own[1].index("M")))
                y = self.node("TopK", y, count, outputs=2, axis=axis, largest=self.pick(0, 0, 1))[:-1] + "0"
        self.operands = {"N": (x, own[0]), "M": (y, own[1])}
        relation = self.pick(*["Equal"] * 4, "Less", "Greater", "LessOrEqual", "GreaterOrEqual")
        operands = (self.placed(x, own[0]), self.placed(y, own[1]))[:: self.pick(1, -1)]
        if self.rarely():
            difference = self.node("Sub", *operands)
            difference = self.node("Abs", difference) if self.rarely() else difference
            operands = (difference, self.constant(0, self.type))[:: self.pick(1, -1)]
        return self.node(relation, *operands)

    def band(self):
        i, j = self.positions("N"), self.positions("M")
        match self.pick("indices", "indices", "ones", "stored"):
            case "ones" if set(self.axes[-2:]) == set("NM"):
                lengths = [self.with_axes("Unsqueeze", self.length(axis), 0) for axis in self.axes[-2:]]
                ones = self.node("Expand", self.constant(True), self.node("Concat", *lengths, axis=0))
                return self.triangle(ones)
            case "stored" if self.is_fixed["N"] and self.is_fixed["M"] and self.lengths["N"] > 1:
                offsets = np.subtract.outer(*[np.arange(5)] * 2)
                bands = offsets > 0, offsets <= 1, offsets == 0, offsets != 0, abs(offsets) < 2
                flags = self.pick(*bands, offsets % 2 > 0)
                return self.placed(self.constant(flags), "NM")
        i = self.node(self.pick("Add", "Sub"), i, self.constant(self.pick(0, 1, 2))) if self.pick(True, False) else i
        flags = self.node(self.pick("Less", "Greater", "LessOrEqual", "Equal"), *(i, j)[:: self.pick(1, -1)])
        return self.node("Not", flags) if self.rarely() else flags

    def triangle(self, x):
        return self.node("Trilu", x, self.constant(self.pick(-1, -1, 0, 1, 7, -7)), upper=self.pick(0, 1))

    def mask(self):
        wanted = self.pick("M", "BM", "BM", "N", "BN", "B", "NM", "band", "band", "band", "both")
        if wanted == "both":
            return self.node(self.pick("And", "And", "Or"), self.mask(), self.mask())
        return self.band() if wanted == "band" else self.beside("bool", wanted)

    def as_number(self, x):
        if self.kind == "bool":
            self.kind = self.pick("int64", "int32", "float", "float", "double")
            x = self.cast(x, _DTYPES[self.kind])
        return x

    def step(self, x):
        is_flags = self.kind == "bool"
        match self.pick("not", "mask", "mask", "mask", "triangle", "turn", "flip", "cast", "weigh", "choose", "shift"):
            case "not":
                return self.node("Not", x) if is_flags else self.node("Sub", self.constant(1, self.kind), x)
            case "mask" if is_flags:
                return self.node(self.pick("And", "And", "And", "Or"), *(x, self.mask())[:: self.pick(1, -1)])
            case "mask" if self.pick(True, False):
                return self.node("Mul", x, self.cast(self.mask(), _DTYPES[self.kind]))
            case "mask":
                filler = self.constant(self.pick(0, 0, 0, 1, 2), self.kind)
                return self.node("Where", self.mask(), *(x, filler)[:: self.pick(1, -1)])
            case "triangle" if self.opset > 13 and self.kind != "int32":
                return self.triangle(x)
            case "turn":
                order = self.rng.permutation(len(self.axes)).tolist()
                self.axes = "".join(self.axes[each] for each in order)
                return self.node("Transpose", x, perm=order)
            case "flip":
                settings = -1, -(2**63), self.axes.index(self.pick("M", "M", "N")), -1
                return self.node("Slice", x, *map(self.integers, settings))
            case "weigh":
                x = self.as_number(x)
                return self.node("Mul", x, self.beside(self.kind, self.pick("M", "M", "BM", "N", "NM")))
            case "choose" if is_flags:
                self.kind = "int64"
                on = self.pick(self.positions("M"), self.positions("M"), self.beside("int64", "BM"), self.constant(3))
                off = self.pick(*map(self.constant, (-1, 0, 2, 9)), self.length("M"), self.beside("int64", "N"))
                return self.node("Where", x, on, off)
            case "shift" if not is_flags:
                return self.node(self.pick("Add", "Mul"), x, self.constant(self.pick(2, -1), self.kind))
        return self.as_number(x)

    def reduction(self, x):
        x, axis = self.as_number(x), self.axes.index(self.pick("M", "M", "M", "M", "N"))
        op = self.pick("ReduceSum", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean", "ArgMax", "ArgMax", "ArgMin")
        keeps = self.pick(0, 0, 1)
        if op.startswith("Arg"):
            return self.node(op, x, axis=axis, keepdims=keeps, select_last_index=self.pick(0, 0, 1))
        axes = sorted({axis, self.pick(*range(len(self.axes)))}) if self.pick(True, False, False) else [axis]
        result = self.along(op, x, axes, 13 if op == "ReduceSum" else 18, keepdims=keeps)
        if self.pick(True, False):
            return result
        self.may_be_empty &= op in ("ReduceSum", "ReduceMean")  # Otherwise the original finds a match in an empty set.
        test = self.pick("Cast", "Greater", "Equal")
        return self.cast(result, "bool") if test == "Cast" else self.node(test, result, self.constant(0, self.kind))

    def product(self, x):
        x, last = self.as_number(x), self.axes[-1]
        match self.pick("matrix", "matrix", "vector", "left", "Gemm", "Einsum", "batch"):
            case "vector":
                return self.node("MatMul", x, self.tensor(self.kind, last))
            case "left":
                return self.node("MatMul", self.tensor(self.kind, "D" + self.axes[-2]), x)
            case "batch" if self.axes[0] == "B":
                return self.node("MatMul", x, self.tensor(self.kind, f"B{last}D"))
            case "Gemm" if len(self.axes) == 2 and self.kind in ("float", "double"):
                a, b = self.pick(0, 0, 1), self.pick(0, 1)
                weights = self.tensor(self.kind, (self.axes[1 - a] + "D")[:: 1 - 2 * b])
                settings = {"transA": a, "transB": b, "alpha": self.pick(1.0, 2.0), "beta": self.pick(1.0, 0.5, 0.0)}
                return self.node("Gemm", x, weights, self.tensor(self.kind, "D"), **settings)
            case "Einsum":
                # ONNX Runtime's kernel may end the process on an empty input, and sums before it broadcasts.
                self.may_be_empty, self.stretching = False, 0
                output = "".join(self.rng.permutation(list(self.axes.replace("M", "D"))))
                equation = f'"{self.axes},DM->{output}"'.lower()
                return self.node("Einsum", x, self.tensor(self.kind, "DM"), equation=equation)
        return self.node("MatMul", x, self.tensor(self.kind, last + "D"))

    def pairs(self):
        x = self.comparison()
        for _ in range(self.pick(0, 0, 1, 1, 1, 2, 3)):
            x = self.step(x)
        return self.pick(self.reduction, self.reduction, self.reduction, self.product)(x)

    def bins(self):
        self.stretching = 0
        x = self.fed("float", "N")
        edges = self.constant(self.pick([-1, 0, 0, 2], [-1, 0, 1, np.inf], [2, 0, 1, -1], [0, 1, 2, np.nan]), "float")
        column, other = (self.with_axes("Unsqueeze", each, 1) for each in (x, self.pick(x, self.fed("float", "N"))))
        flags = self.cast(self.node(self.pick("Less", "Less", "Equal", "Greater"), column, edges), "float")
        zeros = self.node("Mul", other, self.constant([0], "float"))
        tail = self.node("Add", zeros, self.constant([self.pick(1, 1, 1, 0, 2)], "float"))
        return self.node("ArgMax", self.node("Concat", flags, tail, axis=1), axis=1, keepdims=self.pick(0, 1))

    def one_hot(self, axes):
        """Write 4 columns for each of some ids."""
        keys = self.pick([3, -1, 0, 2], [3, -1, 0, 2], [0, 1, 2, 3], [0, 1, 1, 3])
        match self.pick("encoder", "OneHot", "Equal"):
            case "encoder":
                ids = self.fed(self.pick("int64", "int64", "double"), axes)
                return self.node("ai.onnx.ml.OneHotEncoder", ids, cats_int64s=keys, zeros=self.pick(1, 1, 1, 0))
            case "OneHot":
                values = self.constant(self.pick([0, 1], [0, 1], [0, 1], [1, 2]), "float")
                return self.node("OneHot", self.fed("int64", axes), self.constant(4), values)
        ids = self.placed(self.fed(self.type, axes), axes, axes + "M")
        flags = self.node("Equal", ids, self.constant(keys, self.type))
        if self.rarely():
            flags = self.node("And", flags, self.placed(self.fed("bool", axes), axes, axes + "M"))
        return self.cast(flags, "float")

    def columns(self):
        """Write a matrix of features, and return it with its width."""
        match self.pick("ids", "ids", "flat", "flat", "nested", "bag", "dropped", "dense"):
            case "flat":
                self.is_fixed["K"], count = True, self.pick(1, 2)
                parts = [self.one_hot("NK") for _ in range(count)]
                joined = self.node("Concat", *parts, axis=self.pick(-1, -1, -1, 1))
                return self.node("Reshape", joined, self.integers(-1, 8 * count)), 8 * count
            case "nested":
                self.is_fixed["K"] = True
                x = self.node(
                    "Reshape", self.one_hot("NK"), self.integers(*self.pick((-1, 1, 8), (0, 2, 4), (0, 1, 2, 4)))
                )
                return self.node("Flatten", self.with_axes("Unsqueeze", x, self.pick(1, 2)), axis=1), 8
            case "bag":
                axes = self.pick("NB", "BN")
                return self.with_axes("ReduceSum", self.one_hot(axes), axes.index("B"), keepdims=0), 4
            case "dropped":
                kept = self.pick([1, 2, 3], [3, 0, 1], [0, 0, 2])
                return self.node("Gather", self.one_hot("N"), self.constant(kept), axis=1), 3
            case "dense":
                self.is_fixed["D"] = True
                return self.fed("float", "ND"), 3
        return self.one_hot("N"), 4

    def linear_model(self):
        self.stretching = 0  # ONNX Runtime's Concat doesn't check the lengths of an empty input.
        parts, widths = zip(*(self.columns() for _ in range(self.pick(1, 1, 2, 3))), strict=True)
        x, count = self.node("Concat", *parts, axis=1), self.pick(1, 2, 9)
        weights = self.draw("float", [sum(widths), count], is_plain=not self.rarely())
        lists = {"coefficients": str(weights.T.ravel().tolist()), "intercepts": [0.5] * count}
        match self.pick("MatMul", "Gemm", "regressor", "classifier"):
            case "regressor":
                return self.node("ai.onnx.ml.LinearRegressor", x, targets=count, **lists)
            case "classifier":
                labels = list(range(10, 10 + max(count, 2)))
                scores = self.node("ai.onnx.ml.LinearClassifier", x, outputs=2, classlabels_ints=labels, **lists)
                return self.pick(scores, scores[:-1] + "0")
            case "Gemm":
                return self.node("Gemm", x, self.constant(weights.T), self.constant([0.5] * count, "float"), transB=1)
        return self.node("MatMul", x, self.constant(weights[:, 0] if count == 1 else weights))

    def feeds(self):
        """Draw inputs. A dynamic length is sometimes 0, and sometimes 1 in one input alone, which then broadcasts."""
        lengths = {axis: self.pick(1, 2, 3, 7, 7, 0 if self.may_be_empty else 4) for axis in _FIXED}
        lengths |= {axis: lengths[other] for axis, other in self.same_as.items()}

        def length(axis):
            return (
                self.lengths[axis]
                if self.is_fixed[axis]
                else 1
                if self.rng.random() < self.stretching
                else lengths[axis]
            )

        return {name: self.draw(kind, list(map(length, axes))) for name, (kind, axes) in self.inputs.items()}


def pair_near_miss(seed):
    """Return a case, which ONNX Runtime may still refuse, for want of a kernel or on some of the feeds."""
    writer = PairWriter(np.random.default_rng(seed))
    result = {0: writer.linear_model, 1: writer.linear_model, 2: writer.bins}.get(seed % 16, writer.pairs)()
    header = f'<ir_version: 9, opset_import: ["": {writer.opset}, "ai.onnx.ml": 1]>'
    text = f"{header} main () => (double[] out) {{ {' '.join(writer.lines)} out = Cast <to = 11> ({result}) }}"
    model = parser.parse_model(text)
    model.graph.initializer.extend(writer.constants)
    for name, (kind, axes) in writer.inputs.items():
        shape = [writer.lengths[axis] if writer.is_fixed[axis] else axis + name for axis in axes]
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(_DTYPES[kind]))
        model.graph.input.append(helper.make_tensor_value_info(name, element_type, shape))
    return Case(text, model, [writer.feeds() for _ in range(8)])
