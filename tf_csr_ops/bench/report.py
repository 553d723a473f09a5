"""The results as tables, and as JSON."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import tensorflow as tf

from tf_csr_ops.bench.engines import OURS
from tf_csr_ops.bench.runner import Row
from tf_csr_ops.bench.tables import PRODUCT, TABLES, MemoryUnit, Table
from tf_csr_ops.python import info


def _ratio(row: Row, column: str) -> float | None:
    """The column's time over that of the first."""
    first = next(iter(row.measurements))
    base, time = row.measurements[first].milliseconds, row.measurements[column].milliseconds
    return time / base if base and time and column != first else None


def _mean_ratios(rows: Sequence[Row]) -> dict[str, dict[str, float]]:
    """Geometric means for singles and for batches, over the cases in which both sides ran."""
    means: dict[str, dict[str, float]] = {}
    for kind, batched in (("singles", False), ("batches", True)):
        for column in rows[0].measurements:
            ratios = [_ratio(row, column) for row in rows if row.batched == batched]
            if any(ratios):
                means.setdefault(kind, {})[column] = statistics.geometric_mean(filter(None, ratios))
    return means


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
    # Below a megabyte, the count of pages says little.
    return "" if peak is None or size < 2**20 else f"{peak / size:.2f}x"


def _cells(name: str, row: Row) -> dict[str, str]:
    table = TABLES[name]
    cells = {"case": row.case}
    if name == PRODUCT:
        cells |= {"products": _count(row.products), "nnz": _count(row.nnz)}
    cells |= {title: str(count) for title, count in row.counts.items()}
    cells |= {column: _time_cell(row, column) for column in row.measurements}
    return cells | ({"memory": _memory_cell(table, row)} if table.memory else {})


def _markdown(records: Sequence[dict[str, str]]) -> list[str]:
    """Aligned, so that it also reads as plain text."""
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


def as_text(device: str, tables: dict[str, list[Row]]) -> str:
    lines = [
        f"{device.upper()}: {info.describe_device(device.upper())}; TensorFlow {tf.__version__}",
        "Milliseconds. Each timed result matched SciPy's or NumPy's.",
        "",
    ]
    return "\n".join(lines + [line for item in tables.items() for line in _table(*item)])


def _device_as_json(device: str, tables: dict[str, list[Row]]) -> dict[str, Any]:
    results: dict[str, Any] = {"hardware": info.describe_device(device.upper())}
    for name, rows in tables.items():
        cases, means = list(map(asdict, rows)), _mean_ratios(rows)
        if name == PRODUCT:
            results |= {"cases": cases, "mean_speed_ups": means}
        else:
            results[name] = {"cases": cases, "mean_time_ratios": means}
    return results


def as_json(results: dict[str, dict[str, list[Row]]]) -> dict[str, Any]:
    devices = {device: _device_as_json(device, tables) for device, tables in results.items()}
    return {"build": info.build_info(), "tensorflow": tf.__version__, "devices": devices}
