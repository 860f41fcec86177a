"""PyMC-Marketing with its default priors, a trend and 6 harmonics. Arguments: the markets' files."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from pymc_marketing.mmm import MMM, GeometricAdstock, LogisticSaturation
from stopwatch import report

for path in map(Path, sys.argv[1:]):
    table = pd.read_csv(path, parse_dates=["week"])
    controls = [name for name in table if name.startswith("control")]
    channels = [name for name in table if name not in ("week", "sales", *controls)]
    table["trend"] = np.linspace(-0.5, 0.5, len(table))
    model = MMM(
        date_column="week",
        target_column="sales",
        channel_columns=channels,
        control_columns=[*controls, "trend"],
        adstock=GeometricAdstock(l_max=8),
        saturation=LogisticSaturation(),
        yearly_seasonality=6,
    )
    sampler = {"nuts_sampler": "nutpie", "nuts_sampler_kwargs": {"adaptation": "low_rank"}, "target_accept": 0.9}
    sizes = {"chains": 4, "cores": 2, "tune": 500, "draws": 500}
    fit = model.fit(table.drop(columns="sales"), table["sales"], random_seed=0, progressbar=False, **sizes, **sampler)
    parts = fit.posterior["channel_contribution"].sel(channel=channels).isel(date=slice(7, None)).sum("date")
    np.save(path.with_suffix(".pymc.npy"), parts.transpose("chain", "draw", "channel") * table["sales"].abs().max())
report()
