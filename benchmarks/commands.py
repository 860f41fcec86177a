"""Every command on a usual input and on ten times that, from CSV files to tables, a saved fit and a report.

Each run is a fresh process, timed with its imports, whose data may take no more than 4 GiB (`ulimit -d`). A first run
has an empty cache folder, so it compiles every program and lists matplotlib's fonts; a second run has what the first
left. Flags are the defaults. It needs Linux.
"""

import shlex
import tempfile
from pathlib import Path

from benchmarks import harness
from jaxmta import simulate

CAP = 4 * 2**30


def repeated(flag, names):
    return " ".join(f"{flag} {name}" for name in names)


def write_events(folder, size):
    (table := simulate.journeys(size, channels=12, key=1).table).write_csv(folder / "events.csv")
    flags = "--user user --time time --channel channel --conversion converted --value revenue"
    return {"attribute": (f"{len(table):,} events", f"attribute {folder}/events.csv {flags}")}


def write_clicks(folder, size):
    (log := simulate.clicks(size, categorical={"campaign": 50, "site": 2000}, key=1)).table.write_csv(
        folder / "clicks.csv"
    )
    flags = f"--as-of {log.as_of.isoformat()} --click-time clicked --conversion-time bought --numeric price"
    flags += " --categorical campaign --categorical site"
    return {"delay": (f"{size:,} clicks", f"delay {folder}/clicks.csv {flags}")}


def write_impressions(folder, size):
    (log := simulate.impressions(size, key=1)).table.write_csv(path := folder / "impressions.csv")
    flags = f"--click click --conversion conversion {repeated('--categorical', log.categorical)}"
    rows = f"{size:,} impressions"
    return {
        "esmm": (rows, f"esmm {path} {flags} --numeric price --list interests"),
        "predict, ESMM": (rows, f"predict {folder}/esmm/fit.npz {path} --keep user -o {folder}/scores.csv"),
    }


def write_market(folder, geos):
    (market := simulate.market(geos=geos, key=1)).table.write_csv(folder / "weeks.csv")
    flags = f"--date week --kpi sales {repeated('--spend', market.channels)} {repeated('--control', market.controls)}"
    flags += " --geo geo --population population" * (geos > 1)
    fit, rows, total = folder / "mmm/fit.npz", f"156 weeks x {geos} geos", 13 * market.spend[-52:].sum() / 52
    return {
        "mmm": (rows, f"mmm {folder}/weeks.csv {flags}"),
        "allocate": (rows, f"allocate {fit} --periods 13 --total {total}" + " --by geo" * (geos > 1)),
        "predict, media mix": (
            rows,
            f"predict {fit} {folder}/allocate/schedule.csv --controls last_year -o {folder}/a.csv",
        ),
        "report": (rows, f"report {fit} -o {folder}/report.html"),
    }


USUAL = {"attribute": (write_events, 100_000), "delay": (write_clicks, 100_000)}
USUAL |= {"esmm": (write_impressions, 200_000), "mmm": (write_market, 1)}


def run(line, folder, cache):
    arguments = shlex.split(line)
    out = [] if "-o" in arguments else ["-o", folder / arguments[0]]
    return harness.measure("command", CAP, cache, *arguments, *out, "--overwrite", repeats=1)


def compare(write, size, scratch):
    """A row for each command that reads these files."""
    small, large = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(2))
    usual, tenfold = write(small, size), write(large, 10 * size)
    for name, (rows, line) in usual.items():
        first, second = (run(line, small, small / name) for _ in range(2))
        big = run(tenfold[name][1], large, large / name)
        yield {
            "Command": name,
            "Usual input": rows,
            "First s": first["seconds"],
            "Second s": second["seconds"],
            "MB": round(first["peak_mb"]),
            "Tenfold, first s": big["seconds"],
            "Tenfold MB": round(big["peak_mb"]),
        }


def main():
    options = harness.parser(__doc__)
    options.add_argument("--only", nargs="+", choices=[*USUAL, "demo"], default=[*USUAL, "demo"])
    options = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        helping = harness.measure("command", CAP, scratch, "--help", repeats=options.repeats)
        rows = [{"Command": "--help", "First s": helping["seconds"], "MB": round(helping["peak_mb"])}]
        for name in () if options.tiny else options.only:
            if name == "demo":
                demo = run("demo", Path(scratch), scratch)
                rows.append({"Command": name, "First s": demo["seconds"], "MB": round(demo["peak_mb"])})
            else:
                rows += compare(*USUAL[name], scratch)
        if options.tiny:
            line = write_events(Path(scratch), 300)["attribute"][1] + " --method linear"
            rows.append({"Command": "attribute", "First s": run(line, Path(scratch), scratch)["seconds"]})
    harness.show("The command line", rows)


if __name__ == "__main__":
    main()
