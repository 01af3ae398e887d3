"""Random numbers, which have TensorFlow's distribution but not its values. tf2onnx seeds every unseeded op with 0."""

from random import Random
from typing import Any

import onnx_ir as ir

from onnx_ops.graph.building.arithmetic import scaled_to_integers
from onnx_ops.graph.building.builder import DOUBLE, FLOAT, INT64, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import amends, translates


def _mixed_seed(seed: int, seed2: int) -> float | None:
    """Mix TensorFlow's two seeds into one that a float32 attribute holds exactly, or return None if both are 0.

    ONNX Runtime's generator is linear, so seeds that were merely related would give correlated numbers.
    """
    return float(Random(f"{seed} {seed2}").randrange(1, 2**24)) if seed or seed2 else None


def _draw(op: Builder, marker: Marker, op_type: str, dtype: ir.DataType) -> ir.Value:
    seed = _mixed_seed(marker.attribute("seed", 0), marker.attribute("seed2", 0))
    return op.node(op_type, op.zeros(op.cast(marker.input(), INT64), dtype), seed=seed)[0]


@translates("RandomUniform", "RandomStandardNormal", opset=9)
def floats(op: Builder, marker: Marker) -> Outputs:
    dtype, op_type = marker.output_type(), "RandomUniformLike" if "Uniform" in marker.op_type else "RandomNormalLike"
    return [op.cast(_draw(op, marker, op_type, DOUBLE if dtype == DOUBLE else FLOAT), dtype)]


@translates("RandomUniformInt", opset=9)
def integers(op: Builder, marker: Marker) -> Outputs:
    low, high = (op.cast(marker.input(index), INT64) for index in (1, 2))
    span = marker.checked(op, op.Sub(high, low), op.Less(low, high), "its minval is not below its maxval")
    fractions = _draw(op, marker, "RandomUniformLike", DOUBLE)
    return [op.cast(scaled_to_integers(op, fractions, low, span), marker.output_type())]


@amends("Multinomial", becomes="tf2onnx's translation, seeded only if the op has a seed")
def seed_multinomial(node: Any) -> None:
    seed = _mixed_seed(node.get_attr_value("seed", 0), node.get_attr_value("seed2", 0))
    node.attr.pop("seed", None)
    if seed is not None:
        node.set_attr("seed", int(seed))
