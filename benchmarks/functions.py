"""The NumPy functions on strings, as each library holds them, beside that library."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

import onnx_ops
from benchmarks.compare import TURNS
from benchmarks.report import row, table, times
from benchmarks.work import M, lookups, repeated
from onnx_ops.cli.timing import duration, seconds_in_turns

Call = Callable[[], Any]


def _print_row(name: str, ours: Call, peers: dict[str, Call]) -> None:
    expected = list(ours())
    for peer, call in peers.items():
        if np.asarray(call(), object).tolist() != expected:
            raise AssertionError(f"{peer} disagrees with onnx-ops")
    our_seconds, *theirs = seconds_in_turns([ours, *peers.values()], 0.2, TURNS)
    seconds, peer = min(zip(theirs, peers, strict=True))
    row(name, duration(our_seconds), f"{peer}, {duration(seconds)}", times(seconds / our_seconds))


def _print_rows(form: str, columns: list[Any], is_in: dict[str, Any], unique: dict[str, Any]) -> None:
    x, y, repeating = columns
    _print_row(
        f"`is_in`, {form}", lambda: onnx_ops.is_in(x, y), {name: lambda f=f: f(x, y) for name, f in is_in.items()}
    )
    _print_row(
        f"`unique`, {form}",
        lambda: onnx_ops.unique(repeating, sorted=False),
        {name: lambda f=f: f(repeating) for name, f in unique.items()},
    )


def functions() -> None:
    table("1M strings, 100k distinct or in the set", "Work", "onnx-ops", "Fastest peer", "Speed-up")
    shared = [*lookups("IsIn", M, M // 10, dtype=object).inputs, repeated(M, M // 10, dtype=object)]
    columns = list(map(pa.array, shared))
    by_python = {"Python set": lambda x, y: list(map(set(y).__contains__, x))}
    by_dict = {"Python dict": lambda x: list(dict.fromkeys(x))}
    by_pandas = {"pandas": lambda x, y: pd.Series(x, dtype=object, copy=False).isin(y)}
    # As read from a file, equal strings are separate objects.
    _print_rows("a list", [each.to_pylist() for each in columns], by_python, by_dict)
    _print_rows("objects", list(map(np.asarray, columns)), by_python | by_pandas, by_dict | {"pandas": pd.unique})
    _print_rows("Arrow", columns, {"PyArrow": pc.is_in}, {"PyArrow": pc.unique})
    _print_rows("pandas", list(map(pd.Series, shared)), {"pandas": pd.Series.isin}, {"pandas": pd.Series.unique})
    _print_rows(
        "Polars",
        list(map(pl.Series, columns)),
        {"Polars": lambda x, y: x.is_in(y.implode())},
        {"Polars": lambda x: x.unique(maintain_order=True)},
    )
