"""The tables of whole training steps."""

from functools import partial

from tf_csr_ops.bench.engines import OURS
from tf_csr_ops.bench.tables.table import Column, MemoryUnit, Ratio, Table
from tf_csr_ops.bench.tasks import bag_tasks, pruned_tasks, pyg_tasks, step_tasks
from tf_csr_ops.bench.workloads import generated
from tf_csr_ops.bench.workloads.bags import Bags
from tf_csr_ops.bench.workloads.pruned import Pruned
from tf_csr_ops.bench.workloads.training import Training

# The peers keep several arrays of 1 KB for each entry of a graph. Up to this many entries, all the
# engines' steps fit on a GPU of 80 GB together. Above it they have the GPU one by one.
_MAX_ENTRIES_ON_SHARED_GPU = 2_500_000
_STOCK_STEPS = "stock", "stock, xla"
_PEERS_STEPS = (*_STOCK_STEPS, "pyg", "pyg, compiled")


def _sparse_dense_table(jit_compile: bool) -> Table:
    step = partial(pruned_tasks.SparseDenseStep, jit_compile=jit_compile)
    return Table(
        f"A training step of one pruned layer, {'with' if jit_compile else 'without'} XLA",
        "Our speed-up in brackets. A step has Keras's Adam and the gradient by the layer's input.\n"
        "ours: SparseDense as it chooses. sparse path, dense path: with that choice forced.\n"
        "The break-even is where the ratio of the two paths is 1.",
        {
            OURS: Column(OURS, partial(step, densely=None)),
            "Dense": Column(OURS, partial(pruned_tasks.DenseStep, jit_compile=jit_compile)),
            "sparse path": Column(OURS, partial(step, densely=False)),
            "dense path": Column(OURS, partial(step, densely=True)),
        },
        ratios={"dense path / sparse path": Ratio(("dense path",), "sparse path")},
        workload=Pruned,
        suits=lambda case: True,
        needs_product=False,
        by_default=False,
        default_names=generated.pruned_names,
    )


TABLES = {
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
        "best peer: the fastest of the peers' columns that are shown. best stock: of TensorFlow's.",
        {
            OURS: Column(OURS, partial(step_tasks.Ours, jit_compile=False)),
            "ours, xla": Column(OURS, partial(step_tasks.Ours, jit_compile=True)),
            "stock": Column("stock", partial(step_tasks.GatherAndSegments, jit_compile=False)),
            "stock, xla": Column("stock", partial(step_tasks.GatherAndSegments, jit_compile=True)),
            "pyg": Column("pyg", partial(pyg_tasks.Step, compiled=False)),
            "pyg, compiled": Column("pyg", partial(pyg_tasks.Step, compiled=True)),
        },
        ratios={
            f"{name} / {ours}": Ratio(columns, ours)
            for name, columns in (("best peer", _PEERS_STEPS), ("best stock", _STOCK_STEPS))
            for ours in (OURS, "ours, xla")
        },
        workload=Training,
        suits=lambda case: True,
        needs_product=False,
        counts={"nodes": lambda case: case.nodes, "entries": lambda case: int(case.adjacency.nnz)},
        memory=MemoryUnit.MEGABYTES_OF_EACH_COLUMN,
        by_default=False,  # Compiling the models takes minutes.
        default_names=generated.training_names,
        fills_gpu=lambda case: case.adjacency.nnz > _MAX_ENTRIES_ON_SHARED_GPU,
    ),
    "sparse-dense": _sparse_dense_table(jit_compile=False),
    "sparse-dense-xla": _sparse_dense_table(jit_compile=True),
}
