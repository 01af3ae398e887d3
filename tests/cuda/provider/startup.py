"""What a user of the package is told when the kernels can or can't run."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest

from tests.cuda.provider.libraries import STAND_IN, device_library
from tests.support import assert_succeeded, run_python

RUNTIME = Path(onnxruntime.__file__).parents[1]
CUDA_LIBRARIES = STAND_IN.parent / RUNTIME.name


def outcome(build, folder, **environment):
    """The facts of `onnx-ops info`, the warnings of create_session, and the providers that its nodes ran on."""
    process = run_python("-m", "tests.cuda.provider.user", device_library(build), folder, **environment)
    assert_succeeded(process)
    *lines, last = process.stdout.splitlines()
    return {name: fact.strip() for name, _, fact in (line.partition(":") for line in lines)}, *json.loads(last)


def assert_left_on_cpu(reason, facts, warnings, providers):
    assert "; not usable: " in facts["CUDA kernels"] and reason in facts["CUDA kernels"]
    assert len(warnings) == 1 and reason in warnings[0]
    assert providers == ["CPU"]


def test_the_kernels_register_through_the_extensions(tmp_path):
    facts, warnings, providers = outcome("stand_in", tmp_path)
    assert ("onnxruntime_extensions" in facts["library"]) == (sys.version_info < (3, 14))
    assert (facts["CUDA kernels"], warnings, providers) == ("built for OpenMP; usable", [], ["CUDA"])


def test_a_driver_too_old_for_our_runtime(tmp_path):
    """This is the release build, with NVIDIA's own runtime in it. The provider starts."""
    reason = "the driver is for CUDA 12.4, but the kernels were built with CUDA 13.0"
    assert_left_on_cpu(reason, *outcome("", tmp_path, CUDA_STAND_IN_DRIVER="12040"))


def test_a_gpu_too_old_for_the_build(tmp_path):
    reason = "the GPU has compute capability 8.6, but the kernels were built for 9.0 and later"
    assert_left_on_cpu(reason, *outcome("traced", tmp_path, CUDA_STAND_IN_CAPABILITY="86"))


def test_info_runs_a_node():
    """The traced build starts, but the stand-in refuses its launches."""
    process = run_python("-m", "tests.cuda.provider.user", device_library("traced"))
    assert "not usable: " in process.stdout and "Unique: CUDA error: the stand-in can't do this" in process.stdout


@pytest.fixture
def bare_install(tmp_path):
    """onnxruntime-gpu as pip leaves it, and the environment of a machine that has only the driver."""
    site, driver = tmp_path / "site", tmp_path / "driver"
    shutil.copytree(RUNTIME, site, copy_function=os.symlink)
    driver.mkdir()
    shutil.copy(CUDA_LIBRARIES / "libcuda.so.1", driver)
    return site, {"PYTHONPATH": str(site), "LD_LIBRARY_PATH": f"{driver}{os.pathsep}{STAND_IN.parent}"}


def test_libraries_are_loaded_from_nvidias_packages(tmp_path, bare_install):
    site, environment = bare_install
    for *folders, name in onnxruntime._get_nvidia_dll_paths(is_windows=False):
        site.joinpath(*folders).mkdir(parents=True, exist_ok=True)
        if (CUDA_LIBRARIES / name).exists():
            shutil.copy(CUDA_LIBRARIES / name, site.joinpath(*folders))
    facts, warnings, providers = outcome("stand_in", tmp_path, **environment)
    assert (facts["CUDA kernels"], warnings, providers) == ("built for OpenMP; usable", [], ["CUDA"])


def test_missing_libraries_are_named(tmp_path, bare_install):
    if "libcublas.so" in subprocess.check_output(["/sbin/ldconfig", "-p"], text=True):
        pytest.skip("this machine has CUDA's libraries")
    assert_left_on_cpu("it lacks libcublasLt.so", *outcome("stand_in", tmp_path, **bare_install[1]))
