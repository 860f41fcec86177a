import datetime
import gzip

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxmta import DataError, tables

CLEAN = "week,sales,id,name\n2024-01-01,1234.5,007,Café\n2024-01-08,20,7,b\n2024-01-15,3000,123.1700000001,c\n"
DATES = [datetime.date(2024, 1, day) for day in (1, 8, 15)]
COLUMNS = {"week": DATES, "sales": [1234.5, 20, 3000], "id": ["007", "7", "123.1700000001"]}
COLUMNS["name"] = ["Café", "b", "c"]


def contents(source, **options):
    table = tables.read(source, list(COLUMNS), **options)
    return {
        "week": table.dates("week").tolist(),
        "sales": table.numbers("sales").tolist(),
        "id": table.text("id").to_list(),
        "name": table.text("name").to_list(),
    }


def saved(tmp_path, text, name="sales.csv", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


WAYS = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";").replace("1234.5", "1.234,50"),
    "dollars": CLEAN.replace("1234.5", '"$1,234.50"'),
    "title": 'Sales, by week\n# "exported today\n\n' + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("b\n", "b\n\n  \n,,,\n") + "\n\n",
    "header": CLEAN.replace("week,sales", "WEEK ,Sales "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on data only": CLEAN.replace("b\n", "b,\n"),
    "spaces and quotes": CLEAN.replace(",", ", ").replace("Café", '"Café"'),
    "combining accent": CLEAN.replace("é", "e\u0301"),
    "stray quote": CLEAN.replace("name\n", "name,note\n").replace("b\n", 'b,5" screen\n'),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_saving_reads_as_the_clean_file(tmp_path, way):
    assert contents(saved(tmp_path, WAYS[way])) == COLUMNS


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pl.DataFrame,
        pl.LazyFrame,
        pd.DataFrame,
        pa.table,
        lambda columns: pd.DataFrame(columns).set_index("week"),
        lambda columns: pd.DataFrame(columns | {"id": ["007", 7, "123.1700000001"], "other": [1, "a", {}]}),
    ],
)
def test_frames_read_as_the_clean_file(make):
    assert contents(make(COLUMNS)) == COLUMNS


def test_gzip_parquet_and_globs(tmp_path):
    (tmp_path / "a.CSV.GZ").write_bytes(gzip.compress(CLEAN.encode()))
    assert contents(tmp_path / "a.CSV.GZ") == COLUMNS
    frame = pl.DataFrame(COLUMNS)
    frame[:1].write_parquet(tmp_path / "part[0].parquet")
    frame[1:].select(reversed(frame.columns)).write_parquet(tmp_path / "part[1].parquet")
    assert contents(tmp_path / "*.parquet") == COLUMNS
    assert len(tables.read(tmp_path / "part[0].parquet", ["id"])) == 1
    assert tables.read(tmp_path / "*.parquet", ["id"]).row(2) == "row 2 of part[1].parquet"


def test_workbook_with_a_cover_sheet_a_title_and_real_dates(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "d-mmm-yy"}) as book:
        book.add_worksheet("Cover").write(0, 0, "Report")
        sheet = book.add_worksheet("Data")
        sheet.write(1, 0, "Weekly sales")
        for place, (name, values) in enumerate(COLUMNS.items(), start=1):
            sheet.write_column(3, place, [name, values[0], None, *values[1:]])
    assert contents(tmp_path / "a.xlsx") == COLUMNS
    assert tables.read(tmp_path / "a.xlsx", ["id"], sheet="data").row(1) == "row 7"
    with pytest.raises(DataError, match=r"no sheet 'x'.*Cover"):
        contents(tmp_path / "a.xlsx", sheet="x")


def test_two_sheets_with_the_columns_need_a_choice(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        for name in ("2023", "2024"):
            pl.DataFrame(COLUMNS).write_excel(book, name)
    with pytest.raises(DataError, match="sheet="):
        contents(tmp_path / "a.xlsx")
    assert contents(tmp_path / "a.xlsx", sheet="2024") == COLUMNS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_the_option(tmp_path, encoding):
    path = saved(tmp_path, CLEAN, encoding=encoding)
    with pytest.raises(DataError, match="encoding"):
        contents(path)
    assert contents(path, encoding=encoding) == COLUMNS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("week,sales,id,name\n", "no rows"),
        (CLEAN + "Total (all),4254.5,,\n", "row 5 of sales.csv is a total"),
        (CLEAN + ",4254.5,,\n", "row 5 of sales.csv is a total"),
        (CLEAN + CLEAN.replace("\n", ",\n"), "row 5 of sales.csv repeats the header"),
        (CLEAN + "Source: finance\n", "last row of sales.csv .'Source: finance'. has fewer cells"),
        (CLEAN[:-8], "last row of sales.csv .* has fewer cells"),
        (CLEAN + "Total,4254.5,,\n", "row 5 of sales.csv is a total"),
        ("Title\n\n" + CLEAN.replace(",20,", ",about 20,"), r"'sales' of sales.csv is not a number in row 5"),
        (CLEAN.replace("Café\n", "Café\n\n").replace(",20,", ",,"), "'sales' of sales.csv is empty in row 4"),
        (CLEAN.replace("1234.5", "1,234.5"), "row 2 of sales.csv has more cells"),
        (CLEAN.replace(",b", ',"b'), "row 3 of sales.csv has a quote"),
        (CLEAN.replace("sales", "sale"), "no column 'sales'.*Did you mean 'sale'"),
        (CLEAN.replace("name", "name,name"), "2 columns named 'name'"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        contents(saved(tmp_path, text))


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    with pytest.raises(DataError, match=name):
        contents(saved(tmp_path, CLEAN, name))


def test_a_gzip_file_that_a_browser_has_unpacked(tmp_path):
    assert contents(saved(tmp_path, CLEAN, "a.csv.gz")) == COLUMNS


def test_sources_that_are_not_tables(tmp_path):
    for source, message in [
        (tmp_path, "folder"),
        (tmp_path / "x.csv", "no file"),
        (np.eye(2), "not a table"),
    ]:
        with pytest.raises(DataError, match=message):
            contents(source)


def test_a_name_that_starts_like_a_total_is_data():
    assert len(tables.read({"shop": ["a", "b", "Total Wine"], "sales": [1, 2, 4]}, ["shop", "sales"])) == 3


def test_a_row_whose_wanted_cells_are_empty_is_kept(tmp_path):
    path = saved(tmp_path, "a,b\n1,x\n2,\n3,z\n")
    assert tables.read(path, ["b"]).text("b").to_list() == ["x", None, "z"]
    assert len(tables.read(path, [])) == len(tables.read(pl.read_csv(path), [])) == 3


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.sampled_from([*'",;\n\r\0.-/:e 9', "é"])), max_size=4))
def test_damage_gives_a_reading_or_a_data_error(tmp_path_factory, edits):
    text = CLEAN
    for place, character in edits:
        text = text[:place] + character + text[place + 1 :]
    try:
        found = contents(saved(tmp_path_factory.getbasetemp(), text))
    except DataError as error:
        assert "sales.csv" in str(error)
    else:
        assert len({len(column) for column in found.values()}) == 1


def test_a_failed_formula_is_refused_only_in_a_wanted_column(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["id", "spend"], ["a", 1], ["b", 2], ["c", 3]], start=2):
            sheet.write_row(row, 1, cells)
        sheet.write_formula("C5", "=NA()", None, "#N/A")
    assert tables.read(tmp_path / "a.xlsx", ["id"]).text("id").to_list() == ["a", "b", "c"]
    with pytest.raises(DataError, match=r"'spend'.*#N/A in row 5\."):
        tables.read(tmp_path / "a.xlsx", ["id", "spend"])


def test_a_list_of_files_with_their_own_encoding(tmp_path):
    header, *rows = CLEAN.splitlines(keepends=True)
    paths = [saved(tmp_path, header + row, f"{name}.csv", "cp1252") for name, row in zip("zyx", rows, strict=True)]
    assert contents(tables.Files(paths, {"encoding": "cp1252"}), encoding="utf-16") == COLUMNS
    for source, message in [([], "is empty"), ([paths[1], tmp_path / "y*"], "y.csv is named 2 times"), ([1], "list")]:
        with pytest.raises(DataError, match=message):
            contents(source)


def test_text_that_a_spreadsheet_would_run_is_guarded_and_read_back(tmp_path):
    cells = ["=1+1", "+a", "-a", "@a", "-1.5", "a=b", "'=quoted'", None]
    table = pl.DataFrame({"=name": cells, "kind": pl.Series(cells, dtype=pl.Categorical), "-": [-1.5] * 8})
    tables.guarded(table).write_csv(tmp_path / "a.csv")
    lines = (tmp_path / "a.csv").read_text().splitlines()
    assert lines[:2] == ["'=name,kind,'-", "'=1+1,'=1+1,-1.5"]
    assert [line.split(",")[0] for line in lines[2:]] == ["'+a", "'-a", "'@a", "-1.5", "a=b", "'=quoted'", ""]
    found = tables.read(tmp_path / "a.csv", table.columns)
    assert found.text("=name").to_list() == found.text("kind").to_list() == cells


@pytest.mark.parametrize("date_format", [None, "%+"])
def test_two_columns_of_times_both_have_a_zone_or_neither(date_format):
    zoned = {"a": ["2024-01-01T10:00:00+02:00"] * 2, "b": ["NULL", "2024-01-01T09:00:00+00:00"]}
    first, second = tables.read(zoned, ["a", "b"]).times("a", "b", optional=["b"], date_format=date_format)
    assert second.microseconds[1] - first.microseconds[1] == 3_600_000_000
    mixed = tables.read(zoned | {"b": [datetime.datetime(2024, 1, 1, 9)] * 2}, ["a", "b"])
    with pytest.raises(DataError, match="only one has a time zone"):
        mixed.times("a", "b", date_format=date_format)


def test_spellings_of_spreadsheets_and_ledgers():
    cells = {"Sold At": ["45352.25", "45352.0541666667"], "Net Sum": ["1,200.50-", "3"], "net_sum 2": ["a", "b"]}
    table = tables.read(cells, ["sold_at", "net_sum"])
    times = table.times("sold_at", date_format="excel")[0].microseconds.astype("datetime64[us]")
    assert times.tolist() == [datetime.datetime(2024, 3, 1, 6), datetime.datetime(2024, 3, 1, 1, 18)]
    assert table.numbers("net_sum").tolist() == [-1200.5, 3]
    with pytest.raises(DataError, match="no column 'net_sum'"):
        tables.read(cells, ["Net Sum", "net_sum"])


@pytest.mark.parametrize("spoil", [lambda line: line + "\r", lambda line: line + "\t\n \n", lambda line: f'"{line}"\n'])
def test_criteos_logs_saved_again(spoil, tmp_path):
    from jaxmta.tables import criteo

    table = criteo.read(saved(tmp_path, "".join(spoil(f"{time}\t" + "\t7" * 17) for time in (5, 9))))
    assert table.numbers("click_time").tolist() == [5, 9] and table.text("categorical_9").to_list() == ["7", "7"]


def test_a_parquet_file_with_checksums_is_checked(tmp_path):
    import pyarrow.parquet

    options = {"compression": "none", "write_page_checksum": True, "write_statistics": False}
    pyarrow.parquet.write_table(pa.table(COLUMNS), path := tmp_path / "a.parquet", **options)
    assert contents(path) == COLUMNS
    path.write_bytes(path.read_bytes().replace(b"007", b"008"))
    with pytest.raises(DataError, match="damaged"):
        contents(path)


@given(
    st.lists(st.none() | st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1)), min_size=1),
    st.sampled_from("T "),
    st.sampled_from(["auto", "seconds", "milliseconds"]),
    st.sampled_from([[""], ["Z"], ["+02:00", "-0530", "+01", "Z"]]),
)
def test_iso_times_read_as_the_standard_library_reads_them(moments, separator, digits, zones):
    cells = [
        moment and moment.isoformat(separator, digits) + zones[row % len(zones)] for row, moment in enumerate(moments)
    ]
    start = datetime.datetime.fromisoformat("1970-01-01T00:00" + "Z" * bool(zones[0]))
    wanted = [(datetime.datetime.fromisoformat(cell) - start) // start.resolution if cell else 0 for cell in cells]
    table = tables.read(pl.DataFrame({"at": cells}, {"at": str}), ["at"])
    assert table.times("at", optional=["at"])[0].microseconds.tolist() == wanted
