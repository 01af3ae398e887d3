"""The one builder of nodes, for the rules, the lowerings and the converters.

Each step here takes the form that the builder's opset has, so its callers compare no version numbers.
"""

from collections.abc import Callable, Mapping, Sequence

import onnx_ir as ir

from onnx_ops.graph.analysis.checks import FAILING_AXIS
from onnx_ops.graph.building.tape import Operand, Tape
from onnx_ops.graph.editing.tensors import Literal, tensor_of

BOOL, INT32, INT64, STRING = ir.DataType.BOOL, ir.DataType.INT32, ir.DataType.INT64, ir.DataType.STRING
FLOAT, DOUBLE = ir.DataType.FLOAT, ir.DataType.DOUBLE
SHORT_FLOATS = (ir.DataType.FLOAT16, ir.DataType.BFLOAT16)
WIDE_TYPES = (INT32, INT64, FLOAT, DOUBLE)  # ONNX Runtime has a kernel of nearly every op for each of these.
LOWEST, HIGHEST = -(2**63), 2**63 - 1
LABEL_ENCODER_FROM = 2  # The first version of ai.onnx.ml in which LabelEncoder maps integers to integers.

# The first opsets that have these features.
_SLICE_INPUTS_FROM, _EQUAL_FLOATS_FROM, _INTEGER_MAX_FROM = 10, 11, 12
ALLOW_ZERO_FROM, SCATTER_ARITHMETIC_FROM, SCATTER_REDUCTIONS_FROM = 14, 16, 18


class Builder(Tape):
    # Types and constants

    def cast(self, value: ir.Value, dtype: ir.DataType) -> ir.Value:
        """Cast the value, or add no node if it is known to have the type."""
        return value if self.type_of(value) == dtype else self.Cast(value, to=dtype)

    def cast_as(self, value: ir.Value, template: ir.Value, dtype: ir.DataType) -> ir.Value:
        """Cast to `dtype`, which the template has. A converter to float16 changes it, but not a function's body."""
        if dtype == FLOAT and self.has("CastLike"):
            return self.CastLike(value, template)
        return self.Cast(value, to=dtype)

    def fenced(self, value: ir.Value) -> ir.Value:
        """Return the same tensor, behind nodes that keep ONNX Runtime from merging its producer with its reader."""
        return self.Reshape(value, self.Shape(value))

    def for_subgraphs(self, value: ir.Value, axis: int) -> ir.Value:
        """Return the tensor flattened into a matrix at this axis, which a subgraph can safely read.

        In a quantized model, ONNX Runtime carries a DequantizeLinear on through Reshape, Squeeze and the like, and
        aborts if that leads to a subgraph. Flatten stops it.
        """
        return self.Flatten(value, axis=axis)

    def rounded(self, value: ir.Value, dtype: ir.DataType) -> ir.Value:
        """Return the same tensor, fenced if it is float16, so that ONNX Runtime does round it.

        Put this, or `flat`, before a Cast of an input, which could otherwise be given an unrounded float16.
        """
        return self.fenced(value) if dtype == ir.DataType.FLOAT16 else value

    def filled(self, shape: Operand, value: Literal, dtype: ir.DataType | None = None) -> ir.Value:
        if dtype in (STRING, ir.DataType.BFLOAT16):
            return self.Expand(self.constant(value, dtype), shape)
        return self.ConstantOfShape(shape, value=tensor_of([value], dtype))

    def zeros(self, shape: Operand, dtype: ir.DataType) -> ir.Value:
        """Return a tensor of zeros, or of empty strings."""
        return self.filled(shape, "" if dtype == STRING else 0, dtype)

    def arange(self, end: Operand) -> ir.Value:
        """Return 0, 1, 2 and so on, below an int64 scalar."""
        return self.Range(0, end, 1)

    # Shapes

    def dimension(self, value: ir.Value, axis: int) -> ir.Value:
        """Return the length of an axis, as a scalar."""
        return self.Gather(self.Shape(value), axis)

    def length(self, value: ir.Value, axis: int) -> ir.Value:
        """Return the length of an axis, as a vector of one element.

        It is no Gather of [axis], for which ONNX Runtime 1.26 and 1.27 infer a scalar.
        """
        return self.flat(self.dimension(value, axis))

    def later_lengths(self, value: ir.Value, axis: int) -> ir.Value:
        """Return the lengths of the axes after this one."""
        return self.slice(self.Shape(value), HIGHEST if axis == -1 else axis + 1, HIGHEST)

    def shape_with(self, value: ir.Value, axis: int, length: Operand) -> ir.Value:
        """Return the value's shape, with the length of one axis replaced by a vector of any number of lengths."""
        return self.join(self.slice(self.Shape(value), 0, axis), length, self.later_lengths(value, axis))

    def positions(self, vector: ir.Value) -> ir.Value:
        return self.arange(self.dimension(vector, 0))

    def lane_positions(self, template: ir.Value, axis: int) -> ir.Value:
        """Return each element's index along the axis, in the shape of `template`, whose rank need not be known."""
        shape = self.Shape(template)
        lane = self.join(self.length(template, axis), self.filled(self.Shape(self.later_lengths(template, axis)), 1))
        return self.Expand(self.reshape(self.arange(self.Gather(shape, axis)), lane), shape)

    def flat(self, value: Operand) -> ir.Value:
        return self.Reshape(value, [-1])

    def as_vector(self, value: ir.Value) -> ir.Value:
        """Flatten the value, or add no node if it is known to be a vector."""
        return value if value.shape is not None and len(value.shape) == 1 else self.flat(value)

    def reshape(self, value: ir.Value, shape: Operand) -> ir.Value:
        """Reshape the value. A length of 0 means 0, not the input's length. Before opset 14, no length may be -1."""
        if self.opset >= ALLOW_ZERO_FROM:
            return self.Reshape(value, shape, allowzero=1)
        # An empty result is expanded from one element.
        is_empty = self.Equal(self.Size(value), 0)
        spare = self.zeros(self.flat(self.Cast(is_empty, to=INT64)), self.type_of(value) or INT64)
        return self.Expand(self.Reshape(self.join(self.as_vector(value), spare), self.Where(is_empty, 1, shape)), shape)

    def reshape_like(self, value: ir.Value, template: ir.Value) -> ir.Value:
        return self.reshape(value, self.Shape(template))

    def unsqueeze(self, value: ir.Value, axes: Sequence[int]) -> ir.Value:
        return self._along("Unsqueeze", value, axes) if axes else value

    def squeeze(self, value: ir.Value, axes: Sequence[int]) -> ir.Value:
        return self._along("Squeeze", value, axes) if axes else value

    def reordered(self, value: ir.Value, axes: Sequence[object], wanted: Sequence[object]) -> ir.Value:
        """Transpose the value from one order of its axes' labels to another, or add no node if they are the same."""
        if list(axes) == list(wanted):
            return value
        return self.Transpose(value, perm=[axes.index(axis) for axis in wanted])

    def column(self, vector: ir.Value) -> ir.Value:
        return self.unsqueeze(vector, [1])

    def join(self, *pieces: Operand, axis: int = 0) -> ir.Value:
        return self.Concat(*pieces, axis=axis)

    def slice(self, value: ir.Value, start: int, end: int, axis: int = 0) -> ir.Value:
        return self.slice_axes(value, [start], [end], [axis])

    def flipped(self, value: ir.Value, axis: int) -> ir.Value:
        return self.slice_axes(value, [-1], [LOWEST], [axis], [-1])

    def picked(self, vector: ir.Value, positions: ir.Value, rank: int | None) -> ir.Value:
        """Return `vector[positions]`, where the positions have this rank. Gather takes 7 times as long for each."""
        if rank == 1 and self.has("GatherElements"):
            return self.GatherElements(vector, positions)
        if self.opset < ALLOW_ZERO_FROM:
            return self.Gather(vector, positions)
        return self.reshape_like(self.GatherElements(vector, self.flat(positions)), positions)

    def slice_axes(
        self, value: ir.Value, starts: Operand, ends: Operand, axes: Sequence[int], steps: Operand | None = None
    ) -> ir.Value:
        if self.has("Slice", "starts") and isinstance(starts, list) and isinstance(ends, list) and steps is None:
            return self.Slice(value, starts=starts, ends=ends, axes=list(axes))
        self.require_opset(_SLICE_INPUTS_FROM)
        return self.Slice(value, starts, ends, list(axes), *([] if steps is None else [steps]))

    def _along(self, op_type: str, value: ir.Value, axes: Sequence[int], **attributes: int) -> ir.Value:
        """Add a node that takes its axes as an attribute or as an input, whichever the opset has."""
        if self.has(op_type, "axes"):
            return self.node(op_type, value, axes=list(axes), **attributes)[0]  # type: ignore[arg-type]
        return self.node(op_type, value, list(axes), **attributes)[0]  # type: ignore[arg-type]

    # Comparisons and reductions

    def at_most(self, a: Operand, b: Operand) -> ir.Value:
        if self.has("LessOrEqual"):
            return self.LessOrEqual(a, b)
        return self.Or(self.Less(a, b), self.equal(a, b))

    def equal(self, a: Operand, b: Operand) -> ir.Value:
        if self._has_floats(a, b):
            self.require_opset(_EQUAL_FLOATS_FROM)
        return self.Equal(a, b)

    def differs(self, a: Operand, b: Operand) -> ir.Value:
        return self.Not(self.equal(a, b))

    def is_nan(self, value: ir.Value) -> ir.Value:
        """Return `value != value`, since tract gives IsNaN's result the wrong type."""
        return self.differs(value, value)

    def maximum(self, a: Operand, b: Operand) -> ir.Value:
        is_native = self.opset >= _INTEGER_MAX_FROM or self._has_floats(a, b)
        return self.Max(a, b) if is_native else self.Where(self.Less(a, b), b, a)

    def minimum(self, a: Operand, b: Operand) -> ir.Value:
        is_native = self.opset >= _INTEGER_MAX_FROM or self._has_floats(a, b)
        return self.Min(a, b) if is_native else self.Where(self.Less(a, b), a, b)

    def _has_floats(self, *operands: Operand) -> bool:
        return any(dtype is not None and dtype.is_floating_point() for dtype in map(self.type_of, operands))

    def reduce(self, op_type: str, value: ir.Value, axes: Sequence[int], keepdims: bool = False) -> ir.Value:
        """Apply a reduction such as "ReduceSum". With no axes, return the value as it is."""
        return self._along(op_type, value, axes, keepdims=keepdims) if axes else value

    def all_of(self, flags: ir.Value) -> ir.Value:
        """Return a scalar that is true unless a flag is false.

        It is true for no flags also in the runtimes that give 0 for the maximum of no integers.
        """
        return self.Less(self.ReduceMax(self.Cast(self.Not(flags), to=INT32), keepdims=0), 1)

    def none_negative(self, integers: ir.Value) -> ir.Value:
        return self.Greater(self.ReduceMin(integers, keepdims=0), -1)

    def all_within(self, indices: ir.Value, ends: Operand) -> ir.Value:
        return self.And(self.none_negative(indices), self.all_of(self.Less(indices, ends)))

    def wrapped(self, indices: ir.Value, lengths: ir.Value) -> ir.Value:
        """Count the negative ones of int64 indices from the end."""
        return self.Add(indices, self.Mul(self.Cast(self.Less(indices, 0), to=INT64), lengths))

    def row_sums(self, matrix: ir.Value) -> ir.Value:
        """Sum each row of an int64 matrix. A column of zeros is added: runtimes disagree on an empty sum."""
        zeros = self.filled(self.join(self.length(matrix, 0), [1]), 0)
        return self.flat(self.reduce("ReduceSum", self.join(matrix, zeros, axis=1), [1], keepdims=True))

    def product(self, vector: ir.Value) -> ir.Value:
        """Return the product as a vector of one element. A 1 is added: runtimes disagree on an empty product."""
        return self.ReduceProd(self.join(vector, [1]))

    # Control flow

    def checked(self, value: ir.Value, is_valid: ir.Value, cause: str) -> ir.Value:
        """Return the value, and fail the run unless the scalar `is_valid` is true. The error quotes the cause.

        To fail, a node that is named after the cause is given an impossible axis or length. No element is copied.
        """
        if self.has("Unsqueeze", "axes"):
            impossible = self.Tile([-2], self.Cast(self.flat(self.Not(is_valid)), to=INT64))
            failing = result = self.Reshape(value, self.join(self.Shape(value), impossible))
        else:
            failing = self.Unsqueeze(value, self.Where(is_valid, [0], [FAILING_AXIS]))
            result = self.squeeze(failing, [0])
        next(node for node in reversed(self.nodes) if failing in node.outputs).name = cause
        return result

    def checked_reshape(self, value: ir.Value, shape: ir.Value, cause: str) -> ir.Value:
        """Reshape in one node, and fail the run, quoting the cause, if the sizes differ. It needs opset 14."""
        self.require_opset(ALLOW_ZERO_FROM)
        result = self.reshape(value, shape)
        self.nodes[-1].name = cause
        return result

    def inner(self) -> "Builder":
        """Return a builder for a subgraph, which may read the values of this one."""
        inner = Builder(self.opset, self.ml_opset)
        inner._types = self._types
        return inner

    def loop_body(
        self,
        name: str,
        states: Mapping[ir.Value, ir.Value],
        goes_on: ir.Value | None = None,
        step: ir.Value | None = None,
    ) -> ir.Graph:
        """Return the recorded nodes as the body of a Loop. `states` maps each carried value to its next value."""
        step, going = step or ir.val("step", INT64, []), ir.val("going", BOOL, [])
        following = {going: goes_on or self.Identity(going), **states}
        for state, result in following.items():
            result.type, result.shape = state.type, state.shape
        return ir.Graph([step, *following], list(following.values()), nodes=self.nodes, name=name)

    def choose(
        self, condition: ir.Value, then: Callable[["Builder"], ir.Value], otherwise: Callable[["Builder"], ir.Value]
    ) -> ir.Value:
        """Return the result of an If. Each branch must itself make the node that gives its result."""
        branches = {}
        for name, build in ("then_branch", then), ("else_branch", otherwise):
            result = build(inner := self.inner())
            result.dtype = inner.type_of(result)  # type: ignore[assignment]
            branches[name] = ir.Graph([], [result], nodes=inner.nodes, name=name)
        return self.typed(self.If(condition, **branches), result.dtype)
