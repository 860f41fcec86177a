import numpy as np
import numpyro.distributions as dist
import pandas as pd
import polars as pl
import pytest

from jaxmta import DataError, FitWarning, mmm
from jaxmta.mmm import lift, pitfalls, scaling

WEEKS = np.datetime64("2024-01-01") + np.timedelta64(7, "D") * np.arange(20)
TABLE = pl.DataFrame(
    {
        "week": WEEKS,
        "sales": 1234.5 + np.arange(20) ** 2,
        "tv": 100.0 + np.arange(20) % 3,
        "web": 50.0 * (np.arange(20) % 2),
        "views": 900.0 * (np.arange(20) % 2),
        "grp": 7.0 + np.arange(20) % 4,
    }
)


def read(source, **options):
    return mmm.read(source, **{"date": "week", "kpi": "sales", "spend": ["tv", "web"]} | options)


def assert_same(one, other):
    assert (one.calendar, one.channels) == (other.calendar, other.channels)
    for name in ("kpi", "spend", "media", "control_values"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))


def test_the_order_of_columns_rows_and_exposures_does_not_matter():
    shuffled = TABLE.select(reversed(TABLE.columns)).sample(fraction=1, shuffle=True, seed=0)
    data = read(TABLE, exposure={"tv": "grp", "web": "views"})
    assert_same(read(shuffled, exposure={"web": "views", "tv": "grp"}), data)
    np.testing.assert_array_equal(data.media[:, 0], TABLE.select("grp", "views"))


def test_a_file_as_people_save_it(tmp_path):
    lines = [
        f"{day:%d/%m/%Y};{f'{sales:,.2f}'.translate({44: 46, 46: 44})};{tv:.0f} €;{web:.0f}"
        for day, sales, tv, web, *_ in TABLE.rows()
    ]
    (tmp_path / "a.csv").write_text("\n".join(["Weekly sales", "", "Week;Sales ;TV;web", *lines, ";;;"]), "utf-8")
    TABLE.write_excel(tmp_path / "a.xlsx")
    for name in ("a.csv", "a.xlsx"):
        assert_same(read(tmp_path / name), read(TABLE))


@pytest.mark.parametrize(
    ("frequency", "days"), [("D", 1), ("28D", 28), ("MS", 30.4375), ("ME", 30.4375), ("QS", 91.3125)]
)
def test_calendars_go_on_as_pandas_does(frequency, days):
    dates = pd.date_range("2023-02-01", periods=30, freq=frequency).to_numpy().astype("datetime64[D]")
    calendar = read(TABLE.with_columns(week=dates[:20])).calendar
    assert calendar.days == days
    np.testing.assert_array_equal(calendar.dates(np.arange(30)), dates)


def test_periods_counted_in_numbers_come_back_as_numbers():
    numbered = TABLE.with_columns(week=np.arange(1, 21))
    with pytest.raises(DataError, match="time_unit"):
        read(numbered)
    calendar = read(numbered, time_unit="w").calendar
    assert calendar.days == 7 and calendar.column(np.array([0, 20])).to_list() == pytest.approx([1, 21])


def with_cell(name, row, value):
    return TABLE.with_columns(TABLE[name].cast(pl.String).scatter(row, value))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.filter(pl.col("week") != WEEKS[10]), {}, r"skips 2024-03-11 \(row 10 and row 11"),
        (pl.concat([TABLE, TABLE[2]]), {}, r"2024-01-15 twice \(row 3 and row 21"),
        (with_cell("week", 4, "2024-01-30"), {}, "out of step .* row 5"),
        (with_cell("week", 19, "Total"), {}, "row 20 .* total"),
        (with_cell("tv", 3, "tbc"), {}, "'tv' .* not a number in row 4"),
        (with_cell("tv", 3, "-5"), {}, "'tv' .* negative in row 4"),
        (with_cell("tv", 3, None), {}, "'tv' .* empty in row 4"),
        (with_cell("grp", 3, "tbc"), {"controls": "grp"}, "'grp' .* not a number in row 4"),
        (with_cell("grp", 3, None), {"controls": "grp"}, "'grp' .* empty in row 4"),
        (TABLE.with_columns(web=0), {}, "'web' .* 0 in every row"),
        (with_cell("sales", 19, None).with_columns(pl.col("tv", "web") * (np.arange(20) < 19)), {}, "row 20. Remove"),
        (TABLE, {"controls": ["sales"]}, "'sales' more than once"),
        (TABLE, {"exposure": {"radio": "grp"}}, "'radio'"),
        (TABLE, {"spend": []}, "names no column"),
        (TABLE, {"revenue_per_unit": -1}, "revenue_per_unit"),
    ],
)
def test_bad_input_names_its_place(table, options, message):
    with pytest.raises(DataError, match=message):
        read(table, **options)


def test_text_controls_have_a_column_for_each_level_but_the_commonest():
    data = read(TABLE.with_columns(event=pl.Series(["na"] * 17 + ["Sale", "ｓale. ", "fair"])), controls="event")
    assert data.controls[0].labels == ["event=sale", "event=fair"]
    assert data.control_values[:, 0].sum(axis=0).tolist() == [2, 1]


def test_spend_and_exposure_that_do_not_match():
    with pytest.warns(FitWarning, match=r"'web' has 50.00 of spend with no exposure.*2024-01-08"):
        data = read(with_cell("views", 1, "0"), exposure={"web": "views"})
    assert len(data.warnings) == 1
    with pytest.warns(FitWarning, match=r"'web' has 12.00 of exposure with no spend.*2024-01-01"):
        read(with_cell("views", 0, "12"), exposure={"web": "views"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"saturation": "hil"}, "'hill'"),
        ({"max_lag": 8}, "max_lag"),
        ({"max_lag": "15w"}, "shorten max_lag"),
        ({"priors": {"retension": dist.Beta(1, 1)}}, "no parameter 'retension'"),
        ({"priors": {"half": {"radio": dist.HalfNormal(1)}}}, "'radio'"),
        ({"priors": {"half": dist.HalfNormal(np.ones(2))}}, "by name"),
        ({"priors": {"retention": dist.HalfNormal(1)}}, "outside 0 to 1"),
        ({"priors": {"beta": {"tv": dist.HalfNormal(1)}}, "roas": {"tv": (1, 2)}}, "two priors"),
        ({"roas": {"tv": (2, 1)}}, "high roas of 'tv'"),
        ({"roas": {"tv": 2}}, "must be a range"),
        ({"roas": {"radio": (1, 2)}}, "roas names 'radio'"),
        ({"carryover": {"radio": "weibull"}}, "carryover names 'radio'"),
        ({"saturation": {"tv": "power"}, "priors": {"half": {"tv": dist.HalfNormal(1)}}}, "'half' names 'tv'"),
        ({"signs": {"price": "negative"}}, "signs names 'price'"),
        ({"signs": {"price": -1}}, "'negative'"),
        ({"holidays": "Narnia"}, "ISO 3166"),
        ({"holidays": {"launch": "2031-01-01"}}, "'launch' has no date"),
        ({"priors": {"noise": 0.1}}, "numpyro distribution"),
        ({"saturation": mmm.Part(mmm.power, {"retention": dist.Beta(1, 1)})}, "another parameter"),
    ],
)
def test_bad_models(options, message):
    with pytest.raises(DataError, match=message):
        mmm.prepare(read(TABLE), mmm.Model(**options))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.with_columns(tv=100), {}, "'tv' barely varies"),
        (TABLE.with_columns(tv=2 * pl.col("web")), {}, "'tv' and 'web' move as one"),
        (TABLE, {"controls": "views"}, "'web' and 'views' move as one"),
        (TABLE.with_columns(money=9 * pl.col("sales")), {"controls": "money"}, "'money' all but copies the KPI"),
        (
            TABLE.with_columns(all=pl.col("grp") * 9 + pl.col("web"), grp=pl.col("grp") * 9),
            {"spend": ["grp", "web", "all"]},
            "'all' is the sum",
        ),
        (with_cell("sales", 19, "400"), {}, "2024-05-13 is far below"),
    ],
)
def test_pitfalls(table, options, message):
    data = read(table, **options)
    assert any(message in found for _, found in pitfalls.find(scaling.set_up(data, None)))


def test_a_channel_that_ran_only_before_the_modelled_periods():
    with pytest.raises(DataError, match="'web' is 0 in every period that the model explains"):
        mmm.prepare(read(TABLE.with_columns(web=pl.Series([5] + [0] * 19))))


def test_quarters_dated_by_their_last_day():
    ends = np.arange("2020-04", "2025-04", dtype="datetime64[M]")[::3] - np.timedelta64(1, "D")
    np.testing.assert_array_equal(read(TABLE.with_columns(week=ends)).calendar.dates(np.arange(20)), ends)


def test_blank_rows_after_a_week_that_awaits_its_kpi():
    row = pl.int_range(20)
    table = TABLE.with_columns(pl.when(row < 16).then("sales"), pl.col("tv", "web") * (row < 17))
    assert len(read(table[:17])) == 17
    with pytest.raises(DataError, match=r"row 18.*closing rows"):
        read(table)


def test_a_month_that_is_dated_by_its_last_day_holds_the_days_before(market):
    ends = np.arange("2020-02", "2022-02", dtype="datetime64[M]").astype("datetime64[D]") - np.timedelta64(1, "D")
    data = mmm.read(market.table[7:31].with_columns(week=ends), date="week", kpi="sales", spend=market.channels)
    test = {"channel": ["search"], "start": ["2020-03-01"], "end": ["2020-04-30"]}
    (found,) = lift.read(test | {"spend_change": [1], "lift": [1], "standard_error": [1]}, data)
    assert (found.first, found.last) == (2, 3)


@pytest.mark.parametrize("start", [44627, "44627", 20220307, "2022-03-07"])
def test_a_lift_test_s_dates_may_be_numbers_as_the_data_s_may(market_data, start):
    test = {"channel": "search", "start": start, "end": start, "measured_to": None}
    (found,) = lift.read(pl.DataFrame(test | {"spend_change": 1, "lift": 1, "standard_error": 1}), market_data)
    assert (found.first, found.last, found.measured_to) == (9, 9, None)
