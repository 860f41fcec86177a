"""An event log of touches and purchases, made from a known logistic model."""

import dataclasses

import numpy as np
import polars as pl
from scipy import special

from jaxmta.errors import check_count, check_number
from jaxmta.keys import Key, generator
from jaxmta.metrics import calibrating_shift

_NAMES = ("Search", "Social", "Display", "Email", "Video", "Affiliate", "Referral", "Audio")
_AUDIENCES = 4
_START = np.datetime64("2024-01-01", "ms")
_SECOND = np.timedelta64(1, "s")
_DAY = 86_400


@dataclasses.dataclass(frozen=True)
class SimulatedJourneys:
    """An event log, and what made it.

    Attributes:
        table: `user`, `time`, `channel`, `converted` and `revenue`, in order of time. A purchase is a row
            of its own, with no channel.
        truth: by `channel`, its `coefficient` on the log odds, the `incremental` conversions expected to be
            lost without it, and its `share` of all channels' incremental conversions.
        intercept: the log odds of converting with no touch.
    """

    table: pl.DataFrame
    truth: pl.DataFrame
    intercept: float


def journeys(
    size: int,
    channels: int = 8,
    *,
    touches: float = 5.0,
    conversion_rate: float = 0.2,
    retargeting: bool = False,
    key: Key = 0,
) -> SimulatedJourneys:
    """Simulate `size` users with one journey each, of `touches` touches on average.

    Channels differ in reach, and each of a few audiences has its own favourites, so channels occur together.
    Whether a user converts depends only on which channels touched them.

    With `retargeting`, users also differ in an intent that the log does not show, which adds a standard normal
    to their log odds. One more channel, Retargeting, finds the keen ones late in their journey and causes nothing.
    """
    check_count("size", size, most=100_000_000)
    check_count("channels", channels, most=10_000)
    check_number("touches", touches, low=1, high=1000)
    check_number("conversion_rate", conversion_rate, low=1e-6, high=1 - 1e-6)
    rng = generator(key)
    names = pl.Series(_NAMES[:channels] + tuple(f"Channel {i + 1}" for i in range(len(_NAMES), channels)))
    coefficient = rng.gamma(2.0, 0.4, channels)
    user, channel = _touches(rng, size, channels, touches)

    pairs = np.sort(user * channels + channel)
    holder, held = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], channels)
    intent = rng.standard_normal(size) if retargeting else np.zeros(size)
    lift = np.bincount(holder, coefficient[held], size) + intent
    intercept = calibrating_shift(lift, conversion_rate)
    logit = intercept + lift
    loss = special.expit(logit[holder]) - special.expit(logit[holder] - coefficient[held])
    incremental = np.bincount(held, loss, channels)

    buyers = np.flatnonzero(rng.random(size) < special.expit(logit))
    late = np.zeros(len(user), bool)
    if retargeting:
        chased = np.flatnonzero(rng.random(size) < special.expit(2 * intent - 1.5))
        user, channel = np.append(user, chased), np.append(channel, np.full(len(chased), channels))
        names, late = names.append(pl.Series(["Retargeting"])), channel == channels
        coefficient, incremental = np.append(coefficient, 0), np.append(incremental, 0)
    truth = {"channel": names, "coefficient": coefficient, "incremental": incremental}
    return SimulatedJourneys(
        table=_log(rng, user, names.gather(channel), late, buyers),
        truth=pl.DataFrame(truth | {"share": incremental / incremental.sum()}),
        intercept=intercept,
    )


def _touches(rng: np.random.Generator, size: int, channels: int, mean: float) -> tuple[np.ndarray, np.ndarray]:
    """The user and the channel of every touch."""
    user = np.repeat(np.arange(size), rng.geometric(1 / mean, size))
    audience = rng.integers(_AUDIENCES, size=size)[user]
    tastes = rng.lognormal(0, 0.7, (_AUDIENCES, channels)) / np.arange(1, channels + 1)
    channel = np.empty_like(user)
    for index, taste in enumerate(tastes):
        members = audience == index
        channel[members] = rng.choice(channels, members.sum(), p=taste / taste.sum())
    return user, channel


def _log(
    rng: np.random.Generator, user: np.ndarray, channel: pl.Series, late: np.ndarray, buyers: np.ndarray
) -> pl.DataFrame:
    """Touches in the four weeks before each journey's end, or if `late` in one, and each purchase at that end."""
    end = rng.integers(28 * _DAY, 90 * _DAY, user.max() + 1)
    age = 1 + (rng.beta(1, 3, len(user)) * np.where(late, 7, 28) * _DAY).astype(int)
    touches = {"user": user, "time": _START + _SECOND * (end[user] - age), "channel": channel}
    revenue = rng.lognormal(4, 0.5, len(buyers)).round(2)
    purchases = {"user": buyers, "time": _START + _SECOND * end[buyers], "revenue": revenue}
    parts = [
        pl.DataFrame(touches).with_columns(converted=False),
        pl.DataFrame(purchases).with_columns(converted=True),
    ]
    return pl.concat(parts, how="diagonal").sort("time", maintain_order=True)
