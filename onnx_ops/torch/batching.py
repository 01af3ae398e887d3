"""Rules for `torch.vmap`. Without one, PyTorch loops over the batch, and an export then fixes its size."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from onnx_ops.domain import Extent, Layout, Operator
from onnx_ops.schemas.shapes import Shape
from onnx_ops.torch.custom_ops import CUSTOM_OPS, Arguments, CustomOp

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
    return op.output_shapes(op.bind(*arguments), dims)


def _look_up_rows(op: CustomOp, _info: Any, dims: Dims, *arguments: Any) -> tuple[Tensor, int]:
    (shape,) = _item_shapes(op, dims, arguments)
    rank = len(shape or ())
    inputs = (_batch_first(each, dim, max(rank, 1)) for each, dim in zip(arguments[:2], dims, strict=False))
    result = op.overload(*inputs, *arguments[2:])
    return (result if rank else result.squeeze(1)), 0


def _along_axis(op: CustomOp, _info: Any, dims: Dims, *arguments: Any) -> tuple[Any, int]:
    _item_shapes(op, dims, arguments)
    (x, *others), attributes, flags = op.bind(*arguments)
    x, axis = _batch_first(x, dims[0]), attributes["axis"]
    if axis is None:  # Each item is a vector, a row or a column.
        batch = Arguments([x.flatten(1), *others], attributes | {"axis": 1}, flags)
        return op.overload(*batch.in_order()).reshape_as(x), 0
    return op.overload(*Arguments([x, *others], attributes | {"axis": axis + (axis >= 0)}, flags).in_order()), 0


def _batch_second(tensor: Tensor, dim: int | None, size: int) -> Tensor:
    """Move the batch axis to the second place. An unbatched tensor is repeated along it."""
    batch = _batch_first(tensor, dim)
    return batch.expand(size, *batch.shape[1:]).transpose(0, 1)


def _interleaved(positions: Tensor, limit: int) -> Tensor:
    """Renumber the positions of shape [rows, batch] for an axis on which the items' slices alternate.

    Position p of item b becomes p * batch + b, so one that is negative or out of range stays so.
    """
    size = positions.shape[1]
    return positions.long().clamp(-limit - 1, limit) * size + torch.arange(size, device=positions.device)


def _merged_segments(operator: Operator, given: Sequence[Any], dims: Dims, size: int) -> list[Any]:
    """Return the inputs of one call that pools the whole batch, in which the items' rows and segments alternate."""
    inputs = list(given)
    length, gather = operator.input_index(operator.length_input), operator.input_index(operator.gather_input)
    shares_table = gather >= 0 and given[gather] is not None and dims[0] is None
    for index, port in enumerate(operator.inputs):
        if not torch.is_tensor(given[index]) or (index == 0 and shares_table):
            continue
        batch = _batch_second(given[index], dims[index], size)
        if index == gather:
            batch = batch if shares_table else _interleaved(batch, _batch_first(given[0], dims[0]).shape[1])
        elif port.types:
            batch = _interleaved(batch, given[length])
        inputs[index] = batch.flatten(0, 1)
    inputs[length] = given[length] * size
    return inputs


def by_segments(
    op: CustomOp, info: Any, dims: Dims, *arguments: Any, call: Callable[..., Any] | None = None
) -> tuple[list[Tensor], list[int | None]]:
    """Pool a batch with one call of the op, or of `call` in its place."""
    _item_shapes(op, dims, arguments)
    operator, bound, size, call = op.operator, op.bind(*arguments), info.batch_size, call or op.overload
    ports = list(zip(operator.inputs, bound.inputs, dims, strict=False))
    if any(port.extent is Extent.PER_ROW and dim is not None for port, _, dim in ports):
        outputs = call(*bound._replace(inputs=_merged_segments(operator, bound.inputs, dims, size)).in_order())
        count = bound.inputs[operator.input_index(operator.length_input)]
        return [each.reshape(count, size, *each.shape[1:]) for each in outputs], [1] * len(outputs)
    # The items share their segments, so each row only gets wider.
    inputs = [
        _batch_second(x, dim, size) if torch.is_tensor(x) and port.extent is not Extent.PER_ROW else x
        for port, x, dim in ports
    ]
    output_dims = [1 if port.extent is Extent.PER_SEGMENT else None for port in operator.outputs]
    return list(call(*bound._replace(inputs=inputs).in_order())), bound.wanted(output_dims)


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
    (Layout.LANES, Extent.SELECTION): _along_axis,
    (Layout.SEGMENTS, Extent.PER_SEGMENT): by_segments,
}


def register_rules() -> None:
    for op in CUSTOM_OPS.values():
        extent = op.operator.outputs[0].extent
        if extent is Extent.SELECTION and not op.operator.length_input:
            continue  # Each item would give another length.
        if op.overload is ours.is_in.default:  # With a set for each item, it becomes another op.
            torch.library.register_vmap(op.overload, _is_in)
        elif rule := _RULES.get((op.operator.layout, extent)):
            torch.library.register_vmap(op.overload, partial(rule, op))
