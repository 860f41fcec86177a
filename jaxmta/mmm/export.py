"""The names of the draws' axes, and a fit as xarray's tree."""

from typing import Any

import numpy as np

from jaxmta.mmm import baseline, holidays, returns
from jaxmta.mmm.fitting import Fit, check_fit

_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def coordinates(fit: Fit, parameter: str) -> dict[str, list[str]]:
    """The name and the labels of each axis of `fit.draws[parameter]`, after chain and draw."""
    data, (*geos, size) = fit.data, fit.draws[parameter].shape[2:] or (0,)
    if not size:
        return {}
    found = {"geo": list(data.geos or ["national"])} if geos else {}
    if (channels := _channels(fit).get(parameter)) is not None:
        return found | {"channel" if channels == data.names else f"{parameter}_channel": channels}
    labels = {
        name: [data.control_labels[column] for column in columns]
        for name, columns in baseline.control_terms(fit).items()
    }
    labels |= {"weekday": _WEEKDAYS, "holidays": holidays.labels(fit.frame.holidays)}
    labels["period"] = data.calendar.column(fit.frame.periods).cast(str).to_list()
    return found | {f"{parameter}_term": labels.get(parameter) or [str(number + 1) for number in range(size)]}


def to_datatree(fit: Fit) -> Any:
    """An `xarray.DataTree` for ArviZ, with the groups posterior, prior, sample_stats and observed_data.

    Draws are on the model's scales, but for each paid channel's `channel_roas`. It needs xarray, as ArviZ does.
    """
    import xarray

    check_fit(fit)
    data, checks = fit.data, fit.convergence
    axes = {name: coordinates(fit, name) for name in fit.draws}
    paid = {"paid_channel": data.names[: data.paid]}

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


def _channels(fit: Fit) -> dict[str, list[str]]:
    """The channels that each of their parameters has."""
    names, priors = fit.data.names, fit.model.priors
    found = {name: [names[place] for place in users] for name, users in fit.shape.users(len(names)).items()}
    own_roas, own_beta = (priors.get(name, {}) for name in ("roas", "beta"))
    with_roas = {*fit.model.roas, *(own_roas if isinstance(own_roas, dict) else names[: fit.data.paid])}
    pooled = [name for name in names if name not in with_roas and isinstance(own_beta, dict) and name not in own_beta]
    return found | {"beta_spread": names, "roas": [name for name in names if name in with_roas], "split": pooled}


def _dataset(xarray: Any, arrays: dict[str, tuple[dict[str, list[str]], np.ndarray]], chains: int) -> Any:
    variables = {
        name: (["chain", "draw", *axes], values.reshape(chains, -1, *values.shape[1:]))
        for name, (axes, values) in arrays.items()
    }
    found = xarray.Dataset(variables, {axis: labels for axes, _ in arrays.values() for axis, labels in axes.items()})
    return found.assign_coords({axis: np.arange(found.sizes[axis]) for axis in ("chain", "draw")})
