"""Takes each case through each engine, one at a time."""

import contextlib
import pickle
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import scipy.sparse as sp

from tf_csr_ops.bench.case import Case, Workload
from tf_csr_ops.bench.tables import TABLES
from tf_csr_ops.bench.worker import Measurement, Worker


@dataclass(frozen=True)
class Row:
    case: str
    batched: bool
    # Of the sparse product, or 0 where no table forms it.
    products: int
    nnz: int
    # With 32-bit indices.
    result_bytes: int
    operand_bytes: int
    counts: dict[str, int]  # What else the table shows of the case.
    measurements: dict[str, Measurement]


def _bytes(m: sp.csr_array, members: int) -> int:
    return int((4 + m.dtype.itemsize) * m.nnz + 4 * (m.shape[0] + members))


def _sizes(case: Case, product: sp.csr_array) -> tuple[int, int, int, int]:
    operand_bytes = sum(_bytes(member, 1) for member in (*case.a, *case.b))
    return case.products(), int(product.nnz), _bytes(product, len(case.a)), operand_bytes


def run(
    cases: Sequence[Callable[[], Workload]],
    tables: Sequence[str],
    engines: Sequence[str],
    device: str,
    seconds: float,
    progress: Callable[[str], None],
) -> dict[str, list[Row]]:
    """The rows of each table that has any."""
    rows: dict[str, list[Row]] = {}
    in_use = {column.engine for table in tables for column in TABLES[table].columns.values()}
    engines = [engine for engine in engines if engine in in_use]
    with contextlib.ExitStack() as stack:
        case_file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "case.pickle")
        progress(f"{device}: starting {', '.join(engines)}")
        workers = {
            engine: stack.enter_context(contextlib.closing(Worker(engine, device, seconds)))
            for engine in engines
        }
        for worker in workers.values():
            worker.wait_until_ready()

        for number, make_case in enumerate(cases, start=1):
            case = make_case()
            takers = [table for table in tables if TABLES[table].takes(case)]
            if not takers:
                continue
            progress(f"{device} [{number}/{len(cases)}] {case.name}")
            expected, sizes = None, (0, 0, 0, 0)
            if isinstance(case, Case) and any(TABLES[table].needs_product for table in takers):
                expected = case.expected()
                sizes = _sizes(case, expected)
            with case_file.open("wb") as file:
                pickle.dump((case, expected), file, protocol=pickle.HIGHEST_PROTOCOL)
            for table in takers:
                measurements = {
                    name: workers[column.engine].measure(table, name, case_file)
                    for name, column in TABLES[table].columns.items()
                    if column.engine in workers
                }
                counts = {name: count(case) for name, count in TABLES[table].counts.items()}
                row = Row(case.name, case.batched, *sizes, counts, measurements)
                rows.setdefault(table, []).append(row)
    return {table: rows[table] for table in tables if table in rows}
