"""Our nodes in whole graphs, and under the provider's options. No kernel of ONNX Runtime's own can run here."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from onnx_ops.cli.feeds import run_session
from onnx_ops.domain import OPERATORS
from tests.cuda.provider.cases import CASES
from tests.cuda.provider.device import (
    bind_on_device,
    cuda_session,
    cudart,
    model_for,
    needs_stand_in,
    new_stream,
    placements,
    profiling,
    trace,
)
from tests.support import assert_identical, dtypes_of, model_of, node, run_reference, strings, tensor

X, Y = np.array([7, 3, 7, 40, 5]), np.arange(0, 100, 5)
INPUTS = [tensor("x", np.int64, [None])]
CHAIN = model_of([node("ListDiff", ["x", "y"], ["rest"]), node("Unique", ["rest"], ["out"])], INPUTS, ["out"], {"y": Y})
CHAIN_RESULT = [np.array([3, 7])]
CHAIN_PLACEMENTS = [("ListDiff", "CUDA"), ("Unique", "CUDA")]


@pytest.fixture(autouse=True)
def first_device():
    yield
    cudart.cudaSetDevice(0)


@pytest.mark.parametrize("op", OPERATORS)
def test_every_type_but_strings_runs_on_the_device(tmp_path, op):
    row, case = OPERATORS[op], next(each for each in CASES.values() if each.op == op)
    for dtype in dtypes_of(row.types):
        x = strings("a") if dtype.kind == "O" else np.zeros(1, dtype)
        inputs = [np.array([int(port.name == row.length_input)]) if port.types else x for port in row.inputs]
        model, feeds = model_for(op, inputs, **case.attributes)
        session = cuda_session(model, profiling(tmp_path))
        run_session(session, feeds)
        assert placements(session) == [(op, "CPU" if dtype.kind == "O" else "CUDA")]


def test_a_string_node_feeds_a_device_node(tmp_path):
    nodes = [node("IndexOf", ["words", "vocabulary"], ["ids"]), node("Unique", ["ids"], ["out"])]
    model = model_of(nodes, [tensor("words", object, [None])], ["out"], {"vocabulary": strings("a", "b", "c")})
    session = cuda_session(model, profiling(tmp_path))
    assert_identical(session.run(None, {"words": strings("c", "x", "c", "a")}), [np.array([-1, 0, 2])])
    assert placements(session) == [("IndexOf", "CPU"), ("MemcpyFromHost", "CUDA"), ("Unique", "CUDA")]


def test_a_device_node_feeds_a_string_node(tmp_path):
    nodes = [node("Unique", ["x"], ["ids"]), helper.make_node("Gather", ["names", "ids"], ["out"])]
    session = cuda_session(model_of(nodes, INPUTS, ["out"], {"names": strings(*"abc")}), profiling(tmp_path))
    assert session.run(None, {"x": np.array([2, 0, 2])})[0].tolist() == ["a", "c"]
    assert placements(session) == [("Unique", "CUDA"), ("MemcpyToHost", "CUDA"), ("Gather", "CPU")]


@pytest.mark.parametrize("source", ["constant", "feed", "feed on the device", "device node"])
def test_a_length_from_anywhere(tmp_path, source):
    """The nodes read it in the CPU's memory. One node also takes that same tensor as data, on the device."""
    nodes = [node("Sort", ["given"], ["length"])] if source == "device node" else []
    name = "length" if nodes else "given"
    nodes += [
        node("TopK", ["x", name], ["best", "places"], largest=0, sorted=0),
        node("SegmentReduce", ["best", "zeros", name, "", "places"], ["sums"]),
        node("TopK", [name, "one"], ["same"]),
    ]
    feeds, constants = {"x": X, "zeros": np.zeros(3, np.int32)}, {"one": [1]}
    (constants if source == "constant" else feeds)["given"] = np.array([3])
    inputs = [tensor(name, array.dtype, [None]) for name, array in feeds.items()]
    session = cuda_session(model_of(nodes, inputs, ["sums", "same"], constants), profiling(tmp_path))
    if source == "feed on the device":
        binding = bind_on_device(session, feeds)
        session.run_with_iobinding(binding)
        outputs = binding.copy_outputs_to_cpu()
    else:
        outputs = session.run(None, feeds)
    assert [each.tolist() for each in outputs] == [[7 * 0 + 3 * 1 + 5 * 4, 0, 0], [3]]
    assert {provider for _, provider in placements(session)} == {"CUDA"}


def subgraph(nodes, inputs, outputs, **constants):
    initializers = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    return helper.make_graph(nodes, "body", inputs, outputs, initializers)


def test_if_with_constants_inside_and_outside(tmp_path):
    branches = {
        name: subgraph([node("ListDiff", ["x", y], [name])], [], [tensor(name, np.int64, [None])], **constants)
        for name, y, constants in [("then_branch", "outer", {}), ("else_branch", "inner", {"inner": Y + 2})]
    }
    nodes = [node("MultiUnique", ["x"], ["distinct"]), helper.make_node("If", ["distinct"], ["out"], **branches)]
    session = cuda_session(model_of(nodes, INPUTS, ["out"], {"outer": Y}), profiling(tmp_path))
    assert [session.run(None, {"x": x})[0].tolist() for x in (X[1:], X)] == [[3, 7], [3, 40, 5]]
    assert [each for each in placements(session) if each[0] in OPERATORS] == 2 * [
        ("MultiUnique", "CUDA"),
        ("ListDiff", "CUDA"),
    ]


def test_loop(tmp_path):
    body = subgraph(
        [node("InvertPermutation", ["order"], ["inverse"]), node("MultiUnique", ["inverse"], ["again"])],
        [tensor("turn", np.int64, []), tensor("go", bool, []), tensor("order", np.int64, [None])],
        [tensor("again", bool, []), tensor("inverse", np.int64, [None])],
    )
    loop = helper.make_node("Loop", ["turns", "start", "x"], ["out"], body=body)
    session = cuda_session(model_of([loop], INPUTS, ["out"], {"turns": 3, "start": True}), profiling(tmp_path))
    assert session.run(None, {"x": np.array([1, 2, 0])})[0].tolist() == [2, 0, 1]
    assert placements(session).count(("InvertPermutation", "CUDA")) == 3


@needs_stand_in
def test_a_constant_is_prepared_in_the_load_unless_a_feed_can_override_it():
    nodes = [node("IndexOf", ["x", "y"], ["out"])]
    for inputs, is_prepared in [(INPUTS, True), ([*INPUTS, tensor("y", np.int64, [None])], False)]:
        with trace() as calls:
            session = cuda_session(model_of(nodes, inputs, ["out"], {"y": Y}))
        assert any(what == "launch" for what, _ in calls) == is_prepared
        assert session.run(None, {"x": X})[0].tolist() == [-1, -1, -1, 8, 1]
    assert session.run(None, {"x": X, "y": X})[0].tolist() == [0, 1, 0, 3, 4]


def test_a_constant_that_a_cpu_node_shares(tmp_path):
    nodes = [node("IsIn", ["x", "y"], ["mask"]), helper.make_node("Gather", ["names", "y"], ["chosen"])]
    constants = {"y": Y, "names": np.arange(100).astype(str).astype(object)}
    options = profiling(tmp_path)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = cuda_session(model_of(nodes, INPUTS, ["mask", "chosen"], constants), options)
    assert_identical(session.run(None, {"x": X}), [np.isin(X, Y), constants["names"][Y]])
    assert set(placements(session)) == {("IsIn", "CUDA"), ("Gather", "CPU")}


@needs_stand_in
def test_two_devices_in_one_thread_and_in_others():
    """The stand-in aborts if a kernel's memory, its stream and the current device don't agree."""
    sessions = [cuda_session(CHAIN, device_id=str(device)) for device in (1, 0)]
    with ThreadPoolExecutor(1) as pool:
        for session in 2 * sessions:
            assert_identical(session.run(None, {"x": X}), CHAIN_RESULT)
            assert_identical(pool.submit(session.run, None, {"x": X}).result(), CHAIN_RESULT)


@needs_stand_in
def test_only_the_nodes_on_a_gpu_that_is_too_old_fall_back(monkeypatch):
    monkeypatch.setenv("CUDA_STAND_IN_CAPABILITY", "86")
    for device, session in [(device, cuda_session(CHAIN, device_id=str(device))) for device in (0, 1)]:
        with trace() as calls:
            assert_identical(session.run(None, {"x": X}), CHAIN_RESULT)
        assert any(what == "launch" for what, _ in calls) == (device == 1)


@needs_stand_in
def test_a_users_stream():
    stream = new_stream()
    session = cuda_session(CHAIN, user_compute_stream=str(stream))
    with trace() as calls:
        assert_identical(session.run(None, {"x": X}), CHAIN_RESULT)
    assert {used for what, used in calls if what == "launch"} == {stream}


@pytest.mark.parametrize("device", [0, 1])
@needs_stand_in
def test_bound_tensors_never_leave_the_device(device):
    session = cuda_session(CHAIN, device_id=str(device))
    binding = bind_on_device(session, {"x": X}, device)
    with trace() as calls:
        session.run_with_iobinding(binding)
    assert sum(count for (what, _), count in calls.items() if what.endswith("load")) == 2  # The outputs' lengths.
    assert binding.get_outputs()[0].device_name() == "cuda"
    assert_identical(binding.copy_outputs_to_cpu(), CHAIN_RESULT)


def test_an_output_bound_to_the_input_is_refused():
    model, feeds = model_for("InvertPermutation", [np.array([1, 2, 0])])
    session = cuda_session(model)
    value = onnxruntime.OrtValue.ortvalue_from_numpy(feeds["in0"], "cuda", 0)
    binding = session.io_binding()
    binding.bind_ortvalue_input("in0", value)
    binding.bind_ortvalue_output(session.get_outputs()[0].name, value)
    with pytest.raises(Exception, match="shares memory with input 'x'"):
        session.run_with_iobinding(binding)


def test_a_model_in_ort_format(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "model.ort")
    cuda_session(CHAIN, options)
    session = cuda_session(tmp_path / "model.ort", profiling(tmp_path))
    assert_identical(session.run(None, {"x": X}), CHAIN_RESULT)
    assert placements(session) == CHAIN_PLACEMENTS


def test_many_threads_share_a_session_and_its_constant():
    op, inputs, _, _ = CASES["ListDiff, constant"]
    model, feeds = model_for(op, inputs, constant=True)
    session, expected = cuda_session(model), run_reference(op, *inputs)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda _: session.run(None, feeds), range(40)):
            assert_identical(result, expected)
