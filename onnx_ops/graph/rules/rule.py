"""The interface of a rewrite rule, and the records of what the rules did."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import onnx_ir as ir

from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.editing.walking import describe

Outputs = Sequence[ir.Value | None]


@dataclass(frozen=True)
class Rule:
    """`rewrite(op, node)` is tried on each node whose type is in `roots`, as `domain.type` if not standard.

    It returns a value for each of the node's outputs, or None if the node is unrelated to the rule. For a
    near miss it raises UnprovenError, whose reason is reported.
    """

    makes: str  # What the report says that the node was replaced by. If empty, it names the new nodes of ours.
    roots: tuple[str, ...]
    rewrite: Callable[[Builder, ir.Node], Outputs | None]
    is_last_resort: bool = False  # Tried after all the others, which may make its node unnecessary.
    needs: tuple[str, ...] = ()  # A model that has none of these ops is not searched for the rule's sake.
    fault: str = ""  # For a repair: the wrong result that ONNX Runtime gives, if a verdict should name it.
    change: str = ""  # How the result changes, if that is the rule's purpose.
    remark: Callable[[ir.Node], str] = lambda _: ""  # What else the report must say of a replaced node.


MAY_ROUND = "may differ by rounding"


def remark_on_rounding(_: ir.Node) -> str:
    return f"floats are added in another order, so the result {MAY_ROUND}"


@dataclass(frozen=True)
class Replacement:
    """A node that a rule replaced, and the op of ours that it made."""

    op_type: str
    node_name: str
    made: str
    change: str
    remark: str
    node: ir.Node

    @property
    def outcome(self) -> str:
        change = self.change and f", which changes the result: {self.change}"
        remark = self.remark and f": {self.remark}"
        return f" by {self.made}{change}{remark}"

    def __str__(self) -> str:
        return f"replaced {describe(self.op_type, self.node_name)}{self.outcome}"


@dataclass(frozen=True)
class NearMiss:
    """A node that a rule left, and why."""

    op_type: str
    node_name: str
    reason: str
    node: ir.Node

    def __str__(self) -> str:
        return f"left {describe(self.op_type, self.node_name)}: {self.reason}"
