"""Users' names, cut to fit a plot and still told apart."""

import itertools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable


def tidy(name: object) -> str:
    """One line, with no control characters."""
    return " ".join("".join(" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in str(name)).split())


def fitted(names: Iterable[object], width: int) -> list[str]:
    """Each name on one line of about `width` letters, or else on two."""
    return [name if _head(name, width) == name else _in_two(name) for name in _shortened(names, 2 * width)]


def _in_two(name: str) -> str:
    """Broken at the space or other separator nearest its middle, if there is one near."""
    middle = len(name) // 2
    breaks = [found.end() for found in re.finditer(r"[\s_/…-]", name) if abs(found.end() - middle) <= middle / 4]
    place = min(breaks, key=lambda end: abs(end - middle), default=middle)
    return f"{name[:place].rstrip()}\n{name[place:].lstrip()}"


def _shortened(names: Iterable[object], most: int) -> list[str]:
    """Each name within `most` letters' width. A long one loses its middle, but for where it differs from its like."""
    whole = [tidy(name) for name in names]
    short = [_ends(name, most) for name in whole]
    for places in _alike(short):
        common = len(os.path.commonprefix([whole[place] for place in places]))  # noqa: RUF071, these are not paths
        word = max(whole[places[0]].rfind(" ", 0, common) + 1, common - most // 6)
        for place in places if word > most // 4 else ():
            short[place] = f"{_head(whole[place], most // 4)}…{_ends(whole[place][word:], most - most // 4 - 1)}"
    for places in _alike(short):
        for number, place in enumerate(places, 1):
            short[place] += f" ({number})"
    return short


def _alike(names: list[str]) -> list[list[int]]:
    places = defaultdict(list)
    for place, name in enumerate(names):
        places[name].append(place)
    return [group for group in places.values() if len(group) > 1]


def _ends(name: str, most: int) -> str:
    if _head(name, most) == name:
        return name
    return f"{_head(name, most // 2).rstrip()}…{_head(name[::-1], (most - 1) // 2)[::-1].lstrip()}"


def _head(name: str, most: int) -> str:
    """A Chinese, Japanese or Korean character is as wide as two letters."""
    widths = itertools.accumulate(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in name[: most + 1])
    return name[: sum(width <= most for width in widths)]
