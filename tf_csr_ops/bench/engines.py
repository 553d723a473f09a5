"""The libraries that are timed. Each gets a process of its own."""

import importlib.util
from dataclasses import dataclass, field

from tf_csr_ops.bench.vendors import mkl


@dataclass(frozen=True)
class Engine:
    devices: tuple[str, ...]
    # Environment variables for the process in which the engine runs.
    environment: dict[str, str] = field(default_factory=dict)
    installed: bool = True
    by_default: bool = True
    extra: str = "bench"  # The extra of this package that installs it.

    @property
    def is_peer(self) -> bool:
        """Whether it runs none of our code."""
        return "TF_CSR_OPS_ALGORITHM" not in self.environment


def _ours(algorithm: str) -> dict[str, str]:
    return {"TF_CSR_OPS_OVERRIDE": "1", "TF_CSR_OPS_ALGORITHM": algorithm}


OURS, ONE_THREAD, DETERMINISTIC = OUR_KERNELS = "ours", "one-thread", "deterministic"
ENGINES = {
    OURS: Engine(("cpu", "gpu"), _ours("auto")),
    "stock": Engine(("cpu", "gpu"), {"TF_CSR_OPS_OVERRIDE": "0"}),
    "scipy": Engine(("cpu",)),
    "mkl": Engine(("cpu",), installed=mkl.library_path() is not None),
    "graphblas": Engine(("cpu",), installed=bool(importlib.util.find_spec("graphblas"))),
    "sparse_dot_topn": Engine(
        ("cpu",), installed=bool(importlib.util.find_spec("sparse_dot_topn"))
    ),
    "cupy": Engine(("gpu",), installed=bool(importlib.util.find_spec("cupy")), extra="bench-gpu"),
    "pyg": Engine(
        ("cpu", "gpu"),
        installed=all(map(importlib.util.find_spec, ("torch", "torch_geometric"))),
        extra="bench-pyg",
    ),
    ONE_THREAD: Engine(("cpu",), _ours("auto") | {"TF_NUM_INTRAOP_THREADS": "1"}, by_default=False),
    DETERMINISTIC: Engine(
        ("gpu",), _ours("auto") | {"TF_DETERMINISTIC_OPS": "1"}, by_default=False
    ),
    "eigen": Engine(("cpu",), _ours("eigen"), by_default=False),
    "cusparse": Engine(("gpu",), _ours("cusparse"), by_default=False),
}
