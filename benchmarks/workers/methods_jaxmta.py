"""Every attribution method on one Parquet log."""

import sys

from stopwatch import report, timed

with timed("import"):
    import jaxmta.attribution.bag_blocks  # noqa: F401 (loads JAX and SciPy, which the methods otherwise would)
    from jaxmta import attribution
    from jaxmta.attribution._compare import METHODS

columns = {"user": "user", "time": "time", "channel": "channel", "conversion": "converted", "value": "revenue"}
with timed("read_events"):
    journeys = attribution.read_events(sys.argv[1], **columns)
gaps = []
for name, method in METHODS.items():
    with timed(name):
        credit = method(journeys, resamples=int(sys.argv[2]))
    gaps.append(abs(credit.table()["conversions"].sum() - journeys.summary["conversions"]))
with timed("by_touch"):
    attribution.by_touch(credit, journeys)
report(gap=max(gaps))
