"""Attribution beside a media mix whose draws are set by hand, on a log whose credit is known."""

import dataclasses
import datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import jaxmta
from jaxmta import DataError, FitWarning, attribution, combine, mmm

SPEND = {"a": np.tile([120.0, 0, 0, 120], 15), "b": np.tile([10.0, 40], 30), "c": np.tile([5.0, 25], 30)}
START, END = datetime.date(2022, 10, 10), datetime.date(2022, 12, 26)  # 12 weeks, which spend 720, 300 and 180
TOUCHES = [("A", "brand")] * 4 + [("A", "Generic")] * 2 + [("Banner", "brand"), ("Email", None), ("Email", None)]
NAMES = {"channels": {"Banner": "b"}}


def log(days=range(-3, 86)):
    """Each day has 10 orders worth 2: one for each of the touches, and one with none."""
    rows = []
    for day in days:
        noon = datetime.datetime.combine(START, datetime.time(12)) + datetime.timedelta(day)
        rows += [(f"{day} {n}", noon - datetime.timedelta(hours=1), *touch, None) for n, touch in enumerate(TOUCHES)]
        rows += [(f"{day} {n}", noon, None, None, 2.0) for n in range(10)]
        rows += [(f"{day} idle {n}", noon, *touch, None) for n, touch in enumerate(TOUCHES)]
    table = pl.DataFrame(rows, ["user", "time", "channel", "campaign", "value"], orient="row", infer_schema_length=None)
    roles = {"conversion": "sold", "value": "value", "touch_columns": "campaign"}
    table = table.with_columns(sold=pl.col("value").is_not_null())
    return attribution.read_events(table, user="user", time="time", channel="channel", **roles)


JOURNEYS = log()
CREDIT = attribution.last_touch(JOURNEYS)
COST = pl.DataFrame(
    {"channel": ["a", "A", "Banner"], "campaign": ["Brand", "generic", "brand"], "cost": [180, 540, 300]}
)


@pytest.fixture(scope="module")
def fit(known_fit):
    beta = np.array([70.0, 55, 20]) * np.random.default_rng(0).lognormal(0, [0.1, 0.6, 0.1], (8, 3))
    return known_fit(SPEND, half=np.array([80.0, 30, 10]), beta=beta)


def test_both_figures_cover_the_whole_weeks_of_the_log_and_nothing_is_dropped(fit):
    found = combine.compare_roas(fit, CREDIT, JOURNEYS, of="value", **NAMES)
    table, own = found.table(), mmm.roas(fit, start=START, end=END)
    assert table.select("channel", "attributed_as", "verdict").rows() == [
        ("a", "A", "attribution higher"),
        ("b", "Banner", "attribution lower"),
        ("c", None, "media mix only"),
        ("Email", "Email", "attribution only"),
        ("(no touch)", "(no touch)", "attribution only"),
    ]
    np.testing.assert_allclose(table["mmm", "mmm_low", "mmm_high"][:3], own["mean", "low", "high"])
    assert table["attributed"][:2].to_list() == pytest.approx([84 * 12 / 720, 84 * 2 / 300])
    assert table["ratio"][0] == pytest.approx(1.4 / own["mean"][0]) and table["credit"].sum() == pytest.approx(84 * 20)
    assert found.covered == pytest.approx(84 * 20 / sum(range(140, 152)))


@pytest.mark.filterwarnings("ignore:.*no more than chance")
@pytest.mark.parametrize("method", [attribution.markov, attribution.shapley, attribution.probabilistic])
def test_a_method_s_own_totals_and_intervals_are_kept(fit, method):
    journeys = log(range(84))
    credit = method(journeys, resamples=50)
    ours = combine.compare_roas(fit, credit, journeys, of="value").table().row(0, named=True)
    own = credit.table().filter(channel="A").select("value", "value_low", "value_high").row(0)
    assert [720 * ours[f"attributed{end}"] for end in ("", "_low", "_high")] == pytest.approx(own, rel=1e-3)


def test_channels_can_be_added_up_on_either_side(fit):
    names = {"Banner": ["c", "b"], "Email": "b", "A": None}
    table = combine.compare_roas(fit, CREDIT, JOURNEYS, of="value", channels=names).table()
    assert table.select("channel", "attributed_as", "spend", "credit").row(0) == ("b + c", "Banner, Email", 480, 504)
    assert table["verdict"][:3].to_list() == ["agree", "media mix only", "attribution only"]


def test_a_priced_kpi_is_compared_in_money_or_in_units(fit):
    priced = dataclasses.replace(fit, data=dataclasses.replace(fit.data, kpi=fit.data.kpi / 2))
    priced = dataclasses.replace(priced, data=dataclasses.replace(priced.data, revenue_per_unit=np.full((60, 1), 2.0)))
    money, units = (combine.compare_roas(priced, CREDIT, JOURNEYS, of=of) for of in ("value", "conversions"))
    assert combine.campaign_roas(priced, CREDIT, JOURNEYS, of="conversions").unit == "revenue per spend"
    assert (money.unit, units.unit) == ("revenue per spend", "units of sales per spend")
    assert money.table()["mmm", "attributed"].row(0) == pytest.approx((units.table()["mmm", "attributed"] * 2).row(0))


def test_a_path_table_needs_its_dates_and_its_channels_can_be_the_campaigns(fit):
    paths = {"path": ["Brand", "Generic > Brand", "Generic"], "conv": [900, 300, 300]}
    journeys = attribution.read_paths(paths, path="path", conversions="conv")
    given, names = (fit, attribution.first_touch(journeys), journeys), {"Brand": "a", "Generic": "a"}
    with pytest.raises(DataError, match="no times"):
        combine.compare_roas(*given, of="conversions", channels=names)
    with pytest.raises(DataError, match="lacks some of the spend"):
        combine.compare_roas(*given, of="conversions", channels=names, start=START, end="2023-06-01")
    cost = {"channel": ["Brand", "Generic"], "cost": [360, 360]}
    table = combine.campaign_roas(*given, channels=names, cost=cost, start=START, end=END).table()
    whole = mmm.roas(fit, start=START, end=END)["mean"][0]
    assert table["roas"][:2].to_list() == pytest.approx([1.2 * whole, 0.8 * whole])


def test_campaigns_share_what_their_channel_caused(fit, tmp_path):
    found = combine.campaign_roas(fit, CREDIT, JOURNEYS, campaign="Campaign", cost=COST, **NAMES)
    table, own = found.table(), mmm.roas(fit, start=START, end=END)
    assert table["channel"].to_list() == ["a", "a", "b", "c", "(no touch)", "Email"]
    assert table["campaign"].to_list() == ["brand", "Generic", "brand", None, None, None]
    assert table["incremental"].sum() == pytest.approx(own["incremental"].sum())
    wanted = own["mean", "low", "high"].to_numpy()[[0, 0, 1, 2]] * [[8 / 3], [4 / 9], [1], [1]]
    np.testing.assert_allclose(table["roas", "roas_low", "roas_high"][:4], wanted)
    weeks = pl.DataFrame({"date": [START + datetime.timedelta(weeks=n) for n in range(-5, 20)]})
    by_week = COST.join(weeks, how="cross").with_columns(pl.col("cost") / 12)
    assert_frame_equal(
        combine.campaign_roas(fit, CREDIT, JOURNEYS, campaign="campaign", cost=by_week, **NAMES).table(), table
    )
    for result in (found, combine.compare_roas(fit, CREDIT, JOURNEYS, of="value")):
        jaxmta.save(result, tmp_path / "result.npz")
        assert repr(jaxmta.load(tmp_path / "result.npz")) == repr(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"channels": {"Baner": "b"}}, "names 'Baner'"),
        ({"channels": {"Banner": "d"}}, "names 'd'"),
        ({"channels": {"A": None}}, "Pair them in channels"),
        ({"channels": {"A": ["a", "b"], "Banner": ["b", "c"]}}, "'b' more than once"),
        ({"start": "2022-08-01"}, "no journey converts from 2022-08-01 to 2022-10-06"),
        ({"end": "2022-08-01"}, "no whole period"),
        ({"campaign": "ad"}, "touch_columns"),
        ({"cost": COST[1:]}, "'a' cost 540, but the media mix has it spend 720"),
        ({"cost": COST.with_columns(pl.col("channel").replace("a", "z"))}, "not a known channel in row 1"),
    ],
)
def test_bad_requests(fit, options, message):
    with pytest.raises(DataError, match=message):
        combine.campaign_roas(fit, CREDIT, JOURNEYS, **{"campaign": "campaign"} | options)


def test_sides_that_do_not_belong_together_are_refused_or_warned_of(fit):
    with pytest.raises(DataError, match="other journeys"):
        combine.compare_roas(fit, CREDIT, log(range(30)), of="value")
    stray = log([-200, *range(84)])
    with pytest.raises(DataError, match="no journey converts"):
        combine.compare_roas(fit, attribution.linear(stray), stray, of="value")
    for factor in (0.02, 50):
        other = dataclasses.replace(fit, data=dataclasses.replace(fit.data, kpi=factor * fit.data.kpi))
        with pytest.raises(DataError, match="not of one measure"):
            combine.compare_roas(other, CREDIT, JOURNEYS, of="value")
    with pytest.warns(FitWarning, match="the log is a sample"):
        combine.compare_roas(fit, CREDIT, JOURNEYS, of="conversions")
    with pytest.warns(FitWarning, match="'gen' cost 540 and touch no conversion"):
        misspelt = COST.with_columns(pl.col("campaign").replace("generic", "gen"))
        combine.campaign_roas(fit, CREDIT, JOURNEYS, campaign="campaign", cost=misspelt, **NAMES)
