"""The results as tables, and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import tensorflow as tf

from tf_csr_ops.bench.engines import OURS
from tf_csr_ops.bench.reports import yardsticks
from tf_csr_ops.bench.runner import Results, Row
from tf_csr_ops.bench.tables import PRODUCT, TABLES, MemoryUnit, Table
from tf_csr_ops.python.runtime import info

# The title, the unit and the legend of each yardstick, by its key in the JSON.
_YARDSTICKS = {
    "speed_up_over_best_peer": (
        "best peer",
        "x",
        "our speed-up over the faster of MKL and GraphBLAS",
    ),
    "deterministic_speed_up": ("deterministic", "x", "the speed-up of that mode over CuPy"),
    "floor_milliseconds": ("floor", "", "the time to read A and B and write C at the copy rate"),
    "time_over_floor": ("over floor", "x", "our time over that"),
    "nanoseconds_per_product": ("time", " ns", "ours, per term"),
    "peak_bytes_per_product": ("memory", " B", "our peak above the inputs, per term"),
}
# The heading of a column of counts, where it is not the key in the JSON.
_COUNT_TITLES = {"products": "terms"}


def _ratio(row: Row, column: str) -> float | None:
    """The column's time over that of the first."""
    first = next(iter(row.measurements))
    base, time = row.measurements[first].milliseconds, row.measurements[column].milliseconds
    return time / base if base and time and column != first else None


def _mean_ratios(rows: Sequence[Row]) -> dict[str, dict[str, float]]:
    ratios = [{c: ratio for c in row.measurements if (ratio := _ratio(row, c))} for row in rows]
    return yardsticks.means(rows, ratios)


def _figure(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def _count(value: int) -> str:
    return f"{_figure(value / 1e6)}M" if value >= 100_000 else str(value)


def _time_cell(row: Row, column: str) -> str:
    milliseconds, ratio = row.measurements[column].milliseconds, _ratio(row, column)
    if milliseconds is None:
        return "failed"
    return _figure(milliseconds) + (f" ({_figure(ratio)}x)" if ratio else "")


def _memory_cell(table: Table, row: Row) -> str:
    peak = row.measurements[OURS].peak_bytes
    if table.memory is MemoryUnit.MEGABYTES:
        return "" if peak is None else f"{_figure(peak / 1e6)} MB"
    size = row.result_bytes + (table.memory is MemoryUnit.OPERANDS_AND_RESULT) * row.operand_bytes
    # Memory is counted in pages, which is too coarse for a size below a megabyte.
    return "" if peak is None or size < 2**20 else f"{peak / size:.2f}x"


def _cells(name: str, row: Row) -> dict[str, str]:
    table = TABLES[name]
    cells = {"case": row.case}
    if name == PRODUCT:
        cells |= {"terms": _count(row.products), "nnz": _count(row.nnz)}
    cells |= {_COUNT_TITLES.get(key, key): str(count) for key, count in row.counts.items()}
    cells |= {column: _time_cell(row, column) for column in row.measurements}
    return cells | ({"memory": _memory_cell(table, row)} if table.memory else {})


def _markdown(records: Sequence[dict[str, str]]) -> list[str]:
    """The lines of a Markdown table, aligned so that it also reads well as plain text."""
    titles = list(records[0])
    cells = [titles, *([record.get(title, "") for title in titles] for record in records)]
    first, *others = (max(map(len, column)) for column in zip(*cells, strict=True))
    cells.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in others)])
    return [
        f"| {' | '.join([name.ljust(first), *map(str.rjust, rest, others)])} |"
        for name, *rest in cells
    ]


def _table(name: str, rows: Sequence[Row]) -> list[str]:
    records = [_cells(name, row) for row in rows]
    for kind, means in _mean_ratios(rows).items():
        ratios = {column: f"{_figure(mean)}x" for column, mean in means.items()}
        records.append({"case": f"geometric mean, {kind}", **ratios})
    failures = [
        f"{row.case}, {column}: {measurement.error}"
        for row in rows
        for column, measurement in row.measurements.items()
        if measurement.error
    ]
    return [TABLES[name].title, "", *_markdown(records), "", TABLES[name].legend, *failures, ""]


def _yardsticks_as_json(results: Results) -> dict[str, Any]:
    rows = results.tables[PRODUCT]
    figures = [yardsticks.of_row(row, results.copy_rate) for row in rows]
    return {
        "copy_bytes_per_second": results.copy_rate,
        "cases": [{"case": row.case, **each} for row, each in zip(rows, figures, strict=True)],
        "means": yardsticks.means(rows, figures),
    }


def _yardstick_table(results: Results) -> list[str]:
    data = _yardsticks_as_json(results)
    means = [{"case": f"geometric mean, {kind}", **each} for kind, each in data["means"].items()]
    shown = {name: form for name, form in _YARDSTICKS.items() if any(name in m for m in means)}
    records = [
        {"case": figures["case"]}
        | {
            title: _figure(figures[name]) + unit if name in figures else ""
            for name, (title, unit, _) in shown.items()
        }
        for figures in (*data["cases"], *means)
    ]
    legend = [f"{title}: {meaning}." for title, _, meaning in shown.values()]
    if results.copy_rate:
        legend.append(
            f"The copy rate is {_figure(results.copy_rate / 1e9)} GB/s, read plus written."
        )
    return ["The product, by other yardsticks", "", *_markdown(records), "", *legend, ""]


def as_text(device: str, results: Results) -> str:
    lines = [
        f"{device.upper()}: {info.describe_device(device.upper())}; TensorFlow {tf.__version__}",
        "Milliseconds. Each timed result matched SciPy's or NumPy's.",
        "",
    ]
    for name, rows in results.tables.items():
        lines += _table(name, rows)
        if name == PRODUCT:
            lines += _yardstick_table(results)
    return "\n".join(lines)


def _device_as_json(device: str, results: Results) -> dict[str, Any]:
    data: dict[str, Any] = {"hardware": info.describe_device(device.upper())}
    for name, rows in results.tables.items():
        cases, means = list(map(asdict, rows)), _mean_ratios(rows)
        if name == PRODUCT:
            data |= {"cases": cases, "mean_speed_ups": means}
            data["yardsticks"] = _yardsticks_as_json(results)
        else:
            data[name] = {"cases": cases, "mean_time_ratios": means}
    return data


def as_json(results: dict[str, Results]) -> dict[str, Any]:
    devices = {device: _device_as_json(device, each) for device, each in results.items()}
    return {"build": info.build_info(), "tensorflow": tf.__version__, "devices": devices}
