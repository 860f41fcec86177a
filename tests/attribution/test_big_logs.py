"""Logs in many files, in two tables, in shards of users, and in a warehouse, against the same log read whole."""

import datetime
import re
import tempfile
from pathlib import Path

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from jaxmta import DataError, FitWarning, attribution
from jaxmta.attribution import event_tables, shards

COLUMNS = {"user": "user", "time": "time", "channel": "channel", "conversion": "converted", "value": "revenue"}


@pytest.fixture(scope="module")
def log(world):
    """Users who come back, with no two events at one time."""
    events = world.table.filter(pl.col("user") < 1500).with_columns(pl.col("user") % 400)
    return events.unique(["user", "time"], keep="first", maintain_order=True)


def check_alike(found, expected):
    assert_frame_equal(found.table(), expected.table())
    touches = [attribution.by_touch(attribution.time_decay(each), each).drop("journey") for each in (found, expected)]
    assert_frame_equal(
        *(frame.cast({"user": pl.String}) for frame in touches), check_row_order=False, check_dtypes=False
    )


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_files_read_in_pieces_through_the_disk_equal_the_whole(log, tmp_path, monkeypatch, suffix):
    whole = attribution.read_events(log, **COLUMNS, gap="9d", touch_columns="revenue")
    for number, part in enumerate(log.sample(fraction=1, shuffle=True, seed=0).iter_slices(3000)):
        getattr(part, f"write_{suffix}")(tmp_path / f"{number}.{suffix}")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(event_tables, "PIECE_ROWS", 1100)
    for name, size in {"_DEALT_ROWS": 1000, "_HELD_BYTES": 50_000, "_SHARD_BITS": 2}.items():
        monkeypatch.setattr(shards, name, size)
    made = scratch.stat().st_mtime_ns
    found = attribution.read_events(tmp_path / f"*.{suffix}", **COLUMNS, gap="9d", touch_columns="revenue")
    check_alike(found, whole)
    assert found.summary == pytest.approx(whole.summary)
    assert scratch.stat().st_mtime_ns > made
    assert not list(scratch.iterdir())


def test_shards_of_users_add_up(log):
    parts = [log.filter(pl.col("user") == 0), log.filter(pl.col("user") > 0)]
    added, whole = (
        sum(attribution.read_events(part, **COLUMNS) for part in parts),
        attribution.read_events(log, **COLUMNS),
    )
    check_alike(added, whole)
    assert added.summary == pytest.approx(whole.summary)


def test_shards_that_do_not_match_are_noticed(log):
    early, late = (attribution.read_events(part, **COLUMNS) for part in (log[:2000], log[2000:]))
    with pytest.warns(FitWarning, match="in both of the added logs"):
        assert (early + late).warnings
    with pytest.raises(DataError, match="only one of these journeys has values"):
        early + attribution.read_events(log, **COLUMNS | {"value": None})


def two_tables(clicks, orders, **options):
    names = {"user": ("user", "buyer"), "time": ("time", "at"), "channel": "channel", "value": "total"}
    return attribution.read_events(clicks, conversion_table=orders, **names, **options)


def test_conversions_may_have_a_table_of_their_own(log):
    orders = log.filter("converted").select(buyer=pl.col("user").cast(pl.String), at="time", total="revenue")
    orders = pl.concat([orders.with_columns(status=pl.lit(status)) for status in ("Paid", "returned")])
    journeys = two_tables(log.filter(~pl.col("converted")), orders, conversion=("status", "paid"))
    check_alike(journeys, attribution.read_events(log, **COLUMNS))
    assert journeys.summary["other_rows"] == len(orders) / 2


@pytest.mark.parametrize(
    ("buyer", "at", "message", "path"),
    [
        ("u", "2024-01-02", "no time of day", "A"),
        ("u", "2024-01-02 09:30+01:00", "only one has a time zone", "A"),
        ("U", "2024-01-02 09:30", "same kind of id", ""),
    ],
)
def test_tables_that_do_not_match_are_noticed(buyer, at, message, path):
    clicks = {"user": ["u", "u"], "time": ["2024-01-02 08:00", "2024-01-03 00:00"], "channel": ["A", "B"]}
    with pytest.warns(FitWarning, match=message):
        journeys = two_tables(clicks, {"buyer": [buyer], "at": [at], "total": [5]})
    assert journeys.table().row(0) == (path, 1, 0, 5)


def test_credit_joins_back_to_orders_and_campaigns():
    days = pl.Series(
        [datetime.datetime(2024, 1, day, 9) for day in (1, 2, 3, 4)], dtype=pl.Datetime("ms", "Asia/Tokyo")
    )
    clicks = pl.DataFrame({"user": 7, "time": days[:2], "channel": "Search", "campaign": ["brand", None]})
    orders = pl.DataFrame({"buyer": 7, "at": days[2:], "total": [30, 8], "order": [101, 102], "campaign": "x"})
    journeys = two_tables(clicks, orders, touch_columns="campaign", journey_columns=["order", "campaign"])
    touches = attribution.by_touch(attribution.linear(journeys), journeys)
    assert touches.select("order", "position", "time", "campaign_given", "channel", "value").rows() == [
        (101, 1, days[0], "brand", "Search", 15),
        (101, 2, days[1], None, "Search", 15),
        (102, None, None, None, "(no touch)", 8),
    ]
    joined = touches.join(orders, left_on=["user", "end"], right_on=["buyer", "at"])
    assert joined["order"].to_list() == joined["order_right"].to_list() == [101, 101, 102]


def warehouse_paths(database):
    page = (Path(__file__).parents[2] / "docs" / "warehouse.md").read_text("utf-8")
    paths, from_ga4 = re.findall(r"(?ms)^```sql\n(.*?)^```", page)
    if "events" not in database.sql("SHOW TABLES").pl()["name"]:
        database.execute("CREATE MACRO TIMESTAMP_MICROS(micros) AS make_timestamp(micros);" + from_ga4)
    columns = {"path": "path", "conversions": "conversions", "nulls": "lost", "value": "revenue"}
    return attribution.read_paths(database.sql(paths).pl(), **columns, separator=" > ").table()


def test_the_manuals_query_makes_the_same_paths(log):
    events = log.select("channel", "revenue", pl.col("converted").cast(int), user_id="user", event_time="time")
    with duckdb.connect() as database:
        database.register("events", events)
        assert_frame_equal(warehouse_paths(database), attribution.read_events(log, **COLUMNS, lookback="30d").table())


def test_the_manuals_query_reads_a_ga4_export():
    def event(user, day, name, source=None, medium=None, gclid=None, revenue=None):
        traffic = {"manual_source": source, "manual_medium": medium, "gclid": gclid}
        row = {"user_pseudo_id": user, "event_timestamp": (19_800 + day) * 86_400_000_000, "event_name": name}
        return row | {"collected_traffic_source": traffic, "ecommerce": {"purchase_revenue": revenue}}

    export = [
        event("1.1", 0, "session_start", "old", "email"),
        event("1.1", 40, "session_start", "google", "organic", "Cj0"),
        event("1.1", 40, "page_view", "google", "organic", "Cj0"),
        event("1.1", 41, "session_start"),
        event("1.1", 41, "purchase", revenue=20.0),
        event("1.1", 42, "session_start", "news", "email"),
        event("1.10", 43, "purchase", revenue=5.0),
        event(None, 44, "session_start"),
    ]
    with duckdb.connect() as database:
        database.register("ga4_events", pl.DataFrame(export))
        expected = [("", 1, 0, 5), ("google / cpc > (direct) / (none)", 1, 0, 20), ("news / email", 0, 1, 0)]
        assert warehouse_paths(database).rows() == expected
