"""The operators in plain NumPy and Python, written to be read. They share no code with the kernels.

Use them with `onnx.reference.ReferenceEvaluator(model, new_ops=onnx_ops.reference.OPS)`.
"""

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx.reference.op_run import OpRun

from onnx_ops.domain import DOMAIN

__all__ = ["OPS"]

_Array = NDArray[Any]


def _values(x: _Array) -> list[Any]:
    """The elements as Python values, whose equality is the domain's: -0 is 0, and NaN is nothing."""
    if x.dtype.kind in "OUST":
        return [text.encode() if isinstance(text, str) else text for text in x.ravel().tolist()]
    with np.errstate(invalid="ignore"):
        exact = x if x.dtype.kind in "biu" else x.astype(np.float64)
    values: list[Any] = exact.ravel().tolist()
    return values


def _is_in(x: _Array, y: _Array) -> _Array:
    members = {value for value in _values(y) if value == value}
    return np.array([value in members for value in _values(x)], dtype=bool).reshape(x.shape)


def _words(x: _Array) -> list[int]:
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


def _tree_hash(x: _Array) -> int:
    level = _words(x)
    while True:
        level = [_fold(level[start : start + 32]) for start in range(0, len(level), 32)]
        if len(level) == 1:
            return level[0]


def _legacy_hash(x: _Array) -> int:
    while True:
        words = _words(x)
        runs = math.ceil(len(words) / 32)
        hashes = np.array([_fold(words[run * runs : run * runs + 32]) for run in range(runs)], dtype=np.int64)
        if runs <= 32:
            return int(hashes[0])
        is_short_float = x.itemsize == 2 and x.dtype.kind not in "iu"
        with np.errstate(over="ignore"):
            x = (hashes.astype(np.float32) if is_short_float else hashes).astype(x.dtype)


class _Op(OpRun):
    op_domain = DOMAIN

    def _named_outputs(self, *outputs: _Array) -> tuple[_Array, ...]:
        return outputs[: len(self.onnx_node.output)]


class ListDiff(_Op):
    def _run(self, x: _Array, y: _Array) -> tuple[_Array, ...]:
        if x.ndim != 1 or y.ndim != 1:
            raise ValueError(f"ListDiff: x and y must be vectors, but have ranks {x.ndim} and {y.ndim}")
        kept = np.flatnonzero(~_is_in(x, y)).astype(np.int64)
        return self._named_outputs(x[kept], kept)


class InvertPermutation(_Op):
    def _run(self, x: _Array, axis: int | None = None) -> tuple[_Array, ...]:
        if axis is None and not (x.ndim == 1 or (x.ndim == 2 and 1 in x.shape)):
            raise ValueError(f"InvertPermutation: without an axis, x must be a vector, but has shape {x.shape}")
        axis = int(x.shape[0] == 1) % x.ndim if axis is None else axis
        inverse = np.full(x.shape, -1, dtype=np.int64)
        for position, value in zip(np.ndindex(x.shape), _values(x), strict=True):
            target = list(position)
            is_index = 0 <= value < x.shape[axis] and value == int(value)
            target[axis] = int(value) if is_index else 0
            if not is_index or inverse[tuple(target)] >= 0:
                raise ValueError(f"InvertPermutation: not a permutation: x{list(position)} = {value}")
            inverse[tuple(target)] = position[axis]
        return (inverse.astype(x.dtype),)


class HashCode(_Op):
    def _run(self, x: _Array, algorithm: str = "tree") -> tuple[_Array, ...]:
        compute = {"tree": _tree_hash, "legacy": _legacy_hash}[algorithm]
        return (np.array(compute(x.ravel()) if x.size else 1, dtype=np.int64),)


class MultiUnique(_Op):
    def _run(self, *inputs: _Array) -> tuple[_Array, ...]:
        values = [value for x in inputs for value in _values(x) if value == value]
        return (np.array(len(set(values)) == len(values)),)


class IsIn(_Op):
    def _run(self, x: _Array, y: _Array, invert: int = 0) -> tuple[_Array, ...]:
        return (np.asarray(_is_in(x, y) ^ bool(invert)),)


class Unique(_Op):
    def _run(self, x: _Array, axis: int | None = None, sorted: int = 1) -> tuple[_Array, ...]:
        if axis is None:
            x, axis = x.ravel(), 0
        values = _values(np.moveaxis(x, axis, 0))
        length = x.shape[axis]
        width = len(values) // max(length, 1)
        slices = [tuple(values[index * width : (index + 1) * width]) for index in range(length)]

        occurrences: dict[Hashable, list[int]] = {}
        for index, elements in enumerate(slices):
            has_nan = any(value != value for value in elements)
            occurrences.setdefault(index if has_nan else elements, []).append(index)
        groups = list(occurrences.values())
        if sorted:
            groups.sort(key=lambda group: [(0, value) if value == value else (1, 0) for value in slices[group[0]]])

        firsts = np.array([group[0] for group in groups], dtype=np.int64)
        inverse = np.empty(length, dtype=np.int64)
        for place, group in enumerate(groups):
            inverse[group] = place
        counts = np.array([len(group) for group in groups], dtype=np.int64)
        return self._named_outputs(np.take(x, firsts, axis), firsts, inverse, counts)


OPS: list[type[OpRun]] = [ListDiff, InvertPermutation, HashCode, MultiUnique, IsIn, Unique]
