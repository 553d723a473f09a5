"""Figures that follow from the cells of a table, with no timing of their own."""

import statistics
from collections.abc import Callable, Collection, Sequence

from tf_csr_ops.bench.engines import DETERMINISTIC, OURS
from tf_csr_ops.bench.rounds import Measurement
from tf_csr_ops.bench.runner import Row
from tf_csr_ops.bench.tables.table import Ratio, Table

Figures = dict[str, float]

_RIVALS = {"cpu": ("mkl", "graphblas"), "gpu": ("stock", "cupy")}  # In the product table.


def _quotient(dividend: float | None, divisor: float | None, scale: float = 1) -> float | None:
    return scale * dividend / divisor if dividend and divisor else None


def _fastest(row: Row, columns: Collection[str]) -> Measurement | None:
    """A column that failed counts as slower than the others."""
    timed = [cell for name, cell in row.measurements.items() if name in columns]
    return min(
        (cell for cell in timed if cell.milliseconds),
        key=lambda cell: cell.milliseconds or 0,
        default=None,
    )


def _best_time(row: Row, *rivals: str) -> float | None:
    """If one of the rivals was not run at all, the best time is unknown."""
    best = _fastest(row, rivals)
    return best.milliseconds if best and set(rivals) <= set(row.measurements) else None


def _net_time(cell: Measurement | None, overhead: Measurement | None) -> float | None:
    """The difference of two times, unless it is lost in their spread."""
    if not (cell and cell.milliseconds and overhead and overhead.milliseconds):
        return None
    difference = cell.milliseconds - overhead.milliseconds
    return difference if difference > cell.spread + overhead.spread else None


def _value_of(ratio: Ratio, row: Row) -> float | None:
    cells = _fastest(row, ratio.fastest_of), row.measurements.get(ratio.over)
    if ratio.overheads:
        dividend, divisor = map(_net_time, cells, map(row.measurements.get, ratio.overheads))
    else:
        dividend, divisor = (cell.milliseconds if cell else None for cell in cells)
    return _quotient(dividend, divisor)


def ratios_of_row(table: Table, row: Row) -> Figures:
    """Those of the table's further ratios whose columns were timed."""
    return {name: value for name, ratio in table.ratios.items() if (value := _value_of(ratio, row))}


def of_product(row: Row, device: str, copy_rate: float | None) -> Figures:
    """The figures of one case. A figure is left out if something that it needs was not measured."""
    times = {name: cell.milliseconds for name, cell in row.measurements.items()}
    ours = times[OURS]
    unsorted = _best_time(row, "mkl, unsorted", "graphblas")
    floor = _quotient(row.operand_bytes + row.result_bytes, copy_rate, 1e3)
    figures = {
        "speed_up_over_best_peer": _quotient(_best_time(row, *_RIVALS[device]), ours),
        "speed_up_over_best_unsorted_peer": _quotient(unsorted, ours),
        "deterministic_speed_up": _quotient(times.get("cupy"), times.get(DETERMINISTIC)),
        "floor_milliseconds": floor,
        "time_over_floor": _quotient(ours, floor),
        "nanoseconds_per_product": _quotient(ours, row.products, 1e6),
        "peak_bytes_per_product": _quotient(row.measurements[OURS].peak_bytes, row.products),
    }
    return {name: value for name, value in figures.items() if value}


def summaries(
    rows: Sequence[Row],
    figures: Sequence[Figures],
    summarise: Callable[[list[float]], float] = statistics.geometric_mean,
) -> dict[str, Figures]:
    """Sums up each figure over the cases that have it, for singles and for batches."""
    values: dict[str, dict[str, list[float]]] = {"singles": {}, "batches": {}}
    for row, of_case in zip(rows, figures, strict=True):
        for name, value in of_case.items():
            values["batches" if row.batched else "singles"].setdefault(name, []).append(value)
    return {
        kind: {name: summarise(each) for name, each in by_name.items()}
        for kind, by_name in values.items()
        if by_name
    }
