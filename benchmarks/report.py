"""Prints results as Markdown, a row at a time."""

import os
import re
import sys
from collections.abc import Collection, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from onnx_ops import _native

_LIBRARIES = ("onnxruntime", "numpy", "pandas", "polars", "pyarrow", "torch", "tensorflow-cpu", "xxhash")
Item = TypeVar("Item")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def progress(items: Collection[Item]) -> Iterator[Item]:
    """Yield the items. On a terminal, show a counter that the next row of the table overwrites."""
    for number, item in enumerate(items, 1):
        if sys.stderr.isatty():
            print(f"{number} of {len(items)}", end="\r", file=sys.stderr, flush=True)
        yield item


def count(number: int) -> str:
    for suffix, scale in (("M", 10**6), ("k", 10**3)):
        if number >= scale:
            return f"{number / scale:.3g}{suffix}"
    return str(number)


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 2 else 1 if ratio < 20 else 0}f}x"


def machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    cores = len(os.sched_getaffinity(0))
    return (
        f"{processor[1] if processor else 'Unnamed processor'}, {cores} cores, {_native.instruction_set()}; {libraries}"
    )
