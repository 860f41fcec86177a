"""What every command does around its work: its files, its messages, Ctrl-C, and the cache."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import click
import polars as pl
import pytest

import jaxmta
from jaxmta.cli import COMMANDS, cache, wording

LINE = "attribute paths.csv --path path --conversions sales --method linear --resamples 0"


@pytest.fixture(autouse=True)
def paths(run):
    Path("paths.csv").write_text("path,sales\nA > B,2\n")


def everything():
    return sorted(str(path) for path in Path().rglob("*"))


def test_nothing_is_replaced_unasked_and_nothing_stale_is_left(run):
    run(f"{LINE} --by-journey -o out/deep")
    Path("out/deep/notes.txt").write_text("mine")
    refusal = run(f"{LINE.replace('paths.csv', 'absent.csv')} -o out/deep", status=1)  # before any reading
    assert refusal.stderr.endswith("exists. Choose another --out, or pass --overwrite to replace it.\n")
    run(f"{LINE} -o out/deep --overwrite")
    assert sorted(os.listdir("out/deep")) == ["credit.csv", "fit.npz", "notes.txt", "report.html", "shares.csv"]


def test_an_input_is_never_replaced(run):
    Path("paths.csv").rename("credit.csv")
    assert "is an input" in run(f"{LINE.replace('paths', 'credit')} -o . --overwrite", status=1).stderr
    assert "is an input" in run(f"{LINE.replace('paths.csv', '*.csv')} -o . --overwrite", status=1).stderr
    assert "is a file" in run(f"{LINE} -o credit.csv/out", status=1).stderr
    assert "must name a .html file" in run("report fit.npz -o credit.csv --overwrite", status=1).stderr


@pytest.mark.parametrize("error", [OSError(28, "Full"), MemoryError])
def test_a_failure_while_writing_leaves_what_was_there(run, monkeypatch, error):
    def fail(result, path):
        path.write_text("half")
        raise error

    run(LINE)
    before, credit = everything(), Path("jaxmta-attribute/credit.csv").read_text()
    Path("paths.csv").write_text("path,sales\nC,5\n")
    monkeypatch.setattr(jaxmta, "save", fail)
    for out in ("--overwrite", "-o new/folder"):
        assert len(run(f"{LINE} {out}", status=1).stderr.strip().splitlines()) == 1
    assert everything() == before and Path("jaxmta-attribute/credit.csv").read_text() == credit


def test_kept_columns_keep_their_zone_or_are_refused(run):
    at = pl.Series(["2024-01-01 09:30"]).str.to_datetime(time_zone="Europe/Paris")
    pl.DataFrame({"path": "A", "sales": 1, "at": at, "items": [[1, 2]]}).write_parquet("paths.parquet")
    line = LINE.replace(".csv", ".parquet") + " --by-journey --keep"
    assert "--keep for columns of plain values" in run(f"{line} items", status=1).stderr
    run(f"{line} at")
    assert "2024-01-01 09:30:00+01:00" in Path("jaxmta-attribute/by_journey.csv").read_text()


def test_errors_and_warnings_are_single_lines_that_name_flags(run):
    Path("log.csv").write_text("u,time_unit,c,won\n1,17,A,1\n")
    error = run("attribute log.csv --user u --time time_unit --channel c --conversion won", status=1).stderr
    assert error.startswith("Error: column 'time_unit' of log.csv") and error.count("\n") == 1
    assert "Pass --time-unit ('s'," in error and "or --date-format '%Y%m%d'" in error
    assert run(LINE.replace("--path path", "--path a,b"), status=1).stderr.endswith("repeat the flag.\n")
    warning = run(LINE.replace("--resamples 0", "")).stderr
    assert warning == "Warning: linear: the intervals rest on 2 conversions, too few for them to hold. Add data.\n"


@pytest.mark.parametrize(
    ("command", "message", "wanted"),
    [
        (
            "delay",
            "as_of.csv has no click up to as_of='a b'. Check as_of.",
            "as_of.csv has no click up to --as-of 'a b'. Check --as-of.",
        ),
        (
            "delay",
            "Check the columns' zones, or pass early_conversions='drop'.",
            "Check the columns' zones, or pass --early-conversions 'drop'.",
        ),
        ("attribute", 'Raise `bags` for "it\'s max_lag=3".', 'Raise --bags for "it\'s max_lag=3".'),
        ("mmm", "Use national=['a', 'b'], not chains=0.", "Use --national 'a' --national 'b', not --chains 0."),
        ("mmm", "has the opposite sign to spend_change", "has the opposite sign to spend_change"),
        ("allocate", "Lengthen max_lag.", "Lengthen --max-lag (of `jaxmta mmm`)."),
    ],
)
def test_options_become_flags_and_the_users_text_stays(command, message, wanted):
    assert wording.translate(message, click.Context(COMMANDS.commands[command], click.Context(COMMANDS))) == wanted


def test_each_reworded_phrase_is_still_the_librarys():
    package = Path(jaxmta.__file__).parent
    source = "".join(path.read_text("utf-8") for path in package.rglob("*.py") if path.parent.name != "cli")
    assert [phrase for phrase in wording._PHRASES if phrase.strip("; ") not in source] == []


def test_help_loads_no_heavy_library():
    script = """
import runpy, sys
for command in ("--help", "mmm"):
    sys.argv = ["jaxmta", command, "--help"]
    try:
        runpy.run_module("jaxmta", run_name="__main__")
    except SystemExit:
        print("loaded:", {"numpy", "polars", "jax", "matplotlib"} & set(sys.modules))
"""
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": "unused"}
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment).stdout
    assert printed.count("loaded: set()") == 2 and "allocate" in printed and "--lift-tests" in printed


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_ends_a_call_that_python_cannot_interrupt(number):
    script = """
import hashlib, polars, tempfile
from jaxmta import atomic
from jaxmta.cli import interrupts
tempfile.tempdir = "."
with interrupts.watched(), atomic.writing("half.npz"), tempfile.TemporaryDirectory():
    print(flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)  # many minutes in C, as a compiler is
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            assert len(everything()) > 1
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.2)
            process.send_signal(number)
            assert process.wait(60) == 130 and everything() == ["paths.csv"]
        finally:
            process.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="the folder is Linux's")
def test_the_cache_is_private_bounded_and_holds_small_programs(tmp_path):
    script = "from jaxmta.cli import cache; cache.turn_on(); import jax; jax.jit(lambda x: x + 1)(1)"
    script += "; print(jax.config.jax_compilation_cache_max_size)"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, env=environment | {"XDG_CACHE_HOME": str(tmp_path)}
    )
    folder = tmp_path / "jaxmta" / "compiled"
    assert int(done.stdout) == cache.MOST_BYTES and folder.stat().st_mode & 0o777 == 0o700
    assert list(folder.glob("jit__lambda*-cache"))


@pytest.mark.skipif(sys.platform != "linux", reason="its cap on memory is Linux's")
def test_the_benchmark_runs():
    command = [sys.executable, "-m", "benchmarks.commands", "--tiny", "--repeats", "1"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert "| attribute" in done.stdout, done.stderr
