"""The operators that take a whole tensor as a set."""

from collections.abc import Hashable

import numpy as np

from onnx_ops.reference.base import Array, Op, order_key, values_of


def _is_in(x: Array, y: Array) -> Array:
    members = {value for value in values_of(y) if value == value}
    return np.array([value in members for value in values_of(x)], dtype=bool).reshape(x.shape)


class ListDiff(Op):
    def _run(self, x: Array, y: Array) -> tuple[Array, ...]:
        if x.ndim != 1 or y.ndim != 1:
            raise ValueError(f"ListDiff: x and y must be vectors, but have ranks {x.ndim} and {y.ndim}")
        kept = np.flatnonzero(~_is_in(x, y)).astype(np.int64)
        return self.named_outputs(x[kept], kept)


class MultiUnique(Op):
    def _run(self, *inputs: Array) -> tuple[Array, ...]:
        values = [value for x in inputs for value in values_of(x) if value == value]
        return (np.array(len(set(values)) == len(values)),)


class IsIn(Op):
    def _run(self, x: Array, y: Array, invert: int = 0) -> tuple[Array, ...]:
        return (np.asarray(_is_in(x, y) ^ bool(invert)),)


class Unique(Op):
    def _run(self, x: Array, axis: int | None = None, sorted: int = 1) -> tuple[Array, ...]:
        if axis is None:
            x, axis = x.ravel(), 0
        values = values_of(np.moveaxis(x, axis, 0))
        length = x.shape[axis]
        width = len(values) // max(length, 1)
        slices = [tuple(values[index * width : (index + 1) * width]) for index in range(length)]

        occurrences: dict[Hashable, list[int]] = {}
        for index, elements in enumerate(slices):
            has_nan = any(value != value for value in elements)
            occurrences.setdefault(index if has_nan else elements, []).append(index)
        groups = list(occurrences.values())
        if sorted:
            groups.sort(key=lambda group: [order_key(value) for value in slices[group[0]]])

        firsts = np.array([group[0] for group in groups], dtype=np.int64)
        inverse = np.empty(length, dtype=np.int64)
        for position, group in enumerate(groups):
            inverse[group] = position
        counts = np.array([len(group) for group in groups], dtype=np.int64)
        return self.named_outputs(np.take(x, firsts, axis), firsts, inverse, counts)
