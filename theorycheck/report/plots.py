"""An experiment's plots as matplotlib figures, for image files and papers."""

from typing import TYPE_CHECKING

import numpy as np

from theorycheck.engine.rates import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw(plot: Plot) -> "Figure":
    """A figure that belongs to no window. Its labels are plain text.

    Args:
        plot: One of a result's ``plots``, or your own `Plot`.
    """
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.set(xscale="log" if plot.log_x else "linear", yscale="log" if plot.log_y else "linear")
    handles = []
    for i, series in enumerate(plot.series):
        colour = f"C{i}"
        shape = {"points": "o", "line": "-", "bound": "--"}[series.style]
        handles += axes.plot(series.x, series.y, shape, color=colour, markersize=4)
        if series.low is not None and series.high is not None:
            # An end far from its point is one that the data do not bound: it must not set the scale.
            y = np.array(series.y)
            least, most = (y / 100, y * 100) if plot.log_y else (-np.inf, np.inf)
            axes.vlines(series.x, np.maximum(series.low, least), np.minimum(series.high, most), color=colour)
    axes.set_title(plot.title, parse_math=False)
    axes.set_xlabel(plot.x_label, parse_math=False)
    axes.set_ylabel(plot.y_label, parse_math=False)
    axes.grid(alpha=0.25)
    labels = [series.label for series in plot.series]
    if len(labels) > 5:  # inside the axes they would cover the data
        figure.set_figheight(4.2 + 0.11 * len(labels))
        legend = figure.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False)
    else:
        legend = axes.legend(handles, labels, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
