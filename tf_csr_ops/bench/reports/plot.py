"""The product table as a plot, made from the JSON form of the results."""

import importlib.util
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tf_csr_ops.bench.engines import OURS

# Each peer's label, marker and colour. The colours are Okabe and Ito's, for colour-blind readers.
_PEERS = {
    "stock": ("stock TensorFlow", "o", "#E69F00"),
    "scipy": ("SciPy", "^", "#999999"),
    "mkl": ("MKL", "s", "#0072B2"),
    "mkl, unsorted": ("MKL, unsorted", "x", "#56B4E9"),
    "graphblas": ("GraphBLAS", "D", "#009E73"),
    "cupy": ("cuSPARSE (CuPy)", "+", "#000000"),
    "eigen": ("our Eigen back end", "v", "#CC79A7"),
    "cusparse": ("our cuSPARSE back end", "<", "#D55E00"),
}
_SUFFIXES = (".svg", ".png", ".pdf")
# Keep the labels as text instead of outlines, and make the same results give the same file.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "tf_csr_ops"}
# Hollow markers do not hide one another.
_STYLE = {"font.size": 9, "markers.fillstyle": "none", "lines.markeredgewidth": 1.4}
_WIDTH_INCHES, _ROW_INCHES = 8, 0.2
_ROWS_FOR_LABELS = 4  # A panel's title and axis are as high as this many rows.

Panel = dict[str, dict[str, float]]  # Our speed-up, by case and peer.


def check_can_write(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"cannot plot to {path}: it must end in {', '.join(_SUFFIXES)}")
    if not importlib.util.find_spec("matplotlib"):
        raise ValueError("a plot needs matplotlib, which the extra [bench] has")


def _speed_ups(measurements: dict[str, Any]) -> dict[str, float]:
    times = {name: cell["milliseconds"] for name, cell in measurements.items()}
    return {peer: times[peer] / times[OURS] for peer in _PEERS if times.get(peer) and times[OURS]}


def panels_of(results: dict[str, Any]) -> dict[str, Panel]:
    """A panel for each device in one run's results, by the panel's title."""
    return {
        f"{device.upper()}: {tables['hardware']}": {
            row["case"]: _speed_ups(row["measurements"]) for row in tables.get("cases", [])
        }
        for device, tables in results["devices"].items()
    }


def read_panels(paths: Iterable[Path]) -> dict[str, Panel]:
    """Reads the panels from JSON files. Runs on the same hardware share a panel."""
    panels: dict[str, Panel] = {}
    for path in paths:
        try:
            for title, panel in panels_of(json.loads(path.read_text())).items():
                panels.setdefault(title, {}).update(panel)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} was not written by --json: {error!r}") from error
    return panels


def _draw(axes: Any, title: str, panel: Panel) -> None:
    from matplotlib import ticker

    for peer, (label, marker, colour) in _PEERS.items():
        if points := [
            (ratios[peer], y) for y, ratios in enumerate(panel.values()) if peer in ratios
        ]:
            axes.plot(*zip(*points, strict=True), marker, color=colour, label=label)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_title(title, loc="left", fontweight="bold")
    axes.set_yticks(range(len(panel)), list(panel), parse_math=False)
    axes.set(xscale="log", ylim=(len(panel) - 0.5, -0.5))
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, 0.5), max(high, 2))
    steps = (1, 2, 5) if high / low < 1e4 else (1,)
    axes.xaxis.set(
        major_locator=ticker.LogLocator(subs=steps),
        major_formatter=ticker.StrMethodFormatter("{x:g}x"),
        minor_locator=ticker.NullLocator(),
    )
    axes.grid(color="0.9")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def write(panels: dict[str, Panel], path: Path) -> None:
    from matplotlib import figure, style

    panels = {title: panel for title, panel in panels.items() if any(panel.values())}
    if not panels:
        raise ValueError("there is nothing to plot: no product was timed beside a peer's")
    rows = [max(len(panel), _ROWS_FOR_LABELS) for panel in panels.values()]
    height = _ROW_INCHES * (sum(rows) + _ROWS_FOR_LABELS * len(rows))
    with style.context(["default", _SVG, _STYLE]):
        plot = figure.Figure((_WIDTH_INCHES, height), layout="constrained")
        grid = plot.subplots(len(panels), squeeze=False, height_ratios=rows)
        for axes, (title, panel) in zip(grid.flat, panels.items(), strict=True):
            _draw(axes, title, panel)
        grid[-1, 0].set_xlabel("Our speed-up on the sparse product. Left of the line, we lose.")
        plot.savefig(path, metadata={"Date": None} if path.suffix.lower() == ".svg" else None)
