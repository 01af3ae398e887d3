"""The table of translations. Each is declared once, on its function:

    @translates(aten.relu.default)
    def relu(op: Builder, x: ir.Value) -> ir.Value:

After the builder it takes the op's own arguments, with values for tensors and for lengths that are not fixed.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any, TypeVar

import onnx_ir as ir
from onnxscript import evaluator

from onnx_ops.graph.building.builder import Builder
from onnx_ops.graph.editing.walking import subgraphs_of, values_defined_in

OPSET = 18  # The opset of PyTorch's own translations. The exporter converts the whole model from there.
NO_DTYPE = (None, -1)  # The exporter passes -1 for a `dtype` of None.

Build = Callable[..., Any]
_Function = TypeVar("_Function", bound=Build)

TRANSLATIONS: dict[Any, Build] = {}


def translates(*targets: Any) -> Callable[[_Function], _Function]:
    def declare(build: _Function) -> _Function:
        TRANSLATIONS.update(dict.fromkeys(targets, build))
        return build

    return declare


def _recording(build: Build, numbers: Iterator[int]) -> Callable[..., Any]:
    """Wrap a translation for the exporter, so that its nodes go into the exporter's own list.

    `numbers` makes the names of checks, and of values in subgraphs, unique. ONNX Runtime refuses a name used twice.
    """

    def translation(*positional: Any, **named: Any) -> Any:
        op = Builder(OPSET)
        # Sharing the exporter's list of nodes lets a translation also call a stock one.
        op.nodes = evaluator.default().nodes  # type: ignore[attr-defined]
        result = build(op, *positional, **named)
        for node in op.nodes:
            if node.name:
                node.name = f"{node.name} (check {next(numbers)})"
            for value in (each for graph in subgraphs_of(node) for each in values_defined_in(graph)):
                value.name = f"inner_{next(numbers)}"
        # The exporter renames each result and its node, so neither may have a name that matters.
        made = [value for node in op.nodes if not node.name for value in node.outputs]
        if isinstance(result, ir.Value):
            return result if result in made else op.Identity(result)
        return [each if each in made else op.Identity(each) for each in result]

    translation.__name__ = translation.__qualname__ = build.__name__
    return translation


def for_exporter(translations: Mapping[Any, Build]) -> dict[Any, Callable[..., Any]]:
    numbers = count(1)
    return {target: _recording(build, numbers) for target, build in translations.items()}
