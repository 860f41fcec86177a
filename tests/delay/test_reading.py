import datetime

import numpy as np
import polars as pl
import pytest

from jaxmta import DataError, FitWarning, delay, simulate


def read(source, as_of="2024-01-10", **options):
    return delay.read(source, click_time="clicked", conversion_time="bought", as_of=as_of, **options)


TIMES = {
    "clicked": ["2024-01-01 06:00:01", "2024-01-02 12:00:00", "2024-01-10 18:00:00", "2024-01-11 00:00:00"],
    "bought": ["2024-01-10 18:00:01", "2024-01-11 00:00:00", None, "2024-01-12 00:00:00"],
}


def test_a_date_includes_its_whole_day_and_nothing_is_dropped_uncounted():
    clicks = read(TIMES)
    assert clicks.converted.tolist() == [True, False, False]
    np.testing.assert_allclose(clicks.time, [9.5, 8.5, 0.25], atol=2e-5)
    assert clicks.summary().row(0, named=True) == {
        "clicks": 3,
        "converted": 1,
        "pending": 2,
        "converted_after_as_of": 1,
        "converted_after_window": 0,
        "clicked_after_as_of": 1,
        "converted_before_click": 0,
    }


@pytest.mark.parametrize("as_of", ["2024-01-10 00:00", datetime.datetime(2024, 1, 10), "2024-01-10T02:00+02:00"])
def test_a_time_is_a_moment(as_of):
    clicks = read(TIMES, as_of)
    assert clicks.converted.tolist() == [False, False]
    np.testing.assert_allclose(clicks.time, [8.75, 7.5], atol=3e-5)


def test_a_conversion_stamped_exactly_at_as_of_has_been_seen():
    assert read(TIMES, "2024-01-10 18:00:01").converted.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("clicked", "bought", "options"),
    [
        (["2024-01-03", "2024-01-04", "2024-01-10"], ["2024-01-03", "2024-01-09", None], {}),
        (
            ["2024-01-03 17:00", "2024-01-04 09:30", "2024-01-10 23:59"],
            ["2024-01-03", "2024-01-09", None],
            {},
        ),
        (["2024-01-03", "2024-01-04", "2024-01-10"], ["2024-01-03 17:00", "2024-01-09 01:00", None], {}),
        (
            ["03/01/2024", "04/01/2024", "10/01/2024"],
            ["03/01/2024", "09/01/2024", ""],
            {"date_format": "%d/%m/%Y"},
        ),
        ([3, 4, 10], [3, 9, None], {"time_unit": "d", "as_of": 10}),
        ([72, 96, 240], [72, 216, None], {"time_unit": "h", "as_of": 264}),
    ],
    ids=["dates", "conversion dates", "click dates", "day first", "day numbers", "whole days in hours"],
)
def test_whole_days_are_found_however_they_are_written(clicked, bought, options):
    clicks = read({"clicked": clicked, "bought": bought}, **options)
    assert clicks.stamps.resolution == 86_400_000_000
    assert clicks.time.tolist() == [0, 5, 0]
    assert clicks.converted.tolist() == [True, True, False]


def test_a_conversion_before_its_click(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("clicked,bought\n2024-01-02,2024-01-03\n2024-01-05,2024-01-04\n2024-01-06,\n")
    with pytest.raises(DataError, match=r"'bought' of log.csv is before 'clicked' in row 3.*early_conversions='drop'"):
        read(path)
    clicks = read(path, early_conversions="drop")
    assert (clicks.time.tolist(), clicks.counts["converted_before_click"]) == ([1, 4], 1)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (TIMES, {"as_of": "2023-01-01"}, "no click .* after as_of"),
        (TIMES, {"as_of": "soon"}, "as_of='soon'"),
        (TIMES, {"early_conversions": "keep"}, "early_conversions='keep'"),
        (TIMES, {"categorical": "campaign"}, "campaign"),
        (TIMES, {"categorical": "bought"}, "is the label"),
        ({"clicked": [1, 2], "bought": [2, None]}, {}, "time_unit"),
        ({"clicked": ["2024-01-01", None], "bought": ["2024-01-02"] * 2}, {}, "'clicked' .* empty in row 2"),
    ],
)
def test_bad_input_is_refused(source, options, message):
    with pytest.raises(DataError, match=message):
        read(source, **options)


LOG = simulate.clicks(3000)


@pytest.mark.parametrize("copy", [pl.col("bought"), pl.col("bought").is_null()])
def test_a_copy_of_the_label_is_refused(copy):
    with pytest.raises(DataError, match=r"'copy' .* copy of the label 'bought'"):
        read(LOG.table.with_columns(copy=copy), categorical="copy")


def test_a_feature_that_is_filled_in_on_conversion_is_named():
    table = LOG.table.with_columns(revenue=pl.when(pl.col("bought").is_not_null()).then("price"))
    with pytest.warns(FitWarning, match="'revenue' nearly gives 'bought' away"):
        clicks = read(table, numeric=["price", "revenue"])
    assert len(clicks.warnings) == 1


def test_an_as_of_well_after_the_export_is_noticed():
    with pytest.warns(FitWarning, match=r"stops dead 11\.0 days before as_of"):
        read(simulate.clicks(10_000).table, "2024-02-01")


def test_a_campaign_that_has_ended_is_not_taken_for_an_old_export():
    table = simulate.clicks(50_000, days=100).table.filter(pl.col("clicked") < datetime.datetime(2024, 1, 20))
    assert read(table, "2024-12-31").warnings == ()


@pytest.mark.parametrize("early", ["error", "drop"])
def test_1970_for_no_conversion_is_not_dropped_as_early(early):
    log = {"clicked": ["2024-01-02"] * 3, "bought": ["2024-01-03", "1970-01-01", "1970-01-01"]}
    with pytest.raises(DataError, match=r"'bought' .* years before the first click in row 2.*empty the cell"):
        read(log, early_conversions=early)


def test_9999_for_no_conversion_does_not_hide_an_old_export():
    log = simulate.clicks(20_000, days=14).table
    never = log.with_columns(pl.col("bought").fill_null(datetime.datetime(9999, 12, 31)))
    with pytest.warns(FitWarning, match="stops dead"):
        read(never, as_of=log["clicked"].max() + datetime.timedelta(30))


def test_a_log_of_conversions_alone_is_noticed():
    log = simulate.clicks(2000, days=14)
    with pytest.warns(FitWarning, match="clicks have converted, so every rate comes out at 100%"):
        read(log.table.drop_nulls("bought"), as_of=log.as_of)


def test_a_conversion_after_the_window_is_none():
    log = {"clicked": ["2024-01-01"] * 3, "bought": ["2024-01-08", "2024-01-09", None]}
    clicks = read(log, window="7d")
    assert (clicks.converted.tolist(), clicks.counts["converted_after_window"]) == ([True, False, False], 1)


def test_a_window_that_was_not_passed_is_noticed(spiky_table, read_spiky):
    table = spiky_table.with_columns(
        pl.when(pl.col("bought") - pl.col("clicked") <= pl.duration(days=7)).then("bought")
    )
    with pytest.warns(FitWarning, match="delays stop dead at .* window='7d'"):
        read_spiky(table)
    assert read_spiky(table, window="7d").warnings == ()


def test_a_day_that_is_covered_in_part_is_left_out_of_a_log_of_dates():
    log = {"clicked": ["2024-01-08", "2024-01-09", "2024-01-10"], "bought": ["2024-01-09", "2024-01-10", "2024-01-10"]}
    morning, day_before = read(log, "2024-01-10 09:00"), read(log, "2024-01-09")
    assert morning.counts == day_before.counts
    assert morning.age.tolist() == [1.5, 0.5]


def test_a_single_date_is_read_as_it_is_among_others():
    today = {"clicked": ["2024-01-10"] * 2, "bought": ["2024-01-10", None]}
    both = {"clicked": [*today["clicked"], "2024-01-09"], "bought": [*today["bought"], None]}
    assert read(today).age.tolist() == read(both).age[:2].tolist() == [0.5, 0.5]


def test_times_with_and_without_a_zone_are_not_mixed():
    clicks = {"id": ["a"], "clicked": ["2024-01-01T10:00:00+02:00"]}
    with pytest.raises(DataError, match="only one has a time zone"):
        read(clicks, conversions={"id": ["a"], "bought": ["2024-01-01 10:05:00"]}, click_id="id")
    moment = pl.datetime(2024, 1, 1, 10)
    with pytest.raises(DataError, match="only one has a time zone"):
        read(pl.select(clicked=moment.dt.replace_time_zone("Europe/Athens"), bought=moment))
