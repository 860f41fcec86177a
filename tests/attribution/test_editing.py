"""Edits and summaries, on journeys small enough to work by hand."""

import pytest

from jaxmta import DataError, attribution


@pytest.fixture(scope="module")
def journeys(from_rows):
    return from_rows(("A > A > Direct > A > B", 4, 6, 8.0), ("Direct > Direct", 2, 0, 1.0), ("C > A", 1, 3, 9.0))


def paths(journeys):
    return journeys.table()["path"].to_list()


def test_merging_repeats(journeys):
    merged = attribution.merge_repeats(journeys)
    assert paths(merged) == ["A > Direct > A > B", "Direct", "C > A"]
    assert (merged.summary["touches_merged"], merged.summary["conversions"], merged.summary["rows"]) == (2, 7, 3)


def test_skipping_direct_keeps_it_where_it_is_alone(journeys):
    assert paths(attribution.skip_channels(journeys, "Direct")) == ["A > A > A > B", "Direct > Direct", "C > A"]


def test_an_edit_leaves_the_journeys_as_they_were(from_rows):
    journeys = from_rows(("A > B", 1, 0))
    assert paths(attribution.group_channels(journeys, {"A": "Z"})) == ["Z > B"]
    assert paths(journeys + journeys) == paths(journeys) == ["A > B"]


def test_grouping(journeys):
    grouped = attribution.group_channels(journeys, {"C": "Direct", "A": "Direct", "Absent": "B"})
    assert grouped.table().row(1) == ("Direct > Direct", 3, 3, 10)
    assert paths(attribution.group_rare(journeys, 2)) == ["A > A > Direct > A > Other", "Direct > Direct", "Other > A"]


@pytest.mark.parametrize(
    ("edit", "argument", "message"),
    [
        (attribution.skip_channels, "direct", "'Direct'"),
        (attribution.group_channels, {"Paid": ["A", "B"]}, "none of the keys"),
        (attribution.group_channels, {"A": "X"}.get, "turns 'B' into None"),
        (attribution.group_rare, 0, "keep"),
    ],
)
def test_a_mistaken_edit_is_refused(journeys, edit, argument, message):
    with pytest.raises(DataError, match=message):
        edit(journeys, argument)


def test_edits_keep_the_times_of_the_touches_that_stay():
    log = {"user": ["u"] * 6, "day": [0, 1, 2, 4, 5.5, 9], "source": ["A", "A", "Direct", "B", None, "B"]}
    log["sold"] = [0, 0, 0, 0, 1, 1]
    journeys = attribution.read_events(log, user="user", time="day", channel="source", conversion="sold", time_unit="d")
    assert attribution.time_to_convert(journeys).rows() == [(0, 1, 0.5, 0.5), (5, 1, 0.5, 1)]
    edited = attribution.skip_channels(attribution.merge_repeats(journeys), "Direct")
    touches = attribution.by_touch(attribution.time_decay(edited, half_life="3d"), edited)
    assert touches.select("channel", "time").rows() == [("A", 1), ("B", 4), ("B", 9)]
    assert touches["conversions"].to_list() == pytest.approx([1 / 3, 2 / 3, 1])


def test_summaries(journeys, from_rows):
    assert attribution.top_paths(journeys, 1).rows() == [("A > A > Direct > A > B", 4, 6, 8, 4 / 7, 0.4)]
    assert attribution.path_lengths(journeys).rows() == [(2, 3, 3, 10, 3 / 7, 0.5), (5, 4, 6, 8, 4 / 7, 0.4)]
    assert attribution.assists(journeys).rows() == [
        ("Direct", 6, 2, 6, 2, 3),
        ("A", 5, 4, 4, 1, 4),
        ("B", 4, 0, 0, 4, 0),
        ("C", 1, 1, 1, 0, None),
    ]
    assert attribution.top_paths(from_rows(("A", 2, 0)))["conversion_rate"].to_list() == [None]
