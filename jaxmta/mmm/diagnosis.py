"""How far to trust a fit."""

import itertools
from dataclasses import dataclass

import numpy as np
import polars as pl

from jaxmta.mmm import checks, decomposition, pitfalls, posterior
from jaxmta.mmm.axes import coordinates
from jaxmta.mmm.fitting import Fit, check_fit


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """The sampler's convergence, the fit to the rows that the model explains, and what the checks found."""

    converged: bool
    r_hat: float  # the greatest
    ess: float  # the least bulk ESS
    divergences: int
    r_squared: float
    wmape: float  # the sum of absolute errors over the sum of the absolute KPI
    findings: pl.DataFrame  # check and message; empty if every check passed
    prior_weights: pl.DataFrame  # channel and prior_weight: the share of the prior's doubt of its ROAS that is left
    lift_tests: pl.DataFrame  # each measured lift beside the fit's
    parameters: pl.DataFrame

    @property
    def verdict(self) -> str:
        """One sentence."""
        failed = self.findings["check"].unique(maintain_order=True).to_list()
        if not self.converged:
            return "Do not use this fit: it has NOT converged."
        if failed:
            return f"Use this fit with care: it converged, but there are doubts ({', '.join(failed)})."
        return "This fit converged and passed every check, though only an experiment can show that it is right."

    def table(self) -> pl.DataFrame:
        """A row for each parameter, on the model's scale: parameter, of, mean, median, low, high, r_hat, ess."""
        return self.parameters

    def __repr__(self) -> str:
        figures = (
            f"R-hat {self.r_hat:.3f}, least ESS {self.ess:.0f}, {self.divergences} divergences. "
            f"In sample: R² {self.r_squared:.3f}, wMAPE {self.wmape:.3f}."
        )
        return "\n".join(
            [self.verdict, figures, *(f"- {text[0].upper()}{text[1:]}" for text in self.findings["message"])]
        )


def diagnose(fit: Fit) -> Diagnosis:
    """Check a fit. A close fit is needed for a right ROAS, but does not show one."""
    check_fit(fit)
    periods, sampler = range(fit.frame.first, fit.frame.last + 1), fit.convergence
    parts, kpi = decomposition.parts(fit, periods), fit.data.kpi[periods]
    fitted, media = (sum((parts[name] for name in names), np.zeros(1)) for names in (parts, fit.data.names))
    errors, weights, tests = kpi - fitted, checks.prior_weights(fit), checks.lift_table(fit)
    findings = [
        *(("convergence", message) for message in sampler.problems),
        *(("inputs", message) for message in fit.data.warnings),
        *pitfalls.find(fit),
        *checks.of_media(fit),
        *checks.of_errors(fit, errors),
        *checks.of_outliers(fit, errors, media),
        *checks.of_baseline(fit, fitted - media),
        *checks.of_lift_tests(tests),
        *checks.of_priors(weights),
    ]
    return Diagnosis(
        converged=fit.converged,
        r_hat=sampler.worst_r_hat,
        ess=sampler.least_ess,
        divergences=sampler.divergences,
        r_squared=float(1 - np.nanmean(errors**2) / np.nanvar(kpi)),
        wmape=float(np.nansum(np.abs(errors)) / np.nansum(np.abs(kpi))),
        findings=pl.DataFrame(findings, {"check": pl.String, "message": pl.String}, orient="row"),
        prior_weights=weights,
        lift_tests=tests,
        parameters=pl.concat([_summary(fit, name, values) for name, values in fit.parameters.items()]),
    )


def _summary(fit: Fit, name: str, values: np.ndarray) -> pl.DataFrame:
    axes = [labels for labels in coordinates(fit, name).values() if labels not in (["national"], ["1"])]
    labels = pl.Series([": ".join(place) or None for place in itertools.product(*axes)], dtype=pl.String)
    return pl.DataFrame(
        {"parameter": name, "of": labels}
        | posterior.summary(values.reshape(len(values), -1))
        | {"r_hat": fit.convergence.r_hat[name].ravel(), "ess": fit.convergence.ess[name].ravel()}
    )
