"""Showing results: one self-contained HTML report for any of them, and the plots in it.

Each plot takes a result or its table, draws on `ax`, and returns it. Without `ax` it makes a pyplot figure.
"""

from jaxmta.report.document import html, write
from jaxmta.report.plots.attribution import plot_credit, plot_stability
from jaxmta.report.plots.budget import plot_frontier, plot_plan
from jaxmta.report.plots.contributions import plot_areas, plot_fit, plot_waterfall
from jaxmta.report.plots.curves import plot_carryover, plot_response
from jaxmta.report.plots.delay import plot_delay, plot_nowcast
from jaxmta.report.plots.esmm import plot_calibration, plot_training
from jaxmta.report.plots.returns import plot_prior, plot_roas
from jaxmta.report.plots.style import PALETTE
from jaxmta.report.plots.transitions import plot_transitions

__all__ = [
    "PALETTE",
    "html",
    "plot_areas",
    "plot_calibration",
    "plot_carryover",
    "plot_credit",
    "plot_delay",
    "plot_fit",
    "plot_frontier",
    "plot_nowcast",
    "plot_plan",
    "plot_prior",
    "plot_response",
    "plot_roas",
    "plot_stability",
    "plot_training",
    "plot_transitions",
    "plot_waterfall",
    "write",
]
