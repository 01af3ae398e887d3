"""Runs a model's original in TensorFlow, for `onnx-ops convert --verify`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from onnx_ops.arrays.operands import Array
from onnx_ops.tensorflow.loading.freezing import ports_of_signature
from onnx_ops.tensorflow.loading.frozen import Frozen
from onnx_ops.tensorflow.loading.graph_defs import inlined
from onnx_ops.tensorflow.loading.parsers import start_after_parsers
from onnx_ops.tensorflow.loading.signatures import Signature
from onnx_ops.tensorflow.loading.tables import start_with_tables

Run = Callable[[], list[Array]]


def as_array(result: Any) -> Array:
    """Return TensorFlow's result as ONNX Runtime would, with text in place of bytes."""
    array = np.asarray(result, object if isinstance(result, bytes) else None)
    return np.vectorize(bytes.decode, otypes=[object])(array) if array.dtype == object else array


def _bucketize(*inputs: Any) -> list[Any]:
    """Do what BoostedTreesBucketize did, for which TensorFlow no longer has a kernel."""
    pairs = zip(inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :], strict=True)
    return [tf.reduce_sum(tf.cast(edges[:-1] < tf.reshape(x, [-1, 1]), tf.int32), 1) for x, edges in pairs]


def _with_stand_ins(graph_def: Any) -> Any:
    """Replace each BoostedTreesBucketize by a call of `_bucketize`, in place."""
    for node in graph_def.node:
        if node.op == "BoostedTreesBucketize":
            count = node.attr["num_features"].i
            function = tf.function(_bucketize, autograph=False).get_concrete_function(
                *[tf.TensorSpec(None)] * 2 * count
            )
            graph_def.library.function.append(function.function_def)
            node.op = function.function_def.signature.name
            node.attr.clear()
    return graph_def


def _runner(call: Callable[..., Any], arguments: Sequence[Any]) -> Run:
    def run() -> list[Array]:
        try:
            return [as_array(result) for result in call(*arguments)]
        except tf.errors.OpError as error:
            raise ValueError(f"the original fails on these inputs in TensorFlow: {error.message}") from None

    return run


def _prepared(
    session: Any, ports: Frozen, captures: Mapping[str, Any], parsed_inputs: bool, feeds: Mapping[str, Array]
) -> Run:
    """Add the graph to the session, in which it reads the captured variables and tables. Return a run of it."""
    ports = start_after_parsers(ports) if parsed_inputs else ports
    state = {f"{node.name}:0": captures[node.name] for node in ports.graph_def.node if node.name in captures}
    fed = {tensor: feeds[name] for tensor in ports.inputs if (name := ports.renames.get(tensor, tensor)) in feeds}
    graph_def = _with_stand_ins(ports.graph_def)
    known = {function.signature.name for function in session.graph.as_graph_def().library.function}
    for function in [each for each in graph_def.library.function if each.signature.name in known]:
        graph_def.library.function.remove(function)
    with session.graph.as_default():
        found = tf.import_graph_def(graph_def, state, [*fed, *ports.outputs], name="original")
    return _runner(session.make_callable(found[len(fed) :], found[: len(fed)]), list(fed.values()))


def signature_runner(signature: Signature, parsed_inputs: bool, feeds: Mapping[str, Array]) -> Run:
    """Prepare a run of a SavedModel's signature. The feeds have their names in ONNX."""
    return _prepared(signature.session, ports_of_signature(signature), signature.captures, parsed_inputs, feeds)


def function_runner(concrete: Any, feeds: Sequence[Array]) -> Run:
    """Prepare a run of a concrete function of plain tensors. The feeds are in the order of its arguments."""
    tensors = [tf.constant(feed, port.dtype) for feed, port in zip(feeds, concrete.inputs, strict=False)]
    return _runner(lambda *args: tf.nest.flatten(concrete(*args), expand_composites=True), tensors)


def graph_runner(
    graph_def: Any, inputs: list[str], outputs: list[str], parsed_inputs: bool, feeds: Mapping[str, Array]
) -> Run:
    """Prepare a run of a frozen graph. The feeds have their names in ONNX."""
    ports = Frozen(inlined(graph_def, [*inputs, *outputs]), inputs, outputs, {})
    session, tables = start_with_tables(graph_def, ports.graph_def, {})
    return _prepared(session, ports, tables, parsed_inputs, feeds)
