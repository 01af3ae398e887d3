"""Checks the arguments that are not arrays, which the kernels would otherwise truncate."""

import operator
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from onnx_ops.domain import OPERATORS, AttributeValue


def as_integer(caller: str, name: str, value: Any) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{caller}: {name} must be an integer, but is {value!r}") from None
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{caller}: {name} {number} is out of range")
    return number


def as_axis(caller: str, value: Any) -> int | None:
    return None if value is None else as_integer(caller, "axis", value)


def as_flag(caller: str, name: str, value: Any) -> bool:
    if value is None or isinstance(value, (int, np.bool_, np.integer)):
        return bool(value)
    if getattr(value, "shape", None) == () and isinstance(value.item(), int):
        return bool(value)
    raise TypeError(f"{caller}: {name} must be True or False, but is {value!r}")


def _check_against_table(op_name: str, name: str, value: AttributeValue) -> None:
    attribute = next(each for each in OPERATORS[op_name].attributes if each.name == name)
    if not isinstance(value, attribute.kind) or not attribute.allows(value):
        raise ValueError(f"{op_name}: {name} must be {attribute.expected}, but is {value!r}")


def as_choice(op_name: str, name: str, value: str) -> str:
    _check_against_table(op_name, name, value)
    return value


def as_count(op_name: str, name: str, value: Any) -> int:
    count = as_integer(op_name, name, value)
    _check_against_table(op_name, name, count)
    return count


def check_type_is_allowed(op_name: str, element_type: int | None, name: object, attributes: Mapping[str, Any]) -> None:
    """Raise TypeError unless the op takes this type T with these attributes. The error calls the type `name`."""
    if element_type is None or element_type not in OPERATORS[op_name].types:
        raise TypeError(f"{op_name}: the input cannot have type {name}")
    if refusal := OPERATORS[op_name].refusal(element_type, (), attributes):
        raise TypeError(f"{op_name}: {refusal}")


def as_key(caller: str, value: Any) -> tuple[int, ...] | None:
    """Return SipHash's key, two signed or unsigned 64-bit words, as the signed integers that an attribute holds."""
    if value is None:
        return None
    try:
        if isinstance(value, bytes | Set | Mapping):  # These yield integers, but not the two words in order.
            raise TypeError
        words = [operator.index(word) for word in value]
    except TypeError:
        raise TypeError(f"{caller}: key must be two integers, but is {value!r}") from None
    if len(words) != 2 or not all(-(2**63) <= word < 2**64 for word in words):
        raise ValueError(f"{caller}: key must be two integers of 64 bits, but is {value!r}")
    return tuple(word - 2**64 * (word >= 2**63) for word in words)
