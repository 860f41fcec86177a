"""One compiled program that fits many advertisers at once: `vmap` of `delay.solve`, and of `mmm.sample`."""

import functools

import jax
import numpy as np

from jaxmta import delay, mmm, simulate

ROWS, CAMPAIGNS = 4000, 5


def stack(trees):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def as_rows(log):
    """Every advertiser needs arrays of one shape, so rows of weight 0 fill up the shorter logs."""
    table = log.table[np.arange(ROWS) % len(log.table)]
    days = (table["bought"].fill_null(log.as_of) - table["clicked"]).dt.total_seconds().to_numpy() / 86_400
    campaign = table["campaign"].rank("dense").to_numpy().astype(np.int32) - 1
    weight = 1.0 * (np.arange(ROWS) < len(log.table))
    return delay.Rows(campaign[:, None], np.zeros((ROWS, 0)), days, table["bought"].is_not_null().to_numpy(), weight)


def final_rate(rows):
    found = delay.solve(delay.base_rates(rows, CAMPAIGNS), rows, penalty=1.0)
    logit, _ = delay.scores(found.position, rows.indices, rows.numbers)
    return jax.numpy.average(jax.nn.sigmoid(logit), weights=rows.weight), found.converged


options = {"categorical": {"campaign": CAMPAIGNS}, "numeric": ()}
logs = [simulate.clicks(ROWS - 50 * key, probability=0.1 + key / 50, key=key, **options) for key in range(20)]
rates, converged = jax.device_get(jax.jit(jax.vmap(final_rate))(stack(map(as_rows, logs))))
true_rates = np.array([log.probability.mean() for log in logs])
worst = np.abs(rates - true_rates).max()
print(f"{converged.sum()} of {len(logs)} delay fits converged; the worst rate is off by {worst:.3f}.")

# Markets stack if they have the same model, channels and controls, and about as many periods.
model = mmm.Model(saturation="michaelis_menten", trend="linear", harmonics=2)
markets = [simulate.market(104, channels=1, controls=0, key=key) for key in range(4)]
problems = stack(mmm.prepare(mmm.read(one.table, date="week", kpi="sales", spend="tv"), model) for one in markets)
sample = jax.vmap(functools.partial(mmm.sample, warmup=200, draws=300))
found = jax.device_get(jax.jit(sample)(jax.random.split(jax.random.key(0), len(markets)), problems))
shares = found.draws["share"].mean(axis=1)
true_shares = np.array([one.response(one.spend)[7:].sum() / one.table["sales"].sum() for one in markets])
for share, truth in zip(shares, true_shares, strict=True):
    print(f"Media causes {share:.0%} of the sales; the truth is {truth:.0%}.")
