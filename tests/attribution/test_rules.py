import polars as pl
import pytest

from jaxmta import DataError, attribution


@pytest.mark.parametrize(
    ("rule", "conversions", "value"),
    [
        (attribution.first_touch, [10, 2, 1], [100, 8, 1]),
        (attribution.last_touch, [2, 0, 11], [8, 0, 101]),
        (attribution.linear, [6, 3.5, 3.5], [54, 29, 26]),
        (attribution.position_based, [6, 2, 5], [54, 14, 41]),
    ],
)
def test_rules_by_hand(from_rows, rule, conversions, value):
    credit = rule(from_rows(("A > B > A > C", 10, 5, 100), ("B > A", 2, 0, 8), ("C", 1, 9, 1), ("B", 0, 7, 0)))
    assert credit.conversions == pytest.approx(conversions)
    assert credit.value == pytest.approx(value)


def test_last_touch_skips_a_channel_unless_nothing_else_is_left(from_rows):
    journeys = from_rows(("A > B > Direct > Direct", 4, 0), ("Direct > Direct", 1, 0), ("Direct > A", 2, 0))
    assert attribution.last_touch(journeys, skip="Direct").conversions.tolist() == [2, 4, 1]
    with pytest.raises(DataError, match="skip='direct'"):
        attribution.last_touch(journeys, skip=["direct"])


def test_time_decay_halves_with_each_half_life():
    log = pl.DataFrame({"user": "u", "day": [0, 7, 14, 9000], "channel": ["A", "B", "C", None]})
    log = log.with_columns(sold=pl.col("channel").is_null())
    journeys = attribution.read_events(
        log, user="user", time="day", channel="channel", conversion="sold", time_unit="d"
    )
    assert attribution.time_decay(journeys).conversions == pytest.approx([1 / 7, 2 / 7, 4 / 7])
    assert attribution.time_decay(journeys, half_life="84h").conversions == pytest.approx([1 / 21, 4 / 21, 16 / 21])


def test_time_decay_needs_times(from_rows):
    with pytest.raises(DataError, match="read_events"):
        attribution.time_decay(from_rows(("A", 1, 0)))


def test_value_is_null_when_none_was_given(from_rows):
    table = attribution.linear(from_rows(("B", 3, 0), ("A", 1, 0))).table()
    assert table.columns == ["channel", "conversions", "value", "share"]
    assert table.rows() == [("B", 3, None, 0.75), ("A", 1, None, 0.25)]
