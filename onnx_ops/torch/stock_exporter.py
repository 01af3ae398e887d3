"""Runs PyTorch's dynamo exporter with our translations, and keeps the conditions under which its trace holds.

The exporter has no public hook around tracing or translating, so some functions that it calls are patched meanwhile.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from unittest.mock import patch

import onnx_ir as ir
import torch
from onnx_ir.passes.common import OutputFixPass
from torch._subclasses import fake_impls
from torch.export import ExportedProgram, ShapesCollection
from torch.export.graph_signature import ConstantArgument, InputKind, InputSpec
from torch.onnx._internal.exporter import _core, _fx_passes
from torch.utils._pytree import tree_map_only

from onnx_ops.torch.assertions import asserted, check_assertions, keep_assertions, translate_assertion
from onnx_ops.torch.batching import batched_isin
from onnx_ops.torch.branches import Branch
from onnx_ops.torch.checking import separate_unchecked_lengths
from onnx_ops.torch.guards import Guard, Length, guards_of, input_lengths
from onnx_ops.torch.tracing import trace_with_branches
from onnx_ops.torch.translations.attention import ATTENTION_OPSET, ATTENTION_TRANSLATIONS
from onnx_ops.torch.translations.lengths import LENGTH_TRANSLATIONS, declare_float64
from onnx_ops.torch.translations.registry import OPSET, TRANSLATIONS, for_exporter


@dataclass
class Limits:
    """The guards that are yet to be checked, and the input of the model that has each length."""

    guards: list[Guard] = field(default_factory=list)
    inputs: dict[Length, ir.Value] = field(default_factory=dict)


def _is_fed(spec: InputSpec) -> bool:
    return spec.kind is InputKind.USER_INPUT and not isinstance(spec.arg, ConstantArgument)


def _own_copy(example: torch.Tensor) -> torch.Tensor:
    """Copy an example input. The tracer would merge a tensor that is passed twice, or that the model also holds."""
    copy = example.detach().clone().requires_grad_(example.requires_grad)
    vars(copy).update(vars(example))  # Such as the marks on its dynamic axes.
    return copy


def _shapes_of_unique(
    stock: Callable[..., Any], mode: Any, op: Any, x: torch.Tensor, dim: int | None, *others: Any, **named: Any
) -> Any:
    """Call the tracer's shape function with -1 resolved, for which it gives `unique_consecutive` too many axes."""
    return stock(mode, op, x, x.ndim - 1 if dim == -1 else dim, *others, **named)


def _name_promoted_outputs(program: ExportedProgram) -> None:
    """Point each output's spec at the node that now gives it.

    The exporter may cast a result back after promoting its op, and would then return the result from before that cast.
    """
    for spec, node in zip(program.graph_signature.output_specs, program.graph.output_node().args[0], strict=True):
        if isinstance(node, torch.fx.Node):
            spec.arg.name = node.name


def run_exporter(
    model: Any, args: tuple[Any, ...], table: Mapping[Any, Any], **options: Any
) -> tuple[torch.onnx.ONNXProgram, Limits]:
    """Export without optimising, and return the program and its guards. `table` has the caller's own translations."""
    attention = ATTENTION_TRANSLATIONS if (options["opset_version"] or 0) < ATTENTION_OPSET else {}
    ours = for_exporter({**TRANSLATIONS, **LENGTH_TRANSLATIONS, **attention, asserted: translate_assertion})
    remove_assertions, translate = _fx_passes.remove_assertion_nodes, _core._exported_program_to_onnx_program
    trace, limits = torch.export.export, Limits()
    branches: Sequence[Branch] | None = None  # They stay unknown if the model is a program already.

    def trace_and_record(module: Any, args: Any, kwargs: Any, dynamic_shapes: Any, **named: Any) -> ExportedProgram:
        nonlocal branches
        if isinstance(dynamic_shapes, ShapesCollection):  # It knows the examples by their identity.
            dynamic_shapes = dynamic_shapes.dynamic_shapes(module, args, kwargs)
        args, kwargs = tree_map_only(torch.Tensor, _own_copy, (args, kwargs))
        # The kernels that an earlier export has cached would fix the length of a sequence.
        for recurrent in (torch.ops.aten.lstm.input, torch.ops.aten.gru.input):
            recurrent._dispatch_cache.clear()
        traced, branches = trace_with_branches(
            partial(trace, module, args, kwargs, dynamic_shapes=dynamic_shapes, **named)
        )
        return traced

    def translate_with_checks(traced: ExportedProgram, **settings: Any) -> Any:
        limits.guards = guards_of(traced, branches)
        for module in traced.graph_module.modules():
            keep_assertions(module.graph)
            declare_float64(module.graph)
        remove_assertions(traced.graph_module)
        _name_promoted_outputs(traced)
        result = translate(traced, **settings)
        # A stock translation that returns an input as it is gets that input renamed.
        names = (each.arg.name for each in traced.graph_signature.input_specs if _is_fed(each))
        by_name = dict(zip(names, result.model.graph.inputs, strict=True))
        limits.inputs = {length: by_name[length.input_name] for length in input_lengths(traced)}
        separate_unchecked_lengths(result.model, limits.guards, limits.inputs)
        check_assertions(result.model)
        OutputFixPass()(result.model)  # An input that is also an output must get both of its names.
        result.model.opset_imports.setdefault("", OPSET)  # The pass may have added the only standard node.
        return result

    with (
        batched_isin(),
        patch.object(fake_impls, "_unique", partial(_shapes_of_unique, fake_impls._unique)),
        patch.object(torch.export, "export", trace_and_record),
        patch.object(_fx_passes, "remove_assertion_nodes", lambda module: module),
        patch.object(_core, "_exported_program_to_onnx_program", translate_with_checks),
    ):
        program = torch.onnx.export(model, args, custom_translation_table=ours | dict(table), optimize=False, **options)
    assert program is not None
    return program, limits
