"""The rules that the kernels' sources keep."""

import re
import subprocess

import pytest

from cython_kernels.generate import generated_files
from tests.builds import build_library
from tests.support import ROOT

KERNELS = ROOT / "cython_kernels"
# Each may import from itself and from those before it.
LAYERS = [
    "generated",
    "contract",
    *(f"core/{name}" for name in ("base", "passes", "tables", "methods", "sorting", "methods/unique")),
    *(f"core/{name}" for name in ("sets", "groups", "lookups", "segments")),
    "ops",
    "generated/kernel_list",
    "dispatch",
    "ort",
    "arrays",
]


def test_the_generated_files_are_current():
    for path, text in generated_files().items():
        assert path.read_text() == text, "run: python -m cython_kernels.generate"


def layer_of(module):
    return max(number for number, layer in enumerate(LAYERS) if module.startswith(layer))


def test_no_module_imports_from_a_later_layer():
    imports = [
        (path.relative_to(KERNELS).as_posix(), imported.replace(".", "/"))
        for path in KERNELS.rglob("*.pxd")
        for imported in re.findall(r"^from (?!libc|cpython)(\S+) cimport", path.read_text(), re.MULTILINE)
    ]
    assert len(imports) > 100
    assert [(module, imported) for module, imported in imports if layer_of(imported) > layer_of(module)] == []


@pytest.fixture(scope="module")
def release_library():
    return build_library("baseline", "ONNX_OPS_BASELINE_ONLY=ON")


@pytest.mark.builds
def test_no_lookup_loop_calls_out_for_a_memoryview(release_library):
    """GCC stops inlining when a unit has grown by some share, and such a loop then takes eight times as long."""
    symbols = subprocess.check_output(["nm", release_library], text=True)
    assert "key_index" in symbols
    assert not re.findall(r"\w*views_view\w*", symbols)


@pytest.mark.builds
def test_a_release_build_checks_no_invariant(release_library):
    sources = "".join(path.read_text() for path in KERNELS.rglob("*.pxd"))
    statements = re.findall(r'\binvariant\([^"]*"(.*)"', sources)
    assert "a hash set has an empty slot" in statements
    code = release_library.read_bytes()
    assert [statement for statement in statements if statement.encode() in code] == []
