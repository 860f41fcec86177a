"""From a Parquet log to Markov credit with intervals, with jaxmta. Further arguments name further runs."""

import sys

from stopwatch import report, timed

with timed("import_s"):
    import scipy.sparse  # noqa: F401 (resampling would otherwise load it)

    from jaxmta import attribution

columns = {"user": "user", "time": "time", "channel": "channel", "conversion": "converted", "value": "revenue"}
for run in ["cold_s", *sys.argv[2:]]:
    with timed(run):
        table = attribution.markov(attribution.read_events(sys.argv[1], **columns), resamples=200).table()
report(credit=table.sort("channel")["conversions"].to_list())
