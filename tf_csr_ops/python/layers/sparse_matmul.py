"""`matmul` as a layer."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_csr_ops.python.functional import shapes
from tf_csr_ops.python.layers.built_in import BuiltInLayer, Shape, is_sparse_input, serializable
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.matrix.matmul import matmul
from tf_csr_ops.python.matrix.operands import is_sparse


@serializable
class SparseMatMul(BuiltInLayer):
    """The product of two matrices, as a layer without weights.

    Call it on `[a, b]` or on `[a, b, mask]`. Keras exports a sparse input as a dense one, so here a
    dense input stands for its nonzero elements wherever `tf_csr_ops.matmul` needs a sparse one.

    Args:
        transpose_a: whether to transpose the last two axes of `a` first.
        transpose_b: the same for `b`.
        adjoint_a: whether to conjugate and transpose `a` first.
        adjoint_b: the same for `b`.
        top_k: keeps this many of each row's largest entries.
        threshold: keeps the entries that are greater.
        algorithm: as for `tf_csr_ops.matmul`.
        **options: those of `keras.layers.Layer`, and `supports_jit`. Set that to True if the
            inputs keep their sizes and XLA can compile their product, to let Keras use it.

    Returns:
        When called, what `tf_csr_ops.matmul` gives with these options.

    Raises:
        ValueError: if it is not called on two or three matrices. The errors of `tf_csr_ops.matmul`
            apply too.

    Example:
        >>> a = csr.CSRMatrix.from_dense([[1, 2], [0, 3]])
        >>> print(csr.layers.SparseMatMul(top_k=1)([a, a]).to_dense().numpy())
        [[0. 8.]
         [0. 9.]]
    """

    def __init__(
        self,
        transpose_a: bool = False,
        transpose_b: bool = False,
        adjoint_a: bool = False,
        adjoint_b: bool = False,
        *,
        top_k: int | None = None,
        threshold: float | None = None,
        algorithm: str = "auto",
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.transpose_a, self.transpose_b = transpose_a, transpose_b
        self.adjoint_a, self.adjoint_b = adjoint_a, adjoint_b
        self.top_k, self.threshold, self.algorithm = top_k, threshold, algorithm

    def call(self, inputs: Any) -> Any:
        a, b, *masks = self._matrices(inputs)
        a, b = self._as_operand(a), self._as_operand(b)
        if not masks and self._needs_sparse_operands:
            a, b = _as_sparse(a), _as_sparse(b)
        return matmul(a, b, mask=_as_sparse(masks[0]) if masks else None, **self._options())

    def compute_output_shape(self, input_shape: Any) -> Shape:
        a, b, *masks = map(tf.TensorShape, self._matrices(input_shape))
        transposes = self.transpose_a or self.adjoint_a, self.transpose_b or self.adjoint_b
        shape = shapes.of_product(a, b, *transposes)
        for mask in masks:
            shape = shapes.of_masked(shape, mask)
        return tuple(shape)

    def compute_output_spec(self, inputs: Any) -> Any:
        a, b, *masks = self._matrices(inputs)
        sparse = bool(masks) or self._needs_sparse_operands or all(map(is_sparse_input, (a, b)))
        shape = self.compute_output_shape([x.shape for x in inputs])
        return keras.KerasTensor(shape, self.compute_dtype, sparse=sparse)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._options()}

    def _matrices(self, inputs: Any) -> Sequence[Any]:
        has_mask = isinstance(inputs, list | tuple) and len(inputs) > 2
        return self._unpack(inputs, "a", "b", *["mask"] * has_mask)

    @property
    def _needs_sparse_operands(self) -> bool:
        return self.top_k is not None or self.threshold is not None or self.algorithm != "auto"

    def _options(self) -> dict[str, Any]:
        flags = "transpose_a", "transpose_b", "adjoint_a", "adjoint_b"
        return {name: getattr(self, name) for name in (*flags, "top_k", "threshold", "algorithm")}


def _as_sparse(x: Any) -> Any:
    return x if is_sparse(x) else CSRMatrix.from_dense(x)
