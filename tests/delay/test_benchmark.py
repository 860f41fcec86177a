import subprocess
import sys
from pathlib import Path


def test_the_benchmark_runs_and_both_fits_are_near_the_truth():
    command = [sys.executable, "-m", "benchmarks.delay", "--tiny"]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    lines = [[cell.strip() for cell in line.split("|")] for line in printed.splitlines() if line.startswith("| ")]
    rows = [dict(zip(lines[0], line, strict=True)) for line in lines[1:]]
    assert [row["contender"] for row in rows] == ["jaxmta, same model", "jaxmta, defaults"]
    assert all(0 < float(row["error"]) < 0.06 for row in rows)
