import importlib
import sys

import pytest


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("mmm", "jaxmta, shared posterior"),
        ("mmm_geo", "jaxmta, like model"),
        ("mmm_accuracy", "jaxmta, with one lift test"),
        ("mmm_calibration", "Corrected p-value"),
        ("mmm_paper", "media_3 at 1"),
    ],
)
def test_the_benchmark_runs(name, wanted, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "--tiny"])
    importlib.import_module(f"benchmarks.{name}").main()
    printed = capsys.readouterr().out
    assert wanted in printed and "nan" not in printed
