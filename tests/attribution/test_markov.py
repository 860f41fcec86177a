from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.test_util import check_grads
from scipy import sparse
from scipy.sparse.linalg import spsolve

from jaxmta import DataError, FitWarning, attribution
from jaxmta.attribution import _markov, hitting


def by_definition(rows, order):
    """Removal effects on conversions and value, from a fresh linear solve with each channel cut out."""
    steps, visits, payoffs = Counter(), Counter(), {}
    for path, conversions, nulls, value in rows:
        padded = ("start",) * order + tuple(path)
        states = [padded[place : place + order] for place in range(len(path) + 1)]
        for place, state in enumerate(states):
            visits[state] += conversions + nulls
            if place:
                steps[states[place - 1], state] += conversions + nulls
        payoffs[states[-1]] = payoffs.get(states[-1], 0) + np.array([conversions, value])
    index = {state: place for place, state in enumerate(visits)}
    rewards = np.array([payoffs.get(state, np.zeros(2)) / visits[state] for state in index])

    def expected(removed):
        system = sparse.eye_array(len(index), format="lil")
        for (source, target), count in steps.items():
            system[index[source], index[target]] -= count / visits[source] * (target[-1] != removed)
        return spsolve(system.tocsc(), rewards)[0]

    channels = sorted({channel for path, *_ in rows for channel in path})
    return np.array([1 - expected(channel) / expected(None) for channel in channels]).T


def check(from_rows, rows, order):
    credit = attribution.markov(from_rows(*[(">".join(path), *rest) for path, *rest in rows]), order=order)
    effects, value_effects = by_definition(rows, order)
    assert credit.removal_effect == pytest.approx(effects, abs=1e-8)
    assert credit.conversions == pytest.approx(effects / effects.sum() * sum(row[1] for row in rows), abs=1e-6)
    assert credit.value == pytest.approx(value_effects / value_effects.sum() * sum(row[3] for row in rows), abs=1e-6)


ROW = st.tuples(st.text("ABCD", min_size=1, max_size=8), st.integers(1, 9), st.integers(0, 30), st.integers(1, 99))


@given(st.lists(ROW, min_size=1, max_size=12), st.integers(1, 5))
def test_removal_effects_match_the_definition(from_rows, rows, order):
    check(from_rows, rows, order)


@pytest.mark.parametrize("order", [1, 2, 3, 12])
def test_very_long_paths_are_solved_exactly(from_rows, order):
    wanderer = "".join(np.random.default_rng(0).choice(list("ABCE"), 600))
    robots = [("D" + "AB" * 3000 + "C", 1, 0, 5), ("C" * 5000, 1, 2, 9), ("D" + wanderer, 2, 0, 3)]
    check(from_rows, [*robots, ("AC", 3, 9, 7), ("BAD", 1, 4, 2)], order)


def test_two_crossing_paths(from_rows):
    table = attribution.markov(from_rows(("A > B", 1, 0), ("B > A", 1, 0))).table()
    assert table["removal_effect"].to_list() == pytest.approx([0.75, 0.75])


def test_an_order_beyond_the_longest_path_loses_the_journeys_that_hold_the_channel(from_rows):
    credit = attribution.markov(from_rows(("A > B", 1, 5), ("B > C > B", 3, 0), ("D", 0, 0)), order=1000)
    assert credit.removal_effect == pytest.approx([0.25, 1, 0.75, 0])


def test_the_transition_table(from_rows):
    assert attribution.markov(from_rows(("A", 1, 3))).transitions().rows() == [
        ("(start)", "A", 4, 1),
        ("A", "(conversion)", 1, 0.25),
        ("A", "(null)", 3, 0.75),
    ]
    steps = attribution.markov(from_rows(("A > B > C", 1, 0)), order=2).transitions()
    assert steps["target"].to_list() == ["A", "A > B", "B > C", "(conversion)"]


def test_a_second_order_chain_remembers_the_earlier_touch(from_rows):
    fitted, new = (
        from_rows(("A > C", 90, 10), ("B > C", 10, 90)),
        from_rows(("B > A > C", 0, 1), ("C > A", 0, 1)),
    )
    for order, expected in ((1, [0.5, 0.5]), (2, [0.9, 0.5])):
        predicted = attribution.predict(attribution.markov(fitted, order=order), new)
        assert predicted["probability"].to_list() == pytest.approx(expected)


@pytest.mark.parametrize("order", [1, 2])
def test_conversions_with_no_touch_at_all(from_rows, order):
    table = attribution.markov(from_rows(("", 2, 0), ("A", 0, 0)), order=order).table()
    assert table.select("channel", "conversions").rows() == [("A", 0), ("(no touch)", 2)]


def test_an_unfinished_solve_says_so(simulated, monkeypatch):
    monkeypatch.setattr(hitting, "_ROUNDS", 1)
    monkeypatch.setattr(hitting, "_STEPS", 2)
    with pytest.warns(FitWarning, match="may be off"):
        assert attribution.markov(simulated, order=2).warnings


def test_too_many_states_are_refused(simulated, monkeypatch):
    monkeypatch.setattr(_markov, "MAX_STATES_BY_CHANNELS", 1000)
    with pytest.raises(DataError, match="Lower the order"):
        attribution.markov(simulated, order=3)


def test_the_core_under_jit_vmap_and_grad():
    flows, payoffs = jnp.array([[0.0, 1, 1], [0, 0, 1], [0, 1, 0]]), jnp.array([0.0, 1, 1])
    batched = jax.jit(jax.vmap(attribution.removal_effects, (0, None)))(jnp.stack([flows, 3 * flows]), payoffs)
    np.testing.assert_allclose(batched[:, 1:], 0.75, rtol=1e-6)
    check_grads(lambda scale: attribution.removal_effects(flows * scale, payoffs), (jnp.ones((3, 3)),), 1, eps=1e-2)
