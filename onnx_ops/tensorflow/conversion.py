"""Converts a frozen graph: tf2onnx first, then our translations, `optimize`'s rules and the repairs."""

import copy
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import onnx_ir as ir
from onnx import ModelProto
from tf2onnx import convert

from onnx_ops.files.writing import write_model
from onnx_ops.frameworks.loadable import has_foreign_nodes, refuse_unloadable
from onnx_ops.frameworks.steps import STEPS
from onnx_ops.graph.editing.walking import nodes_of
from onnx_ops.graph.repairs import repair, settle_checks
from onnx_ops.graph.rules import apply_rules
from onnx_ops.tensorflow import acceptance
from onnx_ops.tensorflow.adapter.stages import Settings, run_tf2onnx
from onnx_ops.tensorflow.loading.frozen import Frozen
from onnx_ops.tensorflow.translations import DEFAULT_OPSET, mark_translated, translate_markers
from onnx_ops.version import record_version


def _convert(frozen: Frozen, settings: Settings) -> ModelProto:
    STEPS.debug("translating %d nodes", len(frozen.graph_def.node))
    model = run_tf2onnx(frozen, settings, partial(mark_translated, leaving=settings.handlers))
    is_ours_to_load = not has_foreign_nodes(model)
    acceptance.refuse_unconverted(model, translate_markers(model, frozen.tables))
    acceptance.refuse_other_inputs(model, [frozen.renames.get(tensor, tensor) for tensor in frozen.inputs])
    STEPS.debug("optimizing")
    settle_checks(model)
    apply_rules(model)
    acceptance.refuse_unconverted(model, repair(model))
    for node in nodes_of(model.graph):  # tf2onnx leaves out the domains of `custom_ops`.
        model.opset_imports.setdefault(node.domain, 1)
    if is_ours_to_load:
        refuse_unloadable(model)
    record_version(model.metadata_props)
    return ir.serde.serialize_model(model)


def _advice(frozen: Frozen, settings: Settings) -> str:
    """Return a hint to append to a refusal, if a later opset or known input shapes may get the graph converted."""
    if settings.opset < DEFAULT_OPSET:
        with suppress(ValueError):
            _convert(frozen, replace(settings, opset=DEFAULT_OPSET))
            return f". It converts at opset {DEFAULT_OPSET}"
    if unknown := [name for name in frozen.inputs_of_unknown_rank if name not in settings.shape_override]:
        return f". The inputs {unknown} have an unknown rank: give their shapes, in the signature or in shape_override"
    return ""


def convert_frozen(
    frozen: Frozen,
    *,
    name: str | None = None,
    opset: int | None = None,
    output_path: str | os.PathLike[str] | None = None,
    large_model: bool = False,  # Accepted for tf2onnx's callers, and ignored: any size works without it.
    target: Sequence[str] | None = None,
    extra_opset: Sequence[Any] | None = None,
    shape_override: Mapping[str, Sequence[int]] | None = None,
    inputs_as_nchw: Sequence[str] | None = None,
    outputs_as_nchw: Sequence[str] | None = None,
    custom_ops: Mapping[str, str] | None = None,
    custom_op_handlers: Mapping[str, Any] | None = None,
    custom_rewriter: Sequence[Any] | None = None,
) -> ModelProto:
    handlers = dict(custom_op_handlers or {})
    handlers |= {op: (convert.make_default_custom_op_handler(domain), []) for op, domain in (custom_ops or {}).items()}
    settings = Settings(
        name=name,
        opset=opset or DEFAULT_OPSET,
        target=target,
        extra_opset=extra_opset,
        shape_override=shape_override or {},
        inputs_as_nchw=inputs_as_nchw or (),
        outputs_as_nchw=outputs_as_nchw or (),
        handlers=handlers,
        rewriters=custom_rewriter or (),
    )
    try:
        model = _convert(frozen, settings)
    except ValueError as refusal:
        raise ValueError(f"{refusal}{_advice(frozen, settings)}") from refusal.__cause__
    if output_path:
        write_model(copy.deepcopy(model), Path(output_path))
    return model
