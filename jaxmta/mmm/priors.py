"""The default priors, and the user's own in their place."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np
import numpyro.distributions as dist

from jaxmta.errors import DataError, refuse_unknown
from jaxmta.mmm.baseline import LEARNT
from jaxmta.mmm.frame import Setup
from jaxmta.mmm.model import Model
from jaxmta.mmm.parts import FREQUENCY, unchecked
from jaxmta.mmm.problem import STANDARD, Prior

_POSITIVE = {"noise", "degrees", "half", "slope", "sharpness", "exponent", "amplitude", "spread"}
_POSITIVE |= {"delay_scale", "delay_shape"}
_OPTIONAL = {"weekday", "controls", "beta_spread", "period_amplitude", "peaks_amplitude", *FREQUENCY}  # by the data
_RESERVED = {"intercept", "trend", "weekday", "controls", STANDARD, *LEARNT}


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
        refuse_unknown(f"the prior of {name!r}", chosen, names)
        return {key: _in_range(name, distribution) for key, distribution in chosen.items()}

    def by_channel(self, name: str, defaults: Mapping[str, dist.Distribution], channels: Sequence[str]) -> list[Prior]:
        """The priors of a parameter that the channels in `defaults` have."""
        return _grouped(name, {**defaults, **self.by_name(name, list(defaults))}, channels)

    def refuse_unused(self, part_parameters: Sequence[str]) -> None:
        for name in part_parameters:
            if self.asked.count(name) > 1 or name in _RESERVED:
                raise DataError(f"the model has another parameter named {name!r}. Rename the one in your part.")
        if unused := [name for name in self.given if name not in self.asked and name not in _OPTIONAL]:
            raise DataError(f"this model has no parameter {unused[0]!r}. Give priors for any of {self.asked}.")


def of_parts(chooser: Chooser, setup: Setup) -> list[Prior]:
    """Priors on the parameters of carryover, saturation and frequency."""
    data, found = setup.data, []
    kinds = [[part.priors for part in parts] for parts in setup.parts]
    kinds.append([FREQUENCY if channel.frequency else {} for channel in data.channels])
    for each in kinds:
        for name in dict.fromkeys(name for priors in each for name in priors):
            defaults = {channel: own[name] for channel, own in zip(data.names, each, strict=True) if name in own}
            found += chooser.by_channel(name, defaults, data.names)
    return found


def of_effect_size(chooser: Chooser, setup: Setup) -> list[Prior]:
    """The user's priors on ROAS or on beta. The other channels split a share of the KPI."""
    names, paid = setup.data.names, setup.data.paid_names
    refuse_unknown("roas", setup.model.roas, paid)
    ranges = {name: _between(*ends) for name, ends in setup.model.roas.items()}
    roas, beta = chooser.by_name("roas", paid), chooser.by_name("beta", names)
    if not isinstance(chooser.given.get("beta"), Mapping):
        beta = {name: prior for name, prior in beta.items() if name not in ranges | roas}
    if twice := [name for name in names if sum(name in given for given in (ranges, roas, beta)) > 1]:
        raise DataError(f"channel {twice[0]!r} has two priors on its effect. Keep one: a roas range, 'roas' or 'beta'.")
    found = [*_grouped("roas", ranges | roas, names), *_grouped("beta", beta, names)]
    if pooled := [name for name in names if name not in ranges | roas | beta]:
        found.append(chooser.scalar("share", unchecked(dist.Beta, 1.0, 3.0)))
        found += chooser.by_channel("split", dict.fromkeys(pooled, unchecked(dist.Normal, 0.0, 0.9)), names)
    return found


def of_geos(chooser: Chooser, name: str, labels: Sequence[str], geos: int) -> list[Prior]:
    """Partial pooling: each geo has exp(spread x deviation) times a parameter's common value."""
    if geos < 2:
        return []
    spread = chooser.by_channel(f"{name}_spread", dict.fromkeys(labels, unchecked(dist.LogNormal, -1.3, 0.7)), labels)
    return [*spread, Prior(f"{name}_deviation", unchecked(dist.Normal, 0.0, 1.0), tuple(range(len(labels))), geos)]


def _between(low: float, high: float) -> dist.Distribution:
    """The log-normal distribution whose 90% interval this is."""
    return unchecked(dist.LogNormal, np.log(low * high) / 2, np.log(high / low) / 2 / NormalDist().inv_cdf(0.95))


def _grouped(name: str, chosen: Mapping[str, dist.Distribution], channels: Sequence[str]) -> list[Prior]:
    """One `Prior` for each distinct distribution."""
    groups: dict[int, tuple[dist.Distribution, list[int]]] = {}
    for place, channel in enumerate(channels):
        if channel in chosen:
            groups.setdefault(id(chosen[channel]), (chosen[channel], []))[1].append(place)
    return [Prior(name, prior, tuple(places)) for prior, places in groups.values()]


def _in_range(name: str, prior: dist.Distribution) -> dist.Distribution:
    positive = name in _POSITIVE or name.rpartition("_")[2] in _POSITIVE
    low, high = (0, 1) if name in ("retention", "share") else (0 if positive else -np.inf, np.inf)
    if getattr(prior.support, "lower_bound", -np.inf) < low or getattr(prior.support, "upper_bound", np.inf) > high:
        raise DataError(f"the prior of {name!r} reaches outside {low} to {high}. Truncate it, or use another.")
    return prior
