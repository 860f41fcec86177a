import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxmta import DataError, tables


def column(*values):
    return tables.read({"x": list(values)}, ["x"])


def stamps(times):
    return times.microseconds.astype("datetime64[us]").tolist()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,234.50", "-$3", "(4.5)", "1e3"], [1234.5, -3, -4.5, 1000]),
        (["1.234,50 €", "1.000", "−2"], [1234.5, 1000, -2]),
        (["1\u00a0234,5", "１２"], [1234.5, 12]),
        (["1,234", "12"], [1234, 12]),
        ([" $-   ", "$1,234"], [0, 1234]),
        (["1.234", "12"], [1.234, 12]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["12,34,567", "1'000"], [1234567, 1000]),
        (["12.5%", "N/A", "", None, "NaN"], [0.125, -1, -1, -1, -1]),
    ],
)
def test_numbers(cells, values):
    assert column(*cells).numbers("x", empty=-1).tolist() == values


@pytest.mark.parametrize("cell", ["#DIV/0!", "12 34", "1,2,3", "inf", "-", "5k", "€3", "1e999"])
def test_what_is_not_a_number_names_its_row(cell):
    with pytest.raises(DataError, match=r"column 'x'.*row 2"):
        column("$1.5", cell).numbers("x", empty=0)


def test_thousands_or_decimals_is_settled_by_the_file_or_an_option(tmp_path):
    def read(other, **options):
        (tmp_path / "a.csv").write_text(f"x;y\n1.250;{other}\n800;1\n")
        return tables.read(tmp_path / "a.csv", ["x", "y"], **options).numbers("x")[0]

    assert (read("0,5"), read("0.5"), read("5", decimal=",")) == (1250, 1.25, 1250)
    for other in ("5", "01.2024"):
        with pytest.raises(DataError, match="decimal="):
            read(other)


def test_a_doubtful_mark_is_never_settled_by_an_unrelated_column():
    assert tables.read({"x": ["1,234", "987"], "ids": ["3,5", "7"]}, ["x"]).numbers("x")[0] == 1234
    for columns in ({"x": ["1,234", "987"], "y": ["3,5", "7"]}, {"x": ["1.234 €", "987 €"]}):
        with pytest.raises(DataError, match="decimal="):
            tables.read(columns, columns).numbers("x")
    with pytest.raises(DataError, match="lacks the %"):
        column("12%", "12").numbers("x")


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5), st.booleans())
def test_formatted_money_reads_back(cents, european):
    cells = [f"{amount / 100:,.2f}" for amount in cents]
    cells = [cell.translate(str.maketrans(",.", ".,")) for cell in cells] if european else cells
    assert column(*cells).numbers("x").tolist() == [amount / 100 for amount in cents]


@pytest.mark.parametrize(
    "cells",
    [["Yes", "no", ""], ["TRUE", "False", None], [1, 0, None], [1.0, 0.0, np.nan], ["1.0", " 0 ", "NA"]],
)
def test_flags(cells):
    assert column(*cells).flags("x").tolist() == [True, False, False]


def test_a_count_is_not_a_flag():
    with pytest.raises(DataError, match="neither yes nor no in row 3"):
        column(0, 1, 2).flags("x")


def test_ids_read_alike_from_text_and_from_typed_columns():
    assert column(7.0, 1.5, np.nan).text("x").to_list() == column("7.0", " 1.5", "").text("x").to_list()
    assert column(2**62 + 1).text("x")[0] == "4611686018427387905"
    with pytest.raises(DataError, match="as text"):
        column(2.0**62).text("x")


@pytest.mark.parametrize(
    "cells",
    [["1| 2", "", "3"], [[1, 2], None, [3]], [["1", "2 "], [], ["3", ""]], ["[1, '2']", "[]", '["3"]']],
)
def test_lists(cells):
    assert column(*cells).lists("x").to_list() == [["1", "2"], [], ["3"]]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31 15:04:05",
        "2024-01-31T15:04:05",
        "2024-01-31T17:04:05+02:00",
        "2024-01-31 09:34:05.000 -0530",
        "2024-01-31 15:04:05 UTC",
        "31/01/2024 15:04:05",
        "1/31/24 3:04:05 PM",
        "31.01.2024, 15:04:05",
        "Wed, 31 Jan 2024 15:04:05 GMT",
        "January 31st, 2024 3:04:05 pm",
        pd.Timestamp("2024-01-31 10:04:05", tz="America/New_York").to_pydatetime(),
    ],
)
def test_spellings_of_one_time(cell):
    assert stamps(column(cell).times("x")[0]) == [datetime.datetime(2024, 1, 31, 15, 4, 5)]


@pytest.mark.parametrize(
    ("cells", "first", "second"),
    [
        (["03/01/2022", "10/01/2022", "17/01/2022"], "2022-01-03", "2022-01-10"),
        (["1/6/2018", "1/13/2018"], "2018-01-06", "2018-01-13"),
        ([f"{month % 12 + 1:02}/01/{2023 + month // 12}" for month in range(14)], "2023-01-01", "2023-02-01"),
        ([f"01/{month % 12 + 1:02}/{2023 + month // 12}" for month in range(14)], "2023-01-01", "2023-02-01"),
        (["2024-01", "2024-02"], "2024-01-01", "2024-02-01"),
        (["Jan 2024", "February 2024"], "2024-01-01", "2024-02-01"),
        (["2024-W01", "2024-W02"], "2024-01-01", "2024-01-08"),
        (["24-01-01", "24-01-08", "24-01-15"], "2024-01-01", "2024-01-08"),
        ([45292, 45299], "2024-01-01", "2024-01-08"),
        (["20240101", "20240108"], "2024-01-01", "2024-01-08"),
        (["2024-01-01T00:00:00+09:00", "2024-01-08T00:00:00+09:00"], "2024-01-01", "2024-01-08"),
    ],
)
def test_dates_of_a_series(cells, first, second):
    assert column(*cells).dates("x")[:2].astype(str).tolist() == [first, second]


def test_an_order_that_nothing_settles_names_the_option():
    table = column("01/01/2024", "02/01/2024", "03/01/2024")
    with pytest.raises(DataError, match="date_format"):
        table.dates("x")
    assert str(table.dates("x", date_format="%m/%d/%Y")[1]) == "2024-02-01"


def test_years_of_two_digits():
    assert stamps(column("15/01/24", "16/01/24").times("x")[0])[0] == datetime.datetime(2024, 1, 15)
    with pytest.raises(DataError, match="date_format"):
        column("24/01/15", "24/01/16").times("x")
    with pytest.raises(DataError, match="%y"):
        column("01/02/24").times("x", date_format="%d/%m/%Y")


def test_one_column_settles_the_order_of_another():
    table = tables.read({"a": ["01/02/2024", "02/02/2024"], "b": ["13/02/2024", ""]}, ["a", "b"])
    a, b = table.times("a", "b", optional=["b"])
    assert stamps(a)[0] == datetime.datetime(2024, 2, 1)
    assert a.dates_only and b.known.tolist() == [True, False]


def test_numbers_need_a_unit_and_stay_exact():
    table = column(1_700_000_000_123_456)
    with pytest.raises(DataError, match="time_unit"):
        table.times("x")
    with pytest.raises(DataError, match="time_unit"):
        table.times("x", time_unit="s")
    assert table.times("x", time_unit="us")[0].microseconds[0] == 1_700_000_000_123_456


@pytest.mark.parametrize("cell", ["2024-02-30 10:00Z", "soon", "2024-01-02 25:00Z", "2024-01-02 10:00"])
def test_bad_times_name_their_row(cell):
    with pytest.raises(DataError, match="row 2"):
        column("2024-01-01 10:00Z", cell).times("x")


def test_an_empty_typed_column_is_no_times():
    frame = pl.DataFrame({"a": [1, 2], "b": [None, None], "c": [np.nan, np.nan]})
    found = tables.read(frame, frame.columns).times("a", "b", "c", time_unit="d", optional=["b", "c"])
    assert [times.known.sum() for times in found] == [2, 0, 0]


def test_arguments():
    week = 7 * tables.DAY
    lengths = ["1w", "7 days", "168h", datetime.timedelta(7), np.timedelta64(7, "D")]
    assert {tables.duration(length, "within") for length in lengths} == {week}
    assert tables.duration(7, "within", "d") == week
    assert tables.moment("2024-03-01", "as_of").dates_only
    assert not tables.moment("2024-03-01 00:00", "as_of").dates_only
    assert tables.moment(7, "as_of", "d").microseconds[0] == week
    for bad in (7, "0d", "1m", "soon"):
        with pytest.raises(DataError, match="within"):
            tables.duration(bad, "within")
    for bad in ("01/02/2024", "2024-03", "Mar 2024", "2024-W05"):
        with pytest.raises(DataError, match="as_of"):
            tables.moment(bad, "as_of")
    with pytest.raises(DataError, match="more than once"):
        tables.names(["tv", "TV"], "spend")
