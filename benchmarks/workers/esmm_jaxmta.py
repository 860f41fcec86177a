"""The loop that `esmm.fit` runs, on ready index arrays."""

from stopwatch import timed

with timed("import"):
    import jax
    import numpy as np
    from esmm_stages import Stages

    from jaxmta import esmm
    from jaxmta.esmm import folding, loops, scoring

stages = Stages()
training, test = (
    esmm.Encoded((ids + stages.offsets[:-1]).astype(np.int32), np.zeros((len(ids), 0), np.float32))
    for ids in (stages.work["ids"], stages.work["test_ids"])
)
data = esmm.Batch(training, stages.click, stages.conversion, np.ones(len(stages.click), np.float32))
trainer = loops.Trainer(
    esmm.ESMM(int(stages.offsets[-1])),
    stages.batch_size,
    objective=esmm.Objective(stages.kept, balance=float(stages.work["balance"])),
    folding=folding.plan_folding(stages.offsets, stages.batch_size),
)
stages.run(
    build=lambda: trainer.start(0, training, stages.base_rates),
    prepare=lambda stage: stage,
    train=lambda state, stage: jax.block_until_ready(trainer.run(state, data.take(stages.rows(stage)))[0]),
    predict=lambda state: scoring.probabilities(scoring.score(trainer.model, state.params, test))["ctcvr"],
)
