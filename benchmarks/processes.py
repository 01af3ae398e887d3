"""Times our node in other processes, since each has its own memory layout and can have its own instruction set."""

import multiprocessing
import os
import pickle
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.work import Work
from onnx_ops.cli.timing import seconds_per_call

_run: Callable[[], object]


def _choose(instruction_set: str) -> None:
    os.environ["ONNX_OPS_ISA"] = instruction_set


def _load(path: Path) -> None:
    global _run
    with path.open("rb") as file:
        _run = pickle.load(file).node_runner()
    _run()
    _run()  # ONNX Runtime plans its memory again after the first run.


def _time(budget: float) -> float:
    return seconds_per_call(_run, budget)


class Process:
    def __init__(self, instruction_set: str) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _choose, (instruction_set,))

    def seconds(self, budget: float) -> float:
        return self._pool.submit(_time, budget).result()

    @staticmethod
    def load(work: Work, processes: "list[Process]") -> None:
        """Give the work to each process through a file, which is much faster than a pipe to each."""
        with tempfile.NamedTemporaryFile() as file:
            pickle.dump(work, file, pickle.HIGHEST_PROTOCOL)
            file.flush()
            for loading in [process._pool.submit(_load, Path(file.name)) for process in processes]:
                loading.result()
