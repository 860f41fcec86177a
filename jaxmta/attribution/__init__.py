"""Which channels earned these conversions? Rules, Markov chains, Shapley values, and Shao & Li's two models.

Read journeys with `read_events`, `read_paths` or `read_users`, pass them to a method or to `compare`, and call
`table()` on the result. JAX loads only for bagged regression and its core, `fit_bags`, so the rest starts at once.
`NO_TOUCH` is the name that tables give, in place of a channel, to conversions that followed no touch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from jaxmta.attribution._bagged_logistic import BaggedCredit, bagged_logistic
from jaxmta.attribution._compare import Comparison, compare
from jaxmta.attribution._markov import MarkovCredit, markov
from jaxmta.attribution._probabilistic import ProbabilisticCredit, probabilistic
from jaxmta.attribution._shapley import shapley
from jaxmta.attribution._stability import Stability, stability
from jaxmta.attribution.applying import by_journey, by_touch, predict
from jaxmta.attribution.credit import Credit
from jaxmta.attribution.editing import group_channels, group_rare, merge_repeats, skip_channels
from jaxmta.attribution.effects import removal_effects
from jaxmta.attribution.events import read_events
from jaxmta.attribution.journeys import NO_TOUCH, Journeys
from jaxmta.attribution.orders import markov_orders
from jaxmta.attribution.path_tables import read_paths
from jaxmta.attribution.rules import first_touch, last_touch, linear, position_based, time_decay
from jaxmta.attribution.summaries import assists, path_lengths, time_to_convert, top_paths
from jaxmta.attribution.user_tables import read_users

if TYPE_CHECKING:
    from jaxmta.attribution.bags import Anchor, BagFits, fit_bags

__all__ = [
    "NO_TOUCH",
    "Anchor",
    "BagFits",
    "BaggedCredit",
    "Comparison",
    "Credit",
    "Journeys",
    "MarkovCredit",
    "ProbabilisticCredit",
    "Stability",
    "assists",
    "bagged_logistic",
    "by_journey",
    "by_touch",
    "compare",
    "first_touch",
    "fit_bags",
    "group_channels",
    "group_rare",
    "last_touch",
    "linear",
    "markov",
    "markov_orders",
    "merge_repeats",
    "path_lengths",
    "position_based",
    "predict",
    "probabilistic",
    "read_events",
    "read_paths",
    "read_users",
    "removal_effects",
    "shapley",
    "skip_channels",
    "stability",
    "time_decay",
    "time_to_convert",
    "top_paths",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(importlib.import_module(f"{__name__}.bags"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
