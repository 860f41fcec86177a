"""How an ESMM fit learnt, and whether its chances come true."""

import polars as pl
from matplotlib import ticker
from matplotlib.axes import Axes

import jaxmta
from jaxmta.report import words
from jaxmta.report.plots import sources, style

_COLOURS = dict(zip(words.TASKS, style.PALETTE, strict=False))
_MARKERS = dict(zip(words.TASKS, style.MARKERS, strict=False))


def plot_training(fit: "jaxmta.esmm.Fit", ax: Axes | None = None) -> Axes:
    """The loss on the training and the validation rows after each epoch, and the epoch that was kept."""
    sources.expect(fit, jaxmta.esmm.Fit, "esmm.fit")
    history, ax = fit.history[min(fit.best_epoch, 1) :], style.axes(ax, 2.8)  # the untrained loss would dwarf the rest
    epochs = history["epoch"].to_numpy()
    (training,) = ax.plot(epochs, history["training_loss"].to_numpy(), "o-", color=style.GREY, markersize=4)
    (validation,) = ax.plot(epochs, history["validation_loss"].to_numpy(), "o-", color=style.BLUE, markersize=4)
    kept = ax.axvline(fit.best_epoch, color=style.ORANGE, linestyle="--", zorder=1)
    style.legend(ax, [(training, "Training rows"), (validation, "Held-out rows"), (kept, "Kept")])
    style.amounts(ax.xaxis, "Passes over the data (epochs)")
    style.amounts(ax.yaxis, "Error (log loss)")
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    return ax


def plot_calibration(fit: "jaxmta.esmm.Fit | pl.DataFrame", ax: Axes | None = None) -> Axes:
    """The observed rate against the predicted one, in bins of the prediction. A right model lies on the diagonal.

    Args:
        fit: a fit, for its validation rows; or the table of `esmm.calibration`, for any rows and tasks.
    """
    columns = "task", "predicted", "observed", "low", "high"
    table = sources.table(fit, jaxmta.esmm.calibration, "esmm.calibration", *columns)
    ax, entries = style.axes(ax, 4, grid="both"), []
    for own in table.partition_by("task"):
        task, predicted = own["task"][0], own["predicted"].to_numpy()
        ax.vlines(predicted, own["low"].to_numpy(), own["high"].to_numpy(), color=_COLOURS[task], linewidth=1)
        (dots,) = ax.plot(predicted, own["observed"].to_numpy(), _MARKERS[task], color=_COLOURS[task], markersize=4)
        entries.append((dots, words.TASKS[task]))
    ax.axline((0, 0), slope=1, color=style.GREY, linestyle="--", linewidth=1, zorder=1)
    if len(entries) > 1:
        style.legend(ax, entries)
    most = 1.05 * table.select(pl.max_horizontal(pl.max("predicted", "high"))).item()
    ax.set(xlim=(0, most), ylim=(0, most))
    for axis, label in ((ax.xaxis, "Predicted"), (ax.yaxis, "Observed")):
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
        style.shares(axis, label)
    return ax
