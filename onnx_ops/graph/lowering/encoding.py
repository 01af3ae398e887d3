"""IndexOf in constant keys as a LabelEncoder, the one standard op that is a hash table."""

from typing import Any

import numpy as np
import onnx_ir as ir

from onnx_ops.domain import DOMAIN
from onnx_ops.graph.analysis.facts import facts_of
from onnx_ops.graph.analysis.propagation import readable_constant
from onnx_ops.graph.building.builder import FLOAT, INT64, ML_DOMAIN, STRING, Builder
from onnx_ops.graph.editing.tensors import elements_of

LABEL_ENCODER_FROM = 2  # The first version of its domain in which it takes integer keys.
# A runtime builds a table for each such node, but sorts a constant once for all its searches. So many numbers that
# many nodes read are searched. Strings never are: their search would sort them again in each run.
_MOST_TABLES, _MOST_KEYS_OF_A_SMALL_TABLE = 4, 1000


def _first_places(keys: list[Any]) -> dict[Any, int]:
    """Its versions disagree on a repeated key, and on NaN, so it gets neither."""
    firsts: dict[Any, int] = {}
    for place, key in enumerate(keys):
        if key == key:
            firsts.setdefault(key, place)
    return firsts


def _attributes(keys: ir.TensorProtocol, reader_count: int) -> dict[str, ir.Attr] | None:
    """None if they can't hold these keys exactly, or a search is better."""
    elements = elements_of(keys).ravel()
    if keys.dtype == STRING:
        try:
            name, values = "keys_strings", [text.decode() for text in elements]
        except UnicodeDecodeError:
            return None
    elif keys.dtype == ir.DataType.DOUBLE or (reader_count > _MOST_TABLES and keys.size > _MOST_KEYS_OF_A_SMALL_TABLE):
        return None
    elif keys.dtype.is_floating_point():
        name, values = "keys_floats", elements.astype(np.float32).tolist()
    else:
        name, values = "keys_int64s", elements.astype(np.int64).tolist()
    if not (pairs := list(_first_places(values).items())):
        return None
    if name == "keys_floats":
        # Version 2 is defined on the bits, so both zeros are listed.
        pairs += [(-key, place) for key, place in pairs if key == 0]
    table = {name: [key for key, _ in pairs], "values_int64s": [place for _, place in pairs]}
    return {each.name: each for each in (*ir.convenience.convert_attributes(table), ir.AttrInt64("default_int64", -1))}


def encoded_places(op: Builder, x: ir.Value, keys: ir.Value) -> ir.Value | None:
    """None unless the model can have the op, and the keys are a constant that suits it."""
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
