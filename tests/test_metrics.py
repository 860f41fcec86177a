"""The metrics, against scikit-learn and small cases worked out in full."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from sklearn import metrics as reference

from jaxmta import DataError, metrics

SCORES = [metrics.auc, metrics.log_loss, metrics.calibration, metrics.calibration_error]
rows = st.lists(st.tuples(st.booleans(), st.sampled_from([0.01, 0.2, 0.5, 0.7, 0.999])), max_size=40)


@given(rows)
def test_auc_and_log_loss_equal_scikit_learns_with_ties(rows):
    outcome, probability = zip(*rows, (True, 0.3), (False, 0.2), strict=True)
    assert metrics.auc(outcome, probability) == pytest.approx(reference.roc_auc_score(outcome, probability))
    assert metrics.log_loss(outcome, probability) == pytest.approx(reference.log_loss(outcome, probability))


weighted_rows = st.lists(
    st.tuples(st.booleans(), st.sampled_from([0.1, 0.5, 0.7]), st.integers(0, 3), st.sampled_from("abc")), max_size=40
).map(lambda rows: map(np.array, zip(*rows, (True, 0.3, 1, "a"), (False, 0.2, 2, "a"), strict=True)))


@given(weighted_rows)
def test_a_weight_counts_as_that_many_rows(rows):
    outcome, probability, weights, _ = rows
    for score in SCORES:
        repeated = score(outcome.repeat(weights), probability.repeat(weights))
        assert score(outcome, probability, weights) == pytest.approx(repeated)


@given(weighted_rows)
def test_grouped_auc_equals_a_loop_over_the_groups(rows):
    outcome, score, weights, groups = rows
    members = [np.repeat(np.arange(len(groups)), weights * (groups == name)) for name in "abc"]
    mixed = [group for group in members if len(set(outcome[group])) == 2]
    aucs = [reference.roc_auc_score(outcome[group], score[group]) for group in mixed]
    expected = np.average(aucs, weights=list(map(len, mixed)))
    assert metrics.grouped_auc(outcome, score, groups, weights) == pytest.approx(expected)


def test_telling_users_apart_earns_no_grouped_auc():
    outcome, users = [0, 0, 0, 1, 0, 1, 1, 1], [1, 1, 1, 1, 2, 2, 2, 2]
    assert (metrics.auc(outcome, users), metrics.grouped_auc(outcome, users, users)) == (0.75, 0.5)
    assert math.isnan(metrics.grouped_auc(outcome, users, groups=outcome))


def test_errors_that_cancel_pass_the_ratio_and_show_in_the_bins():
    outcome, probability = [0, 1, 0, 1], [0.1, 0.1, 0.9, 0.9]
    assert metrics.calibration(outcome, probability) == pytest.approx(1)
    assert metrics.calibration_error(outcome, probability) == pytest.approx(0.4)


@pytest.mark.parametrize("weight", [1, 1e-3])
def test_a_bins_interval_is_wilsons_whatever_the_weights_unit(weight):
    outcome, probability = np.arange(60) >= 53, np.repeat([0.1, 0.3], 30)
    bins = metrics.calibration_bins(outcome, probability, np.full(60, weight))
    expected = [stats.binomtest(hits, 30).proportion_ci(0.9, "wilson") for hits in (0, 7)]
    np.testing.assert_allclose(np.transpose([bins.low, bins.high]), expected, atol=1e-12)
    np.testing.assert_allclose(bins[:4], [[30, 30], [0.5, 0.5], [0.1, 0.3], [0, 7 / 30]])


def test_a_constant_prediction_is_one_bin():
    assert metrics.calibration([0, 0, 0, 1], [0.5] * 4) == pytest.approx(2)
    assert metrics.calibration_error([0, 0, 0, 1], [0.5] * 4) == pytest.approx(0.25)


def test_a_certain_miss_has_a_finite_cost():
    assert metrics.log_loss([1, 0], [0.0, 1.0]) == pytest.approx(36.04, abs=0.01)


def test_undefined_scores_are_nan():
    assert math.isnan(metrics.auc([1, 1], [0.1, 0.2]))
    assert math.isnan(metrics.calibration([0, 0], [0.1, 0.2]))
    assert all(math.isnan(score([], [])) for score in SCORES)


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize(
    ("outcome", "probability", "message"),
    [
        ([0, 1], [0.5], "do not pair up"),
        ([0, -1], [0.5, 0.5], "outcome at index 1 is -1"),
        ([0, 1], [np.nan, 0.5], "prediction at index 0 is nan"),
    ],
)
def test_bad_input_is_refused(score, outcome, probability, message):
    with pytest.raises(DataError, match=message):
        score(outcome, probability)


def test_logits_have_an_auc_and_no_log_loss():
    assert metrics.auc([0, 1], [-3, 2]) == 1
    with pytest.raises(DataError, match="not logits"):
        metrics.log_loss([0, 1], [-3, 2])


@given(st.lists(st.floats(-80, 80), min_size=1, max_size=20), st.floats(1e-6, 0.999))
def test_the_calibrating_shift_reaches_the_rate(logits, rate):
    logits, weights = np.array(logits), np.arange(1.0, len(logits) + 1)
    shift = metrics.calibrating_shift(logits, rate, weights)
    assert np.average(expit(logits + shift), weights=weights) == pytest.approx(rate, rel=1e-6)
