"""The rows of media that the sampler evaluates, and the sums over them that priors and lift tests speak of."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxmta import padding
from jaxmta.errors import DataError
from jaxmta.mmm import lift, timeline
from jaxmta.mmm.effects import Past, by_lag
from jaxmta.mmm.frame import Setup
from jaxmta.mmm.problem import Experiments


class _Contrast(NamedTuple):
    """A weighted sum of one channel's response over some extra periods."""

    channel: int
    pasts: list[Past]
    weights: np.ndarray  # [period, geo]


def arrange(
    setup: Setup, rows: int, with_roas: Sequence[int], tests: Sequence[lift.LiftTest]
) -> tuple[Past, np.ndarray, Experiments | None]:
    """The past, the anchors and the experiments of a `Problem`.

    Channels act independently, so each fills the extra periods with its own contrasts.
    """
    data, frame, count = setup.data, setup.frame, len(setup.frame.periods)
    window = timeline.window(setup, frame.first, frame.first + rows)
    contrasts = [*(_edges(setup, channel) for channel in with_roas), *(_test(setup, test) for test in tests)]
    used, starts = np.zeros(len(data.channels), int), []
    for contrast in contrasts:
        starts.append(used[contrast.channel])
        used[contrast.channel] += len(contrast.weights)
    extra, geos = padding.bucket(int(used.max())) if contrasts else 0, len(data.size)
    past = by_lag(setup.shape, window.media, window.frequency)
    past = jax.tree.map(lambda values: padding.pad(values, rows + extra, axis=-1), past)
    weights = np.zeros((len(contrasts), extra, geos))
    for contrast, start, own in zip(contrasts, starts, weights, strict=True):
        own[start : start + len(contrast.weights)] = contrast.weights
        _write(past, setup.shape.with_frequency, contrast, rows + start)

    kpi, anchors = data.kpi[frame.periods], np.zeros((len(data.channels), rows + extra, geos))
    anchors[:, :count] = frame.kpi_scale * ~np.isnan(kpi) / np.nansum(np.abs(kpi))
    for channel, edges in zip(with_roas, weights, strict=False):
        if not (spend := data.spend[frame.periods, :, channel].sum()):
            raise DataError(f"channel {data.names[channel]!r} has no spend in the fitted periods. Leave out its roas.")
        anchors[channel, :count], anchors[channel, rows:] = window.worth[1, :count] / spend, edges / spend
    if not tests:
        return past, anchors.mT, None
    channels = tuple(contrast.channel for contrast in contrasts[len(with_roas) :])
    lifts = np.array([test.lift / test.standard_error for test in tests])
    return past, anchors.mT, Experiments(channels, weights[len(with_roas) :].mT, lifts)


def _edges(setup: Setup, channel: int) -> _Contrast:
    """What the fitted periods' incremental KPI has over their contribution: its tail, less what others carry in."""
    frame, tail, count = setup.frame, setup.frame.lags - 1, len(setup.frame.periods)
    window = timeline.window(setup, frame.first, frame.last + 1 + tail)
    without = window.media.copy()
    without[tail : tail + count] = 0
    arms = [(window.media, count, tail, 1), (without, count, tail, -1), (without, 0, min(tail, count), -1)]
    pasts, weights = [], []
    for media, start, length, sign in arms:
        rows = slice(start, start + length + tail)
        pasts.append(by_lag(setup.shape, media[rows], None if window.frequency is None else window.frequency[rows]))
        weights.append(sign * window.worth[1, start : start + length])
    return _Contrast(channel, pasts, np.concatenate(weights))


def _test(setup: Setup, test: lift.LiftTest) -> _Contrast:
    window, without = lift.arms(setup, test)
    pasts = [by_lag(setup.shape, media, window.frequency) for media in (window.media, without)]
    weights = np.concatenate([window.worth[0], -window.worth[0]]) / test.standard_error
    return _Contrast(setup.data.names.index(test.channel), pasts, weights)


def _write(past: Past, with_frequency: Sequence[int], contrast: _Contrast, start: int) -> None:
    own = jax.tree.map(lambda *arms: np.concatenate(arms, axis=-1), *contrast.pasts)
    rows = slice(start, start + len(contrast.weights))
    past.media[contrast.channel, ..., rows] = own.media[contrast.channel]  # type: ignore[index]
    if contrast.channel in with_frequency:
        place = with_frequency.index(contrast.channel)
        past.frequency[place, ..., rows] = own.frequency[place]  # type: ignore[index]
