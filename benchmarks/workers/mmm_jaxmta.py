"""jaxmta's media mix model. Arguments: the work's folder, "shared" or "default", and the draws a chain."""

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


def shared_model():
    priors = {name: getattr(dist, family)(*numbers.values()) for name, (family, numbers) in work["priors"].items()}
    priors |= dict.fromkeys(["intercept", "trend", "season", "controls"], priors.pop("linear"))
    return mmm.Model(
        saturation="hill",
        trend="linear",
        harmonics=work["harmonics"],
        media_scale="max",
        kpi_scale="max",
        priors=priors,
    )


def fit():
    data = mmm.read(folder / "ours.csv", date="week", kpi="sales", spend=work["channels"], controls=work["controls"])
    return mmm.fit(data, shared_model() if choice == "shared" else mmm.Model(), warmup=draws, draws=draws)


with timed("cold"):
    result = fit()
with timed("warm"):
    fit()
np.savez(folder / "draws.npz", **result.draws)
report(divergences=result.convergence.divergences)
