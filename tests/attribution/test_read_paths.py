import polars as pl
import pytest

from jaxmta import DataError, FitWarning, attribution


def test_rows_of_one_path_are_merged(from_rows):
    journeys = from_rows(("A > B", 1, 2, 10.0), ("B", 0, 4, None), ("A>B", 2, 5, 5.5), ("B > A", 0, 0, 0.0))
    assert journeys.table().rows() == [("A > B", 3, 7, 15.5), ("B", 0, 4, 0), ("B > A", 0, 0, 0)]
    assert journeys.summary["rows_without_journeys"] == 1


def test_conversions_with_an_empty_value_are_counted(from_rows):
    with pytest.warns(FitWarning, match="3 of the 4 conversions have an empty value"):
        assert from_rows(("A", 3, 1, None), ("B", 1, None, 4.0)).summary["conversions_without_value"] == 3


def test_names_are_whole_and_trimmed(from_rows):
    journeys = from_rows(
        ("Search > Paid Search > (direct)", 3, 0),
        ('Direct  > "GAds - PMax"', 2, 0),
        ("Direct > 電視 > 搜索", 3, 0),
    )
    credit = dict(attribution.linear(journeys).table().select("channel", "conversions").rows())
    expected = {
        "Search": 1,
        "Paid Search": 1,
        "(direct)": 1,
        "Direct": 2,
        "GAds - PMax": 1,
        "電視": 1,
        "搜索": 1,
    }
    assert credit == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "separator", "path"),
    [
        ("Organic->Direct\u00a0×\u00a03", "->", "Organic > Direct > Direct > Direct"),
        ('"Paid Search" × 2 > Sale 2024 × 2', ">", "Paid Search > Paid Search > Sale 2024 > Sale 2024"),
        ("Banner 300 × 250 > Email", ">", "Banner 300 × 250 > Email"),
        ('"Age>30" > Brand-', " > ", "Age>30 > Brand-"),
        ("Email > Brand-", ">", "Email > Brand-"),
        ("US | Brand", ">", "US | Brand"),
    ],
)
def test_a_path_is_split(from_rows, text, separator, path):
    assert from_rows((text, 1, 0), separator=separator).table()["path"].to_list() == [path]


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["Email", "Organic->Direct\u00a0× 3"], "row 2.*separator='->'"),
        (["A => B"], "separator"),
        (["A", "A, B", "B, A"], "row 2.*separator=','"),
        (['"Age>30" > B'], "unclosed quote.*separator"),
        (['A > ""'], "no name"),
        (["A × 99999999999999999999999"], "repeats"),
        (["A > (no touch)"], "no touch"),
        (["", " "], "no journey has a touch"),
    ],
)
def test_a_doubtful_path_is_refused(from_rows, paths, message):
    with pytest.raises(DataError, match=message):
        from_rows(*[(path, 1, 0) for path in paths])


def test_an_exports_word_for_an_empty_cell_is_no_touch_unless_it_is_in_a_path(from_rows):
    assert from_rows(("A × 2", 3, 0), ("NULL", 2, 0)).table()["path"].to_list() == ["A > A", ""]
    assert from_rows(("EU > NA", 3, 0), ("NA", 2, 0)).table()["path"].to_list() == ["EU > NA", "NA"]


def test_lists_need_no_separator():
    frame = pl.DataFrame({"path": [["Age>30", "B"], []], "sales": [1, 2]})
    table = attribution.first_touch(attribution.read_paths(frame, path="path", conversions="sales")).table()
    assert table.select("channel", "conversions").rows() == [("Age>30", 1), ("B", 0), ("(no touch)", 2)]


@pytest.mark.parametrize("flags", [["Yes", "No", "No"], ["TRUE", "FALSE", "FALSE"], ["1", "0", "0"]])
def test_a_row_may_be_one_journey(flags):
    journeys = attribution.read_paths(pl.DataFrame({"path": "A", "sold": flags}), path="path", conversions="sold")
    assert journeys.table().rows() == [("A", 1, 2)]


def test_a_file_with_semicolons_and_quoted_names(tmp_path):
    file = tmp_path / "paths.csv"
    file.write_text('path;sales;revenue\n"""(organic)"" > ""Email""";2;1.234,50\n', encoding="utf-8")
    journeys = attribution.read_paths(file, path="path", conversions="sales", value="revenue")
    assert journeys.table().rows() == [("(organic) > Email", 2, 0, 1234.5)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("B", 0, 3, 9.0), "'value'.*no conversion in row 2"),
        (("Exported on Monday", None, None, None), "'conversions'.*empty in row 2"),
        (("B", -1, 3, 0.0), "'conversions'.*negative in row 2"),
        (("B", 1, 3, -2.0), "'value'.*negative in row 2"),
    ],
)
def test_impossible_weights_are_refused(from_rows, row, message):
    with pytest.raises(DataError, match=message):
        from_rows(("A", 1, 1, 5.0), row)


def test_single_touches_may_hold_a_mark_that_looks_like_a_separator(from_rows):
    rows = [("Brand | US", 1, 0), ("US | Promo", 1, 0)]
    with pytest.raises(DataError, match="or ' > ' if it is part of the names"):
        from_rows(*rows)
    assert from_rows(*rows, separator=" > ").channels == ("Brand | US", "US | Promo")


BANNER = "# ----------------------------------------\n"
DOWNLOADS = {
    "arrows": 'Path,Conversions,Revenue\nSearch > Direct\u00a0× 3,"1,200","$2,400.50"\n,,\nDirect,5,$10.00\n'
    ',"9,999","$99,999.00"\n\nDay Index,Conversions\n1/1/24,7\n',
    "lists": 'Path,Conversions,Revenue\n,9999,99999,Grand total\n"[""Search"", ""Direct"" × 3]",1200,2400.5\n'
    '"[""Direct""]",5,10\n\n# End date: 20240131\nChannel,Credit\nDirect,1\n',
}


@pytest.mark.parametrize("body", DOWNLOADS.values(), ids=DOWNLOADS.keys())
def test_an_analytics_download_reads_as_it_is(tmp_path, body):
    file = tmp_path / "download.csv"
    file.write_text(f"{BANNER}# Paths, all users\n{BANNER}\n{body}", encoding="utf-8")
    journeys = attribution.read_paths(file, path="Path", conversions="Conversions", value="Revenue")
    assert journeys.table().rows() == [("Search > Direct > Direct > Direct", 1200, 0, 2400.5), ("Direct", 5, 0, 10)]
    assert journeys.summary["rows_of_totals"] == 1


def test_a_download_of_two_periods_is_refused(tmp_path):
    (file := tmp_path / "two.csv").write_text(f"{BANNER}Path,Sales\nA,2\n\n# Before\nPath,Sales\nA,3\n")
    with pytest.raises(DataError, match="repeats the header"):
        attribution.read_paths(file, path="Path", conversions="Sales")


def test_names_that_differ_only_in_spelling_warn_until_they_are_merged(from_rows):
    with pytest.warns(FitWarning, match="'SEARCH' and 'Search' .* 1 more"):
        journeys = from_rows(("Search > TV", 1, 0), ("SEARCH > tv.", 1, 0))
    assert attribution.linear(journeys).warnings
    merged = attribution.group_channels(journeys, lambda name: name.lower().rstrip("."))
    assert (merged.channels, merged.warnings) == (("search", "tv"), ())


def test_values_that_are_all_empty_are_refused(from_rows):
    with pytest.raises(DataError, match="empty for every conversion"):
        from_rows(("A", 3, 1, None), ("B", 1, 0, None))
