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


class Sort(Op):
    def _run(self, x: Array, axis: int = -1, descending: int = 0) -> tuple[Array, ...]:
        lanes = np.moveaxis(x, axis, -1)
        order = np.empty(lanes.shape, dtype=np.int64)
        for lane in np.ndindex(lanes.shape[:-1]):
            keys = [order_key(value) for value in values_of(lanes[lane])]
            order[lane] = sorted(range(len(keys)), key=keys.__getitem__, reverse=bool(descending))
        indices = np.ascontiguousarray(np.moveaxis(order, -1, axis))
        return self.named_outputs(np.take_along_axis(x, indices, axis), indices)
