"""`make test-provider`: tests under the CUDA provider of each given onnxruntime-gpu, on stand-in CUDA libraries.

Each argument is a folder that `pip install --target` filled. The files here are not named test_*.py, since they need
the environment that this sets up.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from onnx_ops.runtime.cuda import CUDA_PROVIDER
from tests.cuda.provider.libraries import STAND_IN, build_cuda_libraries, build_device_library, build_stand_in
from tests.support import ROOT

# The large inputs test only the kernels, which test_without_gpu.py does with the same objects.
CONFORMANCE = ["tests/conformance", "--ignore", "tests/conformance/test_large.py"]
TESTS_OF_BUILD = {
    "stand_in": [*CONFORMANCE, *(f"tests/cuda/provider/{name}.py" for name in ("graphs", "memory", "startup"))],
    "traced": ["tests/cuda/provider/launches.py"],
}


def search_path(name, *folders):
    return os.pathsep.join(map(str, filter(None, [*folders, os.environ.get(name)])))


def passes(runtime, libraries):
    environment = os.environ | {
        "PYTHONPATH": search_path("PYTHONPATH", runtime),
        "LD_LIBRARY_PATH": search_path("LD_LIBRARY_PATH", build_cuda_libraries(runtime), STAND_IN.parent),
        "ONNX_OPS_TEST_PROVIDER": CUDA_PROVIDER,
        "OMP_NUM_THREADS": "2",
        "OMP_WAIT_POLICY": "passive",
    }
    for build, paths in TESTS_OF_BUILD.items():
        # The message that the stand-in prints before it aborts must not be captured.
        command = [sys.executable, "-m", "pytest", "-xq", "--capture=sys", "-p", "no:cacheprovider", *paths]
        environment["ONNX_OPS_TEST_LIBRARY"] = str(libraries[build])
        tests = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        print(f"== {runtime.name}, the {build} build\n{tests.stdout.decode(errors='replace')}", flush=True)
        if tests.returncode:
            return False
    return True


def main():
    runtimes = [Path(each).resolve() for each in sys.argv[1:]]
    if not runtimes:
        sys.exit(__doc__)
    build_stand_in()
    libraries = {build: build_device_library(build) for build in ("", "traced", "stand_in")}
    with ThreadPoolExecutor() as pool:
        if not all(pool.map(lambda runtime: passes(runtime, libraries), runtimes)):
            sys.exit("failed under the CUDA provider")


if __name__ == "__main__":
    main()
