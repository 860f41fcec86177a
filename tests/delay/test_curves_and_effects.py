import numpy as np
import polars as pl
import pytest
from scipy import special, stats

from jaxmta import delay, simulate


def test_the_curve_has_scipys_kaplan_meier_and_a_fit_beside_it(spiky_table, spiky_clicks, spiky_fit):
    table = delay.curve(spiky_fit, spiky_clicks, by="campaign").filter(campaign="campaign_1").drop_nulls()
    rows = (spiky_table["campaign"] == "campaign_1").to_numpy()
    times = stats.CensoredData.right_censored(spiky_clicks.time[rows], ~spiky_clicks.converted[rows])
    estimate = stats.ecdf(times).cdf
    np.testing.assert_allclose(table["kaplan_meier"], estimate.evaluate(table["days"]), atol=1e-12)
    np.testing.assert_allclose(table["high"], estimate.confidence_interval(0.9).high.evaluate(table["days"]), atol=1e-9)
    assert len(table) > 30
    assert table.select(pl.col("fitted").is_between("low", "high").mean()).item() > 0.9


def test_the_curve_shows_where_one_exponential_fails(spiky_clicks):
    table = delay.curve(delay.fit(spiky_clicks, distribution="exponential", penalty=4), spiky_clicks)
    early = table.filter(pl.col("days") > 1 / 24).row(0, named=True)
    assert early["fitted"] < early["low"] / 5


def test_coefficients_are_the_true_effects_within_their_errors(read_spiky):
    log = simulate.clicks(100_000, days=20, probability=0.2, categorical={"campaign": 40}, numeric=())
    clicks = read_spiky(log.table.cast({"clicked": pl.Date, "bought": pl.Date}), as_of="2024-01-20")
    table = delay.coefficients(delay.fit(clicks, distribution="exponential", penalty=1))
    truth = log.table.select(value="campaign", true_logit=special.logit(log.probability), slow=np.log(log.mean_delay))
    truth = truth.with_columns(pl.exclude("value") - pl.exclude("value").mean()).group_by("value")
    table = table.join(truth.agg(pl.all().first(), rows=pl.len()), on="value")
    assert table["feature"].to_list() == ["campaign"] * 40
    assert (table["clicks"] == table["rows"]).all()
    for name, true in {"logit": table["true_logit"], "log_rate": -table["slow"]}.items():
        misses = (table[name] - true) / table[f"{name}_error"]
        assert np.sqrt((misses**2).mean()) == pytest.approx(1, abs=0.3)
