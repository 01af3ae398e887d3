import pytest

from onnx_ops.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Run a command line in an empty folder. `fails` is what its one line of error must say."""
    monkeypatch.chdir(tmp_path)

    def run(line, fails=None):
        before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
        status = main(line.split())
        out, error = capfd.readouterr()
        if fails is None:
            assert (status, error) == (0, "")
        else:
            assert (status, error.count("\n")) == (1, 1)
            assert fails in error
            assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
        return out

    return run
