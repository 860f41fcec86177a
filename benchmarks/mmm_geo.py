"""A geo media mix model: effective draws per second beside Meridian, and growth with the number of geos.

The work is 156 simulated weeks in 10 geos, with 6 channels and 3 controls, and 4 chains of 500 warm-up steps
and 500 draws. The figure is that of `benchmarks.mmm`. Error is the share of the true incremental sales that
the mean ROAS misplaces.

The like model is Meridian's default as far as jaxmta can express it: Michaelis-Menten curves, its priors on
ROAS, retention, half-saturation and the geos' spread, a free effect for each week, and no trend or season. The
priors of the baseline differ, and so does the noise, which jaxmta lets vary by geo.

With --geos, jaxmta's default model is instead fitted at each size, and its main results are timed after it.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import harness, mmm
from jaxmta import simulate

OURS = {
    "jaxmta, like model": ("mmm_geo_jaxmta", None, "like"),
    "jaxmta, default model": ("mmm_geo_jaxmta", None, "default"),
}
RIVAL = {"Meridian": ("mmm_meridian", "meridian")}


def write_work(folder, weeks, geos, seed):
    market = simulate.market(weeks, geos=geos, key=seed)
    market.table.write_csv(folder / "rival.csv")
    (folder / "work.json").write_text(json.dumps({"channels": market.channels, "controls": market.controls}))
    return market


def error(market, roas):
    spend, truth = market.spend[7:].sum(axis=(0, 1)), np.array(list(market.roas.values()))
    return float(spend @ np.abs(roas - truth) / (spend @ truth))


def side_by_side(folder, options):
    weeks, geos, draws, repeats = (20, 2, 50, 1) if options.tiny else (156, 10, 500, options.repeats)
    market = write_work(folder, weeks, geos, options.seed)
    contenders = dict(list(OURS.items())[: 1 if options.tiny else None]) | (RIVAL if options.rivals else {})
    rows = []
    for name, contender in contenders.items():
        found = mmm.run(folder, contender, draws, repeats)
        rows.append({"contender": name, **mmm.columns(found), "error": error(market, found["roas"])})
    for row in rows * options.rivals:
        row["x Meridian"] = row["ESS/s cold"] / rows[-1]["ESS/s cold"]
    harness.show(f"Geo media mix model: {weeks} weeks, {geos} geos, 4 x ({draws} + {draws}) draws", rows)


def by_size(folder, options):
    rows, timings = [], []
    for geos in options.geos:
        market = write_work(folder, 156, geos, options.seed)
        found = mmm.run(folder, ("mmm_geo_jaxmta", None, "results"), 500, 1)
        rows.append({"geos": geos, **mmm.columns(found), "error": error(market, found["roas"])})
        timings.append({"geos": geos} | {name[4:]: seconds for name, seconds in found.items() if name[:4] == "mmm."})
    harness.show("The default model by size, 4 x (500 + 500) draws", rows)
    harness.show("Seconds of each result function's first call", timings)


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the simulated market")
    parser.add_argument("--geos", type=int, nargs="+", help="time jaxmta alone at these sizes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (by_size if options.geos else side_by_side)(Path(scratch), options)


if __name__ == "__main__":
    main()
