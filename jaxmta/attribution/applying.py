"""A method's result, journey by journey: the credit for each conversion, and the chance of one."""

import numpy as np
import polars as pl

from jaxmta.attribution.credit import Credit
from jaxmta.attribution.journeys import NO_TOUCH, Journeys, check_journeys
from jaxmta.attribution.paths import Paths
from jaxmta.attribution.rows import Columns, Rows, Timeline, take_columns
from jaxmta.attribution.splitting import Touches
from jaxmta.errors import DataError
from jaxmta.numbering import number


def by_journey(credit: Credit, journeys: Journeys) -> pl.DataFrame:
    """The `conversions` and `value` of each `channel` in each converting `journey`.

    `journey` numbers the rows of a table, or the journeys of a log, from 0. A log's journeys have their `user`
    and `end`, and any `journey_columns` follow. Summed by channel, this is the credit's table. Markov credit
    is no such sum, so for it the columns are `split_conversions` and `split_value`. For journeys that were
    completed by a delay model, `expected` marks those that have not converted yet.

    The journeys need not be those that the credit was fitted on.
    """
    sold = _Sold(credit, journeys, "by_journey")
    example, group = number(sold.slots.owners * (len(journeys.channels) + 1) + sold.slots.channel)
    return sold.frame(sold.slots.owners[example], sold.slots.channel[example], np.bincount(group, sold.shares))


def by_touch(credit: Credit, journeys: Journeys) -> pl.DataFrame:
    """`by_journey` with a row for each touch: its `position` from 1, and from a log its `time` and `touch_columns`.

    A method that scores channels, not touches, shares a channel's credit evenly among its touches.
    """
    sold = _Sold(credit, journeys, "by_touch")
    paths, timeline = sold.rows.paths, sold.rows.timeline
    own = {"position": pl.Series(paths.positions + 1)} if journeys.ordered else {}
    if timeline is not None:
        own["time"] = timeline.clock.show(paths.spread(timeline.end) - timeline.age)
    touch = pl.Series(np.cumsum(sold.touched) - 1).scatter(np.flatnonzero(~sold.touched), None)
    kept = {} if timeline is None else timeline.details
    columns = ({name: column.gather(touch) for name, column in each.items()} for each in (own, kept))
    return sold.frame(sold.slots.owners, sold.slots.channel, sold.shares, *columns)


def predict(credit: Credit, journeys: Journeys) -> pl.DataFrame:
    """The `probability` that each journey converts, by the model behind the credit.

    There is a row for each row of a table, in its order, or for each journey of an event log, with its
    `user` and `end`. Channels are matched by name; one that is new to the model is ignored, with a warning.
    """
    _check(credit, journeys, "predict")
    if credit.model is None:
        raise DataError(
            f"{credit.method} has no model of converting, so it cannot predict. "
            "Use bagged_logistic, probabilistic, markov, or shapley with its default game."
        )
    check_journeys(journeys, credit.method, order=credit.predicts_from_order)
    paths, _ = Touches(journeys.paths, journeys.channels).known_to(credit.channels)
    own = {"path": journeys.labels(journeys.paths), "probability": pl.Series(credit.model.probability(paths))}
    return _frame(*_identity(journeys.details, journeys.timeline), take_columns(own, journeys.row_path))


class _Sold:
    """The converting rows, with a slot for each touch, or one for `(no touch)`, and each slot's share."""

    def __init__(self, credit: Credit, journeys: Journeys, function: str) -> None:
        _check(credit, journeys, function)
        self.credit, self.journeys = credit, journeys
        self.numbers = np.flatnonzero(journeys.row_weights.conversions)
        self.rows: Rows = journeys.rows(self.numbers)
        paths, timeline = self.rows.paths, self.rows.timeline
        empty = paths.starts[paths.lengths == 0]
        self.slots = Paths(np.insert(paths.channel, empty, len(journeys.channels)), np.maximum(paths.lengths, 1))
        self.touched = self.slots.channel < len(journeys.channels)
        credit.splitter.check(journeys)
        shares = credit.splitter.shares(Touches(paths, journeys.channels, timeline.age if timeline else None))
        self.shares = np.insert(shares, empty, 1.0)

    def frame(self, row: np.ndarray, channel: np.ndarray, shares: np.ndarray, *touch: Columns) -> pl.DataFrame:
        who, kept = (take_columns(each, row) for each in _identity(self.rows.details, self.rows.timeline))
        prefix, weights = "" if self.credit.sums_over_journeys else "split_", self.rows.weights
        earned = {
            "channel": pl.Series([*self.journeys.channels, NO_TOUCH]).gather(channel),
            f"{prefix}conversions": pl.Series(shares * weights.conversions[row]),
        }
        if self.journeys.has_value:
            earned[f"{prefix}value"] = pl.Series(shares * weights.value[row])
        if "expected_conversions" in self.journeys.summary:
            earned["expected"] = pl.Series(self.journeys.is_open[self.numbers[row]])
        when, touch_kept = touch or ({}, {})
        return _frame({"journey": pl.Series(self.numbers[row])} | who | when, kept, earned, touch_kept)


def _check(credit: Credit, journeys: Journeys, function: str) -> None:
    if not isinstance(credit, Credit) or not isinstance(journeys, Journeys):
        raise DataError(f"{function} takes a method's result, then journeys from read_events or read_paths.")


def _identity(details: Columns, timeline: Timeline | None) -> tuple[Columns, Columns]:
    """The columns that say whose journeys these are and when they ended, and the other kept columns."""
    who = {name: column for name, column in details.items() if name == "user"}
    kept = {name: column for name, column in details.items() if name != "user"}
    return who | ({} if timeline is None else {"end": timeline.clock.show(timeline.end)}), kept


def _frame(first: Columns, kept: Columns, last: Columns, more_kept: Columns | None = None) -> pl.DataFrame:
    """The user's own columns go between ours. One whose name is taken gets `_given` after it."""
    columns = dict(first)
    for name, column in [*kept.items(), *(more_kept or {}).items()]:
        while name in columns or name in last:
            name += "_given"
        columns[name] = column
    return pl.DataFrame(columns | last)
