"""Writes operators.md from the table in onnx_ops/domain.py."""

from itertools import groupby
from pathlib import Path

from onnx_ops import domain
from onnx_ops.domain import Attribute, Operator, Port, Restriction, type_name

PAGE = Path(__file__).with_name("operators.md")

_FAMILIES = {
    domain.INTEGERS: "an integer",
    domain.NUMERIC: "numeric",
    domain.NUMERIC_OR_BOOL: "numeric or bool",
    domain.INTEGER_OR_STRING: "an integer or string",
    domain.ANY_TYPE: "any",
}
_ON_ROWS = ", ".join(f"`{row.name}`" for row in domain.OPERATORS.values() if row.layout is domain.Layout.ROWS)
_LENGTHS = ", ".join(f"`{row.length_input}`" for row in domain.OPERATORS.values() if row.length_input)

_INTRODUCTION = f"""\
<!-- Made from onnx_ops/domain.py by `python -m docs.make_operators_page`. -->

# Operators

The domain is `{domain.DOMAIN}`, version {domain.OPSET_VERSION}. A node has one type, T, for its data. An input or
output that holds ids, positions or a length has a type of its own, which the op's table gives.

| T | Types |
|---|---|
| numeric | {", ".join(map(type_name, domain.NUMERIC))} |
| any | numeric, bool, string |

**Equality** is exact. For floats it is IEEE's: NaN equals nothing, itself included, and -0 equals +0. So
`ListDiff` keeps every NaN, and `MultiUnique` of two NaNs is true. Strings are equal when their bytes are, and
NUL is an ordinary byte. Where equal values differ in their bits, the first one is returned, with its bits intact.
A bool is true if its byte is not 0.

**Order** puts NaN last, treats -0 and +0 as equal, and compares strings by their bytes.

A **lane** is a one-dimensional slice of a tensor along an axis: a row of a matrix for axis 1, or a column for axis 0.

**Rows** ({_ON_ROWS}). The last axis is the row. The other axes broadcast as in NumPy, and
the output has that shape with the row length of `x`. So `[B, N]` against `[B, M]` goes row by row, and `[N]` against
`[B, M]` gives `[B, N]`. An `x` of any rank, a scalar included, can be looked up in one vector. A row that several rows
of `x` share is indexed once in each run, or only as the model loads if it is constant.

An **optional** input or output is left out by giving it an empty name, or by ending the list before it.

A **length** input ({_LENGTHS}) may have any shape with one element. If it is a constant, shape inference gives the
outputs that length, and `create_session` and `onnx-ops check` refuse one that is known to be out of range.

**Empty** inputs and results are valid everywhere.

**Errors.** A wrong type or attribute fails when the model loads. Bad data, or a failed allocation, fails that
one run with an error that names the op and the cause, and the session stays usable.

**Memory.** An output that is bound to the memory of an input, or of another output, fails the run. Don't change an
input while an op reads it: the result is then unspecified, or an error, though no memory outside the tensors is
touched.

**float16.** A float16 node works on values that are rounded to float16, also where ONNX Runtime computes it and its
neighbours in float32.

Results never depend on the number of threads, the instruction set or the hash seed. Nor do they depend on the
execution provider, with one exception: on a GPU, [`SegmentReduce`](#segmentreduce) may add or multiply floats in
another order. The CUDA kernels are held to this [in an emulator](cuda.md#what-has-been-run), and have not run on a GPU.

**Lengths** are 64-bit, with these exceptions. A set of strings, or the strings of a `MultiUnique`, must number
fewer than 2^32, and so must the NaNs in a `Unique` of 16-bit floats. A row of `keys` or of `sorted` must be shorter
than 2^31. More is an error.
"""

_DIFFERENCES = """\
## Differences from libnd4j

`ListDiff`, `InvertPermutation`, `HashCode` and `MultiUnique` follow the ops of the same names in libnd4j, the
native library of Eclipse Deeplearning4j, except in these points.

| libnd4j | onnx-ops |
|---|---|
| refuses an empty `listdiff` result | returns it |
| passes int64 through a double, which is wrong above 2^53 | compares exactly |
| truncates the values of a permutation to int32 | reads them whole, and refuses a wrong one |
| takes only int32 in `multiUnique` | takes any type |
"""


def _port_row(kind: str, port: Port) -> str:
    note = "" if port.arity == "single" else f", {port.arity}"
    return f"| {kind} | `{port.name}` | {' or '.join(map(type_name, port.types)) or 'T'}{note} | {port.doc} |"


def _attribute_row(attribute: Attribute) -> str:
    values = " or ".join(f"`{choice}`" for choice in attribute.choices) or attribute.expected
    presence = "required" if attribute.required else "optional"
    default = presence if attribute.default is None else f"default `{attribute.default}`"
    return f"| attribute | `{attribute.name}` | {values}, {default} | {attribute.doc} |"


def _refusals(rule: Restriction) -> str:
    types = [f"T can't be {_FAMILIES[rule.refused_types]}"] if rule.refused_types else []
    return ", and ".join([*(f"it takes no `{name}`" for name in rule.refused_inputs), *types])


def _restrictions(operator: Operator) -> str:
    """Return a sentence for each group of choices that rule out the same things."""
    groups = groupby(operator.restrictions, lambda rule: (rule.attribute, _refusals(rule)))
    return "\n".join(
        f"If `{attribute}` is {' or '.join(f'`{rule.choice}`' for rule in rules)}, {refusals}."
        for (attribute, refusals), rules in groups
    )


def _section(operator: Operator) -> str:
    summary, _, details = operator.doc.partition("\n\n")
    rows = [
        "| | Name | Type | Meaning |",
        "|---|---|---|---|",
        *(_port_row("input", port) for port in operator.inputs),
        *map(_attribute_row, operator.attributes),
        *(_port_row("output", port) for port in operator.outputs),
    ]
    opening = f"{summary} T is {_FAMILIES[operator.types]}."
    parts = [f"## {operator.name}", opening, "\n".join(rows), _restrictions(operator), details]
    return "\n\n".join(filter(None, parts)) + "\n"


def operators_page() -> str:
    return "\n".join([_INTRODUCTION, *map(_section, domain.OPERATORS.values()), _DIFFERENCES])


if __name__ == "__main__":
    PAGE.write_text(operators_page())
