"""The one table of the domain's operators. The schemas and docs/operators.md are made from it."""

from dataclasses import dataclass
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
NUMERIC_OR_BOOL: tuple[int, ...] = (*NUMERIC, TensorProto.BOOL)
ANY_TYPE: tuple[int, ...] = (*NUMERIC_OR_BOOL, TensorProto.STRING)


@dataclass(frozen=True)
class Port:
    """An input or an output."""

    name: str
    doc: str
    fixed_type: int | None = None  # None stands for T, the type of the inputs.
    arity: Literal["single", "optional", "variadic"] = "single"


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: type[int] | type[str]
    doc: str
    default: int | str | None = None
    choices: tuple[int | str, ...] = ()


@dataclass(frozen=True)
class Operator:
    name: str
    doc: str
    types: tuple[int, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    attributes: tuple[Attribute, ...] = ()


def _positions(name: str, doc: str) -> Port:
    return Port(name, doc, TensorProto.INT64, "optional")


_HASH_CODE_DOC = """\
A checksum of the elements, read in C order. The shape is ignored, and arithmetic wraps modulo 2^64.

Each element becomes a *word*. Signed integers are sign-extended, and unsigned integers and bool are
zero-extended. A float64 gives its bits, and a float32 its bits sign-extended. float16 and bfloat16 are
first widened to float32; a float16 NaN keeps its sign and payload and becomes quiet. NaN and -0 are not
normalised. To *fold* values, start with r = 1 and set r = 31 r + value for each. No elements give 1.

`tree` folds each run of 32 words (the last may be short), and repeats on the results until one is left.
It is the algorithm of libnd4j's rewritten op. Up to 32 elements of int32 or float32, its low 32 bits are
Java's `Arrays.hashCode`. It is **not a secure or strong hash**, and collisions are easy to find: `[0, 31]`
and `[1, 0]` collide, and so do a 32x32 matrix and its transpose.

`legacy` gives, bit for bit, what libnd4j's CPU op gave from 2019 to at least 2021, for those who stored
such values. It **ignores most elements past the 32nd**. For n values and m = ceil(n / 32), a *step* gives
`out[b] = fold(w[b*m : min(b*m + 32, n)])` for b < m. Start with a step on the words. While the result is
longer than 32, convert it to the input's type and step on the words of that. The hash is the first
element of the last result. In the conversion, integers truncate, floats round to nearest even (16-bit
floats by way of float32, with float16 overflowing to infinity), and bool tests for non-zero."""

OPERATORS = {
    operator.name: operator
    for operator in (
        Operator(
            "ListDiff",
            "The elements of `x` that are not in `y`, with their order and their duplicates kept.",
            ANY_TYPE,
            inputs=(Port("x", "The vector to filter."), Port("y", "A vector of the values to remove.")),
            outputs=(Port("out", "The elements that remain."), _positions("idx", "Their positions in `x`.")),
        ),
        Operator(
            "InvertPermutation",
            "The inverse of a permutation: `y[x[i]] = i`.\n\n"
            "A value that is out of range, repeated, fractional or NaN fails the run. The error names the first\n"
            "such position, in C order, and its value.",
            NUMERIC,
            inputs=(Port("x", "Without `axis`, a vector of shape `[N]`, `[1, N]` or `[N, 1]`. With it, any rank."),),
            outputs=(Port("y", "The inverse, in the shape of `x`."),),
            attributes=(Attribute("axis", int, "Invert each lane along this axis. Negative counts from the end."),),
        ),
        Operator(
            "HashCode",
            _HASH_CODE_DOC,
            NUMERIC_OR_BOOL,
            inputs=(Port("x", "A tensor of any shape."),),
            outputs=(Port("hash", "A scalar.", TensorProto.INT64),),
            attributes=(Attribute("algorithm", str, "Which algorithm to use.", "tree", ("tree", "legacy")),),
        ),
        Operator(
            "MultiUnique",
            "Whether no value occurs twice, within or across the inputs. True if there are no elements.",
            ANY_TYPE,
            inputs=(Port("inputs", "One or more tensors, of any shapes.", arity="variadic"),),
            outputs=(Port("all_distinct", "A scalar.", TensorProto.BOOL),),
        ),
        Operator(
            "IsIn",
            "Whether each element of `x` is in `y`.",
            ANY_TYPE,
            inputs=(Port("x", "The elements to look up, in any shape."), Port("y", "The set, in any shape.")),
            outputs=(Port("mask", "The answers, in the shape of `x`.", TensorProto.BOOL),),
            attributes=(Attribute("invert", int, "1 asks whether each element is *not* in `y`.", 0, (0, 1)),),
        ),
        Operator(
            "Unique",
            "The distinct values of `x`, or its distinct slices along an axis, as ONNX's own `Unique` defines them.\n\n"
            "Each NaN, and each slice that holds one, is a value of its own. Sorting puts NaN last, orders strings by\n"
            "their bytes and slices element by element, and leaves ties in the order of `x`.",
            ANY_TYPE,
            inputs=(Port("x", "A tensor of any shape."),),
            outputs=(
                Port("Y", "The distinct values as a vector or, with `axis`, the distinct slices."),
                _positions("indices", "Where each of them first occurs in `x`."),
                _positions("inverse_indices", "For each element or slice of `x`, its place in `Y`. A vector."),
                _positions("counts", "How often each of them occurs."),
            ),
            attributes=(
                Attribute("sorted", int, "1 sorts `Y` in ascending order; 0 keeps first-seen order.", 1, (0, 1)),
                Attribute("axis", int, "Compare the slices along this axis. Without it, `x` is flattened."),
            ),
        ),
    )
}


def type_name(element_type: int) -> str:
    """The name that ONNX uses, as in `tensor(float)`."""
    known = element_type in TensorProto.DataType.values()
    return str(TensorProto.DataType.Name(element_type)).lower() if known else f"type {element_type}"
