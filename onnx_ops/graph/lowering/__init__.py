"""Expresses our nodes in standard ops, for runtimes that can't load a library.

`lower` (replacing.py) replaces the nodes. `with_fallback` (fallback.py) keeps them, and adds functions beside them.
"""

from onnx_ops.graph.lowering import distinct, hashing, lookups, ordering, segments  # noqa: F401 (they fill LOWERINGS)
from onnx_ops.graph.lowering.fallback import keeping_fallbacks, with_fallback
from onnx_ops.graph.lowering.replacing import lower

__all__ = ["keeping_fallbacks", "lower", "with_fallback"]
