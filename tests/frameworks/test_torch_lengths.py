"""An export holds for the lengths that its trace does, and fails the run for others. It keeps assertions."""

import pytest
import torch

import onnx_ops
from onnx_ops import torch as ops
from tests.frameworks.torch_support import Model, export
from tests.support import assert_identical, quiet_options

pytestmark = pytest.mark.frameworks

LENGTHS = [(n, m) for n in (0, 1, 2, 3, 4, 5, 6, 9, 10) for m in (0, 1, 4, 6)]
DYNAMIC = torch.export.Dim.DYNAMIC


def vectors(*lengths):
    return [torch.arange(length) + 1 for length in lengths]


def runner(program):
    session = onnx_ops.create_session(program.model_proto, quiet_options())
    names = [port.name for port in session.get_inputs()]
    return lambda *inputs: session.run(None, {name: x.numpy() for name, x in zip(names, inputs, strict=True)})


def assert_holds_just_if(holds, function, program, message="the export holds only if"):
    run = runner(program)
    for n, m in LENGTHS:
        if holds(n, m):
            assert_identical(run(*vectors(n, m)), [function(*vectors(n, m)).numpy()])
        else:
            with pytest.raises(Exception, match=message):
                run(*vectors(n, m))


CONDITIONS = {
    "short": lambda n, m: n < 6,
    "long": lambda n, m: n > 2,
    "more than one": lambda n, m: n > 1,
    "not empty": lambda n, m: n != 0,
    "true": lambda n, m: n,
    "not five": lambda n, m: not n == 5,  # noqa: SIM201
    "even": lambda n, m: n % 2 == 0,
    "no longer": lambda n, m: n <= m,
    "as long": lambda n, m: n == m,
    "both": lambda n, m: n * m > 0 and n + m < 12,
    "by a ratio": lambda n, m: n / 3 < 1.5 + m // 5,
}


@pytest.mark.parametrize("name", CONDITIONS)
def test_a_branch_on_lengths(name):
    def function(x, y):
        return x + y.sum() if CONDITIONS[name](x.shape[0], y.numel()) else -x

    program = export(function, vectors(4, 4))
    assert_holds_just_if(CONDITIONS[name], function, program, r"holds only if .*shape.*line \d+ of test_torch_lengths")


def test_a_branch_that_makes_no_difference_at_length_one():
    def function(x, y):
        assert x.shape[0] > 0
        is_causal = x.shape[0] > 1 and y is None
        return -x if is_causal else x + y.sum()

    assert_holds_just_if(lambda n, m: n > 0, function, export(function, vectors(4, 3)))


@pytest.mark.parametrize(
    ("differs", "function"),
    [
        (lambda n, m: n == m == 1, lambda x, y: -x if (bool(x.numel() == 1) & bool(y.numel() == 1)) else x + y.sum()),
        (lambda n, m: n < 2, lambda x, y: x + y.sum() + torch.tensor([1 if x.shape[0] > 1 else 2])),
        (lambda n, m: n == 1, lambda x, y: -x if x.shape[0] == 1 and y.shape[0] > 4 else x + y.sum()),
    ],
    ids=["two lengths at once", "only a constant", "a branch that only it reaches"],
)
def test_a_branch_that_makes_a_slight_difference(differs, function):
    assert_holds_just_if(lambda n, m: not differs(n, m), function, export(function, vectors(4, 3)))


def test_a_decoder_of_transformers_takes_a_single_token():
    from transformers import LlamaConfig, LlamaModel

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 4, "num_key_value_heads": 2}
    decoder = LlamaModel(LlamaConfig(num_hidden_layers=1, vocab_size=9, use_cache=False, **sizes)).eval()
    model = Model(lambda ids, mask: decoder(ids, mask)[0])
    model.decoder = decoder
    shapes = (({0: "B", 1: "N"},) * 2,)
    example = torch.ones(2, 3, dtype=torch.int64), torch.ones(2, 3, dtype=torch.int64)
    run = runner(ops.export(model.eval(), example, dynamic_shapes=shapes, verbose=False))
    for ids in torch.tensor([[4]]), torch.tensor([[1, 8, 2, 2]]):
        mask = torch.ones_like(ids)
        torch.testing.assert_close(torch.from_numpy(run(ids, mask)[0]), model(ids, mask))


@pytest.mark.parametrize("name", ["short", "not empty", "true"])
def test_a_branch_on_len_which_only_dynamo_can_trace(name):
    condition = CONDITIONS[name]

    def function(x, y):
        return x + y.sum() if condition(len(x), len(y)) else -x

    assert_holds_just_if(condition, function, export(function, vectors(4, 3)))


@pytest.mark.parametrize("name", ["short", "long", "even", "not five"])
def test_a_branch_in_a_saved_program(name, tmp_path):
    def function(x, y):
        return x + y.sum() if CONDITIONS[name](x.shape[0], 0) else -x

    traced = torch.export.export(Model(function), tuple(vectors(4, 3)), dynamic_shapes=(({0: DYNAMIC},) * 2,))
    torch.export.save(traced, tmp_path / "program.pt2")
    for program in traced, torch.export.load(tmp_path / "program.pt2"):
        assert_holds_just_if(CONDITIONS[name], function, ops.export(program, verbose=False))


def test_what_only_the_tracer_assumed_costs_no_node():
    def function(x, y):
        return (x[:, None] * y).T.reshape(-1)[1:] + x.shape[0]

    program = export(function, vectors(4, 3))
    assert_holds_just_if(lambda n, m: True, function, program)
    assert not [node for node in program.model.graph if "holds only" in (node.name or "")]


def test_lengths_that_were_traced_as_one():
    broadcasts = export(torch.add, vectors(4, 4))
    assert_holds_just_if(lambda n, m: n == m or 1 in (n, m), torch.add, broadcasts, "broadcast")

    def function(x, y):
        return torch.arange((x + y).shape[0])

    assert_holds_just_if(lambda n, m: n == m, function, export(function, vectors(4, 4)), "holds only if")


def test_the_length_of_a_slice_is_never_negative():
    def function(x, y):
        return y + x[1:].sum() + x[1:].shape[0]

    assert_holds_just_if(lambda n, m: n > 0, function, export(function, vectors(4, 3)))


def test_a_number_of_parts_that_the_trace_fixed():
    def function(x, y):
        return torch.stack([part.sum() for part in x.split(3)]) + y.sum()

    assert_holds_just_if(lambda n, m: 3 < n <= 6, function, export(function, vectors(5, 3)), "Non-zero status")


def test_declared_ranges_and_derived_lengths():
    def function(x, y):
        return x[:20] + x[:20].shape[0] + y.sum()

    half = torch.export.Dim("half", max=4)
    shapes = (({0: 2 * half}, {0: torch.export.Dim("other", max=5)}),)
    program = ops.export(Model(function).eval(), tuple(vectors(4, 3)), dynamic_shapes=shapes, verbose=False)
    assert_holds_just_if(lambda n, m: n % 2 == 0 and n <= 8 and m <= 5, function, program)


def test_both_sides_of_cond():
    def function(x, y):
        return torch.cond(x.shape[0] > 4, lambda a, b: a + b.sum(), lambda a, b: -a, (x, y))

    assert_holds_just_if(lambda n, m: True, function, export(function, vectors(4, 3)))


def test_arithmetic_on_lengths_is_pythons():
    def function(x):
        n = x.shape[0]
        numbers = [torch.sym_int(n * 0.7), torch.sym_int(n * 0.29), (3 - n) // 2, (3 - n) % 4, round(n / 4)]
        return torch.stack([x.new_zeros(()) + each for each in numbers]), x.double() * (2 / (n + 3)), x * (n / 2)

    run = runner(export(function, vectors(8)))
    for n in range(201):
        assert_identical(run(*vectors(n)), [each.numpy() for each in function(*vectors(n))])


def test_assertions_on_data():
    def function(x, y):
        torch._assert_async((x > 0).all(), "the ids are positive")
        count = y[0].item()
        torch._check(count >= 0)
        torch._check(count < 3)
        return x[:count], x + 1

    program = export(function, vectors(4, 2), output_names=["few", "all"])
    run = runner(program)
    assert [value.name for value in program.model.graph.outputs] == ["few", "all"]
    assert_identical(run(*vectors(4, 2)), [each.numpy() for each in function(*vectors(4, 2))])
    with pytest.raises(Exception, match="an assertion failed: the ids are positive"):
        run(torch.tensor([1, 0]), torch.tensor([1]))
    for count in (-1, 3):
        with pytest.raises(Exception, match="an assertion failed"):
            run(torch.tensor([1, 2]), torch.tensor([count]))


def test_an_assertion_in_a_branch_that_is_not_taken():
    def checking(x):
        torch._assert_async((x != 2).all(), "no twos")
        return x + 1

    run = runner(export(lambda x: torch.cond(x.sum() > 4, checking, torch.neg, (x,)), [torch.tensor([3, 4])]))
    assert run(torch.tensor([2]))[0].tolist() == [-2]
    with pytest.raises(Exception, match="no twos"):
        run(torch.tensor([2, 3]))


def test_a_recurrent_layer_takes_a_batch_of_one_and_exports_again():
    layer = torch.nn.GRU(2, 3, batch_first=True).eval()
    for _ in range(2):
        run = runner(ops.export(layer, (torch.rand(4, 5, 2),), dynamic_shapes=[{0: DYNAMIC, 1: DYNAMIC}]))
        for x in (torch.rand(1, 7, 2), torch.rand(3, 1, 2)):
            torch.testing.assert_close(list(map(torch.from_numpy, run(x))), list(layer(x)))
