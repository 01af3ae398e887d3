"""The table that defines the domain's operators.

The schemas, the onnxscript and torch forms, the native library's tables and docs/operators.md are made from it.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from onnx import TensorProto

DOMAIN = "ai.onnx.contrib"
OPSET_VERSION = 1

INTEGERS: tuple[int, ...] = (
    TensorProto.INT8,
    TensorProto.INT16,
    TensorProto.INT32,
    TensorProto.INT64,
    TensorProto.UINT8,
    TensorProto.UINT16,
    TensorProto.UINT32,
    TensorProto.UINT64,
)
FLOATS: tuple[int, ...] = (TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)
NUMERIC = (*INTEGERS, *FLOATS)
INTEGER_OR_STRING: tuple[int, ...] = (*INTEGERS, TensorProto.STRING)
NUMERIC_OR_BOOL: tuple[int, ...] = (*NUMERIC, TensorProto.BOOL)
ANY_TYPE: tuple[int, ...] = (*NUMERIC_OR_BOOL, TensorProto.STRING)
INDEX_TYPES: tuple[int, ...] = (TensorProto.INT32, TensorProto.INT64)
_INT64, _BOOL = (TensorProto.INT64,), (TensorProto.BOOL,)

AttributeValue = int | str | tuple[int, ...]


class Layout(Enum):
    """Which shapes an operator's inputs may have. A *lane* is a 1-D slice of a tensor along one axis."""

    ANY_SHAPES = auto()
    VECTORS = auto()
    LANES = auto()  # The attribute `axis`, if it has a value, is an axis of the first input.
    VECTOR_OR_LANES = auto()  # As LANES. Without an axis, the input is a vector, a row or a column.
    ROWS = auto()  # Each row of `x` is looked up in a row of the prepared input. The leading axes broadcast.
    BATCH = auto()  # The first axis is a batch, and each slice along it is one item.
    SEGMENTS = auto()  # Slices of the first input are pooled. Each other input has the shape that its extent says.


class Extent(Enum):
    """The shape of an output, or that which an input must have."""

    SCALAR = auto()
    LIKE_INPUT = auto()
    SELECTION = auto()  # Some elements of the first input or, with an axis, some of its slices.
    PER_SELECTED = auto()  # A vector with an entry for each selected element or slice.
    PER_CANDIDATE = auto()  # A vector with an entry for each element or slice that might have been selected.
    PER_LOOKUP = auto()  # The broadcast shape of the rows, with the row length of `x`.
    PER_ITEM = auto()  # A vector as long as the first axis.
    PER_SEGMENT = auto()  # Like the first input, with a first axis as long as the length input says.
    PER_ROW = auto()  # A vector with an entry for each row: each slice along the first axis, or each that is gathered.


@dataclass(frozen=True)
class Port:
    """An input or an output."""

    name: str
    doc: str
    extent: Extent | None = None  # None for an input whose shape the layout alone constrains.
    types: tuple[int, ...] = ()  # Its own types, of which an output has one. Without any it has the node's type, T.
    arity: Literal["single", "optional", "variadic"] = "single"

    def output_type(self, common_type: int) -> int:
        """Return the type of this output in a node whose T is `common_type`."""
        return self.types[0] if self.types else common_type


@dataclass(frozen=True)
class Attribute:
    name: str
    doc: str
    default: int | str | None = None
    choices: tuple[int, ...] | tuple[str, ...] = ()
    least: int | None = None
    count: int = 1  # How many integers the value has. With more than one, it is a list.
    required: bool = False

    @property
    def kind(self) -> type[int] | type[str] | type[tuple[int, ...]]:
        return tuple if self.count > 1 else type(self.choices[0]) if self.choices else int

    @property
    def expected(self) -> str:
        """The values that are allowed, in words, for error messages and the docs."""
        if self.choices:
            return " or ".join(map(repr, self.choices))
        if self.count > 1:
            return f"a list of {self.count} integers"
        return "an integer" if self.least is None else f"an integer of {self.least} or more"

    def allows(self, value: AttributeValue) -> bool:
        if isinstance(value, tuple):
            return len(value) == self.count
        if self.choices:
            return value in self.choices
        return isinstance(value, int) and (self.least is None or value >= self.least)


@dataclass(frozen=True)
class Restriction:
    """What a node may not have while one of its attributes has a certain choice."""

    attribute: str
    choice: str
    refused_inputs: tuple[str, ...] = ()
    refused_types: tuple[int, ...] = ()


@dataclass(frozen=True)
class Operator:
    name: str
    doc: str
    types: tuple[int, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    attributes: tuple[Attribute, ...] = ()
    layout: Layout = Layout.ANY_SHAPES
    prepared_input: str | None = None  # If this input is constant, the kernel indexes it once, as the model loads.
    length_input: str | None = None  # An int64 of one element, on the CPU: how many are selected, or how many segments.
    gather_input: str | None = None  # If a node has this input, its rows are the slices of the first that this names.
    restrictions: tuple[Restriction, ...] = ()
    on_device: bool = True  # Whether it has a CUDA kernel.

    def input_index(self, name: str | None) -> int:
        """Return the position of the input that has this name, or -1 for None."""
        return -1 if name is None else [port.name for port in self.inputs].index(name)

    def input_port(self, index: int) -> Port:
        """Return the port of an input. Inputs past the last port belong to that port, which is then variadic."""
        return self.inputs[min(index, len(self.inputs) - 1)]

    def refusal(self, element_type: int, given: Collection[int], attributes: Mapping[str, object]) -> str | None:
        """Return why the attributes rule out the type T, or an input at one of the `given` positions, if they do."""
        for rule in self.restrictions:
            if attributes.get(rule.attribute) != rule.choice:
                continue
            if element_type in rule.refused_types:
                return f"{rule.attribute} {rule.choice!r} cannot take type {type_name(element_type)}"
            for name in rule.refused_inputs:
                if self.input_index(name) in given:
                    return f"{rule.attribute} {rule.choice!r} takes no {name}"
        return None

    @property
    def least_inputs(self) -> int:
        """How many inputs a node must have. The optional ones come after these."""
        return sum(port.arity != "optional" for port in self.inputs)

    @property
    def function_name(self) -> str:
        """The operator's name in snake case, which its functions and source files have."""
        return re.sub(r"(?<!^)(?=[A-Z])", "_", self.name).lower()


def _optional_int64(name: str, doc: str, extent: Extent = Extent.PER_SELECTED) -> Port:
    return Port(name, doc, extent, _INT64, "optional")


def _flag(name: str, doc: str, default: int = 0) -> Attribute:
    return Attribute(name, doc, default, (0, 1))


_HASH_CODE_DOC = """\
A checksum of the elements, read in C order. The shape is ignored, and arithmetic wraps modulo 2^64.

Each element becomes a *word*. Signed integers are sign-extended, and unsigned integers and bool are
zero-extended. A float64 gives its bits, and a float32 its bits sign-extended. float16 and bfloat16 are
first widened to float32; a float16 NaN keeps its sign and payload and becomes quiet. NaN and -0 are not
normalised. To *fold* values, start with r = 1 and set r = 31 r + value for each. An empty tensor gives 1.

`tree` folds each run of 32 words (the last may be short), and repeats on the results until one is left.
It is the algorithm of libnd4j's rewritten op. For up to 32 elements of int32 or float32, its low 32 bits
are Java's `Arrays.hashCode`. It is **not a secure or strong hash**, and collisions are easy to find: `[0, 31]`
and `[1, 0]` collide, and so do a 32x32 matrix and its transpose.

`legacy` gives, bit for bit, what libnd4j's CPU op gave from 2019 to at least 2021, for those who stored
such values. It **ignores most elements past the 32nd**. For n values and m = ceil(n / 32), a *step* gives
`out[b] = fold(w[b*m : min(b*m + 32, n)])` for b < m. Start with a step on the words. While the result is
longer than 32, convert it to the input's type and step on the words of that. The hash is the first
element of the last result. In the conversion, integers truncate, floats round to nearest even (16-bit
floats by way of float32, with float16 overflowing to infinity), and bool tests for non-zero."""

_HASH_BUCKET_DOC = """\
The bucket of each element, as TensorFlow and Keras' `Hashing` choose it.

Without `key` it is `tf.strings.to_hash_bucket_fast`: FarmHash's Fingerprint64 of the bytes, unsigned, modulo
`buckets`. With `key` it is `to_hash_bucket_strong`, which uses SipHash-2-4 instead. An integer is hashed
as its decimal text."""

_FINGERPRINT_DOC = """\
A well-mixed hash of each slice along axis 0: the eight bytes of `tf.fingerprint`, read as little-endian.

It is FarmHash's Fingerprint64 of the slice's bytes, so NaN and -0 are not normalised. A slice of one string
gives that string's fingerprint. A slice of several strings gives the fingerprint of their 8-byte
fingerprints, concatenated in order. It is **not secure**."""

_TOP_K_DOC = """\
The `k` largest or smallest elements of each lane along an axis, with the interface of ONNX's own `TopK`.

They are the first `k` that `Sort` gives: ties keep the order of `x`, NaN is the largest, and bits are kept.
A `k` outside 0 to the lane's length fails the run."""

_SEGMENT_REDUCE_DOC = """\
Pools rows into segments: `y[s]` is the sum, mean, maximum, minimum or product of the rows whose id is `s`.

Row `j` is `data[j]` or, with `indices`, `data[indices[j]]`, times `weights[j]` if there are weights. The gathered
rows are never stored. The ids may come in any order, and are fastest if they ascend.

A segment starts from `initial`. Without it, an empty segment gives 0, or 1 for `prod`. `mean` divides by the
sum of the weights, or else by the number of rows, and gives 0 where that is 0. `max` and `min` give NaN if a row
has it, and otherwise the first of equal values. Integers wrap. float16 and bfloat16 are accumulated in float32.

An id of `count` or more, or an index past `data`, fails the run, and the error names the first such position.
Nothing is checked of a row that is dropped.

On the CPU, each segment takes its rows in order, and a weighted row is rounded before it is added. So the bits are
those of a plain loop, and of PyTorch's `index_add`, except that a NaN's sign and payload are unspecified.
**A GPU may add or multiply floats in another order**, the same in every run, so its last bits can differ."""

OPERATORS = {
    operator.name: operator
    for operator in (
        Operator(
            "ListDiff",
            "The elements of `x` that are not in `y`, with their order and their duplicates kept.",
            ANY_TYPE,
            inputs=(Port("x", "The vector to filter."), Port("y", "A vector of the values to remove.")),
            outputs=(
                Port("out", "The elements that remain.", Extent.SELECTION),
                _optional_int64("idx", "Their positions in `x`."),
            ),
            layout=Layout.VECTORS,
            prepared_input="y",
        ),
        Operator(
            "InvertPermutation",
            "The inverse of a permutation: `y[x[i]] = i`.\n\n"
            "A value that is out of range, repeated, fractional or NaN fails the run. The error names the first\n"
            "such position, in C order, and its value.",
            NUMERIC,
            inputs=(Port("x", "Without `axis`, a vector of shape `[N]`, `[1, N]` or `[N, 1]`. With it, any rank."),),
            outputs=(Port("y", "The inverse, in the shape of `x`.", Extent.LIKE_INPUT),),
            attributes=(Attribute("axis", "Invert each lane along this axis. Negative counts from the end."),),
            layout=Layout.VECTOR_OR_LANES,
        ),
        Operator(
            "HashCode",
            _HASH_CODE_DOC,
            NUMERIC_OR_BOOL,
            inputs=(Port("x", "A tensor of any shape."),),
            outputs=(Port("hash", "A scalar.", Extent.SCALAR, _INT64),),
            attributes=(Attribute("algorithm", "Which algorithm to use.", "tree", ("tree", "legacy")),),
        ),
        Operator(
            "MultiUnique",
            "Whether no value occurs twice, within or across the inputs. True if there are no elements.",
            ANY_TYPE,
            inputs=(Port("inputs", "One or more tensors, of any shapes.", arity="variadic"),),
            outputs=(Port("all_distinct", "A scalar.", Extent.SCALAR, _BOOL),),
        ),
        Operator(
            "IsIn",
            "Whether each element of `x` is in `y`.",
            ANY_TYPE,
            inputs=(Port("x", "The elements to look up, in any shape."), Port("y", "The set, in any shape.")),
            outputs=(Port("mask", "The answers, in the shape of `x`.", Extent.LIKE_INPUT, _BOOL),),
            attributes=(_flag("invert", "1 asks whether each element is *not* in `y`."),),
            prepared_input="y",
        ),
        Operator(
            "Unique",
            "The distinct values of `x`, or its distinct slices along an axis, as ONNX's own `Unique` defines them.\n\n"
            "Each NaN, and each slice that holds one, is a value of its own. Slices are ordered element by element,\n"
            "and ties stay in the order of `x`.",
            ANY_TYPE,
            inputs=(Port("x", "A tensor of any shape."),),
            outputs=(
                Port("Y", "The distinct values as a vector or, with `axis`, the distinct slices.", Extent.SELECTION),
                _optional_int64("indices", "Where each of them first occurs in `x`."),
                _optional_int64(
                    "inverse_indices",
                    "For each element or slice of `x`, its position in `Y`. A vector.",
                    Extent.PER_CANDIDATE,
                ),
                _optional_int64("counts", "How often each of them occurs."),
            ),
            attributes=(
                _flag("sorted", "1 sorts `Y` in ascending order; 0 keeps first-seen order.", 1),
                Attribute("axis", "Compare the slices along this axis. Without it, `x` is flattened."),
            ),
            layout=Layout.LANES,
        ),
        Operator(
            "IsInRow",
            "Whether each element of a row of `x` is in that row of `y`.",
            ANY_TYPE,
            inputs=(Port("x", "Rows of elements to look up."), Port("y", "Rows that are each a set.")),
            outputs=(Port("mask", "The answer for each element, with the rows broadcast.", Extent.PER_LOOKUP, _BOOL),),
            attributes=(_flag("invert", "1 asks whether each element is *not* in its row of `y`."),),
            layout=Layout.ROWS,
            prepared_input="y",
        ),
        Operator(
            "IndexOf",
            "Where each element of a row of `x` first occurs in that row of `keys`.",
            ANY_TYPE,
            inputs=(Port("x", "Rows of elements to look up."), Port("keys", "Rows of keys, in any order.")),
            outputs=(Port("places", "The position of the first equal key, or -1.", Extent.PER_LOOKUP, _INT64),),
            layout=Layout.ROWS,
            prepared_input="keys",
        ),
        Operator(
            "SearchSorted",
            "Where each element of a row of `x` belongs in that row of `sorted`, as `numpy.searchsorted` gives it.\n\n"
            "A row that is out of order fails the run, and the error names the first such position. If `sorted` is\n"
            "constant, it fails the load.",
            NUMERIC,
            inputs=(Port("sorted", "Rows in ascending order."), Port("x", "Rows of elements to look up.")),
            outputs=(
                Port(
                    "places",
                    "Insertion positions, from 0 to the row length of `sorted`.",
                    Extent.PER_LOOKUP,
                    _INT64,
                ),
            ),
            attributes=(
                Attribute(
                    "side",
                    "Whether an element goes before (left) or after (right) those equal to it.",
                    "left",
                    ("left", "right"),
                ),
            ),
            layout=Layout.ROWS,
            prepared_input="sorted",
        ),
        Operator(
            "Sort",
            "The elements of each lane along an axis, in order, with their bits intact.\n\n"
            "It is stable in both directions: ties keep the order of `x`. In descending order, NaN comes first.",
            ANY_TYPE,
            inputs=(Port("x", "A tensor of rank 1 or more."),),
            outputs=(
                Port("Y", "The sorted lanes, in the shape of `x`.", Extent.LIKE_INPUT),
                _optional_int64("indices", "Where in its lane each element of `Y` was.", Extent.LIKE_INPUT),
            ),
            attributes=(
                Attribute("axis", "Sort along this axis. Negative counts from the end.", -1),
                _flag("descending", "1 puts the largest first."),
            ),
            layout=Layout.LANES,
        ),
        Operator(
            "HashBucket",
            _HASH_BUCKET_DOC,
            INTEGER_OR_STRING,
            inputs=(Port("x", "A tensor of any shape."),),
            outputs=(Port("y", "The buckets, in the shape of `x`.", Extent.LIKE_INPUT, _INT64),),
            attributes=(
                Attribute("buckets", "The number of buckets.", least=1, required=True),
                Attribute("key", "SipHash's key, as two 64-bit words.", count=2),
            ),
        ),
        Operator(
            "Fingerprint",
            _FINGERPRINT_DOC,
            ANY_TYPE,
            inputs=(Port("x", "A tensor of rank 1 or more."),),
            outputs=(Port("fingerprints", "One for each slice along axis 0.", Extent.PER_ITEM, _INT64),),
            layout=Layout.BATCH,
        ),
        Operator(
            "TopK",
            _TOP_K_DOC,
            NUMERIC,
            inputs=(
                Port("x", "A tensor of rank 1 or more."),
                Port("k", "How many to keep of each lane. It has one element.", types=_INT64),
            ),
            outputs=(
                Port("values", "The elements, in the shape of `x` with `k` along the axis.", Extent.SELECTION),
                _optional_int64("indices", "Where in its lane each of them was.", Extent.SELECTION),
            ),
            attributes=(
                Attribute("axis", "Select along this axis. Negative counts from the end.", -1),
                _flag("largest", "1 keeps the largest; 0 keeps the smallest.", 1),
                _flag("sorted", "1 puts the best first; 0 keeps the order of `x`.", 1),
            ),
            layout=Layout.LANES,
            length_input="k",
        ),
        Operator(
            "SegmentReduce",
            _SEGMENT_REDUCE_DOC,
            NUMERIC,
            inputs=(
                Port("data", "A tensor of rank 1 or more, whose slices along axis 0 are pooled."),
                Port("segment_ids", "A vector with the segment of each row.", Extent.PER_ROW, INDEX_TYPES),
                Port("count", "The number of segments. It has one element.", types=_INT64),
                Port("indices", "A vector with each row's place in `data`.", Extent.PER_ROW, INDEX_TYPES, "optional"),
                Port("weights", "A vector with a factor for each row.", Extent.PER_ROW, arity="optional"),
                Port("initial", "What each segment starts from, like `y`.", Extent.PER_SEGMENT, arity="optional"),
            ),
            outputs=(
                Port("y", "The segments, in the shape of `data` with `count` along axis 0.", Extent.PER_SEGMENT),
                _optional_int64("sizes", "The number of rows in each segment."),
            ),
            attributes=(
                Attribute("reduction", "How rows are combined.", "sum", ("sum", "mean", "max", "min", "prod")),
                Attribute(
                    "negative",
                    "Whether a negative id or index fails the run, drops its row, or counts from the end.",
                    "error",
                    ("error", "drop", "wrap"),
                ),
            ),
            layout=Layout.SEGMENTS,
            length_input="count",
            gather_input="indices",
            restrictions=(
                Restriction("reduction", "mean", refused_inputs=("initial",), refused_types=INTEGERS),
                *(Restriction("reduction", each, refused_inputs=("weights",)) for each in ("max", "min", "prod")),
            ),
        ),
    )
}


def type_name(element_type: int) -> str:
    """Return ONNX's name for an element type, such as the `float` of `tensor(float)`."""
    known = element_type in TensorProto.DataType.values()
    return str(TensorProto.DataType.Name(element_type)).lower() if known else f"type {element_type}"
