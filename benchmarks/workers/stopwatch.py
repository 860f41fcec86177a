"""Timing and reporting for workers. It uses the standard library alone, so it runs beside any rival."""

import contextlib
import json
import re
import resource
import sys
import time
from pathlib import Path

_SECONDS = {}


@contextlib.contextmanager
def timed(name):
    """Record how long the block takes, as the figure `name`."""
    start = time.perf_counter()
    yield
    _SECONDS[name] = time.perf_counter() - start


def report(**figures):
    """Print the timings, the peak memory and these figures as the last line of output."""
    print("\n" + json.dumps({**_SECONDS, "peak_mb": _peak_mb(), **figures}, default=lambda value: value.tolist()))


def _peak_mb():
    """On Linux, `getrusage` would start from the parent's size."""
    if sys.platform == "linux":
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
