"""IndexOf in constant keys as a LabelEncoder, the one standard op that is a hash table."""

from typing import Any

import numpy as np
import onnx_ir as ir

from onnx_ops.domain import DOMAIN
from onnx_ops.graph.analysis.facts import facts_of
from onnx_ops.graph.analysis.propagation import readable_constant
from onnx_ops.graph.building.builder import FLOAT, INT64, LABEL_ENCODER_FROM, STRING, Builder
from onnx_ops.graph.editing.tensors import elements_of
from onnx_ops.graph.editing.walking import ML_DOMAIN

# A runtime builds a table for each LabelEncoder, but sorts a constant once for all its searches. So a large numeric
# constant with many readers is searched instead. Strings never are: their search would sort them again in each run.
_MAX_TABLES, _MAX_SMALL_TABLE_KEYS = 4, 1000


def _first_positions(keys: list[Any]) -> dict[Any, int]:
    """Map each key but NaN to its first position. LabelEncoder's versions disagree on a repeated key, and on NaN."""
    firsts: dict[Any, int] = {}
    for position, key in enumerate(keys):
        if key == key:
            firsts.setdefault(key, position)
    return firsts


def _attributes(keys: ir.TensorProtocol, reader_count: int) -> dict[str, ir.Attr] | None:
    """Return LabelEncoder's attributes, or None if they can't hold these keys exactly, or a search is better."""
    elements = elements_of(keys).ravel()
    if keys.dtype == STRING:
        try:
            name, values = "keys_strings", [text.decode() for text in elements]
        except UnicodeDecodeError:
            return None
    elif keys.dtype == ir.DataType.DOUBLE or (reader_count > _MAX_TABLES and keys.size > _MAX_SMALL_TABLE_KEYS):
        return None
    elif keys.dtype.is_floating_point():
        name, values = "keys_floats", elements.astype(np.float32).tolist()
    else:
        name, values = "keys_int64s", elements.astype(np.int64).tolist()
    if not (pairs := list(_first_positions(values).items())):
        return None
    if name == "keys_floats":
        # Version 2 is defined on the bits, so both zeros are listed.
        pairs += [(-key, position) for key, position in pairs if key == 0]
    table = {name: [key for key, _ in pairs], "values_int64s": [position for _, position in pairs]}
    return {each.name: each for each in (*ir.convenience.convert_attributes(table), ir.AttrInt64("default_int64", -1))}


def encoded_positions(op: Builder, x: ir.Value, keys: ir.Value) -> ir.Value | None:
    """Return IndexOf's result, or None unless the model may use LabelEncoder and the keys are a constant for it."""
    if op.ml_opset < LABEL_ENCODER_FROM or (tensor := readable_constant(keys)) is None:
        return None
    notes = facts_of(keys).notes
    if "encoder" not in notes:  # All the readers get the same attributes, so that sharing.py can store them once.
        notes["encoder"] = _attributes(tensor, sum(reader.domain == DOMAIN for reader in keys.consumers()))
    if notes["encoder"] is None:
        return None
    if tensor.dtype.is_floating_point():
        x = x if tensor.dtype == FLOAT else op.Cast(x, to=FLOAT)
    elif tensor.dtype != STRING:
        x = op.Cast(x, to=INT64)
    return op.LabelEncoder(x, domain=ML_DOMAIN, **notes["encoder"])
