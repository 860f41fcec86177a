"""How near default nowcasts come to the truth when delays are not exponential, and how often intervals hold it.

Each simulated log has 30 days of clicks in 10 campaigns, which differ in how often they convert (about 10%), in
the share of conversions that come within the hour (about 45%), and in how long the rest take (about 6 days).
The spike is a beta distribution, which jaxmta does not offer. Where days differ, each day's odds are off by about
a quarter. The truth is the number of conversions that the clicks bring in the end, or within the platform's window
where the scenario has one.

An error is the nowcast over the truth, less 1: its mean and its worst over the logs, for all clicks, for those of
the last 7 days, and for those of the last day. Coverage is the share of 90% intervals that hold the truth: by day,
by campaign, and by both. It leaves out groups with under 5 conversions still expected, whose intervals of whole
numbers nearly always hold. Naive is the conversions seen so far, and the exponential is the paper's model,
without days' levels.

`--violations` takes the path of the New York building violations that come with the convoys package (columns
issue_date, disposition_date, boro and type). That log is cut at the end of every third year from 1999 to 2014,
and nowcasts by year of issue look ahead one year, three, and to the log's end. The error there is the sum over
years of the absolute miss, as a share of all that was resolved in that time, so that Naive scores 100%.
"""

import numpy as np
import polars as pl

from benchmarks import harness
from jaxmta import delay, simulate

SCENARIOS = {
    "spike, Weibull tail": {"spike": 0.45, "tail": "weibull"},
    "spike, log-normal tail": {"spike": 0.45, "tail": "lognormal"},
    "spike, exponential tail": {"spike": 0.45},
    "spike, Weibull tail, days differ": {"spike": 0.45, "tail": "weibull", "day_spread": 0.25},
    "spike, log-normal tail, 14-day window, dates only": {"spike": 0.45, "tail": "lognormal", "window": 14},
}
MODELS = {"default": None, "exponential": "exponential"}
FEW = 5  # conversions still to come
FIRST_KEY = 1000  # the defaults were chosen on keys below this


def simulated(size, key, window=None, **shape):
    """The clicks as they are read, and each one's date, campaign and outcome in the end."""
    log = simulate.clicks(size, days=30, mean_delay=6, categorical={"campaign": 10}, numeric=(), key=key, **shape)
    table, converts = log.table, log.converts
    if window:
        bought = table["clicked"] + pl.Series(log.delay * 86_400e6).cast(pl.Int64).cast(pl.Duration("us"))
        converts = converts & ((bought.dt.date() - table["clicked"].dt.date()).dt.total_days() <= window).to_numpy()
        table = table.cast({"clicked": pl.Date, "bought": pl.Date})
    roles = {"click_time": "clicked", "conversion_time": "bought", "categorical": "campaign"}
    clicks = delay.read(table, as_of="2024-01-30", window=window and f"{window}d", **roles)
    return clicks, table.select("campaign", date=pl.col("clicked").dt.date(), truth=converts)


def score(model, clicks, outcomes):
    """One log's errors, and its intervals' hits."""
    fit = delay.fit(clicks, distribution=MODELS[model])

    def against_truth(*keys):
        period = "day" if "date" in keys else None
        table = delay.nowcast(fit, clicks, by=set(keys) - {"date"}, period=period, day_levels=model == "default")
        table = table.join(outcomes.group_by(keys).agg(pl.sum("truth")), on=keys, maintain_order="left")
        return table.with_columns(hit=pl.col("truth").is_between("low", "high"))

    def hits(table):
        return table.filter(pl.col("expected") - pl.col("observed") >= FEW)["hit"].cast(int).to_list()

    days, both = against_truth("date"), against_truth("date", "campaign")
    spans = {"all": days, "last week": days[-7:], "last day": days[-1:]}
    return {
        **{name: span["expected"].sum() / span["truth"].sum() - 1 for name, span in spans.items()},
        **{f"naive {name}": span["observed"].sum() / span["truth"].sum() - 1 for name, span in spans.items()},
        "by day": hits(days),
        "by campaign": hits(against_truth("campaign")),
        "by both": hits(both),
    }


def summary(scores, prefix=""):
    errors = {name: scores[prefix + name] for name in ("all", "last week", "last day")}
    row = {name: f"{error.mean():+.1%} ({error[error.abs().arg_max()]:+.1%})" for name, error in errors.items()}
    hits = {name: scores[name].explode().drop_nulls() for name in ("by day", "by campaign", "by both")}
    return row | {
        name: f"{hit.mean():.1%} of {len(hit)}" if len(hit) and not prefix else "" for name, hit in hits.items()
    }


def study(size, logs, scenarios, models, first_key=FIRST_KEY):
    rows = []
    for number, name in enumerate(scenarios):
        scores = {model: [] for model in models}
        for key in first_key + logs * number + np.arange(logs):
            clicks, outcomes = simulated(size, int(key), **SCENARIOS[name])
            for model in models:
                scores[model].append(score(model, clicks, outcomes))
        rows += [{"delays": name, "model": model, **summary(pl.DataFrame(scores[model]))} for model in models]
        rows.append({"delays": name, "model": "naive", **summary(pl.DataFrame(scores[models[0]]), "naive ")})
    harness.show(f"Nowcasts of {logs} logs of {size:,} clicks: mean (worst) error, and coverage", rows)


def violations(path, years):
    roles = {"click_time": "issue_date", "conversion_time": "disposition_date", "categorical": ["boro", "type"]}
    clicks, cuts = delay.read(path, as_of="2018-01-01", **roles), [f"{year}-12-31" for year in years]
    rows = []
    for horizon in ("365d", "1095d", None):
        for model, distribution in MODELS.items():
            settings = {"distribution": distribution, "day_levels": model == "default"}
            table = delay.backtest(clicks, cuts, horizon=horizon, period="month", **settings)
            by_year = table.group_by("cut", pl.col("date").dt.year()).agg(
                miss=(pl.col("expected") - pl.col("actual")).sum().abs(),
                followed=(pl.col("actual") - pl.col("observed")).sum(),
            )
            error = pl.sum("miss") / pl.sum("followed")
            errors = [*by_year.group_by("cut").agg(error).sort("cut").rows(), ("all", by_year.select(error).item())]
            rows.append({"horizon": horizon or "to 2018", "model": model, **{cut: f"{e:.1%}" for cut, e in errors}})
    harness.show("Building violations resolved after each cut: the error, where Naive's is 100%", rows)


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--violations", help="the path of the building violations; runs only that study")
    options = parser.parse_args()
    if options.violations:
        violations(options.violations, [2014] if options.tiny else range(1999, 2015, 3))
    elif options.tiny:
        study(4000, 1, list(SCENARIOS)[:1], ["default"])
    else:
        for size, logs in [(15_000, 8), (200_000, 4)]:
            study(size, logs, SCENARIOS, list(MODELS))


if __name__ == "__main__":
    main()
