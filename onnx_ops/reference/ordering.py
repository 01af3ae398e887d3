"""The operators that reorder elements along an axis."""

import numpy as np

from onnx_ops.reference.base import Array, Op, order_key, values_of


class InvertPermutation(Op):
    def _run(self, x: Array, axis: int | None = None) -> tuple[Array, ...]:
        if axis is None and not (x.ndim == 1 or (x.ndim == 2 and 1 in x.shape)):
            raise ValueError(f"InvertPermutation: without an axis, x must be a vector, but has shape {x.shape}")
        axis = int(x.shape[0] == 1) % x.ndim if axis is None else axis
        inverse = np.full(x.shape, -1, dtype=np.int64)
        for position, value in zip(np.ndindex(x.shape), values_of(x), strict=True):
            target = list(position)
            is_index = 0 <= value < x.shape[axis] and value == int(value)
            target[axis] = int(value) if is_index else 0
            if not is_index or inverse[tuple(target)] >= 0:
                raise ValueError(f"InvertPermutation: not a permutation: x{list(position)} = {value}")
            inverse[tuple(target)] = position[axis]
        return (inverse.astype(x.dtype),)


def _stable_order(x: Array, axis: int, descending: bool) -> Array:
    lanes = np.moveaxis(x, axis, -1)
    order = np.empty(lanes.shape, dtype=np.int64)
    for lane in np.ndindex(lanes.shape[:-1]):
        keys = [order_key(value) for value in values_of(lanes[lane])]
        order[lane] = sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)
    return np.ascontiguousarray(np.moveaxis(order, -1, axis))


class Sort(Op):
    def _run(self, x: Array, axis: int = -1, descending: int = 0) -> tuple[Array, ...]:
        indices = _stable_order(x, axis, bool(descending))
        return self.named_outputs(np.take_along_axis(x, indices, axis), indices)


class TopK(Op):
    def _run(self, x: Array, k: Array, axis: int = -1, largest: int = 1, sorted: int = 1) -> tuple[Array, ...]:
        if not 0 <= k.item() <= x.shape[axis]:
            raise ValueError(f"TopK: k = {k.item()} is out of range [0, {x.shape[axis]}]")
        best = _stable_order(x, axis, bool(largest)).take(np.arange(k.item()), axis)
        indices = best if sorted else np.sort(best, axis)
        return self.named_outputs(np.take_along_axis(x, indices, axis), indices)
