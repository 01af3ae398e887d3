"""TopK and SegmentReduce in standard ops: the reference's results, and failure for the kernels' causes."""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import onnx_ops
from onnx_ops import reference
from onnx_ops.cli.feeds import run_session
from onnx_ops.domain import OPERATORS
from onnx_ops.schemas.validation import all_nodes, find_stale_fallbacks
from tests.graph.portable import kernels_run, needs_overloads, op_types, with_one_nan
from tests.support import (
    FLOAT_DTYPES,
    NUMERIC_DTYPES,
    assert_identical,
    edge_values,
    model_of,
    node,
    random_bits,
    session_of,
    stock_session,
    tensor,
)

each_rewrite = pytest.mark.parametrize("rewrite", [onnx_ops.lower, onnx_ops.with_fallback])
each_opset = pytest.mark.parametrize("opset", [11, 19])
OPTIONAL = ("indices", "weights", "initial")


def model_for(op, feeds, opset=19, declared="nothing", constants=(), outputs=("y", "second"), **attributes):
    """Return a model of one node with these inputs, by their ports' names.

    `declared` is what it says of their shapes: "nothing", "ranks" or "lengths".
    """
    if any(x.dtype.name == "bfloat16" for x in feeds.values()):
        opset = max(opset, 13)
    names = [port.name if port.name in feeds else "" for port in OPERATORS[op].inputs]
    while not names[-1]:
        names.pop()
    inputs = [
        tensor(name, x.dtype, {"nothing": None, "ranks": [None] * x.ndim, "lengths": x.shape}[declared])
        for name, x in feeds.items()
        if name not in constants
    ]
    stored = {name: feeds[name] for name in constants}
    return model_of([node(op, names, ["y", "second"], **attributes)], inputs, outputs, stored, opset_version=opset)


def run(session, feeds):
    return run_session(session, {port.name: feeds[port.name] for port in session.get_inputs()})


def check(rewrite, op, cases, *options, **settings):
    """Compare the rewritten op with the reference, on cases that share their types. Return the rewritten model."""
    model = model_for(op, cases[0], *options, **settings)
    portable, evaluator = rewrite(model), ReferenceEvaluator(model, new_ops=reference.OPS)
    session = stock_session(portable)
    for case in cases:
        results = run(session, case), evaluator.run(None, case)
        assert_identical(*(map(with_one_nan, results) if op == "SegmentReduce" else results))
    return portable


def top_k_cases(rng, dtype, axis):
    edges = edge_values(dtype)
    with np.errstate(invalid="ignore"):
        pools = [edges, edges[edges == edges], edges[:7][[0, 1, 4]], random_bits(rng, dtype, 50)]
    tensors = [pool[rng.integers(len(pool), size=shape)] for pool in pools for shape in [(3, 70), (40, 2, 5)]]
    tensors += [np.zeros(shape, dtype) for shape in [(0, 3), (3, 0), (2, 0, 2), (0, 0), (1, 1)]]
    lengths = ({0, min(1, x.shape[axis]), x.shape[axis] // 9, x.shape[axis] // 2, x.shape[axis]} for x in tensors)
    return [{"x": x, "k": np.array([k])} for x, ks in zip(tensors, lengths, strict=True) for k in ks]


@pytest.mark.parametrize("dtype", NUMERIC_DTYPES, ids=str)
def test_top_k(rng, dtype):
    for rewrite, opset, axis, largest, is_sorted in [
        (onnx_ops.lower, 11, -1, 1, 1),
        (onnx_ops.lower, 19, 0, 1, 0),
        (onnx_ops.with_fallback, 13, -2, 0, 0),
        (onnx_ops.with_fallback, 19, 1, 0, 1),
    ]:
        check(rewrite, "TopK", top_k_cases(rng, dtype, axis), opset, axis=axis, largest=largest, sorted=is_sorted)


def test_top_k_with_known_lengths_is_one_standard_node(rng):
    case = {"x": rng.integers(9, size=(3, 40)), "k": np.array(5)}
    lowered = check(onnx_ops.lower, "TopK", [case], 19, "lengths", ["k"])
    used = [each.op_type for each in all_nodes(lowered) if each.op_type not in ("Constant", "Identity", "Reshape")]
    assert used == ["TopK", "GatherElements"]


def segment_case(rng, pool, given, negative, rows, count, row_shape, id_types=(np.int64, np.int32)):
    """Return inputs whose segments differ in size, and of which the first has no row."""
    length = 7 if "indices" in given else rows

    def values(*shape):
        return pool[rng.integers(len(pool), size=shape)]

    def signed(integers, limit):
        return integers - limit * (rng.random(rows) < (0 if negative == "error" else 0.25))

    ids = signed(count - 1 - (rng.random(rows) ** 2 * (count - 1)).astype(int), count)
    case = {"data": values(length, *row_shape), "segment_ids": ids.astype(id_types[0]), "count": np.array(count)}
    optional = {
        "indices": signed(rng.integers(max(length, 1), size=rows), length).astype(id_types[1]),
        "weights": values(rows),
        "initial": values(count, *row_shape),
    }
    return case | {name: optional[name] for name in given}


def segment_cases(rng, dtype, given, negative, id_types=(np.int64, np.int32)):
    """Return cases for both methods: wide rows and narrow ones, and with and without NaN and -0."""
    edges = edge_values(dtype)
    if dtype in FLOAT_DTYPES:
        inexact = rng.normal(size=99).astype(dtype)
        pools = [inexact, np.array([0, -0.0, -0.0, -1], dtype), np.array([0, -0.0, 1], dtype), edges]
    else:
        pools = [random_bits(rng, dtype, 99), edges]
    sizes = [(40, 9, ()), (40, 9, (2, 3)), (30, 9, (1200,))]
    cases = [segment_case(rng, pool, given, negative, *each, id_types) for pool in pools for each in sizes]
    cases += [cases[2] | {"segment_ids": np.sort(cases[2]["segment_ids"])}]
    empty = [(0, 0, ()), (0, 3, (2,)), (0, 0, (20,)), (4, 2, (0,)), (4, 2, (3, 0)), (1, 1, ())]
    return cases + [segment_case(rng, pools[0], given, negative, *each, id_types) for each in empty]


def forms_of(reduction):
    """Return each set of optional inputs that the reduction takes."""
    refused = {"sum": None, "mean": "initial"}.get(reduction, "weights")
    subsets = (each for size in range(4) for each in itertools.combinations(OPTIONAL, size))
    return [each for each in subsets if refused not in each]


def segment_forms():
    """Yield each type with each reduction. The other choices take turns, so that each meets each reduction."""
    for shift, reduction in enumerate(("sum", "mean", "max", "min", "prod")):
        dtypes = FLOAT_DTYPES * 2 if reduction == "mean" else [*NUMERIC_DTYPES, *FLOAT_DTYPES[2:]]
        forms = forms_of(reduction)
        for turn, dtype in enumerate(dtypes):
            opset = (19, 11, 18, 19, 16)[(turn + shift) % 5]
            yield reduction, dtype, forms[turn % len(forms)], ("error", "drop", "wrap")[turn % 3], opset


@pytest.mark.parametrize(("reduction", "dtype", "given", "negative", "opset"), list(segment_forms()), ids=str)
def test_segment_reduce(rng, reduction, dtype, given, negative, opset):
    rewrite = onnx_ops.with_fallback if opset == 19 else onnx_ops.lower
    cases = segment_cases(rng, dtype, given, negative, rng.permutation([np.int32, np.int64]))
    check(rewrite, "SegmentReduce", cases, opset, reduction=reduction, negative=negative)


@each_opset
@pytest.mark.parametrize("declared", ["ranks", "lengths"])
def test_declared_shapes_and_a_constant_count(rng, opset, declared):
    pool = rng.normal(size=99).astype(np.float32)
    for reduction, row_shape, given in [("sum", (), OPTIONAL), ("max", (3,), ()), ("mean", (2, 600), ["weights"])]:
        case = segment_case(rng, pool, given, "error", 40, 9, row_shape)
        lowered = check(onnx_ops.lower, "SegmentReduce", [case], opset, declared, ["count"], reduction=reduction)
        onnx.shape_inference.infer_shapes(lowered, check_type=True, strict_mode=True)
        assert "ScatterND" not in op_types(lowered)
        if (opset, reduction) == (19, "sum"):
            assert not {"Loop", "If"} & op_types(lowered)


@each_opset
def test_one_large_segment_among_many_needs_no_padding(rng, opset):
    """Padding each segment to the largest would take 160 GB."""
    ids = rng.permutation(np.concatenate([np.arange(50_000), np.zeros(50_000, np.int64)]))
    case = {"data": rng.normal(size=(len(ids), 16)).astype(np.float32), "segment_ids": ids, "count": np.array(50_000)}
    expected = np.zeros((50_000, 16), np.float32)
    np.add.at(expected, ids, case["data"])
    session = onnxruntime.InferenceSession(onnx_ops.lower(model_for("SegmentReduce", case, opset)).SerializeToString())
    assert_identical(run(session, case), [expected, np.bincount(ids)])


def assert_causes(rewrite, op, valid, faults, *options, **settings):
    """Assert that each change to the valid inputs fails for its cause, as in the kernel, or passes if it has none."""
    valid = {name: np.array(x) for name, x in valid.items()}
    model = model_for(op, valid, *options, **settings)
    session, kernel = stock_session(rewrite(model)), session_of(model)
    for changes, cause in [*faults, ({}, None)]:
        case = valid | {name: np.array(x, valid[name].dtype) for name, x in changes.items()}
        if cause is None:
            assert_identical(run(session, case), run(kernel, case))
            continue
        with pytest.raises(Exception, match=f"{op}: "):
            run(kernel, case)
        with pytest.raises(Exception, match=f"{op}: {cause}"):
            run(session, case)


@each_rewrite
@each_opset
def test_faults_of_top_k(rewrite, opset):
    faults = [
        *(({"k": k}, "k is out of range") for k in (-1, 4, 2**32 + 1, -(2**63))),
        ({"x": np.zeros((0, 3)), "k": 4}, "k is out of range"),
        ({"x": np.zeros((2, 0))}, "k is out of range"),
        *(({"k": k}, "k must have one element") for k in ([], [1, 1])),
        ({"x": 1}, "axis -1 is out of range"),
        ({"k": [[3]]}, None),
    ]
    assert_causes(rewrite, "TopK", {"x": [[1.0, 3, 2]], "k": 1}, faults, opset)


POOLED = {"data": [[1.0], [2], [3]], "segment_ids": [1, 0], "count": 2, "indices": [2, 0]}
BAD_ID, BAD_INDEX = "a value of segment_ids is out of range", "a value of indices is out of range"


@each_rewrite
@each_opset
def test_faulty_shapes_of_segment_reduce(rewrite, opset):
    faults = [
        ({"data": 1}, "data must have rank 1 or more"),
        ({"count": -1}, "count is negative"),
        *(({"count": count}, "count must have one element") for count in ([], [2, 2])),
        *(
            ({name: x}, f"{name} must be a vector")
            for name in ("segment_ids", "indices", "weights")
            for x in (0, [[0]])
        ),
        *(
            ({name: x}, f"{name} has another length than indices")
            for name in ("segment_ids", "weights")
            for x in ([], [0], [0, 0, 0])
        ),
        *(({"initial": x}, "initial must have the rank of data") for x in (0, [0, 0], [[[0]], [[0]]])),
        *(({"initial": x}, "initial must have the lengths of y") for x in ([[0]], [[0, 0]], [[0, 0], [0, 0]])),
        ({"count": [[2]]}, None),
    ]
    valid = POOLED | {"weights": [2.0, 3], "initial": [[5.0], [6]]}
    assert_causes(rewrite, "SegmentReduce", valid, faults, opset, negative="drop")
    valid = {"data": [1.0, 2], "segment_ids": [1, 0], "count": 2}
    faults = [({"data": x}, "segment_ids has another length than data") for x in ([], [1], [1, 2, 3])]
    assert_causes(rewrite, "SegmentReduce", valid, faults, opset, "ranks", negative="drop")


@each_rewrite
@pytest.mark.parametrize(("opset", "outputs"), [(11, ["y"]), (19, ["y"]), (19, ["second"])], ids=str)
@pytest.mark.parametrize("negative", ["error", "drop", "wrap"])
def test_ids_and_indices_out_of_range(rewrite, opset, outputs, negative):
    def unless(allowed, cause):
        return None if negative in allowed else cause

    faults = [
        *(({"segment_ids": [0, id_]}, BAD_ID) for id_ in (2, 2**32, 2**63 - 1)),
        *(({"indices": [0, index]}, BAD_INDEX) for index in (3, 2**32)),
        ({"segment_ids": [0, -2]}, unless(["drop", "wrap"], BAD_ID)),
        *(({"segment_ids": [0, id_]}, unless(["drop"], BAD_ID)) for id_ in (-3, -(2**63))),
        ({"indices": [0, -3]}, unless(["drop", "wrap"], BAD_INDEX)),
        ({"indices": [0, -4]}, unless(["drop"], BAD_INDEX)),
        ({"segment_ids": [0, 9], "indices": [0, -9]}, unless(["drop"], BAD_ID)),
        ({"count": 0}, BAD_ID),
        ({"data": np.zeros((0, 1))}, BAD_INDEX),
        ({"data": np.zeros((3, 0)), "indices": [0, 3]}, BAD_INDEX),
    ]
    assert_causes(rewrite, "SegmentReduce", POOLED, faults, opset, outputs=outputs, negative=negative)


@each_rewrite
@each_opset
@pytest.mark.parametrize("reduction", ["sum", "max"])
def test_a_huge_count_fails_only_its_run(rewrite, opset, reduction):
    case = {"data": np.ones((2, 4), np.float32), "segment_ids": np.array([1, 0]), "count": np.array(2**50)}
    stored = stock_session(rewrite(model_for("SegmentReduce", case, opset, "lengths", ["count"], reduction=reduction)))
    fed = stock_session(rewrite(model_for("SegmentReduce", case, opset, reduction=reduction)))
    for session, count in [(stored, 0), (fed, 2**50), (fed, 2**62), (fed, 2**63 - 1)]:
        with pytest.raises(Exception, match=r"(?i)alloc|overflow"):
            run(session, case | {"count": np.array(count)})
    assert run(fed, case | {"count": np.array(3)})[1].tolist() == [1, 1, 0]


def pooling_model(*nodes):
    inputs = [tensor(name, np.float32, [None]) for name in ("x", "w")]
    inputs += [tensor("narrow", np.int32, [None]), tensor("wide", np.int64, [None])]
    made = [node("SegmentReduce", names, [f"y{number}"]) for number, names in enumerate(nodes)]
    feeds = {"x": np.float32([1, 2, 4]), "w": np.float32([3, 5, 7]), "narrow": np.int32([2, 0, 2])}
    model = model_of(made, inputs, [tensor(each.output[0], np.float32, [None]) for each in made], {"n": 3})
    return model, feeds | {"wide": np.array([1, 1, 0])}


def assert_runs_both_ways(model, feeds, tmp_path):
    portable = onnx_ops.with_fallback(model)
    onnx.checker.check_model(portable, full_check=True)
    assert find_stale_fallbacks(portable) == []
    outputs, kernels = kernels_run(portable, feeds, tmp_path)
    assert kernels == {"SegmentReduce"}
    assert_identical(run(stock_session(portable), feeds), outputs)
    return portable


def test_a_fallback_survives_conversion_to_float16():
    from onnxruntime.transformers import float16

    model, feeds = pooling_model(["x", "narrow", "n", "", "w"])
    halved = float16.convert_float_to_float16(onnx_ops.with_fallback(model), keep_io_types=True)
    assert run(stock_session(halved), feeds)[0].tolist() == [10, 0, 31]


def test_one_fallback_serves_ids_of_either_type(tmp_path):
    model, feeds = pooling_model(["x", "narrow", "n", "", "w"], ["x", "wide", "n", "", "w", ""])
    assert len(assert_runs_both_ways(model, feeds, tmp_path).functions) == 1


@needs_overloads
def test_each_set_of_inputs_has_its_own_fallback(tmp_path):
    optional = [[], ["wide"], ["", "w"], ["", "", "w"], ["narrow", "", "w"]]
    model, feeds = pooling_model(*(["x", "narrow", "n", *each] for each in optional))
    assert sum(bool(each.overload) for each in assert_runs_both_ways(model, feeds, tmp_path).functions) == len(optional)


@pytest.mark.parametrize(("position", "name", "port"), [(3, "wide", "indices"), (4, "", "weights")])
def test_a_change_of_inputs_makes_a_fallback_stale(position, name, port):
    portable = onnx_ops.with_fallback(pooling_model(["x", "narrow", "n", "", "w"])[0])
    portable.graph.node[0].input[position] = name
    [line] = find_stale_fallbacks(portable)
    assert f"gained or lost '{port}'" in line
    assert find_stale_fallbacks(onnx_ops.with_fallback(portable)) == []


@each_rewrite
@pytest.mark.parametrize("row_shape", [(0,), (2,)])
def test_empty_constants(rng, rewrite, row_shape):
    """ONNX Runtime 1.22 takes out an Add or a Mul of an empty constant, as if it changed nothing."""
    for rows, constants in [(4, ["count"]), (0, ["count", "segment_ids"])]:
        case = segment_case(rng, np.float32([1, 2]), ["indices"], "error", rows, 3, row_shape)
        check(rewrite, "SegmentReduce", [case], 19, "lengths", constants, reduction="max")


@each_rewrite
def test_ids_of_an_unknown_type_are_refused(rewrite):
    nodes = [
        helper.make_node("Gelu", ["x"], ["ids"], domain="com.microsoft"),
        node("SegmentReduce", ["x", "ids", "n"], "y"),
    ]
    imports = [helper.make_opsetid("com.microsoft", 1)]
    with pytest.raises(ValueError, match="type of its input is not known"):
        rewrite(model_of(nodes, [tensor("x", np.float32, [3])], "y", {"n": 3}, opset_imports=imports))
