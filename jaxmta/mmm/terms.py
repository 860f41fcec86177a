"""The baseline and the controls with their priors: integrated out where those are normal, and otherwise sampled."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import numpyro.distributions as dist

from jaxmta import padding
from jaxmta.errors import DataError, refuse_unknown
from jaxmta.mmm import baseline, pilot, priors
from jaxmta.mmm.frame import Setup
from jaxmta.mmm.linear import Term
from jaxmta.mmm.parts import unchecked
from jaxmta.mmm.problem import Prior

FLAT = 1000.0  # a prior scale, in noise standard deviations, that leaves a term to the data
_AMPLITUDES = {"peaks": 0.2, "period": 0.2}  # in the KPI's standard deviation; the others have 1


class Terms(NamedTuple):
    integrated: list[Term]
    sampled: dict[str, np.ndarray]  # their bases
    priors: list[Prior]  # of whatever is sampled


def build(setup: Setup, chooser: priors.Chooser, rows: int) -> Terms:
    """Every term over the fitted periods, padded to `rows`."""
    found, geos = Terms([], {}, []), len(setup.data.size)
    level, spread = float(np.nanmean(setup.scaled_kpi)), float(np.nanstd(setup.scaled_kpi))
    for name, (unpadded, own) in _bases(setup, chooser, spread).items():
        basis, ones = padding.pad(unpadded, rows), np.ones(unpadded.shape[-1])
        by_geo = geos > 1 and name.startswith(("intercept", "control"))
        if name == "trend" and setup.model.trend == "power":
            found.priors.append(chooser.scalar("trend_exponent", unchecked(dist.Uniform, 0.5, 1.5)))
            found.priors.append(Prior(name, unchecked(dist.Normal, 0.0, 3 * spread) if own is None else own, (0,)))
            found.sampled[name] = basis
        elif own is not None and type(own) is dist.Normal and not by_geo:
            found.integrated.append(Term(name, basis, float(own.loc) * ones, float(own.scale) * ones))
        elif own is not None:
            found.priors.append(Prior(name, own, tuple(range(len(ones)))))
            found.priors.extend(priors.of_geos(chooser, name, list(map(str, range(len(ones)))), geos * by_geo))
            found.sampled[name] = basis
        elif name in baseline.LEARNT:
            amplitude = unchecked(dist.HalfNormal, spread * _AMPLITUDES.get(name, 1))
            found.priors.append(chooser.scalar(f"{name}_amplitude", amplitude))
            found.integrated.append(_learnt(name, basis, setup.data.calendar.days))
        else:
            scale = pilot.control_scale(setup, unpadded) if name == "controls" else FLAT
            found.integrated.append(Term(name, basis, level * (name == "intercept") * ones, scale * ones, "noise"))
    return found


def _bases(
    setup: Setup, chooser: priors.Chooser, spread: float
) -> dict[str, tuple[np.ndarray, dist.Distribution | None]]:
    """Each term's basis over the fitted periods, and the user's prior for it."""
    data, model, periods = setup.data, setup.model, setup.frame.periods
    found = {name: (basis, chooser.own(name)) for name, basis in baseline.bases(setup, periods).items()}
    names, given = [control.name for control in data.controls], model.priors.get("controls")
    own = chooser.by_name("controls", names)
    refuse_unknown("signs", model.signs, names)
    for name, sign in model.signs.items():
        if isinstance(given, Mapping) and name in given:
            raise DataError(f"control {name!r} has both a sign and a prior. Keep one.")
        own[name] = unchecked(dist.TruncatedNormal, 0.0, spread, **{"low" if sign == "positive" else "high": 0.0})
    for name, basis in baseline.control_bases(setup, data.control_values[periods]).items():
        common = None if isinstance(given, Mapping) else given
        found[name] = basis, common if name == "controls" else own[name.removeprefix("control ")]
    return found


def _learnt(name: str, basis: np.ndarray, days: float) -> Term:
    """The curve and the period effects are padded to the columns that their padded rows would have."""
    columns = {"curve": baseline.cosines(len(basis), days), "period": len(basis)}.get(name, int(basis.shape[-1]))
    padded = padding.pad(basis, columns, axis=-1)
    return Term(name, padded, np.zeros(columns), baseline.scales(name, columns), f"{name}_amplitude")
