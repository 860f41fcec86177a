import re
import sys

import pytest

from benchmarks import __main__ as every_benchmark
from benchmarks import (
    attribution_intervals,
    attribution_scale,
    attribution_truth,
    event_log,
    path_table,
    stability,
)


def rows(benchmark, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["benchmark", "--tiny"])
    benchmark.main()
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("| ")]
    header, *body = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(header, cells, strict=True)) for cells in body]


def test_bagging_through_the_command_that_names_the_hardware(capfd):
    every_benchmark.main(["--tiny", "--only", "bagging"])
    printed = capfd.readouterr().out
    assert re.match(r"Hardware: \d+ x .*, JAX", printed) and re.search(r"\| jaxmta .*\| True ", printed)


def test_stability(monkeypatch, capsys):
    table = rows(stability, monkeypatch, capsys)
    assert [row["method"] for row in table] == ["plain", "bagged", "probabilistic"]
    plain, bagged, probabilistic = (float(row["V"]) for row in table)
    assert plain > bagged > probabilistic > 0


def test_path_table(monkeypatch, capsys):
    errors = {row["task"]: float(row["error"]) for row in rows(path_table, monkeypatch, capsys)}
    assert list(errors) == ["rules", "markov_2"]
    assert max(errors.values()) < 1e-8


def test_event_log(monkeypatch, capsys):
    ours, floor = rows(event_log, monkeypatch, capsys)
    assert float(floor["times_ours"]) == pytest.approx(float(floor["cold_s"]) / float(ours["cold_s"]), rel=0.01)


def test_scale(monkeypatch, capsys):
    steps = {row["step"]: float(row["500 x 4"]) for row in rows(attribution_scale, monkeypatch, capsys)}
    assert steps["gap"] < 1e-9 < steps["bagged_logistic"]


def test_intervals(monkeypatch, capsys):
    assert all(0.6 < float(row["conversions"]) <= 1 for row in rows(attribution_intervals, monkeypatch, capsys))


def test_truth(monkeypatch, capsys):
    last_touch, shapley = rows(attribution_truth, monkeypatch, capsys)
    assert float(shapley["misplaced"]) < float(last_touch["misplaced"])
    assert float(shapley["to_retargeting"]) > 0.1
