import runpy
import sys

import pytest


@pytest.fixture
def table(monkeypatch, capsys):
    """Runs a benchmark at its tiny size in this process, which has most programs compiled, and gives its rows."""

    def run(name):
        monkeypatch.setattr(sys, "argv", [name, "--tiny"])
        runpy.run_module(f"benchmarks.{name}", run_name="__main__")
        lines = [line.split("|") for line in capsys.readouterr().out.splitlines() if line.startswith("| ")]
        return [{name.strip(): cell.strip() for name, cell in zip(lines[0], line, strict=True)} for line in lines[1:]]

    return run


def test_the_timed_fit_is_near_the_truth(table):
    (row,) = table("delay")
    assert 0 < float(row["error"]) < 0.06


def test_the_core_and_the_front_door_score_alike(table):
    assert [float(row["gap"]) < 1e-5 for row in table("delay_scoring")] == [True] * 4


def test_naive_expects_fewer_conversions_than_the_oracle_and_the_delay_model(table):
    ratios = {row["method"]: float(row["predicted / actual"]) for row in table("delay_baselines")}
    assert list(ratios)[:5] == ["Naive", "Oracle", "Shifted", "Rescale", "Short-term"]
    assert ratios["Naive"] < 0.85 * min(ratios["Oracle"], ratios["Exponential"])


@pytest.mark.filterwarnings("ignore:the final:jaxmta.FitWarning")
def test_the_nowcast_is_nearer_than_what_was_seen(table):
    default, naive = (abs(float(row["last week"].partition("%")[0])) for row in table("nowcast"))
    assert default < naive / 2
