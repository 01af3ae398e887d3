"""Rewrites of whole models: to our nodes from standard ones, and back.

The folders are layers, and each imports only those on earlier lines:

editing/                       loads, walks and edits a model
analysis/                      proves facts about its values
building/                      makes new nodes
rules/, lowering/, repairs/    rewrite it: to our nodes, back to standard ones, and around ONNX Runtime's faults

older_opsets.py converts a model to an older opset. Like the repairs, it runs on `sweep`.
optimizing.py is `optimize`: it applies the rules, and survey.py finds what they leave.
"""

from onnx_ops.graph.lowering import lower, with_fallback
from onnx_ops.graph.optimizing import optimize

__all__ = ["lower", "optimize", "with_fallback"]
