"""What describes a table."""

import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tf_csr_ops.bench.tasks.task import Task
from tf_csr_ops.bench.workloads import generated
from tf_csr_ops.bench.workloads.case import Case, Workload

CORE_LEGEND = "core: our GPU kernel on CuPy arrays, without TensorFlow."


@dataclass(frozen=True)
class Column:
    engine: str
    task: Callable[[Any, str], Task]


@dataclass(frozen=True)
class Ratio:
    """A further figure of a table: the fastest time among some columns, over that of another."""

    fastest_of: tuple[str, ...]
    over: str
    # Columns whose times are first subtracted from the dividend and from the divisor.
    overheads: tuple[str, str] | None = None


class MemoryUnit(enum.Enum):
    RESULT = enum.auto()
    OPERANDS_AND_RESULT = enum.auto()
    MEGABYTES = enum.auto()
    MEGABYTES_OF_EACH_COLUMN = enum.auto()


@dataclass(frozen=True)
class Table:
    title: str
    legend: str
    columns: dict[str, Column]
    workload: type = Case
    suits: Callable[[Any], bool] = lambda case: case.is_plain
    needs_product: bool = True  # Whether results are checked against SciPy's sparse product.
    counts: dict[str, Callable[[Any], int]] = field(default_factory=dict)
    ratios: dict[str, Ratio] = field(default_factory=dict)
    memory: MemoryUnit | None = None  # The unit in which our peak memory is shown, if it is.
    by_default: bool = True  # Whether it is made if the command names no tables.
    # The generated cases for a device, if the command names no cases.
    default_names: Callable[[str], list[str]] = lambda device: generated.DEFAULT_NAMES
    # Whether one cell of a case may take most of a GPU's memory.
    fills_gpu: Callable[[Any], bool] = lambda case: False

    def takes(self, case: Workload) -> bool:
        return type(case) is self.workload and self.suits(case)
