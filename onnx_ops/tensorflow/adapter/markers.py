"""Carries TensorFlow nodes through tf2onnx untouched, as markers of a type that it doesn't know.

tf2onnx has one registry of handlers for the whole process, and its optimizers change results. So nothing is registered:
a marker becomes real nodes once tf2onnx has finished. A node that can't be converted becomes a marker too, which
matters only if an output still needs it.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx import numpy_helper

from onnx_ops.arrays.operands import Array
from onnx_ops.graph.analysis.facts import (
    UnprovenError,
    attribute,
    constant_of,
    fixed_integers,
    made_by,
    operand,
    rank_of,
)
from onnx_ops.graph.analysis.inference import KNOWN_FORM_KEY
from onnx_ops.graph.analysis.node_types import Form
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.editing.walking import nodes_of
from onnx_ops.tensorflow.loading.graph_defs import describe
from onnx_ops.tensorflow.loading.tables import Table

MARKER = "TensorFlow"
FAILURE = MARKER + "Failure"

# The attributes that a marker has in addition to those of its TensorFlow node.
TRANSLATION = "marker_translation"
FAILURE_TEXT = "marker_failure"
_FORMS = "marker_forms"  # The types and shapes of its inputs and outputs, which ONNX may be unable to infer.


def mark(node: Any, translation: int) -> None:
    """Turn a tf2onnx node into a marker. `translation` is an index into TRANSLATIONS."""
    forms = [(node.graph.get_dtype(name), node.graph.get_shape(name)) for name in (*node.input, *node.output)]
    node.set_attr(_FORMS, json.dumps(forms, default=int))
    node.set_attr(TRANSLATION, translation)
    node.type = MARKER + node.type
    node.skip_conversion = True


def mark_failure(node: Any, op_type: str, reason: str | None) -> None:
    node.set_attr(FAILURE_TEXT, describe(op_type, node.name, reason))
    node.type, node.domain = FAILURE, ""
    node.skip_conversion = True


def is_marker(node: ir.Node) -> bool:
    return TRANSLATION in node.attributes and node.op_type != FAILURE


def tensorflow_type(node: Any) -> str:
    """Return the TensorFlow op of a tf2onnx node, even if the node has become a marker."""
    return str(node.type).removeprefix(MARKER)


def number_tables(graph: Any, tables: Sequence[Table]) -> None:
    """Replace each table's handle by its index, which tf2onnx passes into branches and loops like any int64."""
    for number, table in enumerate(tables):
        if node := graph.get_node_by_name(table.node_name):
            node.type = "Const"
            node.attr.clear()
            node.set_attr("value", numpy_helper.from_array(np.array(number, np.int64), node.output[0]))
            node.set_attr("shared_name", table.node_name)  # tf2onnx's own handlers find a table by this.
            graph.set_shape(node.output[0], [])


def declare_known_forms(model: ir.Model) -> None:
    """Record the types and shapes that TensorFlow knew for each marker, for our inference and for the runtime."""
    for node in filter(is_marker, nodes_of(model.graph)):
        for value, (dtype, shape) in zip(
            (*node.inputs, *node.outputs), json.loads(attribute(node, _FORMS)), strict=True
        ):
            if value is None or not dtype:
                continue
            form = Form.of(ir.TensorType(ir.DataType(dtype)), None if shape is None else ir.Shape(shape))
            value.meta[KNOWN_FORM_KEY] = form
            if value.producer() is node and not value.is_graph_output():
                value.type, value.shape = form.type, None if form.shape is None else ir.Shape(form.shape)


@dataclass(frozen=True)
class Marker:
    """A TensorFlow node in the converted model, as a translation sees it."""

    node: ir.Node
    tables: Sequence[Table]
    loop_starts: Mapping[ir.Value, ir.Value | None]

    @property
    def op_type(self) -> str:
        return self.node.op_type.removeprefix(MARKER)

    @property
    def inputs(self) -> list[ir.Value]:
        return [self.input(index) for index in range(len(self.node.inputs))]

    def input(self, index: int = 0) -> ir.Value:
        return operand(self.node, index)

    def input_type(self, index: int = 0) -> ir.DataType:
        return _type_of(self.input(index))

    def output_type(self, index: int = 0) -> ir.DataType:
        return _type_of(self.node.outputs[index])

    def rank(self, index: int = 0) -> int:
        """Return an input's rank, or raise UnprovenError if it is unknown."""
        if (rank := rank_of(self.input(index))) is None:
            raise UnprovenError("the rank of its input is not known")
        return rank

    def attribute(self, name: str, default: Any = None) -> Any:
        return attribute(self.node, name, default)

    def constant(self, index: int) -> Array | None:
        """Return an input's value if it is a small constant, or else None."""
        return constant_of(self.input(index))

    def integers(self, index: int, name: str) -> list[int]:
        """Return the elements of an input, or raise UnprovenError, calling it `name`, if it isn't constant."""
        if (items := fixed_integers(self.input(index))) is None:
            raise UnprovenError(f"its {name} must be constant")
        return items

    def describe(self, cause: str) -> str:
        return describe(self.op_type, self.node.name or "", cause)

    def checked(self, op: Builder, value: ir.Value, is_valid: ir.Value, cause: str) -> ir.Value:
        """Call `Builder.checked` with a message that names this node."""
        return op.checked(value, is_valid, self.describe(cause))

    def table(self) -> Table:
        """Return the lookup table whose handle is the first input."""
        number = constant_of(_handle_source(self.input(), self.loop_starts))
        if number is None:
            raise UnprovenError("its table is not initialised, or is chosen at run time")
        return self.tables[int(number)]


def _type_of(value: ir.Value) -> ir.DataType:
    if not value.dtype:
        raise UnprovenError("ONNX has no type for one of its tensors")
    return value.dtype


def loop_starts_of(model: ir.Model) -> dict[ir.Value, ir.Value | None]:
    """Map each input of a loop's body to its initial value."""
    loops = (node for node in nodes_of(model.graph) if node.op_type == "Loop")
    return {
        inner: outer
        for loop in loops
        for inner, outer in zip(attribute(loop, "body").inputs, loop.inputs, strict=False)
    }


def _handle_source(handle: ir.Value, loop_starts: Mapping[ir.Value, ir.Value | None]) -> ir.Value:
    """Trace a table's handle back through the loops that carry it. TensorFlow lets no loop change a handle."""
    while True:
        if node := made_by(handle, "Identity"):
            handle = operand(node)
        elif node := made_by(handle, "Loop"):
            handle = operand(node, node.outputs.index(handle) + 2)  # After the trip count and the condition.
        elif (initial := loop_starts.get(handle)) is not None:
            handle = initial
        else:
            return handle
