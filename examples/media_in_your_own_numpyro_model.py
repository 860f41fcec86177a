"""Carryover and saturation in a numpyro model of your own: here, for a KPI of small counts."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS
from scipy.signal import lfilter

from jaxmta import mmm

LAGS, WEEKS = 8, 200
TRUTH = {"base": 6.0, "beta": 30.0, "retention": 0.6, "half": 0.8}

random = np.random.default_rng(0)
spend = random.exponential(1, WEEKS) * np.repeat(random.random(WEEKS // 4) < 0.6, 4)
weights = TRUTH["retention"] ** np.arange(LAGS)
carried = lfilter(weights / weights.sum(), 1, spend)
leads = random.poisson(TRUTH["base"] + TRUTH["beta"] * carried / (carried + TRUTH["half"]))


def model(spend, leads):
    base = numpyro.sample("base", dist.HalfNormal(20.0))
    beta = numpyro.sample("beta", dist.HalfNormal(50.0))
    retention = numpyro.sample("retention", dist.Uniform(0.0, 1.0))
    half = numpyro.sample("half", dist.LogNormal(0.0, 0.7))
    media = mmm.carryover(spend, mmm.geometric(jnp.arange(LAGS), retention))
    numpyro.sample("leads", dist.Poisson(base + beta * mmm.hill(media, half, slope=1.0)), obs=leads)


@jax.jit
def posterior(key, spend, leads):
    sampler = MCMC(NUTS(model), num_warmup=300, num_samples=500, progress_bar=False)
    sampler.run(key, spend, leads)
    return sampler.get_samples()


draws = jax.device_get(posterior(jax.random.key(0), spend, leads))
for name, truth in TRUTH.items():
    low, high = np.quantile(draws[name], [0.05, 0.95])
    print(f"{name}: {low:.2f} to {high:.2f}; the truth is {truth}")
