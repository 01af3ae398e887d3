"""Converts the arrays of one call to a common type that the kernels take, without changing any value."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from onnx_ops.arrays.times import common_unit, in_unit
from onnx_ops.domain import NUMERIC_OR_BOOL

Array = NDArray[Any]

_ELEMENT_TYPES: dict[np.dtype[Any], int] = {helper.tensor_dtype_to_np_dtype(each): each for each in NUMERIC_OR_BOOL}
_WIDEST_TYPES = (np.dtype(np.int64), np.dtype(np.uint64), np.dtype(np.float64))
STRING_KINDS = "OUST"


class Operand(NamedTuple):
    array: Array
    is_typed: bool  # False where the caller gave only values, as in a list, and the type was chosen to fit them.


def element_type(dtype: np.dtype[Any]) -> int | None:
    """Return the dtype's ONNX element type, or None if the domain doesn't support it."""
    return TensorProto.STRING if dtype.kind in STRING_KINDS else _ELEMENT_TYPES.get(dtype)


def _precision(dtype: np.dtype[Any]) -> tuple[bool, int, int]:
    """Return whether the type has negative values, and its numbers of significand and exponent bits."""
    if dtype.kind == "b":
        return False, 1, 0
    if dtype.kind in "iu":
        return dtype.kind == "i", 8 * dtype.itemsize - (dtype.kind == "i"), 0
    info = ml_dtypes.finfo(dtype)
    return True, info.nmant + 1, info.nexp


@cache
def _holds(wide: np.dtype[Any], dtypes: frozenset[np.dtype[Any]]) -> bool:
    return all(has >= needs for dtype in dtypes for has, needs in zip(_precision(wide), _precision(dtype), strict=True))


@cache
def exact_common_type(dtypes: frozenset[np.dtype[Any]]) -> np.dtype[Any] | None:
    """Return the narrowest numeric type that holds every value of all these types, or None."""
    fitting = [dtype for dtype in _ELEMENT_TYPES if _holds(dtype, dtypes)]
    return min(fitting, key=lambda dtype: (dtype.itemsize, _precision(dtype)[::-1]), default=None)


def converts_exactly(array: Array, dtype: np.dtype[Any]) -> bool:
    if array.dtype.kind in "biu" and array.size:
        is_signed, bits, _ = _precision(dtype)
        if -(2**bits) * is_signed <= int(array.min()) and int(array.max()) < 2**bits:
            return True
    elif array.dtype in _ELEMENT_TYPES and _holds(dtype, frozenset([array.dtype])):
        return True
    try:
        with np.errstate(all="ignore"):
            converted = array.astype(dtype)
    except (OverflowError, ValueError):  # Python's numbers raise where NumPy's wrap round.
        return False
    return bool(
        np.all((converted.astype(object) == array.astype(object)) | ((array != array) & (converted != converted)))
    )


def _family(dtype: np.dtype[Any]) -> str:
    return "strings" if dtype.kind in STRING_KINDS else {"M": "dates", "m": "durations"}.get(dtype.kind, "numbers")


def _as_times(arrays: Sequence[Array], dtypes: frozenset[np.dtype[Any]], is_lookup: bool) -> list[Array] | None:
    if (dtype := common_unit(dtypes)) is None:
        return None
    pairs = [in_unit(array, dtype) if array.size else (np.empty(array.shape, dtype), True) for array in arrays]
    # In a lookup, one side that fits the unit is enough: a time that doesn't fit can't match it, so may become NaT.
    is_exact = (any if is_lookup else all)(fits for _, fits in pairs)
    return [converted for converted, _ in pairs] if is_exact else None


def _as_numbers(operands: Sequence[Operand], dtypes: frozenset[np.dtype[Any]]) -> list[Array] | None:
    typed = frozenset(array.dtype for array, is_typed in operands if is_typed and array.size)
    untyped = [array for array, is_typed in operands if not is_typed and array.size]
    preferred = exact_common_type(typed) if typed else None
    # Integers stay integers where they can.
    widest = _WIDEST_TYPES if all(dtype.kind in "biu" for dtype in dtypes) else (_WIDEST_TYPES[-1], *_WIDEST_TYPES[:-1])
    for dtype in (preferred, exact_common_type(dtypes), *widest):
        if dtype is not None and _holds(dtype, typed) and all(converts_exactly(array, dtype) for array in untyped):
            return [
                each.astype(dtype, copy=False) if each.size else np.empty(each.shape, dtype) for each, _ in operands
            ]
    return None


def with_common_type(op_name: str, operands: Sequence[Operand], *, is_lookup: bool = False) -> list[Array]:
    """Return the arrays converted to one type. An untyped operand takes the others' type if its values fit.

    `is_lookup` says that there are two operands, and that a value is compared only with those of the other.
    """
    arrays = [operand.array for operand in operands]
    if len({array.dtype for array in arrays}) == 1:
        return arrays
    dtypes = frozenset(array.dtype for array in arrays if array.size) or frozenset([arrays[0].dtype])
    family, *others = sorted(set(map(_family, dtypes)), reverse=True)
    if family == "strings" and not others:
        return [array if array.size else np.empty(array.shape, object) for array in arrays]
    if not others:
        converted = _as_numbers(operands, dtypes) if family == "numbers" else _as_times(arrays, dtypes, is_lookup)
        if converted is not None:
            return converted
    names = " and ".join(sorted(map(str, dtypes)))
    if others:
        raise TypeError(f"{op_name}: cannot compare {family} with {others[0]} ({names})")
    raise TypeError(f"{op_name}: no type holds both {names} exactly; convert one of them first")


def mixed_objects_error(op_name: str, items: Sequence[Any]) -> TypeError:
    """Return the error that explains why these objects can't form an array."""
    for position, item in enumerate(items):
        if item is None or type(item).__name__ == "NAType" or (isinstance(item, float) and item != item):
            if isinstance(item, float) and not isinstance(items[position - 1], str | bytes):
                continue  # NaN stands for a null only among strings.
            return TypeError(f"{op_name}: element {position} is null ({item}); drop or fill the missing values first")
    names = " and ".join(sorted({type(item).__name__ for item in items}))
    return TypeError(
        f"{op_name}: values must be all real numbers, all times, all str or all bytes, but there are {names}"
    )


def mixed_strings_error(op_name: str, arrays: Sequence[Array]) -> TypeError:
    """Return the error that explains why these arrays of objects are neither all str nor all bytes."""
    lists = [array.ravel().tolist() for array in arrays]
    mixed = [items for items in lists if len(set(map(type, items))) > 1]
    return mixed_objects_error(op_name, mixed[0] if mixed else [item for items in lists for item in items])
