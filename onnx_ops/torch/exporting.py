"""Export through PyTorch's dynamo exporter."""

import io
import os
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import onnx_ir as ir
import torch
from onnx_ir.passes.common import InlinePass, NameFixPass
from torch.onnx.verification import verify_onnx_program

from onnx_ops.domain import DOMAIN, OPSET_VERSION
from onnx_ops.frameworks.loadable import has_foreign_nodes, refuse_unloadable
from onnx_ops.frameworks.steps import STEPS
from onnx_ops.graph.editing.substitution import drop_unread_outputs
from onnx_ops.graph.editing.walking import nodes_of
from onnx_ops.graph.older_opsets import convert_down
from onnx_ops.graph.repairs import repair, settle_checks
from onnx_ops.graph.rules import apply_rules
from onnx_ops.graph.rules.sweeping import sweep
from onnx_ops.runtime.sessions import create_session
from onnx_ops.torch import repairs
from onnx_ops.torch.checking import check_guards
from onnx_ops.torch.simplifying import simplify, tidy
from onnx_ops.torch.stock_exporter import Limits, run_exporter
from onnx_ops.torch.translations.registry import OPSET
from onnx_ops.version import record_version

# From these differences on, PyTorch's own verification warns.
_ABSOLUTE_DIFFERENCE, _RELATIVE_DIFFERENCE = 5e-3, 0.1


def _verify(program: torch.onnx.ONNXProgram) -> None:
    """Warn if the export differs from PyTorch, or can't be run.

    PyTorch's own verification would start a session without our library, and say nothing of its failure.
    """
    try:
        faults = [
            f"output {each.name!r} differs from PyTorch's by up to {each.max_abs_diff:g}"
            for each in verify_onnx_program(program)
            if each.max_abs_diff >= _ABSOLUTE_DIFFERENCE or each.max_rel_diff >= _RELATIVE_DIFFERENCE
        ]
    except Exception as error:  # As in PyTorch, the export stands: it may be meant for another provider.
        faults = [f"it could not be run: {error}"]
    program.release()
    for fault in faults:
        warnings.warn(f"The exported model failed verification: {fault}", stacklevel=3)


def _finish(model: ir.Model, limits: Limits, opset: int | None, optimize: bool) -> None:
    InlinePass()(model)
    NameFixPass()(model)
    if optimize:
        simplify(model)
    settle_checks(model)
    apply_rules(model)
    check_guards(model, limits.guards, limits.inputs)
    left = sweep(model, repairs.RULES)[1] + repair(model)
    if opset is not None and opset < OPSET:
        left += convert_down(model, opset)
    if left:
        raise ValueError(f"cannot export the model exactly: {'; '.join(map(str, left))}")
    if optimize:
        tidy(model)
    for node in nodes_of(model.graph):
        if node.domain == DOMAIN:
            drop_unread_outputs(node)
            model.opset_imports[DOMAIN] = OPSET_VERSION
    if not has_foreign_nodes(model):
        refuse_unloadable(model)
    record_version(model.metadata_props)


def export(
    model: Any,
    args: tuple[Any, ...] = (),
    f: str | os.PathLike[str] | io.BytesIO | None = None,
    *,
    custom_translation_table: Mapping[Any, Any] | None = None,
    opset_version: int | None = None,
    optimize: bool = True,
    verify: bool = False,
    **options: Any,
) -> torch.onnx.ONNXProgram:
    """Export a model as `torch.onnx.export` does, but with our nodes.

    The exported model gives PyTorch's results, and fails the run where PyTorch fails.

    Parameters
    ----------
    model : torch.nn.Module or torch.export.ExportedProgram
        The model. Call its `eval` first.
    args : tuple
        Example inputs. An ExportedProgram needs none.
    f : path or io.BytesIO, optional
        Where to save the model. A path gets the weights in a second file beside it, unless `external_data=False`.
    custom_translation_table : dict, optional
        Translations of your own, which take precedence over ours.
    opset_version : int, optional
        The version of the standard ops, 13 or later. The default is the stock exporter's.
    optimize : bool, default True
        Whether to also fold constants and simplify the standard nodes. Our nodes are made either way.
    verify : bool, default False
        Whether to compare the export with PyTorch on the examples, and warn of a difference.
    **options
        The other arguments of `torch.onnx.export`, such as `kwargs`, `input_names` and `output_names`. Without
        `dynamic_shapes`, the model takes only the examples' shapes.

    Returns
    -------
    program : torch.onnx.ONNXProgram
        It can be called or saved, and its `model_proto` suits `create_session`.

    Raises
    ------
    ValueError
        The model would not be exact, or would not load in ONNX Runtime.
    torch.onnx.OnnxExporterError
        The model can't be traced, or an op has no translation.

    Examples
    --------
    >>> class Order(torch.nn.Module):
    ...     def forward(self, x):
    ...         return x.argsort()
    >>> example = (torch.tensor([7, 9, 2]),)
    >>> program = onnx_ops.torch.export(Order().eval(), example, dynamic_shapes=[{0: "N"}], verbose=False)
    >>> onnx_ops.create_session(program.model_proto).run(None, {"x": [5, 3]})[0].tolist()
    [1, 0]
    """
    if not options.setdefault("dynamo", True):
        raise ValueError("onnx_ops.torch.export needs the dynamo exporter; use onnx_ops.optimize on other exports")
    translated_at = opset_version and max(opset_version, OPSET)
    STEPS.debug("tracing and translating")
    program, limits = run_exporter(model, args, custom_translation_table or {}, opset_version=translated_at, **options)
    STEPS.debug("optimizing")
    _finish(program.model, limits, opset_version, optimize)
    # Calling the program starts an InferenceSession, which needs our library.
    start = partial(program.initialize_inference_session, initializer=create_session)
    program.initialize_inference_session = start  # type: ignore[method-assign]
    if verify:
        _verify(program)
    if isinstance(f, io.BytesIO):
        f.write(program.model_proto.SerializeToString())
    elif f is not None:
        program.save(
            f,
            include_initializers=options.get("export_params", True),
            keep_initializers_as_inputs=options.get("keep_initializers_as_inputs", False),
            external_data=options.get("external_data", True),
        )
    return program
