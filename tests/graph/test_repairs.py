"""The builder's checks and the repairs, run in ONNX Runtime beside NumPy."""

import numpy as np
import onnx_ir as ir
import pytest
from onnx_ir.passes.common import NameFixPass

import onnx_ops
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.repairs import repair, settle_checks
from tests.support import assert_identical, onnx_type, our_ops, session_of, stock_session


def model_from(build, arrays, opset=18):
    op = Builder(opset, 2)
    inputs = [ir.val(f"x{n}", ir.DataType(onnx_type(x.dtype)), [None] * x.ndim) for n, x in enumerate(arrays)]
    result = op.Identity(build(op, *inputs))
    model = ir.Model(ir.Graph(inputs, [result], nodes=op.nodes, opset_imports={"": opset}, name="g"), ir_version=8)
    model.opset_imports.update({node.domain: 1 for node in op.nodes if node.domain})
    NameFixPass()(model)
    settle_checks(model)
    assert repair(model) == []
    return ir.to_proto(model)


def run(model, arrays):
    return stock_session(model).run(None, {f"x{n}": x for n, x in enumerate(arrays)})[0]


def checked_sign(op, x):
    return op.checked(x, op.all_of(op.Less(-1, x)), "an id is negative")


@pytest.mark.parametrize("opset", [9, 13, 18])
@pytest.mark.parametrize("shape", [(), (3,), (0, 2), (2, 0)])
def test_a_check_passes_its_value_on(opset, shape):
    x = np.ones(shape, np.int64)
    np.testing.assert_array_equal(run(model_from(checked_sign, [x], opset), [x]), x, strict=True)


@pytest.mark.parametrize("opset", [9, 13, 18])
def test_a_check_fails_with_its_cause(opset):
    x = np.int64([4, -1])
    model = model_from(checked_sign, [x], opset)
    with pytest.raises(Exception, match="an id is negative"):
        run(model, [x])


@pytest.mark.parametrize(
    ("index", "is_needless"),
    [
        (lambda op, x: op.Mod(x, 5), True),
        (lambda op, x: op.Add(op.Mod(x, 5), 3), True),
        (lambda op, x: op.Max(x, 0), True),
        (lambda op, x: op.Mod(x, 5, fmod=1), False),
        (lambda op, x: op.Abs(x), False),  # Abs of the smallest integer is negative.
        (lambda op, x: op.Add(op.Max(x, 0), 1), False),
        (lambda op, x: op.Cast(op.Max(x, 0), to=ir.DataType.INT32), False),
    ],
)
def test_only_a_check_that_must_pass_is_taken_out(index, is_needless):
    model = model_from(lambda op, x: checked_sign(op, index(op, x)), [np.int64([1])])
    assert any("negative" in node.name for node in model.graph.node) != is_needless


@pytest.mark.parametrize("opset", [9, 18])
@pytest.mark.parametrize(
    "values",
    [
        np.float32([0.0, -0.0, np.inf, 1e-45, -3e38]),
        np.float64([0.0, -0.0, -np.inf, 1e308]),
        np.float32([np.nan, 1, np.inf, -np.inf]),
        np.int64([-(2**63), 2**63 - 1, 0, -1]),
        np.int32([-(2**31), 2**31 - 1, 5]),
    ],
)
def test_a_selection_keeps_every_bit(values, opset):
    arrays = [np.array([True, False]), values[:, None, None], values[:, None]]
    result = run(model_from(lambda op, *inputs: op.Where(*inputs), arrays, opset), arrays)
    assert result.tobytes() == np.where(*arrays).tobytes()


@pytest.mark.parametrize("special", [1e-45, -np.inf, np.inf, np.nan, 3e38])
@pytest.mark.parametrize("filler", [-np.inf, np.inf])
@pytest.mark.parametrize("order", [1, -1])
def test_masked_scores_keep_every_bit(special, filler, order):
    mask, scores = np.array([True, False]), np.float32([[0.0], [-0.0], [-2], [special], [special]])
    model = model_from(lambda op, mask, x: op.Where(mask, *[x, filler][::order]), [mask, scores])
    assert run(model, [mask, scores]).tobytes() == np.where(mask, *[scores, np.float32(filler)][::order]).tobytes()


@pytest.mark.tools
@pytest.mark.parametrize("filler", [-np.inf, 0.5])
def test_a_selection_survives_the_conversion_to_float16(filler):
    from onnxruntime.transformers import float16

    arrays = [np.array([True, False, True]), np.float32([1, -2, 3])]
    model = model_from(lambda op, mask, x: op.Where(mask, filler, op.Neg(x)), arrays)
    assert run(float16.convert_float_to_float16(model, keep_io_types=True), arrays).tolist() == [filler, 2, filler]


@pytest.mark.parametrize("op_type", ["LSTM", "GRU"])
def test_a_recurrent_layer_takes_an_empty_batch_and_refuses_no_steps(op_type):
    weights = np.ones((1, {"LSTM": 8, "GRU": 6}[op_type], 2), np.float32)
    x = np.ones((3, 1, 2), np.float32)
    model = model_from(lambda op, x: op.node(op_type, x, weights, weights, hidden_size=2)[0], [x])
    assert (run(model, [x]).shape, run(model, [x[:, :0]]).shape) == ((3, 1, 1, 2), (3, 1, 0, 2))
    with pytest.raises(Exception, match="at least one step"):
        run(model, [x[:0]])


@pytest.mark.parametrize("opset", [9, 18])
@pytest.mark.parametrize("op_type", ["MaxPool", "AveragePool"])
def test_a_pool_refuses_an_input_that_its_window_does_not_fit(op_type, opset):
    x = np.ones((1, 1, 3, 5), np.float32)
    model = model_from(lambda op, x: op.node(op_type, x, kernel_shape=[3, 3], strides=[2, 2])[0], [x], opset)
    assert run(model, [x]).shape == (1, 1, 1, 2)
    with pytest.raises(Exception, match="smaller than its pooling window"):
        run(model, [x[:, :, :2]])


@pytest.mark.parametrize("opset", [13, 18])
def test_a_reduction_is_left_no_negative_axis(opset):
    x = np.ones((0, 4), np.float32)
    model = model_from(lambda op, x: op.reduce("ReduceMean", x, [-1], keepdims=True), [x], opset)
    [node] = (node for node in ir.from_proto(model).graph if node.op_type == "ReduceMean")
    axes = node.attributes["axes"].value if opset < 18 else ir.convenience.get_const_tensor(node.inputs[1]).numpy()
    assert list(axes) == [1]
    assert run(model, [x]).shape == (0, 1)


@pytest.mark.parametrize("shapes", [[(3, 4), (4,)], [(0, 4), (4,)], [(2, 3, 4), (4,)], [(4,), (2, 4, 3)]])
def test_a_product_is_left_no_vector(shapes, rng):
    arrays = [rng.integers(9, size=shape) for shape in shapes]
    model = model_from(lambda op, a, b: op.MatMul(a, b), arrays)
    [node] = (node for node in model.graph.node if node.op_type == "MatMul")
    assert f"x{shapes.index((4,))}" not in node.input
    np.testing.assert_array_equal(run(model, arrays), np.matmul(*arrays), strict=True)


def wide_integers(rng, dtype, offset):
    """Return integers that differ in bit 31, and share the bits above it."""
    return (rng.integers(2**32, size=(9, 40)) + offset).astype(dtype)


@pytest.mark.parametrize(("dtype", "offset"), [(np.uint32, 0), (np.uint64, 2**60), (np.int64, 0), (np.int64, -(2**60))])
@pytest.mark.parametrize(
    ("build", "function"),
    [
        (lambda op, x, y: op.Max(x, y), np.maximum),
        (lambda op, x, y: op.Min(x, y, x), np.minimum),
        (lambda op, x, y: op.Sign(x), lambda x, y: np.sign(x)),
        (lambda op, x, y: op.Clip(x, None, op.ReduceMin(y, keepdims=0)), lambda x, y: np.minimum(x, y.min())),
        (lambda op, x, y: op.reduce("ReduceMax", x, [1]), lambda x, y: x.max(1)),
        (lambda op, x, y: op.reduce("ReduceMin", x, [1], True), lambda x, y: x.min(1, keepdims=True)),
    ],
    ids=["Max", "Min", "Sign", "Clip", "ReduceMax", "ReduceMin"],
)
def test_extremes_of_wide_integers_avoid_the_kernels_that_older_runtimes_get_wrong(rng, build, function, dtype, offset):
    arrays = [wide_integers(rng, dtype, offset) for _ in range(2)]
    model = model_from(build, arrays)
    np.testing.assert_array_equal(run(model, arrays), function(*arrays), strict=True)
    assert not [node for node in model.graph.node if {"x0", "x1"} & {*node.input} and node.op_type[-3:] in "MaxMin"]


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint8])
def test_the_extremes_of_no_integers_are_the_ends_of_their_type(dtype):
    x = np.ones((2, 0), dtype)
    model = model_from(lambda op, x: op.join(*(op.reduce(each, x, [1]) for each in ("ReduceMax", "ReduceMin"))), [x])
    assert run(model, [x]).tolist() == [np.iinfo(dtype).min] * 2 + [np.iinfo(dtype).max] * 2


def test_a_check_of_signs_needs_no_exact_minimum():
    model = model_from(lambda op, x: op.none_negative(x), [np.int64([1])])
    assert [node.op_type for node in model.graph.node] == ["Cast", "ReduceMin", "Constant", "Greater", "Identity"]
    assert [run(model, [np.int64(x)]) for x in ([], [2**32 - 1] * 9, [2**31] * 9 + [-(2**32)])] == [True, True, False]


def test_a_fed_axis_of_an_empty_batch():
    arrays = [np.ones((0, 4), np.float32), np.int64([-1])]
    model = model_from(lambda op, x, axes: op.ReduceSum(x, axes, keepdims=0), arrays)
    assert run(model, arrays).shape == (0,)
    with pytest.raises(Exception, match="axis"):
        run(model, [np.ones((2, 4), np.float32), np.int64([-3])])


def test_a_row_of_which_nothing_is_reversed():
    arrays = [np.int64([[1, 2, 3], [4, 5, 6]]), np.int64([0, 2])]
    model = model_from(lambda op, x, lengths: op.ReverseSequence(x, lengths, batch_axis=0, time_axis=1), arrays)
    assert run(model, arrays).tolist() == [[1, 2, 3], [5, 4, 6]]
    assert run(model, [arrays[0][:, :0], np.int64([0, 0])]).shape == (2, 0)


@pytest.mark.parametrize("filler", [-np.inf, np.inf])
@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("odd", [-0.0, np.nan])
def test_an_infinite_filler(filler, is_first, odd):
    x, mask = np.tile(np.float32([odd, 0, np.inf, -np.inf, 2]), 2), np.arange(10) < 5
    model = model_from(lambda op, c, x: op.Where(c, *(filler, x)[:: 1 if is_first else -1]), [mask, x])
    assert_identical([run(model, [mask, x])], [np.where(mask == is_first, np.float32(filler), x)])


@pytest.mark.parametrize("shape", [(4096,), (3, 150_000), (2, 2, 50_257), (0, 5000)])
def test_a_long_running_total_is_close_and_ascends(rng, shape):
    x = (rng.random(shape) ** 30).astype(np.float32)
    model = model_from(lambda op, x: op.CumSum(op.reshape(x, list(shape)), -1), [x])
    assert [node.op_type for node in model.graph.node].count("CumSum") == 2
    totals = run(model, [x])
    np.testing.assert_allclose(totals, x.cumsum(-1, np.float64).astype(np.float32), rtol=4e-6, atol=1e-37, strict=True)
    assert (np.diff(totals) >= 0).all()


@pytest.mark.parametrize("is_checked", [True, False])
def test_a_gather_from_a_large_table(rng, is_checked):
    table, ids = rng.standard_normal((40_000, 8), np.float32), np.array([[0, 1, 39_999], [5, 1, 1]])
    table[1, :4] = -0.0, np.nan, np.inf, 1e-42

    def gather(op, ids):
        return op.Gather(op.constant(table), op.checked(ids, op.none_negative(ids), "negative") if is_checked else ids)

    assert our_ops(model_from(gather, [ids])) == []
    model = model_from(lambda op, ids: gather(op, *op.ours("Sort", ids)), [ids])
    lowered, [pooling] = onnx_ops.lower(model), (node for node in model.graph.node if node.op_type == "SegmentReduce")
    assert our_ops(model) == ["SegmentReduce", "Sort"]
    assert [node.op_type for node in lowered.graph.node if node.input[:1] == pooling.input[:1]] == ["Gather"]
    for session in (session_of(model), stock_session(lowered)):
        for each in (ids, ids[:0], ids[:, :0], *[ids - 2] * (not is_checked)):
            assert_identical(session.run(None, {"x0": each}), [table[np.sort(each)]])
        for wrong in (ids + 1, ids - 40_001, *[ids - 2] * is_checked):
            with pytest.raises(Exception, match="Non-zero status"):
                session.run(None, {"x0": wrong})
