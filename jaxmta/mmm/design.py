"""From data and a model to the arrays that the core takes."""

import dataclasses
from collections.abc import Mapping

import jax
import numpy as np
import numpyro.distributions as dist
from numpy.typing import DTypeLike

from jaxmta import padding
from jaxmta.errors import DataError
from jaxmta.mmm import baseline, priors
from jaxmta.mmm import frame as frames
from jaxmta.mmm.data import Data
from jaxmta.mmm.density import Prior, Problem
from jaxmta.mmm.effects import by_lag
from jaxmta.mmm.frame import Frame
from jaxmta.mmm.linear import Term, factorise
from jaxmta.mmm.model import Model, unchecked

_FLAT = 1000.0  # a prior scale, in noise standard deviations, that leaves a term to the data
_RESERVED = {"intercept", "trend", "curve", "season", "weekday", "controls"}


def prepare(data: Data, model: Model | None = None, dtype: DTypeLike = np.float32) -> Problem:
    """The scaled data and priors, for `log_density`, `sample` and `numpyro_model`.

    Periods, and the columns of the smooth curve, are padded to a round number. The padding has no effect on
    the posterior, and lets next week's data reuse this week's program.
    """
    model = model or Model()
    frame = frames.measure(data, model)
    rows = padding.bucket(len(frame.periods))
    kpi = padding.pad(data.kpi[frame.periods] / frame.kpi_scale, rows, fill=np.nan)
    weight = (~np.isnan(kpi)).astype(float)
    media = padding.pad(data.media[frame.first - frame.lags + 1 : frame.last + 1], rows + frame.lags - 1)

    chooser, spread = priors.Chooser(model), float(np.nanstd(kpi))
    defaults = [item for part in frames.parts(data, model, frame) for item in part.priors.items()]
    sampled = [prior for name, default in defaults for prior in chooser.by_channel(name, default, data.names)]
    sampled += [*priors.effect_size(chooser, data.names), chooser.scalar("noise", unchecked(dist.HalfNormal, spread))]
    terms, sampled_bases, baseline_priors = _baseline(data, model, frame, chooser, kpi)
    _refuse_clashes(chooser, [name for name, _ in defaults])

    problem = Problem(
        shape=frames.shape(data, model, frame),
        past=by_lag(media / frame.media_scale, frame.lags),
        target=np.nan_to_num(kpi - sum(term.basis @ term.loc for term in terms)),
        priors=(*sampled, *baseline_priors),
        terms=tuple(terms),
        sampled_bases=sampled_bases,
        factors=factorise(terms, weight),
        total=np.nansum(np.abs(kpi)),
        log_spend=_log_spend(data, frame),
    )
    return jax.tree.map(lambda leaf: np.asarray(leaf, dtype), problem)


def _baseline(
    data: Data, model: Model, frame: Frame, chooser: priors.Chooser, kpi: np.ndarray
) -> tuple[list[Term], dict[str, np.ndarray], list[Prior]]:
    """The terms that can be integrated out, the bases of those that cannot, and the priors of what is sampled."""
    terms, sampled_bases, sampled, spread = [], {}, [], float(np.nanstd(kpi))
    for name, (basis, own) in _bases(data, model, frame, chooser).items():
        basis, ones = padding.pad(basis, len(kpi)), np.ones(basis.shape[-1])
        if name == "trend" and model.trend == "power":
            sampled.append(chooser.scalar("trend_exponent", unchecked(dist.Uniform, 0.5, 1.5)))
            sampled.append(Prior(name, unchecked(dist.Normal, 0.0, 3 * spread) if own is None else own, (0,)))
            sampled_bases[name] = basis
        elif own is not None and type(own) is dist.Normal:
            terms.append(Term(name, basis, float(own.loc) * ones, float(own.scale) * ones))
        elif own is not None:
            sampled.append(Prior(name, own, tuple(range(len(ones)))))
            sampled_bases[name] = basis
        elif name in ("curve", "season"):
            sampled.append(chooser.scalar(f"{name}_amplitude", unchecked(dist.HalfNormal, spread)))
            terms.append(_learnt_term(name, basis, data.calendar.days))
        else:
            loc = np.nanmean(kpi) if name == "intercept" else 0.0
            scale = _control_scale(data, model, frame, basis) if name == "controls" else _FLAT
            terms.append(Term(name, basis, loc * ones, scale * ones, "noise"))
    return terms, sampled_bases, sampled


def _bases(
    data: Data, model: Model, frame: Frame, chooser: priors.Chooser
) -> dict[str, tuple[np.ndarray, dist.Distribution | None]]:
    """Each term's basis over the fitted periods, and the user's prior for it."""
    found = {
        name: (basis, chooser.own(name)) for name, basis in baseline.bases(data, model, frame, frame.periods).items()
    }
    own = chooser.by_name("controls", [control.name for control in data.controls])
    common = None if isinstance(model.priors.get("controls"), Mapping) else model.priors.get("controls")
    for name, basis in baseline.control_bases(data, model, frame, data.control_values[frame.periods]).items():
        found[name] = basis, common if name == "controls" else own[name.removeprefix("control ")]
    return found


def _learnt_term(name: str, basis: np.ndarray, days: float) -> Term:
    """The curve is padded to the columns that its padded rows would have."""
    columns = baseline.cosines(len(basis), days) if name == "curve" else basis.shape[-1]
    scale = 1 / baseline.order(name, columns)
    return Term(name, padding.pad(basis, columns, axis=-1), np.zeros(columns), scale, f"{name}_amplitude")


def _control_scale(data: Data, model: Model, frame: Frame, controls: np.ndarray) -> float:
    """Ask a linear model with the raw media and the slowest baseline terms."""
    rough = baseline.bases(data, dataclasses.replace(model, trend="linear", harmonics=2), frame, frame.periods)
    kpi = data.kpi[frame.periods] / frame.kpi_scale
    columns = [np.broadcast_to(basis, (*kpi.shape, basis.shape[-1])) for basis in rough.values()]
    others = np.concatenate([*columns, data.media[frame.periods] / frame.media_scale], axis=-1)
    known = ~np.isnan(kpi)
    return priors.control_scale(kpi[known], controls[: len(kpi)][known], others[known])


def _log_spend(data: Data, frame: Frame) -> np.ndarray:
    """Each channel's share of the spend, on the log scale. Organic media counts as a channel of average spend."""
    spend = np.where(np.isnan(data.kpi[frame.periods, :, None]), 0, data.spend[frame.periods]).sum(axis=(0, 1))
    spend = np.where(spend > 0, spend, spend[spend > 0].mean() if spend.any() else 1)
    return np.log(spend / spend.sum())


def _refuse_clashes(chooser: priors.Chooser, part_parameters: list[str]) -> None:
    for name in part_parameters:
        if chooser.asked.count(name) > 1 or name in _RESERVED:
            raise DataError(f"the model has another parameter named {name!r}. Rename the one in your part.")
    chooser.refuse_unused()
