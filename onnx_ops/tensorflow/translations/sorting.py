"""`tf.sort` and `tf.argsort`, which are a TopKV2 of a whole row.

To sort along another axis, TensorFlow swaps it with the last before and after. To sort upwards, it reverses the
order of the values before and after. `_absorb_surroundings` takes those steps out of tf2onnx's graph.
"""

from typing import Any

import numpy as np
import onnx_ir as ir

from onnx_ops.graph.building.builder import INT64, Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.adapter.stages import Stage
from onnx_ops.tensorflow.loading.constants import SLICE_MASKS
from onnx_ops.tensorflow.translations.registry import Condition, translates, value_of

_AXIS, _DESCENDING = "marker_axis", "marker_descending"


def _constant_list(node: Any) -> Any:
    return None if (array := value_of(node)) is None else array.tolist()


def _swapped_axis(node: Any) -> int | None:
    """Return the axis that a Transpose swaps with the last, or None if the node does anything else."""
    if node.type != "Transpose" or not (order := _constant_list(node.inputs[1])):
        return None
    axis: int = order[-1]
    swap = {axis: len(order) - 1, len(order) - 1: axis}
    return axis if order == [swap.get(each, each) for each in range(len(order))] else None


def _is_length(count: Any, tensor: str, axis: int) -> bool:
    """Return whether the node `count` gives the tensor's length along that axis."""
    shape = count.graph.get_shape(tensor)
    if count.is_const():
        return bool(shape and _constant_list(count) == shape[axis])
    if count.type == "Size":
        return bool(count.input == [tensor] and shape and len(shape) == 1)
    if count.type != "StridedSlice" or any(count.get_attr_value(mask) for mask in SLICE_MASKS):
        return False
    lengths, start = count.inputs[0], _constant_list(count.inputs[1])
    accepted_starts = [[axis], [axis % len(shape)], [axis % len(shape) - len(shape)]] if shape else [[axis]]
    return lengths.type == "Shape" and lengths.input == [tensor] and start in accepted_starts


def _is_of_whole_rows(node: Any) -> bool:
    """Return whether a TopKV2 node's k is the length of its rows, so that it sorts them."""
    rows, count = node.inputs
    axis = _swapped_axis(rows)
    return _is_length(count, node.input[0], -1) or (axis is not None and _is_length(count, rows.input[0], axis))


def _reversed_from(node: Any) -> str | None:
    """Return the tensor whose sort order the node reverses, as `tf.sort` does it for the type, or else None.

    TensorFlow uses `-x` for floats, `-x - 1` for signed integers, and `max - x` for unsigned ones.
    """
    dtype = ir.DataType(node.output_dtypes[0] or 0)
    source: str | None = None
    if dtype.is_floating_point():
        source = node.input[0] if node.type == "Neg" else None
    elif dtype.is_integer() and node.type == "Sub":
        left, right = node.inputs
        if not dtype.is_signed():
            source = node.input[1] if _constant_list(left) == np.iinfo(dtype.numpy()).max else None
        elif left.type == "Neg" and _constant_list(right) == 1:
            source = left.input[0]
    return source


def _only_reader(graph: Any, tensor: str) -> Any:
    readers = graph.find_output_consumers(tensor)
    return readers[0] if len(readers) == 1 else None


def _reversal_of(graph: Any, tensor: str) -> Any:
    """Return the node that reverses the tensor's sort order, if nothing else reads the tensor."""
    reader = _only_reader(graph, tensor)
    if reader and reader.type == "Neg" and not _reversed_from(reader):
        reader = _only_reader(graph, reader.output[0])
    return reader if reader and _reversed_from(reader) == tensor else None


def _absorb_surroundings(node: Any) -> None:
    """Fold the transposes and order reversals around a TopKV2 into its attributes.

    A step is folded only if it is undone on each output that is read. Otherwise it stays, which is also correct.
    """
    graph, source = node.graph, node.input[0]
    ends = {output: output for output in node.output if graph.find_output_consumers(output)}
    if (axis := _swapped_axis(node.inputs[0])) is not None:
        readers = {output: _only_reader(graph, end) for output, end in ends.items()}
        if all(reader and _swapped_axis(reader) == axis for reader in readers.values()):
            source, ends = node.inputs[0].input[0], {output: reader.output[0] for output, reader in readers.items()}
            node.set_attr(_AXIS, axis)
    values = node.output[0]
    original = _reversed_from(graph.get_node_by_output(source))
    if original and (values not in ends or (reversal := _reversal_of(graph, ends[values]))):
        source = original
        ends |= {values: reversal.output[0]} if values in ends else {}
        node.set_attr(_DESCENDING, 0)
    graph.replace_inputs(node, [source])
    for output, end in ends.items():
        graph.copy_shape(source, output)
        graph.replace_all_inputs(end, output)


@translates(
    "TopKV2",
    when=Condition("of whole rows: `tf.sort` and `tf.argsort`", _is_of_whole_rows),
    stage=Stage.BEFORE_REWRITERS,
    becomes="`Sort`",
    amend=_absorb_surroundings,
)
def sort(op: Builder, marker: Marker) -> Outputs:
    settings = {"axis": marker.attribute(_AXIS, -1), "descending": marker.attribute(_DESCENDING, 1)}
    values, indices = op.ours("Sort", marker.input(), outputs=2, **settings)
    return values, op.cast(indices, marker.output_type(1))


@translates("TopKV2", becomes="`TopK`")
def top_k(op: Builder, marker: Marker) -> Outputs:
    count = op.cast(marker.input(1), INT64)
    values, indices = op.ours("TopK", marker.input(), count, outputs=2, sorted=marker.attribute("sorted"))
    return values, op.cast(indices, marker.output_type(1))
