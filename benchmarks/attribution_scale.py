"""Every attribution method at 10,000 and 10,000,000 simulated journeys, over 10 and 300 channels.

Each size runs in one fresh process, which reads the Parquet log and then calls each method once with its
defaults, so bagging's time includes compiling. With `--resamples`, every method also gives intervals. `peak_mb`
is for the whole process. `gap` is the most that any method's credit misses the observed conversions by.
"""

import itertools

from benchmarks import harness, journey_logs


def main():
    parser = journey_logs.parser(__doc__)
    parser.add_argument("--resamples", type=int, default=0)
    parser.add_argument("--journeys", type=int, nargs="+", default=[10_000, 10_000_000])
    parser.add_argument("--channels", type=int, nargs="+", default=[10, 300])
    options = parser.parse_args()
    sizes = [(500, 4)] if options.tiny else itertools.product(options.journeys, options.channels)
    runs = {}
    with journey_logs.folder(options) as folder:
        for size, channels in sizes:
            log = journey_logs.log_file(folder, size, channels)
            runs[f"{size:,} x {channels}"] = harness.measure("methods_jaxmta", log, options.resamples, repeats=1)
    steps = next(iter(runs.values()))
    rows = [{"step": step} | {size: run[step] for size, run in runs.items()} for step in steps]
    harness.show(f"Seconds, by journeys x channels, with {options.resamples} resamples", rows)


if __name__ == "__main__":
    main()
