"""Runs tf2onnx's stages on a frozen graph: its rewriters of subgraphs, its handlers of nodes, and its optimizers."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from typing import Any
from unittest import mock

import onnx_ir as ir
import tensorflow as tf
import tf2onnx.graph
from tf2onnx import constants, late_rewriters, rewriter, tf_loader, tfonnx

from onnx_ops.tensorflow.adapter import lists
from onnx_ops.tensorflow.adapter.handlers import convert_nodes, handlers_for
from onnx_ops.tensorflow.adapter.importing import Importer
from onnx_ops.tensorflow.adapter.loops import inner_loops_first, keep_counter_types
from onnx_ops.tensorflow.adapter.markers import declare_known_forms, number_tables
from onnx_ops.tensorflow.adapter.optimizers import run_optimizers
from onnx_ops.tensorflow.adapter.tensors import TensorStore
from onnx_ops.tensorflow.loading.frozen import Frozen
from onnx_ops.tensorflow.loading.shapes import import_with_shapes

# These are tf2onnx's rewriters, in its order. Omitted are those that also match subgraphs of another meaning: the ones
# for a transpose, a flatten, an identity matrix, a thresholded ReLU, dropout and random numbers.
# Also omitted are its folding of constants, which is not needed, and its rewriter of custom recurrent cells, whose
# Scan kills ONNX Runtime's process on an empty batch.
_REWRITERS = (
    rewriter.rewrite_quantize_and_dequantize,
    rewriter.rewrite_fused_ops,
    rewriter.rewrite_conv_dilations,
    rewriter.rewrite_leakyrelu,
    rewriter.rewrite_conv2d_with_pad,
    rewriter.rewriter_lstm_tf2,
    rewriter.rewrite_gru_tf2,
    rewriter.rewrite_single_direction_lstm,
    rewriter.rewrite_bi_direction_lstm,
    rewriter.rewrite_single_direction_gru,
    rewriter.rewrite_bi_direction_gru,
    lists.place_array_writes,
    rewriter.rewrite_generic_loop,
    rewriter.rewrite_cond,
    rewriter.rewrite_biasadd_with_conv2d,
    rewriter.rewrite_layer_normalization,
    rewriter.rewrite_gemm,
    rewriter.rewrite_ragged_variant_shape,
)
_REWRITERS_FOR_TARGETS = {
    constants.TARGET_RS5: tfonnx.rewrite_incomplete_type_support_rs5,
    constants.TARGET_RS6: tfonnx.rewrite_incomplete_type_support_rs6,
    constants.TARGET_CHANNELS_LAST: late_rewriters.rewrite_channels_last,
}

_ONE_AT_A_TIME = threading.Lock()  # tf2onnx keeps a conversion's functions and handlers in its modules.


class Stage(Enum):
    """The point at which a node becomes a marker, which hides it from tf2onnx."""

    BEFORE_REWRITERS = 1
    AFTER_REWRITERS = 2


@dataclass(frozen=True)
class Settings:
    """The arguments that are passed on to tf2onnx."""

    name: str | None
    opset: int
    target: Sequence[str] | None
    extra_opset: Sequence[Any] | None
    shape_override: Mapping[str, Sequence[int]]
    inputs_as_nchw: Sequence[str]
    outputs_as_nchw: Sequence[str]
    handlers: Mapping[str, Any]
    rewriters: Sequence[Any]


def _graphs_within(graph: Any) -> Iterator[Any]:
    yield graph
    for bodies in list(graph.contained_graphs.values()):
        for body in bodies.values():
            yield from _graphs_within(body)


def _rewrite(graph: Any, rewriters: Sequence[Any]) -> None:
    for each in _graphs_within(graph):
        for rewrite in rewriters:
            # A rewriter raises at a form that it doesn't expect. Its nodes are then converted or refused one by one.
            with suppress(Exception):
                each.reset_nodes(rewrite(each, each.get_nodes()))


def _convert(graphs: Sequence[Any], frozen: Frozen, settings: Settings, mark: Callable[[Any, Stage], None]) -> None:
    """Convert the graphs in place. In `graphs`, a branch or a loop's body comes before the graph that calls it."""
    handlers = handlers_for(settings.opset, settings.extra_opset, settings.handlers)
    for graph in graphs:
        graph.set_config(settings.target, settings.opset, settings.extra_opset)
    if settings.inputs_as_nchw:
        tfonnx.transpose_inputs(graphs[-1], [frozen.renames.get(name, name) for name in settings.inputs_as_nchw])
    if settings.outputs_as_nchw:
        tfonnx.transpose_outputs(graphs[-1], [frozen.renames.get(name, name) for name in settings.outputs_as_nchw])
    for graph in graphs:
        mark(graph, Stage.BEFORE_REWRITERS)
        _rewrite(graph, [*_REWRITERS, *settings.rewriters])
        graph.delete_unused_nodes(graph.outputs)
        lists.place_list_writes(graph)
        keep_counter_types(graph)
    for graph in graphs:
        for each in _graphs_within(graph):
            mark(each, Stage.AFTER_REWRITERS)
        convert_nodes(graph, handlers, frozen.tables)
        _rewrite(graph, [late for target, late in _REWRITERS_FOR_TARGETS.items() if graph.is_target(target)])
        graph.update_proto()


def run_tf2onnx(frozen: Frozen, settings: Settings, mark: Callable[[Any, Stage], None]) -> ir.Model:
    """Convert a frozen graph to a model that still has markers.

    `mark` is called on each graph at each stage, to mark the nodes that we translate. Failures become markers too.
    """
    store = TensorStore()
    with _ONE_AT_A_TIME, mock.patch.object(tf2onnx.graph, "numpy_helper", store), tf.device("/cpu:0"):
        try:
            imported = import_with_shapes(frozen.graph_def, settings.shape_override)
            graphs = Importer(frozen, imported, store).graphs
            number_tables(graphs[-1], frozen.tables)
            with inner_loops_first(graphs[-1], imported):
                _convert(graphs, frozen, settings, mark)
            proto = run_optimizers(graphs[-1]).make_model(f"converted from {settings.name or 'TensorFlow'}")
        except MemoryError:
            raise
        except Exception as error:  # tf2onnx's exceptions have no narrower base.
            raise ValueError(f"cannot convert the graph: {type(error).__name__}: {error}") from error
        finally:
            tf_loader.clear_functions()
    declared = {frozen.renames.get(name, name) for name in frozen.inputs}
    constant = {tensor.name for tensor in proto.graph.initializer} - declared  # Before opset 9 they are inputs too.
    for index in reversed([index for index, port in enumerate(proto.graph.input) if port.name in constant]):
        del proto.graph.input[index]
    model = ir.serde.deserialize_model(proto)
    store.resolve(model)
    declare_known_forms(model)
    return model
