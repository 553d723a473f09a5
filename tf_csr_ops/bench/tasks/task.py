"""What a cell of a table times."""

import abc
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops.bench.tasks import memory
from tf_csr_ops.bench.tasks.checks import find_loss_mistake, find_mistake
from tf_csr_ops.bench.workloads.case import Case
from tf_csr_ops.bench.workloads.training import Training
from tf_csr_ops.bench.workloads.training_reference import Losses

# How long `fastest` tries each setting. Longer trials choose more reliably, and slow the benchmark.
_TRIAL_CALLS = 3, 15  # The fewest and the most calls.
_TRIAL_SECONDS = 0.5


def time_calls(
    call: Callable[[], Any], at_least: int, at_most: int = 0, seconds: float = 0
) -> list[float]:
    """The duration of each call, which includes freeing its result.

    A library frees its intermediate results inside the call, so only this treats all memory alike.
    It makes `at_least` calls, and then more, up to `at_most`, until `seconds` have passed.
    """
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < at_least or (time.perf_counter() < deadline and len(times) < at_most):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def fastest(calls: Iterable[Callable[[], Any]]) -> Callable[[], Any]:
    """Tries a call for each of a library's settings, and returns the fastest."""
    candidates = list(calls)
    if len(candidates) == 1:
        return candidates[0]
    return min(
        candidates, key=lambda call: np.median(time_calls(call, *_TRIAL_CALLS, _TRIAL_SECONDS))
    )


class Task(abc.ABC):
    """Holds a case's operands on the device, in one library's own form."""

    repeats = 1  # How often `run` repeats the work. The reported time is that of one repeat.

    @abc.abstractmethod
    def __init__(self, case: Any, device: str) -> None: ...

    @abc.abstractmethod
    def run(self) -> Any:
        """What is timed: it allocates and computes the result, and waits for the device."""

    @abc.abstractmethod
    def find_mistake(self, result: Any, case: Any, product: Any) -> str | None:
        """Says what is wrong with a result, or returns None if it is right.

        `product` is SciPy's result as one block-diagonal matrix, if the table needs it. For a
        training step it is NumPy's losses.
        """

    def to_numpy(self, result: Any) -> np.ndarray:
        """Converts a dense result to a NumPy array."""
        return np.asarray(result)

    def peak_bytes(self) -> int | None:
        return memory.host_peak(self.run)


class ProductTask(Task):
    """A task whose result is the case's sparse product, with sorted rows."""

    @abc.abstractmethod
    def to_scipy(self, result: Any) -> sp.csr_array:
        """Converts the result to one block-diagonal matrix, and keeps its stored order."""

    def find_mistake(self, result: Any, case: Case, product: sp.csr_array) -> str | None:
        return find_mistake(self.to_scipy(result), product)


class StepTask(Task):
    """A task that trains a model by one step in each run, and gives the loss before that step."""

    _device: str

    def find_mistake(self, result: float, case: Training, product: Losses) -> str | None:
        """Takes the result of the first run, and makes the second to see what the step changed."""
        return find_loss_mistake(Losses(result, self.run()), product, self._device)


class TensorFlowTask(Task):
    """A task that runs TensorFlow ops.

    It enters no device scope, since that would be timed too. The default device of the worker's
    process is the right one.
    """

    def __init__(self, case: Any, device: str) -> None:
        self._device = device

    @abc.abstractmethod
    def start(self) -> Any: ...

    def run(self) -> Any:
        result = self.start()
        if self._device == "gpu":
            tf.raw_ops.SyncDevice()
        return result

    def check_device(self, tensor: tf.Tensor) -> None:
        if self._device.upper() not in tensor.device:
            raise RuntimeError(f"it ran on {tensor.device}")

    def to_numpy(self, result: tf.Tensor) -> np.ndarray:
        self.check_device(result)
        return np.asarray(result.numpy())

    def peak_bytes(self) -> int | None:
        # Memory that TensorFlow's pool reuses is resident already, so only the pool can count it.
        pooled = memory.tensorflow_peak(self.run, f"{self._device.upper()}:0")
        return super().peak_bytes() if pooled is None else pooled
