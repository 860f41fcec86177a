"""From data and a model to the arrays that the core takes."""

from collections.abc import Sequence

import jax
import numpy as np
import numpyro.distributions as dist
from numpy.typing import DTypeLike

from jaxmta import padding, tables
from jaxmta.mmm import contrasts, lift, linear, pilot, priors, terms
from jaxmta.mmm.data import Data
from jaxmta.mmm.frame import Setup
from jaxmta.mmm.model import Model
from jaxmta.mmm.parts import unchecked
from jaxmta.mmm.problem import STANDARD, Prior, Problem
from jaxmta.mmm.scaling import set_up


def prepare(
    data: Data, model: Model | None = None, dtype: DTypeLike = np.float32, *, lift_tests: tables.Source = None
) -> Problem:
    """The scaled data and priors, for `log_density`, `sample` and `numpyro_model`.

    Periods, and the columns of the smooth curve, are padded to a round number. The padding has no effect on
    the posterior, and lets next week's data reuse this week's program.
    """
    setup = set_up(data, model)
    return assemble(setup, () if lift_tests is None else lift.read(lift_tests, data), dtype)


def assemble(
    setup: Setup, tests: Sequence[lift.LiftTest] = (), dtype: DTypeLike = np.float32, rows: int | None = None
) -> Problem:
    """`prepare`, padded to any number of rows."""
    rows, geos = rows or padding.bucket(len(setup.frame.periods)), len(setup.data.size)
    kpi = padding.pad(setup.scaled_kpi, rows, fill=np.nan)
    weight = padding.pad(~np.isnan(setup.scaled_kpi) * pilot.certainty(setup), rows) / setup.frame.noise_scale**2
    chooser = priors.Chooser(setup.model)
    of_parts, of_size = priors.of_parts(chooser, setup), priors.of_effect_size(chooser, setup)
    baseline = terms.build(setup, chooser, rows)
    factors = linear.factorise(baseline.integrated, weight * padding.pad(pilot.outlier_weights(setup), rows))
    sampled = [*of_parts, *of_size, *priors.of_geos(chooser, "beta", setup.data.names, geos)]
    sampled += [*_noise_priors(chooser, setup, linear.size(factors)), *baseline.priors]
    chooser.refuse_unused([prior.name for prior in of_parts])

    with_roas, pooled = ([c for p in of_size if p.name == name for c in p.entries or ()] for name in ("roas", "split"))
    past, anchors, experiments = contrasts.arrange(setup, rows, with_roas, tests)
    problem = Problem(
        shape=setup.shape,
        past=past,
        target=np.nan_to_num(kpi - sum(term.basis @ term.loc for term in baseline.integrated)).T,
        weight=weight.T,
        priors=tuple(sorted(sampled, key=lambda prior: prior.geos is not None)),
        terms=tuple(baseline.integrated),
        sampled_bases=baseline.sampled,
        factors=factors,
        anchors=anchors,
        log_spend=_log_spend(setup)[sorted(pooled)],
        experiments=experiments,
        guess=pilot.guess(setup) if geos > 1 else None,
    )
    return jax.tree.map(lambda leaf: np.asarray(leaf, dtype, order="C"), problem)


def _noise_priors(chooser: priors.Chooser, setup: Setup, coefficients: int) -> list[Prior]:
    found = [chooser.scalar("noise", unchecked(dist.HalfNormal, float(np.nanstd(setup.scaled_kpi))))]
    if setup.model.noise == "student_t":
        found.append(chooser.scalar("degrees", unchecked(dist.LogNormal, 2.0, 0.7)))
        found.append(Prior(STANDARD, unchecked(dist.Normal, 0.0, 1.0), tuple(range(coefficients)), geos=1))
    return found


def _log_spend(setup: Setup) -> np.ndarray:
    """Each channel's share of the spend, on the log scale. Organic media counts as a channel of average spend."""
    spend = np.sum(setup.data.spend[setup.frame.periods] * ~np.isnan(setup.scaled_kpi[..., None]), axis=(0, 1))
    spend = np.where(spend > 0, spend, spend[spend > 0].mean() if spend.any() else 1)
    return np.log(spend / spend.sum())
