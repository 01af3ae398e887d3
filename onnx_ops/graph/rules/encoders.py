"""IndexOf and GatherElements from a LabelEncoder with many keys."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from onnx_ops.domain import ANY_TYPE
from onnx_ops.graph.analysis.facts import UnprovenError, attribute, is_never_zero, operand, rank_of, size_of
from onnx_ops.graph.building.builder import ALLOW_ZERO_FROM, Builder
from onnx_ops.graph.rules.rule import Outputs, Rule

_MIN_KEYS = 1000
_MIN_LOOKUPS = 1000  # Below this, starting the added nodes costs more than they save.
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


def _gathered(op: Builder, table: ir.Value, positions: ir.Value, x: ir.Value) -> ir.Value:
    """Return `table[positions]` in the shape of `x`.

    Gather would do it in one node, but in ONNX Runtime that alone takes longer than the LabelEncoder.
    """
    if rank_of(x) == 1:
        return op.GatherElements(table, positions)
    chosen = op.GatherElements(table, op.flat(positions))
    # To Reshape, a length of 0 means the input's length, which is right for the first axis.
    if x.shape is not None and all(is_never_zero(length) for length in x.shape[1:]):
        return op.Reshape(chosen, op.Shape(x))
    op.require_opset(ALLOW_ZERO_FROM)  # Before that, the copies would undo the gain.
    return op.reshape_like(chosen, x)


def _index_of(op: Builder, node: ir.Node) -> Outputs | None:
    """Replace a large LabelEncoder by a lookup of positions.

        LabelEncoder<keys, values, default>(x)  ->  GatherElements([*values, default], IndexOf(x, keys))
        LabelEncoder<keys, 0..n-1, -1>(x)       ->  IndexOf(x, keys)

    It applies to at least 1,000 keys of the type of `x`, all distinct and none NaN, unless `x` is known to have fewer
    than 1,000 elements. The first form needs opset 14 if an axis of `x` after the first may be empty.
    """
    if not any(name.startswith("keys_") for name in node.attributes):
        return None
    x, (key_type, keys) = operand(node), _column(node, "keys")
    if len(keys) < _MIN_KEYS:
        return None
    value_type, values = _column(node, "values")
    if x.dtype != key_type or len(values) != len(keys):
        raise UnprovenError("its keys are not known to match its input's type and its values' number")
    if size_of(x).is_fixed_below(_MIN_LOOKUPS):
        raise UnprovenError(f"IndexOf is no faster on fewer than {_MIN_LOOKUPS:,} elements")
    if key_type.is_floating_point() and np.isnan(keys).any():
        raise UnprovenError("one of its keys is NaN, which IndexOf never finds")
    if len(set(keys)) != len(keys):
        raise UnprovenError("a key is repeated, and ONNX and ONNX Runtime disagree on which one counts")
    default = _default(node, value_type)
    (positions,) = op.ours("IndexOf", x, op.constant(keys, key_type))
    if value_type == ir.DataType.INT64 and default == -1 and values == list(range(len(keys))):
        return [positions]
    # The -1 of a missing key picks the last entry.
    return [_gathered(op, op.constant([*values, default], value_type), positions, x)]


INDEX_OF = Rule("IndexOf", ("ai.onnx.ml.LabelEncoder",), _index_of)
