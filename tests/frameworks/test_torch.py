"""Exports of PyTorch's own ops, against eager PyTorch."""

import io
import warnings
from functools import partial

import numpy as np
import onnx
import pytest
import torch

from onnx_ops import torch as ops
from onnx_ops.torch.tensors import torch_dtype
from tests.frameworks.torch_support import Model, check, draw, export, for_each, pairs
from tests.support import FIXED_WIDTH_DTYPES, assert_identical, our_ops

pytestmark = pytest.mark.frameworks


@pytest.mark.parametrize(
    ("x_type", "y_type"),
    [(torch.int64, torch.int64), (torch.int32, torch.int64), (torch.uint8, torch.int8), (torch.int64, torch.float32)],
)
def test_isin(rng, x_type, y_type):
    check(lambda x, y: (torch.isin(x, y), torch.isin(y, x, invert=True)), pairs(rng, x_type, y_type), ["IsIn"] * 2)


def test_isin_with_scalars(rng):
    def function(x, y):
        return torch.isin(x, 3), torch.isin(x, 2.5, invert=True), torch.isin(4, y), torch.isin(x, y.shape[0])

    cases = [[draw(rng, torch.int32, n, 3), draw(rng, torch.float32, m)] for n, m in [(4, 5), (9, 2)]]
    assert set(our_ops(check(function, cases))) == {"IsIn"}


def test_isin_on_nan_and_zero():
    values = torch.tensor([float("nan"), 0.0, -0.0, 1.0])
    check(torch.isin, [[values, values[:2].clone()]], ["IsIn"])


@pytest.mark.parametrize("function", [lambda x, y: x[~torch.isin(x, y)], lambda x, y: x[torch.isin(x, y, invert=True)]])
def test_set_difference(rng, function):
    check(function, pairs(rng), ["ListDiff"])


def test_inside_cond(rng):
    def function(x, y):
        return torch.cond(x.sum() > 30, lambda a, b: torch.isin(a, b), lambda a, b: a > b.sum(), (x, y))

    check(function, pairs(rng)[:3], ["IsIn"])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"return_inverse": True, "return_counts": True},
        {"return_counts": True, "sorted": False},
        {"dim": 0, "return_inverse": True},
        {"dim": -1, "return_counts": True},
    ],
    ids=str,
)
def test_unique(rng, options):
    dtypes = [torch.int32, torch.float16, torch.float64, torch.bool]
    cases = [[draw(rng, dtype, *shape) for dtype in dtypes] for shape in [(5, 3), (200, 2), (2, 200)]]
    check(for_each(partial(torch.unique, **options)), cases, ["Unique"] * len(dtypes))


def test_the_table_serves_torchs_own_exporter(rng):
    table = ops.translation_table()
    check(torch.isin, pairs(rng), ["IsIn"], exporter=torch.onnx.export, custom_translation_table=table)


def test_the_program_is_saved_and_can_be_called(rng, tmp_path):
    x, y = pairs(rng)[0]
    program = export(torch.isin, [x, y], f=tmp_path / "model.onnx")
    assert our_ops(onnx.load(tmp_path / "model.onnx")) == ["IsIn"]
    np.testing.assert_array_equal(program(x, y)[0], torch.isin(x, y))


def test_a_program_whose_isin_is_already_decomposed(rng):
    x, y = draw(rng, torch.int64, 50), 2 * draw(rng, torch.int64, 500)
    program = ops.export(torch.export.export(Model(torch.isin), (x, y)).run_decompositions(), verbose=False)
    assert_identical(program(x, y), [torch.isin(x, y)])


def test_a_verified_export_to_a_buffer(rng):
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "The exported model failed verification")
        export(torch.isin, pairs(rng)[0], f=buffer, verify=True)
    assert our_ops(onnx.load_from_string(buffer.getvalue())) == ["IsIn"]


@pytest.mark.parametrize(
    ("edges", "message"), [([0, torch.nan], "differs from PyTorch's by up to 1"), ([1.0, 0], "could not be run")]
)
def test_verification_warns(edges, message):
    with pytest.warns(UserWarning, match=message):
        export(torch.bucketize, [torch.ones(2), torch.tensor(edges)], verify=True)


def test_isin_of_a_scalar_follows_pytorch_on_either_side_of_its_change_of_method():
    def function(floats, small):
        return torch.isin(0.1, floats), torch.isin(0.5, floats, invert=True), torch.isin(257, small)

    cases = [[torch.tensor([0.1] * (n - 1) + [0.5]), torch.ones(n, dtype=torch.uint8)] for n in (3, 9, 10, 200)]
    check(function, cases, ["IsIn"] * 6)


def ascending(rng, dtype, *shape):
    return draw(rng, dtype, *shape).sort().values


def test_searchsorted_in_a_vector(rng):
    def function(edges, x):
        return (
            torch.searchsorted(edges, x),
            torch.searchsorted(edges, x, right=True, out_int32=True),
            torch.searchsorted(edges, x[0], side="right"),
            torch.bucketize(x + 1, edges),
            torch.bucketize(x.T.contiguous(), edges, right=True, out_int32=True),
        )

    sizes = [(4, (3, 5)), (300, (9, 70)), (0, (2, 2)), (1, (1, 0))]
    cases = [[ascending(rng, torch.float32, m), draw(rng, torch.float32, *shape)] for m, shape in sizes]
    infinity = float("inf")
    cases.append([torch.tensor([-infinity, 0.0, -0.0, infinity]), torch.tensor([[torch.nan, -0.0, 0.0, infinity]])])
    check(function, cases, ["SearchSorted"] * 5)


def test_searchsorted_by_row_and_with_a_sorter(rng):
    def function(rows, x):
        values, order = rows.sort(stable=True)
        return torch.searchsorted(values, x, side="left"), torch.searchsorted(rows, x, sorter=order, right=True)

    sizes = [((2, 3), 4, 5), ((7, 1), 40, 9), ((1, 2), 0, 3), ((0, 2), 2, 3)]
    cases = [[draw(rng, torch.int32, *batch, m), draw(rng, torch.int32, *batch, n)] for batch, m, n in sizes]
    check(function, cases, ["SearchSorted", "SearchSorted", "Sort"])


def test_searchsorted_promotes_as_pytorch_does():
    def function(floats, small, ids):
        values = [0.1, 257, 2.5, True, ids.shape[0], ids[0], ids[0] / 10, (ids[0].double() / 10), ids, ids.half()]
        values += [ids.double() / 10, ids > 1, ids.to(torch.int8)]
        found = [torch.searchsorted(edges, x, right=True) for edges in (floats, small, ids) for x in values]
        return *found, torch.bucketize(0.1, floats, right=True), torch.bucketize(3, small, out_int32=True)

    cases = [
        [torch.tensor([0.1, 2, 2**24]), torch.tensor([0, 1, 3, 200]).byte(), torch.tensor(ids)]
        for ids in ([1, 2, 3, 258, 2**24 + 1], [-300, -1])
    ]
    assert set(our_ops(check(function, cases))) == {"SearchSorted"}


def test_constant_boundaries(rng):
    edges = torch.linspace(-1, 7, 9)
    cases = [[draw(rng, torch.float32, n)] for n in (4, 500)]
    check(lambda x: torch.bucketize(x, edges), cases, ["SearchSorted"])


def test_boundaries_that_pytorch_gives_no_meaning():
    program = export(torch.bucketize, [torch.ones(2), torch.ones(3)])
    x, edges = torch.tensor([0.5, 5, torch.nan]), torch.tensor([0, 1, torch.nan, torch.nan])
    assert_identical(program(x, edges), [np.searchsorted(edges.numpy(), x.numpy())])
    with pytest.raises(Exception, match=r"SearchSorted: .*sorted\[2\]"):
        program(torch.ones(2), torch.tensor([1.0, 3, 2]))


def test_sorts_and_searches_in_every_type(rng):
    def function(x):
        values, order = x.sort(stable=True)
        if x.dtype in (torch.bool, torch.uint16, torch.uint32, torch.uint64):  # PyTorch can't search these.
            return values, order
        return values, torch.searchsorted(x, x, sorter=order), torch.bucketize(2.5, values)

    dtypes = [torch_dtype(dtype) for dtype in FIXED_WIDTH_DTYPES]
    model = check(for_each(function), [[draw(rng, dtype, n) for dtype in dtypes] for n in (4, 300, 0)])
    assert our_ops(model).count("Sort") == len(dtypes)


@pytest.mark.parametrize("dtype", [torch.int64, torch.float32, torch.bfloat16], ids=str)
def test_stable_sorts(rng, dtype):
    def function(x):
        return (
            *torch.sort(x, stable=True),
            *torch.sort(x, dim=0, descending=True, stable=True),
            torch.argsort(x, dim=-2, stable=True),
            torch.argsort(x, descending=True, stable=True),
        )

    cases = [[draw(rng, dtype, *shape)] for shape in [(2, 3, 4), (40, 1, 130), (1, 70, 2), (2, 0, 3)]]
    if dtype.is_floating_point:
        awkward = torch.tensor([torch.nan, -torch.nan, 0.0, -0.0, 1, torch.inf, -torch.inf], dtype=dtype)
        cases.append([awkward[rng.integers(7, size=(5, 6, 40))]])
    check(function, cases, ["Sort"] * 4)


def test_sorts_that_leave_ties_open(rng):
    def function(x):
        return *x.sort(), *x.sort(0, True), x.argsort(0), torch.msort(x * 2), *x.max().sort(), x.min().argsort(0)

    cases = [[torch.from_numpy(rng.random(shape))] for shape in [(3, 4), (70, 90), (1, 1)]]
    assert set(our_ops(check(function, cases))) == {"Sort"}


def test_sorts_of_a_scalar():
    def function(x):
        return *torch.sort(x, stable=True), torch.argsort(x, dim=0, descending=True)

    check(function, [[torch.tensor(2.5)], [torch.tensor(-1.0)]], [])


def ranks_by_argsort(x):
    return x.argsort(stable=True).argsort()


def ranks_by_assignment(x):
    order = x.argsort(stable=True)
    inverse = torch.empty_like(order)
    inverse[order] = torch.arange(order.shape[0])
    return inverse


def ranks_by_scatter(x):
    order = x.argsort(dim=1, descending=True, stable=True)
    return torch.empty_like(order).scatter_(1, order, torch.arange(x.shape[1]).expand_as(order))


@pytest.mark.parametrize(
    ("function", "batch"),
    [(ranks_by_argsort, (3,)), (ranks_by_assignment, ()), (ranks_by_scatter, (3,))],
    ids=["argsort", "assignment", "scatter"],
)
def test_the_inverse_of_a_sort(rng, function, batch):
    check(function, [[draw(rng, torch.float32, *batch, n)] for n in (5, 200, 1)], ["InvertPermutation", "Sort"])


def test_top_p_sampling_of_transformers(rng):
    from transformers import TopPLogitsWarper

    warper = TopPLogitsWarper(0.9)
    cases = [[torch.from_numpy(3 * rng.normal(size=shape))] for shape in [(2, 300), (5, 5000), (1, 1)]]
    check(lambda scores: warper(None, scores), cases, ["InvertPermutation", "Sort"])


def test_routing_to_experts(rng):
    gains = torch.arange(1.0, 10)

    def function(tokens, choices):
        experts, order = choices.flatten().sort(stable=True)
        ends = torch.searchsorted(experts, torch.arange(len(gains)), right=True, out_int32=True)
        grouped = tokens[order // choices.shape[1]] * gains[experts, None]
        return grouped[order.argsort()], ends

    cases = [[draw(rng, torch.float32, n, 4), draw(rng, torch.int64, n, 2).abs()] for n in (5, 700, 1, 0)]
    check(function, cases, ["InvertPermutation", "SearchSorted", "Sort"])


def rows(rng, y_type=torch.int64):
    sizes = [(3, 5, 4), (40, 70, 6), (1, 2, 30), (2, 3, 0)]
    return [[draw(rng, torch.int64, batch, n), draw(rng, y_type, batch, m)] for batch, n, m in sizes]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: (x[:, :, None] == y[:, None, :]).any(-1),
        lambda x, y: (x.unsqueeze(1) != y.unsqueeze(2)).all(1),
        torch.vmap(torch.isin),
        torch.vmap(partial(torch.isin, invert=True)),
    ],
    ids=["any", "all", "vmap", "vmap inverted"],
)
@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_membership_by_row(rng, function):
    check(function, rows(rng), ["IsInRow"])


def test_a_broadcast_comparison_with_one_set(rng):
    check(lambda x, y: (x[:, None] == y).any(1), pairs(rng), ["IsIn"])


def test_isin_under_vmap_in_other_arrangements(rng):
    def function(x, y):
        return (
            torch.vmap(torch.isin, in_dims=(0, None))(x, y),
            torch.vmap(torch.isin, in_dims=(None, 0))(x, y),
            torch.vmap(torch.isin, in_dims=1)(x.T, y.T),
            torch.vmap(torch.isin)(x[:, 0], x * 2),
            torch.vmap(torch.isin)(y, y[:, 0]),
            torch.vmap(torch.vmap(torch.isin, in_dims=(0, None)))(x * 2, x),
        )

    with pytest.warns(UserWarning, match="performance drop"):  # PyTorch's own loop is back after the export.
        assert set(our_ops(check(function, rows(rng, torch.float32)[:3]))) == {"IsIn", "IsInRow"}


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_isin_under_vmap_promotes_a_scalar_as_pytorch_does():
    inputs = (torch.tensor([0.1, 0.3], dtype=torch.float64), torch.tensor([[0.1, 1], [0.1, 1]]))
    program = ops.export(Model(torch.vmap(torch.isin)).eval(), inputs, verbose=False)
    assert_identical(program(*inputs), [torch.vmap(torch.isin)(*inputs)])
