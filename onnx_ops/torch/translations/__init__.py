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
    """Return our translations, as the `custom_translation_table` for `torch.onnx.export`."""
    return for_exporter(TRANSLATIONS)
