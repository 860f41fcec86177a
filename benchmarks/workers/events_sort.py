"""Reading a Parquet log and sorting it, with polars, and no more."""

import sys

from stopwatch import report, timed

with timed("import_s"):
    import polars as pl

with timed("cold_s"):
    pl.read_parquet(sys.argv[1]).sort("user", "time")
report()
