import numpy as np
import polars as pl
import pytest

from jaxmta import attribution


def test_three_paths_by_hand(from_rows):
    credit = attribution.probabilistic(from_rows(("A", 1, 99), ("B", 50, 50), ("A > B", 1, 9)))
    both = credit.contributions().filter(pl.col("channels") == "A + B")
    assert both["contribution"].to_list() == pytest.approx([-0.172727, 0.272727], abs=1e-6)
    assert credit.conversions == pytest.approx([1, 51])


def test_the_formula_journey_by_journey(simulated, one_by_one):
    holds, converted = one_by_one[0] > 0, one_by_one[1]
    rate = np.array([[converted[one & other].mean() for one in holds.T] for other in holds.T])
    expected, raw = np.zeros(6), np.full(holds.shape, np.nan)
    for row in np.flatnonzero(converted):
        own = np.flatnonzero(holds[row])
        for i in own:
            pairs = [rate[i, j] - rate[i, i] - rate[j, j] for j in own if j != i]
            raw[row, i] = rate[i, i] + (sum(pairs) / (2 * len(pairs)) if pairs else 0)
        expected[own] += raw[row, own].clip(0) / raw[row, own].clip(0).sum()
    credit = attribution.probabilistic(simulated)
    assert credit.conversions == pytest.approx(expected)
    assert credit.coefficient == pytest.approx(np.nanmean(raw, axis=0))


def test_predictions_are_calibrated_and_rank_journeys(simulated, one_by_one):
    predicted = attribution.predict(attribution.probabilistic(simulated), simulated)
    probability, converted = predicted.sort(pl.col("user").cast(int))["probability"].to_numpy(), one_by_one[1]
    assert probability.mean() == pytest.approx(converted.mean(), abs=1e-6)
    assert probability[converted].mean() > probability[~converted].mean() + 0.05
