"""Reading a log of impressions whose conversions are still arriving."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Unpack

import numpy as np

from jaxmta import delay, esmm, features, tables
from jaxmta.delay import joining, pitfalls
from jaxmta.delay.reading import Early, checked_follow_up
from jaxmta.delay.timing import FollowUp, Moment, Stamps, follow_up
from jaxmta.errors import DataError
from jaxmta.esmm import impressions
from jaxmta.esmm.impressions import Labels, Piece
from jaxmta.features.fields import Names


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class YoungImpressions(esmm.Impressions):
    """Impressions as they stood at `as_of`. `summary` counts the conversions seen by then.

    Attributes:
        clicks: the clicked rows, as `delay.read` gives them, without the list fields. They are held in memory.
        left_out: how many rows were `shown_after_as_of`, and how many `converted_before_shown`.
    """

    clicks: delay.Clicks
    left_out: dict[str, int]


def read_impressions(
    source: tables.Source,
    *,
    click: str,
    impression_time: str,
    conversion_time: str,
    as_of: Moment,
    categorical: Names = (),
    numeric: Names = (),
    lists: Names = (),
    weight: str | None = None,
    separator: str = "|",
    window: tables.Duration | None = None,
    early_conversions: Early = "error",
    time_unit: str | None = None,
    date_format: str | None = None,
    **options: Unpack[tables.Options],
) -> YoungImpressions:
    """`esmm.read`, for a log with times. The arguments about times are those of `delay.read`.

    Args:
        impression_time: when each impression was shown, clicked or not. Delays and the window count from it.
        conversion_time: the column that is empty where there is no conversion so far.
        as_of: up to when conversions are known. A later conversion is not seen yet, and a later row is left out.
    """
    times = [impressions.one_name(impression_time, "impression_time"), conversion_time]
    labels = Labels(click, impressions.one_name(conversion_time, "conversion_time"), weight, is_timed=True)
    tables.names(times, "impression_time with conversion_time")
    fields, named = impressions.declare(
        labels, categorical=categorical, numeric=numeric, lists=lists, separator=separator
    )
    stamps = Stamps(impression_time, conversion_time, time_unit, date_format).with_window(window)
    moment = stamps.moment(as_of, "as_of")
    shown, bought = _times_of_clicks(tables.Pieces(source, dict.fromkeys([click, *times]), **options), click, stamps)
    follower = _Follower(follow_up(shown, bought, moment, stamps), early_conversions)
    parts = impressions.open_tables(source, fields, (*named, impression_time), **options)
    log = impressions.collect(parts, fields, labels, follower.to_piece)
    clicks = follower.clicks()
    clicks = dataclasses.replace(clicks, warnings=pitfalls.check(clicks, shown, bought))
    log = dataclasses.replace(log, warnings=log.warnings + clicks.warnings)
    return YoungImpressions(**vars(log), clicks=clicks, left_out=follower.left_out)


def without_lists(columns: features.Columns) -> features.Columns:
    """The features that a model of delays can take."""
    return dataclasses.replace(columns, fields=dataclasses.replace(columns.fields, lists=()), lists=())


def _times_of_clicks(parts: Iterable[tables.Table], click: str, stamps: Stamps) -> tuple[tables.Times, tables.Times]:
    """A first pass. The whole log settles how fine its stamps are, and so what `as_of` covers in any piece."""
    found = []
    for table in parts:
        pair, rows = joining.one_table(table, str(stamps.conversion_time), stamps)[:2], table.flags(click)
        found.append([times._replace(microseconds=times.microseconds[rows], known=times.known[rows]) for times in pair])
    shown, bought = map(_joined, zip(*found, strict=True))
    if not len(shown.known):
        raise DataError(f"column {click!r} marks no impression as clicked. Check the column, or give a longer log.")
    return shown, bought


def _joined(parts: Sequence[tables.Times]) -> tables.Times:
    microseconds, known, dates_only, numeric = zip(*parts, strict=True)
    return tables.Times(np.concatenate(microseconds), np.concatenate(known), all(dates_only), any(numeric))


class _Follower:
    """Sets each piece against `as_of`, and keeps the features of its clicks, whose follow-up it is given."""

    def __init__(self, of_clicks: FollowUp, early: Early) -> None:
        if of_clicks.late.all():
            raise DataError(f"every click comes after as_of. Check as_of and {of_clicks.stamps.click_time!r}.")
        self._of_clicks, self._early = of_clicks, early
        self._columns, self._weights = list[features.Columns](), list[np.ndarray]()
        self.left_out = {"shown_after_as_of": 0, "converted_before_shown": 0}

    def to_piece(self, table: tables.Table, fields: features.Fields, labels: Labels) -> Piece:
        stamps, end = self._of_clicks.stamps, self._of_clicks.end
        seen = checked_follow_up(joining.one_table(table, labels.conversion, stamps), end, stamps, self._early)
        piece = impressions.to_piece(table, fields, labels, seen.converted)._replace(age=stamps.age(seen.clicked, end))
        self._columns.append(without_lists(piece.columns).take(piece.click).compact())
        self._weights.append(piece.click[piece.click] * 1.0 if piece.weight is None else piece.weight[piece.click])
        self.left_out["shown_after_as_of"] += int(seen.late.sum())
        self.left_out["converted_before_shown"] += int((seen.early & ~seen.late).sum())
        kept = np.flatnonzero(~(seen.late | seen.early))
        return piece if len(kept) == len(table) else piece.take(kept)

    def clicks(self) -> delay.Clicks:
        columns, weight = features.join(self._columns), np.concatenate(self._weights)
        groups = dict(zip(columns.fields.categorical, columns.categories, strict=True))
        return delay.Clicks.of(self._of_clicks, weight, columns=columns, groups=groups, cost=None, bounds=None)
