"""Two chains of a small media mix. Each has its own random numbers, so they agree far within Monte Carlo error."""

import warnings
from unittest import mock

import jax
import pytest

from jaxmta import DataError, FitWarning, mmm, processes, simulate

TOLERANCE, ACROSS_PROCESSES = {"rtol": 1e-4}, True


def run(mesh, folder):
    data = mmm.read(simulate.market(40, channels=1, controls=0).table, date="week", kpi="sales", spend="tv")
    model, options = mmm.Model(saturation="logistic", trend=None, harmonics=0), {"warmup": 50, "draws": 50}
    waiting = mock.patch.object(jax, "block_until_ready", wraps=jax.block_until_ready)
    with warnings.catch_warnings(action="ignore", category=FitWarning), waiting as waited:
        fit = mmm.fit(data, model, chains=2, mesh=mesh, **options)
    used = {call.args[0].history.device.id for call in waited.call_args_list}
    assert len(set.union(*processes.gather(used, mesh))) == min(mesh.size, 2)
    assert len(set(fit.draws["noise"][:, -1])) == 2
    if (place := processes.place(mesh))[1] > 1:
        with pytest.raises(DataError, match="differ in the data, the model or the key"):
            mmm.fit(data, model, mesh=mesh, key=place[0])
    return fit.draws
