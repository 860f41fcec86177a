"""How far to trust a fit."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from jaxmta.mmm import baseline, posterior
from jaxmta.mmm.fitting import Fit
from jaxmta.mmm.prediction import contributions


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """The sampler's convergence, and the fit to the periods that the model explains."""

    converged: bool
    r_hat: float  # the greatest
    ess: float  # the least bulk ESS
    divergences: int
    r_squared: float
    wmape: float  # the sum of absolute errors over the sum of the absolute KPI
    warnings: tuple[str, ...]
    parameters: pl.DataFrame

    def table(self) -> pl.DataFrame:
        """A row for each parameter, on the model's scale: parameter, of, mean, median, low, high, r_hat, ess."""
        return self.parameters

    def __repr__(self) -> str:
        verdict = "Converged" if self.converged else "NOT converged"
        figures = (
            f"{verdict}: R-hat {self.r_hat:.3f}, least ESS {self.ess:.0f}, {self.divergences} divergences. "
            f"In sample: R² {self.r_squared:.3f}, wMAPE {self.wmape:.3f}."
        )
        return "\n".join([figures, *(f"Warning: {message}" for message in self.warnings)])


def diagnose(fit: Fit) -> Diagnosis:
    """Check a fit. A close fit is needed for a right ROAS, but does not show one."""
    kpi, fitted = contributions(fit).drop_nulls("kpi").select("kpi", "fitted").to_numpy().T
    checks = fit.convergence
    rows = [
        pl.DataFrame(
            {"parameter": name, "of": pl.Series(_labels(fit, name, values[0].size), dtype=pl.String)}
            | posterior.summary(values.reshape(len(values), -1))
            | {"r_hat": checks.r_hat[name].ravel(), "ess": checks.ess[name].ravel()}
        )
        for name, values in fit.parameters.items()
    ]
    return Diagnosis(
        converged=fit.converged,
        r_hat=checks.worst_r_hat,
        ess=checks.least_ess,
        divergences=checks.divergences,
        r_squared=float(1 - np.mean(np.square(kpi - fitted)) / kpi.var()),
        wmape=float(np.abs(kpi - fitted).sum() / np.abs(kpi).sum()),
        warnings=fit.warnings,
        parameters=pl.concat(rows),
    )


def _labels(fit: Fit, name: str, size: int) -> list[str] | list[None]:
    """What each entry of a parameter belongs to: a channel, a control, or a numbered column of a basis."""
    if name == "split" or name in fit.shape.select(fit.draws):
        return fit.data.names
    if (columns := baseline.control_terms(fit.data, fit.model).get(name)) is not None:
        return [fit.data.control_labels[column] for column in columns]
    return [None] if size == 1 else [str(number + 1) for number in range(size)]
