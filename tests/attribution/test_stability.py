from functools import partial

import numpy as np
import pytest

import jaxmta
from jaxmta import DataError, FitWarning, attribution


def test_the_spread_of_shares_is_that_of_sampling_without_replacement(from_rows):
    journeys = from_rows(("A", 300, 5000), ("B", 700, 5000), ("", 400, 0))
    result = attribution.stability(attribution.linear, journeys, repeats=400, size=1000)
    assert (result.converters, result.nulls, result.v_metric, result.a_metric) == (200, 800, None, None)
    assert result.share_spread == pytest.approx(np.sqrt(0.3 * 0.7 / 200 * 800 / 999), rel=0.1)
    assert result.table()["share"].to_list() == pytest.approx([0.7, 0.3], abs=0.005)


def test_the_metrics_of_plain_regression_match_theory(from_rows):
    journeys = from_rows(("A", 2e6, 38e6), ("A > B", 8e6, 2e6))
    plain = partial(attribution.bagged_logistic, bags=1, row_fraction=1, channel_fraction=1)
    result = attribution.stability(plain, journeys, repeats=60, size=5000)
    log_odds_ratio_sd = np.sqrt(1 / 200 + 1 / 3800 + 1 / 800 + 1 / 200)
    assert result.v_metric == pytest.approx(log_odds_ratio_sd / 2, rel=0.2)  # A is constant, so its own is 0.
    assert result.a_metric == pytest.approx(0.08, abs=0.002)


def test_the_test_sample_shares_no_journey_with_the_training_sample(from_rows):
    journeys = from_rows(*[(f"C{index}", int(index < 20), int(index >= 20)) for index in range(100)])
    result = attribution.stability(attribution.markov, journeys, repeats=5)
    assert result.a_metric == pytest.approx(0.2)  # Any journey seen in training would be classified rightly.


def test_a_row_equals_its_journeys_one_by_one(from_rows):
    merged = from_rows(("A > B", 3, 7), ("B", 5, 9))
    singly = from_rows(("B", 2, 9), *[("A > B", 1, 0)] * 3, ("B", 3, 0), *[("A > B", 0, 1)] * 7)
    shares = [attribution.stability(attribution.markov, each, repeats=5, key=3).shares for each in (merged, singly)]
    np.testing.assert_array_equal(*shares)


def test_samples_keep_their_times(simulated, tmp_path):
    method = partial(attribution.time_decay, half_life="1d")
    jaxmta.save(attribution.stability(method, simulated, repeats=20), tmp_path / "stability.npz")
    shares, whole = jaxmta.load(tmp_path / "stability.npz").shares, method(simulated).conversions
    np.testing.assert_allclose(shares.mean(axis=0), whole / whole.sum(), atol=0.005)
    rows = np.arange(len(simulated.row_path))[::-1]
    reversed_rows = simulated.select(rows, simulated.row_weights.take(rows))
    np.testing.assert_allclose(method(reversed_rows).conversions, whole)


def test_the_fits_warnings_become_one(from_rows):
    with pytest.warns(FitWarning, match="of 10 fits gave a warning") as issued:
        result = attribution.stability(attribution.shapley, from_rows(("A", 50, 200), ("B", 50, 200)), repeats=10)
    assert len(issued) == len(result.warnings) == 1


def test_one_conversion_is_too_few(from_rows):
    with pytest.raises(DataError, match="two or more"):
        attribution.stability(attribution.linear, from_rows(("A", 1, 9)))
