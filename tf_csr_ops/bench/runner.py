"""Takes each case through each engine, one at a time."""

import contextlib
import pickle
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tf_csr_ops.bench.case import Case
from tf_csr_ops.bench.worker import Measurement, Worker


@dataclass(frozen=True)
class Row:
    case: str
    batched: bool
    products: int
    nnz: int
    result_bytes: int  # With 32-bit indices and values.
    measurements: dict[str, Measurement]


def run(
    cases: Sequence[Callable[[], Case]],
    engines: Sequence[str],
    device: str,
    seconds: float,
    progress: Callable[[str], None],
) -> list[Row]:
    rows = []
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
            progress(f"{device} [{number}/{len(cases)}] {case.name}")
            expected = case.expected()
            with case_file.open("wb") as file:
                pickle.dump((case, expected), file, protocol=pickle.HIGHEST_PROTOCOL)
            measurements = {engine: worker.measure(case_file) for engine, worker in workers.items()}
            size = 8 * expected.nnz + 4 * (expected.shape[0] + len(case.a))
            rows.append(
                Row(case.name, case.batched, case.products(), int(expected.nnz), size, measurements)
            )
    return rows
