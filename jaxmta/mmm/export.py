"""A fit as xarray's tree."""

from typing import Any

import numpy as np

from jaxmta.mmm import returns
from jaxmta.mmm.axes import coordinates
from jaxmta.mmm.fitting import Fit, check_fit


def to_datatree(fit: Fit) -> Any:
    """An `xarray.DataTree` for ArviZ, with the groups posterior, prior, sample_stats and observed_data.

    Draws are on the model's scales, but for each paid channel's `channel_roas`. It needs xarray, as ArviZ does.
    """
    import xarray

    check_fit(fit)
    data, checks = fit.data, fit.convergence
    axes = {name: coordinates(fit, name) for name in fit.draws}
    paid = {"paid_channel": data.paid_names}

    def group(draws: dict[str, np.ndarray], chains: int) -> Any:
        arrays = {name: (axes[name], draws[name]) for name in fit.draws}
        arrays["channel_roas"] = paid, returns.roas_draws(fit, {name: x.astype(float) for name, x in draws.items()})
        return _dataset(xarray, arrays, chains)

    stats = {"diverging": checks.divergent, "n_steps": checks.leapfrog_steps}
    rows = {"date": data.calendar.column(np.arange(len(data))).to_numpy(), "geo": list(data.geos or ["national"])}
    chains = len(checks.divergent)
    return xarray.DataTree.from_dict(
        {
            "posterior": group({name: x.reshape(-1, *x.shape[2:]) for name, x in fit.draws.items()}, chains),
            "prior": group(fit.prior, 1),
            "sample_stats": _dataset(xarray, {name: ({}, x.ravel()) for name, x in stats.items()}, chains),
            "observed_data": xarray.Dataset({"kpi": (list(rows), data.kpi)}, rows),
        }
    )


def _dataset(xarray: Any, arrays: dict[str, tuple[dict[str, list[str]], np.ndarray]], chains: int) -> Any:
    variables = {
        name: (["chain", "draw", *axes], values.reshape(chains, -1, *values.shape[1:]))
        for name, (axes, values) in arrays.items()
    }
    found = xarray.Dataset(variables, {axis: labels for axes, _ in arrays.values() for axis, labels in axes.items()})
    return found.assign_coords({axis: np.arange(found.sizes[axis]) for axis in ("chain", "draw")})
