import datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from jaxmta import DataError, delay

DAYS = {"day": ["2024-01-01", "2024-01-02", "2024-01-03"], "clicks": [100, 80, 50], "cost": [10, 8, 5]}
SALES = {"day": ["2024-01-01", "2024-01-01", "2024-01-02"], "lag": [0, 2, 1], "sales": [5, 1.5, 2]}


def read(days=DAYS, sales=SALES, **options):
    roles = {"date": "day", "clicks": "clicks", "conversions": "sales", "lag": "lag", "as_of": "2024-01-03"}
    return delay.read_counts(days, sales, **roles | options)


@pytest.fixture(scope="module")
def days(spiky_table):
    return spiky_table.group_by("campaign", day=pl.col("clicked").dt.date()).agg(pl.sum("cost"), clicks=pl.len())


def sales_by(table, **lags):
    return table.drop_nulls("bought").group_by("campaign", day=pl.col("clicked").dt.date(), **lags).len("sales")


def test_counts_give_the_nowcast_of_the_clicks_one_by_one(spiky_table, read_spiky, days):
    dated = spiky_table.cast({"clicked": pl.Date, "bought": pl.Date})
    sales = sales_by(
        dated.cast({"clicked": pl.Datetime}), lag=(dated["bought"] - dated["clicked"]).drop_nulls().dt.total_days()
    )
    both = read(days, sales, as_of="2024-01-30", categorical="campaign", cost="cost"), read_spiky(dated, cost="cost")
    fits = [delay.fit(clicks, penalty=4) for clicks in both]
    assert fits[0].counts == fits[1].counts
    assert_frame_equal(*(delay.nowcast(*pair, by="campaign") for pair in zip(fits, both, strict=True)), rel_tol=1e-4)


def test_buckets_that_are_still_filling_give_the_truth(spiky, days):
    edges = np.array([*range(15), 21, 30])
    done = spiky.table["bought"].is_not_null().to_numpy()
    ends = np.searchsorted(edges, spiky.delay[done], "right")
    sales = sales_by(spiky.table, start=pl.Series(edges[ends - 1]), end=pl.Series(edges[ends]))
    clicks = read(days, sales, lag=("start", "end"), as_of="2024-01-30", categorical="campaign")
    fit = delay.fit(clicks, penalty=4)
    table, recent = delay.nowcast(fit, clicks), (spiky.table["clicked"].dt.day() > 23).to_numpy()
    assert table["expected"].sum() == pytest.approx(spiky.converts.sum(), rel=0.05)
    assert table["expected"][-7:].sum() == pytest.approx(spiky.converts[recent].sum(), rel=0.05)
    curve = delay.curve(fit, clicks).drop_nulls()
    np.testing.assert_allclose(curve["fitted"], curve["kaplan_meier"], rtol=0.03)
    with pytest.raises(DataError, match="only by bucket cannot be cut"):
        delay.backtest(clicks, "2024-01-20")


def test_google_ads_names_stand_for_their_buckets():
    names = ["LESS_THAN_ONE_DAY", "FOURTEEN_TO_TWENTY_ONE_DAYS", "ONE_TO_TWO_DAYS"]
    clicks = read(sales=SALES | {"lag": names}, as_of="2024-02-01")
    assert clicks.bounds[clicks.converted].tolist() == [[0, 1], [14, 21], [1, 2]]


def test_fractions_are_kept_and_later_conversions_wait():
    assert (read().counts["converted"], read().counts["pending"]) == (8.5, 221.5)
    earlier = read(as_of=datetime.date(2024, 1, 2)).counts
    assert [earlier[name] for name in ("converted", "converted_after_as_of", "clicked_after_as_of")] == [5, 3.5, 50]


def test_exports_as_spreadsheets_save_them(tmp_path):
    days, sales = tmp_path / "days.csv", tmp_path / "sales.csv"
    days.write_text("Report\n\nday;clicks\n12.01.2024;1.200,0\n13.01.2024;80\n", "utf-8-sig", newline="\r\n")
    sales.write_text("day,lag,sales\n2024-01-12,0,5\n2024-01-12,1,\n\n2024-01-13,0,2.5\n")
    counts = read(days, sales, as_of="2024-01-13").counts
    assert (counts["clicks"], counts["converted"]) == (1280, 7.5)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"day": ["2024-01-01", "2023-12-31", "2024-01-02"]}, {}, "no row of clicks in row 2"),
        ({"sales": [5, 1, 81]}, {}, "more conversions than .* clicks in row 3"),
        ({"lag": [0, 0.5, 1]}, {}, "not a whole number of days in row 2"),
        ({"lag": [0, -1, 1]}, {}, "negative in row 2"),
        ({"lag": ["LESS_THAN_ONE_DAY", "UNKNOWN", "ONE_TO_TWO_DAYS"]}, {}, "not one of Google Ads' .* in row 2"),
        ({"end": [1, 2, 2]}, {"lag": ("lag", "end")}, "not above 'lag' in row 2"),
        ({"lag": [0, 2, 8], "end": [1, 7, 14]}, {"lag": ("lag", "end")}, "a day before the next bucket"),
        ({"end": [1, 7, 2]}, {"lag": ("lag", "end"), "window": "5d"}, "beyond the window in row 2"),
        ({"end": [1, 7, 2]}, {"lag": ("lag", "end"), "as_of": "2024-01-02"}, "starts after as_of.* in row 2"),
        ({}, {"as_of": "2023-01-01"}, "no click up to as_of"),
    ],
)
def test_counts_that_cannot_be_right_are_refused(columns, options, message):
    with pytest.raises(DataError, match=message):
        read(sales=SALES | columns, **options)
