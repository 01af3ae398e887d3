"""What the translations of sparse tensors share. Such a tensor is a matrix of indices, its values and a dense shape.

No step here takes time or memory in proportion to the dense shape, which may be that of a hash.
"""

from typing import NamedTuple

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.building.segments import flat_positions
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.translations.validation import checked_lengths, neighbours

OUT_OF_BOUNDS, OUT_OF_ORDER = "an index is out of bounds", "an index is out of order or repeated"


class Sparse(NamedTuple):
    indices: ir.Value
    values: ir.Value
    shape: ir.Value


def rank_in(shape: ir.Value) -> object:
    """Return the number of lengths in a shape tensor, which is an int if it is known."""
    return shape.shape[0] if shape.shape else None


def sparse_rank(marker: Marker, indices: int = 0, shape: int = 2) -> int:
    """Return the rank of the sparse tensor that has these inputs, or raise UnprovenError if it is unknown."""
    for rank in rank_in(marker.input(shape)), (marker.input(indices).shape or [None])[-1]:
        if isinstance(rank, int):
            return rank
    raise UnprovenError("the rank of its sparse input is not known")


def sparse_input(op: Builder, marker: Marker, first: int = 0, step: int = 1) -> Sparse:
    """Return three inputs as a sparse tensor. The run fails unless it has a value for each index."""
    indices, values, shape = (marker.input(first + part * step) for part in range(3))
    return Sparse(checked_lengths(op, marker, indices, [(indices, 0), (values, 0)]), values, shape)


def by_axis(op: Builder, indices: ir.Value) -> ir.Value:
    """Return a row of coordinates for each axis. ONNX Runtime is several times slower along a short last axis."""
    return op.Transpose(indices, perm=[1, 0])


def rows_of(op: Builder, indices: ir.Value) -> ir.Value:
    return op.Gather(by_axis(op, indices), 0)


def as_indices(op: Builder, *coordinates: ir.Value) -> ir.Value:
    """Return the matrix of indices that has these vectors as its columns."""
    return by_axis(op, op.join(*(op.unsqueeze(each, [0]) for each in coordinates)))


def distinct_indices(op: Builder, indices: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Return the distinct indices in row-major order, and for each index its position among those."""
    distinct, _, positions = op.ours("Unique", indices, outputs=3, axis=0)
    return distinct, positions


def in_order(op: Builder, indices: ir.Value, values: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Sort the entries into row-major order. Those with the same index keep their order."""
    _, order = op.ours("Sort", distinct_indices(op, indices)[1], outputs=2)
    return op.Gather(indices, order), op.picked(values, order, 1)


def checked_positions(op: Builder, marker: Marker, indices: ir.Value, shape: ir.Value, rank: object) -> ir.Value:
    return flat_positions(op, indices, shape, rank, "error", marker.describe(OUT_OF_BOUNDS))


def checked_bounds(op: Builder, marker: Marker, value: ir.Value, x: Sparse) -> ir.Value:
    return marker.checked(op, value, op.all_within(by_axis(op, x.indices), op.column(x.shape)), OUT_OF_BOUNDS)


def checked_order(op: Builder, marker: Marker, positions: ir.Value) -> ir.Value:
    if not marker.attribute("validate_indices", 1):
        return positions
    return marker.checked(op, positions, op.all_of(op.Less(*neighbours(op, positions))), OUT_OF_ORDER)
