"""The results as tables, and as JSON."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from statistics import geometric_mean
from typing import Any

import tensorflow as tf

from tf_csr_ops.bench.engines import OURS
from tf_csr_ops.bench.reports import yardsticks
from tf_csr_ops.bench.reports.yardsticks import Figures
from tf_csr_ops.bench.runner import Results, Row
from tf_csr_ops.bench.tables import TABLES
from tf_csr_ops.bench.tables.sparse import PRODUCT
from tf_csr_ops.bench.tables.table import MemoryUnit, Table
from tf_csr_ops.python.runtime import info

# The title, the unit and the legend of each yardstick, by its key in the JSON.
_YARDSTICKS = {
    "speed_up_over_best_peer": (
        "best peer",
        "x",
        "our speed-up over the faster of MKL and GraphBLAS, or on a GPU of stock and CuPy",
    ),
    "speed_up_over_best_unsorted_peer": (
        "unsorted",
        "x",
        "the same if MKL does not sort the rows of its result, as the others do",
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


def _time_ratios(row: Row) -> Figures:
    return {column: ratio for column in row.measurements if (ratio := _ratio(row, column))}


def _figure(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def _count(value: int) -> str:
    return f"{_figure(value / 1e6)}M" if value >= 100_000 else str(value)


def _time_cell(row: Row, column: str) -> str:
    cell, ratio = row.measurements[column], _ratio(row, column)
    if cell.milliseconds is None:
        return "failed"
    time = f"{_figure(cell.milliseconds)} ±{cell.spread / cell.milliseconds:.0%}"
    return time + (f" ({_figure(ratio)}x)" if ratio else "")


def _megabytes(peak: int | None) -> str:
    return "" if peak is None else f"{_figure(peak / 1e6)} MB"


def _memory_cell(table: Table, row: Row) -> str:
    peak = row.measurements[OURS].peak_bytes
    if table.memory is MemoryUnit.MEGABYTES:
        return _megabytes(peak)
    size = row.result_bytes + (table.memory is MemoryUnit.OPERANDS_AND_RESULT) * row.operand_bytes
    # Memory is counted in pages, which is too coarse for a size below a megabyte.
    return "" if peak is None or size < 2**20 else f"{peak / size:.2f}x"


def _cells(name: str, row: Row, ratios: Sequence[str]) -> dict[str, str]:
    table = TABLES[name]
    cells = {"case": row.case}
    if name == PRODUCT:
        cells |= {"terms": _count(row.products), "nnz": _count(row.nnz)}
    cells |= {_COUNT_TITLES.get(key, key): str(count) for key, count in row.counts.items()}
    cells |= {column: _time_cell(row, column) for column in row.measurements}
    values = yardsticks.ratios_of_row(table, row)
    cells |= {title: f"{_figure(values[title])}x" if title in values else "" for title in ratios}
    if table.memory not in (None, MemoryUnit.MEGABYTES_OF_EACH_COLUMN):
        cells["memory"] = _memory_cell(table, row)
    return cells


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


def _summary_records(
    rows: Sequence[Row], figures: Sequence[Figures], form: Callable[[str, float], str]
) -> list[dict[str, str]]:
    """The last lines of a table. `form` gives the text for a value of the named figure."""
    summaries: dict[str, Callable[[list[float]], float]] = {"geometric mean": geometric_mean}
    if len(rows) > 1:
        summaries |= {"lowest": min, "highest": max}
    return [
        {"case": f"{title}, {kind}"} | {name: form(name, value) for name, value in values.items()}
        for title, summarise in summaries.items()
        for kind, values in yardsticks.summaries(rows, figures, summarise).items()
    ]


def _memory_table(rows: Sequence[Row]) -> list[str]:
    records = [
        {"case": row.case}
        | {column: _megabytes(cell.peak_bytes) for column, cell in row.measurements.items()}
        for row in rows
    ]
    return ["Peak memory above the inputs and the weights", "", *_markdown(records), ""]


def _table(name: str, rows: Sequence[Row]) -> list[str]:
    figures = [_time_ratios(row) | yardsticks.ratios_of_row(TABLES[name], row) for row in rows]
    ratios = [title for title in TABLES[name].ratios if any(title in each for each in figures)]
    records = [_cells(name, row, ratios) for row in rows]
    records += _summary_records(rows, figures, lambda _, value: f"{_figure(value)}x")
    failures = [
        f"{row.case}, {column}: {measurement.error}"
        for row in rows
        for column, measurement in row.measurements.items()
        if measurement.error
    ]
    return [TABLES[name].title, "", *_markdown(records), "", TABLES[name].legend, *failures, ""]


def _yardsticks_as_json(device: str, results: Results) -> dict[str, Any]:
    rows = results.tables[PRODUCT]
    figures = [yardsticks.of_product(row, device, results.copy_rate) for row in rows]
    return {"copy_bytes_per_second": results.copy_rate, **_figures_as_json(rows, figures)}


def _figures_as_json(rows: Sequence[Row], figures: Sequence[Figures]) -> dict[str, Any]:
    return {
        "cases": [{"case": row.case, **each} for row, each in zip(rows, figures, strict=True)],
        "means": yardsticks.summaries(rows, figures),
    }


def _yardstick_table(device: str, results: Results) -> list[str]:
    rows = results.tables[PRODUCT]
    figures = [yardsticks.of_product(row, device, results.copy_rate) for row in rows]
    shown = {name: form for name, form in _YARDSTICKS.items() if any(name in f for f in figures)}

    def text(name: str, value: float) -> str:
        return _figure(value) + shown[name][1]

    by_key = [
        {"case": row.case} | {name: text(name, value) for name, value in each.items()}
        for row, each in zip(rows, figures, strict=True)
    ]
    records = [
        {"case": record["case"]}
        | {title: record.get(name, "") for name, (title, _, _) in shown.items()}
        for record in by_key + _summary_records(rows, figures, text)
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
        "Milliseconds: the median, ± half the distance between the quartiles.",
        "Each timed result matched SciPy's or NumPy's.",
        "",
    ]
    for name, rows in results.tables.items():
        lines += _table(name, rows)
        if name == PRODUCT:
            lines += _yardstick_table(device, results)
        if TABLES[name].memory is MemoryUnit.MEGABYTES_OF_EACH_COLUMN:
            lines += _memory_table(rows)
    return "\n".join(lines)


def _device_as_json(device: str, results: Results) -> dict[str, Any]:
    data: dict[str, Any] = {"hardware": info.describe_device(device.upper())}
    for name, rows in results.tables.items():
        cases = list(map(asdict, rows))
        means = yardsticks.summaries(rows, list(map(_time_ratios, rows)))
        if name == PRODUCT:
            data |= {"cases": cases, "mean_speed_ups": means}
            data["yardsticks"] = _yardsticks_as_json(device, results)
        else:
            data[name] = {"cases": cases, "mean_time_ratios": means}
            if TABLES[name].ratios:
                ratios = [yardsticks.ratios_of_row(TABLES[name], row) for row in rows]
                data[name]["ratios"] = _figures_as_json(rows, ratios)
    return data


def as_json(results: dict[str, Results]) -> dict[str, Any]:
    devices = {device: _device_as_json(device, each) for device, each in results.items()}
    return {"build": info.build_info(), "tensorflow": tf.__version__, "devices": devices}
