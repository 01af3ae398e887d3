"""The checked build stops at a broken invariant. tests/stress/test_sanitizers.py shows that the kernels break none."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support import ROOT, assert_succeeded

pytestmark = pytest.mark.builds

KERNELS = ROOT / "cython_kernels"


@pytest.fixture(scope="module")
def misuse(tmp_path_factory):
    """misuse.pyx, compiled as CMakeLists.txt compiles the checked library."""
    program = tmp_path_factory.mktemp("misuse") / "misuse"
    source = program.with_suffix(".c")
    directives = "language_level=3,cdivision=True,wraparound=False,initializedcheck=False"
    translate = [sys.executable, "-m", "cython", "-I", KERNELS, "-X", directives, "--module-name", "misuse"]
    subprocess.run([*translate, Path(__file__).with_name("misuse.pyx"), "-o", source], check=True)
    includes = ["-I", KERNELS, "-isystem", sysconfig.get_path("include"), "-include", "core/base/no_module.h"]
    subprocess.run(
        [
            "cc",
            "-O1",
            "-fsanitize=address",
            "--param=asan-globals=0",
            "-DONNX_OPS_CHECKED",
            *includes,
            source,
            "-o",
            program,
        ],
        check=True,
    )
    return lambda *arguments: subprocess.run(
        [program, *map(str, arguments)], capture_output=True, text=True, timeout=60
    )


@pytest.mark.parametrize(
    ("structure", "allowed", "too_much", "statement"),
    [
        ("hash_set", 16, 17, "a hash set has an empty slot"),
        ("position_table", 10, 11, "a position table has an empty slot"),
        ("partitions", 8, 9, "a chunk's offsets ascend from 0"),
        ("view", 4, 5, "a view lies within its buffer"),
        ("index", 1, 2, "an index lies within its view"),
    ],
)
def test_a_broken_invariant_stops_the_program(misuse, structure, allowed, too_much, statement):
    assert_succeeded(misuse(structure, allowed))
    broken = misuse(structure, too_much)
    assert broken.returncode != 0
    assert f"onnx-ops: broken invariant: {statement}" in broken.stderr
