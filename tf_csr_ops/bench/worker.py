"""Times one engine in a process of its own.

The stock kernel can only run in a process in which ours is not registered. Separate processes also
keep thread pools and memory counts apart, and a crash loses only one cell of a table.
"""

import contextlib
import json
import os
import pickle
import resource
import statistics
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tf_csr_ops.bench import copy_rate
from tf_csr_ops.bench.engines import ENGINES
from tf_csr_ops.bench.tables import TABLES
from tf_csr_ops.bench.tasks.task import Task, time_calls
from tf_csr_ops.bench.workloads.case import Case

# The warm-up lasts this share of the timed seconds. A longer one slows the benchmark, and a shorter
# one may end while the previous engine's threads are still spinning.
_WARM_UP_SHARE = 0.25
# More calls give a steadier median. These bound the time spent on very slow and very fast cases.
_MIN_CALLS = 3
_MAX_CALLS = 10_000
# The share of the machine's memory that an engine may take. More lets it finish larger cases, but
# leaves less for the parent and for the other engines' processes.
_MEMORY_SHARE = 0.6
_COPY_RATE = "copy rate"  # The request that asks a worker for the copy rate instead of a timing.


@dataclass(frozen=True)
class Measurement:
    milliseconds: float | None = None
    calls: int = 0
    peak_bytes: int | None = None
    error: str | None = None


def _summary(error: Exception) -> str:
    # An error in a tf.function starts with the Python stack that made the op.
    lines = [line for line in str(error).splitlines() if line.strip()[:4] not in ("", "File")]
    cause = [
        line for line in lines if not line.startswith(("Graph execution", "Detected at", "\t"))
    ]
    return textwrap.shorten(f"{type(error).__name__}: {' '.join(cause)}", 300)


def _measure(
    make_task: Callable[[Case, str], Task], device: str, seconds: float, case_file: Path
) -> Measurement:
    with case_file.open("rb") as file:
        case, expected = pickle.load(file)
    try:
        task = make_task(case, device)
        if mistake := task.find_mistake(task.run(), case, expected):
            return Measurement(error=mistake)
        time_calls(task.run, 0, _MAX_CALLS, _WARM_UP_SHARE * seconds)
        times = time_calls(task.run, _MIN_CALLS, _MAX_CALLS, seconds)
        milliseconds = 1000 * statistics.median(times) / task.repeats
        return Measurement(milliseconds, len(times), task.peak_bytes())
    except Exception as error:  # Any library's failure is a result to report.
        return Measurement(error=_summary(error))


def _serve(device: str, seconds: float) -> None:
    """Runs in the engine's process, and answers each line of JSON from the parent with another."""
    if device == "cpu":
        # A library that asks for too much memory must fail before it exhausts the machine.
        limit = int(_MEMORY_SHARE * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        if resource.getrlimit(resource.RLIMIT_DATA)[0] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # What libraries print must not mix with the replies.
    print("ready", file=replies)
    for line in sys.stdin:
        request = json.loads(line)
        reply: Any
        if request == _COPY_RATE:
            reply = copy_rate.measure(device)
        else:
            table, column, case_file = request
            make_task = TABLES[table].columns[column].task
            reply = asdict(_measure(make_task, device, seconds, Path(case_file)))
        print(json.dumps(reply), file=replies)


class Worker:
    """Starts an engine's process, sends it requests, and restarts it after a failure."""

    def __init__(self, engine: str, device: str, seconds: float) -> None:
        self._device = device
        self._command = [sys.executable, "-m", __name__, device, str(seconds)]
        self._environment = os.environ | ENGINES[engine].environment
        self._environment["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"  # The workers share the GPU.
        if device == "cpu":
            self._environment["CUDA_VISIBLE_DEVICES"] = ""
        self._start()

    def _start(self) -> None:
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            self._command,
            env=self._environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            bufsize=1,
        )

    def wait_until_ready(self) -> None:
        assert self._process.stdout
        for line in self._process.stdout:
            if line == "ready\n":
                break

    def _restart(self) -> None:
        self.close()
        self._start()
        self.wait_until_ready()

    def _ask(self, request: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request), file=self._process.stdin)
        if reply := self._process.stdout.readline():
            return json.loads(reply)
        status = self._process.wait()
        self._log.seek(0)
        last_words = self._log.read().strip().rpartition("\n")[2]
        self._restart()
        raise ChildProcessError(f"crashed with status {status}: {last_words}")

    def copy_rate(self) -> float:
        """Has the process measure the copy rate. Raises ChildProcessError if it crashes."""
        return float(self._ask(_COPY_RATE))

    def measure(self, table: str, column: str, case_file: Path) -> Measurement:
        """Times one cell. `case_file` holds a pickled workload and its expected result."""
        try:
            measurement = Measurement(**self._ask([table, column, str(case_file)]))
        except ChildProcessError as crash:
            return Measurement(error=str(crash))
        # After a fault on the GPU, every later call of the process fails. And TensorFlow gives GPU
        # memory back only when its process ends, so the next engine could find too little.
        if measurement.error or (self._device == "gpu" and TABLES[table].fills_gpu):
            self._restart()
        return measurement

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError), self._log, self._process:
            self._process.kill()


if __name__ == "__main__":
    _serve(sys.argv[1], float(sys.argv[2]))
