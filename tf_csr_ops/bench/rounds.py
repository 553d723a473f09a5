"""Times the cells of one row in turns, so that drift on a shared host hits all of them alike."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tf_csr_ops.bench.server import Outcome, Turn
from tf_csr_ops.bench.tables import TABLES
from tf_csr_ops.bench.worker import Worker

# More rounds even out faster drift, but each costs a slow cell a call, and a fast one a warm-up.
_ROUNDS = 3


@dataclass(frozen=True)
class Measurement:
    """One cell. The names of the fields are the keys in the JSON."""

    milliseconds: float | None = None  # The median.
    calls: int = 0
    peak_bytes: int | None = None
    error: str | None = None
    quartile_milliseconds: tuple[float, float] | None = None  # The lower and the upper one.

    @property
    def spread(self) -> float:
        """Half the distance between the quartiles, in milliseconds."""
        lower, upper = self.quartile_milliseconds or (0, 0)
        return (upper - lower) / 2


def _measurement(outcomes: list[Outcome]) -> Measurement:
    if outcomes[-1].error:
        return Measurement(error=outcomes[-1].error)
    times = [time for outcome in outcomes for time in outcome.milliseconds]
    lower, median, upper = np.percentile(times, [25, 50, 75]).tolist()
    return Measurement(median, len(times), outcomes[-1].peak_bytes, None, (lower, upper))


def in_turns(
    table: str, columns: list[str], workers: dict[str, Worker], case_file: Path, seconds: float
) -> dict[str, Measurement]:
    """Times each column for `seconds` in all. Their tasks are all in memory at once."""
    outcomes: dict[str, list[Outcome]] = {name: [] for name in columns}
    seconds /= _ROUNDS
    for rounds_left in reversed(range(_ROUNDS)):
        for name, so_far in outcomes.items():
            if so_far and so_far[-1].error:
                continue
            # A call that fills a whole turn gains too little from another warm-up to pay for it.
            warms_up = not so_far or len(so_far[-1].milliseconds) > 1
            turn = Turn(table, name, str(case_file), seconds, warms_up, is_last=not rounds_left)
            so_far.append(workers[TABLES[table].columns[name].engine].take_turn(turn))
    return {name: _measurement(each) for name, each in outcomes.items()}


def one_by_one(
    table: str, columns: list[str], workers: dict[str, Worker], case_file: Path, seconds: float
) -> dict[str, Measurement]:
    """Times cells that may each need all of the GPU's memory, so no other engine may hold any."""
    measurements: dict[str, Measurement] = {}
    for name in columns:
        worker = workers[TABLES[table].columns[name].engine]
        for other in workers.values():
            if other is not worker:
                other.restart()
        worker.start_spare()  # Such a cell may well fail, and the next one is often this engine's.
        measurements |= in_turns(table, [name], workers, case_file, seconds)
    for worker in workers.values():
        worker.restart()
    return measurements
