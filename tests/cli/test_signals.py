"""A signal that comes while a command writes leaves the whole output or none of it."""

import os
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

import onnx_ops
from onnx_ops import cli
from onnx_ops.cli import verify as verifying
from onnx_ops.files.writing import write_model

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="Windows has neither fork nor these signals"),
    pytest.mark.filterwarnings("ignore:This process .* is multi-threaded"),
]

TABLE = np.arange(1000)
OPTIMIZE = ["optimize", "model.onnx", "--output", "out/new.onnx"]
COMMANDS = {
    "optimize": (OPTIMIZE, {"new.onnx", "new.onnx.data"}),
    "lower": (["lower", "model.onnx", "--output", "out/new.onnx"], {"new.onnx", "new.onnx.data"}),
    "run": (["run", "model.onnx", "x=[1]", "--output", "out/new.npz"], {"new.npz"}),
}


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    """An empty folder, beside a model that has external data."""
    model = parser.parse_model("""<ir_version: 9, opset_import: ["": 19]>
        g (int64[N] x) => (int64[?] y) { u = Unique(x) y = Gather(table, u) }""")
    model.graph.initializer.append(numpy_helper.from_array(TABLE, "table"))
    monkeypatch.chdir(tmp_path)
    onnx.save(model, "model.onnx", save_as_external_data=True, location="table.data")
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def status_in_child(arguments, prepare):
    """The command's exit status in a copy of this process, or minus the signal that ended it."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = 1
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        signal.alarm(60)  # It ends a child that hangs.
        prepare()
        status = cli.main(arguments)
    finally:
        os._exit(status)


def signal_after(step, number):
    """Make the signal arrive as soon as this function of `os` returns."""
    original = getattr(os, step)

    def signalled(*arguments):
        original(*arguments)
        signal.raise_signal(number)

    setattr(os, step, signalled)


def names_in(folder):
    return {path.name for path in folder.iterdir()}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_before_and_after_the_file_takes_its_place(out, command, name):
    (arguments, files), number = COMMANDS[command], signal.Signals[name]
    status = 128 + number if name == "SIGINT" else -number
    assert status_in_child(arguments, lambda: signal_after("fsync", number)) == status
    assert names_in(out) == set()
    assert status_in_child(arguments, lambda: signal_after("replace", number)) == status
    assert names_in(out) == files


def test_a_signal_does_not_wait_for_a_verification_that_never_ends(out):
    graph = parser.parse_graph("""g (int64 x) => (int64 y) <bool always = {1}> {
        y = Loop(, always, x) <body = b (int64 i, bool on, int64 a) => (bool still, int64 c) {
            still = Identity(on) c = Add(a, i)
        }>
    }""")
    onnx.save(onnx_ops.make_model(graph), "model.onnx")

    def signal_during_the_run():
        verify = verifying.verify

        def signalled(*arguments):
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGTERM]).start()
            verify(*arguments)

        verifying.verify = signalled

    assert status_in_child([*OPTIMIZE, "--verify", "x=1"], signal_during_the_run) == -signal.SIGTERM
    assert names_in(out) == set()


def test_an_ignored_signal_stays_ignored(out):
    def as_under_nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal_after("fsync", signal.SIGHUP)

    assert status_in_child(OPTIMIZE, as_under_nohup) == 0
    assert onnx_ops.create_session("out/new.onnx").run(None, {"x": np.array([7, 7])})[0].tolist() == [7]


def test_the_handlers_are_put_back():
    before = [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)]
    write_model(onnx.load("model.onnx"), Path("out/new.onnx"))
    assert [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)] == before
