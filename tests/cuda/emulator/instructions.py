"""The meaning of each PTX instruction that the emulator knows, as C++. Types and helpers are in instructions.h.

A register holds plain bits. An instruction reads its operands as the type that its name ends with.
"""

import re
from typing import NamedTuple

from tests.cuda.emulator.ptx import Unsupported

_INTEGER, _FLOAT = "(?P<type>[usb](?:16|32|64))", "(?P<type>f32|f64)"
_NUMBER, _BITS = "(?P<type>[usbf](?:8|16|32|64))", "(?P<type>b16|b32|b64|pred)"
_SCOPE = r"\.relaxed\.(?:cta|gpu)"
_SPACE = r"(?:\.(?P<space>global|shared|local|param))?"
_ACCESS = rf"(?P<is_strong>\.volatile|{_SCOPE})?{_SPACE}(?:\.nc)?(?:\.v[24])?\.{_NUMBER}"

# Instructions that set their first operand to an expression of the others, which are a, b, c and d.
_EXPRESSIONS = {
    rf"add\.{_INTEGER}": "{a} + {b}",
    rf"sub\.{_INTEGER}": "{a} - {b}",
    rf"neg\.{_INTEGER}": "-{a}",
    rf"mul\.lo\.{_INTEGER}": "{a} * {b}",
    rf"mad\.lo\.{_INTEGER}": "{a} * {b} + {c}",
    rf"mul\.wide\.{_INTEGER}": "wide_product({a}, {b})",
    rf"mul\.hi\.{_INTEGER}": "wide_product({a}, {b}) >> 8 * sizeof({type})",
    rf"div\.{_INTEGER}": "{a} / divisor({b}, {source})",
    rf"rem\.{_INTEGER}": "{a} % divisor({b}, {source})",
    rf"min\.{_INTEGER}": "{a} < {b} ? {a} : {b}",
    rf"max\.{_INTEGER}": "{a} > {b} ? {a} : {b}",
    rf"add(?:\.rn)?\.{_FLOAT}": "result_bits({a} + {b})",
    rf"mul(?:\.rn)?\.{_FLOAT}": "result_bits({a} * {b})",
    rf"div\.rn\.{_FLOAT}": "result_bits({a} / {b})",
    rf"and\.{_BITS}": "{a} & {b}",
    rf"or\.{_BITS}": "{a} | {b}",
    rf"xor\.{_BITS}": "{a} ^ {b}",
    r"not\.(?P<type>pred)": "!{a}",
    rf"not\.{_INTEGER}": "~{a}",
    rf"shl\.{_INTEGER}": "shift_left({a}, {raw_b})",
    rf"shr\.{_INTEGER}": "shift_right({a}, {raw_b})",
    rf"popc\.{_BITS}": "__builtin_popcountll({a})",
    rf"clz\.{_BITS}": "leading_zeros({a})",
    rf"brev\.{_BITS}": "reverse_bits({a})",
    rf"bfi\.{_BITS}": "insert_bits({a}, {b}, {c}, {d})",
    r"bmsk\.clamp\.(?P<type>b32)": "shift_left(~shift_left(~0u, {b}), {a})",
    r"prmt\.(?P<type>b32)": "permute_bytes({a}, {b}, {c})",
    rf"selp\.{_NUMBER}": "{raw_c} ? {raw_a} : {raw_b}",
    rf"setp\.eq\.{_NUMBER}": "{a} == {b}",
    rf"setp\.ne\.{_INTEGER}": "{a} != {b}",
    rf"setp\.neu\.{_FLOAT}": "{a} != {b}",
    rf"setp\.nan\.{_FLOAT}": "{a} != {a} || {b} != {b}",
    rf"setp\.lt\.{_NUMBER}": "{a} < {b}",
    rf"setp\.le\.{_NUMBER}": "{a} <= {b}",
    rf"setp\.gt\.{_NUMBER}": "{a} > {b}",
    rf"setp\.ge\.{_NUMBER}": "{a} >= {b}",
    r"cvt\.(?P<target>[us]\d+)\.(?P<type>[us]\d+)": "{target}({a})",
    rf"cvt\.rn\.(?P<target>f32|f64)\.{_INTEGER}": "bits_of({target}({a}))",
    r"cvt\.f64\.(?P<type>f32)": "bits_of(f64({a}))",
    r"cvt\.f32\.f16": "result_bits(widen_float16({raw_a}))",
    r"cvt\.rzi\.s64\.(?P<type>f64)": "truncate({a})",
    # Only shared memory has addresses of its own here. The others are generic from the start.
    r"cvta(?:\.to)?\.(?:global|local|param)\.(?P<type>u64)": "{a}",
    r"cvta\.shared\.(?P<type>u64)": "address_in(kSharedRegion, {a})",
    r"bar\.red\.or\.pred": "barrier(thread, {raw_a}, {raw_b}, {site}, {source})",
    r"vote\.(?:sync\.ballot|ballot\.sync)\.b32": "ballot(thread, {raw_a}, {raw_b}, {source})",
    r"vote\.sync\.any\.pred": "ballot(thread, {raw_a}, {raw_b}, {source}) != 0",
    r"vote\.sync\.all\.pred": "ballot(thread, !{raw_a}, {raw_b}, {source}) == 0",
}

_ATOMIC_UPDATES = {
    "add": "old + {0}",
    "and": "old & {0}",
    "min": "old < {0} ? old : {0}",
    "max": "old > {0} ? old : {0}",
    "cas": "old == {0} ? {1} : old",
}


class Instruction(NamedTuple):
    """An instruction whose operands are already C++. Each is a list: of one, or of the parts of a vector or a pair."""

    opcode: str
    operands: list[list[str]]
    site: int  # Tells it from the other instructions of its kernel.
    source: str


def _as(kind, operand):
    return f"float_from<{kind}>({operand})" if kind[0] == "f" else f"{kind}({operand})"


def _stored_as(kind):
    return kind.replace("f", "b")


def _expression(template):
    def translate(instruction, **parts):
        (target,), *operands = instruction.operands
        for name, (operand,) in zip("abcd", operands, strict=False):
            parts |= {name: _as(parts.get("type", "b32"), operand), f"raw_{name}": operand}
        return f"{target} = {template.format(site=instruction.site, source=instruction.source, **parts)};"

    return translate


def _move(instruction, type):
    """Copy a value, or join or split the parts of a vector."""
    targets, values = instruction.operands
    if len(targets) == len(values) == 1:
        return f"{targets[0]} = {values[0]};"
    width = int(type[1:]) // max(len(targets), len(values))
    whole = " | ".join(f"u64({value}) << {index * width}" for index, value in enumerate(values))
    return " ".join(f"{target} = ({whole}) >> {index * width};" for index, target in enumerate(targets))


def _reach(instruction, address, access, space, kind, count=1):
    """Return C++ that checks an access, and points `at` to its memory."""
    arguments = f"{access}, Space::k{(space or 'generic').title()}, {count} * sizeof({kind})"
    return f"auto* at = ({kind}*)reach<{arguments}>(thread, {address}, {instruction.source});"


# Other threads get a turn before each access that they may race with, and so within any loop that waits for them.
_PAUSE = "pause(thread);"


def _load(instruction, is_strong, space, type):
    targets, (address,) = instruction.operands
    reach = _reach(instruction, address, "kLoad", space, _stored_as(type), len(targets))
    loads = " ".join(f"{target} = at[{index}];" for index, target in enumerate(targets))
    return f"{_PAUSE if is_strong else ''} {reach} {loads}"


def _store(instruction, is_strong, space, type):
    (address,), values = instruction.operands
    reach = _reach(instruction, address, "kStore", space, _stored_as(type), len(values))
    stores = " ".join(f"at[{index}] = {value};" for index, value in enumerate(values))
    return f"{_PAUSE if is_strong else ''} {reach} {stores}"


def _atomic(instruction, space, update, type):
    (target,), (address,), *values = instruction.operands
    new = _ATOMIC_UPDATES[update].format(*(_as(type, value) for (value,) in values))
    reach = _reach(instruction, address, "kUpdate", space, type)
    return f"{_PAUSE} {reach} {type} old = *at; *at = {new}; {target} = old;"


def _shuffle(instruction, mode):
    (target, *is_valid), (value,), (offset,), (clamp,), (mask,) = instruction.operands
    lane = f"int lane = shuffle_source(Shuffle::k{mode.title()}, thread.index % 32, {offset}, {clamp});"
    flag = "".join(f"{each} = lane >= 0;" for each in is_valid)
    return f"{lane} {target} = shuffle(thread, {value}, lane, {mask}, {instruction.source}); {flag}"


def _statement(template):
    def translate(instruction):
        operands = (operand for (operand,) in instruction.operands)
        return template.format(*operands, site=instruction.site, source=instruction.source)

    return translate


_TRANSLATIONS = {pattern: _expression(template) for pattern, template in _EXPRESSIONS.items()} | {
    r"mov\.(?P<type>\w+)": _move,
    rf"ld{_ACCESS}": _load,
    rf"st{_ACCESS}": _store,
    rf"atom{_SPACE}\.(?P<update>{'|'.join(_ATOMIC_UPDATES)})(?:{_SCOPE})?\.{_INTEGER}": _atomic,
    r"shfl\.sync\.(?P<mode>up|down|bfly|idx)\.b32": _shuffle,
    r"bra(?:\.uni)?": _statement("goto {0};"),
    r"ret|exit": _statement("return;"),
    r"bar\.sync": _statement("barrier(thread, {0}, false, {site}, {source});"),
    r"bar\.warp\.sync": _statement("ballot(thread, false, {0}, {source});"),
    r"membar\.cta|nanosleep\.u32": _statement(_PAUSE),
}


def translate_instruction(instruction):
    for pattern, translate in _TRANSLATIONS.items():
        if match := re.fullmatch(pattern, instruction.opcode):
            return translate(instruction, **match.groupdict())
    raise Unsupported(f"unknown instruction {instruction.opcode}, from {instruction.source}")
