"""The table of translations. Each is declared once, on its function:

    @translates("Erfc", when=..., opset=9, becomes="a polynomial")
    def erfc(op: Builder, marker: Marker) -> Outputs:

The function returns a value for each output, or raises UnprovenError with the reason for a form that it can't translate
exactly. The default opset, the refusals and docs/tensorflow-ops.md all follow from the table.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

import onnx_ir as ir

from onnx_ops.graph.analysis.facts import UnprovenError
from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.rules.rule import Outputs
from onnx_ops.tensorflow.adapter.markers import Marker
from onnx_ops.tensorflow.adapter.stages import Stage

OLDEST_OPSET = 7  # The oldest that ONNX Runtime loads.

Build = Callable[[Builder, Marker], Outputs]
Amend = Callable[[Any], None]
_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Condition:
    """Selects some nodes of an op. `words` describes them for the docs, and `holds` tests a tf2onnx node."""

    words: str
    holds: Callable[[Any], object]


ALWAYS = Condition("", lambda _: True)


@dataclass(frozen=True)
class Translation:
    """A row of the table. A node gets the first row whose condition holds.

    If there is none, or the row has no `build`, the node is left to tf2onnx.
    """

    ops: tuple[str, ...]
    when: Condition
    becomes: str
    build: Build | None = None
    amend: Amend | None = None  # Changes tf2onnx's graph first.
    stage: Stage = Stage.AFTER_REWRITERS
    opset: int = OLDEST_OPSET


TRANSLATIONS: list[Translation] = []


def translates(
    *ops: str,
    when: Condition = ALWAYS,
    stage: Stage = Stage.AFTER_REWRITERS,
    opset: int = OLDEST_OPSET,
    becomes: str = "standard ops",
    amend: Amend | None = None,
) -> Callable[[_Function], _Function]:
    """Register a translation. `opset` is the least that any form needs; the builder refuses one that needs more."""

    def declare(build: _Function) -> _Function:
        TRANSLATIONS.append(Translation(ops, when, becomes, build, amend, stage, opset))
        return build

    return declare


def amends(*ops: str, when: Condition = ALWAYS, becomes: str) -> Callable[[_Function], _Function]:
    """Register a function that changes a tf2onnx node, so that tf2onnx's own handler converts it correctly."""

    def declare(amend: _Function) -> _Function:
        TRANSLATIONS.append(Translation(ops, when, becomes, amend=amend))
        return amend

    return declare


def refuse(*ops: str, when: Condition = ALWAYS, reason: str) -> None:
    """Refuse nodes that tf2onnx would convert wrongly, and that we have no translation of."""

    def build(_op: Builder, _marker: Marker) -> NoReturn:
        raise UnprovenError(reason)

    TRANSLATIONS.append(Translation(ops, when, f"refused: {reason}", build))


def type_of(node: Any, index: int = 0) -> ir.DataType:
    """Return the element type of an input of a tf2onnx node."""
    return ir.DataType(node.graph.get_dtype(node.input[index]) or 0)


def value_of(node: Any) -> Any:
    """Return the array of a tf2onnx node if it is a constant, or else None."""
    return node.get_tensor_value(as_list=False) if node.is_const() else None


def of_types(words: str, *dtypes: ir.DataType) -> Condition:
    return Condition(f"of {words}", lambda node: type_of(node) in dtypes)


OF_STRINGS = of_types("strings", ir.DataType.STRING)
OF_INTEGERS = Condition("of integers", lambda node: type_of(node).is_integer())
NOT_OF_FLOAT32 = Condition("not of float32", lambda node: type_of(node) != ir.DataType.FLOAT)
