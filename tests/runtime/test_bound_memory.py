"""Tensors whose memory the caller controls: odd bool bytes, outputs that overlap, and inputs that change."""

import contextlib
import threading

import numpy as np
import pytest
from onnx import TensorProto

from onnx_ops import domain
from tests.support import assert_identical, one_node_model, run_op, session_of


@pytest.mark.parametrize("op", [name for name, row in domain.OPERATORS.items() if TensorProto.BOOL in row.types])
def test_any_byte_but_zero_is_true(rng, op):
    row = domain.OPERATORS[op]
    for size in (2, 100_000):
        odd = [rng.choice(np.uint8([0, 2, 255, 1, 128]), size).view(bool) for _ in row.inputs]
        odd[0].view(np.uint8)[:2] = 2, 128
        assert_identical(run_op(row.name, *odd), run_op(row.name, *(each.view(np.uint8) != 0 for each in odd)))


def run_bound(op, inputs, outputs):
    session = session_of(one_node_model(op, np.int64, len(inputs)))
    binding = session.io_binding()
    for bind, prefix, arrays in ((binding.bind_input, "in", inputs), (binding.bind_output, "out", outputs)):
        for index, array in enumerate(arrays):
            bind(f"{prefix}{index}", "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    session.run_with_iobinding(binding)


def test_an_output_that_overlaps_another_tensor_is_refused():
    memory = np.array([1, 2, 0, 0, 0, 0, 0, 0, 0])
    x, one, other = memory.reshape(3, 3)
    for op, inputs, outputs in [
        ("InvertPermutation", [x], [x]),
        ("InvertPermutation", [x], [memory[2:5]]),
        ("IndexOf", [one, x], [x]),
        ("Sort", [x], [one, one]),
        ("Sort", [x], [one, x]),
    ]:
        with pytest.raises(RuntimeError, match=f"{op}: .*memory"):
            run_bound(op, inputs, outputs)
        assert x.tolist() == [1, 2, 0]
    run_bound("Sort", [x], [one, other])
    assert memory.tolist() == [1, 2, 0, 0, 1, 2, 2, 0, 1]


@contextlib.contextmanager
def rewritten_meanwhile(array, versions):
    is_done = threading.Event()

    def rewrite():
        while not is_done.is_set():
            for version in versions:
                np.copyto(array, version)

    writer = threading.Thread(target=rewrite)
    writer.start()
    try:
        yield
    finally:
        is_done.set()
        writer.join()


@pytest.mark.parametrize("dtype", ["float16", "int32", "float32", "int64"])
@pytest.mark.parametrize("size", [200, 20_000, 300_000])
def test_an_input_that_changes_during_a_run_harms_only_that_run(rng, size, dtype):
    """The input changes between versions for which the kernels pick different methods. Sanitizers run this too."""
    with np.errstate(over="ignore"):
        versions = [
            each.astype(dtype)
            for each in (rng.permutation(size), rng.integers(9, size=size), rng.integers(-(2**62), 2**62, size))
        ]
    x, steady = versions[0].copy(), np.sort(versions[0])
    runs = [
        *((op, (x,), {}) for op in ("InvertPermutation", "MultiUnique", "Sort")),
        *((op, (x, x), {}) for op in ("ListDiff", "IsIn", "IsInRow", "IndexOf", "SearchSorted")),
        ("SearchSorted", (steady, x), {}),
        *(("Unique", (x,), {"sorted": order, "wanted": wanted}) for order in (0, 1) for wanted in ((0,), None)),
        ("Unique", (x.reshape(-1, 2),), {"axis": 0}),
    ]
    for op, inputs, options in runs:
        with rewritten_meanwhile(x, versions):
            for _ in range(4):
                try:
                    run_op(op, *inputs, **options)
                except Exception as error:
                    assert f"{op}: " in str(error)
    np.copyto(x, steady[::-1])
    assert_identical(run_op("Sort", x, wanted=(0,)), [steady])
