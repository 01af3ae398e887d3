"""The folders of onnx_ops/graph/ import one way: editing < analysis < building < the rewrites."""

import ast
from importlib.util import resolve_name

import pytest

from tests.support import ROOT

LAYERS = ["editing", "analysis", "building"]  # Everything else in graph/ is above these.


def imported_names(source, package):
    """Yield the full name of all that the source imports, also in functions and for type checking."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{each.name}" for each in node.names)


def upward_imports(source, layer):
    allowed = tuple(f"onnx_ops.graph.{each}." for each in LAYERS[: LAYERS.index(layer) + 1])
    names = (f"{name}." for name in imported_names(source, f"onnx_ops.graph.{layer}"))
    return [name for name in names if name.startswith("onnx_ops.graph.") and not name.startswith(allowed)]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_nothing_above_it(layer):
    paths = sorted((ROOT / "onnx_ops" / "graph" / layer).glob("*.py"))
    assert paths
    assert [(path.name, name) for path in paths for name in upward_imports(path.read_text(), layer)] == []


@pytest.mark.parametrize(
    "source",
    [
        "from onnx_ops.graph.building.tape import Tape",
        "from onnx_ops.graph import rules",
        "from onnx_ops import graph",
        "import onnx_ops.graph.lowering.keys",
        "def late(): from ..building import builder",
    ],
)
def test_an_upward_import_is_found(source):
    assert upward_imports(source, "analysis")
