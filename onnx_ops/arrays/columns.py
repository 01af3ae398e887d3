"""Reads the columns and tables of pandas, Polars and Arrow exactly. Their own conversion to NumPy can round integers.

A library is looked at only if the caller has imported it.
"""

import sys
from typing import Any

import numpy as np

from onnx_ops.arrays.operands import Array, converts_exactly
from onnx_ops.arrays.times import TIME_KINDS, as_numpy_time


def is_from(library: str, value: Any, *class_names: str) -> bool:
    """Return whether the value is an instance of one of these classes. The library's version may lack some of them."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name, ()) for name in class_names))


def columns_of(value: Any) -> list[Any]:
    """Return the columns of a table, or an empty list if the value is not a table."""
    if is_from("pandas", value, "DataFrame"):
        return [column for _, column in value.items()]
    if is_from("polars", value, "DataFrame"):
        return list(value.get_columns())
    if is_from("polars", value, "Series") and is_from("polars", value.dtype, "Struct"):
        return columns_of(value.struct.unnest())
    if is_from("pyarrow", value, "Table", "RecordBatch"):
        return list(value.columns)
    return []


def _objects(items: list[Any]) -> Array:
    """Return the items as a vector of objects, even if they are lists themselves."""
    return np.fromiter(items, object, len(items))


def _take_with_nulls(values: Array, indices: Array) -> Array:
    """Return `values[indices]`, where an index of -1 gives a null: NaN for floats, NaT for times, or else None."""
    if not np.any(indices < 0):
        return values[indices]
    if values.dtype.kind in "f" + TIME_KINDS:
        return np.append(values, np.array(None).astype(values.dtype))[indices]
    return np.append(values.astype(object), np.array(None))[indices]


def _sparse_values(column: Any) -> Array:
    """Expand a sparse pandas array. pandas' own conversion promotes uint64 values with a fill of 0 to float64."""
    values, fill = column.sp_values, column.fill_value
    is_null = sys.modules["pandas"].isna(fill)
    indices = np.full(len(column), -1 if is_null else len(values))
    indices[column.sp_index.to_int_index().indices] = np.arange(len(values))
    if not is_null:
        filler = _objects([as_numpy_time(fill) if values.dtype.kind in TIME_KINDS else fill])
        fits = values.dtype.kind not in "biu" or converts_exactly(filler, values.dtype)
        values = np.append(values, filler.astype(values.dtype) if fits else filler)
    return _take_with_nulls(values, indices)


def _pandas_values(column: Any) -> Array:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return np.asarray(column)
    if is_from("pandas", column, "Series", "Index"):
        column = column.array
    if is_from("pandas", dtype, "ArrowDtype"):
        return _arrow_values(sys.modules["pyarrow"].array(column))
    if is_from("pandas", dtype, "DatetimeTZDtype"):
        return np.asarray(column, dtype.base)
    if is_from("pandas", dtype, "CategoricalDtype"):
        return _take_with_nulls(_pandas_values(dtype.categories), column.codes)
    if is_from("pandas", dtype, "SparseDtype"):
        return _sparse_values(column)
    if dtype.kind in "biu" and np.any(missing := np.asarray(column.isna())):
        return np.where(missing, np.array(None), np.asarray(column.astype(object)))
    array = np.asarray(column)
    return _objects(list(column)) if array.dtype.kind == "f" and dtype.kind in "iu" else array


def _polars_values(column: Any) -> Any:
    if is_from("polars", column.dtype, "BaseExtension"):
        column = column.ext.storage()
    dtype = column.dtype
    while is_from("polars", dtype, "Array"):
        dtype = dtype.inner
    if dtype.is_nested():
        return _objects(column.to_list())
    if dtype.is_integer() and not hasattr(np, str(dtype).lower()):
        return column.to_list()  # NumPy has no integers of 128 bits.
    array = column.to_numpy()  # np.asarray would pad its strings, and drop their trailing NULs.
    return column.to_list() if array.dtype.kind == "f" and not dtype.is_float() else array


def _decode(chunk: Any) -> Any:
    """Return the Arrow array's values in a plain, unencoded array. Arrow's own decoders lack many value types."""
    arrow = sys.modules["pyarrow"]
    if is_from("pyarrow", chunk, "Bool8Array"):
        return chunk.storage.cast(arrow.bool_())
    if is_from("pyarrow", chunk, "ExtensionArray"):
        return _decode(chunk.storage)
    if is_from("pyarrow", chunk, "StringViewArray"):
        return chunk.cast(arrow.large_string())
    if is_from("pyarrow", chunk, "BinaryViewArray"):
        return chunk.cast(arrow.large_binary())
    if is_from("pyarrow", chunk, "DictionaryArray"):
        values, indices = chunk.dictionary, chunk.indices
    elif is_from("pyarrow", chunk, "RunEndEncodedArray"):
        positions = np.arange(chunk.offset, chunk.offset + len(chunk))
        values, indices = chunk.values, np.searchsorted(np.asarray(chunk.run_ends), positions, "right")
    else:
        return chunk
    values = _decode(values)
    # Nested values are read as Python's objects, which needs no decoding.
    return chunk if arrow.types.is_nested(values.type) else values.take(indices)


def _arrow_values(column: Any) -> Array:
    arrow = sys.modules["pyarrow"]
    chunks = getattr(column, "chunks", [column]) or [arrow.nulls(0, column.type)]
    decoded = [_decode(chunk) for chunk in chunks]
    column = decoded[0] if len(decoded) == 1 else arrow.chunked_array(decoded)
    if arrow.types.is_nested(column.type) or arrow.types.is_dictionary(column.type):
        return _objects(column.to_pylist())
    array = np.asarray(column)
    is_float = arrow.types.is_floating(column.type)
    return _objects(column.to_pylist()) if array.dtype.kind == "f" and not is_float else array


def exact_values(op_name: str, value: Any) -> Any:
    """Return an array-like's values as an array, or as Python objects if an array would turn integers into floats."""
    if is_from("pandas", value, "Series", "Index") or is_from("pandas.api.extensions", value, "ExtensionArray"):
        return _pandas_values(value)
    if is_from("polars", value, "Series"):
        return _polars_values(value)
    if is_from("pyarrow", value, "Array", "ChunkedArray"):
        return _arrow_values(value)
    array = np.asarray(value)
    if array.dtype.kind == "f" and getattr(getattr(value, "dtype", None), "kind", None) in ("i", "u"):
        raise TypeError(f"{op_name}: this {type(value).__name__} makes floats of its integers; drop or fill its nulls")
    return array
