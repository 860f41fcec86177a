"""PyMC-Marketing on the shared posterior. Arguments: the work's folder, the sampler, and the draws a chain."""

import json
import sys
from pathlib import Path

from stopwatch import report, timed

folder, sampler, draws = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
with timed("import"):
    import numpy as np
    import pandas as pd

    if sampler == "numpyro":
        import numpyro

        numpyro.set_host_device_count(4)
    import nutpie  # noqa: F401
    from pymc_extras.prior import Prior
    from pymc_marketing.mmm import MMM, GeometricAdstock, HillSaturation

work = json.loads((folder / "work.json").read_text())
table = pd.read_csv(folder / "rival.csv", parse_dates=["week"])
columns = [name for name in table if name not in ("week", "sales", *work["channels"])]
priors = {name: Prior(family, **numbers) for name, (family, numbers) in work["priors"].items()}
options = {"nuts_sampler": "numpyro"}
if sampler != "numpyro":
    options = {"nuts_sampler": "nutpie", "nuts_sampler_kwargs": {"adaptation": sampler}}


def fit(seed):
    linear = work["priors"]["linear"][1]
    model = MMM(
        date_column="week",
        target_column="sales",
        channel_columns=work["channels"],
        control_columns=columns,
        adstock=GeometricAdstock(l_max=8, priors={"alpha": priors["retention"]}),
        saturation=HillSaturation(priors={"kappa": priors["half"], "slope": priors["slope"], "beta": priors["beta"]}),
        model_config={
            "intercept": priors["linear"],
            "gamma_control": Prior("Normal", **linear, dims="control"),
            "likelihood": Prior("Normal", sigma=priors["noise"]),
        },
    )
    sizes = {"chains": 4, "cores": 2, "tune": draws, "draws": draws}
    return model.fit(
        table.drop(columns="sales"), table["sales"], random_seed=seed, progressbar=False, **sizes, **options
    )


with timed("cold"):
    result = fit(0)
with timed("warm"):
    fit(0)
names = {
    "retention": "adstock_alpha",
    "half": "saturation_kappa",
    "slope": "saturation_slope",
    "beta": "saturation_beta",
}
names |= {"noise": "y_sigma", "intercept": "intercept_contribution", "linear": "gamma_control"}
posterior = result.posterior.sel(channel=work["channels"])
np.savez(folder / "draws.npz", **{name: posterior[theirs].values for name, theirs in names.items()})
report(divergences=int(result.sample_stats["diverging"].sum()))
