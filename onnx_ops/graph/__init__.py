"""Rewrites of whole models: to our nodes from standard ones, and back."""

from onnx_ops.graph.lowering import lower
from onnx_ops.graph.rules import optimize

__all__ = ["lower", "optimize"]
