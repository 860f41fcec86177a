"""From a path table to credit, with jaxmta. Parquet is first loaded into pandas; any other file is read in the run."""

import sys

from stopwatch import report, timed

source, task = sys.argv[1:]
with timed("import_s"):
    from jaxmta import attribution

    if task not in ("rules", "markov_1"):
        import scipy.sparse  # noqa: F401 (a higher order would otherwise load it)

runs = ["cold_s"]
if source.endswith(".parquet"):
    import pandas as pd

    source, runs = pd.read_parquet(source), ["cold_s", "warm_s"]
columns = {"conversions": "total_conversions", "nulls": "total_null", "value": "total_conversion_value"}
for run in runs:
    with timed(run):
        journeys = attribution.read_paths(source, path="path", **columns)
        if task == "rules":
            credits = [rule(journeys) for rule in (attribution.first_touch, attribution.last_touch, attribution.linear)]
        else:
            credits = [attribution.markov(journeys, order=int(task[-1]))]
        tables = [credit.table() for credit in credits]
report(credit=[table.sort("channel")["conversions"].to_list() for table in tables])
