"""Runs cases on meshes of CPU devices, in a process of its own, since a process cannot change its devices.

A case is a file in `cases/` with:

- `run(mesh, folder)`, which gives a dict of NumPy arrays. The mesh has 1, 3 or 4 devices of one process, or 2 of each
  of two processes; there, take this process's part of the data by `jaxmta.own`. `folder` is for scratch files.
- `TOLERANCE`, the arguments of `assert_allclose` with which every mesh's arrays must match those of one device.
- `ACROSS_PROCESSES`, whether to run it in two processes too.

Usage: run_cases.py FOLDER CASES [PORT PROCESS]. It writes `FOLDER/<case>-<devices or process>.npz`.
"""

import runpy
import sys
import tempfile
import warnings
from pathlib import Path

import jax
import numpy as np

import jaxmta


def main(folder, names, port=None, process=None):
    warnings.simplefilter("error", jaxmta.FitWarning)
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_disable_most_optimizations", True)  # the cases take longer to compile than to run
    jax.config.update("jax_num_cpu_devices", 2 if port else 4)
    if port:
        address = f"127.0.0.1:{port}"
        jax.distributed.initialize(address, 2, int(process), coordinator_bind_address=address)
    shapes = {f"process{process}": (4,)} if port else {"1": (1,), "3": (3,), "4": (2, 2)}
    for name in names.split(","):
        case = runpy.run_path(str(Path(__file__).with_name("cases") / f"{name}.py"))
        for label, shape in shapes.items():
            mesh = jax.make_mesh(shape, ("x", "y")[: len(shape)], devices=jax.devices()[: np.prod(shape)])
            with tempfile.TemporaryDirectory() as scratch:
                np.savez(Path(folder) / f"{name}-{label}.npz", **case["run"](mesh, Path(scratch)))


if __name__ == "__main__":
    main(*sys.argv[1:])
