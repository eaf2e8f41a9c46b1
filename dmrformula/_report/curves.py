"""Lines in one panel for each topic: expected shares over a covariate, and chains over draws."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dmrformula._models.estimates import Floats
from dmrformula._report import canvas as style
from dmrformula._report.canvas import Canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 20
MOST_ON_ONE_AXES = 4


def curves(
    rows: pd.DataFrame,
    labels: Mapping[str, str],
    canvas: Canvas,
    *,
    xlabel: str,
    ylabel: str,
    legend: str = "",
    note: str = "",
) -> "Figure":
    """`rows` has ``topic``, ``x`` and ``series`` beside the columns of a tidy table."""
    topics = list(rows["topic"].unique())
    if canvas.ax is not None and len(topics) > 1:
        merged = (rows["topic"].map(labels) + ", " + rows["series"]).str.removesuffix(", ")
        rows, legend, topics = rows.assign(series=merged, topic=""), "", [""]
    series = list(rows["series"].unique())
    style.check_series(len(series))
    figure, axes, width = _panels(canvas, len(topics), len(series) > 1)
    handles = {}
    for ax, topic in zip(axes, topics, strict=True):
        for name, part in rows[rows["topic"] == topic].sort_values("x").groupby("series"):
            colour, _, dashes = style.series_style(series.index(name))
            x = part["x"]
            ax.fill_between(x, part["conf_low"], part["conf_high"], color=colour, alpha=0.2, lw=0)
            handles[name] = ax.plot(x, part["estimate"], color=colour, ls=dashes, lw=1.3)[0]
        ax.set_ylim(bottom=0)
        ax.margins(x=0)
        ax.locator_params(axis="y", nbins=4)
        _mark_x(ax, rows["x"], 6 if len(axes) == 1 and canvas.ax is None else 4 + (width > 30))
        style.set_title(ax, labels.get(topic, topic), width)
    canvas.label(figure, xlabel, ylabel, note)
    canvas.legend(figure, [handles[name] for name in series], series, legend)
    return figure


def traces(
    draws: Floats,
    positions: np.ndarray,
    titles: Sequence[str],
    canvas: Canvas,
    ylabel: str,
    note: str,
) -> "Figure":
    """`draws` is chains by draws by panels."""
    figure, axes, width = _panels(canvas, len(titles), len(draws) > 1)
    for ax, title, chains in zip(axes, titles, np.moveaxis(draws, 2, 0), strict=True):
        for i, chain in enumerate(chains):
            ax.plot(positions, chain, color=style.series_style(i)[0], linewidth=0.5, alpha=0.75)
        ax.margins(x=0)
        ax.locator_params(nbins=4)
        style.set_title(ax, title, width)
    canvas.label(figure, "Draw", ylabel, note)
    from matplotlib.lines import Line2D

    keys = [Line2D([], [], color=style.series_style(i)[0]) for i in range(len(draws))]
    canvas.legend(figure, keys, [f"chain {i}" for i in range(len(draws))])
    return figure


def _panels(canvas: Canvas, n: int, has_legend: bool) -> tuple["Figure", list["Axes"], int]:
    """Also the characters that fit in a panel's title."""
    columns = 2 if n == 4 else min(n, 3 if n <= 12 else 4)
    width, height, characters = {
        1: (4.5, 2.7, 60),
        2: (style.WIDTH, 2.2, 48),
        3: (style.WIDTH, 1.75, 32),
        4: (style.WIDTH, 1.5, 23),
    }[columns]
    size = width, height * -(-n // columns) + 0.3 + 0.4 * has_legend
    return *canvas.panels(n, columns, size, sharex=True), characters


def _mark_x(ax: "Axes", x: pd.Series, most: int) -> None:
    from matplotlib import dates, ticker

    if pd.api.types.is_datetime64_any_dtype(x):
        locator = dates.AutoDateLocator(x.dt.tz, minticks=2, maxticks=most + 1)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, x.dt.tz))
    else:  # years must read 2010, not 2010.0 or +2e3
        ax.xaxis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10]))
        ax.xaxis.set_major_formatter(ticker.ScalarFormatter(useOffset=False))
