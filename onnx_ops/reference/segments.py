"""The operator that pools rows."""

from collections.abc import Callable, Iterator

import numpy as np

from onnx_ops.reference.base import Array, Op

_COMBINE: dict[str, Callable[[Array, Array], Array]] = {
    "sum": np.add,
    "mean": np.add,
    "prod": np.multiply,
    "max": lambda held, row: np.where((row > held) | (row != row), row, held),
    "min": lambda held, row: np.where((row < held) | (row != row), row, held),
}


def _checked(name: str, position: int, value: int, limit: int, negative: str) -> int:
    least = -limit if negative == "wrap" else 0
    if not least <= value < limit:
        raise ValueError(f"SegmentReduce: {name}[{position}] = {value} is out of range [{least}, {limit})")
    return value % limit


def _kept_rows(ids: Array, count: int, indices: Array, length: int, negative: str) -> Iterator[tuple[int, int, int]]:
    """Yield the position, the segment and the place in `data` of each row that is not dropped."""
    for position, (segment, index) in enumerate(zip(ids.tolist(), indices.tolist(), strict=True)):
        if negative != "drop" or min(segment, index) >= 0:
            segment = _checked("segment_ids", position, segment, count, negative)
            yield position, segment, _checked("indices", position, index, length, negative)


class SegmentReduce(Op):
    def _run(
        self,
        data: Array,
        segment_ids: Array,
        count: Array,
        indices: Array | None = None,
        weights: Array | None = None,
        initial: Array | None = None,
        reduction: str = "sum",
        negative: str = "error",
    ) -> tuple[Array, ...]:
        wide = np.dtype(np.float32) if data.dtype.kind not in "iu" and data.itemsize == 2 else data.dtype
        indices = np.arange(len(data)) if indices is None else indices
        sizes, totals = np.zeros(count.item(), np.int64), np.zeros(count.item(), wide)
        with np.errstate(all="ignore"):
            y = np.full((len(sizes), *data.shape[1:]), reduction == "prod", wide)
            if initial is not None:
                y[...] = initial
            for position, segment, index in _kept_rows(segment_ids, len(sizes), indices, len(data), negative):
                row = data[index].astype(wide)
                if weights is not None:
                    row = row * weights[position].astype(wide)
                    totals[segment] += weights[position].astype(wide)
                starts = reduction in ("max", "min") and initial is None and sizes[segment] == 0
                y[segment] = row if starts else _COMBINE[reduction](y[segment], row)
                sizes[segment] += 1
            if reduction == "mean":
                for segment, divisor in enumerate(sizes.astype(wide) if weights is None else totals):
                    y[segment] = y[segment] / divisor if divisor else 0
            return self.named_outputs(y.astype(data.dtype), sizes)
