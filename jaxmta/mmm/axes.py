"""The names of the draws' axes."""

from jaxmta.mmm import baseline, holidays
from jaxmta.mmm.fitting import Fit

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


def _channels(fit: Fit) -> dict[str, list[str]]:
    """The channels that each of their parameters has."""
    names, priors = fit.data.names, fit.model.priors
    found = {name: [names[place] for place in users] for name, users in fit.shape.users(len(names)).items()}
    own_roas, own_beta = (priors.get(name, {}) for name in ("roas", "beta"))
    with_roas = {*fit.model.roas, *(own_roas if isinstance(own_roas, dict) else fit.data.paid_names)}
    pooled = [name for name in names if name not in with_roas and isinstance(own_beta, dict) and name not in own_beta]
    return found | {"beta_spread": names, "roas": [name for name in names if name in with_roas], "split": pooled}
