"""The columns and tables of pandas, Polars and Arrow, whose own conversion to NumPy can round integers.

A library is looked at only if the caller has imported it.
"""

import sys
from typing import Any

import numpy as np


def is_from(library: str, value: Any, *class_names: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name) for name in class_names))


def columns_of(value: Any) -> list[Any]:
    """The columns of a table. Anything else has none."""
    if is_from("pandas", value, "DataFrame"):
        return [column for _, column in value.items()]
    if is_from("polars", value, "DataFrame"):
        return list(value.get_columns())
    if is_from("polars", value, "Series") and is_from("polars", value.dtype, "Struct"):
        return columns_of(value.struct.unnest())
    if is_from("pyarrow", value, "Table", "RecordBatch"):
        return list(value.columns)
    return []


def _pandas_values(column: Any) -> Any:
    dtype = column.dtype
    if is_from("pandas", dtype, "ArrowDtype"):
        return _arrow_values(sys.modules["pyarrow"].array(column))
    if is_from("pandas", dtype, "DatetimeTZDtype"):
        return np.asarray(column, dtype.base)
    if is_from("pandas", dtype, "CategoricalDtype"):
        dtype = dtype.categories.dtype
    if dtype.kind in "biu" and np.any(missing := np.asarray(column.isna())):
        return np.where(missing, np.array(None), np.asarray(column.astype(object)))
    return np.asarray(column)


def _polars_values(column: Any) -> Any:
    dtype = column.dtype
    while is_from("polars", dtype, "Array"):
        dtype = dtype.inner
    if dtype.is_integer() and not hasattr(np, str(dtype).lower()):
        return column.to_list()  # NumPy has no integers of 128 bits.
    array = column.to_numpy()  # np.asarray would pad its strings, and drop their trailing NULs.
    return column.to_list() if array.dtype.kind == "f" and not dtype.is_float() else array


def _arrow_values(column: Any) -> Any:
    if is_from("pyarrow", column.type, "DictionaryType"):
        column = column.cast(column.type.value_type)
    array = np.asarray(column)
    is_float = sys.modules["pyarrow"].types.is_floating(column.type)
    return column.to_pylist() if array.dtype.kind == "f" and not is_float else array


def exact_values(op_name: str, value: Any) -> Any:
    """An array-like's values as an array or, where that would make floats of integers, as Python objects."""
    if is_from("pandas", value, "Series", "Index") or is_from("pandas.api.extensions", value, "ExtensionArray"):
        return np.asarray(value) if isinstance(value.dtype, np.dtype) else _pandas_values(value)
    if is_from("polars", value, "Series"):
        return _polars_values(value)
    if is_from("pyarrow", value, "Array", "ChunkedArray"):
        return _arrow_values(value)
    array = np.asarray(value)
    if array.dtype.kind == "f" and getattr(getattr(value, "dtype", None), "kind", None) in ("i", "u"):
        raise TypeError(f"{op_name}: this {type(value).__name__} makes floats of its integers; drop or fill its nulls")
    return array
