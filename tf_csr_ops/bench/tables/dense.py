"""The tables of products with a dense operand."""

from functools import partial

from tf_csr_ops.bench.engines import OURS
from tf_csr_ops.bench.tables.table import CORE_LEGEND, Column, MemoryUnit, Ratio, Table
from tf_csr_ops.bench.tasks import attention_tasks, dense_tasks, pruned_tasks, segment_tasks
from tf_csr_ops.bench.workloads import generated
from tf_csr_ops.bench.workloads.pruned import Pruned
from tf_csr_ops.bench.workloads.segments import Segments

_KERNELS_LEGEND = (
    f"{CORE_LEGEND}\n"
    "core and cusparse replay a CUDA graph of several calls, so they leave out Python and the wait."
)
_KERNEL_AGAINST_KERNEL = {"cusparse / core": Ratio(("cusparse",), "core")}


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
        f"fastest setting. {_KERNELS_LEGEND}",
        {
            name: Column(engine, partial(task, width=width))
            for name, (engine, task) in tasks.items()
        },
        ratios=_KERNEL_AGAINST_KERNEL,
        needs_product=False,
    )


def _sddmm_table(width: int) -> Table:
    return Table(
        f"Dense by dense on a mask, with an inner size of {width}",
        f"Our speed-up in brackets. cuSPARSE analyses the mask beforehand.\n{_KERNELS_LEGEND}",
        {
            OURS: Column(OURS, partial(dense_tasks.OurSddmm, width=width)),
            "core": Column("cupy", partial(dense_tasks.CoreSddmm, width=width)),
            "cusparse": Column("cupy", partial(dense_tasks.CuSparseSddmm, width=width)),
        },
        ratios=_KERNEL_AGAINST_KERNEL,
        needs_product=False,
    )


_SPMM128 = _spmm_table("Sparse by 128 dense columns", 128)
_SPMM128_GRADIENT = Column(OURS, partial(dense_tasks.Gradient, width=128, by_values=False))

TABLES = {
    "spmv": _spmm_table("Sparse by a vector", None),
    "spmm16": _spmm_table("Sparse by 16 dense columns", 16),
    "spmm128": _SPMM128,
    "spmm256": _spmm_table("Sparse by 256 dense columns", 256),
    "transposed": Table(
        "The transpose of a sparse matrix by 128 dense columns",
        "In brackets, the time over that of the plain product. m.T: the transposition alone.\n"
        f"{CORE_LEGEND} It makes several calls for each wait.",
        {
            "plain": Column(OURS, partial(dense_tasks.Ours, width=128)),
            "transpose_a": Column(OURS, partial(dense_tasks.OurTransposed, width=128)),
            "m.T": Column(OURS, dense_tasks.Transposition),
            "core": Column("cupy", partial(dense_tasks.QueuedCore, width=128, transpose_a=False)),
            "core, transpose_a": Column(
                "cupy", partial(dense_tasks.QueuedCore, width=128, transpose_a=True)
            ),
        },
        ratios={"core: transposed / plain": Ratio(("core, transpose_a",), "core")},
        needs_product=False,
    ),
    "pruned": Table(
        "Pruned weights by dense columns, eagerly",
        "Our speed-up in brackets. dense: tf.matmul of the same weights, with TF32 on a GPU.",
        {
            OURS: Column(OURS, pruned_tasks.Product),
            "dense": Column(OURS, pruned_tasks.DenseProduct),
        },
        workload=Pruned,
        suits=lambda case: True,
        needs_product=False,
        by_default=False,
        default_names=generated.pruned_names,
    ),
    "mixed-mask": Table(
        "Sparse by 128 dense columns, on a mask",
        "In brackets, the time over that of the whole product. ours: at "
        f"{dense_tasks.MASKED_PER_ROW} columns of each row.",
        {
            "whole": Column(OURS, partial(dense_tasks.Ours, width=128)),
            OURS: Column(OURS, partial(dense_tasks.OurMixedMask, width=128)),
        },
        needs_product=False,
        by_default=False,
        default_names=lambda device: generated.MIXED_MASK_NAMES,
    ),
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
    "segments": Table(
        "A product for each segment",
        "Our speed-up in brackets. stock: split, matmul and concat; function: in a tf.function.\n"
        f"cublas: its grouped GEMM, set up and allocated beforehand. {CORE_LEGEND}",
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
}
