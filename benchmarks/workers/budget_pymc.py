"""PyMC-Marketing's budget optimiser on the shared draws. Argument: the work's folder."""

import json
import sys
from pathlib import Path

from stopwatch import report, timed

with timed("import"):
    import numpy as np
    import pandas as pd
    import pymc_marketing.mmm.budget_optimizer  # noqa: F401
    import xarray as xr
    from pymc_marketing.mmm import MMM, GeometricAdstock, HillSaturation

folder = Path(sys.argv[1])
work, draws = json.loads((folder / "work.json").read_text()), np.load(folder / "draws.npz")
table = pd.read_csv(folder / "rival.csv", parse_dates=["week"])
channels, current, leeway = work["channels"], np.array(work["current"]), work["leeway"]

model = MMM(
    date_column="week",
    target_column="sales",
    channel_columns=channels,
    adstock=GeometricAdstock(l_max=8),
    saturation=HillSaturation(),
)
model.build_model(table.drop(columns="sales"), table["sales"])
media = {
    "adstock_alpha": draws["retention"],
    "saturation_slope": draws["slope"],
    "saturation_kappa": draws["half"] / table[channels].max().to_numpy(),
    "saturation_beta": draws["beta"] / table["sales"].max(),
}
posterior = xr.Dataset(
    {name: (("chain", "draw", "channel"), values.reshape(4, -1, len(channels))) for name, values in media.items()},
    {"chain": np.arange(4), "draw": np.arange(len(draws["beta"]) // 4), "channel": channels},
)
model.idata = xr.DataTree.from_dict({"posterior": posterior})
dates = pd.date_range(table["week"].iloc[-1], periods=work["periods"] + 1, freq="7D")[1:]
every = xr.DataArray(np.ones(len(channels), bool), {"channel": channels})
bounds = dict(zip(channels, np.outer(current, [1 - leeway, 1 + leeway]).tolist(), strict=True))

with timed("cold"):
    optimiser = model.budget_optimizer(dates[0], dates[-1], budgets_to_optimize=every)
    # Its budgets are by period.
    limits = {name: np.divide(pair, len(dates)).tolist() for name, pair in bounds.items()}
    result = optimiser.allocate_budget(current.sum() / len(dates), limits)
with timed("warm"):
    optimiser.allocate_budget(current.sum() / len(dates), limits)
report(spend=result.budgets.sel(channel=channels).values * len(dates))
