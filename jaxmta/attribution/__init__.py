"""Which channels earned these conversions? Rules, Markov chains, Shapley values, and Shao & Li's two models.

Read journeys with `read_events` or `read_paths`, pass them to a method, and call `table()` on its result.
JAX loads only for bagged regression and its core, `fit_bags`, so that the other methods start at once.
"""

import importlib
from typing import TYPE_CHECKING, Any

from jaxmta.attribution._bagged_logistic import BaggedCredit, bagged_logistic
from jaxmta.attribution._markov import MarkovCredit, markov
from jaxmta.attribution._probabilistic import ProbabilisticCredit, probabilistic
from jaxmta.attribution._shapley import shapley
from jaxmta.attribution._stability import Stability, stability
from jaxmta.attribution.chain import removal_effects
from jaxmta.attribution.credit import Credit, predict
from jaxmta.attribution.events import read_events
from jaxmta.attribution.journeys import Journeys
from jaxmta.attribution.path_tables import read_paths
from jaxmta.attribution.rules import first_touch, last_touch, linear, position_based, time_decay

if TYPE_CHECKING:
    from jaxmta.attribution.bags import Anchor, BagFits, fit_bags

__all__ = [
    "Anchor",
    "BagFits",
    "BaggedCredit",
    "Credit",
    "Journeys",
    "MarkovCredit",
    "ProbabilisticCredit",
    "Stability",
    "bagged_logistic",
    "first_touch",
    "fit_bags",
    "last_touch",
    "linear",
    "markov",
    "position_based",
    "predict",
    "probabilistic",
    "read_events",
    "read_paths",
    "removal_effects",
    "shapley",
    "stability",
    "time_decay",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(importlib.import_module(f"{__name__}.bags"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
