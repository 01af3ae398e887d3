"""Running out of device memory, and sharing it between runs."""

import ctypes
import gc
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from tests.cuda.provider.cases import CASES
from tests.cuda.provider.device import (
    bind_on_device,
    cuda_session,
    cudart,
    model_for,
    needs_stand_in,
    new_stream,
    trace,
    without_waiting,
)
from tests.support import assert_identical, model_of, node, run_reference, tensor


class RationedMemory:
    """Takes the place of the provider's arena, so that memory can run out at any one allocation."""

    def __init__(self):
        self.live, self.ration, self.bytes_given = set(), math.inf, 0
        self._allocate = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(self.allocate)
        self._free = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self.free)
        functions = {"gpu_external_alloc": self._allocate, "gpu_external_free": self._free}
        self.options = {name: str(ctypes.cast(each, ctypes.c_void_p).value) for name, each in functions.items()}

    def allocate(self, size):
        self.ration -= 1
        if self.ration < 0:
            return None
        pointer = ctypes.c_void_p()
        cudart.cudaMalloc(ctypes.byref(pointer), ctypes.c_size_t(size))
        self.live.add(pointer.value)
        self.bytes_given += size
        return pointer.value

    def free(self, pointer):
        self.live.discard(pointer)
        cudart.cudaFree(ctypes.c_void_p(pointer))

    def refuse_each_allocation_of(self, action):
        """Repeat the action, failing each of its allocations in turn, and return the errors. No failure may leak."""
        messages = []
        while True:
            before, self.ration = set(self.live), len(messages)
            try:
                action()
            except Exception as error:
                messages.append(str(error))
            else:
                assert self.ration >= 0
                self.ration = math.inf
                return messages
            assert self.ration < 0 and self.live <= before, messages[-1]


# Sessions call into it until they are collected.
MEMORY = RationedMemory()


@pytest.mark.parametrize("name", CASES)
def test_any_allocation_may_fail(name):
    op, inputs, attributes, constant = CASES[name]
    model, feeds = model_for(op, inputs, constant, **attributes)
    gc.collect()
    at_load = MEMORY.refuse_each_allocation_of(lambda: cuda_session(model, **MEMORY.options))
    assert any(f"{op}: out of memory" in each for each in at_load) == constant
    session = cuda_session(model, **MEMORY.options)
    in_runs = MEMORY.refuse_each_allocation_of(lambda: session.run(None, feeds))
    assert any(f"{op}: cannot allocate output 0" in each for each in in_runs)
    assert_identical(session.run(None, feeds), run_reference(op, *inputs, **attributes))
    session = None
    assert not MEMORY.live


def test_the_scratch_of_unique_with_few_distinct_values():
    x = np.arange(300_000) % 10
    model, feeds = model_for("Unique", [x])
    session = cuda_session(model, **MEMORY.options)
    before = MEMORY.bytes_given
    outputs = session.run(None, feeds)
    assert MEMORY.bytes_given - before - sum(each.nbytes for each in [x, *outputs]) < 4.5 * x.size


def test_held_scratch_is_given_up_before_a_run_fails():
    """Nothing waits for the stream between the nodes, so each finds the scratch of those before it still held."""
    x = np.arange(1 << 16)
    nodes = [node("MultiUnique", ["x"], [f"out{index}"]) for index in range(20)]
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    model = model_of(nodes, [tensor("x", x.dtype)], [each.output[0] for each in nodes])
    session = cuda_session(model, options, gpu_mem_limit=str(5 << 20), arena_extend_strategy="kSameAsRequested")
    assert session.run(None, {"x": x}) == [True] * 20


@needs_stand_in
def test_runs_that_are_only_queued_share_their_scratch():
    """Otherwise they would reach the limit, and have to wait."""
    model, feeds = model_for(*CASES["Sort, long lanes"][:2])
    session = cuda_session(model, user_compute_stream=str(new_stream()), gpu_mem_limit=str(4 << 20))
    binding = bind_on_device(session, feeds)
    with trace() as calls:
        for _ in range(20):
            session.run_with_iobinding(binding, without_waiting())
    assert {what for what, _ in calls} == {"launch", "fill"}


@needs_stand_in
def test_scratch_stays_held_if_its_event_cannot_be_asked(monkeypatch):
    """The kernels are still queued. The error is one that leaves the device running."""
    model, feeds = model_for(*CASES["IsIn"][:2])
    first, second = (cuda_session(model, **MEMORY.options) for _ in range(2))
    bindings = [bind_on_device(each, feeds) for each in (first, second)]
    first.run_with_iobinding(bindings[0], without_waiting())
    held = set(MEMORY.live)
    with monkeypatch.context() as patch:
        patch.setenv("CUDA_STAND_IN_EVENT_ERROR", "900")
        second.run_with_iobinding(bindings[1], without_waiting())
    assert held <= MEMORY.live
    first = second = bindings = None
    assert not MEMORY.live


def test_the_arenas_limit_fails_only_the_run_that_meets_it():
    x = np.arange(1_000_000)
    model, feeds = model_for("Unique", [x])
    session = cuda_session(model, gpu_mem_limit=str(20 << 20), arena_extend_strategy="kSameAsRequested")
    for _ in range(3):
        with pytest.raises(Exception, match=r"Unique: out of memory: cannot allocate \d+ bytes of scratch space"):
            session.run(None, feeds)
        assert session.run(None, {"in0": x[:9] // 3})[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize("name", ["IsIn", "Sort, long lanes", "HashCode", "Unique, sorted"])
@needs_stand_in
def test_scratch_is_not_given_to_another_run_while_kernels_are_queued(name):
    """The first run has released its scratch, and waits for its stream. The stand-in aborts if the second uses it."""
    op, inputs, attributes, _ = CASES[name]
    model, feeds = model_for(op, inputs, **attributes)
    session = cuda_session(model)
    first, second = (bind_on_device(session, feeds) for _ in range(2))
    cudart.stand_in_hold_next_wait()
    with ThreadPoolExecutor() as pool:
        held = pool.submit(session.run_with_iobinding, first)
        try:
            assert cudart.stand_in_await_hold()
            session.run_with_iobinding(second)
        finally:
            cudart.stand_in_resume()
        held.result()
    for binding in (first, second):
        assert_identical(binding.copy_outputs_to_cpu(), run_reference(op, *inputs, **attributes))
