"""Driving the compiled solver from the host: padded arrays in, progress and results out.

Everything here runs with 64-bit floats enabled. Held-out clicks and padding are rows of weight 0, so that all
folds, all penalties and later logs of a like size share one compiled program.
"""

import dataclasses
import functools

import jax
import numpy as np
from tqdm import tqdm

from jaxmta import compiling, devices, padding, processes, threads
from jaxmta.compiling import for_small_arrays
from jaxmta.delay import objective, scoring, solving
from jaxmta.delay.distributions import Distribution
from jaxmta.delay.likelihood import log_likelihood
from jaxmta.delay.linear import Weights
from jaxmta.delay.objective import Information, Rows
from jaxmta.delay.outcomes import Log, Outcomes
from jaxmta.processes import Mesh
from jaxmta.solvers import Minimum

_WORK_BETWEEN_REPORTS = 500_000_000  # rows x fields x steps: a second or two
_SMALL_WORK = 1_000_000  # rows x fields, below which compiling takes longer than solving
_FIRST_STRETCH = 40
_SAMPLE = 2 * scoring.BLOCK  # rows from which the solver's coordinates are set


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """A log on its devices, whose table of weights has `size` rows.

    `rows.indices` is transposed, so that each field is contiguous.
    """

    log: Log
    size: int
    window: float | None
    rows: Rows

    @classmethod
    def of(cls, log: Log, size: int, window: float | None) -> "Problem":
        mesh, count = log.mesh, devices.local_count(log.mesh)
        each = -(-max(processes.gather(len(log.weight), mesh)) // count)
        step = 1 << (each - 1).bit_length()  # on small logs, compiling costs more than idle rows
        length = count * padding.bucket(each, least=min(max(step, scoring.BLOCK), 4 * scoring.BLOCK))
        columns = [padding.pad(column, length) for column in (log.numbers, log.weight, log.places)]
        numbers, weight, places = devices.split(columns, mesh)
        indices = devices.split(padding.pad(log.indices.T, length, axis=1), mesh, axis=1)
        time, converted, resolution, end = devices.shared([*_padded(log.outcomes), window], mesh)
        return cls(log, size, window, Rows(indices, numbers, time, converted, weight, resolution, end, places))

    def reweighted(self, weight: np.ndarray) -> "Problem":
        """The same rows, standing for other numbers of clicks."""
        length = len(self.rows.numbers) // processes.place(self.log.mesh)[1]
        rows = self.rows._replace(weight=devices.split(padding.pad(weight, length), self.log.mesh))
        return dataclasses.replace(self, log=self.log._replace(weight=weight), rows=rows)

    def start(self, distribution: Distribution) -> Weights:
        """Weights with no effect of any feature."""
        time, converted, resolution = _padded(self.log.outcomes)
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
        work, mesh = self.rows.indices.size + 4 * len(self.rows.numbers), self.log.mesh
        stretch, steps = min(max(_WORK_BETWEEN_REPORTS // work, 5), _FIRST_STRETCH), 0
        compiled = for_small_arrays(_descend, static_argnums=(0, 1)) if work < _SMALL_WORK else _descend_large

        blank = Information(*np.zeros((2, *[len(start.bias) + len(start.distribution.parameters)] * 2)))
        ready = compiling.ahead(compiled, method, mesh, start, self.rows, penalty, blank, tolerance, 0)
        while True:
            known, allowed = self._information(start), min(stretch, max_steps - steps)
            threads.wait(ready)
            found = compiled(method, mesh, start, self.rows, penalty, known, tolerance, allowed)
            found = found if mesh is None else jax.device_put(devices.fetch(found, mesh))
            taken = int(found.steps)
            bar.update(taken)
            start, steps, stretch = found.position, steps + taken, 2 * stretch
            if found.converged or taken < allowed or steps >= max_steps:
                return found._replace(steps=steps)

    def _information(self, weights: Weights) -> Information:
        """`objective.information`, from a sample of the rows."""
        data = self._sample.outer_sum(self.fits(weights, self._sample)[1])
        return Information(data, self.prior_information(weights))  # type: ignore[arg-type]

    def prior_information(self, weights: Weights) -> np.ndarray:
        with jax.enable_x64(True):
            return np.asarray(for_small_arrays(objective.prior_information)(weights.bias, weights.distribution))

    def fits(
        self, weights: Weights, log: Log, scores: tuple[np.ndarray, np.ndarray] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log likelihood of a click in each of these rows, and its gradient in the shared parameters.

        `scores` are logits and log rates to use in place of the weights' own.
        """
        scorer = scoring.Scorer(weights, self.window)
        scores = scores or scorer.scores(log.indices, log.numbers)
        return scorer.with_gradients(log_likelihood, *scores, *log.outcomes.take(log.places))

    @functools.cached_property
    def _sample(self) -> Log:
        return self.log.sample(_SAMPLE)


def _padded(outcomes: Outcomes) -> Outcomes:
    length = padding.bucket(len(outcomes.time), least=scoring.BLOCK)
    return Outcomes(*(padding.pad(column, length, fill) for column, fill in zip(outcomes, (0, 0, 1), strict=True)))


def _base_rates(rows: Rows, distribution: Distribution) -> jax.Array:
    return solving.base_rates(rows, 0, distribution).bias


def _descend(
    method: solving.Method,
    mesh: Mesh,
    start: Weights,
    rows: Rows,
    penalty: float,
    known: Information,
    tolerance: float,
    steps: int,
) -> Minimum:
    rows = rows._replace(indices=rows.indices.T)
    return solving.descend(start, rows, penalty, known, method=method, tolerance=tolerance, max_steps=steps, mesh=mesh)


_descend_large = jax.jit(_descend, static_argnums=(0, 1))
