"""Open journeys, against a process whose chances have a closed form and against simulated journeys followed up."""

import numpy as np
import polars as pl
import pytest

import jaxmta
from benchmarks import join_attribution
from jaxmta import DataError, FitWarning, attribution, combine, simulate

DAYS, WAIT = 40, 2.0
NEXT = {"Display": (0.02, 0.5), "Search": (0.3, 0.2)}  # the chances of a sale, and of a touch by Search
EVENTUALLY = {"Search": 0.3 / 0.8, "Display": 0.02 + 0.5 * 0.3 / 0.8}


def chain(users, days=DAYS):
    """Events timed in whole hours. After each touch comes an exponential wait, then a sale, a touch or nothing."""
    random, rows = np.random.default_rng(0), []
    for user in range(users):
        time, channel = random.uniform(0, days), "Display"
        while channel and time < days:
            rows.append((user, int(24 * time), channel, False, None))
            lot, (sale, touch), time = random.random(), NEXT[channel], time + random.exponential(WAIT)
            channel = "Search" if sale <= lot < sale + touch else None
            rows += [(user, int(24 * time), None, True, 50.0)] * (lot < sale and time < days)
    events = pl.DataFrame(rows, ["user", "hour", "channel", "sale", "value"], orient="row", infer_schema_length=None)
    roles = {"user": "user", "time": "hour", "channel": "channel", "conversion": "sale", "value": "value"}
    return attribution.read_events(events, time_unit="h", **roles)


@pytest.fixture(scope="module")
def seen():
    return chain(20_000)


@pytest.fixture(scope="module")
def completed(seen):
    return combine.complete_journeys(seen, as_of=24 * DAYS - 1)


def test_each_open_journey_gets_its_chance(seen, completed):
    waiting = np.exp(-(DAYS - (seen.timeline.end / 3.6e9 + 0.5) / 24) / WAIT)
    last = np.array(seen.channels)[seen.paths.channel[seen.paths.is_last]][seen.row_path]
    for channel, (sale, touch) in NEXT.items():
        own = (last == channel) & (seen.row_weights.nulls > 0)
        exact = EVENTUALLY[channel] * waiting[own] / (1 - (sale + touch) * (1 - waiting[own]))
        found = completed.row_weights.conversions[own]
        assert found.sum() == pytest.approx(exact.sum(), rel=0.08) and np.abs(found - exact).max() < 0.04


def test_nothing_seen_is_lost_and_results_say_what_is_expected(seen, completed, tmp_path):
    np.testing.assert_allclose(completed.row_weights.journeys, 1)
    assert (completed.row_weights.conversions >= seen.row_weights.conversions).all()
    np.testing.assert_allclose(completed.row_weights.value, 50 * completed.row_weights.conversions)
    jaxmta.save(attribution.shapley(completed, resamples=20), tmp_path / "credit.npz")
    credit = jaxmta.load(tmp_path / "credit.npz")
    assert credit.conversions.sum() == pytest.approx(seen.summary["conversions"] + credit.expected)
    assert credit.expected > 200 and "yet to come" in repr(credit)


def test_expected_sales_are_marked_and_have_no_time_to_convert(seen, completed):
    orders = attribution.by_journey(attribution.linear(completed), completed)
    assert orders.filter(~pl.col("expected"))["conversions"].sum() == pytest.approx(seen.summary["conversions"])
    assert attribution.time_to_convert(completed).equals(attribution.time_to_convert(seen))


@pytest.mark.filterwarnings("ignore:the conversions' column")
def test_a_date_ends_in_the_logs_own_zone_and_orders_may_have_only_a_date():
    events = simulate.journeys(4000).table.filter(pl.col("time") < join_attribution.CUT)

    def expected(journeys):
        return combine.complete_journeys(journeys, as_of="2024-02-24").summary["expected_conversions"]

    in_utc = expected(join_attribution.read(events))
    for zone in ("Asia/Tokyo", "America/Bogota"):
        local = events.with_columns(pl.col("time").dt.replace_time_zone(zone))
        assert expected(join_attribution.read(local)) == pytest.approx(in_utc, rel=1e-3)
    touches, orders = events.filter(~pl.col("converted")), events.filter("converted").cast({"time": pl.Date})
    dated = attribution.read_events(touches, user="user", time="time", channel="channel", conversion_table=orders)
    assert expected(dated) == pytest.approx(in_utc, rel=0.15)


def test_a_log_that_is_short_beside_the_waits_warns():
    with pytest.warns(FitWarning, match="Read a longer log"):
        assert combine.complete_journeys(chain(3000, days=4), as_of=24 * 4 - 1).warnings


def test_what_cannot_be_completed_is_refused(seen, completed):
    paths = attribution.read_paths({"path": ["A > B"], "sales": [1]}, path="path", conversions="sales")
    for journeys, as_of, message in [
        (seen, 24 * DAYS - 30, "events after as_of"),
        (seen, "2024-01-01", "which are numbers"),
        (completed, 24 * DAYS, "completed already"),
        (paths, "2024-01-01", "time of each touch"),
        (chain(10), 24 * DAYS, "30 touches"),
    ]:
        with pytest.raises(DataError, match=message):
            combine.complete_journeys(journeys, as_of=as_of)


def test_the_benchmark_finds_less_bias_than_attribution_alone():
    assert all(abs(joined - truth) < abs(alone - truth) for *_, truth, alone, joined in join_attribution.measure(True))
