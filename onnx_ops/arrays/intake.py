"""Converts the arguments of the NumPy functions to arrays. Each value is kept exactly, or refused with the cause."""

import array as stdlib_array
import ctypes
import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from onnx_ops import _native
from onnx_ops.arrays.columns import columns_of, exact_values
from onnx_ops.arrays.operands import (
    STRING_KINDS,
    Array,
    Operand,
    converts_exactly,
    element_type,
    mixed_objects_error,
    with_common_type,
)
from onnx_ops.arrays.string_columns import as_string_column
from onnx_ops.arrays.times import TIME_KINDS, TIME_SCALARS, as_numpy_time

Values = ArrayLike | Iterable[Any]

_MAX_RANK = 64  # NumPy's limit. It also ends the recursion into a list that holds itself.
_FLOAT64_EXACT_BELOW = 2**53  # From here on, float64 rounds some integers.
_BUFFERS = (stdlib_array.array, bytearray, memoryview, ctypes.Array)
_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")
_PYTHON_NUMBERS = {bool: np.dtype(np.bool_), int: np.dtype(np.int64), float: np.dtype(np.float64)}


def _is_array_like(value: Any) -> bool:
    return isinstance(value, _BUFFERS) or any(hasattr(value, name) for name in _ARRAY_PROTOCOLS)


def _is_collection(value: Any) -> bool:
    is_iterable = isinstance(value, Iterable) or (hasattr(value, "__len__") and hasattr(value, "__getitem__"))
    return is_iterable and not isinstance(value, str | bytes | Mapping)


def _number_type(kind: type) -> np.dtype[Any] | None:
    if issubclass(kind, np.generic):
        return np.dtype(kind) if np.dtype(kind).kind not in "SUMm" and element_type(np.dtype(kind)) else None
    return next((dtype for base, dtype in _PYTHON_NUMBERS.items() if issubclass(kind, base)), None)


def _from_integers(op_name: str, integers: Sequence[int], preferred: np.dtype[Any]) -> Array:
    lowest, highest = min(integers), max(integers)
    for dtype in (preferred, np.dtype(np.int64), np.dtype(np.uint64)):
        if dtype.kind in "iu" and np.iinfo(dtype).min <= lowest and highest <= np.iinfo(dtype).max:
            return np.fromiter(integers, dtype, len(integers))
    if (bits := max((~lowest).bit_length() + 1 if lowest < 0 else 0, highest.bit_length())) > 64:
        raise TypeError(f"{op_name}: an integer needs {bits} bits, but the widest types are int64 and uint64")
    raise TypeError(
        f"{op_name}: no one type holds all the integers from {lowest} to {highest}: neither int64 nor uint64"
    )


def _from_numbers(op_name: str, items: Sequence[Any], dtypes: set[np.dtype[Any]]) -> Array:
    if len(dtypes) == 1:
        with suppress(OverflowError):  # An integer may be beyond int64.
            return np.fromiter(items, next(iter(dtypes)), len(items))
    elif np.dtype(np.float64) in dtypes:
        with suppress(OverflowError):
            floats = np.fromiter(items, np.float64, len(items))
            if not np.any(np.abs(floats) >= _FLOAT64_EXACT_BELOW):
                return floats
    # Python compares its own integers and floats exactly, where NumPy's scalars round first.
    numbers = [item.item() if isinstance(item, np.generic) else item for item in items]
    promoted = np.result_type(*(np.float32 if dtype.kind == "V" else dtype for dtype in dtypes))
    if all(dtype.kind in "biu" for dtype in dtypes):
        return _from_integers(op_name, numbers, promoted)
    objects = np.fromiter(numbers, object, len(numbers))
    for dtype in (promoted, np.dtype(np.int64), np.dtype(np.uint64)):
        if converts_exactly(objects, dtype):
            return objects.astype(dtype)
    hint = "; if NaN stands for a null, drop or fill it first" * bool(np.any(objects != objects))
    raise TypeError(f"{op_name}: no one type holds all the numbers of this list exactly{hint}")


def _from_times(op_name: str, items: Sequence[Any]) -> Array:
    try:
        times = [as_numpy_time(item) for item in items]
    except OverflowError:
        raise TypeError(f"{op_name}: a timedelta is beyond the range of timedelta64[us]") from None
    positions_by_unit = defaultdict(list)
    for position, time in enumerate(times):
        if time == time:
            positions_by_unit[time.dtype].append(position)
    groups = [
        Operand(np.array([times[position] for position in group], dtype), False)
        for dtype, group in positions_by_unit.items()
    ]
    converted = with_common_type(op_name, groups) if groups else []
    array = np.full(len(times), "NaT", (converted or times)[0].dtype)
    for group, values in zip(positions_by_unit.values(), converted, strict=True):
        array[group] = values
    return array


def _stack(op_name: str, pieces: Iterable[Any], axis: int, depth: int) -> Array:
    arrays = [_read(op_name, piece, depth + 1).array for piece in pieces]
    if len({array.shape for array in arrays}) > 1:
        raise ValueError(f"{op_name}: the input is not rectangular: its rows differ in shape")
    arrays = with_common_type(op_name, [Operand(array, False) for array in arrays])
    if len({array.dtype for array in arrays}) > 1:
        # Strings of fixed width would all be padded to the longest.
        arrays = [array.astype(object) for array in arrays]
    return np.stack(arrays, axis)


def _from_items(op_name: str, items: Sequence[Any], depth: int) -> Array:
    """Return a list's items as an array, in a type that holds them all exactly.

    The items' types are examined first, since NumPy's own guess rounds integers, pads strings and turns numbers into
    text.
    """
    if depth > _MAX_RANK:
        raise ValueError(f"{op_name}: the input is nested more than {_MAX_RANK} deep")
    if not items:
        return np.empty(0)
    if type(items[0]) is int:
        # The commonest list needs only one pass, since struct refuses whatever is not an int64.
        integers = np.empty(len(items), np.int64)
        with suppress(struct.error, TypeError):
            struct.Struct(f"{len(items)}q").pack_into(integers.data, 0, *items)
            return integers
    if isinstance(items[0], str | bytes) and _native.collect_strings(items, strings := np.empty(len(items), object)):
        return strings
    kinds = set(map(type, items))
    if kinds <= {list, tuple} and len(set(map(len, items))) == 1:
        flat = _from_items(op_name, list(chain.from_iterable(items)), depth + 1)
        return flat.reshape(len(items), len(items[0]), *flat.shape[1:])
    if kinds == {np.ndarray} and len({row.dtype for row in items}) == len({row.shape for row in items}) == 1:
        return _from_array(op_name, np.array(items), depth).array
    dtypes = [dtype for kind in kinds if (dtype := _number_type(kind)) is not None]
    if len(dtypes) == len(kinds):
        return _from_numbers(op_name, items, set(dtypes))
    if all(issubclass(kind, TIME_SCALARS) for kind in kinds):
        return _from_times(op_name, items)
    if any(not isinstance(item, np.generic) and (_is_array_like(item) or _is_collection(item)) for item in items):
        return _stack(op_name, items, 0, depth)
    raise mixed_objects_error(op_name, items)


def _from_array(op_name: str, array: Array, depth: int) -> Operand:
    if array.dtype.kind == "O" and array.size and not isinstance(array.flat[0], str | bytes):
        items = array.ravel().tolist()
        if any(issubclass(kind, list | tuple | np.ndarray) for kind in set(map(type, items))):
            # A column of lists arrives in this form, perhaps with its integers already rounded.
            raise TypeError(f"{op_name}: the elements are themselves lists or arrays; flatten or stack them first")
        return Operand(_from_items(op_name, items, depth + 1).reshape(array.shape), False)
    if array.dtype.kind not in TIME_KINDS:
        if array.dtype.kind in STRING_KINDS:
            return Operand(array, True)
        if element_type(array.dtype if array.dtype.isnative else array.dtype.newbyteorder()) is None:
            raise TypeError(f"{op_name}: the input cannot have type {array.dtype}")
    if not (array.dtype.isnative and array.flags.c_contiguous and array.flags.aligned):
        array = array.astype(array.dtype if array.dtype.isnative else array.dtype.newbyteorder(), order="C")
    return Operand(array, True)


def _read(op_name: str, value: Any, depth: int) -> Operand:
    if type(value) is np.ndarray:
        return _from_array(op_name, value, depth)
    if isinstance(value, list | tuple):
        return Operand(_from_items(op_name, value, depth), False)
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{op_name}: a masked array would lose its mask; pass .compressed() or .filled(...)")
    if columns := columns_of(value):
        return Operand(np.ascontiguousarray(_stack(op_name, columns, 1, depth)), True)
    if _is_array_like(value) and not isinstance(value, str | bytes):
        return _read(op_name, exact_values(op_name, value), depth)
    if _is_collection(value):
        return _read(op_name, list(value), depth)
    return Operand(_from_items(op_name, [value], depth).reshape(()), False)


def as_operand(op_name: str, value: Any) -> Operand:
    """Return the values as an array. Unless they are strings, it is contiguous, aligned and in native byte order."""
    if not isinstance(value, np.ndarray | list) and (column := as_string_column(value)) is not None:
        return Operand(cast(Array, column), True)
    return _read(op_name, value, 0)
