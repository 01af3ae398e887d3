"""The operators on PyTorch tensors, and the export of models that use them or PyTorch's own ops for the same jobs."""

from onnx_ops.frameworks.extras import require as _require

_require("torch")

from onnx_ops.torch.batching import register_rules as _register_batching_rules  # noqa: E402
from onnx_ops.torch.exporting import export  # noqa: E402
from onnx_ops.torch.functions import (  # noqa: E402
    fingerprint,
    hash_bucket,
    hash_code,
    index_of,
    invert_permutation,
    is_in,
    is_in_row,
    list_diff,
    multi_unique,
    search_sorted,
    segment_reduce,
    sort,
    top_k,
    unique,
)
from onnx_ops.torch.translations import translation_table  # noqa: E402

__all__ = [
    "export",
    "fingerprint",
    "hash_bucket",
    "hash_code",
    "index_of",
    "invert_permutation",
    "is_in",
    "is_in_row",
    "list_diff",
    "multi_unique",
    "search_sorted",
    "segment_reduce",
    "sort",
    "top_k",
    "translation_table",
    "unique",
]

_register_batching_rules()
