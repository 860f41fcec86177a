"""Fitting a media mix model."""

import functools
from dataclasses import dataclass
from typing import TypedDict, Unpack

import jax
import numpy as np

from jaxmta import keys, processes, tables
from jaxmta.errors import DataError, check_choice, check_count, check_number, warn
from jaxmta.mmm import baseline, convergence, lift, limits, pitfalls, prior_draws, sampler
from jaxmta.mmm import chains as running
from jaxmta.mmm.data import Data
from jaxmta.mmm.design import assemble
from jaxmta.mmm.frame import Setup
from jaxmta.mmm.memo import Memo
from jaxmta.mmm.model import Model
from jaxmta.mmm.scaling import set_up
from jaxmta.records import record

PRIOR_DRAWS = 1000
_VALUES_A_RESULT, _FEWEST_USED_DRAWS = 20_000_000, 1000


class Sampling(TypedDict, total=False):
    """How to sample.

    Attributes:
        chains: 4 by default.
        draws: Kept from each chain, after `warmup` steps of tuning; 1,000 of each by default.
        target_acceptance: Higher is slower, and diverges less.
        chain_method: "threads" or "vectorised"; by default the first on a CPU, the second on an accelerator.
        mesh: Devices to deal the chains to. Every process of it passes the same data, and gets the whole fit.
    """

    chains: int
    draws: int
    warmup: int
    target_acceptance: float
    chain_method: running.Method | None
    mesh: processes.Mesh
    key: keys.Key


@record("mmm.Fit")
@dataclass(frozen=True, eq=False, repr=False)
class Fit(Setup):
    """A posterior, with the data, model and lift tests behind it.

    `draws` is `{parameter: array[chain, draw, ...]}`, on the scales in `frame`. `mmm.coordinates` names its axes.
    """

    draws: dict[str, np.ndarray]
    convergence: convergence.Convergence
    warnings: tuple[str, ...]
    lift_tests: tuple[lift.LiftTest, ...] = ()

    @property
    def converged(self) -> bool:
        return not self.convergence.problems

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        """The draws that results use, on one axis and in float64: all, or on large data 1,000 or more, evenly."""
        count = self.convergence.draws
        used = min(count, max(_VALUES_A_RESULT // self.data.media.size, _FEWEST_USED_DRAWS))
        chosen = np.arange(used) * count // used
        return {
            name: values.reshape(-1, *values.shape[2:])[chosen].astype(float) for name, values in self.draws.items()
        }

    @functools.cached_property
    def prior(self) -> dict[str, np.ndarray]:
        """Draws of the parameters before the KPI and the lift tests are seen."""
        problem = assemble(self, dtype=np.float64)
        return baseline.unpadded(self, prior_draws.draw(problem, np.random.default_rng(0), PRIOR_DRAWS))

    @functools.cached_property
    def memo(self) -> Memo:
        return Memo()

    def __repr__(self) -> str:
        checks = self.convergence
        return (
            f"Fit({self.data}, {checks.draws} draws, R-hat {checks.worst_r_hat:.3f}, ESS {checks.least_ess:.0f}, "
            f"{'converged' if self.converged else 'NOT converged'})"
        )


def check_fit(value: object) -> None:
    """Refuse anything but a media mix fit."""
    if not isinstance(value, Fit):
        raise DataError(f"this takes what mmm.fit returns, not a {type(value).__name__}.")


def fit(
    data: Data, model: Model | None = None, *, lift_tests: tables.Source = None, **sampling: Unpack[Sampling]
) -> Fit:
    """Draw from the posterior by NUTS.

    Args:
        lift_tests: A row for each experiment: channel, start, end, spend_change, lift and standard_error, and
            optionally geos and measured_to. The data's spend must include each test's change.
    """
    setup = set_up(data, model)
    found = run(setup, () if lift_tests is None else lift.read(lift_tests, data), None, **sampling)
    warn(*found.warnings[len(data.warnings) :])
    return found


def run(
    setup: Setup,
    tests: tuple[lift.LiftTest, ...],
    rows: int | None,
    /,
    *,
    chains: int = 4,
    draws: int = 1000,
    warmup: int = 1000,
    target_acceptance: float = sampler.TARGET_ACCEPTANCE,
    chain_method: running.Method | None = None,
    mesh: processes.Mesh = None,
    key: keys.Key = 0,
) -> Fit:
    """`fit`, on periods padded to `rows`, with its warnings only in the result."""
    check_count("chains", chains, most=limits.MOST_CHAINS)
    check_count("draws", draws, least=4, most=limits.MOST_DRAWS // chains)
    check_count("warmup", warmup, least=10, most=limits.MOST_DRAWS // chains)
    check_number("target_acceptance", target_acceptance, 0.5, 0.999)
    check_choice("chain_method", chain_method, (None, "threads", "vectorised"))
    processes.place(mesh)
    with jax.enable_x64(False):
        problem, random = assemble(setup, tests, rows=rows), keys.generator(key)
        limits.check_draws(problem, chains * (warmup + draws))
        samples = running.run(problem, random, chains, warmup, draws, target_acceptance, chain_method, mesh)
    found = baseline.unpadded(setup, samples.draws)
    checks = convergence.assess(found, np.asarray(samples.divergent), np.asarray(samples.leapfrog_steps))
    messages = (*setup.data.warnings, *checks.problems, *(message for _, message in pitfalls.find(setup)))
    return Fit(setup.data, setup.model, setup.frame, found, checks, messages, tests)
