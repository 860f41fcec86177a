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


def by_definition(rows, order, channels=None):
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
        moves = [(count / visits[a], index[a], index[b]) for (a, b), count in steps.items() if b[-1] != removed]
        chances, sources, targets = zip((0.0, 0, 0), *moves, strict=True)
        system = sparse.eye_array(len(index)) - sparse.coo_array((chances, (sources, targets)), (len(index),) * 2)
        return spsolve(system.tocsc(), rewards)[0]

    channels = channels or sorted({channel for path, *_ in rows for channel in path})
    return np.array([1 - expected(channel) / expected(None) for channel in channels]).T


def check(from_rows, rows, order):
    credit = attribution.markov(from_rows(*[(">".join(path), *rest) for path, *rest in rows]), order=order)
    effects, value_effects = by_definition(rows, order)
    assert credit.removal_effect == pytest.approx(effects, abs=1e-8)
    assert credit.value_removal_effect == pytest.approx(value_effects, abs=1e-8)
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


@pytest.mark.parametrize(("channels", "order"), [(500, 1), (30, 4)])
def test_large_chains_are_exact(from_rows, channels, order):
    rng, names = np.random.default_rng(0), [f"C{index:03}" for index in range(channels)]
    reach = 1 / np.arange(1, channels + 1) / np.sum(1 / np.arange(1, channels + 1))
    paths = [[name, *rng.choice(names, rng.geometric(0.2), p=reach)] for name in np.resize(names, 1000)]
    rows = [(path, *rng.integers(1, 9, 3).tolist()) for path in paths]
    credit = attribution.markov(from_rows(*[(">".join(path), *rest) for path, *rest in rows]), order=order)
    effects = np.array([credit.removal_effect, credit.value_removal_effect])
    np.testing.assert_allclose(effects[:, [0, 7, -1]], by_definition(rows, order, [names[i] for i in (0, 7, -1)]), 1e-8)


@pytest.mark.parametrize(
    ("rows", "order"),
    [
        ([("A > C", 90, 10), ("B > C", 10, 90)], 2),
        ([("A > C", 50, 50), ("B > C", 50, 50)], 1),
        ([("A > C", 3, 1), ("B > C", 1, 3)], 1),
        ([("A > X > C", 90, 10), ("B > X > C", 10, 90)], 3),
    ],
)
def test_the_order_is_chosen_by_what_the_data_shows(from_rows, rows, order):
    assert attribution.markov(from_rows(*rows), order="auto").order == order


def test_held_out_likelihood_matches_leaving_each_journey_out(from_rows):
    rows = [("ABAB", 2, 1), ("BA", 0, 2), ("AAB", 1, 0), ("B", 1, 3)]
    walks = [path + end for path, sold, lost in rows for end in "+" * sold + "-" * lost]

    def chance(others, before, step, order):
        state = ("^" * order + before)[len(before) :]
        following = [w[i] for w in others for i in range(len(w)) if ("^" * order + w)[i : i + order] == state]
        below = chance(others, before, step, order - 1) if order else 1 / 4
        return (following.count(step) + below) / (len(following) + 1)

    def likelihood(order):
        steps = [(walks[:n] + walks[n + 1 :], w[:i], w[i]) for n, w in enumerate(walks) for i in range(len(w))]
        return sum(np.log(chance(*step, order)) for step in steps)

    found = attribution.markov_orders(from_rows(*[(">".join(path), *rest) for path, *rest in rows]), up_to=3)
    assert found["log_likelihood"].to_list() == pytest.approx([likelihood(order) for order in (1, 2, 3)])


def test_a_conversion_is_split_by_its_own_channels_effects(from_rows):
    journeys = from_rows(("A > B", 1, 5), ("B > C > B", 3, 0))  # Effects 1/4, 1 and 3/4.
    split = attribution.by_journey(attribution.markov(journeys, order=9), journeys)
    assert split.select("journey", "channel").rows() == [(0, "A"), (0, "B"), (1, "B"), (1, "C")]
    assert split["split_conversions"].to_list() == pytest.approx([1 / 5, 4 / 5, 12 / 7, 9 / 7])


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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_core_runs_strictly_and_lowers_for_accelerators(strictly, dtype):
    flows, payoffs = np.array([[0.0, 1, 1], [0, 0, 1], [0, 1, 0]]), np.array([0.0, 1, 1])
    np.testing.assert_allclose(strictly(attribution.removal_effects, flows, payoffs, dtype=dtype)[1:], 0.75, rtol=1e-6)
