"""Tasks that call a kernel on CuPy arrays, with as little else in the time as can be."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from tf_csr_ops.bench.tasks.task import Task, fastest

Call = Callable[[], Any]


def _repeat(call: Call, repeats: int) -> Any:
    for _ in range(repeats - 1):
        call()
    return call()


def _repeat_and_wait(call: Call, repeats: int, stream: Any) -> Any:
    result = _repeat(call, repeats)
    stream.synchronize()
    return result


class _CapturedCalls:
    """A CUDA graph that holds a call several times. The call must use CuPy's current stream."""

    def __init__(self, call: Call, repeats: int) -> None:
        import cupy

        # The graph holds only addresses. So the call is kept for its operands, and it allocates
        # from a pool of its own, in which nothing else can take the blocks that it has freed.
        self._call, self._pool = call, cupy.cuda.MemoryPool()
        self._stream = cupy.cuda.Stream(non_blocking=True)
        cupy.cuda.runtime.deviceSynchronize()  # The operands were made on another stream.
        with self._stream, cupy.cuda.using_allocator(self._pool.malloc):
            _repeat_and_wait(call, 1, self._stream)  # This loads the kernels and fills the pool.
            self._stream.begin_capture()
            self._result = _repeat(call, repeats)
            self._graph = self._stream.end_capture()
            # The first call's result may lie in the same block, and must not pass the check.
            self._result.fill(np.nan)

    def __call__(self) -> Any:
        self._graph.launch(self._stream)
        self._stream.synchronize()
        return self._result


class CuPyTask(Task):
    """Runs the fastest of some prepared calls, each of which only queues work on the GPU."""

    @staticmethod
    def to_gpu(array: np.ndarray) -> Any:
        import cupy

        return cupy.asarray(array)

    def choose(self, calls: Iterable[Call], repeats: int = 1) -> None:
        """A run makes the call `repeats` times, and then waits."""
        import cupy

        stream = cupy.cuda.get_current_stream()
        self.repeats = repeats
        self._call = fastest(partial(_repeat_and_wait, call, repeats, stream) for call in calls)

    def choose_captured(self, calls: Iterable[Call], repeats: int) -> None:
        """A run replays a CUDA graph with `repeats` calls, and then waits."""
        self.repeats = repeats
        self._call = fastest(_CapturedCalls(call, repeats) for call in calls)

    def run(self) -> Any:
        return self._call()

    def to_numpy(self, result: Any) -> np.ndarray:
        return np.asarray(result.get())

    def peak_bytes(self) -> None:
        return None
