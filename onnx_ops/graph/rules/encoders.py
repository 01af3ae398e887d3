"""IndexOf and GatherElements from a LabelEncoder or a CategoryMapper of many elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from onnx_ops.domain import ANY_TYPE
from onnx_ops.graph.analysis.facts import UnprovenError, attribute, operand, rank_of, static_size
from onnx_ops.graph.building.builder import INT64, STRING, Builder
from onnx_ops.graph.editing.walking import ML_DOMAIN
from onnx_ops.graph.rules.rule import Outputs, Rule

_MIN_LOOKUPS = {"LabelEncoder": 16_384, "CategoryMapper": 4096}
# For each type that an attribute can hold without a tensor: its word in their names, and ONNX's default.
_PLAIN_TYPES = {
    ir.DataType.INT64: ("int64", -1),
    ir.DataType.FLOAT: ("float", -0.0),
    ir.DataType.STRING: ("string", "_Unused"),
}

# A type, and items as Python's numbers or bytes, which compare as the keys do and keep a string's trailing NUL.
_Column = tuple[ir.DataType, list[Any]]


def _plain(dtype: ir.DataType, items: Sequence[Any]) -> _Column:
    return dtype, [item.encode() if isinstance(item, str) else item for item in items]


def _in_tensor(tensor: Any) -> _Column:
    if isinstance(tensor, ir.ExternalTensor) or tensor.dtype not in ANY_TYPE:
        raise UnprovenError("its table is in another file, or of a type that onnx-ops doesn't take")
    is_text = tensor.dtype == ir.DataType.STRING
    return tensor.dtype, list(
        ir.serde.serialize_tensor(tensor).string_data
    ) if is_text else tensor.numpy().ravel().tolist()


def _column(node: ir.Node, name: str) -> _Column:
    """Return the encoder's "keys" or "values", from whichever attribute holds them."""
    forms = [
        _plain(dtype, items)
        for dtype, (word, _) in _PLAIN_TYPES.items()
        if (items := attribute(node, f"{name}_{word}s")) is not None
    ]
    if (tensor := attribute(node, f"{name}_tensor")) is not None:
        forms.append(_in_tensor(tensor))
    if len(forms) != 1:
        raise UnprovenError(f"it doesn't have just one list of {name}")
    return forms[0]


def _default(node: ir.Node, dtype: ir.DataType) -> Any:
    if (tensor := attribute(node, "default_tensor")) is not None:
        found = _in_tensor(tensor)
    elif dtype in _PLAIN_TYPES:
        word, default = _PLAIN_TYPES[dtype]
        found = _plain(dtype, [attribute(node, f"default_{word}", default)])
    else:
        found = dtype, []
    if found[0] != dtype or len(found[1]) != 1:
        raise UnprovenError("it doesn't have one default of its values' type")
    return found[1][0]


def _table_of_encoder(node: ir.Node) -> tuple[_Column, _Column]:
    keys, values = _column(node, "keys"), _column(node, "values")
    if STRING in (keys[0], values[0]):
        raise UnprovenError("ONNX Runtime's own table is as fast as ours for strings")
    return keys, values


def _table_of_mapper(node: ir.Node) -> tuple[_Column, _Column]:
    numbers = _plain(INT64, attribute(node, "cats_int64s", ()))
    texts = _plain(STRING, attribute(node, "cats_strings", ()))
    return (texts, numbers) if operand(node).dtype == STRING else (numbers, texts)


def _index_of(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace an encoder of many elements by a lookup of positions.

        LabelEncoder<keys, values, default>(x)  ->  GatherElements([*values, default], IndexOf(x, keys))
        LabelEncoder<keys, 0..n-1, -1>(x)       ->  IndexOf(x, keys)

    A CategoryMapper is treated alike. The keys must have the type of `x`, and be distinct and not NaN. `x` must be
    known to be large, since the gain is modest and the new nodes take longer to start.
    """
    is_mapper = node.op_type == "CategoryMapper"
    if not is_mapper and not any(name.startswith("keys_") for name in node.attributes):
        raise UnprovenError(f"it has the form of version 1 of {ML_DOMAIN}")
    x, ((key_type, keys), (value_type, values)) = (
        operand(node),
        (_table_of_mapper if is_mapper else _table_of_encoder)(node),
    )
    if x.dtype != key_type or len(values) != len(keys):
        raise UnprovenError("its keys are not known to match its input's type and its values' number")
    if (static_size(x) or 0) < (least := _MIN_LOOKUPS[node.op_type]):
        advice = "" if static_size(x) is not None else ": if every batch is that large, give the input a fixed shape"
        raise UnprovenError(f"IndexOf is faster only on {least:,} elements or more{advice}")
    if key_type.is_floating_point() and np.isnan(keys).any():
        raise UnprovenError("one of its keys is NaN, which IndexOf never finds")
    if len(set(keys)) != len(keys):
        raise UnprovenError("a key is repeated, and ONNX and ONNX Runtime disagree on which one counts")
    default = _default(node, value_type)
    (positions,) = op.ours("IndexOf", x, op.constant(keys, key_type))
    if value_type == INT64 and default == -1 and values == list(range(len(keys))):
        return [positions]
    # The -1 of a missing key picks the last entry. Gather alone would take longer than the encoder.
    chosen = op.GatherElements(
        op.constant([*values, default], value_type), positions if rank_of(x) == 1 else op.flat(positions)
    )
    return [chosen if rank_of(x) == 1 else op.Reshape(chosen, op.Shape(x))]


INDEX_OF = Rule("IndexOf", tuple(f"{ML_DOMAIN}.{op_type}" for op_type in _MIN_LOOKUPS), _index_of)
