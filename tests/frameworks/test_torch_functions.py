"""Our functions on tensors: eager, differentiated, batched, compiled and exported."""

import pytest
import torch

import onnx_ops
from onnx_ops import torch as ops
from onnx_ops.domain import OPERATORS
from tests.frameworks.torch_support import DERIVATIVES, Model, check, draw, pairs
from tests.support import ROOT, assert_identical

pytestmark = pytest.mark.frameworks

# Saved ExportedPrograms hold calls to these. Add only arguments that have a default.
SCHEMAS = {
    "list_diff": "(Tensor x, Tensor y, bool return_index=True) -> Tensor[]",
    "invert_permutation": "(Tensor x, SymInt? axis) -> Tensor",
    "hash_code": "(Tensor x, str algorithm) -> Tensor",
    "multi_unique": "(Tensor[] inputs) -> Tensor",
    "is_in": "(Tensor x, Tensor y, bool invert) -> Tensor",
    "unique": "(Tensor x, bool sorted, SymInt? axis, bool return_index=True, bool return_inverse=True,"
    " bool return_counts=True) -> Tensor[]",
    "is_in_row": "(Tensor x, Tensor y, bool invert) -> Tensor",
    "index_of": "(Tensor x, Tensor keys) -> Tensor",
    "search_sorted": "(Tensor sorted, Tensor x, str side) -> Tensor",
    "sort": "(Tensor x, SymInt axis, bool descending, bool return_index=True) -> Tensor[]",
    "hash_bucket": "(Tensor x, SymInt buckets, SymInt[]? key) -> Tensor",
    "fingerprint": "(Tensor x) -> Tensor",
    "top_k": "(Tensor x, SymInt k, SymInt axis, bool largest, bool sorted) -> Tensor[]",
    "segment_reduce": "(Tensor data, Tensor segment_ids, SymInt count, Tensor? indices, Tensor? weights,"
    " Tensor? initial, str reduction, str negative, bool return_sizes=True) -> Tensor[]",
}


@pytest.mark.parametrize("name", [operator.function_name for operator in OPERATORS.values()])
def test_the_schemas_are_kept(name):
    assert str(getattr(torch.ops.onnx_ops, name).default._schema) == f"onnx_ops::{name}{SCHEMAS[name]}"


def test_a_program_that_was_saved_before_list_diff_had_its_flag():
    program, inputs = (
        torch.export.load(ROOT / "tests/data/list_diff.pt2"),
        (torch.tensor([5, 3, 9]), torch.tensor([3, 4])),
    )
    for run in program.module(), ops.export(program, verbose=False):
        assert [each.tolist() for each in run(*inputs)] == [[5, 9], [0, 2]]


def on_sets(x, y):
    return (
        *ops.list_diff(x, y, return_index=True),
        ops.invert_permutation(torch.arange(x.shape[0]).roll(2)),
        ops.hash_code(x, algorithm="legacy"),
        ops.multi_unique(x, y),
        ops.is_in(x, y, invert=True),
        *ops.unique(x, sorted=False, return_inverse=True, return_counts=True),
    )


def test_our_functions_export_as_our_nodes(rng):
    expected = ["HashCode", "InvertPermutation", "IsIn", "ListDiff", "MultiUnique", "Unique"]
    check(on_sets, pairs(rng, torch.int32, torch.int16)[:3], expected)


def test_our_functions_agree_with_torch(rng):
    x, y = draw(rng, torch.bfloat16, 8, 5).T, draw(rng, torch.int8, 4)
    assert torch.equal(ops.is_in(x, y), torch.isin(x, y))
    assert torch.equal(ops.list_diff(x[0], y), x[0][~torch.isin(x[0], y)])
    assert torch.equal(ops.unique(x, axis=1), torch.unique(x, dim=1))
    assert torch.equal(ops.invert_permutation(x.argsort(0), axis=0), x.argsort(0).argsort(0))
    with pytest.raises(TypeError, match=r"no type holds both torch\.float32 and torch\.int64"):
        ops.is_in(x.float(), y.long())


def test_gradients_flow_through_list_diff():
    x = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
    ops.list_diff(x, torch.tensor([2.0])).sum().backward()
    assert x.grad.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("list_diff", (torch.arange(6), torch.arange(2))),
        ("invert_permutation", (torch.tensor([[1, 0], [0, 1]]).T, 1)),
        ("hash_code", (torch.ones(3, 3), "tree")),
        ("multi_unique", ([torch.arange(3), torch.arange(2)],)),
        ("is_in", (torch.arange(6).reshape(2, 3).T, torch.arange(2), False)),
        ("unique", (torch.ones(3, 2), True, None, True, True, True)),
        ("unique", (torch.ones(3, 2), False, -1, False, True, False)),
        ("is_in_row", (torch.arange(6).reshape(2, 3).T, torch.arange(8).reshape(4, 1, 2), True)),
        ("index_of", (torch.tensor(1.0), torch.ones(3))),
        ("search_sorted", (torch.arange(6).reshape(2, 3), torch.arange(4), "right")),
        ("sort", (torch.arange(6.0).reshape(2, 3).T, 0, True, True)),
        ("sort", (torch.ones(3, dtype=torch.bfloat16), -1, False, False)),
        ("hash_bucket", (torch.arange(6).reshape(2, 3).T, 5, None)),
        ("hash_bucket", (torch.arange(3).int(), 5, [1, -2])),
        ("fingerprint", (torch.ones(2, 3).T,)),
        ("top_k", (torch.arange(6.0).reshape(2, 3).T, 2, 0, True, False)),
        (
            "segment_reduce",
            (torch.ones(2, 3, requires_grad=True), torch.tensor([2, 0]), 4, None, None, None, "max", "wrap"),
        ),
        (
            "segment_reduce",
            (
                torch.ones(3).int(),
                torch.tensor([1]),
                2,
                torch.tensor([2]).int(),
                None,
                torch.ones(2).int(),
                "sum",
                "drop",
                False,
            ),
        ),
    ],
)
def test_opcheck(name, arguments):
    assert set(torch.library.opcheck(getattr(torch.ops.onnx_ops, name).default, arguments).values()) == {"SUCCESS"}


def test_list_diff_passes_a_forward_derivative():
    x, tangent = torch.tensor([1.0, 2, 3]), torch.tensor([4.0, 5, 6])
    assert torch.func.jvp(lambda x: ops.list_diff(x, torch.tensor([2.0])), (x,), (tangent,))[1].tolist() == [4, 6]


def test_mixed_types_and_options_compile_as_one_graph():
    def function(x, y):
        return ops.is_in(x, y, invert=True), ops.multi_unique(x, y), ops.invert_permutation(x, axis=0)

    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
    for x, y in [(torch.tensor([1, 0]), torch.tensor([1]).int()), (torch.tensor([1, 0]).byte(), torch.tensor([0.5]))]:
        assert_identical(compiled(x, y), [~torch.isin(x, y), torch.tensor(1 not in y), x.argsort().to(x.dtype)])


def test_arguments_of_the_wrong_type_are_named():
    with pytest.raises(TypeError, match="Unique: axis must be an integer"):
        ops.unique(torch.ones(2), axis=0.5)
    with pytest.raises(TypeError, match="IsIn: the inputs must be tensors, but one is a list"):
        ops.is_in(torch.ones(2), [1])


def on_rows(x, y):
    return (
        ops.is_in_row(x, y, invert=True),
        ops.index_of(x[0], y),
        ops.search_sorted(ops.sort(y), x, side="right"),
        *ops.sort(x, axis=0, descending=True, return_index=True),
        ops.hash_bucket(x, 1000),
        ops.hash_bucket(y, 7, key=(2**64 - 1, 5)),
        ops.fingerprint(x),
    )


def batches(rng):
    sizes = [(3, 5, 4), (40, 70, 6), (1, 0, 2)]
    return [[draw(rng, torch.int32, batch, n), draw(rng, torch.int16, batch, m)] for batch, n, m in sizes]


def test_the_functions_on_rows_agree_with_torch_and_numpy(rng):
    x, y = batches(rng)[1]
    first_equal = x[0][:, None] == y[:, None, :]
    expected = [
        (x[:, :, None] != y[:, None, :]).all(-1),
        torch.where(first_equal.any(-1), first_equal.byte().argmax(-1), -1),
        torch.searchsorted(y.sort().values, x, right=True),
        *x.sort(dim=0, descending=True, stable=True),
        onnx_ops.hash_bucket(x.numpy(), 1000),
        onnx_ops.hash_bucket(y.numpy(), 7, key=(-1, 5)),
        onnx_ops.fingerprint(x.numpy()),
    ]
    assert_identical(on_rows(x, y), expected)


def test_the_functions_on_rows_export_as_our_nodes(rng):
    expected = ["Fingerprint", "HashBucket", "HashBucket", "IndexOf", "IsInRow", "SearchSorted", "Sort", "Sort"]
    check(on_rows, batches(rng), expected)


def test_the_functions_on_rows_compile_once_for_all_lengths(rng):
    compiled = torch.compile(on_rows, backend="aot_eager", fullgraph=True, dynamic=True)
    first, second, _ = batches(rng)
    assert_identical(compiled(*first), on_rows(*first))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_identical(compiled(*second), on_rows(*second))


def test_options_can_change_between_compiled_calls():
    def function(x, n):
        return ops.hash_bucket(x, n, key=(n, 2)), ops.sort(x, axis=n % 2)

    compiled, x = torch.compile(function, backend="aot_eager", fullgraph=True), -torch.arange(6).reshape(2, 3)
    for n in (3, 4, 9):
        assert_identical(compiled(x, n), function(x, n))


def test_rows_whose_number_only_the_data_tells(rng):
    def function(x, y):
        return ops.is_in_row(x[x[:, 0] > 2], y[x[:, 0] > 2]), ops.sort(ops.unique(x), descending=True)

    check(function, batches(rng)[:2], ["IsInRow", "ListDiff", "ListDiff", "Sort", "Unique"])


def test_a_saved_program_runs_and_exports(rng, tmp_path):
    inputs = batches(rng)[0]
    torch.export.save(torch.export.export(Model(on_rows), tuple(inputs)), tmp_path / "program.pt2")
    program = torch.export.load(tmp_path / "program.pt2")
    assert_identical(program.module()(*inputs), on_rows(*inputs))
    assert_identical(ops.export(program, verbose=False)(*inputs), on_rows(*inputs))


@pytest.mark.parametrize("derivative", DERIVATIVES.values(), ids=DERIVATIVES)
def test_sort_has_the_derivatives_of_torch_sort(rng, derivative):
    x, weights = draw(rng, torch.float32, 20, 2), torch.arange(40.0).reshape(20, 2)
    actual = derivative(lambda x: weights * ops.sort(x, axis=0, descending=True), x)
    expected = derivative(lambda x: weights * x.sort(dim=0, descending=True, stable=True).values, x)
    assert expected.any()
    assert_identical([actual], [expected])


def test_a_sort_after_trainable_weights_exports_as_one_node():
    layer = torch.nn.Linear(3, 3)
    layer.register_forward_hook(lambda _layer, _inputs, output: ops.sort(output))
    graph = ops.export(layer.eval(), (torch.ones(2, 3),), verbose=False).model_proto.graph
    assert (graph.node[-1].op_type, len(graph.node[-1].output)) == ("Sort", 1)


@pytest.mark.parametrize(
    "function",
    [
        ops.is_in,
        ops.is_in_row,
        ops.index_of,
        lambda x, y: ops.search_sorted(ops.sort(y), x),
        lambda x, y: x.sum() + ops.sort(y, axis=0, return_index=True)[1],
        lambda x, y: x.sum() + ops.invert_permutation(y.argsort(stable=True), axis=-1),
        lambda x, y: x.sum() + ops.invert_permutation(y.flatten().argsort(stable=True)[:, None]),
        lambda x, y: ops.hash_bucket(x, 99, key=(1, 2)) + y.sum(),
        lambda x, y: x.sum() + ops.fingerprint(y),
    ],
    ids=["is_in", "is_in_row", "index_of", "search_sorted", "sort", "lanes", "column", "hash_bucket", "fingerprint"],
)
@pytest.mark.filterwarnings("error")  # PyTorch warns if it has to loop.
def test_vmap_gives_what_a_loop_gives(rng, function):
    for x_shape, y_shape in [((), (4,)), ((5,), (4,)), ((2, 5), (4,)), ((5,), (2, 4)), ((6, 1, 5), (2, 4))]:
        xs, ys = draw(rng, torch.int64, 3, *x_shape), draw(rng, torch.int64, 3, *y_shape)
        for dims, given, items in [
            ((0, -1), (xs, ys.movedim(0, -1)), zip(xs, ys, strict=True)),
            ((None, 0), (xs[0], ys), ((xs[0], y) for y in ys)),
            ((-1, None), (xs.movedim(0, -1), ys[0]), ((x, ys[0]) for x in xs)),
        ]:
            assert_identical([torch.vmap(function, dims)(*given)], [torch.stack([function(*item) for item in items])])


def test_vmap_leaves_the_batch_dynamic(rng):
    def function(x, y):
        return *on_rows(x, y), ops.invert_permutation(x.flatten().argsort(stable=True))

    sizes = [(3, 2), (7, 5), (1, 1)]
    cases = [[draw(rng, torch.int32, *size, 4), draw(rng, torch.int32, *size, 6)] for size in sizes]
    check(torch.vmap(function), cases)


def test_a_meta_input_gives_a_meta_result():
    x = torch.ones(2, 3)
    assert ops.is_in_row(x, x.to("meta")).is_meta
    assert ops.is_in_row(x.to("meta"), x).is_meta


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: ops.sort(x, axis=2), ValueError, "Sort: axis 2 is out of range"),
        (lambda x: torch.vmap(ops.sort)(x[0]), ValueError, "Sort: axis -1 is out of range"),
        (lambda x: ops.search_sorted(x, x, side="up"), ValueError, "side must be 'left' or 'right'"),
        (lambda x: ops.search_sorted(x > 0, x > 0), TypeError, "SearchSorted: the input cannot have type bool"),
        (lambda x: ops.index_of(x, x[0, 0]), ValueError, "IndexOf: keys must have rank 1 or more"),
        (lambda x: torch.vmap(ops.index_of)(x, x[:, 0]), ValueError, "IndexOf: keys must have rank 1 or more"),
        (lambda x: ops.is_in_row(x, x.T), ValueError, "IsInRow: .*broadcast"),
        (lambda x: ops.hash_bucket(x, 0), ValueError, "HashBucket: buckets must be an integer of 1 or more"),
        (lambda x: ops.hash_bucket(x, 2, key=[1]), ValueError, "HashBucket: key must be two integers"),
        (lambda x: ops.hash_bucket(x.float(), 2), TypeError, "HashBucket: the input cannot have type float32"),
        (lambda x: ops.sort(x.to(torch.float8_e5m2)), TypeError, "Sort: the input cannot have type float8_e5m2"),
        (lambda x: ops.index_of(x, x.to(torch.float8_e5m2)), TypeError, "IndexOf: no type holds both"),
        (lambda x: torch.vmap(ops.fingerprint)(x[0]), ValueError, "Fingerprint: x must have rank 1 or more"),
        (lambda x: torch.vmap(ops.invert_permutation)(x[None]), ValueError, "without an axis, x must have shape"),
        (lambda x: ops.fingerprint(x[0, 0]), ValueError, "Fingerprint: x must have rank 1 or more"),
    ],
)
def test_a_trace_refuses_what_a_run_refuses(function, error, message):
    x = torch.ones(2, 3, dtype=torch.int64)
    with pytest.raises(error, match=message):
        function(x)
    with pytest.raises(error, match=message):
        torch.export.export(Model(function), (x,))
