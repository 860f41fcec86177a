"""The shared helpers, each against its answer in NumPy."""

import jax
import numpy as np
import pytest

import jaxmta
from jaxmta import devices, processes

TOLERANCE, ACROSS_PROCESSES = {"rtol": 0}, True


def run(mesh, folder):
    rows, (number, count) = np.arange(24.0), processes.place(mesh)
    own = jaxmta.own(rows, mesh)
    weighted = devices.by_rows(lambda weight, x: weight * x, mesh)
    slope = jax.jit(jax.grad(lambda weight, x: weighted(weight, x).sum()))
    assert slope(devices.shared(2.0, mesh), devices.split(own, mesh)) == processes.total(own.sum(), mesh) == 276

    ran_on = devices.each(lambda piece: (piece, jax.device_put(0).device.id), range(7), "", mesh)
    assert [piece for piece, _ in ran_on] == list(range(7))
    assert {device for _, device in ran_on} == {device.id for device in mesh.devices.flat}

    def fail():
        if number == count - 1:
            raise jaxmta.DataError("row 3 is bad")

    with pytest.raises(jaxmta.DataError, match="row 3 is bad"):
        processes.together(fail, mesh)
    if count > 1:
        with pytest.raises(jaxmta.DataError, match="counted twice"):
            processes.check_own("rows", [rows], mesh)
        with pytest.raises(jaxmta.DataError, match="differ in the key"):
            processes.check_same("the key", number, mesh)
    random = np.random.default_rng(0)
    drawn = processes.in_turn(lambda: random.binomial(own.astype(int), 0.3), random, mesh)
    return {"drawn": np.concatenate(processes.gather(drawn, mesh)), "next": random.random(2)}
