"""Exports a PyTorch module by our exporter and by PyTorch's own two."""

import io
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch

import onnx_ops

Axes = Sequence[int]  # The dynamic axis of each input.

logging.disable(logging.WARNING)  # The exporters remark on absent packages, and on each Loop.
warnings.simplefilter("ignore")


def _dynamic_shapes(example: Sequence[torch.Tensor], axes: Axes) -> torch.export.ShapesCollection:
    shapes = torch.export.ShapesCollection()
    for x, axis in zip(example, axes, strict=True):
        shapes[x] = {axis: torch.export.Dim.DYNAMIC}
    return shapes


def by_onnx_ops(
    module: torch.nn.Module, example: Sequence[torch.Tensor], axes: Axes, path: Path | None = None
) -> onnx.ModelProto:
    shapes = _dynamic_shapes(example, axes)
    return onnx_ops.torch.export(module, tuple(example), path, dynamic_shapes=shapes, verbose=False).model_proto


def by_dynamo(module: torch.nn.Module, example: Sequence[torch.Tensor], axes: Axes) -> onnx.ModelProto:
    program = torch.onnx.export(module, tuple(example), dynamic_shapes=_dynamic_shapes(example, axes), verbose=False)
    assert program is not None
    return program.model_proto


def by_torchscript(module: torch.nn.Module, example: Sequence[torch.Tensor], axes: Axes) -> onnx.ModelProto:
    names, file = [f"input_{index}" for index in range(len(example))], io.BytesIO()
    dynamic = {name: [axis] for name, axis in zip(names, axes, strict=True)}
    torch.onnx.export(module, tuple(example), file, dynamo=False, input_names=names, dynamic_axes=dynamic)  # type: ignore[arg-type]
    return onnx.load_from_string(file.getvalue())
