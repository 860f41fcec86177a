import datetime
from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxmta import DataError, FitWarning, attribution


def read(*rows, **options):
    names = ["user", "time", "channel", "conversion", "value"][: len(rows[0])]
    frame = pl.DataFrame(dict(zip(names, zip(*rows, strict=True), strict=True)))
    return attribution.read_events(frame, **{name: name for name in names} | options)


@pytest.mark.parametrize(
    "method", [attribution.last_touch, attribution.linear, attribution.time_decay, attribution.markov]
)
def test_a_click_after_the_purchase_gets_none_of_it(method):
    journeys = read(("u", "2024-01-02", "Search", 0, None), ("u", "2024-01-01", None, 1, 20.0))
    table = method(journeys).table().select("channel", "conversions", "value", "share")
    assert table.rows() == [("Search", 0, 0, 0), ("(no touch)", 1, 20, 1)]


def test_time_zones_decide_the_order():
    journeys = read(("u", "2024-01-01T09:00:00Z", "B", 1), ("u", "2024-01-01T10:00:00+02:00", "A", 0))
    assert journeys.table().rows() == [("A > B", 1, 0)]


def test_a_channel_may_hold_the_separator():
    assert read(("u", "2024-01-01", "Age>30", 1)).channels == ("Age>30",)


@pytest.mark.parametrize("ids", [("123.1700000001", "123.1700000002"), ("007", "7")])
def test_similar_ids_are_two_users(tmp_path, ids):
    file = tmp_path / "log.csv"
    file.write_text(f"id,at,source,sold\n{ids[0]},2024-01-01,A,0\n{ids[1]},2024-01-02,B,1\n")
    journeys = attribution.read_events(file, user="id", time="at", channel="source", conversion="sold")
    assert journeys.table().rows() == [("B", 1, 0), ("A", 0, 1)]


@pytest.mark.parametrize(("yes", "no"), [("Yes", "No"), ("TRUE", "FALSE"), ("1", "0"), ("1", "")])
def test_flags_read_alike(yes, no):
    journeys = read(("u", "2024-01-01", "A", no, ""), ("u", "2024-01-02", "B", yes, "9.5"))
    assert journeys.table().rows() == [("A > B", 1, 0, 9.5)]


@pytest.mark.filterwarnings("ignore:1 of the 3 conversions have an empty value")
def test_everything_set_aside_is_counted():
    journeys = read(
        ("u", "2024-01-01", "Old", "click", None),
        ("u", "2024-03-01", "A", "click", None),
        ("u", "2024-03-01", "B", "basket", 50.0),
        ("u", "2024-03-01", "A", "click", None),
        ("u", "2024-03-02", None, "view", None),
        ("u", "2024-03-31", None, "Purchase", 30.0),
        ("v", "2024-03-01", "B", "purchase", None),
        ("w", "2024-03-01", None, "purchase", 5.0),
        conversion=("conversion", "purchase"),
        lookback="30d",
    )
    assert journeys.table().rows() == [("", 1, 0, 5), ("A > B > A", 1, 0, 30), ("B", 1, 0, 0)]
    ones = ["other_rows", "duplicate_rows", "touches_before_lookback", "other_values"]
    ones += ["conversions_without_touch", "conversions_touched_by_own_row_alone", "conversions_without_value"]
    assert {name: journeys.summary[name] for name in ones} == dict.fromkeys(ones, 1)


def test_a_source_and_a_medium_make_a_channel():
    log = {"user": [1] * 4, "day": range(4), "source": ["google", "google", "news", None], "sold": [0, 0, 0, 1]}
    log["medium"] = ["cpc", "organic", None, None]
    columns = {"user": "user", "time": "day", "channel": ["source", "medium"], "conversion": "sold"}
    journeys = attribution.read_events(log, **columns, time_unit="d")
    assert journeys.table().rows() == [("google / cpc > google / organic > news / (not set)", 1, 0)]


def test_a_conversion_need_not_be_a_touch():
    rows = [("u", "2024-01-01", "A", 0), ("u", "2024-01-02", "buy", 1)]
    assert read(*rows).table().rows() == [("A > buy", 1, 0)]
    assert read(*rows, conversion_is_touch=False).table().rows() == [("A", 1, 0)]
    assert read(*rows, conversion=("channel", "buy")).table().rows() == [("A", 1, 0)]


def test_predictions_carry_the_user_and_the_end(from_rows):
    credit = attribution.markov(from_rows(("A", 1, 3), ("B", 1, 1)))
    dated = attribution.predict(credit, read(("v", "2024-01-02", "B"), ("u", "2024-01-01", "A")))
    assert dated.sort("end", descending=True).rows() == [
        ("v", datetime.datetime(2024, 1, 2), "B", 0.5),
        ("u", datetime.datetime(2024, 1, 1), "A", 0.25),
    ]
    assert attribution.predict(credit, read(("u", 3.5, "A"), time_unit="d"))["end"].to_list() == [3.5]


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ((None, "2024-01-02", "B", "0", None), {}, "'user'.*empty in row 2"),
        (("NULL", "2024-01-02", "B", "0", None), {}, "'user'.*missing id in row 2"),
        (("u", None, "B", "0", None), {}, "'time'.*empty in row 2"),
        (("u", "2024-01-02", "B", "perhaps", None), {}, "'conversion'.*row 2"),
        (("u", "2024-01-02", "B", "0", 4.0), {}, "'value'.*no conversion in row 2"),
        (("u", "2024-01-02", "B", "1", -4.0), {}, "'value'.*negative in row 2"),
        (("u", "2024-01-02", "B", "1", 4.0), {"conversion": ("conversion", "sale")}, "never holds 'sale'"),
        (("u", "2024-01-02", "B", "1", 4.0), {"conversion": ("conversion",)}, "pair"),
        (("u", "2024-01-02", "B", "1", 4.0), {"lookback": 30}, "lookback"),
    ],
)
def test_bad_input_is_refused(row, options, message):
    with pytest.raises(DataError, match=message):
        read(("u", "2024-01-01", "A", "1", 1.0), row, **options)


EVENT = st.tuples(st.sampled_from("uvw"), st.integers(-3, 5), st.sampled_from("ABC"), st.booleans())


@given(st.lists(EVENT, min_size=1, max_size=25), st.integers(1, 9), st.integers(1, 9))
def test_journeys_match_a_plain_loop(events, lookback, gap):
    expected = Counter()
    for user in "uvw":
        own = sorted((event for event in events if event[0] == user), key=lambda event: (event[1], event[3]))
        touches = []
        for place, (_, time, channel, converted) in enumerate(own, 1):
            touches.append((time, channel))
            if converted or place == len(own) or own[place][1] - time > gap:
                expected[" > ".join(name for at, name in touches if time - at <= lookback), converted] += 1
                touches = []
    found = Counter()
    for path, conversions, nulls in read(*events, time_unit="d", lookback=lookback, gap=gap).table().rows():
        found += Counter({(path, True): conversions, (path, False): nulls})
    assert found == expected


def test_a_flag_on_all_of_a_converters_rows_is_noticed():
    rows = [(user, day, "AB"[day], user < 12) for user in range(20) for day in (0, 1)]
    with pytest.warns(FitWarning, match=r"'conversion' marks every row .*12 have several"):
        journeys = read(*rows, time_unit="d")
    assert attribution.markov(journeys).warnings == journeys.warnings
    assert read(*rows, (0, -1, "A", False), time_unit="d").warnings == ()


def test_orders_with_a_row_an_item_are_noticed():
    rows = [(user, *row) for user in range(10) for row in [(1, "A", 0), (2, "B", 0), (2, None, 1), (2, None, 1)]]
    with pytest.warns(FitWarning, match="10 of the 20 conversions are at the same time"):
        assert read(*rows, time_unit="d").summary["simultaneous_conversions"] == 10


def test_an_id_that_many_people_share_is_noticed():
    rows = [(user, 1, "A", user % 2) for user in range(1, 20)]
    with pytest.warns(FitWarning, match="user 0 of column 'user' has 101 of the 120 events"):
        assert len(read(*rows, *[(0, day, "B", 0) for day in range(101)], time_unit="d").warnings) == 1
    assert read(*rows, *[(0, day, "B", 0) for day in range(100)], time_unit="d").warnings == ()


@pytest.mark.parametrize("word", ["NA", "NULL", "\\N", "None"])
def test_an_exports_word_for_an_empty_cell_is_no_channel(word):
    journeys = read(("u", 1, "A", 0, word), ("u", 2, word, 0, word), ("u", 3, word, 1, "5"), time_unit="d")
    assert journeys.table().rows() == [("A", 1, 0, 5)]
    assert journeys.summary["other_rows"] == 1
