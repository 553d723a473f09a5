"""A valid call of each op that the package registers, on plain arrays."""

import dataclasses
import functools
import math
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matrices import hlo_of
from oracle import Batch, random_batch
from tensorflow.python.framework import config, op_def_registry
from variants import to_variant

from tf_csr_ops.python.runtime import loader, tracing

_SIGNATURES = Path(__file__).parent / "package/op_signatures.txt"
OPS = [line.partition("(")[0] for line in _SIGNATURES.read_text().splitlines()]
# XLA compiles every op but those on variants, and those whose size depends on the data.
_SIZE_FROM_DATA = "Add", "FromDense", "MatMul", "Prune", "Select", "SelectedMatMul"
_SIZE_FROM_DATA += "Exclude", "SelectedDenseMatMul", "SelectedMatMulExcept", "MakePlan"
_SIZE_FROM_DATA += "Multiply", "Index", "Filter", "Band", "SampleNeighbors"
COMPILED_OPS = [
    op for op in OPS if "Variant" not in op and op.removeprefix("TfCsr") not in _SIZE_FROM_DATA
]
# Compiled for a GPU, these wait for it. The last three read an input that only the call gives.
_WAITING = "FromCsr", "FromCoo", "Gather", "Find", "MatMulToDense"
_WAITING += "CheckShape", "SegmentMatMul", "SegmentOuter"
# The others can be captured in a command buffer, apart from one that leaves nothing to run.
CAPTURED_OPS = [
    op for op in COMPILED_OPS if op.removeprefix("TfCsr") not in (*_WAITING, "CheckValues")
]

PARTS = ("row_pointers", "col_indices", "values", "dense_shape")
_ON_LISTS = "TfCsrGroupedMatMul", "TfCsrJoin"
_WIDTH = 5  # The number of columns in a dense operand.


def with_and_without_xla(ops):
    """Runs a test on each `op`, and again with `compiled` set if XLA compiles the op."""
    cases = [pytest.param(op, False, id=op) for op in ops]
    cases += [pytest.param(op, True, id=f"{op}-xla") for op in ops if op in COMPILED_OPS]
    return pytest.mark.parametrize(("op", "compiled"), cases)


@functools.cache
def _compiled_function(op, dtypes, attrs, settings):
    """Its arguments' shapes are left unknown, so that it is the op that checks them.

    `settings` only keeps functions apart, since each stays as it was first compiled.
    """

    def function(*tensors):
        inputs = {}
        for (name, _), tensor in zip(dtypes, tensors, strict=True):
            inputs[name] = [*inputs.get(name, []), tensor] if op in _ON_LISTS else tensor
        return tracing.unclustered(getattr(loader.load(), op)(**inputs, **dict(attrs)))

    signature = [tf.TensorSpec(None, dtype) for _, dtype in dtypes]
    return tf.function(function, signature, autograph=False, jit_compile=True)


@dataclasses.dataclass
class Call:
    op: str
    arguments: dict
    compiled: bool = False

    @property
    def matrices(self):
        """The names of the arguments that are matrices or patterns."""
        return [n.removesuffix("_row_pointers") for n in self.arguments if "row_pointers" in n]

    def key(self, matrix, part):
        name = f"{matrix}_{part}"
        return "shape" if part == "dense_shape" and name not in self.arguments else name

    def replace(self, matrix, **parts):
        """The call with other parts of a matrix. Parts that the op does not take are ignored."""
        changes = {
            key: np.asarray(value).astype(self.arguments[key].dtype)
            for part, value in parts.items()
            if (key := self.key(matrix, part)) in self.arguments
        }
        return self.with_arguments(changes)

    def with_arguments(self, changes):
        return dataclasses.replace(self, arguments=self.arguments | changes)

    def run(self):
        """Runs the op, and lists its results as arrays. A variant is unpacked into its arrays."""
        if self.compiled:
            function, tensors = self._compiled()
            results = tf.nest.flatten(function(*tensors))
        else:
            results = tf.nest.flatten(getattr(loader.load(), self.op)(**self._given()))
        if results[0].dtype == tf.variant:
            with tf.device("CPU"):
                results = tf.raw_ops.CSRSparseMatrixToSparseTensor(
                    sparse_matrix=results[0], type=tf.float32
                )
        return [result.numpy() for result in results]

    def hlo(self):
        function, tensors = self._compiled()
        return hlo_of(function, *map(tf.constant, tensors))

    def _given(self):
        """The op that joins a list of matrices gets its one matrix twice."""
        if self.op != "TfCsrJoin":
            return dict(self.arguments)
        return {name: x if name == "axes" else [x, x] for name, x in self.arguments.items()}

    def _compiled(self):
        arguments = self._given()
        names = [argument.name for argument in op_def_registry.get(self.op).input_arg]
        inputs = [(name, x) for name in names for x in tf.nest.flatten(arguments.pop(name))]
        dtypes = tuple((name, x.dtype) for name, x in inputs)
        attrs = tuple(
            (name, tuple(x) if isinstance(x, list) else x) for name, x in arguments.items()
        )
        settings = config.is_op_determinism_enabled(), config.tensor_float_32_execution_enabled()
        return _compiled_function(self.op, dtypes, attrs, settings), [x for _, x in inputs]


def arrays_of(batch):
    tall = batch.tall
    parts = tall.indptr.astype(np.int64), tall.indices.astype(np.uint32), tall.data
    return dict(zip(PARTS, (*parts, np.int32(batch.shape)), strict=True))


def sound_call(op, rng, shape, row_sizes=3, compiled=False):
    """A valid call in which all matrices have this square shape, and rows of up to `row_sizes`."""
    inputs = [argument.name for argument in op_def_registry.get(op).input_arg]
    arguments, matrices = {}, {}
    shape = shape[-2:] if op == "TfCsrSampleNeighbors" else shape  # It takes no batch.
    for name in inputs:
        if name.endswith("_row_pointers"):
            matrix = name.removesuffix("_row_pointers")
            is_small = op.startswith("TfCsrKron") and not matrices
            own_shape, own_sizes = ((4, 4), 3) if is_small else (shape, row_sizes)
            matrices[matrix] = random_batch(rng, own_shape, own_sizes)
            parts = arrays_of(matrices[matrix])
            arguments |= {f"{matrix}_{part}": array for part, array in parts.items()}
    others = _other_arguments(op, rng, shape, row_sizes, matrices)
    if compiled and op == "TfCsrFromCoo":  # It then refuses a repeated position.
        kept = np.sort(np.unique(others["indices"], axis=0, return_index=True)[1])
        others |= {name: others[name][kept] for name in ("indices", "m_values")}
    arguments = {name: value for name, value in arguments.items() if name in inputs}
    return Call(op, arguments | others, compiled)


def _other_arguments(op, rng, shape, row_sizes, matrices):
    def dense(*dims):
        return rng.uniform(-1, 1, dims).astype(np.float32)

    def variant():
        return to_variant(random_batch(rng, shape, row_sizes, canonical=False))

    def attention():
        operands = {name: dense(*cells) for name in ("query", "key", "value")}
        bias = {"bias": dense(matrices["mask"].tall.nnz), "has_bias": True}
        return operands | bias | dropout | {"parameter": np.float64(0.5)}

    size = shape[-1]
    cells = (*shape[:-1], 2, _WIDTH)
    dropout = {"seed": np.int64([1, 2]), "dropout": np.float64(0.25)}
    tall = (*shape[:-1], _WIDTH)
    count = int(np.sum(np.broadcast_to(row_sizes, size)))
    indices = rng.integers(shape, size=(count, len(shape))) // 2  # Halved, so that some repeat.
    positions = indices[:, -1].astype(np.uint32)
    segments = {"x": dense(size, _WIDTH), "ptr": np.int64([0, 1, 1, size])}
    selection = {"top_k": np.int64(2), "threshold": np.float64(-0.5), "use_threshold": True}
    match op.removeprefix("TfCsr"):
        case "RepeatMask":
            return {"a_dense_shape": np.int32([2, *shape]), "b_dense_shape": np.int32(shape)}
        case "SelectedMatMul" | "SelectedMatMulExcept" | "Select":
            return selection
        case "SelectedDenseMatMul":
            return selection | {"x": dense(*tall), "y": dense(*tall)}
        case "SpmmWinners" | "SpmmGradientAtWinners":
            # A term that is NaN wins whatever the product holds, so this need not compute it.
            return {
                "b": np.full(tall, np.nan, np.float32),
                "product": dense(*tall),
                "semiring": "max_times",
            } | ({} if op == "TfCsrSpmmWinners" else {"grad": dense(*tall)})
        case "SparseWinners":
            return {
                "b_values": np.full(matrices["b"].tall.nnz, np.nan, np.float32),
                "semiring": "min_plus",
            }
        case "Take":
            return {"source": dense(*tall), "positions": positions}
        case "TakeAdjoint":
            return {"values": dense(count), "positions": positions, "shape": np.int32(tall)}
        case "Attention":
            return attention()
        case "AttentionGradients":
            gradient = {"grad": dense(*cells), "with_by_bias": True}
            return attention() | gradient | _transposed_mask(matrices["mask"])
        case "MakePlan":
            return {"max_bytes": np.int64(2**30)}
        case "SumPlanned":
            operands = {"x": dense(matrices["a"].tall.nnz), "y": dense(matrices["b"].tall.nnz)}
            return operands | _half_a_plan(matrices)
        case "CheckPattern":
            parts = arrays_of(matrices["m"])
            return {f"planned_{name}": parts[name] for name in PARTS if name != "values"}
        case "DropoutFactors":
            return dropout | {"like": dense(*tall)}
        case "KronAdjoint":
            weights = dense(matrices["other"].tall.nnz * matrices["target"].tall.nnz)
            return {"weights": weights, "target_is_left": False}
        case "MatMulToDense":
            return {"shape": np.int32(shape[-2:])}
        case "Spmm":
            return {"b": dense(*tall)}
        case "SpmmToShape":
            return {"b": dense(*tall), "shape": np.int32(tall[-2:]), "transpose_a": True}
        case "Sddmm":
            return {"x": dense(*tall), "y": dense(*tall)}
        case "MixedMaskedMatMul":
            return {"dense": dense(size, size), "sparse_is_a": True}
        case "SegmentMatMul":
            return segments | {"weights": dense(3, _WIDTH, 2)}
        case "SegmentOuter":
            return segments | {"y": dense(size, 2)}
        case "GroupedMatMul":
            return {"xs": [dense(2, size), dense(size, 3)], "ys": [dense(size, 4), dense(3, 1)]}
        case "FromCsr":
            return {"shape": np.int64(shape)}
        case "FromCoo":
            return {"indices": indices, "m_values": dense(count), "shape": np.int64(shape)}
        case "FromDense":
            return {"dense": dense(*tall).round()}
        case "Gather":
            return {"indices": indices}
        case "Index":
            # It takes all rows, since it checks only those that it reads.
            key = {"slices": np.int64([0, size, 1] * (len(shape) - 1) + [1, size, 2])}
            rows = {"indices": rng.permutation(size), "listed_axes": [len(shape) - 2]}
            return key | rows | {"single_axes": []}
        case "Find":
            return {"indices": indices.T.copy()}
        case "CompactColumns":
            return {"table_shape": np.int32([size, _WIDTH])}
        case "Diagonal":
            return {"offset": np.int64([1])}
        case "Filter":
            return {"keep": matrices["m"].tall.data > 0}
        case "Band":
            return {"offsets": np.int64([-1, size // 2])}
        case "Join":
            return {"axes": [-1]}
        case "FromDiagonals":
            layout = {"offsets": np.int64([-1, 0]), "size": np.int64(shape[-2:])}
            return layout | {"diagonals": dense(*shape[:-2], 2 * size - 1)}
        case "Pad":
            return {
                "shape": np.int64(shape) + 2,
                "nnz": np.int64([matrices["m"].tall.nnz + 2 * size]),
            }
        case "SampleNeighbors":
            return {"rows": rng.permutation(size), "fanout": np.int64(9), "seed": np.int64([1, 2])}
        case "Spread":
            return {"dense": dense(size)}
        case "Reduce" | "LargestEntries" | "Softmax":
            return {"shape": np.int32([size])}
        case "CheckShape":
            return {"shape": np.int32(shape), "static_shape": [-1] * len(shape)}
        case "CheckValues":
            return {"new_values": dense(3), "col_indices": np.uint32([0, 1, 2])}
        case "FromVariant":
            return {"variant": variant(), "T": tf.float32}
        case "SampleToVariant":
            return {"like": variant()}
    return {}


def _half_a_plan(matrices):
    """The op then follows a plan and also reads the patterns. Small matrices get no plan at all."""
    patterns = [
        x for m in matrices.values() for name, x in arrays_of(m).items() if name != "values"
    ]
    make = functools.partial(loader.load().tf_csr_make_plan, *patterns)
    half = sum(words.numpy().nbytes for words in make(2**30)) // 2
    return {name: words.numpy() for name, words in make(half)._asdict().items()}


def _transposed_mask(mask):
    tall = mask.tall
    numbered = Batch.from_csr(mask.shape, tall.indptr, tall.indices, np.arange(float(tall.nnz)))
    members = [numbered.member(i).T for i in range(math.prod(mask.shape[:-2]))]
    parts = arrays_of(Batch(mask.shape, sp.vstack(members, "csr")))
    return {"positions": parts.pop("values")} | {f"transposed_{n}": x for n, x in parts.items()}


def as_batch(call, matrix):
    """Converts an op's matrix to a Batch. A pattern gets values of 1."""
    pointers, cols, values, shape = (call.arguments.get(call.key(matrix, part)) for part in PARTS)
    values = np.ones(len(cols), np.float32) if values is None else values
    return Batch.from_csr(shape.tolist(), pointers, cols.astype(np.int64), values)
