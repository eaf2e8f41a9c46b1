"""What all figures share: their size, type and colours. No global setting is changed."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from dmrformula._report.escaping import for_plot, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH = 7.0  # inches: a journal's full page
FONT = 8.0
GREY = "#666666"
# Okabe and Ito's colours, without the yellow that vanishes on white.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
# Series also differ in shape, for print in grey. The lengths are coprime to that of the colours.
_MARKERS = "os^Dv<>P"
_DASHES = ("-", "--", "-.", ":")
MOST_SERIES = len(_COLOURS) * len(_DASHES)


@dataclass(frozen=True)
class Canvas:
    """Where to draw: on the user's `ax`, or on a new figure that pyplot knows unless `detached`."""

    ax: "Axes | None" = None
    detached: bool = False

    def panels(
        self,
        n: int,
        columns: int,
        size: tuple[float, float],
        sharex: bool = False,
        sharey: bool = False,
    ) -> tuple["Figure", list["Axes"]]:
        """A new figure with n panels, or the user's figure with their one."""
        from matplotlib.axes import Axes  # slow to import
        from matplotlib.figure import Figure

        if self.ax is not None:
            if not isinstance(self.ax, Axes):
                raise TypeError(
                    f"ax must be one matplotlib Axes, not {type(self.ax).__name__}. "
                    "Make one with: figure, ax = plt.subplots()"
                )
            return cast("Figure", self.ax.figure.figure), [_tidy(self.ax)]
        if self.detached:
            figure = Figure(figsize=size)
        else:
            from matplotlib import pyplot

            figure = pyplot.figure(figsize=size, dpi=150)
        grid = figure.subplots(
            -(-n // columns), columns, sharex=sharex, sharey=sharey, squeeze=False
        )
        figure.set_layout_engine("constrained", wspace=0.05, w_pad=0.05, h_pad=0.05)
        axes = list(grid.flat)
        for spare in axes[n:]:
            spare.remove()
        for ax in axes[max(n - columns, 0) : n]:  # the lowest of each column
            ax.tick_params(labelbottom=True)
        return figure, [_tidy(ax) for ax in axes[:n]]

    def label(self, figure: "Figure", x: str, y: str = "", note: str = "") -> None:
        """Label the axes of all panels at once; `note` says what was left out."""
        x = "\n".join(for_plot(line, 110) for line in (x, note) if line)
        if self.ax is not None or len(figure.axes) == 1:
            ax = self.ax or figure.axes[0]
            ax.set_xlabel(x, fontsize=FONT)
            ax.set_ylabel(for_plot(y), fontsize=FONT)
            return
        figure.supxlabel(x, fontsize=FONT)
        if y:
            room = int(figure.get_figheight() * 72 / FONT / 0.6)  # characters
            figure.supylabel(textwrap.fill(for_plot(y), room), fontsize=FONT)

    def legend(
        self, figure: "Figure", handles: Sequence[Any], labels: Sequence[str], title: str = ""
    ) -> None:
        """Above a figure of our own, where it hides no data. One series needs none."""
        if len(labels) < 2:
            return
        names = [for_plot(label) for label in labels]
        style: dict[str, Any] = {"fontsize": FONT, "title_fontsize": FONT, "edgecolor": "none"}
        style["title"] = for_plot(title) or None
        if self.ax is not None:
            self.ax.legend(handles, names, **style)
            return
        columns = int(figure.get_figwidth() * 72 / FONT / (0.6 * max(map(len, names)) + 5))
        figure.legend(handles, names, loc="outside upper center", ncols=max(columns, 1), **style)


def series_style(i: int) -> tuple[str, str, str]:
    """The colour, marker and dashes of the i-th series."""
    return _COLOURS[i % len(_COLOURS)], _MARKERS[i % len(_MARKERS)], _DASHES[i % len(_DASHES)]


def check_series(n: int) -> None:
    if n > MOST_SERIES:
        raise ValueError(
            f"One panel cannot tell {n:,} series apart (at most {MOST_SERIES}). Choose fewer "
            "topics, terms or groups, or leave out ax= to get several panels."
        )


def set_title(ax: "Axes", title: str, width: int) -> None:
    """Wrap a title to `width` characters."""
    lines = textwrap.wrap(shorten(title, 3 * width), width)
    ax.set_title("\n".join(for_plot(line, width) for line in lines), fontsize=FONT, loc="left")


def row_font(n_rows: int) -> float:
    return FONT if n_rows <= 30 else 7.0


def _tidy(ax: "Axes") -> "Axes":
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=FONT, length=2.5)
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_offset_text().set_fontsize(FONT)
    return ax
