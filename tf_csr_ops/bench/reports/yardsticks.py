"""Figures that follow from the product table, with no timing of their own."""

import statistics
from collections.abc import Sequence

from tf_csr_ops.bench.engines import DETERMINISTIC, OURS
from tf_csr_ops.bench.runner import Row

Figures = dict[str, float]


def _quotient(dividend: float | None, divisor: float | None, scale: float = 1) -> float | None:
    return scale * dividend / divisor if dividend and divisor else None


def of_row(row: Row, copy_rate: float | None) -> Figures:
    """The figures of one case. A figure is left out if something that it needs was not measured."""
    times = {name: cell.milliseconds for name, cell in row.measurements.items()}
    ours = times[OURS]
    rivals = [times[name] for name in ("mkl", "graphblas") if name in times]
    # A rival that failed counts as slower. If one was not run at all, the best is unknown.
    best_rival = min(filter(None, rivals), default=None) if len(rivals) == 2 else None
    floor = _quotient(row.operand_bytes + row.result_bytes, copy_rate, 1e3)
    figures = {
        "speed_up_over_best_peer": _quotient(best_rival, ours),
        "deterministic_speed_up": _quotient(times.get("cupy"), times.get(DETERMINISTIC)),
        "floor_milliseconds": floor,
        "time_over_floor": _quotient(ours, floor),
        "nanoseconds_per_product": _quotient(ours, row.products, 1e6),
        "peak_bytes_per_product": _quotient(row.measurements[OURS].peak_bytes, row.products),
    }
    return {name: value for name, value in figures.items() if value}


def means(rows: Sequence[Row], figures: Sequence[Figures]) -> dict[str, Figures]:
    """Each figure's geometric mean over the cases that have it, for singles and for batches."""
    values: dict[str, dict[str, list[float]]] = {"singles": {}, "batches": {}}
    for row, of_case in zip(rows, figures, strict=True):
        for name, value in of_case.items():
            values["batches" if row.batched else "singles"].setdefault(name, []).append(value)
    return {
        kind: {name: statistics.geometric_mean(each) for name, each in by_name.items()}
        for kind, by_name in values.items()
        if by_name
    }
