"""The library in a C program, against ONNX Runtime's own header and shared library."""

import ctypes
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import parser

import onnx_ops
from tests.support import LIBRARY, ROOT, assert_succeeded, examples_in, model_of, node, random_bits, session_of, tensor

pytestmark = pytest.mark.builds

SOURCES = ROOT / "tests" / "runtime" / "c_host"
RUNTIME = Path(os.environ.get("ONNXRUNTIME_ROOT", ROOT / "build" / "onnxruntime"))
STANDALONE = LIBRARY or onnx_ops.get_standalone_library_path()


def compile_c(*arguments):
    header = next(RUNTIME.glob("include/**/onnxruntime_c_api.h"), None)
    assert header, f"ONNX Runtime's C package is not in {RUNTIME}; `make test-all` fetches it"
    command = ["cc", f"-I{header.parent}", f"-I{RUNTIME}/include/onnxruntime", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_our_abi_is_the_official_one(tmp_path):
    assert_succeeded(compile_c("-fsyntax-only", f"-I{ROOT}/cython_kernels", SOURCES / "abi_check.c"))
    (tmp_path / "ort").mkdir()
    ours = (ROOT / "cython_kernels/ort/abi.h").read_text()
    (tmp_path / "ort/abi.h").write_text(ours.replace("SLOT(274,", "SLOT(273,"))
    assert (
        "slot of KernelContext_ParallelFor"
        in compile_c("-fsyntax-only", f"-I{tmp_path}", SOURCES / "abi_check.c").stderr
    )


def test_the_documented_calls_compile(tmp_path):
    (_, alone), (_, together) = examples_in(ROOT / "docs/deployment.md", "c")
    headers = "".join(f"#include <{name}.h>\n" for name in ("dlfcn", "stdbool", "onnxruntime_c_api"))
    body = f"OrtStatus* status; {alone} {together} return status;"
    (tmp_path / "docs.c").write_text(f"{headers} void* f(const OrtApi* ort, OrtSessionOptions* options) {{ {body} }}")
    assert_succeeded(compile_c("-fsyntax-only", "-Werror", tmp_path / "docs.c"))


def test_the_library_needs_no_python():
    def symbols(kind):
        listing = subprocess.run(["nm", "-Dj", kind, STANDALONE], capture_output=True, text=True, check=True)
        return listing.stdout.split()

    assert "RegisterCustomOps" in symbols("--defined-only")
    assert not [name for name in symbols("--undefined-only") if name.lstrip("_").startswith("Py")]


def test_the_library_stays_loaded_once_it_was_used(tmp_path):
    def is_loaded_after(use):
        path = shutil.copy(STANDALONE, tmp_path / f"{use}.so")
        library = ctypes.CDLL(path)
        if use:
            library.onnx_ops_instruction_set(ctypes.byref(ctypes.c_char_p()))
        ctypes.CDLL(None).dlclose(ctypes.c_void_p(library._handle))
        return str(path) in Path("/proc/self/maps").read_text()

    assert (is_loaded_after(use=False), is_loaded_after(use=True)) == (False, True)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """ONNX_OPS_TEST_HOST names one that is built already."""
    folder = tmp_path_factory.mktemp("host")
    program, path = os.environ.get("ONNX_OPS_TEST_HOST", folder / "host"), folder / "модель.onnx"
    if not Path(program).exists():
        linking = [f"-L{RUNTIME}/lib", f"-Wl,-rpath,{RUNTIME}/lib", "-lonnxruntime", "-ldl"]
        assert_succeeded(compile_c(SOURCES / "host.c", "-o", program, *linking))

    def run(model, *lists, **environment):
        onnx.save(model, path)
        command = [program, STANDALONE, path, *lists]
        process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=300)
        assert_succeeded(process)
        return [line.strip() for line in process.stdout.splitlines()]

    return run


CHAINED = """
chained (int64[N] x) => (int64[?] out) <int64[2] y = {1, 7}, int64[1] flat = {-1}> {
    inverse = ai.onnx.contrib.InvertPermutation(x)
    rest = ai.onnx.contrib.ListDiff(x, y)
    mask = ai.onnx.contrib.IsIn(x, y)
    found = Cast <to = 7> (mask)
    values = ai.onnx.contrib.Unique(found)
    distinct = ai.onnx.contrib.MultiUnique(rest, y)
    checksum = ai.onnx.contrib.HashCode(distinct)
    checksums = Reshape(checksum, flat)
    out = Concat <axis = 0> (inverse, rest, found, values, checksums)
}
"""


def test_a_chain_of_ops_and_an_error(host):
    before, error, after = host(onnx_ops.make_model(parser.parse_graph(CHAINED)), "2,0,1", "0,0", "2,0,1")
    assert before == after == "1 2 0 2 0 0 0 1 0 1 32"
    assert error.endswith("InvertPermutation: not a permutation: x[1] = 0 is repeated")


def test_together_with_onnxruntime_extensions(host):
    """PyPI has that library only as a Python module, so libpython is loaded for its symbols. It never starts."""
    graph = parser.parse_graph("""
        both (int64[N] x) => (int64[?] out) {
            text = Cast <to = 8> (x)
            lengths = ai.onnx.contrib.StringLength(text)
            out = ai.onnx.contrib.Unique(lengths)
        }
    """)
    libpython = Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("INSTSONAME"))
    environment = {"EXTENSIONS": onnx_ops.get_library_path(), "LD_PRELOAD": str(libpython)}
    lines = host(onnx_ops.make_model(graph), "100,5,200", **environment)
    assert lines == ["1 3"]


def starved_cases(rng):
    wide, dense, words = random_bits(rng, np.float64, 600_000), rng.permutation(300_000), random_bits(rng, object, 3000)
    for x in (wide, dense, wide.view(np.float16), words):
        yield "IsIn", [x, x[::-1]], 1, {}
        yield "ListDiff", [x[:900], x], 2, {}
        yield "MultiUnique", [x], 1, {}
        yield from (("Unique", [x], outputs, {"sorted": order}) for outputs in (1, 4) for order in (0, 1))
        yield "IndexOf", [x, x[::-1]], 1, {}
        yield "IsInRow", [x.reshape(6, -1)] * 2, 1, {}
        yield from (("Sort", [each], 2, {"axis": 0}) for each in (x, x[:60_000].reshape(-1, 20)))
    yield from (("SearchSorted", [np.sort(x), x], 1, {}) for x in (wide, wide.reshape(6, -1)))
    yield "Fingerprint", [words.reshape(3, -1)], 1, {}
    yield "HashBucket", [words], 1, {"buckets": 9}
    yield "Unique", [dense.reshape(-1, 2)], 4, {"axis": 0}
    yield "HashCode", [np.tile(wide, 4)], 1, {}
    yield "InvertPermutation", [rng.permutation(2_200_000).astype(np.float64)], 1, {}


def test_a_failure_at_each_allocation_in_turn(rng, host):
    for op, inputs, output_count, attributes in starved_cases(rng):
        constants = {f"in{index}": x for index, x in enumerate(inputs)}
        is_text = inputs[0].dtype == object and op in ("ListDiff", "Unique", "Sort")
        outputs = [f"out{index}" for index in range(max(output_count, 2 * is_text))]
        nodes = [node(op, list(constants), outputs, **attributes), node("HashCode", outputs[-1:], ["out"])]
        # As inputs too, the initializers are not folded away.
        model = model_of(nodes, [tensor(name, x.dtype, x.shape) for name, x in constants.items()], ["out"], constants)
        # ONNX Runtime itself doesn't survive a NULL for a tensor of strings.
        for way in ["throw"] if is_text else ["throw", "null"]:
            *failures, result = host(model, STARVE=way)
            assert result == str(session_of(model).run(None, {})[0])
            assert len(failures) >= 2, op
            assert all(line.startswith("error") and "cannot allocate" in line for line in failures), (op, failures)
