"""tf2onnx's optimizers, without the parts that change a result."""

from typing import Any
from unittest import mock

from tf2onnx import optimizer
from tf2onnx.optimizer import back_to_back_optimizer

from onnx_ops.tensorflow.adapter.tensors import is_reference


class _Transposes(optimizer.TransposeOptimizer):
    """tf2onnx's transpose optimizer, without two unsafe steps.

    It turns no Transpose into a Reshape, which would misread a length of 0. It leaves the fusion of a Conv with an Add
    or a Mul to the runtime, since tf2onnx's fusion changes weights that other nodes may share.
    """

    def _add_handler(self, transpose: Any, node: Any) -> Any:
        return self._handle_node_having_branches(transpose, node)

    def _mul_handler(self, transpose: Any, node: Any) -> Any:
        handler = self._add_handler if transpose.inputs[0].type == "Conv" else super()._mul_handler
        return handler(transpose, node)

    def post_optimize_action(self) -> None:
        pass


class _Duplicates(optimizer.MergeDuplicatedNodesOptimizer):
    """Merges duplicate nodes, except random ones, which differ, and weights, which take quadratic time to compare."""

    def _group_nodes_by_type_inputs(self, graph: Any) -> dict[Any, list[Any]]:
        groups = super()._group_nodes_by_type_inputs(graph).items()
        return {key: kept for key, nodes in groups if (kept := list(filter(_may_be_merged, nodes)))}


def _may_be_merged(node: Any) -> bool:
    is_random = "Random" in node.type or node.type == "Multinomial" or node.get_body_graphs()
    return not is_random and not (node.is_const() and is_reference(node.get_attr("value").t))


# This omits the optimizers for reshapes and for Einsum, which fail on empty input. It also omits the one that turns a
# mean or a maximum into a global pool: the pool has no kernel for float64, and loses a NaN.
_OPTIMIZERS = {
    "optimize_transpose": _Transposes,
    "remove_redundant_upsample": optimizer.UpsampleOptimizer,
    "fold_constants": optimizer.ConstFoldOptimizer,
    "const_dequantize_optimizer": optimizer.ConstDequantizeOptimizer,
    "loop_optimizer": optimizer.LoopOptimizer,
    "merge_duplication": _Duplicates,
    "q_dq_optimizer": optimizer.QDQOptimizer,
    "remove_identity": optimizer.IdentityOptimizer,
    "remove_back_to_back": optimizer.BackToBackOptimizer,
}


def run_optimizers(graph: Any) -> Any:
    # The pass over pairs of nodes would drop a cast to a narrower type that another cast follows.
    pairs = {op_types: step for op_types, step in back_to_back_optimizer._func_map.items() if op_types != ("Cast",)}
    with mock.patch.dict(back_to_back_optimizer._func_map, pairs, clear=True):
        return optimizer.optimize_graph(graph, optimizers=_OPTIMIZERS)
