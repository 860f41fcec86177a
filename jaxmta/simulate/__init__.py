"""Seeded simulators, one a family. Each returns a table as a user would have it, and the truth behind it."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxmta.simulate._clicks import clicks
    from jaxmta.simulate._delayed_impressions import delayed_impressions
    from jaxmta.simulate._impressions import impressions
    from jaxmta.simulate._journeys import journeys
    from jaxmta.simulate._late_market import late_market
    from jaxmta.simulate._market import market
    from jaxmta.simulate._varied_market import varied_market

__all__ = ["clicks", "delayed_impressions", "impressions", "journeys", "late_market", "market", "varied_market"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(importlib.import_module(f"{__name__}._{name}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
