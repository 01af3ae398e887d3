"""Each way of installing, into a clean environment outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile

import pytest

import onnx_ops
from tests.support import DATA, ROOT, assert_succeeded, examples_in

pytestmark = pytest.mark.builds

# The vector kernels have other tests. A fixed build folder in each copy of the sources lets the rest be cached.
QUICK_BUILD = {
    "SKBUILD_CMAKE_DEFINE": "ONNX_OPS_BASELINE_ONLY=ON",
    "SKBUILD_BUILD_DIR": "build/package",
    "CCACHE_BASEDIR": tempfile.gettempdir(),
}


def run(*command, cwd=None):
    process = subprocess.run(command, cwd=cwd, env=os.environ | QUICK_BUILD, capture_output=True, text=True)
    assert_succeeded(process)
    return process.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A clone that has the working tree's changes too."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for command in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Test"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def dist(repository, tmp_path_factory):
    """The sdist, and the wheel that is built from it as `make wheel-linux` would."""
    assert "GLIBC_ROOT" in os.environ, "`make test-all` fetches the old glibc, and says where it is"
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "-Ccmake.toolchain-file=platforms/linux.cmake", "--outdir", folder, repository)
    return folder


@pytest.mark.parametrize("route", ["*.whl", "*.tar.gz", "git"])
def test_it_installs_and_runs_the_examples(route, repository, dist, tmp_path):
    source = f"git+file://{repository}" if route == "git" else next(dist.glob(route))
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    run(sys.executable, "-m", "pip", "--python", tmp_path / "env", "install", "--no-compile", source)
    model, inputs = DATA / "opset1/invert_permutation.onnx", ["in0_0=[[1,2,0]]", "in1_0=[[0]]"]
    assert "= [[2, 0, 1]]" in run(tmp_path / "env/bin/onnx-ops", "run", model, *inputs, cwd=tmp_path)
    (tmp_path / "readme.py").write_text("\n".join(code for _, code in examples_in(ROOT / "README.md", "python")))
    run(tmp_path / "env/bin/python", "readme.py", cwd=tmp_path)
    assert run(tmp_path / "env/bin/onnx-ops", "--version") == f"onnx-ops {onnx_ops.__version__}\n"
    # In the repository, the sources hide the installed package, and must find its kernels.
    assert (
        run(tmp_path / "env/bin/python", "-c", "import onnx_ops; print(onnx_ops.hash_code([1]))", cwd=repository)
        == "32\n"
    )


def test_the_wheel(dist):
    (wheel,) = dist.glob("*-cp311-abi3-*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"onnx_ops"}
    assert {"onnx_ops/py.typed", "onnx_ops/_native.pyi", "onnx_ops/libonnx_ops.so"} <= set(names)
    report = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    assert int(re.search(r'following platform tag: "manylinux_2_(\d+)_', report)[1]) <= 28
