"""One self-contained HTML page for a result."""

import dataclasses
import functools
import importlib
import os
from collections.abc import Iterable
from warnings import catch_warnings, simplefilter, warn_explicit

import jinja2

from jaxmta import atomic
from jaxmta.errors import DataError, FitWarning
from jaxmta.report import cells, page, svg

_PAGES = {  # by family; each is imported when it is first needed, so that attribution's reports do not wait for JAX
    "attribution": ("credit", "comparison", "stability"),
    "budget": ("budget",),
    "combine": ("combine",),
    "delay": ("delay",),
    "esmm": ("esmm",),
    "mmm": ("mmm", "validation"),
}


def html(result: object, *, data: object = None, title: str | None = None, warnings: Iterable[str] = ()) -> str:
    """The answer in plain words, how far to trust it, and the charts and tables. It loads nothing and has no script.

    Args:
        data: what the result does not hold, and its report can show. For attribution, the journeys add their top
            paths. For a delay fit, clicks add their nowcast and delay curve. For an ESMM fit, labelled rows
            replace those of its validation.
        title: the heading, in place of the question that the result answers.
        warnings: reasons for care of your own, listed once each after the result's, under how far to trust it.
    """
    if not isinstance(title, str | None):
        raise DataError(f"title={title!r} must be text.")
    added = [*warnings] if isinstance(warnings, Iterable) and not isinstance(warnings, str) else [warnings]
    if not all(isinstance(one, str) for one in added):
        raise DataError(f"warnings={warnings!r} must be a list of texts.")
    content = _describe(result, data, added)
    return _template().render(page=content, title=title or content.question)


def write(
    result: object,
    path: str | os.PathLike[str],
    *,
    data: object = None,
    title: str | None = None,
    warnings: Iterable[str] = (),
) -> None:
    """Write `html` to exactly this path, in UTF-8. The file appears whole or not at all."""
    with atomic.writing(path) as file:
        file.write(html(result, data=data, title=title, warnings=warnings).encode(errors="replace"))


def _describe(result: object, data: object, added: list[str]) -> page.Page:
    """The page, with any warning that `data` gives rise to, and the caller's."""
    for kind in type(result).__mro__:
        for name in _PAGES.get(kind.__module__.removeprefix("jaxmta.").partition(".")[0], ()):
            importlib.import_module(f"jaxmta.report.pages.{name}")
    with catch_warnings(record=True) as caught:
        simplefilter("always", FitWarning)
        content = page.describe(result, data)
    for one in caught:
        warn_explicit(one.message, one.category, one.filename, one.lineno)
    new = page.warned([*(str(one.message) for one in caught if one.category is FitWarning), *added])
    return dataclasses.replace(content, doubts=[*content.doubts, *(one for one in new if one not in content.doubts)])


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxmta.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"drawn": svg.drawn, "columns": cells.columns, "most_rows": cells.MOST_ROWS}
    return environment.get_template("report.html")
