import functools
import shlex

import pytest
from click.testing import CliRunner

from jaxmta import report
from jaxmta.cli import COMMANDS


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in an empty folder. Its report is left blank, since drawing takes longer than the rest."""

    def invoke(line, status=0):
        result = CliRunner().invoke(COMMANDS, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(report, "html", lambda result, **_: f"<p>{type(result).__name__}")
    return invoke


class Reached(Exception):
    pass


@pytest.fixture
def call_of(run, monkeypatch):
    """The arguments with which a command calls one of the library's functions. The command ends there."""

    def find(module, name, line):
        @functools.wraps(getattr(module, name))
        def spy(*arguments, **options):
            raise Reached(*arguments, options)

        with monkeypatch.context() as patch, pytest.raises(Reached) as reached:
            patch.setattr(module, name, spy)
            run(line)
        return reached.value.args

    return find
