"""The operators that look each row of `x` up in a row of another tensor."""

import bisect
from collections.abc import Callable
from typing import Any

import numpy as np

from onnx_ops.reference.base import Array, Op, order_key, values_of


def _by_row(name: str, x: Array, searched: Array, look_up: Callable[[list[Any], list[Any]], list[int]]) -> Array:
    if searched.ndim == 0 or (x.ndim == 0 and searched.ndim > 1):
        raise ValueError(f"{name}: inputs of ranks {x.ndim} and {searched.ndim} have no rows to pair")
    if searched.ndim == 1:
        return np.array(look_up(values_of(x), values_of(searched)), dtype=np.int64).reshape(x.shape)
    rows = np.broadcast_shapes(x.shape[:-1], searched.shape[:-1])
    x, searched = (np.broadcast_to(each, (*rows, each.shape[-1])) for each in (x, searched))
    results = np.empty(x.shape, dtype=np.int64)
    for row in np.ndindex(rows):
        results[row] = look_up(values_of(x[row]), values_of(searched[row]))
    return results


def _first_positions(values: list[Any], keys: list[Any]) -> list[int]:
    positions = {key: position for position, key in reversed(list(enumerate(keys))) if key == key}
    return [positions.get(value, -1) for value in values]


class IsInRow(Op):
    def _run(self, x: Array, y: Array, invert: int = 0) -> tuple[Array, ...]:
        return (np.asarray((_by_row("IsInRow", x, y, _first_positions) >= 0) ^ bool(invert)),)


class IndexOf(Op):
    def _run(self, x: Array, keys: Array) -> tuple[Array, ...]:
        return (_by_row("IndexOf", x, keys, _first_positions),)


class SearchSorted(Op):
    def _run(self, sorted: Array, x: Array, side: str = "left") -> tuple[Array, ...]:
        keys = [order_key(value) for value in values_of(sorted)]
        for key, before, position in zip(keys, [None, *keys], np.ndindex(sorted.shape), strict=False):
            if before and position[-1] and key < before:
                raise ValueError(f"SearchSorted: not in ascending order: sorted{list(position)}")
        search = {"left": bisect.bisect_left, "right": bisect.bisect_right}[side]

        def insertion_positions(values: list[Any], row: list[Any]) -> list[int]:
            ordered = [order_key(value) for value in row]
            return [search(ordered, order_key(value)) for value in values]

        return (_by_row("SearchSorted", x, sorted, insertion_positions),)
