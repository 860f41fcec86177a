"""From an event log in Parquet to Markov credit with 200 resamples, at 5 and at 50 million events.

The log is simulated, over 30 channels, in order of time, with whole numbers for users. The rival, at the smaller
size, is a vectorised pandas script that cuts the same journeys, joins each into a string and counts them, and
hands that table to ChannelAttribution on both cores. It fits once and gives no interval. `gap` is the largest
relative difference between its credit and ours, which `benchmarks.path_table` shows to be exact.

As a floor, polars only reads each file and sorts it by user and time.
"""

import numpy as np
import polars as pl

from benchmarks import harness, journey_logs


def main():
    parser = journey_logs.parser(__doc__)
    parser.add_argument("--journeys", type=int, nargs="+", default=[1_000_000, 10_000_000], help="5.2 events each")
    options = parser.parse_args()
    sizes, channels, repeats = ([500], 4, 1) if options.tiny else (options.journeys, 30, options.repeats)
    rows = []
    with journey_logs.folder(options) as folder:
        for size in sizes:
            log = journey_logs.log_file(folder, size, channels)
            events = {"events": f"{pl.scan_parquet(log).select(pl.len()).collect().item():,}"}
            small = size <= 1_000_000
            ours = harness.measure("events_jaxmta", log, *(["warm_s"] * small), repeats=repeats)
            credit, others = np.array(ours.pop("credit")), {}
            others["polars' sort"] = harness.measure("events_sort", log, repeats=repeats)
            if options.rivals and small:
                theirs = harness.measure("events_pandas", log, rival="channelattribution", repeats=repeats)
                theirs["gap"] = float(np.abs(theirs.pop("credit") / credit - 1).max())
                others["pandas and ChannelAttribution"] = theirs
            rows.append(events | {"contender": "jaxmta"} | ours)
            for name, run in others.items():
                rows.append(events | {"contender": name} | run | {"times_ours": run["cold_s"] / ours["cold_s"]})
    harness.show(f"Markov credit from an event log, {channels} channels", rows)


if __name__ == "__main__":
    main()
