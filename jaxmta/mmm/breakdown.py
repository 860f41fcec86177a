"""The rows of a result: which periods, geos and channels each adds up."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypedDict

import numpy as np
import polars as pl

from jaxmta import tables
from jaxmta.errors import DataError, check_choice, refuse_unknown
from jaxmta.mmm import timeline
from jaxmta.mmm.fitting import Fit, check_fit

ALL_MEDIA = "all media"
_SPANS = {"month": "1mo", "quarter": "1q", "year": "1y"}


class Selection(TypedDict, total=False):
    """What a result covers. By default it has a row for each channel, over all geos and fitted periods.

    Attributes:
        start: With `end`, the dates of the first and last periods.
        by: "geo", one of "month", "quarter" and "year", or a list of both.
        groups: `{name: channels}` to report as one. Other channels keep their own rows.
        total: Report all channels as one.
    """

    start: object
    end: object
    by: str | Iterable[str] | None
    groups: Mapping[str, Iterable[str]] | None
    total: bool


class Breakdown(NamedTuple):
    spans: list[range]  # of periods
    by_geo: bool
    members: np.ndarray  # [channel, group]
    keys: pl.DataFrame  # a row for each span, geo and group

    def collect(self, measure: Callable[[range], np.ndarray]) -> np.ndarray:
        """[..., row], from a function that gives [..., geo, channel] for a span of periods."""
        pooled = (measure(span)[..., : len(self.members)] @ self.members for span in self.spans)
        rows = (values.reshape(*values.shape[:-2], -1) if self.by_geo else values.sum(axis=-2) for values in pooled)
        return np.concatenate(list(rows), axis=-1)

    def table(self, columns: Mapping[str, object]) -> pl.DataFrame:
        return self.keys.hstack(pl.DataFrame(columns, nan_to_null=True))


def of(
    fit: Fit,
    organic: bool = False,
    /,
    *,
    start: object = None,
    end: object = None,
    by: str | Iterable[str] | None = None,
    groups: Mapping[str, Iterable[str]] | None = None,
    total: bool = False,
) -> Breakdown:
    """The rows for a `Selection`, of the paid channels or of all."""
    check_fit(fit)
    data, periods, chosen = fit.data, timeline.select(fit, start, end), tables.names(by, "by")
    for choice in chosen:
        check_choice("by", choice, ("geo", *_SPANS))
    names = data.names if organic else data.paid_names
    if total and groups:
        raise DataError("total makes one group of all channels. Leave out total or groups.")
    members = _groups({ALL_MEDIA: names} if total else groups or {}, names)
    keys, spans = pl.DataFrame({"channel": list(members)}), [periods]
    if by_geo := splits_geos(fit, "geo" if "geo" in chosen else None):
        keys = pl.DataFrame({"geo": data.geos}).join(keys, how="cross", maintain_order="left_right")
    if units := [choice for choice in chosen if choice != "geo"]:
        labels, spans = _spans(fit, periods, units)
        keys = labels.to_frame().join(keys, how="cross", maintain_order="left_right")
    return Breakdown(spans, by_geo, np.array([np.isin(names, own) for own in members.values()], float).T, keys)


def splits_geos(fit: Fit, by: str | None) -> bool:
    """Whether a result is wanted by geo."""
    check_choice("by", by, (None, "geo"))
    if by and not fit.data.geos:
        raise DataError("by='geo' needs data with geos. Name their column in mmm.read.")
    return by is not None


def _groups(groups: Mapping[str, Iterable[str]], names: list[str]) -> dict[str, tuple[str, ...]]:
    if not isinstance(groups, Mapping):
        raise DataError(f"groups={groups!r} must be {{name: channels}}.")
    found = {group: tables.names(members, f"group {group!r}") for group, members in groups.items()}
    grouped = tables.names([name for members in found.values() for name in members], "groups")
    refuse_unknown("groups", grouped, names)
    if odd := [group for group, members in found.items() if not members or group in set(names) - set(grouped)]:
        raise DataError(f"group {odd[0]!r} is empty, or has the name of a channel outside it. Correct it.")
    return found | {name: (name,) for name in names if name not in grouped}


def _spans(fit: Fit, periods: range, units: list[str]) -> tuple[pl.Series, list[range]]:
    """The first day of each month, quarter or year, and the periods that are dated in it."""
    if len(units) > 1 or fit.data.calendar.time_unit is not None:
        raise DataError(f"by takes one of {list(_SPANS)}, and needs periods that are dates.")
    starts = fit.data.calendar.column(np.array(periods), units[0]).dt.truncate(_SPANS[units[0]])
    edges = [*starts.arg_unique(), len(periods)]
    return starts.unique(maintain_order=True), [periods[a:b] for a, b in itertools.pairwise(edges)]
