"""Makes a loop write a TensorArray where TensorFlow does.

tf2onnx ignores the index of a write and the array's size: it stacks what each iteration writes. So a `PlaceRows` node
follows the loop, which moves each row to its index and fills the rest with zeros.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto
from tf2onnx import tf_loader, utils

from onnx_ops.tensorflow.adapter.loops import loops_in
from onnx_ops.tensorflow.adapter.markers import mark_failure


def _source(graph: Any, tensor: str) -> str:
    while (node := graph.get_node_by_output(tensor)) and node.type == "Identity":
        tensor = node.input[0]
    return tensor


def _is_number(graph: Any, tensor: str, number: int) -> bool:
    node = graph.get_node_by_output(_source(graph, tensor))
    return bool(node.is_scalar() and node.get_tensor_value() == number)


def _is_successor(graph: Any, tensor: str, counter: str) -> bool:
    node = graph.get_node_by_output(_source(graph, tensor))
    return node.type in ("Add", "AddV2") and any(
        _source(graph, a) == counter and _is_number(graph, b, 1) for a, b in (node.input, node.input[::-1])
    )


def _is_iteration_counter(loop: Any, body: Any, index: str) -> bool:
    """Return whether `index` is a loop variable that starts at 0 and grows by 1 in each iteration."""
    if (counter := _source(body, index)) not in body.input_names:
        return False
    position = body.input_names.index(counter)
    return _is_number(loop.graph, loop.input[position], 0) and _is_successor(body, body.outputs[position], counter)


def _new(graph: Any, op_type: str, inputs: Sequence[str], dtype: int, shape: Any = None, **attributes: Any) -> Any:
    forms = {"dtypes": [dtype], "shapes": [shape]}
    return graph.make_node(op_type, list(inputs), attributes, skip_conversion=False, **forms)


def _record_indices(loop: Any, position: int, write: Any) -> str:
    """Make the loop record the index of each write in a second TensorArray, and return that array's name."""
    graph, index = loop.graph, write.input[1]
    unknown = graph.make_const(utils.make_name("element_shape"), np.array(-1, np.int32)).output[0]
    size = loop.inputs[position].input[1]
    empty = _new(
        graph, "TensorListReserve", [unknown, size], TensorProto.UNDEFINED, [], element_dtype=TensorProto.INT32
    )
    graph.replace_inputs(loop, [*loop.input[:position], empty.output[0], *loop.input[position:]])
    for name in ("cond", "body"):
        body = tf_loader.find_function(loop.get_attr_str(name))
        body.inputs.insert(position, _new(body, "Placeholder", [], TensorProto.UNDEFINED, []))
    written = _new(body, "TensorListSetItem", [body.input_names[position], index, index], TensorProto.UNDEFINED, [])
    body.outputs.insert(position, _new(body, "Identity", written.output, TensorProto.UNDEFINED, []).output[0])
    loop.output = [*loop.output[:position], indices := utils.make_name(f"{loop.name}/indices"), *loop.output[position:]]
    graph.set_dtype(indices, TensorProto.INT32)
    graph.set_shape(indices, [-1])
    return str(indices)


def _place_rows(graph: Any, rows: str, dtype: int, others: Sequence[str], may_grow: bool) -> None:
    """Insert a PlaceRows node between a loop's stacked rows and their readers."""
    readers = graph.find_output_consumers(rows)
    placed = _new(graph, "PlaceRows", [rows, *others], dtype, may_grow=int(may_grow))
    graph.replace_all_inputs(rows, placed.output[0], ops=readers)
    for reader in readers:
        readers += graph.find_output_consumers(reader.output[0]) if reader.type == "Identity" else []
        if reader.type == "TensorListStack":
            if reader.inputs[1].is_const():  # It is -1 for an unknown rank.
                placed.set_attr("row_shape", json.dumps(reader.inputs[1].get_tensor_value()))
            reader.type = "Identity"
            graph.replace_inputs(reader, reader.input[:1])


def _writes_before(array: Any) -> tuple[Any, list[str]]:
    """Return the node that made a TensorArray, and its writes so far as [index, row, index, row, ...]."""
    writes: list[str] = []
    while array.type == "TensorListSetItem":
        array, writes = array.inputs[0], [*array.input[1:], *writes]
    return array, writes


def place_list_writes(graph: Any) -> None:
    """Add a PlaceRows for each TensorArray that a TensorFlow 2 loop writes. Call it before any graph is converted."""
    for loop in loops_in(graph):
        body = tf_loader.find_function(loop.get_attr_str("body"))
        for position, (array, earlier) in reversed(list(enumerate(map(_writes_before, loop.inputs)))):
            write = body.get_node_by_output(_source(body, body.outputs[position]))
            if array.type != "TensorListReserve" or write.type != "TensorListSetItem":
                continue
            if body.find_output_consumers(body.input_names[position]) != [write]:
                mark_failure(loop, loop.type, "each round must write its TensorArray once, and not read it")
                break
            rows, dtype = loop.output[position], array.get_attr_value("element_dtype")
            graph.replace_input(loop, loop.input[position], array.output[0], position)
            if dtype != TensorProto.UNDEFINED and graph.find_output_consumers(rows):
                is_in_order = not earlier and _is_iteration_counter(loop, body, write.input[1])
                indices = [] if is_in_order else [_record_indices(loop, position, write)]
                may_grow = write.get_attr_value("resize_if_index_out_of_bounds", False)
                _place_rows(graph, rows, dtype, [array.input[1], *indices, *earlier], may_grow)
            if earlier:
                graph.delete_unused_nodes(graph.outputs)


def _is_v1_iteration_counter(graph: Any, index: str) -> bool:
    """Return whether a tensor in a TensorFlow 1 loop starts at 0 and grows by 1 in each iteration."""
    switch = graph.get_node_by_output(counter := _source(graph, index))
    if switch.type != "Switch" or (merge := switch.inputs[0]).type != "Merge":
        return False
    sources = {node.type: node.input[0] for node in merge.inputs}
    is_a_variable = sources.keys() == {"Enter", "NextIteration"}
    return (
        is_a_variable
        and _is_number(graph, sources["Enter"], 0)
        and _is_successor(graph, sources["NextIteration"], counter)
    )


def place_array_writes(graph: Any, _nodes: Any) -> Any:
    """Add a PlaceRows for each TensorArray that a TensorFlow 1 loop writes.

    This rewriter must run after tf2onnx's rewriters of recurrent networks, and before its rewriter of general loops.
    """
    for gather in [node for node in graph.get_nodes() if node.type == "TensorArrayGatherV3"]:
        array, rows = gather.inputs[0], gather.output[0]
        if array.type != "TensorArrayV3" or not graph.find_output_consumers(rows):
            continue
        entries = [node for node in graph.find_output_consumers(array.output[0]) if node.type == "Enter"]
        readers = [node for entry in entries for node in graph.find_output_consumers(entry.output[0])]
        _place_rows(graph, rows, graph.get_dtype(rows), array.input[:1], may_grow=True)
        for write in readers:
            if write.type == "TensorArrayWriteV3" and not _is_v1_iteration_counter(graph, write.input[1]):
                [placed] = graph.find_output_consumers(rows)
                mark_failure(placed, write.type, "a loop of TensorFlow 1 must write its array in order, from 0")
    return graph.get_nodes()
