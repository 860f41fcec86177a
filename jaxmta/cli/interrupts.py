"""Ending promptly at Ctrl-C. Python cannot unwind while XLA compiles or runs, so a second thread keeps the deadline."""

import os
import signal
import socket
import threading
import time

from jaxmta import atomic

STOPPED = 130
_GRACE = 1.0  # seconds in which the command may unwind by itself


def watch() -> None:
    """Treat a request to terminate as Ctrl-C, and after either end the process in time, without unfinished files."""
    waker, listener = socket.socketpair()
    waker.setblocking(False)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.set_wakeup_fd(waker.detach())
    threading.Thread(target=_keep_deadline, args=(listener,), daemon=True).start()


def _keep_deadline(listener: socket.socket) -> None:
    while listener.recv(1)[0] not in (signal.SIGINT, signal.SIGTERM):
        pass
    time.sleep(_GRACE)
    atomic.abandon()
    os._exit(STOPPED)
