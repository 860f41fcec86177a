"""The example and the benchmark run, and reach sensible scores."""

import runpy
from pathlib import Path

from benchmarks import esmm as benchmark


def test_the_module_and_loss_learn_in_a_users_own_loop(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "esmm_in_your_own_loop.py"))
    model, truth = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert truth - 0.04 < model < truth + 0.01


def test_the_tiny_benchmark_prints_speed_beside_accuracy(capsys):
    benchmark.main(["--tiny", "--repeats", "1"])
    lines = capsys.readouterr().out.splitlines()
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines if line.startswith("|")]
    training, front_door = (dict(zip(rows[first], rows[first + 2], strict=True)) for first in (0, 3))
    assert float(training["rows/s"].replace(",", "")) > 0
    assert float(training["CTR AUC"]) > 0.6
    assert float(front_door["CTR AUC"]) > 0.6
