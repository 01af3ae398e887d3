"""Under `enable_cuda_graph`, a model gives the results of its current inputs, or fails in every run."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from onnx_ops.runtime import cuda
from tests.cuda.provider.cases import CASES
from tests.cuda.provider.device import (
    ON_GPU,
    bind_on_device,
    cuda_session,
    cudart,
    model_for,
    new_stream,
    trace,
    without_waiting,
)
from tests.cuda.provider.launches import EXPECTED
from tests.support import RUNTIME_VERSION, assert_identical, model_of, node, run_reference, strings, tensor

WAITING = [name for name, (_, _, waits) in EXPECTED.items() if waits]


def for_graph(number):
    """Run options that choose one of a session's graphs, or with -1 none."""
    options = onnxruntime.RunOptions()
    options.add_run_config_entry("gpu_graph_id", number)
    return options


class Captured:
    """A session with tensors that stay in place, as a graph needs."""

    def __init__(self, model, feeds, outputs, **options):
        self.session = cuda_session(model, enable_cuda_graph="1", **options)
        self.binding = self.session.io_binding()
        self.inputs = {name: self.on_device(array) for name, array in feeds.items()}
        for name, value in self.inputs.items():
            self.binding.bind_ortvalue_input(name, value)
        for port, like in zip(self.session.get_outputs(), outputs, strict=True):
            self.binding.bind_ortvalue_output(port.name, self.on_device(np.zeros_like(like)))

    @staticmethod
    def on_device(array):
        return onnxruntime.OrtValue.ortvalue_from_numpy(np.asarray(array), "cuda")

    def run(self, feeds, graph="0"):
        for name, array in feeds.items():
            self.inputs[name].update_inplace(array)
        self.session.run_with_iobinding(self.binding, for_graph(graph))
        return self.binding.copy_outputs_to_cpu()


@pytest.mark.parametrize("name", [name for name in CASES if name not in WAITING])
def test_a_node_that_never_waits_is_replayed(name):
    op, inputs, attributes, constant = CASES[name]
    model, feeds = model_for(op, inputs, constant, **attributes)
    expected = run_reference(op, *inputs, **attributes)
    captured = Captured(model, feeds, expected)
    assert_identical(captured.run(feeds), expected)
    feeds = {name: np.roll(each, 1) if op != "MultiUnique" else inputs[0] for name, each in feeds.items()}
    changed = run_reference(op, *(feeds.get(f"in{i}", each) for i, each in enumerate(inputs)), **attributes)
    assert_identical(captured.run(feeds), changed)
    if not ON_GPU:
        with trace() as calls:
            captured.run(feeds)
        assert {what for what, _ in calls} & {"launch", "replay"} == {"replay"}


def test_a_graph_keeps_its_scratch():
    """Otherwise the arena would give that memory to the outputs of other runs, and a replay would overwrite them."""
    x = CASES["Sort, one long lane"].inputs[0]
    model, feeds = model_for("Sort", [x[:3000]])
    captured = Captured(model, feeds, run_reference("Sort", x[:3000]))
    captured.run(feeds)
    # The long input needs scratch, so idle scratch is released. The short ones need only their outputs.
    others = [(each, bind_on_device(captured.session, {"in0": each})) for each in [x, *np.split(x, 40)]]
    for _, binding in others:
        captured.session.run_with_iobinding(binding, for_graph("-1"))
    assert_identical(captured.run(feeds), run_reference("Sort", x[:3000]))
    for each, binding in others:
        assert_identical(binding.copy_outputs_to_cpu(), run_reference("Sort", each))


@pytest.mark.parametrize("name", WAITING)
def test_a_node_that_waits_fails_every_time(name):
    """The older provider puts its own error, from ending the capture, in place of the node's."""
    op, inputs, attributes, constant = CASES[name]
    model, feeds = model_for(op, inputs, constant, **attributes)
    captured = Captured(model, feeds, run_reference(op, *inputs, **attributes))
    reason = f"{op}: it must read a result back" if RUNTIME_VERSION >= (1, 32) else "the capture was invalidated"
    for _ in range(3):
        with pytest.raises(Exception, match=reason):
            captured.run(feeds)


def test_bad_input_fails_every_time():
    """The provider captures its third run of the graph, whether or not the first two failed."""
    nodes = [node("IsIn", ["x", "x"], ["mask"]), node("IsInRow", ["x", "y"], ["out"])]
    model = model_of(nodes, [tensor(name, np.int64) for name in "xy"], ["mask", "out"])
    feeds = {"x": np.zeros((2, 3), np.int64), "y": np.zeros((5, 3), np.int64)}
    captured = Captured(model, feeds, 2 * [np.zeros((2, 3), bool)])
    for _ in range(6):
        with pytest.raises(Exception, match=r"IsInRow|capture was invalidated"):
            captured.run(feeds)


def test_work_for_the_cpu_beside_the_graph_is_refused():
    """ONNX Runtime accepts this model, since no tensor passes between its two nodes."""
    nodes = [node("IndexOf", ["words", "vocabulary"], ["ids"]), node("Sort", ["x"], ["out"])]
    inputs = [tensor("words", object, [2]), tensor("x", np.int64, [2])]
    model = model_of(nodes, inputs, ["ids", "out"], {"vocabulary": strings("a")})
    cuda.check_graph_capture(cuda_session(model))
    with pytest.raises(ValueError, match="enable_cuda_graph needs every node on the GPU: input 'words' has strings"):
        cuda.check_graph_capture(cuda_session(model, enable_cuda_graph="1"))


@pytest.mark.parametrize("name", ["IsIn", "Unique, first seen"])
def test_another_threads_capture_is_left_alone(name):
    """While it lasts, CUDA refuses to query an event, to wait or to allocate, and invalidates it if asked."""
    op, inputs, attributes, _ = CASES[name]
    model, feeds = model_for(op, inputs, **attributes)
    session = cuda_session(model, user_compute_stream=str(new_stream()))
    binding = bind_on_device(session, feeds)
    session.run_with_iobinding(binding, without_waiting())
    other, graph = ctypes.c_void_p(new_stream()), ctypes.c_void_p()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(cudart.cudaStreamBeginCapture, other, 0).result() == 0
        try:
            session.run_with_iobinding(binding, without_waiting())
        finally:
            ended = pool.submit(cudart.cudaStreamEndCapture, other, ctypes.byref(graph)).result()
    assert ended == 0
    binding.synchronize_outputs()
    assert_identical(binding.copy_outputs_to_cpu(), run_reference(op, *inputs, **attributes))
