"""What runs in an engine's process: it makes the tasks, checks them, and times them in turns."""

import ctypes
import functools
import gc
import json
import os
import pickle
import resource
import signal
import sys
import textwrap
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tf_csr_ops.bench import copy_rate, host_allocator
from tf_csr_ops.bench.engines import ENGINES
from tf_csr_ops.bench.tables import TABLES
from tf_csr_ops.bench.tasks.task import Task, time_calls

READY = "ready\n"  # The line that the process prints when it can take requests.
COPY_RATE = "copy rate"  # The request for the copy rate. Every other request is a Turn.

# A turn's warm-up lasts this share of its timed seconds. A longer one slows the benchmark, and a
# shorter one may end before the caches, the threads and the GPU's clock are back in their stride.
_WARM_UP_SHARE = 0.25
_MAX_CALLS = 3000  # In one turn. More would give no steadier a median of a very fast case.
# The share of the machine's memory that an engine may take. More lets it finish larger cases, but
# leaves less for the parent and for the other engines' processes.
_MEMORY_SHARE = 0.6
_PR_SET_PDEATHSIG = 1  # From linux/prctl.h.


@dataclass(frozen=True)
class Turn:
    """A request to time one cell for a while."""

    table: str
    column: str
    case_file: str  # It holds a pickled workload and its expected result.
    seconds: float
    warms_up: bool = True
    is_last: bool = True  # The last turn measures the peak memory, and drops the cell's task.


@dataclass(frozen=True)
class Outcome:
    milliseconds: list[float] = field(default_factory=list)  # Of each call.
    peak_bytes: int | None = None
    error: str | None = None


def _summary(error: Exception) -> str:
    # An error in a tf.function starts with the Python stack that made the op.
    lines = [line for line in str(error).splitlines() if line.strip()[:4] not in ("", "File")]
    cause = [
        line for line in lines if not line.startswith(("Graph execution", "Detected at", "\t"))
    ]
    return textwrap.shorten(f"{type(error).__name__}: {' '.join(cause)}", 300)


@functools.lru_cache(maxsize=1)
def _read_case(case_file: str) -> Any:
    with Path(case_file).open("rb") as file:
        return pickle.load(file)


def _take_turn(turn: Turn, device: str, tasks: dict[str, Task]) -> Outcome:
    """`tasks` keeps each column's task between its turns."""
    case, expected = _read_case(turn.case_file)
    try:
        if turn.column not in tasks:
            gc.collect()  # Dropped tasks that have a tf.function hold their tensors until then.
            tasks[turn.column] = task = TABLES[turn.table].columns[turn.column].task(case, device)
            if mistake := task.find_mistake(task.run(), case, expected):
                return Outcome(error=mistake)
        task = tasks.pop(turn.column) if turn.is_last else tasks[turn.column]
        if turn.warms_up:
            time_calls(task.run, 1, _MAX_CALLS, _WARM_UP_SHARE * turn.seconds)
        times = time_calls(task.run, 1, _MAX_CALLS, turn.seconds)
        peak = task.peak_bytes() if turn.is_last else None
        return Outcome([1000 * seconds / task.repeats for seconds in times], peak)
    except Exception as error:  # Any library's failure is a result to report.
        return Outcome(error=_summary(error))


def _limit_memory() -> None:
    """A library that asks for too much memory must fail before it exhausts the machine."""
    limit = int(_MEMORY_SHARE * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    if resource.getrlimit(resource.RLIMIT_DATA)[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def _serve(engine: str, device: str) -> None:
    """Answers each line of JSON from the parent with another."""
    # The parent stops this process between its turns, so it could not notice the parent's death.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if device == "cpu":
        _limit_memory()
        if ENGINES[engine].is_peer:
            host_allocator.keep_freed_memory_if_tensorflow_does()
    gc.freeze()  # The collector then skips all that the imports made, which takes it long.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # What libraries print must not mix with the replies.
    replies.write(READY)
    tasks: dict[str, Task] = {}
    for line in sys.stdin:
        request = json.loads(line)
        reply: Any
        if request == COPY_RATE:
            reply = copy_rate.measure(device)
        else:
            reply = asdict(_take_turn(Turn(**request), device, tasks))
        print(json.dumps(reply), file=replies)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
