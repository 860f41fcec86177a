"""A national media mix model: effective draws per second, beside PyMC-Marketing and Meridian.

The work is 156 simulated weeks with 6 channels and 3 controls, and 4 chains of 1,000 warm-up steps and 1,000
draws. The figure is the least bulk ESS over all parameters, computed here by one function for every
contender, over the seconds of the call that fits.

jaxmta and PyMC-Marketing sample one shared posterior: geometric carryover over 8 weeks, Hill curves, a linear
trend and 6 harmonics, under `PRIORS`. PyMC-Marketing takes spend before the first row to be 0, so jaxmta gets
7 leading rows of zeros. The last column checks that the posteriors agree: the largest gap between two means
of a media parameter, in posterior standard deviations. Meridian cannot express these priors and keeps its
own; it gets the same trend and harmonics as controls.
"""

import json
import tempfile
from pathlib import Path

import jax
import numpy as np
import polars as pl
from blackjax.diagnostics import ess_bulk, rhat

from benchmarks import harness
from jaxmta import simulate

HARMONICS = 6
PRIORS = {
    "retention": ("Beta", {"alpha": 1.0, "beta": 3.0}),
    "half": ("LogNormal", {"mu": -1.0, "sigma": 0.6}),
    "slope": ("LogNormal", {"mu": 0.15, "sigma": 0.3}),
    "beta": ("HalfNormal", {"sigma": 0.3}),
    "noise": ("HalfNormal", {"sigma": 2.0}),
    "linear": ("Normal", {"mu": 0.0, "sigma": 2.0}),
}
RIVALS = {
    "PyMC-Marketing, nutpie low-rank": ("mmm_pymc", "pymc", "low_rank"),
    "PyMC-Marketing, nutpie diagonal": ("mmm_pymc", "pymc", "diag"),
    "PyMC-Marketing, NumPyro": ("mmm_pymc", "pymc", "numpyro"),
    "Meridian, its own priors": ("mmm_meridian", "meridian"),
}
OURS = {
    "jaxmta, shared posterior": ("mmm_jaxmta", None, "shared"),
    "jaxmta, default model": ("mmm_jaxmta", None, "default"),
}


def write_work(folder, weeks, seed):
    market = simulate.market(weeks, key=seed)
    lead = [pl.when(pl.col("sales").is_null()).then(0.0).otherwise(name).alias(name) for name in market.channels]
    market.table.with_columns(lead).write_csv(folder / "ours.csv")
    table = market.table.drop_nulls("sales")
    angle = 2 * np.pi * table["week"].to_physical().to_numpy() / 365.25
    waves = {f"{f.__name__}_{j}": f(j * angle) for j in range(1, HARMONICS + 1) for f in (np.sin, np.cos)}
    standard = [(pl.col(name) - pl.col(name).mean()) / pl.col(name).std(ddof=0) for name in market.controls]
    table.with_columns(standard, trend=(np.arange(weeks) + 0.5) / weeks - 0.5, **waves).write_csv(folder / "rival.csv")
    work = {
        "channels": market.channels,
        "controls": market.controls,
        "harmonics": HARMONICS,
        "priors": PRIORS,
    }
    (folder / "work.json").write_text(json.dumps(work))


def run(folder, contender, draws, repeats):
    """A worker's figures, with the least ESS and the greatest R-hat of the draws that it saved."""
    worker, rival, *choice = contender
    figures = harness.measure(worker, folder, *choice, draws, rival=rival, repeats=repeats)
    with np.load(folder / "draws.npz") as saved:
        found = {name: values.reshape(4, draws, -1) for name, values in saved.items()}
    every = np.concatenate(list(found.values()), axis=-1)
    figures |= {"ess": float(jax.jit(ess_bulk)(every).min()), "r_hat": float(jax.jit(rhat)(every).max())}
    if worker == "mmm_pymc" or choice == ["shared"]:
        figures["media"] = np.concatenate([found[name] for name in PRIORS if name != "linear"], axis=-1)
    return figures


def columns(found):
    return {
        "import s": found["import"],
        "cold s": found["cold"],
        "warm s": found.get("warm"),
        "peak MB": found["peak_mb"],
        "least ESS": found["ess"],
        "R-hat": found["r_hat"],
        "divergences": round(found["divergences"]),
        "ESS/s cold": found["ess"] / found["cold"],
    }


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the simulated market")
    parser.add_argument("--only", default="", help="run only the rivals whose names hold this text")
    options = parser.parse_args()
    weeks, draws, repeats = (30, 100, 1) if options.tiny else (156, 1000, options.repeats)
    rivals = {name: rival for name, rival in RIVALS.items() if options.rivals and options.only in name}
    contenders = dict(list(OURS.items())[: 1 if options.tiny else None]) | rivals
    with tempfile.TemporaryDirectory() as scratch:
        write_work(Path(scratch), weeks, options.seed)
        results = {name: run(Path(scratch), one, draws, repeats) for name, one in contenders.items()}
    speeds = {name: found["ess"] / found["cold"] for name, found in results.items()}
    best = max((speeds[name] for name in rivals), default=None)
    best_alike = max((speeds[name] for name in rivals if "media" in results[name]), default=None)
    ours = results["jaxmta, shared posterior"]["media"]
    rows = [
        {
            "contender": name,
            **columns(found),
            "x best on shared posterior": best_alike and speeds[name] / best_alike,
            "x best of all": best and speeds[name] / best,
            "gap in means": _gap(ours, found["media"]) if "media" in found else None,
        }
        for name, found in results.items()
    ]
    harness.show(f"National media mix model: {weeks} weeks, 4 x ({draws} + {draws}) draws", rows)


def _gap(ours, theirs):
    return float(np.max(np.abs(ours.mean(axis=(0, 1)) - theirs.mean(axis=(0, 1))) / ours.std(axis=(0, 1))))


if __name__ == "__main__":
    main()
