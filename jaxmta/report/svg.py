"""A plot as SVG to set inside a page. Its text stays text, so the reader's own fonts show any script."""

import io
import re
import threading
import warnings

from markupsafe import Markup
from matplotlib import style as styles

from jaxmta.report.page import Draw
from jaxmta.report.plots import style

_PANEL = (style.WIDTH / 3, 2.2)
_INK = "#26303B"
_SETTINGS = {
    "svg.fonttype": "none",
    "font.family": "DejaVu Sans",  # it comes with matplotlib, and is wide enough to leave room for any other
    "font.size": 9.5,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], _INK),
}
_SETTINGS_IN_USE = threading.Lock()  # matplotlib reads them from one global table


def drawn(draw: Draw, name: str, small: bool = False) -> Markup:
    """The same picture whatever the user's matplotlib settings. `name` keeps its ids apart from other pictures'."""
    file = io.StringIO()
    with _SETTINGS_IN_USE, styles.context(["default", _SETTINGS | {"svg.hashsalt": name}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = style.Sheet(figsize=(style.WIDTH, 3), layout="constrained")
        draw(figure.add_subplot())
        if small:
            figure.set_size_inches(_PANEL)
        figure.savefig(
            file, format="svg", transparent=True, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    return Markup(re.sub(r"<[^>]*>\s*", _tidied, file.getvalue()[file.getvalue().index("<svg") :]))


def _tidied(tag: re.Match[str]) -> str:
    """Without the ids that every picture repeats, digits too fine to see, or indents. Text between tags is kept."""
    text = re.sub(r'(?<=^<g) id="[^"]*"| xmlns(:\w+)?="[^"]*"', "", tag[0])
    return " ".join(re.sub(r"(?<=\d\.\d\d)\d+", "", text).split())
