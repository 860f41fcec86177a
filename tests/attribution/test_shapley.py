import itertools
import math

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from jaxmta import attribution
from jaxmta.attribution import coalitions
from jaxmta.attribution.paths import Paths


def over_all_orders(members, worth):
    values = dict.fromkeys(members, 0.0)
    for order in itertools.permutations(members):
        for place, member in enumerate(order):
            values[member] += worth(frozenset(order[: place + 1])) - worth(frozenset(order[:place]))
    return np.array(list(values.values())) / math.factorial(len(members))


def test_the_rate_game_matches_brute_force(from_rows):
    counts = {
        "A": (5, 95),
        "B": (30, 70),
        "AB": (9, 11),
        "BC": (4, 60),
        "ACD": (7, 9),
        "ABCDE": (3, 1),
        "E": (1, 80),
    }
    features = np.array([[name in held for name in "ABCDE"] for held in counts])
    model = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    model.fit(np.repeat(features, 2, axis=0), [1, 0] * len(counts), sample_weight=np.ravel(list(counts.values())))

    def worth(held):
        conversions, nulls = counts.get("".join(sorted(held)), (0, 0))
        prior = model.predict_proba([[name in held for name in "ABCDE"]])[0, 1]
        return (conversions + 20 * prior) / (conversions + nulls + 20)

    expected = np.zeros(5)
    for holds, (held, (conversions, _)) in zip(features, counts.items(), strict=True):
        values = over_all_orders(held, worth).clip(0)
        expected[holds] += conversions * (values / values.sum() if values.any() else 1 / len(held))
    journeys = from_rows(*[(">".join(held[::-1] + held[0]), *count) for held, count in counts.items()])
    credit = attribution.shapley(journeys)
    assert credit.conversions == pytest.approx(expected, abs=1e-6)
    assert attribution.predict(credit, journeys)["probability"].to_list() == pytest.approx(list(map(worth, counts)))


def test_the_count_game_matches_brute_force(from_rows):
    counts = {"A": 5, "AB": 9, "BCD": 4, "ABCD": 2}
    expected = over_all_orders("ABCD", lambda held: sum(n for own, n in counts.items() if held >= set(own)))
    journeys = from_rows(*[(">".join(held + held[0]), count, 0) for held, count in counts.items()])
    assert attribution.shapley(journeys, game="count").conversions == pytest.approx(expected)


def test_sampled_values_are_near_the_exact_ones():
    rng = np.random.default_rng(0)
    effects = np.tile(rng.gamma(2, 0.3, 14), 2000)  # The same game among other channels gets other orders.
    sets = Paths(np.arange(len(effects)), np.full(2000, 14))

    def worth(fold):
        return expit(fold(np.add, effects) - 4)

    sampled = coalitions.shapley_values(sets, worth, 0, coalitions.FULL).reshape(-1, 14)
    exact = coalitions.shapley_values(sets.take(np.arange(1)), worth, 0, coalitions.Effort(14, 0))
    np.testing.assert_allclose(sampled.mean(axis=0), exact, rtol=0.003)
    assert (sampled / exact).std() < 0.045
    np.testing.assert_allclose(sampled.sum(axis=1), expit(effects[:14].sum() - 4) - expit(-4))


def test_a_journey_through_a_hundred_channels(from_rows):
    names = [f"C{index:03}" for index in range(100)]
    rows = [(name, 400 if name == "C000" else 10, 600) for name in names]
    credit = attribution.shapley(from_rows(*rows, (">".join(names), 1, 0)))
    shares = credit.conversions - [row[1] for row in rows]
    assert shares.sum() == pytest.approx(1)
    assert shares.argmax() == 0
    alone = from_rows((">".join(names[::-1]), 1, 0))
    assert attribution.by_journey(credit, alone)["conversions"].to_list() == pytest.approx(shares)
