"""Google Analytics downloads, which set their table among comments, totals and further tables."""

import re
from collections.abc import Sequence

_BANNER = re.compile(r'"?# -{10,}')
_FIGURE = re.compile(r"[^A-Za-z]*\d[^A-Za-z]*")


def is_report(above_header: Sequence[str]) -> bool:
    return any(map(_BANNER.match, above_header))


def data_rows(rows: list[list[str]], header: list[str], label: int) -> tuple[list[bool], int]:
    """Which of the rows under a header belong to its table, and how many of the others are its totals.

    The table ends at a comment, or where an empty line is followed by a row with no figure, which heads another.
    A second table of the same kind is kept, for its header to be refused. A closing total has no `label`.
    """
    if header in rows:
        return [True] * len(rows), 0
    filled = [any(map(str.strip, row)) for row in rows]

    def ends(index: int) -> bool:
        heading = index > 0 and not filled[index - 1] and not any(map(_FIGURE.fullmatch, rows[index]))
        return filled[index] and (heading or rows[index][0].startswith("# "))

    own = [index for index in range(next(filter(ends, range(len(rows))), len(rows))) if filled[index]]
    totals = {index for index in own[:1] + own[-1:] if "grand total" in (cell.strip().lower() for cell in rows[index])}
    totals |= {index for index in own[1:][-1:] if not "".join(rows[index][label : label + 1]).strip()}
    kept = set(own) - totals
    return [index in kept for index in range(len(rows))], len(totals)
