"""Writes generated/ from the table in onnx_ops/domain.py: `python -m cython_kernels.generate`."""

import json
from collections.abc import Iterable
from pathlib import Path

from onnx_ops.domain import DOMAIN, OPERATORS, OPSET_VERSION, Attribute, Extent, Layout, Operator, Port, Restriction

FOLDER = Path(__file__).with_name("generated")

_NOTICE = "Made from onnx_ops/domain.py by `python -m cython_kernels.generate`."
_ROWS = list(OPERATORS.values())
_ATTRIBUTES = {attribute.name: attribute for row in _ROWS for attribute in row.attributes}


def _enums() -> list[dict[str, int]]:
    """Return the members of each C enum, by name."""

    def numbered(names: Iterable[str]) -> dict[str, int]:
        return {name.upper(): number for number, name in enumerate(names)}

    return [
        {
            "OPSET_VERSION": OPSET_VERSION,
            "MAX_INPUTS": max(len(row.inputs) for row in _ROWS),
            "MAX_OUTPUTS": max(len(row.outputs) for row in _ROWS),
            "MAX_ATTRIBUTES": max(len(row.attributes) for row in _ROWS),
            "MAX_RESTRICTIONS": max(len(row.restrictions) for row in _ROWS),
            "OP_COUNT": len(_ROWS),
        },
        numbered(f"LAYOUT_{layout.name}" for layout in Layout),
        numbered(["EXTENT_NONE", *(f"EXTENT_{extent.name}" for extent in Extent)]),
        numbered(["ARITY_SINGLE", "ARITY_OPTIONAL", "ARITY_VARIADIC"]),
        numbered(["PRESENCE_OPTIONAL", "PRESENCE_DEFAULTED", "PRESENCE_REQUIRED"]),
        {
            f"{row.function_name}_{port.name}".upper(): index
            for row in _ROWS
            for ports in (row.inputs if row.layout is Layout.SEGMENTS else (), row.outputs)
            for index, port in enumerate(ports)
            if index
        },
        *(
            numbered(f"{attribute.name}_{choice}" for choice in attribute.choices)
            for attribute in _ATTRIBUTES.values()
            if attribute.kind is str
        ),
    ]


def _attribute_fields() -> list[str]:
    """Return the fields of the C struct Attributes: for each attribute, a flag and then its integers."""
    return [
        f"int64_t {field}"
        for name, attribute in _ATTRIBUTES.items()
        for field in (f"has_{name}", f"{name}[{attribute.count}]" if attribute.count > 1 else name)
    ]


def _names_header() -> Iterable[str]:
    yield from ("#ifndef ONNX_OPS_NAMES_H", "#define ONNX_OPS_NAMES_H", "", "#include <stdint.h>", "")
    yield f'#define DOMAIN_NAME "{DOMAIN}"'
    for members in _enums():
        yield from ("", "enum {", *(f"  {name} = {value}," for name, value in members.items()), "};")
    yield from ("", "typedef struct Attributes {", *(f"  {field};" for field in _attribute_fields()), "} Attributes;")
    kernels = (f"WITH({row.function_name})" if row.on_device else "WITHOUT" for row in _ROWS)
    yield from ("", "/* For each op in order, WITH(the name of its device kernel) or WITHOUT. */")
    yield " \\\n  ".join(["#define LIST_DEVICE_KERNELS(WITH, WITHOUT)", *kernels])
    yield from ("", "#endif")


def _names_declarations() -> Iterable[str]:
    yield from ("from libc.stdint cimport int64_t", "", 'cdef extern from "generated/names.h" nogil:')
    yield from ("    const char* DOMAIN_NAME", "", "    enum:")
    yield from (f"        {name}" for members in _enums() for name in members)
    yield from ("", "    ctypedef struct Attributes:", *(f"        {field}" for field in _attribute_fields()))


def _mask(bits: Iterable[int]) -> str:
    return f"{sum(1 << bit for bit in bits):#x}"


def _port(port: Port) -> str:
    """Return the C initialiser of a Port (contract/operator.h)."""
    extent = port.extent.name if port.extent else "NONE"
    return f'{{"{port.name}", {_mask(port.types)}, ARITY_{port.arity.upper()}, EXTENT_{extent}}}'


def _restriction(row: Operator, restriction: Restriction) -> str:
    """Return the C initialiser of a Restriction (contract/operator.h)."""
    attribute = [each.name for each in row.attributes].index(restriction.attribute)
    choice = f"{restriction.attribute}_{restriction.choice}".upper()
    inputs = _mask(map(row.input_index, restriction.refused_inputs))
    return f"{{{attribute}, {choice}, {inputs}, {_mask(restriction.refused_types)}}}"


def _attribute(attribute: Attribute) -> str:
    """Return the C initialiser of an Attribute (contract/operator.h)."""
    shared = _ATTRIBUTES[attribute.name]
    if (attribute.count, attribute.choices) != (shared.count, shared.choices):
        raise ValueError(f"the attributes named '{attribute.name}' share a field, and so must have one form")
    choices, default = "NULL", attribute.default
    least, most = "INT64_MIN" if attribute.least is None else attribute.least, "INT64_MAX"
    if attribute.kind is str:
        choices, default = f"{attribute.name}_choices", default and f"{attribute.name}_{default}".upper()
    elif attribute.choices:
        least, most = str(min(attribute.choices)), str(max(attribute.choices))
    presence = "REQUIRED" if attribute.required else "OPTIONAL" if default is None else "DEFAULTED"
    return (
        f'{{"{attribute.name}", {json.dumps(attribute.expected)}, {attribute.count}, {choices}, {least}, {most}, '
        f"PRESENCE_{presence}, {default or 0}, offsetof(Attributes, has_{attribute.name})}}"
    )


def _row(number: int, row: Operator) -> Iterable[str]:
    """Yield the lines of the C initialiser of an Operator (contract/operator.h)."""
    roles = map(row.input_index, (row.prepared_input, row.length_input, row.gather_input))
    tables = [
        [*map(_port, row.inputs)],
        [*map(_port, row.outputs)],
        [*map(_attribute, row.attributes)],
        [_restriction(row, each) for each in row.restrictions],
    ]
    numbers = ", ".join(map(str, (*roles, *map(len, tables))))
    yield f'  {{"{row.name}", {number}, {_mask(row.types)}, LAYOUT_{row.layout.name}, {numbers},'
    for entries in tables:
        yield "   {" + (",\n    ".join(entries) or "{0}") + "},"
    yield "  },"


def _table_header() -> Iterable[str]:
    yield from ('#include "contract/operator.h"', "")
    for name, attribute in _ATTRIBUTES.items():
        if attribute.kind is str:
            choices = ", ".join(map(json.dumps, attribute.choices))
            yield f"static const char* const {name}_choices[] = {{{choices}, NULL}};"
    yield from ("", "static const Operator operators[OP_COUNT] = {")
    yield from (line for number, row in enumerate(_ROWS) for line in _row(number, row))
    yield "};"


def _kernel_list() -> Iterable[str]:
    yield "from contract.call cimport KernelSet"
    for row in _ROWS:
        name = row.function_name
        yield f"from ops.{name} cimport {f'prepare_{name}, ' if row.prepared_input else ''}run_{name}"
    yield from ("", "", "cdef inline void list_ops(KernelSet* kernels) noexcept nogil:")
    for number, row in enumerate(_ROWS):
        yield f"    kernels.run[{number}] = run_{row.function_name}"
        if row.prepared_input:
            yield f"    kernels.prepare[{number}] = prepare_{row.function_name}"


def generated_files() -> dict[Path, str]:
    """Return the text that each generated file should have."""
    contents = {
        "names.h": _names_header(),
        "names.pxd": _names_declarations(),
        "table.h": _table_header(),
        "kernel_list.pxd": _kernel_list(),
    }
    return {
        FOLDER / name: "\n".join([f"/* {_NOTICE} */" if name.endswith(".h") else f"# {_NOTICE}", "", *lines, ""])
        for name, lines in contents.items()
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text)
