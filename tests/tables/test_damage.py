"""Every reader, on damaged files: the right answer or a `DataError`, and never another exception.

`JAXMTA_EXAMPLES=1000 pytest tests/tables/test_damage.py` tries more.
"""

import csv
import dataclasses
import gzip
import io
import os
import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxmta import DataError, attribution, delay, esmm, mmm
from jaxmta.attribution import costs
from jaxmta.mmm import lift, scenario

quickly = settings(max_examples=int(os.environ.get("JAXMTA_EXAMPLES", 8)), report_multiple_bugs=False)
ROWS = range(12)
DAYS = [f"2024-03-{row + 1:02}" for row in ROWS]
EVENTS = {
    "user": [f"u{row % 4}" for row in ROWS],
    "time": [f"{day} 10:{row:02}:30" for row, day in enumerate(DAYS)],
    "channel": ["Search", "Café", "Paid Social"] * 4,
    "bought": [int(row > 8) for row in ROWS],
    "value": [12.5 if row > 8 else None for row in ROWS],
}
PATHS = {"path": ["A > B", "B", "C > A × 2"] * 4, "sales": [*ROWS], "lost": [3] * 12, "value": [1.5 * r for r in ROWS]}
USERS = {"id": [*ROWS], "A": [0, 1, 2] * 4, "B": [1, 0] * 6, "bought": ["yes", "no", "no"] * 4}
CLICKS = {
    "id": [f"c{row}" for row in ROWS],
    "clicked": EVENTS["time"],
    "bought": [f"{DAYS[row + 1]} 09:00:00" if row % 3 == 0 else None for row in ROWS],
    "campaign": ["a", "b"] * 6,
    "price": [0.25 + row for row in ROWS],
}
ORDERS = {"id": ["c0", "c3", "c6", "c6"], "bought": [f"{DAYS[row]} 09:00:00" for row in (1, 4, 7, 9)]}
COUNTS = {"day": DAYS, "clicks": [100 + row for row in ROWS], "cost": [50.5] * 12}
LAGS = {"day": DAYS[:6] * 2, "lag": [0] * 6 + [2] * 6, "end": [1] * 6 + [5] * 6, "sales": [3, 1.5, 2] * 4}
IMPRESSIONS = {
    "click": [1, 0, 1] * 4,
    "buy": [1, 0, 0] * 4,
    "site": ["a", "b"] * 6,
    "price": CLICKS["price"],
    "tags": ["x|y", None, "y", "z"] * 3,
    "weight": [1, 2] * 6,
}
MARKET = {
    "day": DAYS[:6] * 2,
    "geo": ["north"] * 6 + ["south"] * 6,
    "people": [1000] * 6 + [3000] * 6,
    "sales": [100.5 + row for row in ROWS],
    "tv": [10 * row for row in ROWS],
    "shown": [900 * row for row in ROWS],
    "promotion": ["none", "sale", "none"] * 4,
}
TESTS = {"channel": ["tv"] * 2, "start": DAYS[:2], "end": DAYS[3:5], "geos": ["north", "north|south"]}
TESTS |= {"spend_change": [20, -10], "lift": [5.5, -2], "standard_error": [1, 2]}

TIMES = {"click_time": "clicked", "conversion_time": "bought", "as_of": "2024-03-14"}
COUNTED = {"date": "day", "clicks": "clicks", "conversions": "sales", "cost": "cost", "as_of": "2024-03-14"}


def market(source):
    roles = {"geo": "geo", "population": "people", "exposure": {"tv": "shown"}, "controls": "promotion"}
    return mmm.read(source, date="day", kpi="sales", spend="tv", **roles)


def impressions(source):
    features = {"categorical": "site", "numeric": "price", "lists": "tags", "weight": "weight"}
    return list(esmm.read(source, click="click", conversion="buy", **features).pieces)


def events(source):
    return attribution.read_events(
        source, user="user", time="time", channel="channel", conversion="bought", value="value"
    )


READERS = {
    "events": (EVENTS, events),
    "paths": (
        PATHS,
        lambda s: attribution.read_paths(s, path="path", conversions="sales", nulls="lost", value="value"),
    ),
    "users": (USERS, lambda s: attribution.read_users(s, channels=["A", "B"], conversions="bought", user="id")),
    "costs": ({"channel": ["A", "B", "A"], "cost": [1.5, 20, 3]}, lambda s: costs.read(s, ("A", "B"))),
    "clicks": (CLICKS, lambda s: delay.read(s, categorical="campaign", numeric="price", **TIMES)),
    "orders": (ORDERS, lambda s: delay.read(CLICKS, conversions=s, click_id="id", **TIMES)),
    "counts": (COUNTS, lambda s: delay.read_counts(s, LAGS, lag="lag", **COUNTED)),
    "buckets": (LAGS, lambda s: delay.read_counts(COUNTS, s, lag=("lag", "end"), **COUNTED)),
    "impressions": (IMPRESSIONS, impressions),
    "market": (MARKET, market),
    "lift tests": (TESTS, lambda s: lift.read(s, market(MARKET))),
    "scenario": (MARKET, lambda s: scenario.read(market(MARKET), s, False, None)),
}
JUNK = st.one_of(
    st.sampled_from(
        ["", " ", "-", "NaN", "inf", "-1", "0", "1e308", "1e-320", "9" * 30, "#REF!", "[", "[]", "=1", "'"]
    ),
    st.sampled_from(["0000-00-00", "9999-12-31", "1000-01-01", "2024-02-30", "2024-03-01 25:00", "13/13/13", "×", "٣"]),
    st.sampled_from(["2024-03-05T10:00:00+99:99", "A × 0", "× 3", ">", "|", "Total", "(1)", "$", "%", "1,2,3", "1e18"]),
    st.text(st.characters(codec="utf-8", exclude_characters="\r"), max_size=6),
)


def plain(value):
    """Any reader's result as lists, to compare."""
    if isinstance(value, np.ndarray | pl.Series):
        return [str(item) for item in np.ravel(np.asarray(value))]
    if dataclasses.is_dataclass(value):
        return plain([getattr(value, field.name) for field in dataclasses.fields(value) if field.name != "warnings"])
    if isinstance(value, dict):
        return plain(list(value.items()))
    return [plain(item) for item in value] if isinstance(value, list | tuple) else str(value)


def answer(read, source):
    """The result, or None for a refusal."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return plain(read(source))
        except DataError:
            return None


def saved(columns, suffix):
    table, file = pl.DataFrame(columns, strict=False), io.BytesIO()
    {".parquet": table.write_parquet, ".xlsx": table.write_excel}.get(suffix, table.write_csv)(file)
    return gzip.compress(file.getvalue(), mtime=0) if suffix == ".csv.gz" else file.getvalue()


@st.composite
def damaged(draw, content):
    """Cut short, with a stretch lost, or with a few bytes changed."""
    places, content = st.integers(0, len(content) - 1), bytearray(content)
    if draw(st.booleans()):
        del content[draw(places) : draw(st.none() | places)]
    else:
        for place, byte in draw(st.lists(st.tuples(places, st.integers(0, 255)), min_size=1, max_size=3)):
            content[place] = byte
    return bytes(content)


def by_the_standard_library(content, names):
    """The columns as `csv` reads them, if they are still a whole table under the same header."""
    try:
        header, *rows = csv.reader(io.StringIO(content.decode(), newline=None), strict=True, skipinitialspace=True)
    except (ValueError, csv.Error):
        return None
    if header != list(names) or any(len(row) != len(header) or not "".join(row).strip() for row in rows):
        return None
    return pl.DataFrame([[cell or None for cell in row] for row in rows], dict.fromkeys(header, str), orient="row")


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet", ".xlsx"])
@pytest.mark.parametrize("name", READERS)
def test_damaged_bytes(name, suffix, tmp_path):
    (columns, read), path = READERS[name], tmp_path / f"table{suffix}"
    path.write_bytes(whole := saved(columns, suffix))
    assert (clean := answer(read, path)) is not None

    @quickly
    @given(damaged(whole))
    def check(content):
        path.write_bytes(content)
        if (found := answer(read, path)) is None:
            return
        if suffix in (".csv.gz", ".xlsx") or (suffix == ".parquet" and not content.endswith(b"PAR1")):
            assert found == clean  # they carry checksums; a Parquet file that has lost its end has no answer
        elif suffix == ".csv" and (table := by_the_standard_library(content, columns)) is not None:
            assert found == answer(read, table)

    check()


@pytest.mark.parametrize("name", READERS)
def test_junk_in_cells(name, tmp_path):
    (columns, read), path = READERS[name], tmp_path / "table.csv"
    height = len(next(iter(columns.values())))

    @quickly
    @given(
        st.sampled_from(list(columns)), st.sets(st.integers(0, height - 1), min_size=1) | st.just(range(height)), JUNK
    )
    def check(column, rows, junk):
        cells = {name: [None if cell is None else str(cell) for cell in own] for name, own in columns.items()}
        cells[column] = [junk or None if row in rows else cell for row, cell in enumerate(cells[column])]
        table = pl.DataFrame(cells, dict.fromkeys(cells, str))
        table.write_csv(path, quote_style="non_numeric")
        assert answer(read, path) in (None, answer(read, table))

    check()


CRITEO = "".join(f"{row * 900}\t{row * 900 + 70 if row % 3 else ''}" + f"\t{row % 2}" * 17 + "\n" for row in ROWS)
SKELETON = "".join(f"{row},{row % 2},0,u,2,205\x02{row}\x031.0\x01210\x027\x032.5\n" for row in ROWS)


@pytest.mark.parametrize("form", ["criteo", "packed criteo", "ali-ccp"])
def test_damaged_logs_of_the_papers(form, tmp_path):
    path, common = tmp_path / ("data.gz" if form == "packed criteo" else "data.txt"), tmp_path / "common.csv"
    common.write_text("u,1,101\x025\x031.0\n")
    read = (lambda s: list(esmm.read_ali_ccp(s, common).pieces)) if form == "ali-ccp" else delay.read_criteo
    whole = (SKELETON if form == "ali-ccp" else CRITEO).encode()
    path.write_bytes(whole := gzip.compress(whole, mtime=0) if form == "packed criteo" else whole)
    assert (clean := answer(read, path)) is not None

    @quickly
    @given(damaged(whole))
    def check(content):
        path.write_bytes(content)
        assert answer(read, path) in (None, clean) or form != "packed criteo"

    check()
