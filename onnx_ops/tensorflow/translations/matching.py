"""Looks back through tf2onnx's graph, for the conditions that recognise what a Python function of TensorFlow wrote."""

from typing import Any, NamedTuple

import onnx_ir as ir

from onnx_ops.tensorflow.adapter.markers import tensorflow_type
from onnx_ops.tensorflow.loading.constants import SLICE_MASKS
from onnx_ops.tensorflow.translations.registry import value_of

_MASKS = (*SLICE_MASKS, "shrink_axis_mask")
_RETAINING_OPS = ("GatherV2", "Reshape", "Where")  # What `tf.sparse.retain` is made of.


class Tensor(NamedTuple):
    graph: Any
    name: str

    def made_by(self, *op_types: str, output: int = 0) -> Any:
        """Return the node that makes it, before any Identity, if it is one of these and this is that output of it."""
        name, node = self.name, self.graph.get_node_by_output(self.name)
        while node.type == "Identity":
            name, node = node.input[0], node.inputs[0]
        return node if tensorflow_type(node) in op_types and node.output[output : output + 1] == [name] else None

    def behind(self, *steps: str | tuple[str, list[Any]]) -> "Tensor | None":
        """Follow the first inputs of these ops, and any casts of indices. A step may give its op's other inputs."""
        x = self
        for step in steps:
            op_type, others = (step, None) if isinstance(step, str) else step
            if not (node := x.uncast().made_by(op_type)) or others not in (None, constants_of(node)):
                return None
            x = input_of(node)
        return x.uncast()

    def uncast(self) -> "Tensor":
        """Return the integers before any cast between int32 and int64."""
        cast = self.made_by("Cast")
        types = cast and {self.graph.get_dtype(each) for each in (self.name, cast.input[0])}
        return input_of(cast).uncast() if cast and types <= {ir.DataType.INT32, ir.DataType.INT64} else self

    def is_retained_as(self, other: "Tensor") -> bool:
        """Return whether both are one tensor, or were picked from one by the same masks."""
        if self == other or (self.constant is not None and self.constant == other.constant):
            return True
        own, others = self.made_by(*_RETAINING_OPS), other.made_by(*_RETAINING_OPS)
        if not own or not others or own.type != others.type or own.get_attr_value("batch_dims", 0):
            return False
        return all(input_of(own, index).is_retained_as(input_of(others, index)) for index in range(len(own.input)))

    @property
    def constant(self) -> Any:
        """Return a constant of up to two elements as a number or a list, or else None."""
        value = value_of(self.graph.get_node_by_output(self.name))
        return None if value is None or value.size > 2 else value.tolist()

    @property
    def shape(self) -> list[int]:
        return list(self.graph.get_shape(self.name) or ())


def input_of(node: Any, index: int = 0) -> Tensor:
    return Tensor(node.graph, node.input[index])


def constants_of(node: Any) -> list[Any]:
    """Return the values of a node's inputs after the first, and then any masks of a StridedSlice."""
    masks = [[node.get_attr_value(name, 0) for name in _MASKS]] if tensorflow_type(node) == "StridedSlice" else []
    return [*(input_of(node, index).constant for index in range(1, len(node.input))), *masks]


def element(position: int) -> tuple[str, list[Any]]:
    """Return the step of `vector[position]`."""
    return "StridedSlice", [[position], [position + 1], [1], [0, 0, 0, 0, 1]]
