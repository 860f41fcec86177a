import gzip
import zipfile

import polars as pl
import pytest
import xlsxwriter

from jaxmta import DataError, tables
from jaxmta.tables import delimited, limits


def refused(path, message):
    with pytest.raises(DataError, match=message):
        tables.read(path, ["a"])


def test_too_many_columns(tmp_path):
    (tmp_path / "wide.csv").write_text("a" + ",b" * limits.COLUMNS + "\n1\n")
    refused(tmp_path / "wide.csv", "20,001 columns, over the limit of 20,000")


def test_short_rows_under_a_wide_header(tmp_path):
    (tmp_path / "ragged.csv").write_text("a" + ",b" * 9_999 + "\n" + "1\n" * 30_000)
    refused(tmp_path / "ragged.csv", "300,000,000 cells in a stretch of short rows")


def test_a_long_cell_is_read_and_an_endless_line_is_not(tmp_path):
    (tmp_path / "long.csv").write_text("a,b\n" + "x" * 300_000 + ",1\ny,2\n")
    assert tables.read(tmp_path / "long.csv", ["a"]).text("a").str.len_chars().to_list() == [300_000, 1]
    (tmp_path / "endless.csv.gz").write_bytes(gzip.compress(b"a\n" + b"x" * (limits.LINE_BYTES + 1), 1))
    refused(tmp_path / "endless.csv.gz", "a line of over 16,777,216 bytes")


def test_files_that_are_too_large_or_unpack_too_far(tmp_path, monkeypatch):
    with (tmp_path / "sparse.csv").open("wb") as file:
        monkeypatch.setattr(limits, "TEXT_BYTES", 2**24)
        file.truncate(2**24 + 1)
    refused(tmp_path / "sparse.csv", "16,777,217 bytes, over the limit")
    monkeypatch.setattr(limits, "FREELY_UNPACKED", 2**20)
    (tmp_path / "packed.csv.gz").write_bytes(gzip.compress(b"a\n" * 2**21))
    refused(tmp_path / "packed.csv.gz", "unpacks to over")


def test_too_many_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CELLS", 99)
    (table := pl.DataFrame({"a": range(100)})).write_parquet(tmp_path / "a.parquet")
    for source in (tmp_path / "a.parquet", table):
        refused(source, "100 cells to read, over the limit of 99")
    assert sum(map(len, tables.Pieces(tmp_path / "a.parquet", ["a"], rows=50))) == 100


@pytest.mark.parametrize("stray", ["note", None])
def test_a_stray_cell_at_a_sheets_far_corner(stray, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "stray.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["a", 1, 2])
        sheet.write("XFD1048576", stray, book.add_format({"bold": True}))
    if stray:
        refused(path, "17,179,869,184 cells up to its last one")
    else:
        assert tables.read(path, ["a"]).numbers("a").tolist() == [1, 2]


def test_a_workbook_that_unpacks_too_far(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 1001)
    refused(tmp_path / "a.xlsx", "1,001 bytes once unpacked")


def test_a_file_that_is_parsed_in_blocks_reads_as_in_one(tmp_path, monkeypatch):
    table = pl.DataFrame({"a": [f"line {row}\nof, two" for row in range(1000)], "b": range(1000)})
    table.write_csv(tmp_path / "a.csv")
    monkeypatch.setattr(delimited, "_CHARACTERS_AT_ONCE", 1013)
    found = tables.read(tmp_path / "a.csv", ["a", "b"])
    pieces = list(tables.Pieces(tmp_path / "a.csv", ["a"], rows=10**6))
    assert len(pieces) > 10 and pl.concat(piece.text("a") for piece in pieces).equals(table["a"])
    assert found.text("a").equals(table["a"]) and found.numbers("b").sum() == 499_500 and found.row(999) == "row 1001"
