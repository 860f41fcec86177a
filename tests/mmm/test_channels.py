"""Parts by channel, reach and frequency, and half-lives, from draws that are set by hand."""

import dataclasses
import datetime

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import weibull_min

from jaxmta import DataError, mmm

WEEKS = [datetime.date(2022, 1, 3) + datetime.timedelta(weeks=n) for n in range(70)]
REACH, TIMES = np.tile([0.0, 300, 120, 50], 15), np.tile([0, 1.0, 2, 4, 8], 12).clip(1)


def carried(media, weights):
    return lfilter(weights / weights.sum(), 1, media)


def test_each_channel_has_its_own_parts_and_lags(known_fit):
    fit = known_fit({"a": REACH, "b": REACH[::-1], "c": 50 * TIMES})
    model = dataclasses.replace(
        fit.model,
        carryover={"b": "weibull"},
        saturation={"a": "logistic", "b": "power", "c": "michaelis_menten"},
        max_lag={"c": "3w"},
    )
    scale = fit.frame.media_scale[0]
    values = {"retention": [0.3, 0.7], "delay_scale": [2], "delay_shape": [1.5], "exponent": [0.5]}
    values["half"] = [80 / scale[0], 200 / scale[2]]
    fit = dataclasses.replace(fit, model=model, draws=fit.draws | {k: np.array([[v]]) for k, v in values.items()})
    a = carried(REACH, 0.3 ** np.arange(8)) * np.log(3) / 80
    b = carried(REACH[::-1], weibull_min.pdf(np.arange(8) + 0.5, 1.5, scale=2))
    c = carried(50 * TIMES, 0.7 ** np.arange(3))
    wanted = np.column_stack([(1 - np.exp(-a)) / (1 + np.exp(-a)), np.sqrt(b / scale[1]), c / (c + 200)])
    np.testing.assert_allclose(mmm.contributions(fit)["a", "b", "c"], 50 * wanted[7:], rtol=1e-9)

    weeks = np.linspace(0, 8, 80_001)
    density = weibull_min.pdf(weeks + 0.5, 1.5, scale=2)
    halves = [np.log(0.5) / np.log(0.3), weeks[density > density.max() / 2].max(), np.log(0.5) / np.log(0.7)]
    np.testing.assert_allclose(mmm.half_lives(fit)["mean"], 7 * np.array(halves), rtol=1e-3)


def test_a_half_life_ends_with_the_carryover(known_fit):
    assert mmm.half_lives(known_fit({"tv": REACH}, retention=0.99))["mean"].item() == pytest.approx(56)


@pytest.fixture(scope="module")
def reach_fit(known_fit):
    columns = {"people": REACH, "times": np.where(REACH > 0, TIMES, 0)}
    fit = known_fit(
        {"web": TIMES, "tv": REACH * TIMES / 10}, columns=columns, reach={"tv": "people"}, frequency={"tv": "times"}
    )
    curve = {"frequency_half": 2.5 / fit.frame.frequency_scale[1], "frequency_slope": 3.0}
    return dataclasses.replace(fit, draws=fit.draws | {name: np.full((1, 1, 1), x) for name, x in curve.items()})


def reach_effect(fit, reach, times):
    def seen(times):
        return times**3 / (times**3 + 2.5**3)

    media = carried(reach * seen(times) / seen(fit.frame.frequency_scale[1]), 0.5 ** np.arange(8))
    return 50 * media / (media + 100)


def test_reach_counts_by_its_frequency(reach_fit):
    np.testing.assert_allclose(mmm.contributions(reach_fit)["tv"], reach_effect(reach_fit, REACH, TIMES)[7:])
    usual = np.average(TIMES[-52:], weights=REACH[-52:])
    future = {"week": WEEKS[60:61], "web": [0]}
    by_spend, by_reach = future | {"tv": [10 * usual]}, future | {"people": [100], "times": [usual]}
    assert mmm.what_if(reach_fit, by_spend, against=by_reach)["mean"].abs().max() < 1e-9
    oftener = mmm.predict(reach_fit, by_reach | {"times": [9]})["mean"] - mmm.predict(reach_fit, by_reach)["mean"]
    ends = [reach_effect(reach_fit, np.r_[REACH, 100], np.r_[TIMES, times])[-1] for times in (9, usual)]
    assert oftener.item() == pytest.approx(ends[0] - ends[1])


def test_the_best_frequency_is_where_an_impression_earns_most(reach_fit, known_fit):
    found = mmm.best_frequency(reach_fit).row(0, named=True)
    assert found["channel"] == "tv" and found["best"] == pytest.approx(2.5 * 2 ** (1 / 3), rel=0.07)
    assert found["frequency"] == pytest.approx(np.average(TIMES[7:], weights=REACH[7:]))
    assert found["best_roas"] > found["roas"] == pytest.approx(mmm.roas(reach_fit)["mean"][1])
    with pytest.raises(DataError, match="no channel has a frequency"):
        mmm.best_frequency(known_fit({"tv": REACH}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reach": {"tv": "people"}}, "needs both"),
        ({"reach": {"tv": "people"}, "frequency": {"tv": "times"}}, "'times' .* 0 beside a reach in row 2"),
        ({"reach": {"tv": "people"}, "frequency": {"tv": "times"}, "exposure": {"tv": "x"}}, "both an exposure"),
    ],
)
def test_bad_reach(known_fit, options, message):
    with pytest.raises(DataError, match=message):
        known_fit({"tv": REACH}, columns={"people": REACH, "times": TIMES - 1}, **options)


def test_an_estimated_frequency_may_be_under_1(known_fit):
    options = {"reach": {"tv": "people"}, "frequency": {"tv": "times"}}
    fit = known_fit({"tv": REACH}, columns={"people": REACH, "times": 0.98 * TIMES}, **options)
    assert fit.data.frequency.min() == 0.98
