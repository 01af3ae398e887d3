"""HashCode, whose words, fold and two algorithms are defined in docs/operators.md."""

import math
from collections.abc import Iterable

import numpy as np

from onnx_ops.reference.base import Array, Op


def _words(x: Array) -> list[int]:
    if x.dtype == np.float16:
        bits = x.view(np.uint16).astype(np.uint32)
        quiet_nans = (bits >> 15 << 31) | 0x7FC00000 | ((bits & 0x3FF) << 13)
        with np.errstate(invalid="ignore"):
            x = np.where(np.isnan(x), quiet_nans, x.astype(np.float32).view(np.uint32)).view(np.int32)
    elif x.dtype.name == "bfloat16":
        x = (x.view(np.uint16).astype(np.uint32) << 16).view(np.int32)
    elif x.dtype.kind == "f":
        x = x.view(f"i{x.itemsize}")
    return [int(word) for word in x.tolist()]


def _fold(words: Iterable[int]) -> int:
    result = 1
    for word in words:
        result = 31 * result + word
    return (result + 2**63) % 2**64 - 2**63


def _tree_hash(x: Array) -> int:
    level = _words(x)
    while True:
        level = [_fold(level[start : start + 32]) for start in range(0, len(level), 32)]
        if len(level) == 1:
            return level[0]


def _legacy_hash(x: Array) -> int:
    while True:
        words = _words(x)
        runs = math.ceil(len(words) / 32)
        hashes = np.array([_fold(words[run * runs : run * runs + 32]) for run in range(runs)], dtype=np.int64)
        if runs <= 32:
            return int(hashes[0])
        is_short_float = x.itemsize == 2 and x.dtype.kind not in "iu"
        with np.errstate(over="ignore"):
            x = (hashes.astype(np.float32) if is_short_float else hashes).astype(x.dtype)


class HashCode(Op):
    def _run(self, x: Array, algorithm: str = "tree") -> tuple[Array, ...]:
        compute = {"tree": _tree_hash, "legacy": _legacy_hash}[algorithm]
        return (np.array(compute(x.ravel()) if x.size else 1, dtype=np.int64),)
