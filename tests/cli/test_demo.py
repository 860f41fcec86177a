"""The demo, with its real reports, and the commands that go on from what it wrote."""

import contextlib
import re
import shlex
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import jaxmta
from jaxmta.cli import COMMANDS
from tests.cli.pages import commands

STEPS = ("attribute", "delay", "esmm", "mmm", "allocate")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("demo")):
        result = CliRunner().invoke(COMMANDS, ["demo"], catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (0, "")
    return folder / "jaxmta-demo", result.stdout


@pytest.fixture
def here(demo, run):
    Path("jaxmta-demo").symlink_to(demo[0])
    return run


def test_five_steps_beside_their_truth_each_with_its_report(demo, here):
    folder, printed = demo
    steps = re.split(r"(?m)^\d\. .*\?$", printed)[1:]
    assert len(steps) == 5 and all(re.search(r"\|\s+tru(th|e_)", step) for step in steps)
    assert all("<svg" in (folder / step / "report.html").read_text("utf-8") for step in STEPS)
    assert [path.name for path in folder.parent.iterdir()] == ["jaxmta-demo"]
    assert "--overwrite" in here("demo", status=1).stderr


def test_the_quickstart(here):
    for arguments in commands(Path(__file__).parents[2] / "docs" / "quickstart.md")[1:]:
        here(shlex.join(arguments))
    assert_frame_equal(pl.read_csv("jaxmta-mmm/roas.csv"), pl.read_csv("jaxmta-demo/mmm/roas.csv"))
    plan = pl.read_csv("jaxmta-allocate/plan.csv")
    assert plan["spend"].sum() == pytest.approx(2e6) and plan.filter(channel="tv")["spend"].item() <= 5e5 + 1e-3
    fit, schedule = jaxmta.load("jaxmta-mmm/fit.npz"), jaxmta.load("jaxmta-allocate/plan.npz").schedule()
    wanted = jaxmta.mmm.predict(fit, schedule, controls="last_year")
    assert_frame_equal(pl.read_csv("predictions.csv", try_parse_dates=True), wanted)


def test_predictions_keep_their_ids(here):
    here("predict jaxmta-demo/esmm/fit.npz jaxmta-demo/new_impressions.csv --keep user --keep site -o scores.parquet")
    rows = pl.read_csv("jaxmta-demo/new_impressions.csv", infer_schema=False)
    wanted = jaxmta.esmm.predict(jaxmta.load("jaxmta-demo/esmm/fit.npz"), rows)
    assert_frame_equal(pl.read_parquet("scores.parquet"), rows.select("user", "site").hstack(wanted))


def test_predictions_of_delays_take_their_own_flags_only(here):
    line = "predict jaxmta-demo/delay/fit.npz jaxmta-demo/clicks.csv"
    assert "--controls does not apply to a fit of `jaxmta delay`" in here(f"{line} --controls last_year", 2).stderr
    here(f"{line} --within 3d --as-of 2024-01-10")
    fit = jaxmta.load("jaxmta-demo/delay/fit.npz")
    wanted = jaxmta.delay.predict(fit, "jaxmta-demo/clicks.csv", within="3d", as_of="2024-01-10")
    assert_frame_equal(pl.read_csv("predictions.csv"), wanted)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict jaxmta-demo/allocate/plan.npz jaxmta-demo/weeks.csv", "holds a Plan, which does not predict"),
        ("predict jaxmta-demo/mmm/fit.npz jaxmta-demo/allocate/schedule.csv", "pass --controls 'last_year'"),
        ("allocate jaxmta-demo/delay/fit.npz --total 1 --periods 1", "not a media mix fit"),
        ("allocate jaxmta-demo/mmm/fit.npz --total 1e6 --periods 4 --by geo", "Pass --geo to `jaxmta mmm`"),
        ("report jaxmta-demo/weeks.csv", "is not a fit that jaxmta saved"),
    ],
)
def test_the_wrong_file(here, line, message):
    assert message in here(line, status=1).stderr


def test_a_report_from_a_saved_fit(demo, tmp_path):
    arguments = ["report", str(demo[0] / "esmm" / "fit.npz"), "--title", "Bids & more", "-o", str(tmp_path / "a.html")]
    assert CliRunner().invoke(COMMANDS, arguments, catch_exceptions=False).exit_code == 0
    assert "Bids &amp; more" in (tmp_path / "a.html").read_text("utf-8")


def test_a_nowcasts_warning_is_printed_and_reaches_the_report(here, demo, monkeypatch):
    def doubtful(fit, clicks):
        jaxmta.errors.warn("a group is too slow.")
        return pl.DataFrame({"expected": [1.0]})

    monkeypatch.setattr(jaxmta.delay, "fit", lambda clicks: jaxmta.load(demo[0] / "delay" / "fit.npz"))
    monkeypatch.setattr(jaxmta.delay, "nowcast", doubtful)
    monkeypatch.setattr(jaxmta.report, "html", lambda fit, data, warnings: f"{warnings} \udcff")
    line = re.search(r"\$ jaxmta (delay .*) --out", demo[1])[1]
    assert here(line).stderr == "Warning: a group is too slow.\n"
    assert Path("jaxmta-delay/report.html").read_text() == "['a group is too slow.'] ?"
