"""The operators on tensors, with the arguments of their NumPy namesakes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.fx.experimental.symbolic_shapes import statically_known_true

from onnx_ops.arrays.operands import exact_common_type
from onnx_ops.arrays.options import as_axis, as_choice, as_count, as_flag, as_integer, as_key
from onnx_ops.domain import INTEGERS
from onnx_ops.torch.segments import differentiable_segment_reduce
from onnx_ops.torch.tensors import numpy_dtype, onnx_type, torch_dtype

Length = int | torch.SymInt | Tensor

ours = torch.ops.onnx_ops


# torch.compile can't trace NumPy's types, and needn't: it compiles again for other types of tensor.
@torch.compiler.assume_constant_result
def _common_type(*dtypes: torch.dtype) -> torch.dtype | None:
    common = exact_common_type(frozenset(map(numpy_dtype, dtypes))) if all(map(onnx_type, dtypes)) else None
    return None if common is None else torch_dtype(common)


def _check_tensors(op_name: str, *tensors: Tensor) -> None:
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{op_name}: the inputs must be tensors, but one is a {type(tensor).__name__}")


def _with_common_type(op_name: str, *tensors: Tensor) -> list[Tensor]:
    _check_tensors(op_name, *tensors)
    dtypes = [tensor.dtype for tensor in tensors]
    if all(dtype == dtypes[0] for dtype in dtypes):
        return [tensor.detach() for tensor in tensors]
    common = _common_type(*dtypes)
    if common is None:
        names = " and ".join(sorted({str(dtype) for dtype in dtypes}))
        raise TypeError(f"{op_name}: no type holds both {names} exactly; convert one of them first")
    return [tensor.detach().to(common) for tensor in tensors]


def _as_positions(op_name: str, name: str, positions: Tensor) -> Tensor:
    """Return ids or indices as int32 or int64."""
    if positions.dtype in (torch.int32, torch.int64):
        return positions
    if onnx_type(positions.dtype) not in INTEGERS:
        raise TypeError(f"{op_name}: {name} must be integers, but has type {positions.dtype}")
    signed = positions.long()
    # One that is beyond int64 must stay out of range, and not turn negative.
    return torch.where(signed < 0, torch.iinfo(torch.int64).max, signed) if positions.dtype == torch.uint64 else signed


def _as_length(op_name: str, name: str, value: Length) -> int | torch.SymInt:
    """Return the value of a length input. One that is symbolic stays so."""
    if isinstance(value, Tensor):
        if value.numel() != 1:
            raise ValueError(f"{op_name}: {name} must have one element, but has {value.numel()}")
        if onnx_type(value.dtype) not in INTEGERS:
            raise TypeError(f"{op_name}: {name} must be an integer, but has type {value.dtype}")
        value = value.item()  # type: ignore[assignment]
    if isinstance(value, int | torch.SymInt) and not any(
        map(statically_known_true, (value < -(2**63), value >= 2**63))
    ):
        return value
    return as_integer(op_name, name, value)


def _in_type_of_data(name: str, tensor: Tensor | None, dtype: torch.dtype) -> Tensor | None:
    if tensor is None or tensor.dtype == dtype:
        return tensor
    if not (onnx_type(tensor.dtype) and dtype.is_floating_point) and _common_type(tensor.dtype, dtype) != dtype:
        raise TypeError(f"SegmentReduce: data's type, {dtype}, can't hold {name} of {tensor.dtype}; convert one first")
    return tensor.to(dtype)


def _may_need_derivative(x: Tensor) -> bool:
    """Return whether a derivative may flow through `x`.

    If so, the caller must pick its results from `x` by indexing, which carries derivatives in both modes.
    """
    if not x.is_floating_point() or torch.onnx.is_in_onnx_export():
        return False
    if x.requires_grad or torch.compiler.is_compiling():
        return True
    # A transform's wrapper hides the derivatives of those around it.
    return torch.func.debug_unwrap(x) is not x or forward_ad.unpack_dual(x).tangent is not None


def list_diff(x: Tensor, y: Tensor, *, return_index: bool = False) -> Any:
    """Return the elements of the vector `x` that are not in `y` and, with `return_index`, their positions."""
    return_index = as_flag("ListDiff", "return_index", return_index)
    keys, members = _with_common_type("ListDiff", x, y)
    pick_by_index = keys.dtype != x.dtype or _may_need_derivative(x)
    kept, *positions = ours.list_diff(keys, members, return_index or pick_by_index)
    if pick_by_index:
        kept = x[positions[0]]
    return (kept, *positions) if return_index else kept


def invert_permutation(x: Tensor, *, axis: int | None = None) -> Tensor:
    """Return the `y` with `y[x[i]] = i`, for a vector or for each lane along `axis`."""
    axis = as_axis("InvertPermutation", axis)
    inverse: Tensor = ours.invert_permutation(*_with_common_type("InvertPermutation", x), axis)
    return inverse


def hash_code(x: Tensor, *, algorithm: str = "tree") -> Tensor:
    """Return libnd4j's checksum of the elements in C order, as an int64 scalar. It is not a strong hash."""
    algorithm = as_choice("HashCode", "algorithm", algorithm)
    checksum: Tensor = ours.hash_code(*_with_common_type("HashCode", x), algorithm)
    return checksum


def multi_unique(x: Tensor, /, *others: Tensor) -> Tensor:
    """Return whether no value occurs twice, within or across the tensors, as a bool scalar."""
    all_distinct: Tensor = ours.multi_unique(_with_common_type("MultiUnique", x, *others))
    return all_distinct


def is_in(x: Tensor, y: Tensor, *, invert: bool = False) -> Tensor:
    """Return whether each element of `x` is in `y` or, with `invert`, is not."""
    mask: Tensor = ours.is_in(*_with_common_type("IsIn", x, y), as_flag("IsIn", "invert", invert))
    return mask


def unique(
    x: Tensor,
    *,
    sorted: bool = True,
    axis: int | None = None,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
) -> Any:
    """Return the distinct values or slices, as `onnx_ops.unique` gives them. No gradient flows through it."""
    outputs = ours.unique(
        *_with_common_type("Unique", x),
        as_flag("Unique", "sorted", sorted),
        as_axis("Unique", axis),
        as_flag("Unique", "return_index", return_index),
        as_flag("Unique", "return_inverse", return_inverse),
        as_flag("Unique", "return_counts", return_counts),
    )
    return tuple(outputs) if len(outputs) > 1 else outputs[0]


def is_in_row(x: Tensor, y: Tensor, *, invert: bool = False) -> Tensor:
    """Return whether each element of a row of `x` is in that row of `y` or, with `invert`, is not."""
    mask: Tensor = ours.is_in_row(*_with_common_type("IsInRow", x, y), as_flag("IsInRow", "invert", invert))
    return mask


def index_of(x: Tensor, keys: Tensor) -> Tensor:
    """Return, for each element of a row of `x`, the position of the first equal key in that row of `keys`, or -1."""
    positions: Tensor = ours.index_of(*_with_common_type("IndexOf", x, keys))
    return positions


def search_sorted(sorted: Tensor, x: Tensor, *, side: str = "left") -> Tensor:
    """Return where each element of a row of `x` belongs in that row of `sorted`. An unsorted row is refused."""
    side = as_choice("SearchSorted", "side", side)
    positions: Tensor = ours.search_sorted(*_with_common_type("SearchSorted", sorted, x), side)
    return positions


def sort(x: Tensor, *, axis: int = -1, descending: bool = False, return_index: bool = False) -> Any:
    """Sort each lane along `axis` stably. With `return_index`, also return each element's old position in its lane."""
    axis, descending = as_integer("Sort", "axis", axis), as_flag("Sort", "descending", descending)
    return_index = as_flag("Sort", "return_index", return_index)
    (keys,) = _with_common_type("Sort", x)
    pick_by_index = _may_need_derivative(x)
    values, *positions = ours.sort(keys, axis, descending, return_index or pick_by_index)
    if pick_by_index:
        values = x.gather(axis, *positions)
    return (values, *positions) if return_index else values


def top_k(x: Tensor, k: Length, *, axis: int = -1, largest: bool = True, sorted: bool = True) -> tuple[Tensor, Tensor]:
    """Return the `k` largest or smallest elements of each lane along `axis`, and their positions in it.

    The arguments and the errors are those of `onnx_ops.top_k`. Unlike in `torch.topk`, ties keep the order of `x`.
    `k` may be a dynamic length, or an integer tensor of one element. Derivatives flow to the elements that are kept.
    """
    length, axis = _as_length("TopK", "k", k), as_integer("TopK", "axis", axis)
    largest, sorted = as_flag("TopK", "largest", largest), as_flag("TopK", "sorted", sorted)
    values, positions = ours.top_k(*_with_common_type("TopK", x), length, axis, largest, sorted)
    return x.gather(axis, positions) if _may_need_derivative(x) else values, positions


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
    """Pool rows into `count` segments: `y[s]` combines the rows `j` whose `segment_ids[j]` is `s`.

    Row `j` is `data[j]` or, with `indices`, `data[indices[j]]`, times `weights[j]` if there are weights. The arguments
    and the errors are those of `onnx_ops.segment_reduce`. `count` may be a dynamic length, or an integer tensor of one
    element. `weights` and `initial` are cast to the type of `data`, if that is a float or holds all of their type.

    Derivatives flow to `data`, `weights` and `initial`. Elements that tie for a maximum or a minimum share its
    derivative evenly, as in `torch.scatter_reduce`.
    """
    name = "SegmentReduce"
    _check_tensors(name, data, segment_ids, *(each for each in (indices, weights, initial) if each is not None))
    weights, initial = (
        _in_type_of_data("weights", weights, data.dtype),
        _in_type_of_data("initial", initial, data.dtype),
    )
    needs_derivative = any(each is not None and _may_need_derivative(each) for each in (data, weights, initial))
    outputs = (differentiable_segment_reduce if needs_derivative else ours.segment_reduce)(
        data,
        _as_positions(name, "segment_ids", segment_ids),
        _as_length(name, "count", count),
        None if indices is None else _as_positions(name, "indices", indices),
        weights,
        initial,
        as_choice(name, "reduction", reduction),
        as_choice(name, "negative", negative),
        as_flag(name, "return_sizes", return_sizes),
    )
    return tuple(outputs) if len(outputs) > 1 else outputs[0]


def hash_bucket(x: Tensor, buckets: int, *, key: Sequence[int] | None = None) -> Tensor:
    """Return the bucket of each integer, as Keras' `Hashing` gives it. `key` is its salt, two 64-bit integers."""
    buckets, key = as_count("HashBucket", "buckets", buckets), as_key("HashBucket", key)
    chosen: Tensor = ours.hash_bucket(*_with_common_type("HashBucket", x), buckets, key)
    return chosen


def fingerprint(x: Tensor) -> Tensor:
    """Return a well-mixed but insecure int64 hash of each slice along axis 0, with the bytes of `tf.fingerprint`."""
    hashes: Tensor = ours.fingerprint(*_with_common_type("Fingerprint", x))
    return hashes
