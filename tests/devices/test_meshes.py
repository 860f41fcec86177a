"""Every case gives one answer on 1, 3 and 4 devices, and in two processes on loopback. See `run_cases.py`."""

import runpy
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
CASES = {path.stem: runpy.run_path(str(path)) for path in sorted((HERE / "cases").glob("*.py"))}


def run(folder, names, *extras):
    """Run a process for each list of extra arguments, all at once."""
    command = [sys.executable, HERE / "run_cases.py", folder, ",".join(names)]
    logs = [folder / f"{number}.log" for number in range(len(extras))]
    started = []
    try:
        for extra, log in zip(extras, logs, strict=True):
            with log.open("w") as file:
                started.append(subprocess.Popen([*command, *extra], stdout=file, stderr=file))
        codes = [process.wait(timeout=900) for process in started]
    finally:
        for process in started:
            process.kill()
    assert not any(codes), "\n".join(log.read_text()[-4000:] for log in logs)
    return folder


def selected(request, fixture):
    return sorted({item.callspec.params["case"] for item in request.session.items if fixture in item.fixturenames})


@pytest.fixture(scope="module")
def in_one_process(request, tmp_path_factory):
    return run(tmp_path_factory.mktemp("one"), selected(request, "in_one_process"), [])


@pytest.fixture(scope="module")
def in_two_processes(request, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    return run(tmp_path_factory.mktemp("two"), selected(request, "in_two_processes"), [port, "0"], [port, "1"])


def assert_alike(case, expected, *others):
    expected = dict(np.load(expected))
    assert expected and all(np.isfinite(array).all() for array in expected.values())
    for other in others:
        found = dict(np.load(other))
        assert found.keys() == expected.keys()
        for name, array in expected.items():
            np.testing.assert_allclose(
                found[name], array, err_msg=f"{name} in {other.stem}", **CASES[case]["TOLERANCE"]
            )


@pytest.mark.parametrize("case", CASES)
def test_one_three_and_four_devices_agree(case, in_one_process):
    assert_alike(case, *(in_one_process / f"{case}-{count}.npz" for count in (1, 3, 4)))


@pytest.mark.parametrize("case", [name for name, case in CASES.items() if case["ACROSS_PROCESSES"]])
def test_two_processes_get_the_answer_of_one(case, in_one_process, in_two_processes):
    assert_alike(case, in_one_process / f"{case}-1.npz", *(in_two_processes / f"{case}-process{n}.npz" for n in (0, 1)))
