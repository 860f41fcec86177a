"""Files and frames to typed columns. This is the only place where jaxmta parses anything."""

from jaxmta.tables.arguments import Duration, duration, moment, names
from jaxmta.tables.formulas import guarded
from jaxmta.tables.sources import Files, Options, Pieces, Source, read
from jaxmta.tables.table import Table
from jaxmta.tables.times import DAY, Times

__all__ = [
    "DAY",
    "Duration",
    "Files",
    "Options",
    "Pieces",
    "Source",
    "Table",
    "Times",
    "duration",
    "guarded",
    "moment",
    "names",
    "read",
]
