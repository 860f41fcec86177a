"""A source in pieces reads as it does whole."""

import gzip

import numpy as np
import polars as pl
import pytest

from jaxmta import DataError, tables

FRAME = pl.DataFrame(
    {"id": [f"{i:03}" for i in range(40)], "note": ['two\nlines, "quoted"', "plain"] * 20, "n": np.arange(40.0)}
)


def write(path, frame):
    if path.suffix == ".parquet":
        frame.write_parquet(path, row_group_size=9)
    else:
        text = ("# exported\n" + frame.write_csv()).encode()
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def ids(pieces):
    return [name for piece in pieces for name in piece.text("id")]


@pytest.mark.parametrize("rows", [1, 7, 100])
@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet", None])
def test_pieces_hold_every_row_once_under_its_own_number(tmp_path, suffix, rows):
    source = FRAME if suffix is None else write(tmp_path / f"log{suffix}", FRAME)
    pieces, whole = tables.Pieces(source, ["id", "note"], rows=rows), tables.read(source, ["id"])
    assert ids(pieces) == ids(pieces) == FRAME["id"].to_list()
    assert pl.concat(piece.text("note") for piece in pieces).equals(FRAME["note"])
    assert [piece.row(i) for piece in pieces for i in range(len(piece))] == [whole.row(i) for i in range(40)]
    assert max(map(len, pieces)) <= rows + 3
    assert ids(pieces.of_file(0, start=2)) == ids(list(pieces)[2:])


def test_errors_name_the_file_and_its_own_row(tmp_path):
    write(tmp_path / "a.parquet", FRAME)
    write(tmp_path / "b.parquet", FRAME.with_columns(n=pl.col("n").replace(30, -1)))
    pieces = tables.Pieces(tmp_path / "*.parquet", ["n"], rows=7)
    assert pieces.files == 2
    with pytest.raises(DataError, match=r"negative in row 31 of b\.parquet"):
        [piece.numbers("n", minimum=0) for piece in pieces]


def test_a_later_piece_settles_the_spelling_of_an_earlier_one():
    columns = {"day": ["01/02/2024"] * 9 + ["01/13/2024"], "cost": ["1.234"] * 9 + ["1.234,50"]}
    first = next(iter(tables.Pieces(columns, ["day", "cost"], rows=2)))
    assert first.times("day")[0].microseconds.astype("datetime64[us]")[0] == np.datetime64("2024-01-02")
    assert first.numbers("cost").tolist() == [1234, 1234]


@pytest.mark.parametrize(
    ("early", "late", "read"),
    [
        ("13/01/2024", "01/14/2024", tables.Table.times),
        ("2024-01-01T10:00Z", "2024-01-01 11:00:00", tables.Table.times),
        ("1.5", "2,5", tables.Table.numbers),
        ("$5", "€5", tables.Table.numbers),
    ],
)
def test_a_change_of_spelling_between_pieces_is_refused(early, late, read):
    first, second = tables.Pieces({"x": [early] * 4 + [late] * 4}, ["x"], rows=4)
    read(first, "x")
    with pytest.raises(DataError, match=r"column 'x'.* row 5 "):
        read(second, "x")


def test_only_the_ends_of_a_file_can_be_totals(tmp_path):
    frame = FRAME.with_columns(id=pl.col("id").replace("009", "Total"))
    assert len(ids(tables.Pieces(write(tmp_path / "inner.parquet", frame), ["id"], rows=10))) == 40
    with pytest.raises(DataError, match=r"row 12 of end\.csv is a total"):
        list(tables.Pieces(write(tmp_path / "end.csv", frame[:10].drop("note")), ["id"], rows=3))
