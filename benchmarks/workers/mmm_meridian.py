"""Meridian, with its default priors. Arguments: the work's folder, and the draws a chain."""

import json
import sys
from pathlib import Path

from stopwatch import report, timed

with timed("import"):
    import numpy as np
    import pandas as pd
    from meridian.data.data_frame_input_data_builder import DataFrameInputDataBuilder
    from meridian.model import model, spec

folder, draws = Path(sys.argv[1]), int(sys.argv[2])
work = json.loads((folder / "work.json").read_text())
table = pd.read_csv(folder / "rival.csv").rename(columns={"week": "time"})
channels = work["channels"]
columns = [name for name in table if name not in ("time", "geo", "population", "sales", *channels)]
known = table.dropna(subset="sales")
costs = [f"{name}_spend" for name in channels]
table[costs] = known[channels]  # weeks of history have media, and neither a KPI nor spend

with timed("cold"):
    builder = DataFrameInputDataBuilder(kpi_type="revenue").with_kpi(known, kpi_col="sales")
    builder = builder.with_controls(known, control_cols=columns)
    if "geo" in table:
        builder = builder.with_population(known)
    builder = builder.with_media(table, media_cols=channels, media_spend_cols=costs, media_channels=channels)
    fit = model.Meridian(builder.build(), spec.ModelSpec(max_lag=7))
    fit.sample_posterior(n_chains=4, n_adapt=draws, n_burnin=0, n_keep=draws, seed=0)
posterior = fit.inference_data.posterior.sel(media_channel=channels)
names = ["alpha_m", "ec_m", "roi_m", "sigma", "knot_values"]
names += ["eta_m", "beta_gm", "gamma_gc"] if "geo" in table else ["gamma_c"]
np.savez(folder / "draws.npz", **{name: posterior[name].values for name in names})
report(divergences=int(fit.inference_data.sample_stats["diverging"].sum()), roas=posterior["roi_m"].values.mean((0, 1)))
