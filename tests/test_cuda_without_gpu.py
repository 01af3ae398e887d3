"""What can be shown about the CUDA kernels on any machine."""

import ctypes
import importlib.metadata

import pytest

from tests.builds import build_library
from tests.support import assert_succeeded, run_python

pytestmark = pytest.mark.builds


@pytest.fixture(scope="module")
def toolkit():
    """PyPI's nvcc, whatever else is installed, for one architecture."""
    nvcc = importlib.metadata.distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13/bin/nvcc")
    return {"CUDACXX": str(nvcc), "CUDAARCHS": "90"}


def built_for(library):
    """The provider and the architectures in the library's DeviceKernels."""
    describe = ctypes.CDLL(library).onnx_ops_device_kernels
    describe.restype = ctypes.POINTER(ctypes.c_char_p)
    return describe()[:2]


def run_tests(library, *paths, **environment):
    assert_succeeded(run_python("-m", "pytest", "-xq", *paths, ONNX_OPS_TEST_LIBRARY=str(library), **environment))


def test_nvcc_builds_it_and_the_runtime_loads_it(toolkit):
    """The staged build of `make test-gpu` shares the folder, and all but one object."""
    build_library("cuda", "ONNX_OPS_CUDA=ON", "ONNX_OPS_TEST_DEVICE=staged", **toolkit)
    library = build_library("cuda", "ONNX_OPS_CUDA=ON", "ONNX_OPS_TEST_DEVICE=", **toolkit)
    provider, architectures = built_for(library)
    assert (provider, architectures[:3]) == (b"CUDAExecutionProvider", b"90 ")
    run_tests(library, "tests/conformance/test_outside_cases.py", "tests/conformance/test_placement.py")


def test_the_same_sources_conform_on_openmp_threads(toolkit):
    library = build_library("openmp", "ONNX_OPS_TEST_DEVICE=openmp", **toolkit)
    assert built_for(library) == [None, b"OpenMP"]
    run_tests(library, "tests/conformance", OMP_NUM_THREADS="3", OMP_WAIT_POLICY="passive")
