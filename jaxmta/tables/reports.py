"""Google Analytics downloads, which set their table among comments, totals and further tables."""

import itertools
import re

_BANNER = re.compile(r"# -{10,}")
_GRAND_TOTAL = re.compile(r'(?i)(^|[,;\t])"?grand total"?\s*($|[,;\t])')


def is_report(first_line: str) -> bool:
    return bool(_BANNER.match(first_line))


def first_table(lines: list[str], header: str, separator: str) -> tuple[str, int]:
    """The rows under a header, with totals blanked so that the others keep their numbers, and how many were.

    The table ends at an empty line or a comment. A second one of the same kind is kept, for its header to be refused.
    """
    if header.strip() in map(str.strip, lines):
        return "".join(lines), 0
    rows = list(itertools.takewhile(lambda line: line.strip(f"{separator} \n") and not line.startswith("# "), lines))
    ends = {0, len(rows) - 1} if len(rows) > 1 else set()
    totals = {end for end in ends if _GRAND_TOTAL.search(rows[end]) or (end and rows[end].startswith(separator))}
    return "".join("\n" if index in totals else row for index, row in enumerate(rows)), len(totals)
