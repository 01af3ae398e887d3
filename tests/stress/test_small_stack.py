"""Every op and method, in a session that is run by a thread with a 64 KiB stack. ONNX Runtime's own ops run there."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.stress import parallel_work
from tests.support import (
    INSTRUCTION_SETS,
    assert_succeeded,
    feeds_of,
    run_python,
    session_of,
    typed_node_model,
    types_of,
)


def run_everything(kibibytes):
    threading.stack_size(kibibytes * 1024)
    small = ThreadPoolExecutor(1)

    def run(op, *inputs, outputs=1, workers=None, **attributes):
        model = typed_node_model(op, types_of(inputs), range(outputs), **attributes)
        feeds = feeds_of(inputs)
        # One thread and several take different methods, and the calling thread works in both.
        for threads in (1, 2):
            try:
                results = small.submit(session_of(model, threads).run, None, feeds).result()
            except Exception as error:
                raise ValueError from error
        return results[0]

    parallel_work.run_everything(run)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems round a stack's size up")
@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS[-2:])
def test_every_method_fits(instruction_set):
    script = "from tests.stress.test_small_stack import run_everything; run_everything(64)"
    assert_succeeded(run_python("-c", script, ONNX_OPS_ISA=instruction_set))
