"""Budget allocation: seconds to a plan, beside PyMC-Marketing, Meridian and a loop of SLSQP.

The work is a quarter of last year's spend, over 6 channels and 13 weeks, within 30% of the current mix. All
contenders hold the same 4,000 draws of geometric carryover and Hill curves: jaxmta fits them, and the rivals' workers
write them into their own posteriors. Only the allocation is timed. One NumPy model then scores every plan, as its gain
over the current mix. It counts the carryover as jaxmta does; each rival has its own rule for the weeks before and
after the plan, so its plan can score slightly lower.

Meridian is given the 13 future weeks, and is timed twice: its `optimize` with the defaults, which takes 100 draws at
a time and builds result tables; and its bare search, on all the draws at once. The loop of SLSQP starts from the
current mix, with carryover worked out beforehand. jaxmta's time for the plans by draw includes its plan for the mean.

The large plans run on draws scattered around a simulated market's scale, 1,000 for the geos and 4,000 otherwise.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

import jaxmta
from benchmarks import harness
from benchmarks.budget_optimality import fit_of
from benchmarks.workers.hill_market import HillMarket
from jaxmta import mmm, simulate

PERIODS, LEEWAY = 13, 0.3
RIVALS = {
    "PyMC-Marketing": ("budget_pymc", "pymc"),
    "Meridian, defaults": ("budget_meridian", "meridian", "default"),
    "Meridian, one batch, no result tables": ("budget_meridian", "meridian", "quickest"),
}
LOOPS = {f"SLSQP loop, {kind} gradient": ("budget_slsqp", "scipy", kind) for kind in ("analytic", "numeric")}


def write_work(folder, tiny):
    market, draws = simulate.market(), 5 if tiny else 1000
    data = mmm.read(market.table, date="week", kpi="sales", spend=market.channels, controls=market.controls)
    fit = scattered(1, 6, 4 * draws) if tiny else mmm.fit(data, mmm.Model(carryover="geometric", saturation="hill"))
    jaxmta.save(fit, folder / "fit.npz")
    found = {name: fit.parameters[name] for name in ("retention", "slope")}
    found["half"] = fit.parameters["half"] * fit.frame.media_scale[0]
    found["beta"] = fit.parameters["beta"][:, 0] * fit.frame.kpi_scale[0]
    np.savez(folder / "draws.npz", **found)
    np.save(folder / "history.npy", data.spend)
    market.table.drop_nulls("sales").select("week", "sales", *market.channels).write_csv(folder / "rival.csv")
    work = {
        "channels": market.channels,
        "periods": PERIODS,
        "leeway": LEEWAY,
        "current": (PERIODS * data.spend[-52:, 0].mean(axis=0)).tolist(),
        "chosen": np.linspace(0, 4 * draws - 1, min(4 * draws, 1000)).astype(int).tolist(),
    }
    (folder / "work.json").write_text(json.dumps(work))
    for name, (geos, channels, count) in {"geos": (40, 5, draws), "national": (1, 6, 4 * draws)}.items():
        jaxmta.save(scattered(geos, channels, count), folder / f"{name}.npz")


def scattered(geos, channels, count):
    """A fit with a third of its curves S-shaped, and about the spread of a real posterior."""
    market, random = simulate.market(channels=channels, geos=geos), np.random.default_rng(0)
    by_geo = {"geo": "geo", "population": "population"} if geos > 1 else {}
    data = mmm.read(market.table, date="week", kpi="sales", spend=market.channels, **by_geo)
    centres = {
        "retention": np.linspace(0.2, 0.5, channels),
        "slope": np.resize([0.9, 2.2, 1.1], channels),
        "half": np.linspace(0.8, 1.5, channels),
        "beta": random.lognormal(0, 0.3, (geos, channels)),
    }
    return fit_of(data, {name: at * random.lognormal(0, 0.15, (count, *at.shape)) for name, at in centres.items()})


def gains(folder, spend, chosen):
    """Each chosen draw's incremental KPI, from one plan or from its own."""
    with np.load(folder / "draws.npz") as saved:
        draws = {
            name: values[chosen, None] if name in ("half", "beta") else values[chosen] for name, values in saved.items()
        }
    market = HillMarket(np.load(folder / "history.npy"), PERIODS, draws)
    carried = market.carried + (market.reaches.mean(axis=2) * np.atleast_2d(spend)[:, None])[:, :, None]
    return market.earned(carried) - market.nothing


def ours(path, repeats, **options):
    return harness.measure("budget_jaxmta", path, json.dumps(options), repeats=repeats)


def timings(found):
    return {f"{name} s": found.get(name) for name in ("import", "cold", "warm")} | {"peak MB": found["peak_mb"]}


def compare(folder, title, contenders, repeats, per_draw):
    work = json.loads((folder / "work.json").read_text())
    own = ours(folder / "fit.npz", repeats, total=sum(work["current"]), periods=PERIODS, per_draw=per_draw)
    results = {"jaxmta": own} | {
        name: harness.measure(worker, folder, *choice, rival=rival, repeats=repeats)
        for name, (worker, rival, *choice) in contenders.items()
    }
    chosen = work["chosen"] if per_draw else slice(None)
    current, reached, rows = gains(folder, work["current"], chosen), gains(folder, own["spend"], chosen), []
    for name, found in results.items():
        earned = gains(folder, np.array(found["spend"]), chosen)
        ratios = {f"jaxmta is faster, {kind}": found.get(kind, found["cold"]) / own[kind] for kind in ("cold", "warm")}
        quality = {"gain %": 100 * (earned.mean() / current.mean() - 1)}
        if per_draw:
            quality["draws 0.01% better than jaxmta"] = int(np.sum(earned > 1.0001 * reached))
            quality["0.01% worse"] = int(np.sum(earned < 0.9999 * reached))
        rows.append({"contender": name} | timings(found) | ratios | quality)
    harness.show(title, rows)


def large(folder, repeats):
    plans = {
        "40 geos x 5 channels": ("geos", {"periods": 13, "by": "geo"}),
        "40 geos x 5 channels, no leeway": ("geos", {"periods": 13, "by": "geo", "leeway": None}),
        "6 channels x 52 weeks": ("national", {"periods": 52, "by": "period"}),
        "6 channels x 52 weeks, no leeway": ("national", {"periods": 52, "by": "period", "leeway": None}),
    }
    rows = []
    for name, (fit, options) in plans.items():
        total = options["periods"] * jaxmta.load(folder / f"{fit}.npz").data.spend[-52:].sum() / 52
        found = ours(folder / f"{fit}.npz", repeats, total=total, **options)
        rows.append({"plan": name} | timings(found) | {"gain %": 100 * found["gain"], "converged": found["converged"]})
    harness.show("Large plans", rows)


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--folder", type=Path, help="keep the work here, or reuse what is there")
    parser.add_argument("--only", choices=["work", "mean", "draws", "large"], help="run one part")
    options = parser.parse_args()
    repeats, parts = (1, ["draws"]) if options.tiny else (options.repeats, ["mean", "draws", "large"])
    parts = [options.only] if options.only else parts
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        if not (folder / "national.npz").exists():
            write_work(folder, options.tiny)
        if "mean" in parts:
            compare(folder, "One plan for all the draws", RIVALS if options.rivals else {}, repeats, per_draw=False)
        if "draws" in parts:
            compare(folder, "One plan for each draw", LOOPS if options.rivals else {}, repeats, per_draw=True)
        if "large" in parts:
            large(folder, repeats)


if __name__ == "__main__":
    main()
