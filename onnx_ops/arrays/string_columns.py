"""Lets the kernels read Arrow's UTF-8 strings in place, also in pandas and Polars, with no Python object for each."""

import sys
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnx_ops.arrays.columns import is_from


def _offset_type(column: Any) -> type[np.integer] | None:
    arrow = sys.modules["pyarrow"]
    return np.int32 if column.type == arrow.string() else np.int64 if column.type == arrow.large_string() else None


def _write_spans(chunk: Any, spans: NDArray[np.intp]) -> None:
    """Fill `spans` with the address and the length of each string of an Arrow array, and check its offsets."""
    _, offset_buffer, text = chunk.buffers()
    offsets = np.frombuffer(offset_buffer, _offset_type(chunk), chunk.offset + len(chunk) + 1)[chunk.offset :]
    text = text or sys.modules["pyarrow"].py_buffer(b"")
    addresses, lengths = spans.T
    np.add(offsets[:-1], text.address, addresses, dtype=np.intp)
    np.subtract(offsets[1:], offsets[:-1], lengths, dtype=np.intp)
    if offsets.min() < 0 or offsets[-1] > text.size or lengths.min() < 0:
        raise ValueError("the offsets of this Arrow column of strings are corrupt")


class StringColumn:
    """Wraps an Arrow column in as much of the interface of a vector of `str` objects as the functions use."""

    dtype = np.dtype(object)
    ndim = 1

    def __init__(self, column: Any) -> None:
        self._column, self.size, self.shape = column, len(column), (len(column),)
        self.spans = np.empty((self.size, 2), np.intp)  # The address and the length of each string.
        start = 0
        for chunk in filter(len, getattr(column, "chunks", [column])):
            _write_spans(chunk, self.spans[start : start + len(chunk)])
            start += len(chunk)

    def ravel(self) -> "StringColumn":
        return self

    def __getitem__(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        # Several chunks together can outgrow offsets of 32 bits.
        return np.array(self._column.cast(sys.modules["pyarrow"].large_string()).take(indices))

    def tolist(self) -> Any:
        return self._column.to_pylist()


def as_string_column(value: Any) -> StringColumn | None:
    """Wrap a non-empty column of Arrow strings that has no nulls. Return None for any other value."""
    if is_from("pandas", value, "Series", "Index") and not is_from("pandas", value, "MultiIndex"):
        value = value.array
    if is_from("pandas.arrays", value, "ArrowExtensionArray"):
        value = value.__arrow_array__()
    if is_from("polars", value, "Series") and is_from("polars", value.dtype, "String") and find_spec("pyarrow"):
        value = value.to_arrow()
    if not is_from("pyarrow", value, "Array", "ChunkedArray") or value.null_count or not len(value):
        return None
    return StringColumn(value) if _offset_type(value) else None
