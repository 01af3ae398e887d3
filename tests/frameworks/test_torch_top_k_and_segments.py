"""`top_k` and `segment_reduce` on tensors, against PyTorch's own ops."""

from functools import partial

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.nn.functional import embedding_bag
from torch.testing import assert_close

import onnx_ops
from onnx_ops import torch as ops
from tests.frameworks.torch_support import DERIVATIVES, Model, check, draw
from tests.support import assert_identical

pytestmark = pytest.mark.frameworks

COUNT = 5
# Each reduction, with the most inputs that it takes.
EXTRAS = {
    "sum": ["weights", "initial"],
    "mean": ["weights"],
    "max": ["initial"],
    "min": ["initial"],
    "prod": ["initial"],
}


def normal(rng, *shape):
    return torch.from_numpy(rng.standard_normal(shape))


def gradients(function, *inputs):
    inputs = [each.clone().requires_grad_() for each in inputs]
    y = function(*inputs)
    return y, *torch.autograd.grad(y, inputs, torch.arange(1, y.numel() + 1).reshape(y.shape).to(y.dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("row", [(), (3,), (32,), (300,)])
def test_a_sum_has_the_bits_of_index_add(rng, dtype, row):
    data, initial = normal(rng, 30_000, *row).to(dtype), normal(rng, 500, *row).to(dtype)
    scattered, weights = torch.from_numpy(rng.zipf(1.3, len(data)) % len(initial)), normal(rng, len(data)).to(dtype)
    for ids in (scattered, scattered.sort().values):
        assert_identical([ops.segment_reduce(data, ids, 500, initial=initial)], [initial.index_add(0, ids, data)])
        weighted = torch.zeros_like(initial).index_add(0, ids, data[ids] * weights.view(-1, *[1] * len(row)))
        assert_identical([ops.segment_reduce(data, ids, 500, indices=ids, weights=weights)], [weighted])


@pytest.mark.parametrize("derivative", DERIVATIVES.values(), ids=DERIVATIVES)
def test_top_k_has_the_derivatives_of_torch_topk(rng, derivative):
    x, weights = normal(rng, 20, 2).float(), torch.arange(6.0).reshape(3, 2)
    actual = derivative(lambda x: weights * ops.top_k(x, 3, axis=0, largest=False)[0], x)
    assert_identical([actual], [derivative(lambda x: weights * x.topk(3, 0, largest=False).values, x)])


def test_the_first_of_a_tie_gets_the_derivative_of_top_k():
    assert gradients(lambda x: ops.top_k(x, 2)[0], torch.tensor([1.0, 3, 3, 3]))[1].tolist() == [0, 1, 2, 0]


@pytest.mark.parametrize("reduction", EXTRAS)
@pytest.mark.parametrize(
    ("negative", "ids", "indices"),
    [
        ("error", [3, 0, 3, 1], None),
        ("wrap", [3, -5, -2, 1, 1], [-1, 0, 2, -3, 3]),
        ("drop", [3, -1, 3, 1], None),
        ("drop", [3, -1, 3, 99, 0], [1, 99, 0, -7, 1]),
    ],
)
def test_gradcheck(rng, reduction, negative, ids, indices):
    shapes = {"data": (4, 2), "weights": (len(ids),), "initial": (COUNT, 2)}
    names = ["data", *EXTRAS[reduction]]
    options = {"segment_ids": torch.tensor(ids), "count": COUNT, "indices": indices and torch.tensor(indices).int()}

    def function(*inputs):
        given = dict(zip(names, inputs, strict=False))
        return ops.segment_reduce(**given, **options, reduction=reduction, negative=negative, return_sizes=True)[0]

    inputs = [normal(rng, *shapes[name]).requires_grad_() for name in names]
    for some in inputs[:1], inputs:
        assert gradcheck(function, some, check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("reduction", ["sum", "max", "min", "prod"])
def test_ties_and_zeros_have_the_gradients_of_scatter_reduce(rng, reduction):
    data, initial = (draw(rng, torch.float64, length, 40) % 3 - 1 for length in (9, COUNT))
    ids, indices = torch.from_numpy(rng.integers(COUNT - 1, size=12)), torch.from_numpy(rng.integers(9, size=12))
    name = {"max": "amax", "min": "amin"}.get(reduction, reduction)
    assert_close(
        gradients(
            lambda x, y: ops.segment_reduce(x, ids, COUNT, reduction=reduction, indices=indices, initial=y),
            data,
            initial,
        ),
        gradients(lambda x, y: y.scatter_reduce(0, ids[:, None].expand(-1, 40), x[indices], name), data, initial),
    )


def test_a_product_with_zeros_has_the_second_derivatives_of_a_plain_one():
    x, ids = torch.tensor([0.0, 2, 3, 0, 0, 5, 0, 0, 0]), torch.arange(9) // 3
    expected = torch.func.hessian(lambda x: (x[::3] * x[1::3] * x[2::3]).sum())(x)
    assert_close(torch.func.hessian(lambda x: ops.segment_reduce(x, ids, 3, reduction="prod").sum())(x), expected)


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_bags_have_the_gradients_of_embedding_bag(rng, mode):
    """The rows are enough for the weights' gradient to take them in slices."""
    offsets, indices = torch.tensor([0, 3, 3, 1000]), torch.from_numpy(rng.integers(50, size=2100))
    ids = torch.searchsorted(offsets, torch.arange(2100), right=True) - 1
    inputs = [normal(rng, 50, 512), *[normal(rng, 2100)] * (mode == "sum")]
    assert_close(
        gradients(lambda x, w=None: ops.segment_reduce(x, ids, 4, reduction=mode, indices=indices, weights=w), *inputs),
        gradients(lambda x, w=None: embedding_bag(indices, x, offsets, mode=mode, per_sample_weights=w), *inputs),
    )


@pytest.mark.parametrize("derivative", DERIVATIVES.values(), ids=DERIVATIVES)
def test_a_weighted_sum_has_the_derivatives_of_index_add(rng, derivative):
    x, ids, indices = draw(rng, torch.float32, 6, 2), torch.tensor([3, 0, 3, 1, 1, 1]), torch.tensor([5, 5, 0, 2, 1, 2])
    actual = derivative(lambda x: ops.segment_reduce(x, ids, 6, indices=indices, weights=x[:, 0], initial=x), x)
    assert_close(actual, derivative(lambda x: x.index_add(0, ids, x[indices] * x[:, :1]), x))


@pytest.mark.parametrize("reduction", EXTRAS)
def test_the_modes_agree_on_second_derivatives(rng, reduction):
    def function(x):
        extras = {"weights": x[:, 0], "initial": x[:2]}
        given = {name: extras[name] for name in EXTRAS[reduction]}
        return ops.segment_reduce(x, torch.tensor([1, 0, 1]), 2, reduction=reduction, **given).square().sum()

    x, forward, reverse = normal(rng, 3, 2), torch.func.jacfwd, torch.func.jacrev
    assert_close(forward(forward(function))(x), reverse(reverse(function))(x))


def test_what_is_dropped_or_divided_by_zero_has_no_gradient():
    data, weights = torch.tensor([torch.nan, 2, 3, 4]), torch.tensor([torch.inf, 1, -1, 2])
    pool = partial(ops.segment_reduce, segment_ids=torch.tensor([-1, 0, 0, 1]), count=3, negative="drop")
    results = gradients(lambda x, w: pool(x, reduction="mean", weights=w), data, weights)
    assert [each.tolist() for each in results] == [[0, 4, 0], [0, 0, 0, 2], [0, 0, 0, 0]]
    assert gradients(partial(pool, reduction="prod"), data)[1].tolist() == [0, 3, 2, 2]
    assert gradients(partial(pool, reduction="max"), data.roll(1))[1].tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize("reduction", EXTRAS)
@pytest.mark.parametrize(("shape", "count"), [((0, 2), 3), ((2, 0), 3), ((2, 2), 0)])
def test_gradients_of_empty_tensors(reduction, shape, count):
    def function(data, weights):
        given = {"weights": weights} if "weights" in EXTRAS[reduction] else {}
        ids = torch.full(shape[:1], -1)
        return ops.segment_reduce(data, ids, count, reduction=reduction, negative="drop", **given) + 0 * weights.sum()

    zeros = torch.zeros(shape), torch.zeros(shape[:1])
    assert_close(gradients(function, *zeros)[1:], zeros)


def test_a_mean_of_more_rows_than_float16_can_count():
    x, ids = torch.ones(2**16, dtype=torch.float16), torch.zeros(2**16, dtype=torch.int32)
    assert gradients(lambda x: ops.segment_reduce(x, ids, 1, reduction="mean"), x)[1].unique().tolist() == [2**-16]


def test_the_backward_of_a_gathered_sum_makes_no_rows():
    table, ids = torch.ones(4, 64, requires_grad=True), torch.arange(1000) % 4
    with torch.profiler.profile(record_shapes=True) as profile:
        ops.segment_reduce(table, ids, 4, indices=ids, weights=torch.ones(1000)).relu_().sum().backward()
    assert [1000, 64] not in [shape for event in profile.events() for shape in event.input_shapes]
    assert table.grad.unique().tolist() == [250]


def network(x, edges, weights):
    """Its lengths come from shapes and from data. Each optional input is left out somewhere."""
    sources, targets, nodes = edges[0] % x.shape[0], edges[1].int() % x.shape[0], x.shape[0]
    sums, degrees = ops.segment_reduce(x, targets, nodes, indices=sources, weights=weights, return_sizes=True)
    best = ops.segment_reduce(x[sources], targets, nodes, reduction="max", initial=sums)
    means = ops.segment_reduce(weights, targets.short(), targets.max() + 1, reduction="mean", negative="drop")
    return *ops.top_k(best, nodes // 2, axis=0), ops.top_k(sums, 2, sorted=False)[0], means, degrees


def graphs(rng):
    sizes = [(6, 3, 9), (40, 5, 200), (1, 2, 1)]
    return [
        [draw(rng, torch.float32, n, c), draw(rng, torch.int64, 2, e), draw(rng, torch.float32, e)] for n, c, e in sizes
    ]


def test_they_export_as_our_nodes_with_dynamic_lengths(rng):
    model = check(network, graphs(rng), ["SegmentReduce"] * 3 + ["TopK"] * 2)
    forms = [[bool(name) for name in node.input[3:]] for node in model.graph.node if node.op_type == "SegmentReduce"]
    assert sorted(forms) == [[], [True, False, True], [True, True]]  # One has taken in the Gather before it.


def test_they_compile_once_for_all_lengths_with_their_gradients(rng):
    def loss(function, edges):
        return lambda x, weights: sum(each.sum() for each in function(x, edges, weights))

    compiled = torch.compile(network, backend="aot_eager", fullgraph=True, dynamic=True)
    for (x, edges, weights), stance in zip(graphs(rng), ["default", "fail_on_recompile"], strict=False):
        with torch.compiler.set_stance(stance):
            assert_close(gradients(loss(compiled, edges), x, weights), gradients(loss(network, edges), x, weights))


def test_a_saved_program_can_be_trained(rng, tmp_path):
    def function(x):
        return ops.top_k(ops.segment_reduce(x, torch.tensor([1, 0, 1]), 2, reduction="prod"), 2)[0]

    x = normal(rng, 3, 4)
    torch.export.save(torch.export.export(Model(function), (x,)), tmp_path / "program.pt2")
    assert_close(gradients(torch.export.load(tmp_path / "program.pt2").module(), x), gradients(function, x))


def pool_and_select(data, ids, indices, weights, initial, negative="wrap"):
    given = {"indices": indices, "weights": weights, "initial": initial}
    y, sizes = ops.segment_reduce(data, ids, COUNT, negative=negative, return_sizes=True, **given)
    return y, sizes, *ops.top_k(y, 2, axis=0), ops.segment_reduce(weights, ids, COUNT, negative=negative)


def batch_of_pools(rng, size):
    positions = [torch.from_numpy(rng.integers(-limit, limit, (size, 7))) for limit in (COUNT, 4)]
    return [
        normal(rng, size, 4, 2),
        positions[0].int(),
        positions[1],
        normal(rng, size, 7),
        normal(rng, size, COUNT, 2),
    ]


@pytest.mark.parametrize("negative", ["wrap", "drop"])
@pytest.mark.parametrize("batched", [[0], [1], [2], [3], [4], [0, 2], [0, 1, 2, 3, 4]], ids=str)
@pytest.mark.filterwarnings("error")  # PyTorch warns if it has to loop.
def test_vmap_gives_what_a_loop_gives(rng, batched, negative):
    function, batch = partial(pool_and_select, negative=negative), batch_of_pools(rng, 3)
    items = [function(*(x[item if index in batched else 0] for index, x in enumerate(batch))) for item in range(3)]
    given = [x.movedim(0, -1) if index in batched else x[0] for index, x in enumerate(batch)]
    actual = torch.vmap(function, tuple(-1 if index in batched else None for index in range(5)))(*given)
    assert_identical(actual, [torch.stack(each) for each in zip(*items, strict=True)])


def test_vmap_leaves_the_batch_dynamic(rng):
    def function(data, ids):
        return ops.top_k(ops.segment_reduce(data, ids, data.shape[0] + 9, negative="wrap"), 2, axis=0)

    check(torch.vmap(function), [[normal(rng, *size, 2), draw(rng, torch.int32, *size)] for size in [(3, 4), (6, 7)]])


@pytest.mark.parametrize("faulty", [2, -3, 2**63 - 1, -(2**63)])
def test_under_vmap_no_id_reaches_another_item(faulty):
    pool = torch.vmap(lambda ids: ops.segment_reduce(torch.ones(1), ids, 2, negative="wrap"))
    with pytest.raises(ValueError, match="out of range"):
        pool(torch.tensor([[faulty], [0]]))


def test_other_types_are_converted_as_for_arrays(rng):
    data, ids, weights = normal(rng, 6).half(), torch.tensor([0, 1] * 3).to(torch.uint8), normal(rng, 6).float()
    expected = onnx_ops.segment_reduce(data.numpy(), ids.numpy(), 2, weights=weights.numpy())
    assert_identical([ops.segment_reduce(data, ids, torch.tensor([2]), weights=weights)], [expected])
    with pytest.raises(ValueError, match="out of range"):
        ops.segment_reduce(data[:1], torch.tensor([2**64 - 1], dtype=torch.uint64), 2, negative="drop")


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: ops.top_k(x, 4), ValueError, r"TopK: k = 4 is out of range \[0, 3\]"),
        (lambda x: ops.top_k(x, 2**63), ValueError, "TopK: k 9223372036854775808 is out of range"),
        (lambda x: ops.top_k(x, 1.0), TypeError, "TopK: k must be an integer"),
        (lambda x: ops.top_k(x, x[0].float()), TypeError, "TopK: k must be an integer"),
        (lambda x: ops.top_k(x, x), ValueError, "TopK: k must have one element, but has 3"),
        (lambda x: torch.vmap(ops.top_k)(x, k=1), ValueError, "TopK: axis -1 is out of range"),
        (lambda x: ops.segment_reduce(x, x, -1), ValueError, "count = -1 is negative"),
        (lambda x: ops.segment_reduce(x, x[1:], 2), ValueError, "segment_ids has length 2, but data has length 3"),
        (lambda x: ops.segment_reduce(x, x > 0, 2), TypeError, "segment_ids must be integers"),
        (lambda x: ops.segment_reduce(x, x, 2, indices=[0]), TypeError, "must be tensors, but one is a list"),
        (lambda x: ops.segment_reduce(x, x, 2, weights=x / 2), TypeError, "can't hold weights of torch.float32"),
        (lambda x: ops.segment_reduce(x, x, 2, initial=x), ValueError, "initial must have length 2 along axis 0"),
        (lambda x: ops.segment_reduce(x, x, 2, reduction="mean"), TypeError, "'mean' cannot take type int64"),
        (lambda x: ops.segment_reduce(x, x, 2, reduction="max", weights=x), ValueError, "'max' takes no weights"),
        (lambda x: ops.segment_reduce(x, x, 2, reduction="amax"), ValueError, "reduction must be 'sum' or"),
    ],
)
def test_a_trace_refuses_what_a_run_refuses(function, error, message):
    x = torch.ones(3, dtype=torch.int64)
    for attempt in function, lambda x: torch.export.export(Model(function), (x,)):
        with pytest.raises(error, match=message):
            attempt(x)
