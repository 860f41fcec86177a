import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxmta import DataError, FitWarning, delay

CLICKS = {"id": ["007", "7", "a"], "clicked": ["2024-01-01", "2024-01-02", "2024-01-03"], "site": ["x", "y", "x"]}


def read(sales, clicks=CLICKS, **options):
    roles = {"click_time": "clicked", "conversion_time": "bought", "click_id": "id", "as_of": "2024-01-30"}
    return delay.read(clicks, conversions=sales, **roles | options)


def test_two_tables_are_read_as_the_joined_one(spiky_table, spiky_clicks):
    table = spiky_table.with_row_index("id")
    sales = table.select("bought", gclid="id").drop_nulls().reverse()
    clicks = read(sales, table.drop("bought"), click_id=("id", "gclid"), categorical="campaign")
    np.testing.assert_array_equal(clicks.time, spiky_clicks.time)
    np.testing.assert_array_equal(clicks.converted, spiky_clicks.converted)


@given(st.lists(st.tuples(st.sampled_from(["007", "7", "a", "lost"]), st.integers(3, 28)), max_size=8))
def test_a_click_gets_its_first_conversion_and_the_rest_are_counted(sales):
    sales = [("7", 20), *sales]
    dates = [datetime.date(2024, 1, day) for _, day in sales]
    clicks = read({"id": [name for name, _ in sales], "bought": dates}, categorical="site")
    firsts = [min((day for name, day in sales if name == own), default=30) for own in CLICKS["id"]]
    assert clicks.time.tolist() == [first - clicked for clicked, first in enumerate(firsts, 1)]
    assert clicks.counts["conversions_without_click"] == sum(name == "lost" for name, _ in sales)
    kinds = "converted", "repeat_conversions", "conversions_without_click"
    assert sum(clicks.counts[kind] for kind in kinds) == len(sales)


def test_many_conversions_without_a_click_are_noticed():
    with pytest.warns(FitWarning, match="20 of 21 conversions have no click"):
        read({"id": ["a", *map(str, range(100, 120))], "bought": ["2024-01-05"] * 21})


@pytest.mark.parametrize(
    ("sales", "options", "message"),
    [
        ({"id": ["A"]}, {}, "no id in column 'id' .* such as 'A' and '007'"),
        ({}, {"clicks": CLICKS | {"id": ["a", "b", "a"]}}, "repeats an earlier id in row 3"),
        ({"id": ["7", "a"], "bought": ["2024-01-05", "2024-01-01"]}, {}, "is before 'clicked' in row 2"),
        ({"bought": [1_704_500_000]}, {"time_unit": "s"}, "one holds dates and one numbers"),
        ({}, {"click_id": None}, "go together"),
    ],
)
def test_tables_that_do_not_join_are_refused(sales, options, message):
    with pytest.raises(DataError, match=message):
        read({"id": ["a"], "bought": ["2024-01-05"]} | sales, **options)


def test_conversions_that_were_not_recorded_at_first_are_noticed(spiky_table):
    table = spiky_table.with_row_index("id")
    sales = table.select("id", "bought").filter(pl.col("bought") >= datetime.datetime(2024, 1, 6))
    with pytest.warns(FitWarning, match=r"no conversion comes in the log's first 5\.0 days"):
        assert len(read(sales, table.drop("bought")).warnings) == 1
