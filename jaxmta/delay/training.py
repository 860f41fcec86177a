"""Driving the compiled solver from the host: padded arrays in, progress and results out.

Everything here runs with 64-bit floats enabled. Held-out clicks and padding are rows of weight 0, so that all
folds, all penalties and later logs of a like size share one compiled program.
"""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from jaxmta import padding
from jaxmta.delay import objective, solving
from jaxmta.delay.linear import Weights
from jaxmta.delay.objective import Rows, Survey
from jaxmta.delay.reading import Clicks
from jaxmta.delay.solving import Method
from jaxmta.features import Encoder
from jaxmta.solvers import Minimum
from jaxmta.tables import DAY

_WORK_BETWEEN_REPORTS = 500_000_000  # rows x fields x steps: a second or two
_EXACT = 1_000_000  # microseconds; stamps this fine count as exact times


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """A log on the device. `rows.indices` is transposed, so that each field is contiguous."""

    rows: Rows
    start: Weights
    converted: np.ndarray

    @classmethod
    def of(cls, clicks: Clicks, encoder: Encoder) -> "Problem":
        encoded = encoder.encode(clicks.columns)
        length, step = padding.bucket(len(clicks), least=2048), clicks.stamps.resolution / DAY
        exact = clicks.stamps.resolution <= _EXACT
        # A delay of 0 stands for the first half step: its middle keeps the density's maximum finite.
        time = np.maximum(clicks.time, step / 4) if exact else clicks.time
        others = encoded.numbers, time, clicks.converted, np.ones(len(clicks))
        padded = [padding.pad(encoded.indices.T, length, axis=1), *(padding.pad(x, length) for x in others)]
        rows = Rows(*jax.device_put([*padded, None if exact else step]))
        return cls(rows, _base_rates(rows, padding.bucket(encoder.size, least=256)), clicks.converted)

    def only(self, mask: np.ndarray) -> "Problem":
        """The same, with weight on these clicks alone."""
        weight = jax.device_put(padding.pad(mask.astype(float), len(self.rows.time)))
        return dataclasses.replace(self, rows=self.rows._replace(weight=weight))

    def solve(
        self, start: Weights, penalty: float, method: Method, tolerance: float, max_steps: int, bar: tqdm
    ) -> Minimum:
        """Run in ever longer stretches: each pause reports progress, but costs L-BFGS its memory."""
        work = self.rows.indices.size + 4 * len(self.rows.time)
        stretch, steps = min(max(_WORK_BETWEEN_REPORTS // work, 5), 200), 0
        while True:
            allowed = min(stretch, max_steps - steps)
            information = _survey(start, self.rows).information
            found = _descend(
                start, self.rows, penalty, information, method=method, tolerance=tolerance, max_steps=allowed
            )
            taken = int(found.steps)
            bar.update(taken)
            start, steps, stretch = found.position, steps + taken, 2 * stretch
            if found.converged or taken < allowed or steps >= max_steps:
                return found._replace(steps=steps)

    def survey(self, weights: Weights) -> Survey:
        return jax.device_get(_survey(weights, self.rows))


def _by_row(rows: Rows) -> Rows:
    return rows._replace(indices=rows.indices.T)


_base_rates = jax.jit(solving.base_rates, static_argnames="size")


@jax.jit
def _survey(weights: Weights, rows: Rows) -> Survey:
    return objective.survey(weights, _by_row(rows))


@functools.partial(jax.jit, static_argnames="method")
def _descend(start: Weights, rows: Rows, penalty: float, information: jax.Array, **settings: Any) -> Minimum:
    return solving.descend(start, _by_row(rows), penalty, information, **settings)
