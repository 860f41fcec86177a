"""How a result shows in a notebook: as it prints, with each printed table made a real one."""

import itertools
from html import escape

from jaxmta.rounding import digits

_ROWS = 40
_PRINTING = {
    "tbl_formatting": "UTF8_FULL_CONDENSED",
    "tbl_column_data_type_inline": True,
    "tbl_hide_column_data_types": False,
    "tbl_hide_column_names": False,
    "tbl_hide_dataframe_shape": True,
    "tbl_cols": -1,
    "tbl_rows": _ROWS,
    "tbl_width_chars": -1,
    "fmt_str_lengths": 200,
    "fmt_float": "full",
    "float_precision": None,
    "thousands_separator": None,
    "decimal_separator": ".",
}


def html(result: object) -> str:
    """A result's `_repr_html_`. The two classes keep a notebook from reading `$x$` as a formula."""
    import polars as pl

    with pl.Config(**_PRINTING):  # type: ignore[arg-type]
        lines = repr(result).replace("┌─", "\n┌─").split("\n")
    blocks = itertools.groupby(filter(None, lines), lambda line: line[0] in "┌╭│╞└╰")
    body = "".join(_table(list(block)) if boxed else _text(list(block)) for boxed, block in blocks)
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _text(lines: list[str]) -> str:
    return "".join(f'<p style="margin: 0.3em 0">{escape(line)}</p>' for line in lines)


def _table(lines: list[str]) -> str:
    header, *rows = [[cell.strip() for cell in line[1:-1].split("┆")] for line in lines if line[0] == "│"] or [[]]
    names, kinds = ([cell.rpartition(" (")[part] for cell in header] for part in (0, 2))
    head = "".join(f"<th>{escape(name)}</th>" for name in names)
    body = "".join(f"<tr>{''.join(map(_cell, row, kinds))}</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _cell(text: str, kind: str) -> str:
    if kind.startswith("f") and text.lstrip("-")[:1].isdigit():
        text = digits(value := float(text), 1 if value.is_integer() else 4)
    return f"<td>{'' if text == 'null' and kind != 'str)' else escape(text)}</td>"
