"""Rules for `torch.vmap`. Without one, PyTorch loops over the batch, and an export then fixes its size."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from onnx_ops.domain import Extent, Layout
from onnx_ops.schemas.shapes import Shape
from onnx_ops.torch.custom_ops import CUSTOM_OPS, CustomOp

Dims = tuple[int | None, ...]  # Where each argument has its batch axis, if it has one.

ours = torch.ops.onnx_ops
_ISIN = torch.ops.aten.isin.Tensor_Tensor


def _item_rank(tensor: Tensor, dim: int | None) -> int:
    return tensor.ndim - (dim is not None)


def _batch_first(tensor: Tensor, dim: int | None, item_rank: int = 0) -> Tensor:
    """Move the batch axis to the front, and give each item at least `item_rank` axes.

    An unbatched tensor becomes a batch of one.
    """
    tensor = tensor[None] if dim is None else tensor.movedim(dim, 0) if dim else tensor
    while tensor.ndim <= item_rank:
        tensor = tensor.unsqueeze(1)
    return tensor


def _item_shapes(op: CustomOp, dims: Dims, arguments: Sequence[Any]) -> list[Shape]:
    """Return the output shapes for one item of the batch.

    This raises for items that a loop over the batch would refuse, even if the batch as a whole would be accepted.
    """
    inputs, attributes, _ = op.bind(*arguments)
    shapes = [[n for axis, n in enumerate(x.shape) if axis != dim] for x, dim in zip(inputs, dims, strict=False)]
    return op.output_shapes(shapes, attributes)


def _look_up_rows(op: CustomOp, _info: Any, dims: Dims, *arguments: Any) -> tuple[Tensor, int]:
    (shape,) = _item_shapes(op, dims, arguments)
    rank = len(shape or ())
    inputs = (_batch_first(each, dim, max(rank, 1)) for each, dim in zip(arguments[:2], dims, strict=False))
    result = op.overload(*inputs, *arguments[2:])
    return (result if rank else result.squeeze(1)), 0


def _along_axis(op: CustomOp, _info: Any, dims: Dims, x: Tensor, axis: int | None, *others: Any) -> tuple[Any, int]:
    _item_shapes(op, dims, (x, axis, *others))
    x = _batch_first(x, dims[0])
    if axis is None:  # Each item is a vector, a row or a column.
        return op.overload(x.flatten(1), 1, *others).reshape_as(x), 0
    return op.overload(x, axis + (axis >= 0), *others), 0


def _for_each_element(op: CustomOp, _info: Any, dims: Dims, *arguments: Any) -> tuple[Tensor, int | None]:
    return op.overload(*arguments), dims[0]


def _for_each_slice(op: CustomOp, _info: Any, dims: Dims, x: Tensor) -> tuple[Tensor, int]:
    _item_shapes(op, dims, (x,))
    x = _batch_first(x, dims[0])
    return op.overload(x.flatten(0, 1)).reshape(x.shape[:2]), 0


def _is_in(info: Any, dims: Dims, x: Tensor, y: Tensor, invert: bool) -> tuple[Tensor, int | None]:
    if dims[1] is None:
        return ours.is_in(x, y, invert), dims[0]
    x, y = _batch_first(x, dims[0]), _batch_first(y, dims[1], 1)
    mask = ours.is_in_row(_batch_first(x, 0, 1).flatten(1), y.flatten(1), invert)
    return (mask if x.ndim == 2 else mask.reshape(info.batch_size, *x.shape[1:])), 0


def _torch_isin(
    info: Any, dims: Dims, x: Tensor, y: Tensor, *, assume_unique: bool = False, invert: bool = False
) -> tuple[Tensor, int | None]:
    if x.dtype != y.dtype and 0 in map(_item_rank, (x, y), dims):
        # PyTorch promotes a scalar in its own way, which a whole batch of them would lose.
        batches = (_batch_first(each, dim) for each, dim in zip((x, y), dims, strict=True))
        items = zip(*(each.expand(info.batch_size, *each.shape[1:]) for each in batches), strict=True)
        return torch.stack([torch.isin(*item, invert=invert) for item in items]), 0
    dtype = torch.promote_types(x.dtype, y.dtype)
    return _is_in(info, dims, x.to(dtype), y.to(dtype), invert)


@contextmanager
def batched_isin() -> Iterator[None]:
    """Register our batching rule for `torch.isin`, but only temporarily: it would move eager GPU tensors to the CPU."""
    library = torch.library.Library("aten", "IMPL")
    try:
        if not _ISIN.has_kernel_for_dispatch_key(torch.DispatchKey.FuncTorchBatched):
            torch.library.register_vmap(_ISIN, _torch_isin, lib=library)
        yield
    finally:
        library._destroy()


# The batching rules, keyed by an op's layout and the extent of its first output.
_RULES: dict[tuple[Layout, Extent | None], Callable[..., Any]] = {
    (Layout.ROWS, Extent.PER_LOOKUP): _look_up_rows,
    (Layout.LANES, Extent.LIKE_INPUT): _along_axis,
    (Layout.VECTOR_OR_LANES, Extent.LIKE_INPUT): _along_axis,
    (Layout.ANY_SHAPES, Extent.LIKE_INPUT): _for_each_element,
    (Layout.BATCH, Extent.PER_ITEM): _for_each_slice,
}


def register_rules() -> None:
    for op in CUSTOM_OPS:
        if op.overload is ours.is_in.default:  # With a set for each item, it becomes another op.
            torch.library.register_vmap(op.overload, _is_in)
        elif rule := _RULES.get((op.operator.layout, op.operator.outputs[0].extent)):
            torch.library.register_vmap(op.overload, partial(rule, op))
