"""The tables of operations on sparse operands alone."""

from tf_csr_ops.bench.engines import DETERMINISTIC, ONE_THREAD, OURS
from tf_csr_ops.bench.tables.table import Column, MemoryUnit, Ratio, Table
from tf_csr_ops.bench.tasks import (
    everyday_tasks,
    matrix_tasks,
    min_plus_tasks,
    peer_tasks,
    plan_tasks,
    top_k_tasks,
    triangle_tasks,
    variant_tasks,
)
from tf_csr_ops.bench.workloads import generated
from tf_csr_ops.bench.workloads.case import Case, Documents
from tf_csr_ops.bench.workloads.everyday import Everyday

# The table "graph" runs a product many times in each call, so it takes only cases with at most this
# many terms. A higher limit would take in more cases, and much more time.
_MAX_TERMS_IN_GRAPH = 100_000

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
        "empty: a function with the same arguments and kinds of result that computes nothing.\n"
        "net: ours over forward, each without the time of its empty function. It is left out\n"
        "where a difference is within the spread.\n"
        "memory: our peak above the inputs, over the size of A, B and C.",
        {
            "forward": Column(OURS, matrix_tasks.ProductInFunction),
            OURS: Column(OURS, matrix_tasks.GradientInFunction),
            "variant": Column(OURS, variant_tasks.Gradient),
            "stock": Column("stock", variant_tasks.Gradient),
            "empty forward": Column(OURS, matrix_tasks.EmptyForward),
            "empty": Column(OURS, matrix_tasks.EmptyGradient),
        },
        ratios={"net": Ratio((OURS,), "forward", overheads=("empty", "empty forward"))},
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
    "min-plus": Table(
        "The min-plus product",
        "In brackets, the time over ours. plus-times: our ordinary product.",
        {
            OURS: Column(OURS, min_plus_tasks.Ours),
            "plus-times": Column(OURS, matrix_tasks.Product),
            "graphblas": Column("graphblas", min_plus_tasks.GraphBlas),
        },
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
}
