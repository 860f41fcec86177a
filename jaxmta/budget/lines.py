"""A plan's lines, which are its channels or its channels in each geo, and their places by name."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxmta import mmm
from jaxmta.errors import DataError, listed
from jaxmta.mmm import timeline
from jaxmta.records import record

MOST_LINES = 2000


@record("budget.Lines")
class Lines(NamedTuple):
    labels: tuple[str, ...]
    by_geo: bool
    line: np.ndarray  # [geo, paid]: the line of each; they run through one channel's geos, then the next's
    usual: np.ndarray  # [geo, paid]: each geo's recent share of the channel
    recent: np.ndarray  # [line]: the spend of as many periods as are planned, at the rate of the last 52 weeks

    def sums(self, values: np.ndarray) -> np.ndarray:
        """[..., geo, paid] added up to [..., line]."""
        firsts = np.searchsorted(self.line.T.ravel(), np.arange(len(self.labels)))
        return np.add.reduceat(values.swapaxes(-1, -2).reshape(*values.shape[:-2], -1), firsts, axis=-1)

    @property
    def split(self) -> np.ndarray:
        """[geo, paid]: each one's share of its line."""
        return np.where(self.line[0] == self.line[-1], self.usual, 1)

    @property
    def channel(self) -> np.ndarray:
        """The place of each line's channel."""
        return np.searchsorted(self.line[-1], np.arange(len(self.labels)))


def lay_out(data: mmm.Data, periods: int, by_geo: bool) -> Lines:
    """A line for each channel; or, `by_geo`, one in each geo for those that are not national."""
    spend = data.spend[..., : data.paid]
    recent = periods * spend[-timeline.reference(data) :].mean(axis=0)
    if not recent.any():
        raise DataError("nothing was spent in the last 52 weeks, so there is no current mix. Add recent rows.")
    usual = np.where(recent.any(axis=0), recent, spend.sum(axis=0))
    line, labels = np.zeros(recent.shape, int), list[str]()
    for place, channel in enumerate(data.channels[: data.paid]):
        line[:, place] = len(labels)
        if by_geo and not channel.national:
            line[:, place] += np.arange(len(data.geos))
            labels += [f"{channel.name!r} in {geo!r}" for geo in data.geos]
        else:
            labels.append(repr(channel.name))
    if len(labels) > MOST_LINES:
        raise DataError(f"geos x channels is {len(labels):,}; a plan's limit is {MOST_LINES:,}. Plan by channel.")
    return Lines(tuple(labels), by_geo, line, usual / usual.sum(axis=0), np.bincount(line.ravel(), recent.ravel()))


def by_channel(data: mmm.Data, given: object) -> dict[int, Any]:
    """`{channel: value}` by the channels' places. A bare value stands for all of them."""
    if not isinstance(given, Mapping):
        return dict.fromkeys(range(data.paid), given)
    return {places([name], data.paid_names, "paid channel")[0]: value for name, value in given.items()}


def places(chosen: object, known: Sequence[str], kind: str) -> list[int]:
    """The places of one name, or of several, among those that are known."""
    names = list(chosen) if isinstance(chosen, Iterable) and not isinstance(chosen, str) else [chosen]
    if not known:
        raise DataError("this fit has no geos. Pass geo= to mmm.read, or leave geos out here.")
    unknown = [name for name in map(str, names) if name not in known]
    if unknown or not names:
        problem = f"{unknown[0]!r} is not a {kind}" if names else f"the list of {kind}s is empty"
        raise DataError(f"{problem}. Use one of {listed(known)}.")
    return sorted({known.index(str(name)) for name in names})
