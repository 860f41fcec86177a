"""The library's messages in the command line's words: flags where it names Python's options."""

import re
from collections.abc import Mapping

import click

_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_VALUE = rf"{_QUOTED}|\[(?:{_QUOTED}|, )*\]|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|inf|nan"
_OPTION = re.compile(
    rf"(?P<quoted>{_QUOTED})|`(?P<marked>\w+)`|(?<![\w./\\-])"
    rf"(?:(?P<set>\w+)=(?P<value>{_VALUE})?|(?P<bare>[a-z]+(?:_[a-z]+)+)(?![\w/\\]|\.\w))"
)
_PHRASES = {  # what has no flag of the same name
    "conversions and click_id go": "--conversion-table and --click-id go",
    "values in `conversion`": "values in --conversion-label",
    "in read_events": "for an event log",
    "in read_paths": "for a path table",
    "Read one with read_events": "Give one, with --user, --time and --channel",
    "; where follow-up is short, method='lbfgs' needs far fewer steps than 'em'": "",
    "or as one of groups": "or name it in --by",
    ", or the learning rate of the optimizer": "",
    ", or narrow the priors": ", or give --roas ranges",
    "geo= to mmm.read": "--geo to `jaxmta mmm`",
    "a budget.Bound with unit='share'": "--share",
    "Bound the total": "Pass --total instead",
    "Check total and ": "Check --total and --",
    "plan.beyond_data": "beyond_data.csv",
    "Load it with parts=": "Open it in Python, with parts=",
}


def translate(message: str, context: click.Context) -> str:
    """The message for someone who ran this command. Their own text, which is in quotes, stays as it is."""
    for phrase, replacement in _PHRASES.items():
        message = message.replace(phrase, replacement)
    message = re.sub(r"^(mmm\.read|read_\w+) names ", "the command names ", message)
    flags = _flags_of_others(context) | _flags(context.command)
    return _OPTION.sub(lambda match: _as_flag(match, flags), message) + _hint(message)


def flag(name: str) -> str:
    """The flag that an option of the library has."""
    return "--" + name.replace("_", "-")


def _flags(command: click.Command) -> dict[str, str]:
    spellings = (spelling for parameter in command.params for spelling in parameter.opts if spelling.startswith("--"))
    return {spelling[2:].replace("-", "_"): spelling for spelling in spellings}


def _flags_of_others(context: click.Context) -> dict[str, str]:
    """A saved fit brings the warnings of the command that made it, so a flag may be another command's."""
    commands = getattr(context.find_root().command, "commands", {})
    return {
        name: f"{own} (of `jaxmta {command}`)"
        for command in commands
        for name, own in _flags(commands[command]).items()
    }


def _as_flag(match: re.Match[str], flags: Mapping[str, str]) -> str:
    own = flags.get(match["marked"] or match["set"] or match["bare"])
    if own is None or not match["value"]:
        return own or match[0]
    values = re.findall(_QUOTED, match["value"]) if match["value"].startswith("[") else [match["value"]]
    return " ".join(f"{own} {value}" for value in values) or own


def _hint(message: str) -> str:
    if re.search(r"has no column '[^']*,", message):
        return " To name several columns, repeat the flag."
    return " If that leaves none, pass --no-national." if "pass national=" in message else ""
