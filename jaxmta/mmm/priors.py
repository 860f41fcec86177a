"""The default priors, and the user's own in their place."""

from collections.abc import Mapping, Sequence

import numpy as np
import numpyro.distributions as dist

from jaxmta.errors import DataError
from jaxmta.mmm.density import Prior
from jaxmta.mmm.model import Model, unchecked

_POSITIVE = ("noise", "curve_amplitude", "season_amplitude", "half", "slope", "exponent", "trend_exponent")
_RANGES = dict.fromkeys(_POSITIVE, (0, np.inf)) | dict.fromkeys(("retention", "share"), (0, 1))


class Chooser:
    """Hands out each parameter's prior, and notices any of the user's that nothing asked for."""

    def __init__(self, model: Model) -> None:
        self.given = model.priors
        self.asked: list[str] = []

    def own(self, name: str) -> dist.Distribution | None:
        """The user's one prior for a parameter, if there is one."""
        self.asked.append(name)
        prior = self.given.get(name)
        if isinstance(prior, Mapping):
            raise DataError(f"the prior of {name!r} cannot differ by name. Give one distribution.")
        return prior

    def scalar(self, name: str, default: dist.Distribution) -> Prior:
        prior = self.own(name)
        return Prior(name, default if prior is None else _in_range(name, prior))

    def by_name(self, name: str, names: Sequence[str]) -> dict[str, dist.Distribution]:
        """The user's priors for a parameter that has a value for each of these channels or controls."""
        self.asked.append(name)
        prior = self.given.get(name, {})
        chosen = dict(prior) if isinstance(prior, Mapping) else dict.fromkeys(names, prior)
        if unknown := [key for key in chosen if key not in names]:
            raise DataError(f"the prior of {name!r} names {unknown[0]!r}. Use one of {list(names)}.")
        return chosen

    def by_channel(self, name: str, default: dist.Distribution | None, channels: Sequence[str]) -> list[Prior]:
        """One `Prior` for each distinct distribution among the channels."""
        chosen = {channel: _in_range(name, prior) for channel, prior in self.by_name(name, channels).items()}
        groups: dict[int, tuple[dist.Distribution, list[int]]] = {}
        for place, channel in enumerate(channels):
            if (prior := chosen.get(channel, default)) is None:
                raise DataError(f"the prior of {name!r} leaves out {channel!r}. Give one for every channel.")
            groups.setdefault(id(prior), (prior, []))[1].append(place)
        return [Prior(name, prior, tuple(places)) for prior, places in groups.values()]

    def refuse_unused(self) -> None:
        if unused := [name for name in self.given if name not in self.asked and name not in _DATA_DEPENDENT]:
            raise DataError(f"this model has no parameter {unused[0]!r}. Give priors for any of {self.asked}.")


_DATA_DEPENDENT = ("weekday", "controls")  # a model may serve data that has neither


def effect_size(chooser: Chooser, channels: Sequence[str]) -> list[Prior]:
    """Priors on the share of the KPI that all media cause and on its split; or on beta, if the user has one."""
    if "beta" in chooser.given:
        return chooser.by_channel("beta", None, channels)
    share = chooser.scalar("share", unchecked(dist.Beta, 1.0, 3.0))
    return [share, *chooser.by_channel("split", unchecked(dist.Normal, 0.0, 0.9), channels)]


def control_scale(kpi: np.ndarray, controls: np.ndarray, others: np.ndarray) -> float:
    """The prior scale of the controls' effects, in noise standard deviations, that a linear model favours.

    A scale tied to the noise must match the data: too narrow and the controls' effects count as noise, too
    wide and each control makes the noise look smaller. `others` are regressors to set aside first.
    """
    both = np.column_stack([kpi, controls])
    fitted, _, rank, _ = np.linalg.lstsq(others, both)
    left = both - others @ fitted
    if len(kpi) - rank < 5:
        return 1.0
    directions, strengths, _ = np.linalg.svd(left[:, 1:], full_matrices=False)
    scales = np.geomspace(0.25, 256, 41)
    variance = 1 + np.square(scales[:, None] * strengths)
    squares = left[:, 0] @ left[:, 0] - (1 - 1 / variance) @ np.square(directions.T @ left[:, 0])
    deviance = (len(kpi) - rank) * np.log(squares.clip(1e-12)) + np.log(variance).sum(axis=1)
    return float(scales[deviance.argmin()])


def _in_range(name: str, prior: dist.Distribution) -> dist.Distribution:
    low, high = _RANGES.get(name, (-np.inf, np.inf))
    if getattr(prior.support, "lower_bound", -np.inf) < low or getattr(prior.support, "upper_bound", np.inf) > high:
        raise DataError(f"the prior of {name!r} reaches outside {low} to {high}. Truncate it, or use another.")
    return prior
