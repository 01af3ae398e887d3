"""Runs a saved program in PyTorch, for `onnx-ops convert --verify`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

from onnx_ops.arrays.operands import Array
from onnx_ops.torch.saved_programs import user_inputs
from onnx_ops.torch.tensors import to_array, to_tensor


def _argument(traced: Any, feeds: list[Array]) -> Any:
    """Return the argument for one input. A constant is no input in ONNX, and so takes none of the feeds."""
    if isinstance(traced, torch.Tensor):
        return to_tensor(feeds.pop(0).copy(), traced.device)  # The program may change its input in place.
    return feeds.pop(0).item() if isinstance(traced, torch.SymInt) else traced


def program_runner(program: ExportedProgram, feeds: Sequence[Array]) -> Callable[[], list[Array]]:
    """Prepare a run of the program. The feeds are in the order of the exported model's inputs."""
    waiting = list(feeds)
    args, kwargs = program.call_spec.in_spec.unflatten([_argument(each, waiting) for each in user_inputs(program)])
    module = program.module()

    def run() -> list[Array]:
        try:
            with torch.no_grad():
                results = [each for each in tree_leaves(module(*args, **kwargs)) if each is not None]
        except Exception as error:  # A guard or an op may raise any type.
            raise ValueError(f"the original fails on these inputs in PyTorch: {error}") from None
        return [to_array(each) if isinstance(each, torch.Tensor) else np.asarray(each) for each in results]

    return run
