"""The constants that tie a model to its data: which periods it explains, and the scale of everything."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxmta import tables
from jaxmta.mmm.data import Data
from jaxmta.mmm.model import Model
from jaxmta.mmm.parts import CARRYOVERS, SATURATIONS, Part
from jaxmta.mmm.shapes import Shape
from jaxmta.records import record


@record("mmm.Frame")
class Frame(NamedTuple):
    """The KPI and media are taken per head, so their scales are in proportion to each geo's size."""

    lags: int  # the most that any channel has
    first: int  # the first period with a KPI and a known past
    last: int  # the last with a KPI
    kpi_scale: np.ndarray  # [geo]
    noise_scale: np.ndarray  # [geo]: its noise per head, relative to the usual
    media_scale: np.ndarray  # [geo, channel]
    frequency_scale: np.ndarray  # [channel]
    control_origin: np.ndarray  # [geo, column]
    control_scale: np.ndarray
    holidays: dict[str, np.ndarray]  # each one's periods

    @property
    def periods(self) -> np.ndarray:
        return np.arange(self.first, self.last + 1)


@dataclass(frozen=True, eq=False, repr=False)
class Setup:
    """A model tied to its data: all that a result needs but draws."""

    data: Data
    model: Model
    frame: Frame

    @property
    def parts(self) -> tuple[list[Part], list[Part]]:
        """Each channel's carryover, and each one's saturation."""
        weeks = [(count - 1) * self.data.calendar.days / 7 for count in lags_by_channel(self.data, self.model)]
        carry, level = (self.model.by_channel(option, self.data.names) for option in ("carryover", "saturation"))
        return (
            [own if isinstance(own, Part) else CARRYOVERS[own](lag) for own, lag in zip(carry, weeks, strict=True)],
            [own if isinstance(own, Part) else SATURATIONS[own]() for own in level],
        )

    @functools.cached_property
    def shape(self) -> Shape:
        """The model's parts, for `mmm.response`."""
        carryover, saturation = (_one_or_each([part.curve for part in parts]) for parts in self.parts)
        lags = lags_by_channel(self.data, self.model)
        own_lags = tuple(lags) if len(set(lags)) > 1 else None
        with_frequency = tuple(place for place, channel in enumerate(self.data.channels) if channel.frequency)
        return Shape(carryover, saturation, self.frame.lags, self.data.calendar.days / 7, own_lags, with_frequency)

    @property
    def scaled_kpi(self) -> np.ndarray:
        """[fitted period, geo], with NaN where it is unknown."""
        return self.data.kpi[self.frame.periods] / self.frame.kpi_scale


def lags_by_channel(data: Data, model: Model) -> list[int]:
    """How many periods each channel's media acts in."""
    lengths = (tables.duration(length, "max_lag") for length in model.by_channel("max_lag", data.names))
    return [max(data.calendar.periods_in(length / tables.DAY), 2) for length in lengths]


def _one_or_each(values: list[Any]) -> Any:
    return values[0] if len(set(values)) == 1 else tuple(values)
