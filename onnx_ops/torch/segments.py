"""The derivatives of `segment_reduce`, in both modes.

A weighted sum by segments is its own transpose, with the ids and the indices swapped. So the derivatives are written
with the op itself: they can be differentiated again, and nothing is kept for them but the op's inputs and its result.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from onnx_ops.torch.batching import Dims, by_segments
from onnx_ops.torch.custom_ops import CUSTOM_OPS

_OP = CUSTOM_OPS["SegmentReduce"]

# The weights' gradient needs the rows themselves, so it takes them in slices of at least this many elements.
_SLICE_SIZE, _MAX_SLICES = 1 << 20, 16


@dataclass(frozen=True)
class _Links:
    """Links each row to its place in the data, and to its segment. A dropped row has a negative place and segment."""

    places: Tensor | None  # None if row j is at place j.
    segments: Tensor
    length: int
    count: int
    negative: str

    def _reduce(
        self, x: Tensor, to: Tensor, count: int, at: Tensor | None, weights: Tensor | None, reduction: str = "sum"
    ) -> Tensor:
        y: Tensor = differentiable_segment_reduce(x, to, count, at, weights, None, reduction, self.negative, False)[0]
        return y

    def _take(self, x: Tensor, at: Tensor, weights: Tensor | None = None) -> Tensor:
        """Return `x[at]` times the weights, with zeros for the dropped rows."""
        if weights is None and self.negative == "error":
            return x.index_select(0, at)
        return self._reduce(x, torch.arange(at.shape[0], device=at.device), at.shape[0], at, weights)

    def rows_of(self, data: Tensor) -> Tensor:
        return data if self.places is None else self._take(data, self.places)

    def for_each_row(self, by_segment: Tensor) -> Tensor:
        return self._take(by_segment, self.segments)

    def pool_rows(self, rows: Tensor, reduction: str = "sum") -> Tensor:
        return self._reduce(rows, self.segments, self.count, None, None, reduction)

    def return_rows(self, rows: Tensor) -> Tensor:
        """Add each row to its place: the transpose of `rows_of`."""
        return rows if self.places is None else self._reduce(rows, self.places, self.length, None, None)

    def pool(self, data: Tensor, weights: Tensor | None) -> Tensor:
        return self._reduce(data, self.segments, self.count, self.places, weights)

    def spread(self, by_segment: Tensor, weights: Tensor | None) -> Tensor:
        """Add each segment to the places of its rows: the transpose of `pool`."""
        if self.places is None:
            return self._take(by_segment, self.segments, weights)
        return self._reduce(by_segment, self.places, self.length, self.segments, weights)

    def dot_products(self, data: Tensor, by_segment: Tensor) -> Tensor:
        """Return the dot product of each row with its segment's slice."""
        size = self.segments.shape[0] * _as_matrix(data).shape[1]
        slices = min(size // _SLICE_SIZE + 1, _MAX_SLICES) if isinstance(size, int) else 1
        sources = (data if self.places is None else self.places).tensor_split(slices)
        products = []
        for source, segments in zip(sources, self.segments.tensor_split(slices), strict=True):
            rows = source if self.places is None else self._take(data, source)
            products.append(_as_matrix(rows * self._take(by_segment, segments)).sum(1))
        return torch.cat(products)


def _as_matrix(x: Tensor) -> Tensor:
    return x[:, None].flatten(1)


def _widened(x: Tensor) -> Tensor:
    """Return 16-bit floats as float32, in which the op accumulates them."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _links(ctx: Any, ids: Tensor, indices: Tensor | None) -> _Links:
    if ctx.negative == "drop":
        # A dropped row may hold anything, so it must not be read at either end.
        indices = torch.arange(ids.shape[0], device=ids.device) if indices is None else indices
        is_dropped = (ids < 0) | (indices < 0)
        ids, indices = torch.where(is_dropped, -1, ids), torch.where(is_dropped, -1, indices)
    return _Links(indices, ids, ctx.length, ctx.count, ctx.negative)


def _over_divisors(links: _Links, by_segment: Tensor, weights: Tensor | None) -> Tensor:
    """Divide each segment as a mean does, which gives 0 where the divisor is 0."""
    totals = links.pool_rows(torch.ones_like(links.segments) if weights is None else _widened(weights))
    totals = totals.reshape(links.count, *[1] * (by_segment.ndim - 1))
    return torch.where(totals == 0, 0, _widened(by_segment) / torch.where(totals == 0, 1, totals))


def _shares_of_extremes(links: _Links, rows: Tensor, initial: Tensor | None, y: Tensor) -> tuple[Tensor, Tensor]:
    """Share each element of `y` evenly among those that equal it, as `scatter_reduce` does."""
    is_best = ((rows == links.for_each_row(y)) | rows.isnan()).to(rows.dtype)
    starts_best = torch.zeros_like(y) if initial is None else ((initial == y) | initial.isnan()).to(y.dtype)
    share = 1 / (links.pool_rows(is_best) + starts_best).clamp(min=1)
    return is_best * links.for_each_row(share), starts_best * share


def _product_of_zeros(number: Tensor, total: Tensor) -> Tensor:
    """Return the product of `number` zeros. A lone one is its own `total`, which keeps the second derivative right."""
    return torch.where(number == 0, 1, torch.where(number == 1, total, 0))


def _products_of_others(links: _Links, rows: Tensor, initial: Tensor | None) -> tuple[Tensor, Tensor]:
    """Return, for each factor, the product of the others in its segment. Zeros are set aside, not divided by."""
    is_zero = rows == 0
    factors, zeros = torch.where(is_zero, 1, rows), torch.where(is_zero, rows, 0)
    product, number, total = links.pool_rows(factors, "prod"), links.pool_rows(is_zero.long()), links.pool_rows(zeros)
    of_others = links.for_each_row(product if initial is None else product * initial) / factors
    other_zeros = _product_of_zeros(links.for_each_row(number) - is_zero.long(), links.for_each_row(total) - zeros)
    return of_others * other_zeros, product * _product_of_zeros(number, total)


def _slopes(links: _Links, reduction: str, data: Tensor, initial: Tensor | None, y: Tensor) -> tuple[Tensor, Tensor]:
    """Return the derivatives of a maximum, minimum or product by each element of the rows, and of `initial`."""
    rows, initial = _widened(links.rows_of(data)), None if initial is None else _widened(initial)
    if reduction == "prod":
        return _products_of_others(links, rows, initial)
    return _shares_of_extremes(links, rows, initial, _widened(y))


def _keep(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> list[Tensor | None]:
    """Keep what the derivatives need, and return it. A sum needs no result, so that can be changed in place."""
    data, ids, ctx.count, indices, weights, initial, ctx.reduction, ctx.negative, _ = inputs
    is_linear = ctx.reduction in ("sum", "mean")
    needs_result = ctx.reduction in ("max", "min") or (ctx.reduction == "mean" and weights is not None)
    ctx.length, ctx.dtype = data.shape[0], data.dtype
    kept = [
        None if is_linear and weights is None else data,
        *(ids, indices, weights),
        None if is_linear else initial,
        output[0] if needs_result else None,
    ]
    ctx.save_for_backward(*kept)
    return kept


def _gradients(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    data, ids, indices, weights, initial, y = ctx.saved_tensors
    links = _links(ctx, ids, indices)
    wants_data, _, _, _, wants_weights, wants_initial, *_ = ctx.needs_input_grad
    by_data, by_weights, by_initial = None, None, gradient
    if ctx.reduction in ("sum", "mean"):
        scaled = _over_divisors(links, gradient, weights) if ctx.reduction == "mean" else gradient
        if wants_data:
            by_data = links.spread(scaled, None if weights is None else weights.to(scaled.dtype))
        if wants_weights:
            by_weights = links.dot_products(data, _widened(scaled))
            if ctx.reduction == "mean":  # A weight is also part of the divisor.
                by_weights = by_weights - links.for_each_row(_as_matrix(scaled * y).sum(1))
    else:
        of_rows, of_initial = _slopes(links, ctx.reduction, data, initial, y)
        by_data = links.return_rows(of_rows * links.for_each_row(gradient)) if wants_data else None
        by_initial = of_initial * gradient
    found = (by_data, None, None, None, by_weights, by_initial if wants_initial else None, None, None, None)
    return tuple(None if each is None else each.to(ctx.dtype) for each in found[: len(ctx.needs_input_grad)])


def _tangent(ctx: Any, of_data: Tensor, of_weights: Tensor | None, of_initial: Tensor | None) -> Tensor:
    # PyTorch has only one level of tangents, and doesn't take it to be open while it compiles.
    primals: list[Any] = [x if x is None else forward_ad.unpack_dual(x, level=0).primal for x in ctx.saved_tensors]
    data, ids, indices, weights, initial, y = primals
    links = _links(ctx, ids, indices)
    if ctx.reduction not in ("sum", "mean"):
        by_rows, by_initial = _slopes(links, ctx.reduction, data, initial, y)
        tangent = links.pool_rows(by_rows * links.rows_of(of_data))
        return tangent if of_initial is None else tangent + by_initial * of_initial
    tangent = links.pool(of_data, weights)
    if of_weights is not None:
        tangent = tangent + links.pool(data, of_weights)
    if ctx.reduction == "sum":
        return tangent if of_initial is None else tangent + of_initial
    if of_weights is not None:
        tangent = tangent - y * links.pool_rows(of_weights).reshape(links.count, *[1] * (y.ndim - 1))
    return _over_divisors(links, tangent, weights)


class _SegmentReduce(torch.autograd.Function):
    """A custom op's own formula serves only `backward`. This also serves forward mode and `torch.func`."""

    @staticmethod
    def forward(*arguments: Any) -> tuple[Tensor, ...]:
        return tuple(_OP.overload(*arguments))

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
        ctx.save_for_forward(*_keep(ctx, inputs, output))
        ctx.output_count = len(output)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return _gradients(ctx, gradients[0])

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> tuple[Tensor | None, ...]:
        of_data, _, _, _, of_weights, of_initial, *_ = tangents
        # PyTorch turns forward mode off here, which would make the tangent of this tangent 0.
        with forward_ad._set_fwd_grad_enabled(True):
            tangent = _tangent(ctx, of_data, of_weights, of_initial).to(ctx.dtype)
        return (tangent, None)[: ctx.output_count]

    @staticmethod
    def vmap(info: Any, dims: Dims, *arguments: Any) -> tuple[tuple[Tensor, ...], tuple[int | None, ...]]:
        outputs, output_dims = by_segments(_OP, info, dims, *arguments, call=differentiable_segment_reduce)
        return tuple(outputs), tuple(output_dims)


# torch.compile can't read a Function that has a `jvp`, but can trace a call of one.
@torch.compiler.allow_in_graph
def differentiable_segment_reduce(data: Tensor, *others: Any) -> Sequence[Tensor]:
    """Call the custom op, with all of its arguments."""
    outputs: Sequence[Tensor] = (_SegmentReduce.apply if data.is_floating_point() else _OP.overload)(data, *others)
    return outputs


# A saved program calls the op itself.
torch.library.register_autograd(_OP.overload, lambda ctx, gradients: _gradients(ctx, gradients[0]), setup_context=_keep)
