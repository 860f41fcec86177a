"""All five steps on simulated data, with each estimate beside the truth that made the data."""

import time

import numpy as np
import polars as pl

from jaxmta import attribution, budget, delay, esmm, mmm, simulate


def show_attribution():
    world = simulate.journeys(50_000, channels=6)
    journeys = attribution.read_events(
        world.table, user="user", time="time", channel="channel", conversion="converted", value="revenue"
    )
    shares = world.truth.select("channel", truth="share")
    for method in (
        attribution.last_touch,
        attribution.markov,
        attribution.shapley,
        attribution.bagged_logistic,
    ):
        credit = method(journeys)
        shares = shares.join(credit.table().select("channel", pl.col("share").alias(credit.method)), on="channel")
    print("Each channel's share of the credit; the truth is its share of the conversions that ads caused.")
    print(shares.sort("truth", descending=True))


def show_delay():
    log = simulate.clicks(100_000, days=14)
    features = {"categorical": ["campaign", "device"], "numeric": ["price"]}
    clicks = delay.read(log.table, click_time="clicked", conversion_time="bought", as_of=log.as_of, **features)
    rows = log.table.hstack(delay.predict(delay.fit(clicks), log.table))
    rates = rows.with_columns(truth=log.probability, true_delay=log.mean_delay).group_by("device")
    print("Conversion rates, seen so far and in the end, and the mean delay in days.")
    print(
        rates.agg(
            seen=pl.col("bought").is_not_null().mean(),
            estimate=pl.mean("probability"),
            truth=pl.mean("truth"),
            delay=pl.mean("expected_delay_days"),
            true_delay=pl.mean("true_delay"),
        ).sort("device")
    )


def show_esmm():
    log, split = simulate.impressions(200_000), 160_000
    features = {"categorical": log.categorical, "numeric": ["price"], "lists": ["interests"]}
    fit = esmm.fit(esmm.read(log.table[:split], click="click", conversion="conversion", **features))
    new, truth = log.table[split:], log.truth[split:].select(pl.all().name.prefix("true_"))
    rows = pl.concat([new.select("device"), esmm.predict(fit, new), truth], how="horizontal")
    print("On new impressions: the chance of a click (ctr), and of a conversion if clicked (cvr).")
    print(rows.group_by("device").agg(pl.mean("ctr", "true_ctr", "cvr", "true_cvr")).sort("device"))


def show_roas(market):
    data = mmm.read(market.table, date="week", kpi="sales", spend=market.channels, controls=market.controls)
    fit = mmm.fit(data)
    print(mmm.diagnose(fit))
    print("Sales per unit of spend, with a 90% interval.")
    truth = pl.col("channel").replace_strict(market.roas)
    print(mmm.roas(fit).select("channel", "low", "high", roas="mean", truth=truth))
    return fit


def show_budget(market, fit):
    plan = budget.allocate(fit, total=2e6, periods=13)
    table = plan.table()
    true, true_now = (market.incremental(np.tile(table[name] / 13, (13, 1))) for name in ("spend", "current_spend"))
    print(plan.assumptions)
    with pl.Config(float_precision=0):
        print(table.select("channel", "current_spend", "spend", "incremental", truth=true))
    gain = table["incremental"].sum() - table["current_incremental"].sum()
    print(f"Sales gained over the current mix: {gain:,.0f} expected, {true.sum() - true_now.sum():,.0f} in truth.")


def step(title, show, *arguments):
    print(f"\n{title}\n{'=' * len(title)}", flush=True)
    start = time.perf_counter()
    result = show(*arguments)
    print(f"({time.perf_counter() - start:.1f} s)", flush=True)
    return result


def main():
    pl.Config(
        tbl_formatting="ASCII_MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_cell_numeric_alignment="RIGHT",
        thousands_separator=",",
        float_precision=3,
    )
    market = simulate.market()
    step("1. Which channels earned these conversions?", show_attribution)
    step("2. How many of these clicks will still convert?", show_delay)
    step("3. Would this impression convert, if clicked?", show_esmm)
    fit = step("4. What did each channel return?", show_roas, market)
    step("5. Where should the next budget go?", show_budget, market, fit)


if __name__ == "__main__":
    main()
