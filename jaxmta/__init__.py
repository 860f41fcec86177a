"""Attribution, conversion models, media mix modelling and budget allocation in JAX.

Importing this package sets no JAX option and starts no backend; each family loads when it is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from jaxmta.errors import DataError, FitWarning

if TYPE_CHECKING:
    from jaxmta import attribution, budget, combine, delay, esmm, mmm, report, simulate, tables
    from jaxmta.processes import own
    from jaxmta.storage import load, save

__all__ = [
    "DataError",
    "FitWarning",
    "attribution",
    "budget",
    "combine",
    "delay",
    "esmm",
    "load",
    "mmm",
    "own",
    "report",
    "save",
    "simulate",
    "tables",
]
_FUNCTIONS = {"load": "storage", "own": "processes", "save": "storage"}


def __getattr__(name: str) -> Any:
    if name in _FUNCTIONS:
        return getattr(importlib.import_module(f"{__name__}.{_FUNCTIONS[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
