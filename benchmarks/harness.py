"""What every benchmark shares: its options, the rivals' environments, fresh processes and the printed table.

A benchmark writes its seeded work to a folder, then runs one worker script a contender on it. A worker is a
plain script under `workers/` that needs nothing of ours but `stopwatch.py`, and ends with `report(...)`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

WORKERS = Path(__file__).parent / "workers"
ENVIRONMENTS = Path(os.environ.get("JAXMTA_RIVALS", Path(__file__).parents[1] / ".rivals"))
RIVALS = {
    "pymc": ["pymc-marketing==1.3.*", "nutpie", "numpyro"],
    "meridian": ["google-meridian==2.1.*"],
    "torch": ["torch==2.13.0", "torch-rechub==0.9.*"],
    "sklearn": ["scikit-learn"],
    "scipy": ["scipy", "pandas", "pyarrow"],
    "channelattribution": ["ChannelAttribution==2.2.*", "setuptools", "matplotlib", "pandas", "pyarrow"],
}


def parser(description):
    """The options of every benchmark; a script may add its own."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--tiny", action="store_true", help="a size that only shows that the script runs")
    options.add_argument("--rivals", action="store_true", help="also run the rivals, installing them once")
    options.add_argument("--repeats", type=int, default=3, help="runs of each worker that takes under a minute")
    return options


def rival_python(name):
    """The interpreter of a rival's own environment, which is built on first use."""
    folder = ENVIRONMENTS / name
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *RIVALS[name]], check=True)
        (folder / "ready").touch()
    return python


def measure(worker, *arguments, rival=None, repeats=3):
    """Run a worker in fresh processes with no compilation cache, and return the median of each figure.

    A run of over a minute is not repeated. Whatever is not a number comes from the last run.
    """
    command = [
        rival_python(rival) if rival else sys.executable,
        WORKERS / f"{worker}.py",
        *map(str, arguments),
    ]
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as empty:
            caches = {"PYTENSOR_FLAGS": f"base_compiledir={empty}", "NUMBA_CACHE_DIR": empty}
            environment = os.environ | caches | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
            process = subprocess.run(command, env=environment, capture_output=True, text=True)
        if process.returncode:
            raise RuntimeError(f"{worker} failed:\n{process.stderr[-4000:]}")
        runs.append(json.loads(process.stdout.splitlines()[-1]))
        if time.perf_counter() - start > 60:
            break
    return {
        name: statistics.median(run[name] for run in runs) if isinstance(last, int | float) else last
        for name, last in runs[-1].items()
    }


def show(title, rows):
    """Print a list of dicts as a Markdown table."""
    rounded = [{name: _rounded(value) for name, value in row.items()} for row in rows]
    with pl.Config(
        tbl_formatting="ASCII_MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=-1,
        fmt_str_lengths=100,
    ):
        print(f"\n{title}\n\n{pl.DataFrame(rounded, infer_schema_length=None).fill_null('')}", flush=True)


def _rounded(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "" if value is None else str(value)
