import io
import sys

import jax
import numpy as np
import pytest

from jaxmta import DataError, keys, padding, progress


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
