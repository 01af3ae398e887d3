"""IndexOf in constant keys as a LabelEncoder, the one standard op that is a hash table."""

from typing import Any

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.builder import INT64, ML_DOMAIN, Builder

LABEL_ENCODER_FROM = 2  # The first version of its domain in which it takes integer keys.


def _first_places(keys: list[Any]) -> dict[Any, int]:
    """Its versions disagree on a repeated key, and on NaN, so it gets neither."""
    firsts: dict[Any, int] = {}
    for place, key in enumerate(keys):
        if key == key:
            firsts.setdefault(key, place)
    return firsts


def encoded_places(op: Builder, x: ir.Value, keys: ir.TensorProtocol | None) -> ir.Value | None:
    """None if the model can't have the op, or its attributes can't hold these keys exactly."""
    if op.ml_opset < LABEL_ENCODER_FROM or keys is None or keys.dtype == ir.DataType.DOUBLE:
        return None
    if keys.dtype == ir.DataType.STRING:
        try:
            name, values = "keys_strings", [text.decode() for text in ir.to_proto(keys).string_data]
        except UnicodeDecodeError:
            return None
    elif keys.dtype.is_floating_point():
        name, values = "keys_floats", keys.numpy().astype(np.float32).ravel().tolist()
    else:
        name, values = "keys_int64s", keys.numpy().astype(np.int64).ravel().tolist()
    if not (firsts := _first_places(values)):
        return None
    pairs = list(firsts.items())
    if name == "keys_floats":
        # Version 2 is defined on the bits, so both zeros are listed.
        pairs += [(-key, place) for key, place in pairs if key == 0]
        x = x if keys.dtype == ir.DataType.FLOAT else op.Cast(op.rounded(x, keys.dtype), to=ir.DataType.FLOAT)
    elif name == "keys_int64s":
        x = op.Cast(x, to=INT64)
    table = {name: [key for key, _ in pairs], "values_int64s": [place for _, place in pairs]}
    return op.LabelEncoder(x, default_int64=-1, domain=ML_DOMAIN, **table)
