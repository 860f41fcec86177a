"""Meridian's budget optimiser on the shared draws. Arguments: the work's folder, and a choice.

"default" is its one call, which also builds result tables; "quickest" is its search alone, with one batch of draws.
"""

import json
import sys
from pathlib import Path

from stopwatch import report, timed

with timed("import"):
    import arviz
    import numpy as np
    import pandas as pd
    from meridian import backend
    from meridian.analysis import optimizer, tensors
    from meridian.data.data_frame_input_data_builder import DataFrameInputDataBuilder
    from meridian.model import model, spec

folder, choice = Path(sys.argv[1]), sys.argv[2]
work, draws = json.loads((folder / "work.json").read_text()), np.load(folder / "draws.npz")
table = pd.read_csv(folder / "rival.csv").rename(columns={"week": "time"})
channels, current, periods = work["channels"], np.array(work["current"]), work["periods"]

builder = DataFrameInputDataBuilder(kpi_type="revenue").with_kpi(table, kpi_col="sales")
data = builder.with_media(table, media_cols=channels, media_spend_cols=channels, media_channels=channels).build()
empty = model.Meridian(data, spec.ModelSpec(max_lag=7))
empty.sample_prior(len(draws["beta"]), seed=0)
posterior = empty.inference_data.prior.copy(deep=True)
media = {
    "alpha_m": draws["retention"],
    "slope_m": draws["slope"],
    "ec_m": draws["half"] / table[channels].replace(0, np.nan).median().to_numpy(),
    "beta_gm": draws["beta"] / table["sales"].std(ddof=0),
}
for name, values in media.items():
    posterior[name].values[...] = values.reshape(posterior[name].shape)
fit = model.Meridian(data, spec.ModelSpec(max_lag=7), arviz.InferenceData(posterior=posterior))
dates = pd.date_range(table["time"].iloc[-1], periods=periods + 1, freq="7D")[1:].strftime("%Y-%m-%d").tolist()
limits = {
    "pct_of_spend": (current / current.sum()).tolist(),
    "spend_constraint_lower": work["leeway"],
    "spend_constraint_upper": work["leeway"],
}


def allocate():
    planner = optimizer.BudgetOptimizer(fit)
    even = backend.to_tensor(np.tile(current / periods, (1, periods, 1)), backend.float_dtype)
    future = tensors.DataTensors(media=even, media_spend=even, revenue_per_kpi=even[..., 0] ** 0, time=dates)
    options = {"new_data": future, "budget": current.sum(), **limits}
    if choice == "default":
        return planner.optimize(**options).optimized_data.spend
    grid = planner.create_optimization_grid(**options, batch_size=len(draws["beta"]))
    return grid.optimize(optimizer.FixedBudgetScenario(current.sum()), **limits).optimized


with timed("cold"):
    found = allocate()
if choice != "default":
    with timed("warm"):
        allocate()
report(spend=found.sel(channel=channels).values)
