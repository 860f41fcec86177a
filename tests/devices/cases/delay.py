"""A tuned fit, and a log whose equal rows merge. The processes hold unequal numbers of clicks."""

import dataclasses

import numpy as np

import jaxmta
from jaxmta import delay, features, processes, simulate
from jaxmta.delay.outcomes import Log

TOLERANCE, ACROSS_PROCESSES = {"rtol": 1e-7, "atol": 1e-9}, True


def merged(clicks, mesh):
    clicks = dataclasses.replace(clicks, columns=features.Columns(features.Fields(), len(clicks), (), (), ()))
    encoder = features.learn(clicks.columns, mesh=mesh)
    log = Log.of(clicks, encoder.encode(clicks.columns), encoder.offsets, mesh)
    weight, places = processes.joined([log.weight, log.places], mesh)
    assert len(weight) < 5000 and log.sum() == 20_003
    return {"weight": weight, "places": places, "sample": log.sample(100).weight}


def run(mesh, folder):
    log = simulate.clicks(20_003, days=40, probability=0.2, categorical={"campaign": 700})
    files = [folder / f"{number}.parquet" for number in range(3)]
    for file, rows in zip(files, log.table.iter_slices(7000), strict=True):
        rows.write_parquet(file)
    roles = {"click_time": "clicked", "conversion_time": "bought", "categorical": "campaign", "numeric": "price"}
    clicks = delay.read(jaxmta.own(files, mesh), as_of=log.as_of, **roles)
    fit = delay.fit(clicks, distribution="exponential", hash_buckets=4096, mesh=mesh)
    assert fit.counts["clicks"] == 20_003
    assert abs(fit.final_rate - log.probability.mean()) < 3 * fit.final_rate_error
    return merged(clicks, mesh) | {
        "predictions": delay.predict(fit, log.table).to_numpy(),
        "tuning": fit.tuning.to_numpy(),
        "summary": np.array([fit.loss, fit.final_rate, fit.final_rate_error, fit.follow_up, fit.extrapolated]),
    }
