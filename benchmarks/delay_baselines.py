"""Chapelle's (2014) baselines and protocol, on simulated clicks or on Criteo's conversion logs.

Each of 7 test days is predicted by models trained on the 21 days before it, as those stood at its start. The label
is whether a click converts within 30 days. All models have the same features and are linear; the baselines are
logistic regressions built from jaxmta's public core.

    Naive        a pending click is a failure
    Oracle       the final labels, which nobody has in time
    Shifted      the 21 days that ended 30 days ago, whose labels are final
    Rescale      Naive, divided by the share of conversions that had been seen in the same position 30 days ago
    Short-term   the chance of converting within a day, over the chance that a conversion is that quick; the
                 second is learnt on Shifted's clicks
    Exponential  the paper's delayed feedback model
    Default      `delay.fit` with no options

Each baseline gets the best of five penalties on the first test day's own labels, which favours it; the two delay
models choose theirs without them. Scores are over all test days together, and means over the seeds. The gap closed
is the share of the way from Naive's log loss to Oracle's.

The simulated logs have 58 days of clicks. So that fresh data matters, as it does in practice, campaigns come and
go: each of 200 runs for 14 days. `--criteo` takes the path of that data's `data.txt`, and tests on its last 7 days.
"""

import jax
import numpy as np
import optax
import polars as pl
from scipy import special

from benchmarks import harness
from jaxmta import delay, features, metrics, padding, simulate, solvers

DAY = 86_400_000_000
TRAINING, WINDOW = 21, 30
PENALTIES = (1, 4, 16, 64, 256)
SHAPES = {"exponential delays": {}, "a spike and a long tail": {"spike": 0.45, "tail": "weibull"}}


@jax.jit
def _regress(start, indices, numbers, label, weight, penalty):
    """Logistic regression, with each weight scaled by the clicks that reach it."""
    rate = (weight * label).sum() / weight.sum()
    reach = jax.numpy.zeros(len(start.table)).at[indices].add(weight[:, None])[:, None]
    scales = [(rate * (1 - rate) * clicks + penalty) ** -0.5 for clicks in (weight.sum(), reach, weight.sum())]

    def weights(position):
        return delay.Weights(*(part * scale for part, scale in zip(position, scales, strict=True)))

    def loss(position):
        model = weights(position)
        misses = optax.sigmoid_binary_cross_entropy(delay.scores(model, indices, numbers)[0], label)
        return (weight * misses).sum() + penalty / 2 * optax.tree.norm((model.table, model.slopes), squared=True)

    found = solvers.lbfgs(loss, tuple(start[:3]), tolerance=1e-8 * weight.sum(), max_steps=2000)
    return weights(found.position)


def logistic(clicks, label, test, penalty):
    """The chance of the label on the test clicks."""
    encoder = features.learn(clicks.columns, bins=8)
    known, new = encoder.encode(clicks.columns), encoder.encode(test.columns)
    length = padding.bucket(len(clicks), least=min(1 << len(clicks).bit_length(), 2**17))
    arrays = [padding.pad(array, length) for array in (known.indices, known.numbers, label * 1.0, clicks.weight)]
    sizes = (2,), (padding.bucket(encoder.size, least=1024), 2), (known.numbers.shape[1], 2)
    with jax.enable_x64(True):
        bias, table, slopes, _ = jax.device_get(_regress(delay.Weights(*map(np.zeros, sizes)), *arrays, float(penalty)))
    return special.expit(bias[0] + table[new.indices, 0].sum(1) + new.numbers @ slopes[:, 0])


def baselines(log, start, test):
    """Each baseline for the test day that begins at `start`, as a function of its penalty."""
    final, older = (days_before(log, end, TRAINING) for end in (start, start - WINDOW * DAY))
    seen = final.cut(start)
    day_old, conversions = seen.take(seen.age >= 1), older.take(older.converted)
    share_seen = older.cut(start - WINDOW * DAY).converted.sum() / older.converted.sum()

    def short_term(penalty):
        quick = logistic(day_old, day_old.converted & (day_old.time <= 1), test, penalty)
        return quick / logistic(conversions, conversions.time <= 1, test, penalty)

    return {
        "Naive": lambda penalty: logistic(seen, seen.converted, test, penalty),
        "Oracle": lambda penalty: logistic(final, final.converted, test, penalty),
        "Shifted": lambda penalty: logistic(older, older.converted, test, penalty),
        "Rescale": lambda penalty: logistic(seen, seen.converted, test, penalty) / share_seen,
        "Short-term": short_term,
    }


def days_before(log, end, days):
    return log.take((end - days * DAY <= log.clicked) & (log.clicked < end))


def protocol(log, test_days):
    """Each method's scores on the log's last days. The log must hold the final labels."""
    last, penalties, labels, predictions = (int(log.clicked.max()) // DAY + 1) * DAY, {}, [], {}
    if log.clicked.min() > last - (test_days + WINDOW + 1) * DAY:
        raise SystemExit(f"The protocol needs over {test_days + WINDOW + 1} days of clicks.")
    for start in range(last - test_days * DAY, last, DAY):
        test, found = days_before(log, start + DAY, 1), {}
        for name, model in baselines(log, start, test).items():
            tried = {penalty: model(penalty).clip(max=0.99) for penalty in penalties.get(name, PENALTIES)}
            penalties[name] = [min(tried, key=lambda penalty: metrics.log_loss(test.converted, tried[penalty]))]
            found[name] = tried[penalties[name][0]]
        seen = days_before(log, start, TRAINING).cut(start)
        for name, distribution in {"Exponential": "exponential", "Default": None}.items():
            found[name] = delay.predict(delay.fit(seen, distribution=distribution), test)["probability"].to_numpy()
        labels.append(test.converted)
        for name, chance in found.items():
            predictions.setdefault(name, []).append(chance)
    scores = {"log loss": metrics.log_loss, "AUC": metrics.auc, "predicted / actual": metrics.calibration}
    return [
        {"method": name, **{what: score(np.hstack(labels), np.hstack(days)) for what, score in scores.items()}}
        for name, days in predictions.items()
    ]


def simulated(size, key, **shape):
    """About `size` clicks with their final labels."""
    fields = {"campaign": 200, "site": 50, "device": 3}
    log = simulate.clicks(size * 5, days=58, mean_delay=6, categorical=fields, numeric=(), key=key, **shape)
    delays = pl.Series(np.where(log.converts, log.delay * DAY, np.nan), nan_to_null=True).cast(pl.Int64)
    table = log.table.with_columns(bought=pl.col("clicked") + delays.cast(pl.Duration("us")))
    launch = pl.col("campaign").str.strip_prefix("campaign_").cast(int) * 44 % 71 - 13
    table = table.filter((pl.col("clicked").dt.ordinal_day() - 1 - launch).is_between(0, 13))
    roles = {"click_time": "clicked", "conversion_time": "bought", "categorical": list(fields)}
    return delay.read(table, as_of="2024-03-31", window=f"{WINDOW}d", **roles)


def show(title, runs):
    table = pl.DataFrame([row | {"run": number} for number, rows in enumerate(runs) for row in rows])
    loss = pl.col("log loss")
    naive, oracle = (loss.filter(pl.col("method") == name).first() for name in ("Naive", "Oracle"))
    table = table.with_columns(closed=((naive - loss) / (naive - oracle)).over("run")).drop("run")
    table = table.group_by("method", maintain_order=True).agg(pl.all().mean(), least=pl.min("closed"))
    table = table.rename({"closed": "gap closed", "least": "in the worst run"}).with_columns(loss.round(5).cast(str))
    harness.show(title, table.to_dicts())


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--criteo", help="the path of Criteo's conversion logs")
    options = parser.parse_args()
    size, seeds, days = (4000, 1, 1) if options.tiny else (40_000, 5, 7)
    if options.criteo:
        show("Criteo's conversion logs", [protocol(delay.read_criteo(options.criteo), days)])
        return
    for name in list(SHAPES)[: 1 if options.tiny else None]:
        runs = [protocol(simulated(size, key, **SHAPES[name]), days) for key in range(seeds)]
        show(f"Conversion within 30 days: about {size:,} clicks with {name}, {seeds} seeds", runs)


if __name__ == "__main__":
    main()
