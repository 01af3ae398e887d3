"""Small models in onnx's text form, and what `optimize` must make of them."""

import re

import numpy as np
import onnx
from onnx import helper, parser

import onnx_ops
from tests.support import TOPK_IS_SOUND, assert_identical, our_ops, session_of

CONSTANTS = """
    int64[1] first = {0}, int64[1] second = {1}, int64[1] last = {-1}, int64[1] two = {2},
    int64 zero = {0}, int64 one = {1}, int64 big = {9223372036854775807}, float half = {0.5}
"""
LENGTHS = [{"N": 12, "M": 5, "B": 3}, {"N": 40, "M": 40, "B": 2}, {"N": 2, "M": 1, "B": 1}]


def parse(signature, body, functions="", opset=20):
    header = f'<ir_version: 9, opset_import: ["": {opset}, "local": 1, "{onnx_ops.DOMAIN}": 1]>'
    return parser.parse_model(f"{header} main {signature} <{CONSTANTS}> {{ {body} }} {functions}")


def draw(rng, dtype, shape):
    """Draw values with many ties or few. Floats are often NaN, infinite or a zero of either sign."""
    values = np.asarray(rng.integers(rng.choice([2, 9, 5000]), size=shape)).astype(dtype)
    if values.dtype.kind == "f":
        nans = [np.nan, -np.nan] if TOPK_IS_SOUND else []
        odd = rng.choice(np.array([*nans, np.inf, -np.inf, -0.0, 0.0], dtype), size=shape)
        values = np.where(rng.random(shape) < rng.choice([0, 0.3]), odd, values)
    return values


def feeds_for(rng, model, lengths):
    for value in model.graph.input:
        shape = [each.dim_value or lengths[each.dim_param] for each in value.type.tensor_type.shape.dim]
        yield value.name, draw(rng, helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type), shape)


def assert_rewritten(rng, model, ops, cases=None):
    optimized = onnx_ops.optimize(model)
    assert our_ops(optimized) == ops
    assert onnx_ops.optimize(optimized) == optimized
    onnx.checker.check_model(optimized, full_check=True)
    before, after = session_of(model, threads=1), session_of(optimized, threads=1)
    for feeds in cases or [dict(feeds_for(rng, model, lengths)) for lengths in LENGTHS * 6]:
        assert_identical(after.run(None, feeds), before.run(None, feeds))
    return optimized


def report_of(model):
    lines = []
    onnx_ops.optimize(model, report=lines.append)
    return lines


def assert_left(model, op, reason):
    """Assert that `optimize` doesn't make the op, and reports the reason.

    The reason may come with the second pass: a TopK that becomes a Sort is reported only as that.
    """
    lines = []
    for _ in range(2):
        model = onnx_ops.optimize(model, report=lines.append)
        assert op not in our_ops(model)
    assert reason is None or any(re.match(f"left .*({reason})", line) for line in lines), lines
