"""The results as a table, and as JSON."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import tensorflow as tf

from tf_csr_ops.bench.engines import OURS
from tf_csr_ops.bench.runner import Row
from tf_csr_ops.python import info

_LEGEND = """\
Milliseconds, with our speed-up in brackets. Each timed result matched SciPy's.
memory: our peak above the inputs, over the size of the result."""


def _speed_up(row: Row, engine: str) -> float | None:
    ours, theirs = row.measurements[OURS].milliseconds, row.measurements[engine].milliseconds
    return theirs / ours if ours and theirs else None


def mean_speed_ups(rows: Sequence[Row]) -> dict[str, dict[str, float]]:
    """Geometric means for singles and for batches, over the cases in which both sides ran."""
    means: dict[str, dict[str, float]] = {}
    for kind, batched in (("singles", False), ("batches", True)):
        for engine in rows[0].measurements:
            ratios = [_speed_up(row, engine) for row in rows if row.batched == batched]
            if engine != OURS and any(ratios):
                means.setdefault(kind, {})[engine] = statistics.geometric_mean(filter(None, ratios))
    return means


def _figure(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def _count(value: int) -> str:
    return f"{_figure(value / 1e6)}M" if value >= 100_000 else str(value)


def _time_cell(row: Row, engine: str) -> str:
    milliseconds, ratio = row.measurements[engine].milliseconds, _speed_up(row, engine)
    if milliseconds is None:
        return "failed"
    return _figure(milliseconds) + (f" ({_figure(ratio)}x)" if ratio and engine != OURS else "")


def _memory_cell(row: Row) -> str:
    peak = row.measurements[OURS].peak_bytes
    # Below a megabyte, the count of pages says little.
    return "" if peak is None or row.result_bytes < 2**20 else f"{peak / row.result_bytes:.2f}x"


def table(device: str, rows: Sequence[Row]) -> str:
    """In Markdown, aligned so that it also reads as plain text."""
    engines = list(rows[0].measurements)
    cells = [["case", "products", "nnz", *engines, "memory"]]
    for row in rows:
        times = [_time_cell(row, engine) for engine in engines]
        cells.append([row.case, _count(row.products), _count(row.nnz), *times, _memory_cell(row)])
    for kind, means in mean_speed_ups(rows).items():
        ratios = [f"{_figure(means[engine])}x" if engine in means else "" for engine in engines]
        cells.append([f"geometric mean, {kind}", "", "", *ratios, ""])

    first, *others = (max(map(len, column)) for column in zip(*cells, strict=True))
    cells.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in others)])
    lines = [
        f"| {' | '.join([name.ljust(first), *map(str.rjust, rest, others)])} |"
        for name, *rest in cells
    ]
    failures = [
        f"{row.case}, {engine}: {measurement.error}"
        for row in rows
        for engine, measurement in row.measurements.items()
        if measurement.error
    ]
    title = f"{device.upper()}: {info.describe_device(device.upper())}; TensorFlow {tf.__version__}"
    return "\n".join([title, "", *lines, "", _LEGEND, *failures, ""])


def as_json(results: dict[str, list[Row]]) -> dict[str, Any]:
    devices = {
        device: {
            "hardware": info.describe_device(device.upper()),
            "cases": [asdict(row) for row in rows],
            "mean_speed_ups": mean_speed_ups(rows),
        }
        for device, rows in results.items()
    }
    return {"build": info.build_info(), "tensorflow": tf.__version__, "devices": devices}
