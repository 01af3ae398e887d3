"""The device kernels beside PyTorch and CuPy, timed with events on data that is already on the GPU.

`make test-gpu` runs this, with the staged build, which copies tensors to the GPU and times only our kernels.
"""

import ctypes
import importlib.util
import os
from collections.abc import Callable
from typing import Any

import onnxruntime
import torch

from benchmarks.gpu_cases import Case, cases

RUNS = 5
SIZES = (10**6, 10**7, 10**8)


def _milliseconds(function: Callable[[], Any]) -> float:
    """Return the fastest of RUNS calls. CuPy and PyTorch both work on the default stream."""
    times = []
    for _ in range(RUNS):
        started, ended = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        started.record()
        function()
        ended.record()
        ended.synchronize()
        times.append(started.elapsed_time(ended))
    return min(times)


def _row(case: Case, library: str, cupy: Any) -> str:
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(library)
    outputs = case.run(options)
    last_time = ctypes.CDLL(library).onnx_ops_staged_milliseconds
    last_time.restype = ctypes.c_float
    ours = last_time()
    case.check_peers(cupy, outputs)
    times = {name: _milliseconds(peer) for name, peer in case.peers(cupy).items()}
    listed = ", ".join(f"{name} {time:.3f} ms" for name, time in times.items())
    target = f"{case.target}x" if case.target else ""
    return f"{ours:.3f} ms | {listed} | {min(times.values()) / ours:.2f}x | {target}"


def main() -> None:
    os.environ["ONNX_OPS_STAGED_RUNS"] = str(RUNS)
    library = os.environ["ONNX_OPS_TEST_LIBRARY"]
    cupy = importlib.import_module("cupy") if importlib.util.find_spec("cupy") else None
    print(f"{torch.cuda.get_device_name()}{'' if cupy else '; CuPy is not installed, so it is left out'}\n")
    print("| Work | Elements | Ours | Peers | Ratio | Target |\n|---|---|---|---|---|---|")
    for size in SIZES:
        for case in cases(size, "cuda"):
            print(f"| {case.op}, {case.title} | {size:,} | {_row(case, library, cupy)} |", flush=True)


if __name__ == "__main__":
    main()
