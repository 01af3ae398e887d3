"""Exports a function with every length dynamic, and compares the model with eager PyTorch."""

import copy
from functools import cache

import onnx
import torch
from torch.autograd import forward_ad
from torch.onnx._internal.exporter._registration import ONNXRegistry

import onnx_ops
from onnx_ops import torch as ops
from onnx_ops.cli.feeds import run_session
from onnx_ops.torch.tensors import to_array
from tests.support import assert_identical, our_ops, quiet_options

_stock_registry = cache(ONNXRegistry.from_torchlib)


def _copy_of_stock_registry(**options):
    """Copy a cached registry. The exporter would rebuild it each time, which takes longer than a small export."""
    registry = copy.copy(_stock_registry(**options))
    registry.functions = {target: list(choices) for target, choices in registry.functions.items()}
    return registry


ONNXRegistry.from_torchlib = staticmethod(_copy_of_stock_registry)


class Model(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def export(function, example, exporter=ops.export, **options):
    dynamic = tuple(dict.fromkeys(range(x.ndim), torch.export.Dim.DYNAMIC) for x in example)
    return exporter(Model(function).eval(), tuple(example), dynamic_shapes=(dynamic,), verbose=False, **options)


def check(function, cases, expected_ops=None, **options):
    """Traces the first case, and runs them all."""
    model = export(function, cases[0], **options).model_proto
    assert expected_ops is None or our_ops(model) == expected_ops
    onnx.checker.check_model(model, full_check=True)
    session = onnx_ops.create_session(model, quiet_options())
    for inputs in cases:
        expected = function(*inputs)
        feeds = {port.name: to_array(x) for port, x in zip(session.get_inputs(), inputs, strict=True)}
        expected = expected if isinstance(expected, tuple) else [expected]
        assert_identical(run_session(session, feeds), [to_array(each) for each in expected])
    return model


def for_each(function):
    """One function of many inputs, since an export takes about as long for many nodes as for one."""

    def on_all(*inputs):
        results = map(function, inputs)
        return tuple(each for result in results for each in (result if isinstance(result, tuple) else [result]))

    return on_all


def draw(rng, dtype, *shape):
    return torch.from_numpy(rng.integers(-2, 9, shape)).to(dtype)


def pairs(rng, x_type=torch.int64, y_type=torch.int64):
    return [[draw(rng, x_type, n), draw(rng, y_type, m)] for n, m in [(9, 4), (300, 70), (3, 0), (0, 2)]]


def _backward(function, x):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(function(x).sum(), x)[0]


def _forward(function, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, x.cos()))).tangent


def _outer_tangent_only(function, x):
    one = torch.ones(())
    return torch.func.jvp(lambda x: torch.func.jvp(lambda c: c * function(x), (one,), (one,))[1], (x,), (x.cos(),))[1]


def _outer_gradient_only(function, x):
    return torch.func.grad(lambda x: torch.func.grad(lambda c: (c * function(x)).sum())(torch.ones(())))(x)


DERIVATIVES = {
    "backward": _backward,
    "forward": _forward,
    "outer tangent only": _outer_tangent_only,
    "outer gradient only": _outer_gradient_only,
    "hessian": lambda function, x: torch.func.hessian(lambda x: function(x).square().sum())(x),
    "by sample": lambda function, x: torch.vmap(torch.func.grad(lambda x: function(x).sum()))(torch.stack([x, -x])),
    "of a batch": lambda function, x: _backward(torch.vmap(function), torch.stack([x, -x])),
    "compiled forward": lambda function, x: torch.compile(
        lambda x: torch.func.jvp(function, (x,), (x.cos(),))[1], backend="aot_eager", fullgraph=True
    )(x),
    "compiled": lambda function, x: _backward(torch.compile(function, backend="aot_eager", fullgraph=True), x),
}
