"""An engine's process, as the command sees it.

The stock kernel can only run in a process in which ours is not registered. Separate processes also
keep thread pools and memory counts apart, and a crash loses only one cell of a table.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import asdict
from typing import Any

from tf_csr_ops.bench import host_allocator, server
from tf_csr_ops.bench.engines import ENGINES


class _Process:
    """A running `server`. It starts in the background, and the first request waits for it."""

    def __init__(self, engine: str, device: str) -> None:
        environment = os.environ | ENGINES[engine].environment
        environment["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"  # The workers share the GPU.
        if device == "cpu":
            environment["CUDA_VISIBLE_DEVICES"] = ""
            if ENGINES[engine].is_peer:
                host_allocator.ask_for_huge_pages(environment)
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-m", server.__name__, engine, device],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            bufsize=1,
        )
        self._device, self._is_ready = device, False
        self.is_used = False

    def wait_until_ready(self) -> None:
        assert self._process.stdout
        self._is_ready = self._is_ready or server.READY in self._process.stdout

    def ask(self, request: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        self.wait_until_ready()
        self.is_used = True
        self._process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request), file=self._process.stdin)
        if reply := self._process.stdout.readline():
            if self._device == "cpu":
                # OpenMP's threads spin for up to 0.2 s, on cores that the next engine needs.
                self._process.send_signal(signal.SIGSTOP)
            return json.loads(reply)
        status = self._process.wait()
        self._log.seek(0)
        last_words = self._log.read().strip().rpartition("\n")[2]
        raise ChildProcessError(f"crashed with status {status}: {last_words}")

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError), self._log, self._process:
            self._process.kill()


class Worker:
    """Sends requests to an engine's process, and replaces the process after a failure."""

    def __init__(self, engine: str, device: str) -> None:
        self._engine, self._device = engine, device
        self._process = _Process(engine, device)
        self._spare: _Process | None = None

    def wait_until_ready(self) -> None:
        self._process.wait_until_ready()

    def start_spare(self) -> None:
        """Starts the next process already, so that a restart need not wait for its imports."""
        self._spare = self._spare or _Process(self._engine, self._device)

    def restart(self) -> None:
        """Replaces a used process. Only that makes TensorFlow give the GPU's memory back."""
        if not self._process.is_used:
            return
        self._process.close()
        self._process, self._spare = self._spare or _Process(self._engine, self._device), None
        if self._device == "cpu":  # Its imports would take a core from the engine that is timed.
            self.wait_until_ready()

    def copy_rate(self) -> float:
        """Has the process measure the copy rate. Raises ChildProcessError if it crashes."""
        return float(self._process.ask(server.COPY_RATE))

    def take_turn(self, turn: server.Turn) -> server.Outcome:
        try:
            outcome = server.Outcome(**self._process.ask(asdict(turn)))
        except ChildProcessError as crash:
            outcome = server.Outcome(error=str(crash))
        if outcome.error:  # After a fault on the GPU, every later call of the process would fail.
            self.restart()
        return outcome

    def close(self) -> None:
        for process in filter(None, (self._process, self._spare)):
            process.close()
