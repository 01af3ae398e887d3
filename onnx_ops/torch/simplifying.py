"""Runs onnxscript's optimiser, without its rules that change results.

The omitted rules take `x + 1e-9` for `x`, split an odd length at the wrong position, drop the sum of a scatter, and
merge bounds in ways that lose a NaN. ONNX Runtime itself removes what adds exactly 0, or multiplies by exactly 1.
"""

import onnx_ir as ir
from onnx_ir.passes import common as passes
from onnxscript import optimizer, rewriter
from onnxscript.rewriter import onnx_fusions
from onnxscript.rewriter.rules import common

_SOUND_RULES = (
    *("no_op_cast", "no_op_expand", "no_op_transpose", "no_op_dynamic_scatter_nd", "dropout_zero", "dropout_inference"),
    *("transpose_transpose", "unsqueeze_unsqueeze", "squeeze_reshape_1d", "reshape_reshape"),
    *("materialize_reshape_shape", "collapse_slice", "collapse_slice2"),
    *("normalize_pad_format_conv", "fuse_pad_into_conv"),
    *("fuse_batchnorm_into_conv", "fuse_batchnorm_into_conv_transpose", "fuse_batchnorm_into_gemm"),
    *(f"remove_optional_bias_from_{layer}" for layer in ("conv", "conv_transpose", "gemm")),
)
_ROUNDS = 2


def tidy(model: ir.Model) -> None:
    """Remove unused nodes, and merge duplicate constants and computations."""
    ir.passes.Sequential(
        passes.RemoveUnusedNodesPass(),
        passes.RemoveUnusedOpsetsPass(),
        passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        passes.LiftSubgraphInitializersToMainGraphPass(),
        passes.DeduplicateInitializersPass(),
        passes.CommonSubexpressionEliminationPass(),
        passes.OutputFixPass(),
        passes.NameFixPass(),
    )(model)


def simplify(model: ir.Model) -> None:
    rules = [getattr(common, f"{name}_rule") for name in _SOUND_RULES]
    for _ in range(_ROUNDS):
        optimizer.fold_constants(model, onnx_shape_inference=True)
        rewriter.rewrite(model, rules)
    tidy(model)
    onnx_fusions.fuse(model)
