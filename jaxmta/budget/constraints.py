"""Constraints as users state them, and as rules on a plan's lines."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Unpack

import numpy as np

from jaxmta import mmm, tables
from jaxmta.budget.lines import Lines, places
from jaxmta.errors import DataError, check_choice, check_number
from jaxmta.records import record

MOST_RULES = 5000
Bounds = Mapping[str, tuple[float | None, float | None] | float]


@dataclasses.dataclass(frozen=True)
class Bound:
    """Limits on what some channels spend together, over all of a plan's periods. Equal limits fix it.

    Attributes:
        channels: One name or several; by default all.
        geos: Count only the spend in these, which leaves national media out.
        unit: "money"; a "share" of the total; or a multiple of the "recent" spend, which is what the same channels
            and geos spent in as many periods, at the rate of the last 52 weeks.
    """

    channels: str | Iterable[str] | None = None
    lower: float | None = None
    upper: float | None = None
    _: dataclasses.KW_ONLY
    geos: str | Iterable[str] | None = None
    unit: Literal["money", "share", "recent"] = "money"


class Booked:
    """Spend that is already committed to some channels. It counts towards the total, and the plan may add to it.

    The source has the data's date column and those channels' spend columns. It may have the data's geo column, and
    must in a plan by geo. Dates that it leaves out, and empty cells, have nothing booked.
    """

    def __init__(self, channels: str | Iterable[str], source: tables.Source, **options: Unpack[tables.Options]) -> None:
        self.channels, self.source, self.options = channels, source, options


@record("budget.Rule")
class Rule(NamedTuple):
    label: str
    lines: np.ndarray
    lower: float
    upper: float
    of_total: bool = False  # the bounds are shares

    def at(self, total: float) -> tuple[float, float]:
        """The bounds in money."""
        return (self.lower * total, self.upper * total) if self.of_total else (self.lower, self.upper)


def gather(data: mmm.Data, bounds: Bounds | None, constraints: object) -> tuple[list[Bound], list[Booked]]:
    """The two kinds of constraint, with `bounds` spelled out as the first."""
    if not isinstance(bounds, Mapping | None):
        raise DataError(f"bounds must be by name, such as {{{data.names[0]!r}: (0, 1000)}}.")
    listed = [] if constraints is None else list(constraints) if isinstance(constraints, Iterable) else [constraints]
    if not all(isinstance(one, Bound | Booked) for one in listed):
        raise DataError(f"constraints={constraints!r} must be a list of budget.Bound and budget.Booked.")
    for name, bound in (bounds or {}).items():
        pair = tuple(bound) if isinstance(bound, Sequence | np.ndarray) else (bound, bound)
        if len(pair) != 2 or bound is None:
            raise DataError(f"the bounds of {name!r} must be (lower, upper), or one number to fix it.")
        listed.append(Bound(name, *pair))
    if len(listed) > MOST_RULES:
        raise DataError(f"there are {len(listed):,} constraints; the limit is {MOST_RULES:,}. Bound groups instead.")
    return [one for one in listed if isinstance(one, Bound)], [one for one in listed if isinstance(one, Booked)]


def rules(data: mmm.Data, lines: Lines, bounds: Sequence[Bound]) -> tuple[Rule, ...]:
    """The bounds on lines. Any two must be apart, or one inside the other."""
    found = tuple(_rule(data, lines, bound) for bound in bounds)
    groups = [(rule.label, set(rule.lines.tolist())) for rule in found if len(rule.lines) > 1]
    for (label, one), (other_label, other) in itertools.combinations(groups, 2):
        if one & other and not (one <= other or other <= one):
            raise DataError(
                f"the bounds on {label} and on {other_label} overlap, in {lines.labels[min(one & other)]}. Groups "
                "must be apart, or one inside the other: take that out of one, or bound it geo by geo."
            )
    return found


def _rule(data: mmm.Data, lines: Lines, bound: Bound) -> Rule:
    members, label = _members(data, lines, bound)
    check_choice("unit", bound.unit, ("money", "share", "recent"))
    lower, upper = 0.0 if bound.lower is None else bound.lower, np.inf if bound.upper is None else bound.upper
    most = 1 if bound.unit == "share" else np.inf
    check_number(f"the lower bound of {label}", lower, high=most)
    if upper != np.inf:
        check_number(f"the upper bound of {label}", upper, low=lower, high=most)
    if bound.unit == "money" and lines.recent.sum() > 1000 and (0 < lower < 1 or 0 < upper <= 1):
        raise DataError(f"the bounds of {label} look like shares. Give money, or a budget.Bound with unit='share'.")
    factor = lines.recent[members].sum() if bound.unit == "recent" else 1.0
    upper = upper if upper == np.inf else upper * factor
    return Rule(label, members, float(lower * factor), float(upper), of_total=bound.unit == "share")


def _members(data: mmm.Data, lines: Lines, bound: Bound) -> tuple[np.ndarray, str]:
    paid = data.paid_names
    channels = range(data.paid) if bound.channels is None else places(bound.channels, paid, "paid channel")
    label = "all channels" if bound.channels is None else " + ".join(repr(paid[place]) for place in channels)
    if bound.geos is None:
        return np.unique(lines.line[:, channels]), label
    geos = places(bound.geos, data.geos, "geo")
    if not lines.by_geo:
        raise DataError("a bound on geos needs a plan that can move spend between them. Pass by='geo'.")
    local = [place for place in channels if not data.channels[place].national]
    if not local or (bound.channels is not None and len(local) < len(channels)):
        raise DataError(f"the bound on {label} names geos, but national media cannot be bought by geo. Leave it out.")
    return np.unique(lines.line[np.ix_(geos, local)]), f"{label} in {' + '.join(repr(data.geos[g]) for g in geos)}"
