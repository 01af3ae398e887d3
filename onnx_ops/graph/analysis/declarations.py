"""Compares the shapes that a model declares with those that are inferred."""

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import Doubt, facts_of
from onnx_ops.graph.analysis.symbolic_int import SymbolicInt


class Declarations:
    """Remembers what the model's dimension names stand for: each is the first length that it is declared on."""

    def __init__(self) -> None:
        self._named: dict[str, SymbolicInt] = {}

    def doubt_in(self, declared: ir.Shape | None, value: ir.Value) -> Doubt:
        """Return what the declared shape claims beyond the value's inferred shape and facts."""
        if declared is None:
            return Doubt.NONE
        if value.shape is None or len(value.shape) != len(declared):
            return Doubt.SHAPE
        doubt = Doubt.NONE
        for stated, inferred, length in zip(declared, value.shape, facts_of(value).lengths, strict=True):
            if isinstance(stated, int):
                if stated >= 0 and stated != inferred:
                    return Doubt.SHAPE
            elif stated.value and self._named.setdefault(stated.value, length) != length:
                doubt = Doubt.NAMES
        return doubt
