"""Two epochs of the loop that `esmm.fit` runs, on ready index arrays."""

import sys
from pathlib import Path

from stopwatch import report, timed

with timed("import"):
    import jax
    import numpy as np
    from scipy.special import expit

    from jaxmta import esmm
    from jaxmta.esmm import folding, loops

folder = Path(sys.argv[1])
work = dict(np.load(folder / "work.npz"))
offsets, batch_size, rows = np.cumsum([0, *work["sizes"]]), int(work["batch_size"]), len(work["click"])
training, test = (
    esmm.Encoded((ids + offsets[:-1]).astype(np.int32), np.zeros((len(ids), 0), np.float32))
    for ids in (work["ids"], work["test_ids"])
)
data = esmm.Batch(training, work["click"], work["conversion"], np.ones(rows, np.float32))
base_rates = work["click"].mean(), work["conversion"].mean() / work["click"].mean()
random = np.random.default_rng(0)

with timed("cold"):
    model = esmm.ESMM(int(offsets[-1]))
    trainer = loops.Trainer(model, batch_size, folding=folding.plan_folding(offsets, batch_size))
    state = trainer.start(jax.random.key(0), training, base_rates)
    state, _ = jax.block_until_ready(trainer.epoch(state, data, random.permutation(rows)))
with timed("warm"):
    state, _ = jax.block_until_ready(trainer.epoch(state, data, random.permutation(rows)))

ctr, cvr = expit(np.array(loops.score(model, state.params, test)))
np.save(folder / "predictions.npy", [ctr, ctr * cvr])
report()
