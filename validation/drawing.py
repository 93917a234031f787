"""Pictures of a comparison."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from validation.results import Plot, Result


def draw(results: Mapping[int, Result], path: Path) -> None:
    """Write a comparison's plots side by side, with every resolution on each."""
    panels = list(zip(*(result.plots for result in results.values()), strict=True))
    canvas = Canvas((4.6 * len(panels), 3.4), layout="constrained")
    for axes, plots in zip(canvas.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        _draw_reference(axes, plots[-1])
        for colour, (cells, plot) in enumerate(zip(results, plots, strict=True)):
            for dashes, curve in enumerate(plot.ours):
                style = ("-", "--", ":", "-.")[dashes % 4]
                axes.plot(curve.x, curve.y, f"C{colour}{style}", label=f"{cells} cells, {curve.name}".rstrip(", "))
        axes.legend(fontsize="small", frameon=False)
    canvas.savefig(path, dpi=90)


def _draw_reference(axes: Axes, plot: Plot) -> None:
    reference, margin = plot.reference, plot.limit * plot.reference.y
    axes.set(title=plot.title, xlabel=plot.x_label, ylabel=plot.y_label)
    axes.plot(reference.x, reference.y, "ko" if reference.measured else "k-", ms=3.5, lw=0.8, label=reference.name)
    if plot.limit:
        axes.fill_between(
            reference.x, reference.y - margin, reference.y + margin, fc="0.88", label=f"±{plot.limit:.0%}"
        )
