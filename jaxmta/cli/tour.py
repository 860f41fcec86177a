"""The demo's five steps, with each estimate beside the truth that made the data."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from jaxmta import delay, esmm, simulate
from jaxmta.cli.printing import show

if TYPE_CHECKING:
    from jaxmta.cli.demo import Runner

_PERIODS = 13


def take(runner: "Runner") -> None:
    market = simulate.market()
    _attribution(runner)
    _delay(runner)
    _esmm(runner)
    _roas(runner, market)
    _budget(runner, market)


def _attribution(runner: "Runner") -> None:
    world = simulate.journeys(50_000, channels=6)
    flags = "--user user --time time --channel channel --conversion converted --value revenue"
    shares = runner.run("attribute", runner.file("events.csv", world.table), flags)["shares.csv"]
    shares = shares.select("channel", "last_touch", "markov", "shapley", "bagged_logistic")
    table = world.truth.select("channel", truth="share").join(shares, on="channel").sort("truth", descending=True)
    show("Each channel's share of the credit; the truth is its share of the conversions that ads caused.", table)


def _delay(runner: "Runner") -> None:
    log = simulate.clicks(100_000, days=14)
    flags = f"--as-of {log.as_of.isoformat()} --click-time clicked --conversion-time bought"
    flags += _each("--categorical", ["campaign", "device"]) + " --numeric price"
    fit = runner.run("delay", runner.file("clicks.csv", log.table), flags)["fit.npz"]
    rows = log.table.hstack(delay.predict(fit, log.table)).with_columns(truth=log.probability, days=log.mean_delay)
    rates = rows.group_by("device").agg(
        seen=pl.col("bought").is_not_null().mean(),
        estimate=pl.mean("probability"),
        truth=pl.mean("truth"),
        delay=pl.mean("expected_delay_days"),
        true_delay=pl.mean("days"),
    )
    show("Conversion rates, seen so far and in the end, and the mean delay in days.", rates.sort("device"))


def _esmm(runner: "Runner") -> None:
    log, split = simulate.impressions(200_000), 160_000
    table = log.table
    flags = f"--click click --conversion conversion{_each('--categorical', log.categorical)} --numeric price"
    fit = runner.run("esmm", runner.file("impressions.csv", table[:split]), f"{flags} --list interests")["fit.npz"]
    predicted = esmm.predict(fit, runner.file("new_impressions.csv", table[split:]))
    rows = predicted.hstack(log.truth[split:].select(pl.all().name.prefix("true_"))).hstack([table[split:]["device"]])
    rates = rows.group_by("device").agg(pl.mean("ctr", "true_ctr", "cvr", "true_cvr")).sort("device")
    show("On new impressions: the chance of a click (ctr), and of a conversion if clicked (cvr).", rates)


def _roas(runner: "Runner", market: Any) -> None:
    flags = "--date week --kpi sales" + _each("--spend", market.channels) + _each("--control", market.controls)
    roas = runner.run("mmm", runner.file("weeks.csv", market.table), flags)["roas.csv"]
    table = roas.select("channel", "low", "high", roas="mean", truth=pl.col("channel").replace_strict(market.roas))
    show("Sales per unit of spend, with a 90% interval.", table)


def _budget(runner: "Runner", market: Any) -> None:
    table = runner.run("allocate", runner.folder / "mmm" / "fit.npz", f"--total 2e6 --periods {_PERIODS}")["plan.csv"]
    evenly = (np.tile(table[name] / _PERIODS, (_PERIODS, 1)) for name in ("spend", "current_spend"))
    true, true_now = map(market.incremental, evenly)
    gain = table["incremental"].sum() - table["current_incremental"].sum()
    show(
        table.select("channel", "current_spend", "spend", "incremental", truth=true),
        f"Sales gained over the current mix: {gain:,.0f} expected, {true.sum() - true_now.sum():,.0f} in truth.",
    )


def _each(flag: str, names: Iterable[str]) -> str:
    return "".join(f" {flag} {name}" for name in names)
