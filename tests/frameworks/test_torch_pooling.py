"""Pooling from PyTorch: what our export makes of it, and what `optimize` makes of the stock exporters' models."""

import io

import numpy as np
import onnx
import pytest
import torch

import onnx_ops
from tests.frameworks.torch_support import Model, export
from tests.support import assert_identical, our_ops, session_of, shapes_made

pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

F = torch.nn.functional
WIDTH = 7


def by_torchscript(function, example, is_dynamic=True, opset=18):
    names, file = [f"x{index}" for index in range(len(example))], io.BytesIO()
    axes = {name: [0] for name in names} if is_dynamic else None
    torch.onnx.export(
        Model(function), example, file, dynamo=False, input_names=names, dynamic_axes=axes, opset_version=opset
    )
    return onnx.load_from_string(file.getvalue())


def by_dynamo(function, example, is_dynamic=True, exporter=torch.onnx.export):
    shapes = (({0: torch.export.Dim.DYNAMIC},) * len(example),) if is_dynamic else None
    return exporter(Model(function).eval(), example, dynamic_shapes=shapes, verbose=False).model_proto


def by_ours(function, example):
    return by_dynamo(function, example, exporter=onnx_ops.torch.export)


def run(model, inputs):
    session = session_of(model, threads=1)
    return session.run(None, {port.name: np.asarray(x) for port, x in zip(model.graph.input, inputs, strict=True)})


TABLE = torch.arange(-30.0, 40).reshape(10, WIDTH) * 360  # Its means are exact.
BAGS = torch.tensor([1, 2, 4, 5, 1, 3]), torch.tensor([0, 2, 5]), torch.tensor([1.0, 2, -1, 0, 3, 1])
ODD_OFFSETS = [0, 0, 6], [0, 3, 3], [2, 3, 4], [4, 1, 5], [0, -2, 6], [0, 2, 9], [6, 6, 6], [0, 1, 6]


def in_every_mode(**options):
    def pooled(ids, offsets, weights):
        plain = [F.embedding_bag(ids, TABLE, offsets, mode=mode, **options) for mode in ("sum", "mean", "max")]
        return *plain, F.embedding_bag(ids, TABLE, offsets, mode="sum", per_sample_weights=weights, **options)

    return pooled


@pytest.mark.parametrize(
    ("exporter", "options", "settings"),
    [
        *((each, {"include_last_offset": last}, {}) for each in (by_dynamo, by_torchscript) for last in (False, True)),
        (by_dynamo, {"padding_idx": 1}, {}),
        (by_dynamo, {"padding_idx": 0, "include_last_offset": True}, {}),
        (by_dynamo, {}, {"is_dynamic": False}),
        (by_torchscript, {}, {"is_dynamic": False, "opset": 12}),
    ],
)
def test_optimize_replaces_the_loop_over_bags(exporter, options, settings):
    model, lines = exporter(in_every_mode(**options), BAGS, **settings), []
    optimized = onnx_ops.optimize(model, report=lines.append)
    onnx.checker.check_model(optimized, full_check=True)
    assert "Loop" not in {node.op_type for node in optimized.graph.node}
    assert sum("rounding" in line for line in lines) == our_ops(optimized).count("SegmentReduce") == 4
    assert (6, WIDTH) not in shapes_made(optimized, BAGS)
    for offsets in ODD_OFFSETS:
        inputs = np.array([1, -2, 4, 0, -9, 3]), np.array(offsets), BAGS[2]
        if max(offsets) <= 6 or "padding_idx" not in options:  # That Loop would fail.
            for result, expected in zip(run(optimized, inputs), run(model, inputs), strict=True):
                np.testing.assert_allclose(result, expected, rtol=1e-6, strict=True, err_msg=str(offsets))


def test_optimize_leaves_a_loop_that_does_something_else():
    model = by_torchscript(lambda ids, offsets: F.embedding_bag(ids, TABLE, offsets, mode="max"), BAGS[:2])
    [body] = (node.attribute[0].g for node in model.graph.node if node.op_type == "Loop")
    [reduction] = (node for node in body.node if node.op_type == "ReduceMax")
    reduction.op_type = "ReduceMin"
    assert onnx_ops.optimize(model) == model


def convolved(x, sources, targets, weights):
    """Pool over edges in the ways that libraries for graphs do."""
    messages = x.index_select(0, sources) * weights.view(-1, 1)
    index = targets.view(-1, 1).expand_as(messages)
    sums = messages.new_zeros(x.size(0), messages.size(1)).scatter_add(0, index, messages)
    return sums, x.scatter_add(0, targets[:, None].expand(-1, WIDTH), x[sources])


@pytest.mark.parametrize("exporter", [by_ours, by_dynamo, by_torchscript])
def test_no_tensor_has_a_row_for_each_edge(exporter):
    def graph(edges):
        return torch.randn(9, WIDTH), torch.randint(9, (edges,)), torch.randint(9, (edges,)), torch.randn(edges)

    torch.manual_seed(0)
    model, inputs = onnx_ops.optimize(exporter(convolved, graph(20))), graph(500)
    assert our_ops(model) == ["SegmentReduce"] * 2
    assert (500, WIDTH) not in shapes_made(model, inputs)
    for result, expected in zip(run(model, inputs), convolved(*inputs), strict=True):
        np.testing.assert_allclose(result, expected, atol=1e-4)


def test_a_sum_has_the_bits_of_index_add():
    torch.manual_seed(0)
    inputs = torch.randn(5, 40), torch.randint(5, (3000,)), torch.randn(3000, 40)
    model = export(lambda x, ids, rows: x.index_add(0, ids, rows), inputs).model_proto
    assert_identical(run(model, inputs), [inputs[0].index_add(0, *inputs[1:]).numpy()])


def test_bags_export_without_a_loop_or_gathered_rows():
    model = by_ours(in_every_mode(padding_idx=1), BAGS)
    assert "Loop" not in {node.op_type for node in model.graph.node}
    assert (6, WIDTH) not in shapes_made(model, BAGS)
    with pytest.raises(Exception, match="must ascend"):
        run(model, (BAGS[0], np.array([0, 3, 2]), BAGS[2]))


def test_the_other_results_of_a_bag_are_not_made_up():
    model = by_ours(lambda ids, offsets: torch.embedding_bag(TABLE, ids, offsets, False, 2)[3], BAGS[:2])
    with pytest.raises(Exception, match="only the first result"):
        run(model, BAGS[:2])


@pytest.mark.parametrize("exporter", [by_ours, by_dynamo])
@pytest.mark.parametrize("axis", [0, 1])
def test_index_add_gathers_its_own_rows(exporter, axis):
    def added(x, sources, targets):
        stack = torch.stack([x, -x]) if axis else x
        return torch.zeros_like(stack).index_add(axis, targets, stack[:, sources] if axis else stack[sources])

    inputs = torch.arange(63.0).reshape(9, WIDTH), torch.arange(500) % 9, torch.arange(500) % 7
    model = onnx_ops.optimize(exporter(added, inputs))
    assert not [shape for shape in shapes_made(model, inputs) if 500 in shape and WIDTH in shape]
    assert_identical(run(model, inputs), [added(*inputs).numpy()])


@pytest.mark.parametrize("length", [5, 5003, 6000])
@pytest.mark.parametrize(("count", "replacement"), [(1, False), (3, True), (3, False)])
def test_multinomial_has_pytorchs_distribution(length, count, replacement):
    torch.manual_seed(0)
    places, weights = torch.tensor([0, 2, length // 2 + 1, length - 1]), torch.zeros(4000, length)
    weights[:, places] = torch.tensor([1.0, 2, 3, 14])
    model = by_ours(lambda weights: torch.multinomial(weights, count, replacement), (weights[:2],))
    [drawn], expected = run(model, [weights]), torch.multinomial(weights[:, places].repeat(50, 1), count, replacement)
    assert np.isin(drawn, places).all()
    assert replacement or (np.diff(np.sort(drawn)) > 0).all()
    # The margin is six standard deviations.
    shares, wanted = (drawn[..., None] == places.numpy()).mean(0), F.one_hot(expected).float().mean(0)
    np.testing.assert_allclose(shares, wanted, atol=0.05)
    assert run(model, [weights[:0]])[0].shape == (0, count)
    for wrong in (-1, np.nan, np.inf):
        with pytest.raises(Exception, match="needs finite weights"):
            run(model, [weights[:2].index_fill(1, places[1], wrong)])
    with pytest.raises(Exception, match="not all 0"):
        run(model, [weights[:1] * 0])
