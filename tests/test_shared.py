import io
import subprocess
import sys
import threading
from concurrent.futures import CancelledError
from unittest import mock

import jax
import numpy as np
import pytest

from jaxmta import DataError, keys, padding, progress, threads


def test_an_int_and_both_kinds_of_jax_key_are_the_same_key():
    forms = [7, np.int64(7), jax.random.key(7), jax.random.PRNGKey(7)]
    assert len({keys.generator(key).random() for key in forms}) == 1
    assert {float(jax.random.uniform(keys.as_key(key))) for key in forms} == {float(jax.random.uniform(forms[2]))}
    for bad in (-1, 0.5, "a", None):
        with pytest.raises(DataError, match="key"):
            keys.generator(bad)


def test_buckets_hold_their_size_waste_little_and_are_few():
    sizes = np.arange(1, 5000)
    buckets = np.array([padding.bucket(int(size)) for size in sizes])
    assert (buckets >= sizes).all() and (buckets <= np.maximum(sizes * 1.125, sizes + 7)).all()
    assert len(set(buckets)) < 60


@pytest.mark.parametrize("terminal", [True, False])
def test_a_bar_shows_on_a_terminal_only(terminal, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    with progress.bar("Sampling", 10) as bar:
        bar.refresh()
    assert ("Sampling" in screen.getvalue()) == terminal


def test_an_interrupt_waits_for_no_piece_and_ends_those_that_run():
    running, go_on, ended = threading.Event(), threading.Event(), threading.Event()

    def work(piece):
        if piece == 0:
            running.wait(5)
            raise KeyboardInterrupt
        running.set()
        go_on.wait(30)
        try:
            threads.checkpoint()
        except CancelledError:
            ended.set()

    with mock.patch("os.cpu_count", return_value=2), pytest.raises(KeyboardInterrupt):
        threads.each(work, [0, 1], "")
    assert not ended.is_set()
    go_on.set()
    assert ended.wait(30)


def test_ctrl_c_is_heard_while_waiting_though_polars_is_loaded():
    script = """
import os, signal, threading, polars
from jaxmta import threads
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.siginterrupt(signal.SIGINT, False)  # as polars leaves it
threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
try:
    threads.wait(threads.aside(threading.Event().wait))
except KeyboardInterrupt:
    os._exit(130)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 130
