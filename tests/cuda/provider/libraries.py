"""The builds that test the device kernels without a GPU. They share one folder, and most of their objects."""

import importlib.metadata
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from tests.builds import build_library
from tests.support import ROOT

STAND_IN = ROOT / "build" / "stand_in" / "libcuda_stand_in.so"
_FOLDER = ROOT / "build" / "cuda"
_NOT_SUPPORTED = 801


def _toolkit():
    return importlib.metadata.distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13")


def device_library(test_device):
    """Return the path of a build, beside its compiled module. cuda_kernels/cuda.cmake lists the test devices."""
    return _FOLDER / "installed" / (test_device or "release") / "onnx_ops" / "libonnx_ops.so"


def build_device_library(test_device):
    """Build for one architecture, always with PyPI's nvcc. Unlike any other build, this one copies strings."""
    options = ["ONNX_OPS_CUDA=ON", "ONNX_OPS_BASELINE_ONLY=ON", "ONNX_OPS_COPY_STRINGS=ON"]
    options += [f"ONNX_OPS_TEST_DEVICE={test_device}", f"ONNX_OPS_STAND_IN={STAND_IN}"]
    build_library(_FOLDER.name, *options, CUDACXX=str(_toolkit() / "bin" / "nvcc"), CUDAARCHS="90")
    library = device_library(test_device)
    shutil.rmtree(library.parent, ignore_errors=True)
    cmake = Path(sys.executable).with_name("cmake")
    subprocess.run([cmake, "--install", _FOLDER, "--prefix", library.parents[1]], check=True)
    return library


def _link(compiler, library, *arguments, source=None):
    library.parent.mkdir(parents=True, exist_ok=True)
    command = [compiler, "-shared", "-fPIC", "-o", library, f"-Wl,-soname,{library.name}", *arguments]
    subprocess.run(command, input=source, text=True, check=True)


def build_stand_in():
    _link("c++", STAND_IN, "-std=c++20", "-O1", f"-I{_toolkit()}/include", Path(__file__).with_name("stand_in.cc"))


def _listing(*command):
    return subprocess.check_output(command, text=True)


def _stub(name):
    """Return C source for a stub of a CUDA library's function, which fails unless it manages a handle.

    The provider makes handles of cuBLAS and cuDNN even for a graph that uses neither.
    """
    if re.fullmatch(r"(cublas|cublasLt|cudnn)Create(_v2)?", name):
        return f"int {name}(void** handle) {{ *handle = handle; return 0; }}"
    is_harmless = re.fullmatch(r"(cublas|cublasLt|cudnn)(Destroy|SetStream|SetMathMode)(_v2)?", name)
    return f"int {name}(void) {{ return {0 if is_harmless else _NOT_SUPPORTED}; }}"


def build_cuda_libraries(runtime):
    """A folder with each CUDA library that an installed onnxruntime-gpu links, and the driver, over the stand-in."""
    provider = runtime / "onnxruntime" / "capi" / "libonnxruntime_providers_cuda.so"
    folder = STAND_IN.parent / runtime.name
    shutil.rmtree(folder, ignore_errors=True)
    implemented = _listing("nm", "--dynamic", "--defined-only", STAND_IN).split()
    stubs = defaultdict(list)
    for name, library in re.findall(r" U (_*cu\w+)@?(\S*)", _listing("nm", "--dynamic", "--undefined-only", provider)):
        if name not in implemented:
            stubs[library or "libcuda.so.1"].append(_stub(name))
    linked = re.findall(r"\[(libcu\S+)\]", _listing("readelf", "--dynamic", provider))
    for library in {"libcuda.so.1", *linked}:
        options = ["-Wl,--default-symver,--no-as-needed", STAND_IN, f"-Wl,-rpath,{STAND_IN.parent}"]
        _link("cc", folder / library, *options, "-xc", "-", source="\n".join(stubs[library]))
    return folder
