"""jaxmta's geo model. Arguments: the work's folder, "like", "default" or "results", and the draws a chain."""

import json
import sys
from pathlib import Path

from stopwatch import report, timed

with timed("import"):
    import blackjax  # noqa: F401
    import numpy as np
    import numpyro.distributions as dist

    from jaxmta import mmm

folder, choice, draws = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
work = json.loads((folder / "work.json").read_text())
RESULTS = ["roas", "marginal_roas", "cost_per_unit", "response_curves", "contributions", "contribution_totals"]
RESULTS += ["half_lives", "predict", "diagnose"]


def like_meridian():
    priors = {
        "roas": dist.LogNormal(0.2, 0.9),
        "retention": dist.Uniform(0.0, 1.0),
        "half": dist.TruncatedNormal(0.8, 0.8, low=0.1, high=10.0),
        "beta_spread": dist.HalfNormal(1.0),
        "period_amplitude": dist.HalfNormal(5.0),
    }
    return mmm.Model(saturation="michaelis_menten", trend=None, harmonics=0, priors=priors)


def fit():
    columns = {"spend": work["channels"], "controls": work["controls"], "geo": "geo", "population": "population"}
    data = mmm.read(folder / "rival.csv", date="week", kpi="sales", **columns)
    return mmm.fit(data, like_meridian() if choice == "like" else mmm.Model(), warmup=draws, draws=draws)


with timed("cold"):
    result = fit()
if choice == "results":
    for name in RESULTS:
        with timed(f"mmm.{name}"):
            getattr(mmm, name)(result)
else:
    with timed("warm"):
        fit()
np.savez(folder / "draws.npz", **result.draws)
report(divergences=result.convergence.divergences, roas=mmm.roas(result)["mean"].to_list())
