"""Runs each case in each table that takes it."""

import contextlib
import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import scipy.sparse as sp

from tf_csr_ops.bench import rounds
from tf_csr_ops.bench.engines import OURS
from tf_csr_ops.bench.rounds import Measurement
from tf_csr_ops.bench.tables import TABLES, engines_of
from tf_csr_ops.bench.tables.sparse import PRODUCT
from tf_csr_ops.bench.tables.table import Column
from tf_csr_ops.bench.worker import Worker
from tf_csr_ops.bench.workloads.case import Case, Workload
from tf_csr_ops.bench.workloads.training import Training
from tf_csr_ops.bench.workloads.training_reference import expected_losses


@dataclass(frozen=True)
class Row:
    """One case's results in one table. The names of the fields are the keys in the JSON."""

    case: str
    batched: bool
    # The numbers of terms and of entries in the sparse product, or 0 if no table forms it.
    products: int
    nnz: int
    # The sizes of the result and of the operands, if they had 32-bit indices.
    result_bytes: int
    operand_bytes: int
    counts: dict[str, int]  # Further numbers that the table shows, such as that of triangles.
    measurements: dict[str, Measurement]


@dataclass(frozen=True)
class Results:
    tables: dict[str, list[Row]]  # Only the tables that have any rows.
    copy_rate: float | None  # In bytes per second. Only the product table needs it.
    interrupted: bool = False


def _bytes(m: sp.csr_array, members: int) -> int:
    return int((4 + m.dtype.itemsize) * m.nnz + 4 * (m.shape[0] + members))


def _sizes(case: Case, product: sp.csr_array) -> tuple[int, int, int, int]:
    operand_bytes = sum(_bytes(member, 1) for operand in case.given() for member in operand)
    return case.terms(), int(product.nnz), _bytes(product, len(case.a)), operand_bytes


def _measure_case(
    case: Workload,
    tables: Sequence[str],
    workers: dict[str, Worker],
    case_file: Path,
    device: str,
    seconds: float,
) -> Iterator[tuple[str, Row]]:
    expected, sizes = None, (0, 0, 0, 0)
    if isinstance(case, Case) and any(TABLES[table].needs_product for table in tables):
        expected = case.expected()
        sizes = _sizes(case, expected)
    elif isinstance(case, Training):
        expected = expected_losses(case)
    with case_file.open("wb") as file:
        pickle.dump((case, expected), file, protocol=pickle.HIGHEST_PROTOCOL)
    batched = isinstance(case, Case) and case.batched
    timed: dict[Column, Measurement] = {}  # A column that tables share is timed only once.
    for table in tables:
        columns = {n: c for n, c in TABLES[table].columns.items() if c.engine in workers}
        untimed = [name for name, column in columns.items() if column not in timed]
        fills_gpu = device == "gpu" and TABLES[table].fills_gpu(case)
        measure = rounds.one_by_one if fills_gpu else rounds.in_turns
        for name, measurement in measure(table, untimed, workers, case_file, seconds).items():
            timed[columns[name]] = measurement
        measurements = {name: timed[column] for name, column in columns.items()}
        counts = {name: count(case) for name, count in TABLES[table].counts.items()}
        yield table, Row(case.name, batched, *sizes, counts, measurements)
    case_file.unlink()


def _copy_rate(worker: Worker, progress: Callable[[str], None]) -> float | None:
    try:
        return worker.copy_rate()
    except ChildProcessError as crash:
        progress(f"skipped the memory floor: {crash}")
        return None


def run(
    cases: Sequence[Callable[[], Workload]],
    tables: Sequence[str],
    engines: Sequence[str],
    device: str,
    seconds: float,
    progress: Callable[[str], None],
) -> Results:
    rows: dict[str, list[Row]] = {}
    in_use = engines_of(tables)
    engines = [engine for engine in engines if engine in in_use]
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        progress(f"{device}: starting {', '.join(engines)}")
        workers = {
            engine: stack.enter_context(contextlib.closing(Worker(engine, device)))
            for engine in engines
        }
        for worker in workers.values():
            worker.wait_until_ready()

        copy_rate, interrupted = None, False
        try:
            for number, make_case in enumerate(cases, start=1):
                case = make_case()
                if takers := [table for table in tables if TABLES[table].takes(case)]:
                    progress(f"{device} [{number}/{len(cases)}] {case.name}")
                    file = folder / f"{number}.pickle"  # Workers tell cases apart by this name.
                    for table, row in _measure_case(case, takers, workers, file, device, seconds):
                        rows.setdefault(table, []).append(row)
            if PRODUCT in rows:
                copy_rate = _copy_rate(workers[OURS], progress)
        except KeyboardInterrupt:
            progress("interrupted: only the finished cases follow")
            interrupted = True
    in_order = {table: rows[table] for table in tables if table in rows}
    return Results(in_order, copy_rate, interrupted)
