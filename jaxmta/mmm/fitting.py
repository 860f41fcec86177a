"""Fitting a media mix model."""

from dataclasses import dataclass

import jax
import numpy as np

from jaxmta import keys
from jaxmta.errors import DataError, check_choice, check_count, check_number, warn
from jaxmta.mmm import baseline, convergence, pitfalls, sampler
from jaxmta.mmm import chains as running
from jaxmta.mmm import frame as frames
from jaxmta.mmm.data import Data
from jaxmta.mmm.design import prepare
from jaxmta.mmm.effects import Shape
from jaxmta.mmm.model import Model
from jaxmta.records import record

MOST_DRAWS = 200_000


@record("mmm.Fit")
@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A posterior, with the data and model behind it.

    `draws` is `{parameter: array[chain, draw, ...]}`, on the scales in `frame`. Channel axes follow
    `data.names`.
    """

    data: Data
    model: Model
    frame: frames.Frame
    draws: dict[str, np.ndarray]
    convergence: convergence.Convergence
    warnings: tuple[str, ...]

    @property
    def converged(self) -> bool:
        return not self.convergence.problems

    @property
    def shape(self) -> Shape:
        """The model's parts, for `mmm.response`."""
        return frames.shape(self.data, self.model, self.frame)

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        """The draws of all chains on one axis, in float64."""
        return {name: values.reshape(-1, *values.shape[2:]).astype(float) for name, values in self.draws.items()}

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
    data: Data,
    model: Model | None = None,
    *,
    chains: int = 4,
    draws: int = 1000,
    warmup: int = 1000,
    target_acceptance: float = sampler.TARGET_ACCEPTANCE,
    chain_method: running.Method | None = None,
    key: keys.Key = 0,
) -> Fit:
    """Draw from the posterior by NUTS.

    Args:
        draws: Kept from each chain, after `warmup` steps of tuning.
        target_acceptance: Higher is slower, and diverges less.
        chain_method: "threads" or "vectorised"; by default the first on a CPU, the second on an accelerator.
    """
    if not isinstance(data, Data) or not isinstance(model, Model | None):
        raise DataError("mmm.fit takes what mmm.read returns, and then an mmm.Model or mmm.preset(name).")
    check_count("chains", chains, most=1024)
    check_count("draws", draws, least=4, most=MOST_DRAWS // chains)
    check_count("warmup", warmup, least=10, most=MOST_DRAWS // chains)
    check_number("target_acceptance", target_acceptance, 0.5, 0.999)
    check_choice("chain_method", chain_method, (None, "threads", "vectorised"))
    model = model or Model()
    frame = frames.measure(data, model)
    with jax.enable_x64(False):
        problem, random = prepare(data, model), keys.generator(key)
        samples = running.run(problem, random, chains, warmup, draws, target_acceptance, chain_method)
    widths = {name: basis.shape[-1] for name, basis in baseline.bases(data, model, frame, frame.periods).items()}
    found = {name: values[..., : widths.get(name)] for name, values in samples.draws.items()}
    checks = convergence.assess(found, samples.divergent, samples.leapfrog_steps)  # type: ignore[arg-type]
    messages = (*checks.problems, *pitfalls.find(data, frame))
    for message in messages:
        warn(message)
    return Fit(data, model, frame, found, checks, (*data.warnings, *messages))  # type: ignore[arg-type]
