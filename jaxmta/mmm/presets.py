"""Published media mix models, with their priors."""

from typing import Literal

import numpyro.distributions as dist

from jaxmta.errors import check_choice
from jaxmta.mmm.model import Model


def preset(name: Literal["paper", "adstock", "hill_adstock", "carryover"]) -> Model:
    """The model of Jin et al. (2017), or one of LightweightMMM's three, with the published priors."""
    check_choice("preset", name, ("paper", "adstock", "hill_adstock", "carryover"))
    if name == "paper":
        return Model(
            carryover="delayed",
            saturation="hill",
            max_lag="13w",
            trend=None,
            harmonics=0,
            weekday=False,
            media_scale="max",
            kpi_scale="mean",
            priors={
                "retention": dist.Beta(3.0, 3.0),
                "half": dist.Beta(2.0, 2.0),
                "slope": dist.Gamma(3.0, 1.0),
                "beta": dist.HalfNormal(1.0),
            },
        )
    media = {
        "adstock": {"retention": dist.Beta(2.0, 1.0), "exponent": dist.Beta(9.0, 1.0)},
        "hill_adstock": {
            "retention": dist.Beta(2.0, 1.0),
            "half": dist.Gamma(1.0, 1.0),
            "slope": dist.Gamma(1.0, 1.0),
        },
        "carryover": {
            "retention": dist.Beta(1.0, 1.0),
            "peak": dist.HalfNormal(2.0),
            "exponent": dist.Beta(9.0, 1.0),
        },
    }
    baseline = {
        "intercept": dist.HalfNormal(2.0),
        "trend": dist.Normal(0.0, 1.0),
        "season": dist.Normal(0.0, 1.0),
        "weekday": dist.Normal(0.0, 0.5),
        "controls": dist.Normal(0.0, 1.0),
        "noise": dist.Gamma(1.0, 1.0),
    }
    return Model(
        carryover="delayed" if name == "carryover" else "geometric",
        saturation="hill" if name == "hill_adstock" else "power",
        max_lag="13w",
        trend="power",
        harmonics=2,
        media_scale="mean",
        kpi_scale="mean",
        priors=media[name] | baseline | {"beta": dist.HalfNormal(0.15)},
    )
