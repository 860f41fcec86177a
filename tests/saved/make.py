"""Makes a small saved result of each kind that has none yet, from simulated data, with the answers that it gives.

Run `python -m tests.saved.make` under the oldest JAX that the project takes. It never replaces a file: the point of
each is that an earlier version wrote it.
"""

import functools
import json
import warnings
from pathlib import Path

import numpyro.distributions as dist
import polars as pl

import jaxmta
from jaxmta import attribution, budget, combine, delay, esmm, mmm, simulate

FOLDER = Path(__file__).parent
ROWS = {"campaign": ["campaign_0", "new"], "device": ["0", "1"], "price": [20.0, 90.0], "interests": ["1|2", None]}
PATHS = {"path": ["Search > Social", "Display"]}
FEATURES = {"categorical": "device", "numeric": "price", "lists": "interests"}
SMALL = {"network": esmm.Network(embedding_size=1, hidden=(4,)), "epochs": 2}
FEW = {"chains": 2, "warmup": 150, "draws": 10}
DISTRIBUTIONS = ("exponential", "weibull", "mixture", "piecewise", "staged")


@functools.cache
def journeys(size):
    log = simulate.journeys(size, channels=3, touches=2).table
    log = log.with_columns(pl.col("time").dt.offset_by("-80w"), pl.col("revenue") * 100, campaign=pl.col("user") % 2)
    columns = {"user": "user", "time": "time", "channel": "channel", "conversion": "converted", "value": "revenue"}
    return attribution.read_events(log, **columns, touch_columns="campaign")


def delay_fit(distribution):
    log = simulate.clicks(3000, categorical={"campaign": 3}, probability=0.3)
    times = {"click_time": "clicked", "conversion_time": "bought", "as_of": log.as_of, "window": "30d"}
    clicks = delay.read(
        log.table, categorical="campaign", numeric=["price"] if distribution == "weibull" else [], **times
    )
    return delay.fit(clicks, distribution=distribution, penalty=1)


@functools.cache
def esmm_fit():
    impressions = esmm.read(simulate.impressions(4000).table, click="click", conversion="conversion", **FEATURES)
    return esmm.fit(impressions, **SMALL)


def delayed_esmm():
    log = simulate.delayed_impressions(4000)
    times = {"impression_time": "shown", "conversion_time": "bought", "as_of": log.as_of}
    impressions = combine.read_impressions(log.table, click="click", categorical="device", **times)
    return combine.esmm_with_delay(
        impressions, delays=delay.fit(impressions.clicks, distribution="exponential"), **SMALL
    )


@functools.cache
def market_fit():
    table = simulate.market(40, channels=2, controls=1, geos=2).table
    columns = {"date": "week", "kpi": "sales", "controls": "control_1", "geo": "geo", "population": "population"}
    data = mmm.read(table, spend=["tv", "search"], revenue_per_unit=2, **columns)
    model = mmm.Model(roas={"tv": (1, 4)}, harmonics=1, priors={"retention": {"tv": dist.Beta(4.0, 2.0)}})
    test = {"channel": ["search"], "start": ["2022-06-06"], "end": ["2022-07-31"], "spend_change": [1e5]}
    return mmm.fit(data, model, lift_tests=test | {"lift": [1.3e5], "standard_error": [6e4]}, **FEW)


def side_by_side(join, **options):
    log, fit = journeys(3000), jaxmta.load(FOLDER / "mmm.npz")
    return join(fit, attribution.linear(log, resamples=20), log, channels={"Display": "tv"}, **options)


MAKERS = {
    "journeys": lambda: journeys(60),
    "comparison": lambda: attribution.compare(
        journeys(400),
        cost={"Search": 100},
        methods={name: getattr(attribution, name) for name in ("time_decay", "markov", "shapley", "probabilistic")},
        resamples=20,
    ),
    "bagged": lambda: attribution.bagged_logistic(journeys(400), bags=12),
    "stability": lambda: attribution.stability(attribution.probabilistic, journeys(400), repeats=3, size=100),
    **{f"delay_{name}": functools.partial(delay_fit, name) for name in DISTRIBUTIONS},
    "esmm": esmm_fit,
    "scorer": lambda: esmm.scorer(esmm_fit()),
    "esmm_with_delay": delayed_esmm,
    "mmm": market_fit,
    "validation": lambda: mmm.validate(market_fit().data, market_fit().model, folds=1, horizon=4, **FEW),
    "plan": lambda: budget.allocate(market_fit(), total=5e5, periods=4, bounds={"tv": (0, 2e5)}),
    "roas_comparison": lambda: side_by_side(combine.compare_roas, of="value"),
    "campaign_roas": lambda: side_by_side(combine.campaign_roas, campaign="campaign"),
}


def tables(result):
    """What a user would ask of the result."""
    match result:
        case attribution.Comparison():
            return [result.table("cpa"), *(table for each in result.credits.values() for table in tables(each))]
        case attribution.Credit() if result.model is not None:
            return [result.table(), attribution.predict(result, attribution.read_paths(PATHS, path="path"))]
        case delay.Fit():
            return [delay.predict(result, ROWS, within="3d")]
        case esmm.Fit():
            return [esmm.predict(result, ROWS), result.validation]
        case esmm.Scorer():
            return [pl.DataFrame(result(result.encoder(ROWS))._asdict())]
        case mmm.Fit():
            return [mmm.roas(result).select("channel", "spend", "mean"), mmm.predict(result, total=True)[-3:, :2]]
        case budget.Plan():
            return [result.table("geo"), result.schedule()]
    return [result.table()]


def answers(result):
    return json.loads(json.dumps([table.to_dict(as_series=False) for table in tables(result)], default=str))


if __name__ == "__main__":
    warnings.simplefilter("ignore", jaxmta.FitWarning)  # fits this small are not to be trusted
    for name, make in MAKERS.items():
        if not (path := FOLDER / f"{name}.npz").exists():
            found = answers(result := make())
            jaxmta.save(result, path)
            path.with_suffix(".json").write_text(json.dumps(found) + "\n")
