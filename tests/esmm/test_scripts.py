"""The example and the benchmarks run, and reach sensible scores."""

import contextlib
import functools
import io
import json
import os
import runpy
import sys
from pathlib import Path

import pytest

import jaxmta
from benchmarks import esmm, esmm_baselines, esmm_scoring, esmm_shards, esmm_small, harness
from jaxmta import simulate
from jaxmta.esmm import blocks, checkpoints, spool

pytestmark = pytest.mark.usefixtures("quick_compiling")


@pytest.fixture
def tiny(monkeypatch, capsys):
    """Runs a benchmark with its workers in this process, which saves their imports, and gives its tables."""

    def measure(worker, *arguments, **_):
        with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()) as printed:
            patch.setattr(sys, "argv", [worker, *map(str, arguments)])
            for module, setting in ((blocks, "WINDOW"), (checkpoints, "SECONDS_BETWEEN"), (spool, "MEMORY")):
                patch.setattr(module, setting, getattr(module, setting))
            runpy.run_path(str(harness.WORKERS / f"{worker}.py"))
        return json.loads(printed.getvalue().splitlines()[-1])

    def run(benchmark, *options):
        benchmark.main(["--tiny", "--repeats", "1", *options])
        tables = [part.splitlines() for part in capsys.readouterr().out.split("\n\n") if part.startswith("|")]
        cells = [[[cell.strip() for cell in line.strip("|").split("|")] for line in table] for table in tables]
        return [[dict(zip(header, line, strict=True)) for line in lines] for header, _, *lines in cells]

    monkeypatch.syspath_prepend(harness.WORKERS)
    monkeypatch.setattr(harness, "measure", measure)
    return run


def test_the_module_and_loss_learn_in_a_users_own_loop(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "esmm_in_your_own_loop.py"))
    model, truth = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert truth - 0.04 < model < truth + 0.01


def test_the_training_benchmark_prints_speed_beside_accuracy(tiny):
    speeds, race = tiny(esmm)
    assert [line["contender"] for line in speeds] == ["jaxmta", "jaxmta, every row"]
    assert min(float(line["best AUC"]) for line in race) > 0.65


def test_after_sigkill_a_fit_from_shards_resumes_to_the_same_weights(tiny, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    ((shards, memory, resumed),) = tiny(esmm_shards)
    assert shards["weights"] == resumed["weights"] != memory["weights"]


def test_every_way_of_scoring_agrees(tiny):
    (lines,) = tiny(esmm_scoring)
    assert [float(line["gap"]) for line in lines] == pytest.approx([0, 0, 0], abs=1e-6)


def test_on_few_rows_the_defaults_match_a_logistic_regression(tiny, monkeypatch):
    monkeypatch.setattr(jaxmta.esmm, "fit", functools.partial(jaxmta.esmm.fit, batch_size=512))  # compiled already
    (lines,) = tiny(esmm_small)
    assert max(float(line["difference"]) for line in lines if line["task"] != "cvr") < 0.003


def test_the_papers_baselines_run_on_files_like_ali_ccp(tiny, tmp_path, write_ali_ccp):
    table = simulate.impressions(3000, fields={"user": 20, "item": 10}, click_rate=0.3, conversion_rate=0.3).table
    rows = table.select("click", "conversion", "user", "item").rows()
    for part, chosen in (("train", rows[:2000]), ("test", rows[2000:])):
        write_ali_ccp(tmp_path / f"sample_skeleton_{part}.csv", [(0, *row[:3], [("205", row[3], 1)]) for row in chosen])
        write_ali_ccp(tmp_path / f"common_features_{part}.csv", [(user, [("101", user, 1)]) for user in range(20)])
    means, *_ = tiny(esmm_baselines, "--ali-ccp", str(tmp_path))
    assert len(means) == 11
    assert min(float(line["CTCVR AUC"]) for line in means) > 0.6
