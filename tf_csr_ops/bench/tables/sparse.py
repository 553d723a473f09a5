"""The tables that the benchmark can make. Each ratio is a time over that in the first column."""

import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tf_csr_ops.bench.engines import DETERMINISTIC, ONE_THREAD, OURS
from tf_csr_ops.bench.tasks import (
    attention_tasks,
    bag_tasks,
    dense_tasks,
    everyday_tasks,
    matrix_tasks,
    min_plus_tasks,
    peer_tasks,
    plan_tasks,
    pyg_tasks,
    segment_tasks,
    step_tasks,
    top_k_tasks,
    triangle_tasks,
    variant_tasks,
)
from tf_csr_ops.bench.tasks.task import Task
from tf_csr_ops.bench.workloads import generated
from tf_csr_ops.bench.workloads.bags import Bags
from tf_csr_ops.bench.workloads.case import Case, Documents, Workload
from tf_csr_ops.bench.workloads.everyday import Everyday
from tf_csr_ops.bench.workloads.segments import Segments
from tf_csr_ops.bench.workloads.training import Training


@dataclass(frozen=True)
class Column:
    engine: str
    task: Callable[[Any, str], Task]


class MemoryUnit(enum.Enum):
    RESULT = enum.auto()
    OPERANDS_AND_RESULT = enum.auto()
    MEGABYTES = enum.auto()


@dataclass(frozen=True)
class Table:
    title: str
    legend: str
    columns: dict[str, Column]
    workload: type = Case
    suits: Callable[[Any], bool] = lambda case: case.is_plain
    needs_product: bool = True  # Whether results are checked against SciPy's sparse product.
    counts: dict[str, Callable[[Any], int]] = field(default_factory=dict)
    memory: MemoryUnit | None = None  # The unit in which our peak memory is shown, if it is.
    by_default: bool = True  # Whether it is made if the command names no tables.
    # The generated cases for a device, if the command names no cases.
    default_names: Callable[[str], list[str]] = lambda device: generated.DEFAULT_NAMES
    fills_gpu: bool = False  # Whether one cell may take most of a GPU's memory.

    def takes(self, case: Workload) -> bool:
        return type(case) is self.workload and self.suits(case)


# The table "graph" runs a product many times in each call, so it takes only cases with at most this
# many terms. A higher limit would take in more cases, and much more time.
_MAX_TERMS_IN_GRAPH = 100_000
_CORE_LEGEND = "core: our GPU kernel on CuPy arrays, without TensorFlow."


def _spmm_table(title: str, width: int | None) -> Table:
    tasks = {
        OURS: (OURS, dense_tasks.Ours),
        "stock": ("stock", dense_tasks.Stock),
        "mkl": ("mkl", dense_tasks.Mkl),
        "core": ("cupy", dense_tasks.Core),
        "cusparse": ("cupy", dense_tasks.CuSparse),
    }
    return Table(
        title,
        "Our speed-up in brackets. MKL and cuSPARSE analyse the matrix beforehand, and take their\n"
        f"fastest setting. {_CORE_LEGEND}",
        {
            name: Column(engine, partial(task, width=width))
            for name, (engine, task) in tasks.items()
        },
        needs_product=False,
    )


def _sddmm_table(width: int) -> Table:
    return Table(
        f"Dense by dense on a mask, with an inner size of {width}",
        f"Our speed-up in brackets. cuSPARSE analyses the mask beforehand.\n{_CORE_LEGEND}",
        {
            OURS: Column(OURS, partial(dense_tasks.OurSddmm, width=width)),
            "core": Column("cupy", partial(dense_tasks.CoreSddmm, width=width)),
            "cusparse": Column("cupy", partial(dense_tasks.CuSparseSddmm, width=width)),
        },
        needs_product=False,
    )


_SPMM128 = _spmm_table("Sparse by 128 dense columns", 128)
_SPMM128_GRADIENT = Column(OURS, partial(dense_tasks.Gradient, width=128, by_values=False))

PRODUCT = "product"
TABLES = {
    PRODUCT: Table(
        "The product",
        "Our speed-up in brackets. memory: our peak above the inputs, over the size of the result.",
        {
            OURS: Column(OURS, variant_tasks.Product),
            "stock": Column("stock", variant_tasks.Product),
            "scipy": Column("scipy", peer_tasks.SciPy),
            "mkl": Column("mkl", peer_tasks.Mkl),
            "mkl, unsorted": Column("mkl", peer_tasks.MklUnsorted),
            "graphblas": Column("graphblas", peer_tasks.GraphBlas),
            "cupy": Column("cupy", peer_tasks.CuPy),
            ONE_THREAD: Column(ONE_THREAD, variant_tasks.Product),
            DETERMINISTIC: Column(DETERMINISTIC, variant_tasks.Product),
            "eigen": Column("eigen", variant_tasks.Product),
            "cusparse": Column("cusparse", variant_tasks.Product),
        },
        suits=lambda case: True,
        memory=MemoryUnit.RESULT,
    ),
    "gradient": Table(
        "Forward and backward, in a tf.function",
        "In brackets, the time over that of matmul alone. ours: sum((A·B)²) and both gradients.\n"
        "variant, stock: the same through TensorFlow's op, with and without this package.\n"
        "memory: our peak above the inputs, over the size of A, B and C.",
        {
            "forward": Column(OURS, matrix_tasks.ProductInFunction),
            OURS: Column(OURS, matrix_tasks.GradientInFunction),
            "variant": Column(OURS, variant_tasks.Gradient),
            "stock": Column("stock", variant_tasks.Gradient),
        },
        memory=MemoryUnit.OPERANDS_AND_RESULT,
    ),
    "reuse": Table(
        "Pattern reuse, and forward and backward, eagerly",
        "In brackets, the time over that of matmul. mask: matmul on the product's own pattern.\n"
        "gradients: matmul and both gradients, with the product as the incoming one.",
        {
            "matmul": Column(OURS, matrix_tasks.Product),
            "mask": Column(OURS, matrix_tasks.PatternReuse),
            "mask, deterministic": Column(DETERMINISTIC, matrix_tasks.PatternReuse),
            "gradients": Column(OURS, matrix_tasks.Gradient),
            "gradients, deterministic": Column(DETERMINISTIC, matrix_tasks.Gradient),
        },
    ),
    "plan": Table(
        "The product through a plan, eagerly",
        "In brackets, the time over that of matmul. plan: calling a MatMulPlan. gradients: that\n"
        "and both gradients, with the product as the incoming one. make: making the plan.",
        {
            "matmul": Column(OURS, matrix_tasks.Product),
            "plan": Column(OURS, plan_tasks.Product),
            "gradients": Column(OURS, plan_tasks.Gradient),
            "make": Column(OURS, plan_tasks.Make),
        },
    ),
    "function": Table(
        "The product in a tf.function",
        "In brackets, the time over that of TensorFlow's op with our kernel. stock: with its own.",
        {
            "variant": Column(OURS, variant_tasks.ProductInFunction),
            "matmul": Column(OURS, matrix_tasks.ProductInFunction),
            "stock": Column("stock", variant_tasks.ProductInFunction),
        },
    ),
    "graph": Table(
        "A small product inside a graph",
        "Our speed-up in brackets. The time for each of "
        f"{variant_tasks.ProductsInGraph.repeats} products in one tf.function.",
        {engine: Column(engine, variant_tasks.ProductsInGraph) for engine in (OURS, "stock")},
        suits=lambda case: case.is_plain and case.terms() <= _MAX_TERMS_IN_GRAPH,
    ),
    "triangles": Table(
        "Triangle counting",
        "Our speed-up in brackets. ours: matmul(L, L, mask=L).sum(), eagerly.",
        {
            OURS: Column(OURS, triangle_tasks.Ours),
            "graphblas": Column("graphblas", triangle_tasks.GraphBlas),
            "graphblas, dot": Column("graphblas", triangle_tasks.GraphBlasByDotProducts),
            "scipy": Column("scipy", triangle_tasks.SciPy),
        },
        suits=triangle_tasks.is_graph,
        needs_product=False,
        counts={"triangles": triangle_tasks.count},
    ),
    "spmv": _spmm_table("Sparse by a vector", None),
    "spmm16": _spmm_table("Sparse by 16 dense columns", 16),
    "spmm128": _SPMM128,
    "sddmm16": _sddmm_table(16),
    "sddmm128": _sddmm_table(128),
    "spmm-gradient": Table(
        "Sparse by 128 dense columns, forward and backward",
        "In brackets, the time over that of matmul alone. ours: with the gradient by the dense\n"
        "operand. values: with that by the sparse one. memory: the peak of ours above the inputs.",
        {
            "forward": _SPMM128.columns[OURS],
            OURS: _SPMM128_GRADIENT,
            "values": Column(OURS, partial(dense_tasks.Gradient, width=128, by_values=True)),
        },
        needs_product=False,
        memory=MemoryUnit.MEGABYTES,
    ),
    "max": Table(
        "Max aggregation over 128 dense columns",
        "In brackets, the time over that of the sum.",
        {
            "sum": _SPMM128.columns[OURS],
            OURS: Column(OURS, partial(dense_tasks.OurMax, width=128)),
        },
        needs_product=False,
    ),
    "min-plus": Table(
        "The min-plus product",
        "In brackets, the time over ours. plus-times: our ordinary product.",
        {
            OURS: Column(OURS, min_plus_tasks.Ours),
            "plus-times": Column(OURS, matrix_tasks.Product),
            "graphblas": Column("graphblas", min_plus_tasks.GraphBlas),
        },
    ),
    "attention": Table(
        f"Attention with {attention_tasks.HEADS} heads, forward and backward",
        "In brackets, the time over that of matmul by 128 dense columns with its gradient. The\n"
        "numbers are the widths of a head with an additive score. dot: a depth and width of 32.",
        {
            "matmul": _SPMM128_GRADIENT,
            **{
                str(width): Column(OURS, partial(attention_tasks.Ours, width=width))
                for width in (1, 5, 32, 200)
            },
            "dot": Column(OURS, partial(attention_tasks.Ours, width=32, depth=32)),
        },
        needs_product=False,
    ),
    "top-k": Table(
        f"The {top_k_tasks.TOP_K} nearest documents",
        "Our speed-up in brackets. memory: our peak above the inputs.",
        {
            OURS: Column(OURS, top_k_tasks.Ours),
            "sparse_dot_topn": Column("sparse_dot_topn", top_k_tasks.SparseDotTopn),
        },
        workload=Documents,
        needs_product=False,
        counts={"products": Case.terms},
        memory=MemoryUnit.MEGABYTES,
    ),
    "segments": Table(
        "A product for each segment",
        "Our speed-up in brackets. stock: split, matmul and concat; function: in a tf.function.\n"
        f"cublas: its grouped GEMM, set up and allocated beforehand. {_CORE_LEGEND}",
        {
            OURS: Column(OURS, segment_tasks.Ours),
            "stock": Column("stock", segment_tasks.SplitMatmulConcat),
            "function": Column("stock", segment_tasks.SplitMatmulConcatInFunction),
            "core": Column("cupy", segment_tasks.Core),
            "cublas": Column("cupy", segment_tasks.CuBlas),
        },
        workload=Segments,
        suits=lambda case: True,
        needs_product=False,
        counts={
            "rows": lambda case: int(case.sizes.sum()),
            "segments": lambda case: len(case.sizes),
        },
    ),
    "everyday": Table(
        "Indexing, joining and other everyday operations, eagerly",
        "Our speed-up in brackets. SciPy uses one thread; TF_NUM_INTRAOP_THREADS=1 makes ours too.",
        {OURS: Column(OURS, everyday_tasks.Ours), "scipy": Column("scipy", everyday_tasks.SciPy)},
        workload=Everyday,
        suits=lambda case: True,
        needs_product=False,
        counts={"entries": lambda case: int(case.matrix.nnz)},
        by_default=False,  # It has many rows.
        default_names=lambda device: generated.EVERYDAY_NAMES,
    ),
    "bags": Table(
        "A step of SGD on a table of embeddings",
        "Our speed-up in brackets. ours: embedding_bag. stock: embedding_lookup_sparse; weighted:\n"
        "with its weights, which ours always has. matmul: our product, whose gradient is dense.",
        {
            OURS: Column(OURS, bag_tasks.Ours),
            "stock": Column("stock", partial(bag_tasks.Stock, weighted=False)),
            "stock, weighted": Column("stock", partial(bag_tasks.Stock, weighted=True)),
            "matmul": Column(OURS, bag_tasks.Matmul),
        },
        workload=Bags,
        suits=lambda case: True,
        needs_product=False,
        counts={"entries": lambda case: int(case.ids.nnz)},
        by_default=False,
        default_names=lambda device: generated.BAG_NAMES,
    ),
    "steps": Table(
        "A training step on a whole graph",
        "Our speed-up in brackets. ours: in a tf.function. stock: gather and segment ops in one.\n"
        "xla: with jit_compile=True. pyg: PyG's own layers. compiled: with torch.compile.\n"
        "memory: the peak of ours above the inputs and the weights.",
        {
            OURS: Column(OURS, partial(step_tasks.Ours, jit_compile=False)),
            "ours, xla": Column(OURS, partial(step_tasks.Ours, jit_compile=True)),
            "stock": Column("stock", partial(step_tasks.GatherAndSegments, jit_compile=False)),
            "stock, xla": Column("stock", partial(step_tasks.GatherAndSegments, jit_compile=True)),
            "pyg": Column("pyg", partial(pyg_tasks.Step, compiled=False)),
            "pyg, compiled": Column("pyg", partial(pyg_tasks.Step, compiled=True)),
        },
        workload=Training,
        suits=lambda case: True,
        needs_product=False,
        counts={"nodes": lambda case: case.nodes, "entries": lambda case: int(case.adjacency.nnz)},
        memory=MemoryUnit.MEGABYTES,
        by_default=False,  # Compiling the models takes minutes.
        default_names=generated.training_names,
        fills_gpu=True,
    ),
}


def engines_of(tables: Iterable[str]) -> set[str]:
    return {column.engine for table in tables for column in TABLES[table].columns.values()}
