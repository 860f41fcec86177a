"""The comparison of Ma et al. (2018): ESMM and its six baselines, on simulated logs or on Ali-CCP.

Every method is built from `esmm.ESMM`, `esmm.step` and the losses, with the paper's network, the same encoded rows and
the same optimisers. Batches are about 1% of a method's rows, and 256 at least. Each network keeps the epoch with its
own least loss on a tenth of the training rows. Every conversion tower's gradient has the `balance` of `esmm.fit`; BASE
and ESMM are also run without it.

- BASE: a CVR network on the clicked rows.
- AMAN: the same, with a tenth of the unclicked rows added as negatives.
- OVERSAMPLING: the same as BASE, with each conversion five times.
- UNBIAS: the same as BASE, on clicks that are accepted with a chance that falls as 1 / pCTR.
- DIVISION: a CTCVR network on all rows, over the CTR network.
- ESMM-NS: the entire-space loss on two networks that share nothing.
- ESMM, and ESCM2, which adds a tenth of the inverse-propensity loss.

The first four multiply their pCVR by one CTR network's pCTR. The paper searched for AMAN's and OVERSAMPLING's rates;
ours are fixed. "esmm.fit" is the front door with its defaults. CVR is scored on the clicked test rows and CTCVR on
all. A simulation also knows whether each unclicked row would have converted, so CVR is scored on all rows there too.

Simulated logs have 200,000 rows for training and as many for testing, with a CTR of 5%. As in the paper, there are 20
fields, and far more ids than conversions: 100,000 ids, and a CVR of 2%. `--dense` has 5 fields, 5,475 ids and a CVR of
10%. Figures are means over five seeds; the settings were chosen on others. `--ali-ccp FOLDER` reads the four raw files
instead, and repeats over the networks' seeds.
"""

import functools
import warnings
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from scipy.special import expit, logit

from benchmarks import harness
from benchmarks.esmm import field_sizes
from jaxmta import FitWarning, esmm, metrics, padding, simulate
from jaxmta.esmm.options import default_balance, default_batch_size

OPTIMIZER = esmm.Training().optimizer
CERTAIN = 30.0  # the logit of a click that is taken for granted
EPOCHS = 10


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def step(model, state, batch, given, own_objective):
    """One step. Where a logit is `given`, and so not NaN, it stands in for the network's own."""

    def objective(logits, batch):
        chosen = (
            jnp.where(jnp.isnan(other), own, jnp.nan_to_num(other)) for own, other in zip(logits, given, strict=True)
        )
        return own_objective(esmm.Logits(*chosen), batch)

    return esmm.step(model, OPTIMIZER, state, batch, objective=objective)[0]


@functools.partial(jax.jit, static_argnums=0)
def start(model, key, features, logits):
    return esmm.start(esmm.shift_logits(model.init(key, features), *logits), OPTIMIZER)


@functools.partial(jax.jit, static_argnums=0)
def apply(model, table, towers, features):
    return jnp.stack(model.apply({"params": {"table": {"embedding": table}, **towers}}, features))


class Study:
    """Trains networks on rows of one log, and gives their logits on that log and on the test rows."""

    def __init__(self, model, log, test, seed):
        self.model, self.log, self.test = model, log, test
        self.random = np.random.default_rng(seed)
        self.held = self.random.random(len(log.click)) < 0.1
        self.balanced = esmm.Objective(balance=default_balance(log.conversion.sum() / log.click.sum()))

    def batches(self, data, rows, like):
        """Batches of the size that suits `like` rows, the last filled up with rows of weight 0."""
        size = max(default_batch_size(like), 256)
        for first in range(0, len(rows), size):
            part = rows[first : first + size]
            batch = data.take(padding.pad(part, size))
            batch.weight[len(part) :] = 0
            if (items := batch.features.items) is not None:
                items = padding.pad(items, 1 << (len(items) - 1).bit_length())
            yield batch._replace(features=batch.features._replace(items=items))

    def logits(self, states, data, rows=None):
        """The first network's CTR logits over the last one's CVR logits."""
        rows = np.arange(len(data.click)) if rows is None else rows
        batches = self.batches(data, rows, len(self.held))
        parts = [[apply(self.model, s.table.rows, s.average, batch.features) for s in states] for batch in batches]
        return np.array(np.concatenate(parts, axis=-1), float)[[0, -1], [0, 1], : len(rows)]

    def train(self, data, rows, move, networks=1, single=False):
        """The states after the best epoch of `move(states, batch)`."""
        training, held = rows[~self.held[rows]], rows[self.held[rows]]
        rates = (
            data.click[rows].sum() / (len(rows) + 1),
            (data.conversion[rows].sum() + 1) / (data.click[rows].sum() + 2),
        )
        features, keys = next(self.batches(data, rows, 1)).features, self.random.integers(2**31, size=networks)
        states = [start(self.model, jax.random.key(key), features, np.float32(logit(rates))) for key in keys]
        losses, best = [], None
        while len(losses) < EPOCHS and (not losses or len(losses) - np.argmin(losses) <= 2):
            for batch in self.batches(data, self.random.permutation(training), len(training)):
                states = move(states, batch)
            ctr, cvr = expit(self.logits(states, data, held))
            click_loss = 0 if single else metrics.log_loss(data.click[held], ctr)
            losses.append(click_loss + metrics.log_loss(data.conversion[held], cvr if single else ctr * cvr))
            if best is None or losses[-1] == min(losses):
                best = jax.tree.map(np.array, states)
        return jax.device_put(best)

    def alone(self, ctr, objective):
        """The move of one network, whose CTR logit is its own if `ctr` is NaN."""

        def move(states, batch):
            given = [np.full(len(batch.click), logit, np.float32) for logit in (ctr, np.nan)]
            return [step(self.model, *states, batch, given, objective)]

        return move

    def single(self, outcome, rows, objective):
        """One tower for one outcome: ESMM's loss with every row clicked for certain is plain cross-entropy."""
        data = self.log._replace(click=np.ones_like(outcome), conversion=outcome)
        return self.train(data, rows, self.alone(CERTAIN, objective), single=True)

    def entire_space(self, objective):
        return self.train(self.log, np.arange(len(self.held)), self.alone(np.nan, objective))

    def nothing_shared(self):
        def move(states, batch):
            (ctr, _), (_, cvr) = (np.asarray(apply(self.model, s.table.rows, s.towers, batch.features)) for s in states)
            givens = zip(states, [[ctr * np.nan, cvr], [ctr, cvr * np.nan]], strict=True)
            return [step(self.model, state, batch, given, self.balanced) for state, given in givens]

        return self.train(self.log, np.arange(len(self.held)), move, networks=2)

    def methods(self):
        """Each method's name, and its pCTR and pCVR on the test rows."""
        click, conversion = self.log.click, self.log.conversion
        every, clicks, chance = np.arange(len(click)), np.flatnonzero(click), self.random.random(len(click))
        plain, balanced = esmm.Objective(), self.balanced
        ctr_network = self.single(click, every, plain)
        ctr, clicks_ctr = (expit(self.logits(ctr_network, *rows)[1]) for rows in ([self.test], [self.log, clicks]))
        for name, rows in {
            "BASE": clicks,
            "BASE, no balance": clicks,
            "AMAN": np.flatnonzero(click | (chance < 0.1)),
            "OVERSAMPLING": clicks.repeat(1 + 4 * conversion[clicks]),
            "UNBIAS": clicks[chance[clicks] < np.quantile(clicks_ctr, 0.25) / clicks_ctr],
        }.items():
            network = self.single(conversion, rows, plain if "no balance" in name else balanced)
            yield name, ctr, expit(self.logits(network, self.test)[1])
        yield "DIVISION", ctr, expit(self.logits(self.single(conversion, every, balanced), self.test)[1]) / ctr
        yield "ESMM-NS", *expit(self.logits(self.nothing_shared(), self.test))
        debiased = balanced._replace(inverse_propensity=0.1)
        for name, objective in {"ESMM": balanced, "ESMM, no balance": plain, "ESCM2": debiased}.items():
            yield name, *expit(self.logits(self.entire_space(objective), self.test))


def arrays(encoder, impressions, share):
    """That share of the impressions, encoded. The same rows are drawn each time."""
    random, parts = np.random.default_rng(0), []
    for piece in impressions.pieces:
        rows = np.flatnonzero(random.random(len(piece.click)) < share)
        labels = piece.click[rows], (piece.click & piece.conversion)[rows], np.ones(len(rows), np.float32)
        parts.append(esmm.Batch(encoder.encode(piece.columns.take(rows)), *labels))
    return jax.tree.map(lambda *columns: np.concatenate(columns), *parts)


def scores(test, ctr, cvr, would_convert):
    tasks = {"CVR": (test.conversion[test.click], cvr[test.click]), "CTCVR": (test.conversion, ctr * cvr)}
    if would_convert is not None:
        tasks["CVR, all rows"] = (would_convert, cvr)
    aucs = {f"{task} AUC": metrics.auc(*pair) for task, pair in tasks.items()}
    return aucs | {f"{task} log loss": metrics.log_loss(y, np.minimum(p, 0.999)) for task, (y, p) in tasks.items()}


def compare(training, test, would_convert, seed, options):
    """A line of scores a method."""
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        fit = esmm.fit(training, max_items=options.max_items, key=seed)
    log, test = (arrays(fit.encoder, rows, options.share) for rows in (training, test))
    model = esmm.ESMM(padding.bucket(fit.encoder.size, least=4096))
    study = Study(model, log, test, seed)
    for name, ctr, cvr in [*study.methods(), ("esmm.fit", *esmm.scorer(fit)(test.features)[:2])]:
        yield {"method": name} | scores(test, ctr.astype(float), cvr.astype(float), would_convert)


def simulated(rows, seed, **kind):
    log = simulate.impressions(2 * rows, click_rate=0.05, key=seed, **kind)
    features = {"categorical": log.categorical, "numeric": "price", "lists": "interests"}
    training, test = log.table[:rows], log.table[rows:]
    unseen = np.random.default_rng([seed, 1]).random(rows) < log.truth["cvr"][rows:].to_numpy()
    read = functools.partial(esmm.read, click="click", conversion="conversion", **features)
    return read(training), read(test), np.where(test["click"], test["conversion"], unseen)


def main(arguments=None):
    parser = harness.parser(__doc__)
    parser.add_argument("--ali-ccp", type=Path, help="the folder of sample_skeleton_train.csv and the other three")
    parser.add_argument("--dense", action="store_true", help="simulate few ids and many conversions")
    parser.add_argument("--share", type=float, default=1.0, help="of Ali-CCP's rows that the baselines hold in memory")
    parser.add_argument("--max-items", type=int, help="keep only so many items of each list")
    options = parser.parse_args(arguments)
    seeds = range(1 if options.tiny else 5)
    if options.ali_ccp:
        names = [
            [f"{kind}_{part}.csv" for kind in ("sample_skeleton", "common_features")] for part in ("train", "test")
        ]
        logs = [(*(esmm.read_ali_ccp(*(options.ali_ccp / name for name in pair)) for pair in names), None)] * len(seeds)
    elif options.share != 1:
        parser.error("--share needs --ali-ccp")
    else:
        kind = {} if options.dense else {"fields": field_sizes(100_000), "conversion_rate": 0.02}
        logs = (simulated(10_000 if options.tiny else 200_000, seed, **kind) for seed in seeds)
    lines = pl.DataFrame([line for seed, log in enumerate(logs) for line in compare(*log, seed, options)])
    harness.show(f"Means over {len(seeds)} seeds", lines.group_by("method", maintain_order=True).mean().to_dicts())
    for base in ("BASE", "BASE, no balance"):
        gains = lines.filter(method="ESMM").drop("method") - lines.filter(method=base).drop("method")
        harness.show(f"By seed, ESMM less {base}", gains.to_dicts())


if __name__ == "__main__":
    main()
