"""What the user knows: priors on ROAS, lift tests, holidays and outliers."""

import dataclasses
import datetime

import jax
import numpy as np
import numpyro.distributions as dist
import polars as pl
import pytest
from numpyro.infer.util import log_density as joint
from scipy import stats

from jaxmta import DataError, mmm, simulate
from jaxmta.mmm import baseline, checks, density, lift, linear, returns, scaling

WEEKS = [datetime.date(2022, 1, 3) + datetime.timedelta(weeks=n) for n in range(80)]
GEOS = simulate.market(33, channels=3, controls=1, geos=2, key=2)
TEST = {
    "channel": "search",
    "start": WEEKS[20],
    "end": WEEKS[23],
    "spend_change": 9e3,
    "lift": 2e4,
    "standard_error": 3e3,
}


def geo_data():
    """With a price, a channel that is bought by reach, and organic media."""
    random, rows = np.random.default_rng(0), len(GEOS.table)
    table = GEOS.table.with_columns(
        price=random.uniform(1, 3, rows), people=pl.col("search") * 7, times=random.uniform(1, 5, rows)
    )
    options = {"reach": {"search": "people"}, "frequency": {"search": "times"}, "revenue_per_unit": "price"}
    return mmm.read(
        table,
        date="week",
        kpi="sales",
        spend=["tv", "search"],
        organic="social",
        controls="control_1",
        geo="geo",
        **options,
    )


def with_draws(data, model, problem, positions, tests=()):
    """A fit whose draws are these positions."""
    with jax.enable_x64(True):
        complete = jax.jit(jax.vmap(lambda x: density.complete(np.zeros(linear.size(problem.factors)), x, problem)))
        draws = {name: np.asarray(values)[None] for name, values in complete(positions).items()}
    draws["period"] = draws["period"][..., :33]
    setup, steps = scaling.set_up(data, model), np.zeros((1, len(positions)))
    return mmm.Fit(data, model, setup.frame, draws, mmm.convergence.Convergence({}, {}, steps, steps), (), tests)


def test_the_sampler_s_roas_and_lifts_are_exactly_those_of_the_results():
    data = geo_data()
    model = mmm.Model(
        roas={"tv": (1, 4), "search": (2, 3)},
        trend=None,
        carryover={"tv": "weibull", "social": "delayed"},
        saturation={"search": "logistic"},
        max_lag={"search": "3w"},
    )
    held_back = {"channel": "tv", "geos": "geo_2", "spend_change": -5e3, "lift": -1e4, "measured_to": WEEKS[24]}
    rows = pl.DataFrame([TEST, TEST | held_back, TEST | {"start": WEEKS[37], "end": WEEKS[39]}])
    problem = mmm.prepare(data, model, np.float64, lift_tests=rows)
    position = np.random.default_rng(0).uniform(-1, 1, problem.size)
    fit = with_draws(data, model, problem, position[None], lift.read(rows, data))
    np.testing.assert_allclose(returns.roas_draws(fit, fit.parameters), fit.parameters["roas"], rtol=1e-9)
    with jax.enable_x64(True):
        lifts = jax.jit(lambda x: density.sampled_parts(mmm.constrain(x, problem)[0], problem).lift)(position)
    np.testing.assert_allclose(3e3 * np.asarray(lifts), checks.lift_table(fit)["mean"], rtol=1e-9)
    organic = mmm.contribution_totals(fit).filter(channel="social")["mean"].item()
    assert organic / np.nansum(data.kpi) == pytest.approx(fit.parameters["share"].item())
    assert mmm.coordinates(fit, "retention") == {"retention_channel": ["search", "social"]}
    assert mmm.coordinates(fit, "split") == {"split_channel": ["social"]}


def test_a_range_is_the_prior_s_90_percent_interval(known_fit):
    fit = known_fit({"tv": np.tile([0.0, 300, 120], 20), "web": np.tile([20.0, 60], 30)})
    table = mmm.roas(dataclasses.replace(fit, model=dataclasses.replace(fit.model, roas={"web": (1, 4)})))
    assert table.select("prior_low", "prior_high").row(1) == pytest.approx((1, 4), rel=0.08)


def test_a_lift_is_the_data_against_the_data_without_the_change(known_fit):
    spend = np.tile([100.0, 300, 0, 200], 15)
    fit = known_fit({"search": spend})

    def kpi(changed, weeks):
        return mmm.predict(fit, {"week": WEEKS[:60], "search": changed})["mean"][:weeks].sum()

    added, held_back = spend.copy(), spend.copy()
    added[20:24] *= 1 - 150 / 600
    held_back[20:24] += 25
    rows = [TEST | {"spend_change": 150}, TEST | {"spend_change": -100, "lift": -5, "measured_to": WEEKS[25]}]
    found = checks.lift_table(dataclasses.replace(fit, lift_tests=lift.read(pl.DataFrame(rows), fit.data)))
    assert found["mean"].to_list() == pytest.approx(
        [kpi(spend, 60) - kpi(added, 60), kpi(spend, 26) - kpi(held_back, 26)]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"channel": "social"}, "not a paid channel in row 1"),
        ({"geos": "geo_1|Mars"}, "unknown geo"),
        ({"spend_change": 1e9}, "more than the data's spend"),
        ({"spend_change": -9e3}, "opposite sign"),
        ({"spend_change": 0}, "is 0"),
        ({"standard_error": 0}, "not above 0"),
        ({"end": WEEKS[19]}, "before the start"),
        ({"end": WEEKS[50]}, "after the data"),
        ({"start": "2021-12-31"}, "before the data"),
        ({"measured_to": WEEKS[21]}, "before the end"),
    ],
)
def test_bad_lift_tests(change, message):
    with pytest.raises(DataError, match=message):
        lift.read(pl.DataFrame(TEST | change), geo_data())


@pytest.mark.parametrize("column", ["geos", "Geo", "State"])
def test_a_test_s_geos_are_found_under_any_likely_name(column):
    data = dataclasses.replace(geo_data(), geo_column="State")
    assert lift.read(pl.DataFrame(TEST | {column: "geo_2"}), data)[0].geos == ("geo_2",)


def test_lift_tests_are_dated_as_the_data_is(market):
    table = market.table.with_columns(pl.col("week").dt.strftime("%d/%m/%Y"))
    data = mmm.read(table, date="week", kpi="sales", spend=market.channels, date_format="%d/%m/%Y")
    (test,) = lift.read(pl.DataFrame(TEST | {"start": "07/02/2022", "end": "07/03/2022"}), data)
    assert (test.first, test.last) == (5, 9)


@pytest.mark.filterwarnings("ignore:the chains have not converged")
def test_a_lift_test_corrects_spend_that_follows_hidden_demand(market, refit):
    hidden = market.table["search"].to_numpy()
    table = market.table.with_columns(pl.col("sales") + 3 * (hidden - hidden.mean()))
    without = market.spend.copy()
    without[30:43, 1] = 0
    gain = (market.response(market.spend) - market.response(without)).sum()
    test = {"start": WEEKS[30], "end": WEEKS[42], "spend_change": hidden[30:43].sum(), "lift": gain}
    tests = pl.DataFrame(TEST | test | {"standard_error": gain / 50})
    naive, tested = (mmm.roas(refit(table, lift_tests=rows))["mean"][1] for rows in (None, tests))
    assert naive > 1.3 * market.roas["search"] and tested == pytest.approx(market.roas["search"], rel=0.1)


@pytest.mark.parametrize("noise", ["normal", "student_t"])
def test_the_sampled_density_is_the_numpyro_model_s_under_a_change_of_variables(noise):
    """With geos and a lift test. The two may differ by a constant only."""
    model = mmm.Model(noise=noise, harmonics=1, priors={"half": dist.Gamma(3.0, 2.0)})
    problem, random = (
        mmm.prepare(geo_data(), model, np.float64, lift_tests=pl.DataFrame(TEST)),
        np.random.default_rng(0),
    )
    extra = linear.size(problem.factors) * (noise == "normal")

    def everything(free):
        position, normal = free[: problem.size], free[problem.size :]
        values = density.complete(normal, position, problem) | mmm.constrain(position, problem)[0]
        return {name: value for name, value in values.items() if name not in ("beta", "standard")}

    def flat(free):
        return jax.numpy.concatenate([value.ravel() for value in everything(free).values()])

    @jax.jit
    def both(free):
        whole = joint(mmm.numpyro_model, (problem,), {}, everything(free))[0]
        return mmm.log_density(free[: problem.size], problem), whole, jax.jacfwd(flat)(free)

    gaps = []
    with jax.enable_x64(True):
        for free in random.uniform(-1, 1, (3, problem.size + extra)):
            ours, whole, jacobian = jax.device_get(both(free))
            gaps.append(ours + stats.norm.logpdf(free[problem.size :]).sum() - whole - np.linalg.slogdet(jacobian)[1])
    assert np.ptp(gaps) < 1e-5


@pytest.mark.filterwarnings("ignore:the chains have not converged")
def test_student_t_noise_shrugs_off_outliers(market, market_fit, refit):
    spikes = np.isin(np.arange(111), np.argsort(-market.spend[:, 0])[:3]) * 3e6
    table = market.table.with_columns(pl.col("sales") + spikes)
    plain = refit(table)
    robust = mmm.fit(plain.data, mmm.Model(noise="student_t", harmonics=2), chains=2, warmup=200, draws=200)
    clean = mmm.roas(market_fit)["mean"][0]
    assert mmm.roas(robust)["mean"][0] == pytest.approx(clean, rel=0.1) and mmm.roas(plain)["mean"][0] > 1.25 * clean
    assert "outliers" in mmm.diagnose(plain).findings["check"]


def test_holidays_fall_in_their_weeks_past_and_future(market_data):
    setup = scaling.set_up(market_data, mmm.Model(holidays="us"))
    periods = np.arange(160)
    own_week = baseline.bases(setup, periods)["holidays"][
        :, 0, 3 * list(setup.frame.holidays).index("Thanksgiving Day") + 1
    ]
    assert market_data.calendar.dates(periods[own_week > 0]).astype(str).tolist() == [
        "2022-11-21",
        "2023-11-20",
        "2024-11-25",
    ]
    own = scaling.set_up(market_data, mmm.Model(holidays={"sale": ["2022-03-09", datetime.date(2022, 3, 10)]}))
    assert np.argwhere(baseline.bases(own, periods)["holidays"][:, 0]).tolist() == [[8, 0], [9, 1], [10, 2]]


@pytest.mark.filterwarnings("ignore:the chains have not converged")
def test_a_moving_holiday_is_learnt_and_forecast(market):
    days = ["2022-04-13", "2023-03-08", "2024-03-06"]
    peaks = np.isin(np.arange(111), [14, 61]) * 5e5
    data = mmm.read(market.table.with_columns(pl.col("sales") + peaks), date="week", kpi="sales", spend=market.channels)
    fit = mmm.fit(
        data, mmm.Model(holidays={"fair": days}, trend="linear", harmonics=0), chains=2, warmup=300, draws=300
    )
    future = {"week": [WEEKS[0] + datetime.timedelta(weeks=n) for n in range(111, 118)]} | dict.fromkeys(
        market.channels, [4e4] * 7
    )
    forecast = mmm.predict(fit, future)["mean"]
    assert forecast[2] - forecast[6] == pytest.approx(5e5, rel=0.3)
