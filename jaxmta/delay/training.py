"""Driving the compiled solver from the host: padded arrays in, progress and results out.

Everything here runs with 64-bit floats enabled. Held-out clicks and padding are rows of weight 0, so that all
folds, all penalties and later logs of a like size share one compiled program.
"""

import dataclasses
import functools
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
from tqdm import tqdm

from jaxmta import padding
from jaxmta.compiling import for_small_arrays
from jaxmta.delay import objective, scoring, solving
from jaxmta.delay.distributions import Distribution
from jaxmta.delay.likelihood import log_likelihood
from jaxmta.delay.linear import Weights
from jaxmta.delay.objective import Information, Rows
from jaxmta.delay.outcomes import Log
from jaxmta.solvers import Minimum

_WORK_BETWEEN_REPORTS = 500_000_000  # rows x fields x steps: a second or two
_SMALL_WORK = 1_000_000  # rows x fields, below which compiling takes longer than solving
_FIRST_STRETCH = 40
_SAMPLE = 2 * scoring.BLOCK  # rows from which the solver's coordinates are set


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """A log on the device, whose table of weights has `size` rows.

    `rows.indices` is transposed, so that each field is contiguous.
    """

    log: Log
    size: int
    window: float | None
    rows: Rows

    @classmethod
    def of(cls, log: Log, size: int, window: float | None) -> "Problem":
        step = 1 << (len(log.weight) - 1).bit_length()  # on small logs, compiling costs more than idle rows
        length = padding.bucket(len(log.weight), least=min(max(step, scoring.BLOCK), 4 * scoring.BLOCK))
        time, converted, resolution = (
            padding.pad(column, padding.bucket(len(column), least=scoring.BLOCK), fill)
            for column, fill in zip(log.outcomes, (0, 0, 1), strict=True)
        )
        numbers, weight, places = (padding.pad(column, length) for column in (log.numbers, log.weight, log.places))
        indices = padding.pad(log.indices.T, length, axis=1)
        rows = jax.device_put([indices, numbers, time, converted, weight, resolution, window, places])
        return cls(log, size, window, Rows(*rows))

    def reweighted(self, weight: np.ndarray) -> "Problem":
        """The same rows, standing for other numbers of clicks."""
        rows = self.rows._replace(weight=jax.device_put(padding.pad(weight, len(self.rows.numbers))))
        return dataclasses.replace(self, log=self.log._replace(weight=weight), rows=rows)

    def start(self, distribution: Distribution) -> Weights:
        """Weights with no effect of any feature."""
        time, converted, resolution = self.rows.time, self.rows.converted, self.rows.resolution
        totals, nothing = padding.pad(self.log.totals(), len(time)), np.zeros((len(time), 0))
        outcomes = Rows(nothing, nothing, time, converted, totals, resolution)  # type: ignore[arg-type]
        bias = for_small_arrays(_base_rates)(outcomes, distribution)
        lengths = scoring.table_length(self.size), self.log.numbers.shape[1]
        table, slopes = (np.zeros((length, len(bias))) for length in lengths)
        return jax.device_put(Weights(bias, table, slopes, distribution))  # type: ignore[arg-type]

    def solve(
        self, start: Weights, penalty: float, method: solving.Method, tolerance: float, max_steps: int, bar: tqdm
    ) -> Minimum:
        """Run in ever longer stretches.

        Each pause reports progress and fits the coordinates to the place reached, but costs L-BFGS its memory.
        """
        work = self.rows.indices.size + 4 * len(self.rows.numbers)
        stretch, steps = min(max(_WORK_BETWEEN_REPORTS // work, 5), _FIRST_STRETCH), 0
        descend = for_small_arrays(_descend, static_argnums=(0,)) if work < _SMALL_WORK else _descend_large
        with ThreadPoolExecutor(1) as pool:  # a run of no steps compiles the solver meanwhile
            first, size = pool.submit(self.information, start), len(start.bias) + len(start.distribution.parameters)
            descend(method, start, self.rows, penalty, Information(*np.zeros((2, size, size))), tolerance, 0)
        while True:
            allowed = min(stretch, max_steps - steps)
            known = self.information(start) if steps else first.result()
            found = descend(method, start, self.rows, penalty, known, tolerance, allowed)
            taken = int(found.steps)
            bar.update(taken)
            start, steps, stretch = found.position, steps + taken, 2 * stretch
            if found.converged or taken < allowed or steps >= max_steps:
                return found._replace(steps=steps)

    def information(self, weights: Weights) -> Information:
        """`objective.information`, from a sample of the rows."""
        _, gradients = self.fits(weights, self._sample)
        data = np.einsum("ri,rj->ij", gradients * self._sample.weight[:, None], gradients)  # wakes no BLAS threads
        return Information(data, self.prior_information(weights))  # type: ignore[arg-type]

    def prior_information(self, weights: Weights) -> np.ndarray:
        with jax.enable_x64(True):
            return np.asarray(for_small_arrays(objective.prior_information)(weights.bias, weights.distribution))

    def fits(self, weights: Weights, log: Log) -> tuple[np.ndarray, np.ndarray]:
        """The log likelihood of a click in each of these rows, and its gradient in the shared parameters."""
        scorer = scoring.Scorer(weights, self.window)
        scores = scorer.scores(log.indices, log.numbers)
        return scorer.with_gradients(log_likelihood, *scores, *log.outcomes.take(log.places))

    @functools.cached_property
    def _sample(self) -> Log:
        return self.log.sample(_SAMPLE)


def _base_rates(rows: Rows, distribution: Distribution) -> jax.Array:
    return solving.base_rates(rows, 0, distribution).bias


def _descend(
    method: solving.Method, start: Weights, rows: Rows, penalty: float, known: Information, tolerance: float, steps: int
) -> Minimum:
    rows = rows._replace(indices=rows.indices.T)
    return solving.descend(start, rows, penalty, known, method=method, tolerance=tolerance, max_steps=steps)


_descend_large = jax.jit(_descend, static_argnums=0)
