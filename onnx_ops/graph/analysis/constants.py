"""Questions about the elements of a large constant, such as a table of keys or weights. Each is answered once."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from onnx_ops.domain import NUMERIC_OR_BOOL
from onnx_ops.graph.analysis.facts import MAX_LOOKBACK, attribute, facts_of, made_by, operand, origin_of, static_size
from onnx_ops.graph.analysis.propagation import readable_constant
from onnx_ops.graph.editing.tensors import elements_of


def cast_exactly(array: NDArray[Any], dtype: ir.DataType | None) -> NDArray[Any] | None:
    """Return the array as a Cast gives it, or None if a value is rounded or wraps: runtimes differ there."""
    if dtype is None or dtype not in NUMERIC_OR_BOOL or array.dtype.kind == "O":
        return None
    with np.errstate(all="ignore"):
        cast = array.astype(dtype.numpy())
        is_exact = dtype == ir.DataType.BOOL or ((cast == array) & (cast.astype(array.dtype) == array)).all()
    return cast if is_exact else None


def stored_array(value: ir.Value, steps: int = MAX_LOOKBACK) -> NDArray[Any] | None:
    """Return the elements of a constant, which may have been reshaped, transposed or cast."""
    notes = facts_of(value).notes
    if "stored" not in notes and steps:
        notes["stored"] = _stored_array(value, steps - 1)
    return notes.get("stored")


def _stored_array(value: ir.Value, steps: int) -> NDArray[Any] | None:
    if (tensor := readable_constant(value)) is not None:
        return elements_of(tensor)
    if (size := static_size(value)) is None or value.shape is None:
        return None
    node = made_by(value, "Transpose", "Cast", "CastLike")
    earlier = operand(node) if node else origin_of(value)
    if earlier is value or (array := stored_array(earlier, steps)) is None or array.size != size:
        return None
    if node is None:
        return array.reshape(value.shape.numpy())
    return array.transpose(attribute(node, "perm")) if node.op_type == "Transpose" else cast_exactly(array, value.dtype)


def _holds(value: ir.Value, question: str, test: Callable[[NDArray[Any]], Any]) -> bool:
    notes = facts_of(value).notes
    if question not in notes:
        notes[question] = (array := stored_array(value)) is not None and bool(test(array))
    return bool(notes[question])


def _is_whole(value: ir.Value) -> bool:
    """Whether the value has no floats, or only floats that are cast from other types and can't have overflowed."""
    cast = made_by(origin_of(value), "Cast", "CastLike")
    is_wide = value.dtype in (ir.DataType.FLOAT, ir.DataType.DOUBLE)
    dtype = operand(cast).dtype if cast and is_wide else value.dtype
    return dtype is not None and (dtype.is_integer() or dtype == ir.DataType.BOOL)


def is_finite(value: ir.Value) -> bool:
    return _is_whole(value) or _holds(value, "finite", lambda x: x.dtype.kind != "O" and np.isfinite(x).all())


def has_no_nan(value: ir.Value) -> bool:
    return _is_whole(value) or _holds(value, "no NaN", lambda x: (x == x).all())


def are_distinct(value: ir.Value) -> bool:
    """Whether the value is a constant in which no two elements are equal."""
    return _holds(value, "distinct", lambda x: len(set(x.ravel().tolist())) == x.size)


def ascends(value: ir.Value, axis: int) -> bool:
    """Whether the value is a constant with no NaN, whose lanes along the axis ascend."""

    def test(array: NDArray[Any]) -> Any:
        lanes = np.moveaxis(array, axis, -1)
        return (lanes[..., :-1] <= lanes[..., 1:]).all()

    return _holds(value, f"ascends along {axis}", test)
