"""Ending promptly at Ctrl-C, and leaving no unfinished file.

An exception would not do: Python runs no handler while XLA compiles, and loses one that is raised in a callback.
"""

import contextlib
import os
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from jaxmta import atomic

STOPPED = 130
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_GRACE = 0.3  # seconds in which the main thread may stop by itself, between two of its writes


@contextlib.contextmanager
def watched() -> Iterator[None]:
    """End the process at Ctrl-C or a request to terminate. Its temporary files go with it."""
    waker, listener = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.detach())
    for number in _SIGNALS:
        signal.signal(number, _stop)
    threading.Thread(target=_keep_deadline, args=(listener,), daemon=True).start()
    with atomic.scratch(Path(tempfile.gettempdir())) as folder:
        tempfile.tempdir = str(folder)
        try:
            yield
        finally:
            tempfile.tempdir = str(folder.parent)


def _keep_deadline(listener: socket.socket) -> None:
    while listener.recv(1)[0] not in _SIGNALS:
        pass
    time.sleep(_GRACE)
    _stop()


def _stop(*_: object) -> None:
    try:
        atomic.abandon()
        os.write(2, b"\nStopped.\n")
    finally:
        os._exit(STOPPED)
