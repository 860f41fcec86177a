"""Numbers as people write them: with a currency sign, thousands marks, a decimal comma, or a percent sign."""

from collections.abc import Callable

import polars as pl

from jaxmta.tables.cells import Unreadable, nulled, plain, refuse

_CURRENCY = r"\p{Sc}|\b(?:usd|eur|gbp|chf|cad|aud|jpy|inr|sek|nok|dkk|pln|brl)\b"


def parse(column: pl.Series, decimal: str | None, usual_mark: Callable[[], str | None]) -> pl.Series:
    """Floats, null where empty.

    `1,234` and `1.234` can each be read two ways. The column's other cells decide; failing those,
    `usual_mark` gives the decimal mark of the rest of the table, or None if that does not tell either.
    """
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        values = column.cast(pl.Float64)
        values = nulled(values, values.is_nan())
    else:
        values = _from_text(column, decimal, usual_mark)
    refuse(values.is_infinite(), "is infinite", "Put a finite number there.")
    return values


def evident_mark(column: pl.Series) -> str | None:
    """The decimal mark of a column that reads as numbers under one of the two marks only."""
    words = plain(column).drop_nulls()
    marks = [mark for mark in ".," if not _read(words, mark).has_nulls()]
    is_label = words.str.contains(r"^0\d").any()  # such as the month 01.2024
    return marks[0] if len(marks) == 1 and not is_label else None


def mostly(column: pl.Series) -> bool:
    """Whether at least half of the filled cells are numbers."""
    words = plain(column).drop_nulls()
    return 2 * max(_read(words, mark).count() for mark in ".,") >= len(words)


def _from_text(column: pl.Series, decimal: str | None, usual_mark: Callable[[], str | None]) -> pl.Series:
    if decimal != "," and column.dtype == pl.String:
        values = column.cast(pl.Float64, strict=False)
        if values.null_count() == column.null_count() and not _could_be_thousands(column):
            return values.fill_nan(None)
    words = plain(column)
    signs = words.str.extract(f"({_CURRENCY})")
    refuse(signs != signs.forward_fill().shift(), "changes currency", "Convert the column to one currency.")
    if (percent := words.str.ends_with("%")).any():
        refuse(~percent & (words != "0"), "lacks the % that other cells have", "Write the whole column one way.")
    readings = {mark: _read(words, mark) for mark in decimal or ".,"}
    whole = {mark: values for mark, values in readings.items() if values.null_count() == words.null_count()}
    if not whole:
        nearest = min(readings.values(), key=pl.Series.null_count)
        remedy = "Put a number there, written like the others, or remove the row if it is not data."
        raise Unreadable(nearest.is_null() & words.is_not_null(), "is not a number", remedy)
    if len(whole) == 1 or whole["."].equals(whole[","]):
        return next(iter(whole.values()))
    mark = usual_mark()
    if mark and not (signs.count() and (whole[mark] != whole[mark].round(2)).any()):  # money seldom has 3 decimals
        return whole[mark]
    remedy = "Say which mark is the decimal one: pass decimal='.' or decimal=','."
    raise Unreadable(whole["."] != whole[","], "could hold either decimals or thousands", remedy)


def _could_be_thousands(column: pl.Series) -> bool:
    """Whether the column has points, and each is followed by just three digits."""
    pointed = column.filter(column.str.contains(".", literal=True))
    return len(pointed) > 0 and bool(pointed.str.contains(r"^[+-]?[1-9]\d{0,2}\.\d{3}$").all())


def _read(words: pl.Series, decimal: str) -> pl.Series:
    """The numbers under one decimal mark, null where a cell is not one."""
    group = "[, '’]" if decimal == "." else "[. '’]"
    digits = rf"(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})"
    bare = (
        pl.first()
        .str.replace(rf"^(?:(?:{_CURRENCY}) *-|- *(?:{_CURRENCY}))$", "0")  # as accountants write it
        .str.replace_all(rf" ?(?:{_CURRENCY}) ?", "")
        .str.replace("−", "-")
        .str.replace(r"^\((.*)\)$", "-$1")
        .str.replace(r"^([^-]*\d)-$", "-$1")
        .str.replace(r" ?%$", "e-2")
    )
    number = bare.str.replace_all(group, "").str.replace(",", ".").cast(pl.Float64, strict=False)
    valid = bare.str.contains(rf"^[+-]?{digits}(?:[{decimal}]\d*)?(?:e[+-]?\d+)?$")
    return words.to_frame().select(pl.when(valid).then(number)).to_series()
