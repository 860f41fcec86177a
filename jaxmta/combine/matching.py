"""Which of attribution's channels stand for which of a media mix's."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from jaxmta import tables
from jaxmta.errors import DataError, listed, refuse_unknown
from jaxmta.tables.headers import canonical

Channels: TypeAlias = Mapping[str, str | Iterable[str] | None] | None


class Match(NamedTuple):
    """A row is a paid channel of the media mix, or a group of those that attribution does not tell apart."""

    groups: dict[str, tuple[str, ...]]
    of_paid: dict[str, str]  # each one's row
    of_attributed: dict[str, str | None]


def match(paid: Sequence[str], attributed: Sequence[str], channels: Channels) -> Match:
    """By the user's `channels`, and otherwise by name, whatever its case."""
    if not isinstance(channels, Mapping | None):
        raise DataError(
            f"channels must map attribution's names to the media mix's: {{{attributed[0]!r}: {paid[0]!r}}}."
        )
    refuse_unknown("channels", channels or (), attributed)
    alike = {canonical(name): name for name in paid}
    chosen = {name: alike.get(canonical(name)) for name in attributed} | dict(channels or {})
    targets = {name: tables.names(own, f"channels[{name!r}]") for name, own in chosen.items()}
    refuse_unknown("channels", (name for own in targets.values() for name in own), paid)
    if not any(targets.values()):
        raise DataError(
            f"attribution has {listed(attributed)}, and the media mix {listed(paid)}. Pair them in channels, as in "
            f"{{{attributed[0]!r}: {paid[0]!r}}}."
        )
    several = (tuple(sorted(own, key=paid.index)) for own in targets.values() if len(own) > 1)
    groups = {" + ".join(own): own for own in several}
    tables.names([name for own in groups.values() for name in own], "channels, in its lists,")
    of_paid = {name: name for name in paid} | {name: row for row, own in groups.items() for name in own}
    return Match(groups, of_paid, {name: of_paid[own[0]] if own else None for name, own in targets.items()})
