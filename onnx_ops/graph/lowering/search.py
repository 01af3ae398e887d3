"""A binary search of many elements at once, each in its own row, in standard ops."""

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.analysis.facts import rank_of
from onnx_ops.graph.building.builder import INT64, Builder
from onnx_ops.graph.building.tape import Operand
from onnx_ops.graph.lowering.keys import last_key
from onnx_ops.graph.lowering.validity import broadcasting_rows

_POWERS_OF_TWO = [2**exponent for exponent in range(48)]


def known_row_length(value: ir.Value) -> int | None:
    length = value.shape[-1] if value.shape else None
    return length if isinstance(length, int) else None


def as_matrix(op: Builder, rows: ir.Value, rank: int | None) -> ir.Value:
    return op.Flatten(rows, axis=rank - 1 if rank else -1)  # tract takes no negative axis.


def _row_numbers(op: Builder, searched: ir.Value) -> ir.Value:
    """Return the number of each row, in the shape of `searched` with a last axis of 1, or as a scalar for a vector."""
    shape = op.Shape(searched)
    outer = op.Slice(shape, [0], [-1])
    rank = op.Shape(shape)
    rows_of_one = op.Slice(op.Concat(outer, [1], axis=0), [0], op.Where(op.Equal(rank, 1), 0, rank))
    return op.reshape(op.Range(0, op.Gather(op.product(outer), 0), 1), rows_of_one)


def precedes(op: Builder, key: ir.Value, x: ir.Value, is_right: bool) -> ir.Value:
    return op.at_most(key, x) if is_right else op.Less(key, x)


class Search:
    """Searches for the keys `x` in the broadcast rows of `searched`, of which only the shape is read.

    The rows are padded to one power of two and laid end to end. A *slot* is a position in that vector, so its high bits
    are a row's number, and each step of the search appends one bit. No row is ever copied for an element.
    """

    def __init__(self, op: Builder, x: ir.Value, searched: ir.Value, dtype: ir.DataType) -> None:
        self._op, self._dtype = op, dtype
        if rank_of(searched) == 1:
            self._shape = op.Shape(x)
            self.x = op.flat(x)
            self.rows = op.filled(op.Shape(self.x), 0)
        else:
            numbers = _row_numbers(op, searched)
            outer = op.Shape(numbers)
            with broadcasting_rows(op):
                x = op.Expand(x, outer)
            self._shape = op.Shape(x)
            self.x = op.flat(x)
            self.rows = op.flat(op.Expand(numbers, self._shape))
        self._steps: int | ir.Value
        self.length: Operand
        self._width: Operand
        if (length := known_row_length(searched)) is not None:
            self.length, self._steps = [length], length.bit_length()
            self._width = [2**self._steps]
        else:
            self.length = op.length(searched, -1)
            are_too_few = op.Less(_POWERS_OF_TWO, op.Add(self.length, 1))
            self._steps = op.ReduceSum(op.Cast(are_too_few, to=INT64), keepdims=0)
            self._width = op.Gather(_POWERS_OF_TWO, op.flat(self._steps))

    def table(self, matrix: ir.Value, padding: np.generic | None = None) -> ir.Value:
        """Pad a matrix that has a row for each searched one, and flatten it. The default padding is the last key."""
        op = self._op
        shape = op.Concat(op.length(matrix, 0), op.Sub(self._width, self.length), axis=0)
        filler = op.filled(shape, last_key(self._dtype) if padding is None else padding)
        return op.flat(op.Concat(matrix, filler, axis=1))

    def slots(self, table: ir.Value, is_right: bool = False) -> ir.Value:
        """Return, for each element, the slot after the keys that precede it. The rows must be in order."""
        end = self._op.Shape(table)

        def step(op: Builder, slots: ir.Value, stride: Operand, middle: Operand) -> ir.Value:
            keys = op.GatherElements(op.Slice(table, middle, end, [0], stride), slots)
            return op.Add(op.Add(slots, slots), op.Cast(precedes(op, keys, self.x, is_right), to=INT64))

        if isinstance(self._steps, int):  # Some runtimes have no Loop.
            slots = self.rows
            for level in range(self._steps, 0, -1):
                slots = step(self._op, slots, [2**level], [2 ** (level - 1) - 1])
            return slots
        body = self._op.inner()
        slots, stride = ir.val("slots", ir.DataType.INT64, [None]), ir.val("stride", ir.DataType.INT64, [1])
        half = body.Div(stride, 2)
        states = {slots: step(body, slots, stride, body.Sub(half, 1)), stride: half}
        return self._op.node(
            "Loop", self._steps, True, self.rows, self._width, body=body.loop_body("halve", states), outputs=2
        )[0]

    def positions(self, slots: ir.Value) -> ir.Value:
        """Return each slot's position in its row."""
        return self._op.Sub(slots, self._op.Mul(self.rows, self._width))

    def shaped(self, integers: ir.Value) -> ir.Value:
        """Give a vector with one integer for each element the broadcast shape."""
        return self._op.reshape(integers, self._shape)
