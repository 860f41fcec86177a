"""Simulation-based calibration of the default media mix model (Talts et al. 2018).

The scaling constants and the media are those of one simulated market of 104 weeks and 3 channels. Each of 120
rounds draws every parameter and a KPI from the numpyro model, fits that KPI with the integrated density, and
ranks each true value among 99 evenly spaced draws. If the sampler draws from the posterior, ranks are uniform.
Each entry's ranks get a chi-squared test on 10 bins; the study passes if the least p-value, times the number of
entries, is over 0.05.
"""

import jax
import numpy as np
from numpyro import handlers
from numpyro.infer import Predictive
from scipy.stats import chisquare

from benchmarks import harness
from jaxmta import mmm, simulate
from jaxmta.mmm import chains, sampler

KEPT, BINS = 99, 10


def ranks(problem, truth, random, draws):
    found = chains.run(problem._replace(target=truth["kpi"]), random, 2, draws, draws, sampler.TARGET_ACCEPTANCE, None)
    kept = np.arange(KEPT) * 2 * draws // KEPT
    thinned = {name: values.reshape(2 * draws, -1)[kept] for name, values in found.draws.items()}
    below = {name: np.sum(values < truth[name].ravel(), axis=0) for name, values in thinned.items()}
    return below, found.divergent.mean()


def main():
    options = harness.parser(__doc__).parse_args()
    rounds, draws = (2, 50) if options.tiny else (120, 400)
    market = simulate.market(104, channels=3, controls=1)
    problem = mmm.prepare(
        mmm.read(market.table, date="week", kpi="sales", spend=market.channels, controls=market.controls)
    )
    prior = Predictive(handlers.uncondition(mmm.numpyro_model), num_samples=rounds)
    truths, random = jax.device_get(jax.jit(prior)(jax.random.key(0), problem)), np.random.default_rng(0)
    found = [ranks(problem, {name: x[place] for name, x in truths.items()}, random, draws) for place in range(rounds)]
    rows = []
    for name in found[0][0]:
        own = np.array([by_name[name] for by_name, _ in found])
        counts = [np.bincount(entry * BINS // (KEPT + 1), minlength=BINS) for entry in own.T]
        held = np.mean((own >= 5) & (own < 95))
        rows.append(
            {
                "parameter": name,
                "entries": len(counts),
                "least p": chisquare(counts, axis=1).pvalue.min(),
                "90% coverage": held,
            }
        )
    harness.show(f"Ranks of the truth over {rounds} fits", rows)
    corrected = min(min(row["least p"] for row in rows) * sum(row["entries"] for row in rows), 1)
    print(f"\nCorrected p-value {corrected:.3f}: {'passes' if corrected > 0.05 else 'FAILS'}.")
    print(f"{np.mean([share for _, share in found]):.2%} of draws diverged.")


if __name__ == "__main__":
    main()
