"""The scripts in models/, each of which checks its own result."""

import pytest

from onnx_ops.cli import main
from tests.support import ROOT, assert_succeeded, run_python

HELPERS, NEED_NO_FRAMEWORK = ("comparing", "exporting"), ("audience",)
SCRIPTS = [
    pytest.param(path, id=path.stem, marks=[pytest.mark.frameworks] * (path.stem not in NEED_NO_FRAMEWORK))
    for path in sorted((ROOT / "models").glob("*.py"))
    if path.stem not in HELPERS
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_script_saves_a_model_that_checks(script, tmp_path, capsys):
    assert_succeeded(run_python(script, tmp_path, *["--no-timing"] * (script.stem not in NEED_NO_FRAMEWORK)))
    (saved,) = tmp_path.glob("*.onnx")
    assert main(["check", str(saved)]) == 0
    assert "no onnx-ops nodes" not in capsys.readouterr().out
