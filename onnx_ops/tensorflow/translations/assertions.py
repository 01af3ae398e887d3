"""The ops that only fail a run. adapter/assertions.py ties them to a result."""

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import rank_of
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.registry import translates


@translates("Assert", opset=9, becomes="a check")
def assertion(op: Builder, marker: Marker) -> Outputs:
    x, condition = marker.inputs
    holds = condition if rank_of(condition) == 0 else op.all_of(condition)
    return [marker.checked(op, x, holds, f"assertion failed: {marker.attribute('message')}")]


@translates("ControlEdge", opset=9, becomes="")
def control_edge(op: Builder, marker: Marker) -> Outputs:
    """Make `x` depend on another tensor, by a check that always passes but that no optimizer can fold away."""
    x, awaited = marker.inputs
    nothing = op.Compress(op.flat(awaited), [False])
    return [marker.checked(op, x, op.Equal(op.Size(nothing), 0), "")]


def is_finite(op: Builder, x: ir.Value) -> ir.Value:
    return op.Not(op.IsNaN(op.Sub(x, x)))


@translates("CheckNumerics", opset=9, becomes="a check")
def check_numerics(op: Builder, marker: Marker) -> Outputs:
    x = marker.input()
    return [marker.checked(op, x, op.all_of(is_finite(op, x)), f"{marker.attribute('message')}: NaN or infinity")]


@translates("EnsureShape", opset=9, becomes="a check")
def ensure_shape(op: Builder, marker: Marker) -> Outputs:
    x, wanted = marker.input(), marker.attribute("shape")
    if wanted is None:
        return [x]
    shape, known = op.Shape(x), [axis for axis, length in enumerate(wanted) if length >= 0]
    fits = op.Equal(op.Size(shape), len(wanted))
    if known:
        lengths = op.Gather(shape if rank_of(x) is not None else op.join(shape, [-1] * len(wanted)), known)
        fits = op.And(fits, op.all_of(op.Equal(lengths, [wanted[axis] for axis in known])))
    return [marker.checked(op, x, fits, f"the shape is not {list(wanted)}")]
