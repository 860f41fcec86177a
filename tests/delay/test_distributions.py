"""One contract for every distribution of the delay, against survival curves that are written out with scipy."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from jaxmta import delay
from jaxmta.compiling import for_small_arrays

DAYS = np.arange(11.0)


def stepped(time):
    """The cumulative hazard of 2 up to 0.7, then 0.3 up to 3, then 0.1."""
    return np.interp(time, [0, 0.7, 3, 10_003], np.cumsum([0, 2 * 0.7, 0.3 * 2.3, 1000]))


def staged(time, rate):
    return np.exp(-2 * rate * stepped(np.minimum(time, 3)) - rate * (stepped(np.maximum(time, 3)) - stepped(3)))


def with_power_tail(time, rate):
    """After 3, the hazard is 0.1 (t / 3)^(-1/2)."""
    return np.exp(-rate * (stepped(np.minimum(time, 3)) + 0.6 * (np.sqrt(np.maximum(time, 3) / 3) - 1)))


CASES = {
    "exponential": (delay.Exponential(), lambda time, rate: stats.expon.sf(time, scale=1 / rate)),
    "weibull": (delay.Weibull.of(0.6), lambda time, rate: stats.weibull_min.sf(time, 0.6) ** rate),
    "mixture": (
        delay.Mixture.of([0.4, 0.6], [0.2, 5]),
        lambda time, rate: (0.4 * stats.expon.sf(time, scale=0.2) + 0.6 * stats.expon.sf(time, scale=5)) ** rate,
    ),
    "piecewise": (delay.Piecewise.of([0.7, 3], [2, 0.3, 0.1], power=0.5), with_power_tail),
    "staged": (delay.Staged.of([0.7, 3], [2, 0.3, 0.1], splits=[3]), staged),
}


def everything(distribution, logit, log_rate, window):
    options = {"distribution": distribution, "window": window}
    stages = np.log([2, 1]) if isinstance(distribution, delay.Staged) else 0
    one = log_rate + stages

    def chance(converted, resolution):
        each = jax.vmap(lambda time: delay.log_likelihood(logit, one, time, converted, resolution, **options))
        return jax.numpy.exp(each(DAYS + 0.25 * (resolution is None)))

    return {
        "on the day": chance(True, 1.0),
        "pending": chance(False, 1.0),
        "density": chance(True, None),
        "by day 7": delay.converts_between(logit, one, 2.0, 7.0, **options),
        "mean": delay.mean_delay(one[None], **options)[0],
    }


@pytest.mark.parametrize(("name", "window"), [*((name, None) for name in CASES), ("staged", 10.5)])
@given(logit=st.floats(-4, 3), log_rate=st.floats(-1, 0.5))
def test_chances_and_means_follow_the_survival_curve(name, window, logit, log_rate):
    (distribution, survival), p = CASES[name], special.expit(logit)
    with jax.enable_x64(True):
        found = jax.device_get(for_small_arrays(everything)(distribution, logit, log_rate, window))

    def share(time):
        return (1 - survival(time, np.exp(log_rate))) / (1 - survival(window or np.inf, np.exp(log_rate)))

    np.testing.assert_allclose(found["on the day"], p * np.diff(share(DAYS + 0.5), prepend=0), rtol=1e-6)
    np.testing.assert_allclose(np.cumsum(found["on the day"]) + found["pending"], 1, rtol=1e-6)
    density = (share(DAYS + 0.2501) - share(DAYS + 0.2499)) / 2e-4
    np.testing.assert_allclose(found["density"], p * density, rtol=1e-4)
    assert found["by day 7"] == pytest.approx(p * (share(7) - share(2)) / (1 - p * share(2)), rel=1e-6)
    times = np.geomspace(1e-6, window or 10_000, 4000)
    assert found["mean"] == pytest.approx(integrate.trapezoid(1 - share(times), times), rel=0.01)


@pytest.mark.parametrize("name", ["weibull", "mixture", "staged"])
def test_extremes_give_finite_gradients_in_float32(name):
    distribution = CASES[name][0]
    logit, log_rate, time, converted = np.reshape(
        np.meshgrid([-100, 100], [-100, 0, 100], [0, 1, 1e6], [0, 1]), (4, -1)
    )
    log_rate = np.stack([log_rate] * 2, axis=1) if name == "staged" else log_rate

    def total(parameters, logit, log_rate):
        options = {"distribution": distribution._replace(parameters=parameters), "window": 2e6}
        return delay.log_likelihood(logit, log_rate, time, converted > 0, 1.0, **options).mean()

    found = for_small_arrays(jax.value_and_grad(total, (0, 1, 2)))(distribution.parameters, logit, log_rate)
    assert all(leaf.dtype == np.float32 and np.isfinite(leaf).all() for leaf in jax.tree.leaves(found))


@pytest.mark.parametrize("log_rate", [-20.0, -45.0, -70.0, -200.0])
def test_a_vanishing_hazard_is_no_false_optimum(log_rate):
    """Within a window the chances of the days add up to p at most, however slow the delays."""
    with jax.enable_x64(True):
        found = for_small_arrays(everything)(CASES["staged"][0], 0.0, log_rate, 10.5)
        assert np.sum(found["on the day"]) <= 0.5 + 1e-9


@pytest.mark.parametrize("power", np.geomspace(1e-10, 1, 8))
def test_a_huge_rate_is_no_false_optimum(power):
    """No rounding makes the chance of the first step more than 1."""
    steps = np.geomspace(1e-6, 1, 200)
    with jax.enable_x64(True):
        likelihood = for_small_arrays(delay.log_likelihood)
        assert likelihood(30.0, 55.0, 0 * steps, True, steps, distribution=delay.Weibull.of(power)).max() <= 0
