"""The device kernels beside PyTorch and CuPy, timed with events on data that is already on the GPU.

`make test-gpu` runs this, with the staged build, which times our kernels without its copies.
"""

import ctypes
import importlib.util
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
import torch

from benchmarks.work import Work, first_seen_with_inverse

RUNS = 5
SIZES = (10**6, 10**7, 10**8)
Peers = dict[str, Callable[[], Any]]


def _milliseconds(function: Callable[[], Any]) -> float:
    """The fastest of RUNS. CuPy and PyTorch both work on the default stream."""
    times = []
    for _ in range(RUNS):
        started, ended = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        started.record()
        function()
        ended.record()
        ended.synchronize()
        times.append(started.elapsed_time(ended))
    return min(times)


def _ours(work: Work) -> tuple[float, list[Any]]:
    library = os.environ["ONNX_OPS_TEST_LIBRARY"]
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(library)
    session = onnxruntime.InferenceSession(work.model().SerializeToString(), options, ["CPUExecutionProvider"])
    outputs = session.run(None, {f"in{index}": x for index, x in enumerate(work.inputs)})
    last_time = ctypes.CDLL(library).onnx_ops_staged_milliseconds
    last_time.restype = ctypes.c_float
    return last_time(), outputs


def _first_seen_in_torch(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
    values, inverse = torch.unique(x, return_inverse=True)
    positions = torch.arange(len(x), device=x.device)
    order = torch.full_like(values, len(x)).scatter_reduce_(0, inverse, positions, "amin").argsort()
    return values[order], _scatter(order, positions[: len(order)])[inverse]


def _first_seen_in_cupy(cupy: Any, x: Any) -> tuple[Any, ...]:
    values, firsts, inverse = cupy.unique(x, return_index=True, return_inverse=True)
    order = firsts.argsort()
    return values[order], order.argsort()[inverse]


def _scatter(order: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(order).scatter_(0, order, positions)


def _cases(size: int, device: str, cupy: Any) -> Iterator[tuple[str, Work, Peers]]:
    """Each with the ratio to the faster peer that it aims for."""

    def on_host(*tensors: torch.Tensor) -> list[Any]:
        return [tensor.cpu().numpy() for tensor in tensors]

    def peers(in_torch: Callable[..., Any], in_cupy: Callable[..., Any], *inputs: torch.Tensor) -> Peers:
        with_cupy = {"CuPy": partial(in_cupy, *map(cupy.asarray, inputs))} if cupy else {}
        return {"PyTorch": partial(in_torch, *inputs), **with_cupy}

    keys = torch.randint(-(2**62), 2**62, (size,), device=device)
    y = keys[: size // 10].clone()
    repeated = y[torch.randint(len(y), (size,), device=device)]
    x = torch.where(torch.rand(size, device=device) < 0.5, repeated, keys + 1)
    yield "3", Work("IsIn", on_host(x, y)), peers(torch.isin, lambda x, y: cupy.isin(x, y), x, y)
    yield (
        "3",
        Work("ListDiff", on_host(x, y)),
        peers(lambda x, y: x[torch.isin(x, y, invert=True)], lambda x, y: x[cupy.isin(x, y, invert=True)], x, y),
    )
    yield (
        "2",
        Work("MultiUnique", on_host(*keys.chunk(4))),
        peers(lambda x: torch.tensor(len(torch.unique(x)) == size), lambda x: cupy.diff(cupy.sort(x)).all(), keys),
    )
    first_seen = peers(_first_seen_in_torch, partial(_first_seen_in_cupy, cupy), repeated)
    yield "2", first_seen_with_inverse(*on_host(repeated)), first_seen
    order, positions = torch.randperm(size, device=device), torch.arange(size, device=device)
    yield "0.77", Work("InvertPermutation", on_host(order)), {"bare scatter": partial(_scatter, order, positions)}
    floats = torch.rand(size, device=device)
    yield "0.7", Work("HashCode", on_host(floats)), {"read bandwidth (sum)": floats.sum}


def _check_agreement(name: str, result: Any, ours: list[Any]) -> None:
    for theirs, output in zip(result if isinstance(result, tuple) else (result,), ours, strict=True):
        if not np.array_equal(torch.as_tensor(theirs).cpu().numpy(), output):
            raise AssertionError(f"{name} disagrees with onnx-ops")


def main(device: str = "cuda") -> None:
    os.environ["ONNX_OPS_STAGED_RUNS"] = str(RUNS)
    cupy = importlib.import_module("cupy") if importlib.util.find_spec("cupy") else None
    print(f"{torch.cuda.get_device_name()}{'' if cupy else '; CuPy is not installed, so it is left out'}\n")
    print("| Op | Elements | Ours | Peers | Ratio | Target |\n|---|---|---|---|---|---|")
    for size in SIZES:
        for target, work, peers in _cases(size, device, cupy):
            ours, outputs = _ours(work)
            for name, peer in peers.items() if work.op != "HashCode" else ():
                _check_agreement(name, peer(), outputs)
            times = {name: _milliseconds(peer) for name, peer in peers.items()}
            listed = ", ".join(f"{name} {time:.3f} ms" for name, time in times.items())
            print(
                f"| {work.op} | {size:,} | {ours:.3f} ms | {listed} | {min(times.values()) / ours:.2f}x | {target}x |"
            )


if __name__ == "__main__":
    main()
