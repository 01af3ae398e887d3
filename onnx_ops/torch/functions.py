"""The operators on tensors, with the arguments of their NumPy namesakes."""

from collections.abc import Sequence
from typing import Any, Unpack, overload

import torch
from torch import Tensor

from onnx_ops.arrays.options import as_axis, as_choice, as_count, as_flag, as_integer, as_key
from onnx_ops.arrays.signatures import No, Order, PoolingOptions, Yes
from onnx_ops.torch.arguments import (
    Length,
    as_length,
    as_positions,
    check_tensors,
    in_type_of_data,
    may_need_derivative,
    with_common_type,
)
from onnx_ops.torch.docstrings import documented_as_namesake
from onnx_ops.torch.segments import differentiable_segment_reduce

ours = torch.ops.onnx_ops


@overload
def list_diff(x: Tensor, y: Tensor, *, return_index: No = False) -> Tensor: ...
@overload
def list_diff(x: Tensor, y: Tensor, *, return_index: Yes) -> tuple[Tensor, Tensor]: ...
@overload
def list_diff(x: Tensor, y: Tensor, *, return_index: bool) -> Tensor | tuple[Tensor, Tensor]: ...
@documented_as_namesake
def list_diff(x: Tensor, y: Tensor, *, return_index: bool = False) -> Tensor | tuple[Tensor, Tensor]:
    """`onnx_ops.list_diff` on tensors.

    Derivatives flow to the elements that are kept.

    Examples
    --------
    >>> onnx_ops.torch.list_diff(torch.tensor([5, 3, 9, 3]), torch.tensor([9]))
    tensor([5, 3, 3])
    """
    return_index = as_flag("ListDiff", "return_index", return_index)
    keys, members = with_common_type("ListDiff", x, y)
    pick_by_index = keys.dtype != x.dtype or may_need_derivative(x)
    kept, *positions = ours.list_diff(keys, members, return_index or pick_by_index)
    if pick_by_index:
        kept = x[positions[0]]
    return (kept, *positions) if return_index else kept


@documented_as_namesake
def invert_permutation(x: Tensor, *, axis: int | None = None) -> Tensor:
    """`onnx_ops.invert_permutation` on tensors.

    Examples
    --------
    >>> onnx_ops.torch.invert_permutation(torch.tensor([2, 0, 1]))
    tensor([1, 2, 0])
    """
    axis = as_axis("InvertPermutation", axis)
    inverse: Tensor = ours.invert_permutation(*with_common_type("InvertPermutation", x), axis)
    return inverse


@documented_as_namesake
def hash_code(x: Tensor, *, algorithm: str = "tree") -> Tensor:
    """`onnx_ops.hash_code` on tensors.

    Returns
    -------
    hash : Tensor of int64
        A scalar.

    Examples
    --------
    >>> onnx_ops.torch.hash_code(torch.tensor([1, 2]))
    tensor(994)
    """
    algorithm = as_choice("HashCode", "algorithm", algorithm)
    checksum: Tensor = ours.hash_code(*with_common_type("HashCode", x), algorithm)
    return checksum


@documented_as_namesake
def multi_unique(x: Tensor, /, *others: Tensor) -> Tensor:
    """`onnx_ops.multi_unique` on tensors.

    Returns
    -------
    all_distinct : Tensor of bool
        A scalar.

    Examples
    --------
    >>> onnx_ops.torch.multi_unique(torch.tensor([1, 2]), torch.tensor([2]))
    tensor(False)
    """
    all_distinct: Tensor = ours.multi_unique(with_common_type("MultiUnique", x, *others))
    return all_distinct


@documented_as_namesake
def is_in(x: Tensor, y: Tensor, *, invert: bool = False) -> Tensor:
    """`onnx_ops.is_in` on tensors.

    Examples
    --------
    >>> onnx_ops.torch.is_in(torch.tensor([1, 2]), torch.tensor([2, 7]))
    tensor([False,  True])
    """
    mask: Tensor = ours.is_in(*with_common_type("IsIn", x, y), as_flag("IsIn", "invert", invert))
    return mask


@overload
def unique(
    x: Tensor, *, return_index: No = ..., return_inverse: No = ..., return_counts: No = ..., **order: Unpack[Order]
) -> Tensor: ...
@overload
def unique(
    x: Tensor, *, return_index: No = ..., return_inverse: No = ..., return_counts: Yes, **order: Unpack[Order]
) -> tuple[Tensor, Tensor]: ...
@overload
def unique(
    x: Tensor, *, return_index: No = ..., return_inverse: Yes, return_counts: No = ..., **order: Unpack[Order]
) -> tuple[Tensor, Tensor]: ...
@overload
def unique(
    x: Tensor, *, return_index: No = ..., return_inverse: Yes, return_counts: Yes, **order: Unpack[Order]
) -> tuple[Tensor, Tensor, Tensor]: ...
@overload
def unique(
    x: Tensor, *, return_index: Yes, return_inverse: No = ..., return_counts: No = ..., **order: Unpack[Order]
) -> tuple[Tensor, Tensor]: ...
@overload
def unique(
    x: Tensor, *, return_index: Yes, return_inverse: No = ..., return_counts: Yes, **order: Unpack[Order]
) -> tuple[Tensor, Tensor, Tensor]: ...
@overload
def unique(
    x: Tensor, *, return_index: Yes, return_inverse: Yes, return_counts: No = ..., **order: Unpack[Order]
) -> tuple[Tensor, Tensor, Tensor]: ...
@overload
def unique(
    x: Tensor, *, return_index: Yes, return_inverse: Yes, return_counts: Yes, **order: Unpack[Order]
) -> tuple[Tensor, Tensor, Tensor, Tensor]: ...
@overload
def unique(
    x: Tensor,
    *,
    return_index: bool = ...,
    return_inverse: bool = ...,
    return_counts: bool = ...,
    **order: Unpack[Order],
) -> Tensor | tuple[Tensor, ...]: ...
@documented_as_namesake
def unique(
    x: Tensor,
    *,
    sorted: bool = True,
    axis: int | None = None,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
) -> Any:
    """`onnx_ops.unique` on tensors.

    No derivative flows through it.

    Examples
    --------
    >>> onnx_ops.torch.unique(torch.tensor([7, 2, 7]), sorted=False, return_counts=True)
    (tensor([7, 2]), tensor([2, 1]))
    """
    outputs = ours.unique(
        *with_common_type("Unique", x),
        as_flag("Unique", "sorted", sorted),
        as_axis("Unique", axis),
        as_flag("Unique", "return_index", return_index),
        as_flag("Unique", "return_inverse", return_inverse),
        as_flag("Unique", "return_counts", return_counts),
    )
    return tuple(outputs) if len(outputs) > 1 else outputs[0]


@documented_as_namesake
def is_in_row(x: Tensor, y: Tensor, *, invert: bool = False) -> Tensor:
    """`onnx_ops.is_in_row` on tensors.

    Examples
    --------
    >>> onnx_ops.torch.is_in_row(torch.tensor([1, 3]), torch.tensor([[3, 9], [1, 2]]))
    tensor([[False,  True],
            [ True, False]])
    """
    mask: Tensor = ours.is_in_row(*with_common_type("IsInRow", x, y), as_flag("IsInRow", "invert", invert))
    return mask


@documented_as_namesake
def index_of(x: Tensor, keys: Tensor) -> Tensor:
    """`onnx_ops.index_of` on tensors.

    Examples
    --------
    >>> onnx_ops.torch.index_of(torch.tensor([9, 4]), torch.tensor([7, 9]))
    tensor([ 1, -1])
    """
    positions: Tensor = ours.index_of(*with_common_type("IndexOf", x, keys))
    return positions


@documented_as_namesake
def search_sorted(sorted: Tensor, x: Tensor, *, side: str = "left") -> Tensor:
    """`onnx_ops.search_sorted` on tensors.

    Examples
    --------
    >>> onnx_ops.torch.search_sorted(torch.tensor([18, 65]), torch.tensor([7, 18, 70]), side="right")
    tensor([0, 1, 2])
    """
    side = as_choice("SearchSorted", "side", side)
    positions: Tensor = ours.search_sorted(*with_common_type("SearchSorted", sorted, x), side)
    return positions


@overload
def sort(x: Tensor, *, axis: int = -1, descending: bool = False, return_index: No = False) -> Tensor: ...
@overload
def sort(x: Tensor, *, axis: int = -1, descending: bool = False, return_index: Yes) -> tuple[Tensor, Tensor]: ...
@overload
def sort(
    x: Tensor, *, axis: int = -1, descending: bool = False, return_index: bool
) -> Tensor | tuple[Tensor, Tensor]: ...
@documented_as_namesake
def sort(
    x: Tensor, *, axis: int = -1, descending: bool = False, return_index: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """`onnx_ops.sort` on tensors.

    Derivatives flow to `x`.

    Examples
    --------
    >>> onnx_ops.torch.sort(torch.tensor([7, 9, 2]), return_index=True)
    (tensor([2, 7, 9]), tensor([2, 0, 1]))
    """
    axis, descending = as_integer("Sort", "axis", axis), as_flag("Sort", "descending", descending)
    return_index = as_flag("Sort", "return_index", return_index)
    (keys,) = with_common_type("Sort", x)
    pick_by_index = may_need_derivative(x)
    values, *positions = ours.sort(keys, axis, descending, return_index or pick_by_index)
    if pick_by_index:
        values = x.gather(axis, *positions)
    return (values, *positions) if return_index else values


@documented_as_namesake
def top_k(x: Tensor, k: Length, *, axis: int = -1, largest: bool = True, sorted: bool = True) -> tuple[Tensor, Tensor]:
    """`onnx_ops.top_k` on tensors.

    `k` may also be a dynamic length, or an integer tensor of one element. Derivatives flow to the elements that are
    kept.

    Examples
    --------
    >>> onnx_ops.torch.top_k(torch.tensor([3, 9, 1, 9]), 3)
    (tensor([9, 9, 3]), tensor([1, 3, 0]))
    """
    length, axis = as_length("TopK", "k", k), as_integer("TopK", "axis", axis)
    largest, sorted = as_flag("TopK", "largest", largest), as_flag("TopK", "sorted", sorted)
    values, positions = ours.top_k(*with_common_type("TopK", x), length, axis, largest, sorted)
    return x.gather(axis, positions) if may_need_derivative(x) else values, positions


@overload
def segment_reduce(
    data: Tensor,
    segment_ids: Tensor,
    count: Length,
    *,
    return_sizes: No = False,
    **options: Unpack[PoolingOptions[Tensor]],
) -> Tensor: ...
@overload
def segment_reduce(
    data: Tensor, segment_ids: Tensor, count: Length, *, return_sizes: Yes, **options: Unpack[PoolingOptions[Tensor]]
) -> tuple[Tensor, Tensor]: ...
@overload
def segment_reduce(
    data: Tensor, segment_ids: Tensor, count: Length, *, return_sizes: bool, **options: Unpack[PoolingOptions[Tensor]]
) -> Tensor | tuple[Tensor, Tensor]: ...
@documented_as_namesake
def segment_reduce(
    data: Tensor,
    segment_ids: Tensor,
    count: Length,
    *,
    reduction: str = "sum",
    negative: str = "error",
    indices: Tensor | None = None,
    weights: Tensor | None = None,
    initial: Tensor | None = None,
    return_sizes: bool = False,
) -> Any:
    """`onnx_ops.segment_reduce` on tensors.

    `count` may also be a dynamic length, or an integer tensor of one element. Integer `data` must hold every value of
    the type of `weights` and of `initial`. Derivatives flow to those three. Elements that tie for a maximum or a
    minimum share its derivative evenly, as in `torch.scatter_reduce`.

    Examples
    --------
    >>> onnx_ops.torch.segment_reduce(torch.tensor([1, 2, 4]), torch.tensor([2, 0, 2]), 3)
    tensor([2, 0, 5])
    """
    name = "SegmentReduce"
    check_tensors(name, data, segment_ids, *(each for each in (indices, weights, initial) if each is not None))
    weights, initial = (
        in_type_of_data("weights", weights, data.dtype),
        in_type_of_data("initial", initial, data.dtype),
    )
    needs_derivative = any(each is not None and may_need_derivative(each) for each in (data, weights, initial))
    outputs = (differentiable_segment_reduce if needs_derivative else ours.segment_reduce)(
        data,
        as_positions(name, "segment_ids", segment_ids),
        as_length(name, "count", count),
        None if indices is None else as_positions(name, "indices", indices),
        weights,
        initial,
        as_choice(name, "reduction", reduction),
        as_choice(name, "negative", negative),
        as_flag(name, "return_sizes", return_sizes),
    )
    return tuple(outputs) if len(outputs) > 1 else outputs[0]


@documented_as_namesake
def hash_bucket(x: Tensor, buckets: int, *, key: Sequence[int] | None = None) -> Tensor:
    """`onnx_ops.hash_bucket` on tensors.

    A tensor can't hold strings, so this form takes only integers.

    Examples
    --------
    >>> onnx_ops.torch.hash_bucket(torch.tensor([1, 2, 3]), 3)
    tensor([0, 1, 0])
    """
    buckets, key = as_count("HashBucket", "buckets", buckets), as_key("HashBucket", key)
    chosen: Tensor = ours.hash_bucket(*with_common_type("HashBucket", x), buckets, key)
    return chosen


@documented_as_namesake
def fingerprint(x: Tensor) -> Tensor:
    """`onnx_ops.fingerprint` on tensors.

    Examples
    --------
    >>> hashes = onnx_ops.torch.fingerprint(torch.tensor([[1, 2], [2, 1], [1, 2]]))
    >>> hashes == hashes[0]
    tensor([ True, False,  True])
    """
    hashes: Tensor = ours.fingerprint(*with_common_type("Fingerprint", x))
    return hashes
