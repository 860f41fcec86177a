"""Raw Ali-CCP: a file of impressions, and a file of the features that a user's impressions share.

Neither has a header. A row ends with a count and that many features, which are `field \\x02 id \\x03 weight` with
`\\x01` between them. A field may come more than once.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from jaxmta.errors import DataError
from jaxmta.tables import sources
from jaxmta.tables.sheets import Sheet
from jaxmta.tables.table import Table

SINGLE = ("101", "121", "122", "124", "125", "126", "127", "128", "129", "205", "206", "207", "216", "301")
REPEATED = ("109_14", "110_14", "127_14", "150_14", "210", "508", "509", "702", "853")
WEIGHTS = {f"{field}_weight": field for field in ("508", "509", "702", "853")}

_FIELDS = (*SINGLE, *REPEATED)
_SKELETON, _COMMON = ("sample", "click", "conversion", "common"), ("common",)
_FEATURE = "^(?<field>[^\x02\x03]+)\x02(?<id>[^\x02\x03|]+)\x03(?<weight>[^\x02\x03]+)$"
_ROWS = 16_384


def read(skeleton: str | os.PathLike[str], common: str | os.PathLike[str]) -> Iterator[Table]:
    """The impressions in pieces, with `click`, `conversion`, the `WEIGHTS`, and each field's ids joined by `|`."""
    shared = pl.concat(_rows(common, _COMMON))
    _refuse(shared, ~shared["common"].is_first_distinct(), common, "repeats the id of an earlier row")
    return _joined(skeleton, common, shared)


def _joined(skeleton: str | os.PathLike[str], common: str | os.PathLike[str], shared: pl.DataFrame) -> Iterator[Table]:
    for own in _rows(skeleton, _SKELETON):
        rows = own.join(shared, on="common", how="left", suffix=" shared", maintain_order="left")
        _refuse(rows, rows["row shared"].is_null(), skeleton, f"names common features that {Path(common).name} lacks")
        ids = (pl.concat_str(f"{name} shared", name, separator="|", ignore_nulls=True).alias(name) for name in _FIELDS)
        weights = (pl.sum_horizontal(name, f"{name} shared") for name in WEIGHTS)
        sheet = Sheet(
            Path(skeleton).name, rows.select("click", "conversion", *ids, *weights), rows["row"].to_numpy(), ","
        )
        yield Table(sheet.name, [sheet], ".", many_files=False)


def _rows(path: str | os.PathLike[str], leading: Sequence[str]) -> Iterator[pl.DataFrame]:
    """A file's rows in pieces: their numbers, their leading cells, and a column a field."""
    names, empty = [*leading, "count", "features"], True
    for lines in _lines(path):
        problem = f"does not have the {len(names)} cells {', '.join(names)}"
        _refuse(lines, lines["line"].str.count_matches(",", literal=True) != len(names) - 1, path, problem)
        rows = lines.select(
            "row", pl.col("line").str.splitn(",", len(names)).struct.rename_fields(names).struct.unnest()
        )
        yield rows.select("row", *leading).join(_by_field(rows, path), on="row", how="left", maintain_order="left")
        empty = False
    if empty:
        raise DataError(f"{Path(path).name} has no rows of data. Download it again.")


def _lines(path: str | os.PathLike[str]) -> Iterator[pl.DataFrame]:
    """The lines that are not blank, numbered from 1."""
    lines = pl.scan_lines(sources.one_file(path), name="line", glob=False).with_row_index("row", offset=1)
    filled = lines.with_columns(pl.col("line").str.strip_chars(" \r\ufeff")).filter(pl.col("line") != "")
    try:
        yield from filter(len, filled.collect_batches(chunk_size=_ROWS))
    except (OSError, pl.exceptions.PolarsError) as error:
        raise DataError(f"{Path(path).name} cannot be read ({error}). Pass the unpacked CSV file.") from error


def _by_field(rows: pl.DataFrame, path: str | os.PathLike[str]) -> pl.DataFrame:
    listed = rows.select("row", pl.col("features").replace("", None).str.split("\x01"))
    miscounted = rows["count"].cast(pl.Int64, strict=False).ne_missing(listed["features"].list.len().fill_null(0))
    _refuse(rows, miscounted, path, "does not have as many features as it says")
    parts = listed.drop_nulls().explode("features").select("row", pl.col("features").str.extract_groups(_FEATURE))
    parts = parts.unnest("features").with_columns(pl.col("weight").cast(pl.Float64, strict=False))
    _refuse(
        parts,
        ~parts["weight"].is_finite().fill_null(False),
        path,
        "has a feature that is not a field, an id and a weight",
    )
    _refuse(parts, ~parts["field"].is_in(_FIELDS), path, f"has a field that is none of {', '.join(_FIELDS)}")
    grouped = parts.group_by("row", "field").agg(pl.col("id").str.join("|"), pl.sum("weight"))
    wide = grouped.pivot("field", on_columns=_FIELDS, index="row", values=["id", "weight"])
    weights = {name: f"weight_{field}" for name, field in WEIGHTS.items()}
    return wide.select("row", **{field: f"id_{field}" for field in _FIELDS}, **weights)


def _refuse(rows: pl.DataFrame, wrong: pl.Series, path: str | os.PathLike[str], problem: str) -> None:
    if wrong.any():
        raise DataError(
            f"row {rows['row'].filter(wrong)[0]} of {Path(path).name} {problem}. "
            "Pass Ali-CCP's sample_skeleton file, then the common_features file that goes with it, both unchanged."
        )
