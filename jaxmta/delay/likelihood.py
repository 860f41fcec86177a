"""The delayed feedback model of Chapelle (2014), one click at a time, with any distribution of the delay."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from jaxmta.delay.distributions import EXPONENTIAL, Distribution, stage_count

_LARGEST_LOG_RATE = 60.0  # up to this, rate x time does not overflow in float32
_LEAST_HAZARD = 1e-30
_LEAST_IN_WINDOW = 1e-20  # far more, or a hazard that vanishes would give every delay the whole window's chance
_LOG_TIMES = (-16.0, 16.0, 129)  # the nodes of the integral for the mean delay


class Span(NamedTuple):
    """The stretch of time in which a click's delay is known to lie, as cumulative hazards at a log rate of 0.

    Attributes:
        before: up to its start.
        inside: within it; for an exact delay, the hazard then.
        whole: up to the attribution window's end, if there is one.
        splits: up to each of the distribution's splits, if it has any.
    """

    before: Float[Array, "*rows"]
    inside: Float[Array, "*rows"]
    whole: Float[Array, ""] | None
    splits: Float[Array, "splits"] | None


def log_likelihood(
    logit: Float[Array, "*rows"],
    log_rate: Float[Array, "*rows"],
    time: Float[Array, "*rows"],
    converted: Bool[Array, "*rows"],
    resolution: ArrayLike | None = None,
    *,
    distribution: Distribution = EXPONENTIAL,
    window: ArrayLike | None = None,
) -> Float[Array, "*rows"]:
    """Each click's log likelihood. With p = sigmoid(logit), r = exp(log_rate) and exponential delays:

        converted:  log p + log r - r time            not yet:  log(1 - p + p exp(-r time))

    Args:
        time: the delay if the click has converted, else the time since the click.
        resolution: for times that are differences of rounded stamps, the length h of one step. A delay d then
            stands for [max(d - h/2, 0), d + h/2), and a click that is pending after e has survived e + h/2.
        window: the longest delay that is ever recorded. The distribution is cut off there, and p is the chance
            of converting within it.
    """
    _assert_same_rows(logit, log_rate[..., 0] if stage_count(distribution) > 1 else log_rate, time, converted)
    known = span(distribution, time, converted, resolution, window)
    return from_evidence(logit, log_evidence(log_rate, known, converted, exact=resolution is None), converted)


def span(
    distribution: Distribution,
    time: Float[Array, "*rows"],
    converted: Bool[Array, "*rows"],
    resolution: ArrayLike | None,
    window: ArrayLike | None,
) -> Span:
    """Where each delay lies. This is all that the likelihood needs of the distribution."""
    time = jnp.asarray(time, jnp.result_type(time, float))
    if resolution is None:
        start = jnp.maximum(time, _LEAST_HAZARD)
        before, inside = jax.jvp(distribution.cumulative_hazard, (start,), (jnp.ones_like(start),))
    else:
        before, inside = _interval(distribution, time + resolution / 2, converted, resolution, window)
    whole, splits = (
        None if mark is None else distribution.cumulative_hazard(jnp.asarray(mark, time.dtype))
        for mark in (window, jax.lax.stop_gradient(getattr(distribution, "splits", None)))
    )
    return Span(before, inside if whole is None else jnp.where(converted, inside, whole - before), whole, splits)


def log_evidence(
    log_rate: Float[Array, "*rows"], known: Span, converted: Bool[Array, "*rows"] | bool, *, exact: bool
) -> Float[Array, "*rows"]:
    """Log likelihood of what was seen of a click, given that it converts: of its delay, or of its wait so far."""
    hazard = _own_hazard(log_rate, known.splits)
    inside = _log_chance(hazard(known.before, known.inside))
    if exact:
        now = log_rate if known.splits is None else _in_stage(log_rate, known)
        inside = jnp.where(converted, now + jnp.log(_positive(known.inside)), inside)
    if known.whole is None:
        return jnp.where(converted, inside, 0) - hazard(0, known.before)
    return inside - hazard(0, known.before) - _log_chance(hazard(0, known.whole) + _LEAST_IN_WINDOW)


def from_evidence(
    logit: Float[Array, "*rows"], evidence: Float[Array, "*rows"], converted: Bool[Array, "*rows"]
) -> Float[Array, "*rows"]:
    """The log likelihood: with odds o and evidence v, log(o v + pending) - log(o + 1).

    Each sum is divided by its larger term, so nothing overflows, and the value and gradient together cost two
    exponentials and one logarithm.
    """
    likely, explained = logit > 0, jnp.logical_or(converted, logit + evidence > 0)
    prior = jnp.exp(jnp.where(likely, -logit, logit))
    posterior = jnp.exp(jnp.where(converted, -jnp.inf, jnp.where(explained, -1, 1) * (logit + evidence)))
    larger = jnp.where(explained, jnp.where(likely, 0, logit) + evidence, jnp.where(likely, -logit, 0))
    return larger + jnp.log1p((posterior - prior) / (1 + prior))


def will_convert(logit: Float[Array, "*rows"], log_survival: Float[Array, "*rows"]) -> Float[Array, "*rows"]:
    """The chance that a pending click converts later: its prior odds, times the chance of so long a wait."""
    return jax.nn.sigmoid(logit + log_survival)


def converts_between(
    logit: Float[Array, "*rows"],
    log_rate: Float[Array, "*rows"],
    elapsed: ArrayLike,
    within: ArrayLike,
    *,
    distribution: Distribution = EXPONENTIAL,
    window: ArrayLike | None = None,
) -> Float[Array, "*rows"]:
    """The chance that a click still pending after `elapsed` converts with a delay of `within` at most.

    `within` may be infinite, and `elapsed` is 0 for a new click.
    """
    within = jnp.asarray(within) if window is None else jnp.minimum(within, window)
    waiting = span(distribution, jnp.asarray(elapsed), jnp.bool(False), 0.0, window)
    ahead = distribution.cumulative_hazard(jnp.where(jnp.isinf(within), 0.0, within)) - waiting.before
    hazard = _own_hazard(log_rate, waiting.splits)
    share = jnp.where(jnp.isinf(within), 1, -jnp.expm1(-_positive(hazard(waiting.before, ahead))))
    if window is not None:
        share = share * jnp.exp(-_log_chance(hazard(waiting.before, waiting.inside)))
    converts = will_convert(logit, log_evidence(log_rate, waiting, False, exact=False))
    return jnp.where(within > elapsed, converts * share, 0)


def mean_delay(
    log_rate: Float[Array, "rows"], *, distribution: Distribution = EXPONENTIAL, window: ArrayLike | None = None
) -> Float[Array, "rows"]:
    """The expected delay of a click that converts: the area under its survival curve, for means of 1e-5 to 1e5."""
    free = jnp.exp(jnp.linspace(*_LOG_TIMES, dtype=log_rate.dtype))
    squeeze = 1 if window is None else 1 / (1 + free / window)
    waiting = span(distribution, free * squeeze, jnp.bool(False), 0.0, window)
    survival = jnp.exp(log_evidence(log_rate[:, None], waiting, False, exact=False))
    return free[0] + jnp.sum(survival * free * squeeze**2, -1) * jnp.log(free[1] / free[0])


def expected_log_likelihood(
    logit: Float[Array, "*rows"], log_evidence: Float[Array, "*rows"], converts: Float[Array, "*rows"]
) -> Float[Array, "*rows"]:
    """What the M-step maximises: a logistic regression on soft labels, and a weighted delay regression."""
    return converts * (logit + log_evidence) - jax.nn.softplus(logit)


def _interval(
    distribution: Distribution, end: Array, converted: Array, resolution: ArrayLike, window: ArrayLike | None
) -> tuple[Array, Array]:
    """The hazard before and within the step that ends at `end`. For a pending click, the first is up to `end`.

    A step too short for the difference to survive rounding gets the mean hazard of a longer one.
    """
    width = jnp.minimum(end, resolution)
    if window is not None:
        width, end = width - jnp.maximum(end - window, 0), jnp.minimum(end, window)
    start = end - jnp.maximum(width, end * jnp.finfo(end.dtype).eps ** (1 / 3))
    until_start, until_end = distribution.cumulative_hazard(jnp.stack([start, end]))
    inside = (until_end - until_start) / jnp.where(end > start, end - start, 1) * width
    before = jnp.where(start > 0, until_end - inside, 0)  # a huge rate would make a false optimum of its rounding
    return jnp.where(converted, before, until_end), inside


def _own_hazard(log_rate: Array, splits: Array | None) -> Callable[[ArrayLike, Array], Array]:
    """The click's own hazard in a stretch, from the distribution's before it and within it."""

    def rate(log_rate: Array) -> Array:
        return jnp.exp(jnp.minimum(log_rate, _LARGEST_LOG_RATE))

    if splits is None:
        return lambda before, inside: rate(log_rate) * inside

    def hazard(before: ArrayLike, inside: Array) -> Array:
        ahead = [split - before for split in splits]
        passed = [jnp.where(left > inside, inside, jnp.where(left > 0, left, 0)) for left in ahead]
        spent = [passed[0], *(end - start for start, end in itertools.pairwise([*passed, inside]))]
        stages = zip(jnp.unstack(log_rate, axis=-1), spent, strict=True)
        return functools.reduce(jnp.add, (rate(own) * length for own, length in stages))

    return hazard


def _in_stage(log_rate: Array, known: Span) -> Array:
    """The log rate of the stage in which the span starts."""
    *earlier, last = jnp.unstack(log_rate, axis=-1)
    return jnp.select([known.before < split for split in known.splits], earlier, last)  # type: ignore[union-attr]


def _positive(hazard: Array) -> Array:
    return jnp.where(hazard > _LEAST_HAZARD, hazard, _LEAST_HAZARD)


def _log_chance(hazard: Array) -> Array:
    """The log of the chance of an event in a stretch that holds this much hazard."""
    return jnp.log(-jnp.expm1(-_positive(hazard)))


def _assert_same_rows(*arrays: Array) -> None:
    """Scalars may stand for every row, but a column against a row would broadcast to a square."""
    if shaped := [array for array in arrays if jnp.ndim(array)]:
        chex.assert_equal_shape(shaped)
