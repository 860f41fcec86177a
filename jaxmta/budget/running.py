"""Running a long climb from Python, in calls so short that it can be interrupted."""

from collections.abc import Callable
from typing import Any

import chex
import jax
import numpy as np

from jaxmta import compiling, threads
from jaxmta.budget.solver import Ascent, Effort, Summit, set_out
from jaxmta.pacing import Pace


def to_summit(
    climb: Callable[..., Ascent], setting: tuple[Any, ...], start: chex.Array, effort: Effort, worst: object, pace: Pace
) -> Summit:
    """Where `climb(*setting, at, effort, worst)` ends, in float64. It runs aside, since it may have to compile."""

    @jax.enable_x64(True)
    def advance(at: Ascent, steps: int) -> Ascent:
        return jax.device_get(compiling.for_small_arrays(climb)(*setting, at, effort._replace(steps=steps), worst))

    at = set_out(start)
    for span in pace.spans(0, effort.steps):
        if not np.any(at.reached.error > effort.tolerance):
            break
        at = threads.wait(threads.aside(advance, at, len(span)))
    return at.reached
