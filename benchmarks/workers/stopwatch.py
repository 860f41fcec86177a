"""Timing and reporting for workers. It uses the standard library alone, so it runs beside any rival."""

import contextlib
import json
import resource
import sys
import time

_SECONDS = {}


@contextlib.contextmanager
def timed(name):
    """Record how long the block takes, as the figure `name`."""
    start = time.perf_counter()
    yield
    _SECONDS[name] = time.perf_counter() - start


def report(**figures):
    """Print the timings, the peak memory and these figures as the last line of output."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print("\n" + json.dumps({**_SECONDS, "peak_mb": peak, **figures}, default=lambda value: value.tolist()))
