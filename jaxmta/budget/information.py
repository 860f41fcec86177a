"""What a lift test on each channel is expected to add to a plan (the expected value of sample information)."""

import dataclasses
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from jaxmta import mmm
from jaxmta.budget.brief import Brief, draw_up
from jaxmta.budget.lines import by_channel, places
from jaxmta.budget.plans import Plan, check_plan, number
from jaxmta.budget.scoring import Scorer
from jaxmta.budget.tabulating import tabulate
from jaxmta.errors import DataError, check_number, warn
from jaxmta.mmm import posterior

_OUTCOMES = 21
_FEWEST_DRAWS = 20


def experiments(
    plan: Plan,
    *,
    spend_change: float | Mapping[str, float],
    standard_error: float | Mapping[str, float],
    periods: int = 4,
    geos: str | Iterable[str] | None = None,
) -> pl.DataFrame:
    """Rank the channels by what testing one, and then planning again, is expected to add to the plan's KPI.

    The columns are channel; spend_change; the `lift` that the fit expects, with low and high (90%); standard_error;
    and expected_gain, which is for the mean KPI and does not count the cost of the test.

    Args:
        spend_change: What the test adds to the channel's usual spend over all its periods, or takes away if it is
            negative. One number for every channel, or `{channel: number}` for those to rank.
        standard_error: Of the lift that the test will measure, in units of the KPI; given in the same way.
        periods: How long it runs, from the end of the data.
        geos: Where it runs; by default everywhere.
    """
    check_plan(plan)
    data = plan.brief.fit.data
    changes, errors = _design(data, spend_change, standard_error)
    lifts = _lifts(draw_up(plan.brief.fit, periods), changes, geos)
    chances = np.stack([outcome_chances(lifts[:, place], errors[place]) for place in changes])
    gains = _expected_gains(plan, chances)
    names = [data.names[place] for place in changes]
    if (counts := np.min(chances.sum(axis=-1) ** 2 / np.sum(chances**2, axis=-1), axis=-1)).min() < _FEWEST_DRAWS:
        warn(
            f"some results of a test on {names[counts.argmin()]!r} would rest on about {counts.min():.0f} draws, which "
            "overstates its gain. Fit with more draws."
        )
    lift = posterior.summary(lifts[:, list(changes)])
    columns = {"channel": names, "spend_change": list(changes.values()), "lift": lift["mean"]}
    columns |= {"low": lift["low"], "high": lift["high"], "standard_error": [errors[place] for place in changes]}
    return pl.DataFrame(columns | {"expected_gain": gains}).sort("expected_gain", descending=True, maintain_order=True)


def outcome_chances(lifts: np.ndarray, standard_error: float) -> np.ndarray:
    """[outcome, draw]: the chance that the measured lift falls in each range, were that draw the truth.

    The ranges are narrow in the tails, where a result changes the plan most.
    """
    scores = ndtri((np.arange(len(lifts)) + 0.5) / len(lifts))
    measured = lifts + standard_error * np.random.default_rng(0).permutation(scores)
    edges = np.quantile(measured, ndtr(np.linspace(-2.2, 2.2, _OUTCOMES - 1)))
    return np.diff(ndtr((edges[:, None] - lifts) / standard_error), axis=0, prepend=0, append=1) + 1e-12


def _design(data: mmm.Data, spend_change: object, standard_error: object) -> tuple[dict[int, float], dict[int, float]]:
    changes, errors = by_channel(data, spend_change), by_channel(data, standard_error)
    if not changes:
        raise DataError("spend_change names no channel. Give one number for all of them, or {channel: number}.")
    for place, change in changes.items():
        check_number(f"the spend_change of {data.names[place]!r}", change, low=-np.inf)
        check_number(f"the standard_error of {data.names[place]!r}", errors.get(place), above=True)
    return {at: float(change) for at, change in changes.items()}, {at: float(errors[at]) for at in changes}


def _lifts(brief: Brief, changes: dict[int, float], geos: object) -> np.ndarray:
    """[draw, paid]: what each change adds to the KPI of the usual spend. Channels do not interact."""
    data = brief.fit.data
    usual, shares = brief.unbooked(brief.lines.recent), brief.lines.usual
    if geos is not None:
        tested = np.isin(np.arange(len(shares)), places(geos, data.geos, "geo"))[:, None]
        shares = np.where(np.any(tested * shares, axis=0), shares, data.size[:, None]) * tested
    changed = usual.copy()
    for place, change in changes.items():
        name, spent = data.names[place], usual[:, shares[:, place] > 0, place].sum()
        if geos is not None and data.channels[place].national:
            raise DataError(f"{name!r} is national media, which cannot be tested in some geos. Name the others.")
        if change < -spent * (1 + 1e-9):
            raise DataError(
                f"the test cuts {number(-change)} from {name!r}, which would spend {number(spent)}. Cut less."
            )
        changed[..., place] += change / len(usual) * shares[:, place] / shares[:, place].sum()
    scorer = Scorer(brief)
    return (scorer(changed.clip(0)) - scorer(usual))[:, 0].sum(axis=1)


def _expected_gains(plan: Plan, chances: np.ndarray) -> np.ndarray:
    """For each test: the best plan after each outcome, less the best plan now, weighted by the outcome's chance."""
    brief = dataclasses.replace(plan.brief.timed_as(plan.spend), in_revenue=False)
    weights = np.vstack([np.ones(chances.shape[-1]), *chances])
    weights /= weights.sum(axis=1, keepdims=True)
    table = tabulate(Scorer(brief), [plan.total], lambda gains: weights @ gains)
    best = table.best_for_each(brief.limits(plan.total))
    added = np.maximum(best.value - table.at(best.spend[:1]).sum(axis=(0, 1)), 0)[1:].reshape(chances.shape[:2])
    return np.sum(added * chances.mean(axis=-1), axis=1)
