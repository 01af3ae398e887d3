"""The nodes that PyTorch's ops become in an export, where the stock translation is slow, wrong or missing."""

from collections.abc import Callable
from typing import Any

from onnx_ops.torch.translations import (  # noqa: F401
    arithmetic,
    creation,
    indexing,
    pooling,
    ranking,
    reductions,
    sampling,
    scattering,
    sets,
    shapes,
    special_functions,
)
from onnx_ops.torch.translations.registry import TRANSLATIONS, for_exporter


def translation_table() -> dict[Any, Callable[..., Any]]:
    """Return our translations of single ops, for calling `torch.onnx.export` yourself.

    Prefer `export`, which also checks lengths, works around faults in ONNX Runtime, and replaces groups of ops.

    Returns
    -------
    table : dict
        A new one, to pass as `custom_translation_table`.

    Examples
    --------
    >>> class Order(torch.nn.Module):
    ...     def forward(self, x):
    ...         return x.argsort()
    >>> table, example = onnx_ops.torch.translation_table(), (torch.tensor([7, 9, 2]),)
    >>> program = torch.onnx.export(Order().eval(), example, custom_translation_table=table, verbose=False)
    >>> [node.op_type for node in program.model.graph]
    ['Sort']
    """
    return for_exporter(TRANSLATIONS)
