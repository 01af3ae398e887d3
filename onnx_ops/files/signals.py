"""Cleaning up before a signal ends the process."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

ENDED_BY_SIGNAL = 128  # A shell adds the signal's number to this for the exit status.
_ENDING_SIGNALS = [
    each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT", "SIGBREAK")
]


@contextmanager
def before_termination(clean_up: Callable[[], None]) -> Iterator[None]:
    """Within the block, a signal that would end the process at once calls `clean_up` first.

    A signal that the program ignores or handles is left to it, as Python handles SIGINT by raising. Only the main
    thread can set a handler, so in any other this does nothing.
    """

    def end(number: int, _frame: object) -> None:
        try:
            clean_up()
        finally:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
            os._exit(ENDED_BY_SIGNAL + number)  # In a container, process 1 survives a signal that it raises.

    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in _ENDING_SIGNALS:
                if signal.getsignal(number) == signal.SIG_DFL:
                    restore.callback(signal.signal, number, signal.signal(number, end))
        yield


def call_interruptibly(function: Callable[[], object]) -> None:
    """Call the function on another thread, and wait for it.

    Python runs a signal handler only when the main thread is outside native code, so the main thread stays out.
    """
    with ThreadPoolExecutor(1) as pool:
        pool.submit(function).result()
