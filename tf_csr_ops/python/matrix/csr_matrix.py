"""CSRMatrix: a batch of sparse matrices that behaves like a tensor.

This file has the type, its constructors and its conversions. Its other methods come from the
classes in `methods`.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
import tensorflow as tf

from tf_csr_ops.python.functional import (
    formats,
    shapes,
    structure,
)
from tf_csr_ops.python.functional.sparse import Operand, Sparse, conjugate
from tf_csr_ops.python.matrix import (
    arguments,
    batching,
    conversions,
    operands,
    refusals,
    scipy_arrays,
)
from tf_csr_ops.python.matrix.fields import tensors_of, unwrap
from tf_csr_ops.python.matrix.methods.arithmetic import ArithmeticMethods
from tf_csr_ops.python.matrix.methods.entries import EntryMethods
from tf_csr_ops.python.matrix.methods.indexing import IndexingMethods
from tf_csr_ops.python.matrix.methods.reductions import ReductionMethods
from tf_csr_ops.python.runtime import tf_private


def wrap(m: Sparse) -> "CSRMatrix":
    """Makes a CSRMatrix of a result of the functional layer, without validating it again."""
    row_pointers, col_indices, values, dense_shape, shape = m
    if isinstance(dense_shape, tf_private.EagerTensor):
        shape = _shape_of(tuple(dense_shape.numpy().tolist()))
    elif isinstance(dense_shape, tf.Tensor):  # tf.nest may pass other things, such as specs.
        dense_shape.set_shape([shape.rank])
    matrix: CSRMatrix = object.__new__(CSRMatrix)
    matrix.__dict__.update(
        row_pointers=row_pointers,
        col_indices=col_indices,
        values=values,
        dense_shape=dense_shape,
        shape=shape,
    )
    return matrix


def _wrap_as_row_if_one(m: Sparse) -> "CSRMatrix":
    matrix = wrap(m)
    if matrix.shape.rank != 2 or matrix.shape[0] != 1:
        return matrix
    row: Row = object.__new__(Row)
    row.__dict__.update(matrix.__dict__)
    return row


def wrap_if_sparse(x: Operand) -> Any:
    return wrap(x) if isinstance(x, Sparse) else x


def as_matrix_or_tensor(x: Any) -> Any:
    """A CSRMatrix if `x` is sparse in any form, and otherwise a tensor."""
    return x if isinstance(x, CSRMatrix) else wrap_if_sparse(operands.as_operand(x))


class _GradientByValues:
    """Tells a tape that the gradient by a matrix is a matrix on the same pattern."""

    def get_gradient_components(self, m: "CSRMatrix") -> tf.Tensor:
        return m.values

    def replace_gradient_components(self, m: "CSRMatrix", gradient: tf.Tensor) -> "CSRMatrix":
        return wrap(unwrap(m).with_values(tf.convert_to_tensor(gradient)))


class CSRMatrix(
    tf.experimental.BatchableExtensionType,  # type: ignore[misc]
    ArithmeticMethods,
    EntryMethods,
    IndexingMethods,
    ReductionMethods,
):
    """A sparse matrix, or a batch of them, that is differentiable in its values.

    A matrix is immutable, and takes a snapshot of a `tf.Variable`. To train its values, make it
    from the variable inside each step, with `with_values` or `from_coo`.

    Every constructor validates the indices, sorts the entries, and sums those that share a
    position. Indices may have any integer type. Values may be float16, bfloat16, float32, float64,
    complex64 or complex128. They keep their dtype unless the constructor is given one, except that
    bool and integers become float32.

    Calling the class is like `from_csr`, whose errors it shares.

    Args:
        row_pointers: as for `from_csr`.
        col_indices: as for `from_csr`.
        values: as for `from_csr`.
        dense_shape: the shape, as integers or as a tensor.
        shape: what is known of `dense_shape` while tracing, beyond what can be inferred.

    Attributes:
        row_pointers: int64 [members * rows + 1]. A batch is stored as one tall matrix, and the
            entries of its row i are those from `row_pointers[i]` up to `row_pointers[i + 1]`.
        col_indices: uint32 [nnz]. The column of each entry, strictly ascending within each row.
        values: [nnz]. The value of each entry. Stored zeros stay until `prune` drops them.
        dense_shape: int32 [rank]. The shape, as a tensor.
        shape: a `tf.TensorShape`. Inside a `tf.function`, parts of it may be unknown.

    Example:
        >>> m = csr.CSRMatrix([0, 2, 3], [0, 2, 1], [1.0, 2.0, 3.0], [2, 3])
        >>> m
        <CSRMatrix shape=(2, 3) dtype=float32 nnz=3>
        >>> print(m.to_dense().numpy())
        [[1. 0. 2.]
         [0. 3. 0.]]
    """

    __name__ = "tf_csr_ops.CSRMatrix"  # SavedModels store this name, so it must not change.
    __batch_encoder__ = batching.BatchEncoder(wrap, lambda *spec: Row.Spec(*spec))
    __composite_gradient__ = _GradientByValues()
    _wrap = staticmethod(wrap)
    __array_ufunc__ = None  # This makes NumPy leave `array @ m` to `__rmatmul__`.

    class Spec:
        """The type of a CSRMatrix with any number of entries, as an `input_signature` needs it.

        Args:
            shape: the shape, in which any dimension may be None. None leaves the rank unknown.
            dtype: the dtype of the values.

        Raises:
            ValueError: if the rank is below 2.
            TypeError: if a matrix cannot have this dtype.

        Example:
            >>> spec = csr.CSRMatrix.Spec([None, None], tf.float32)
            >>> kron = tf.function(csr.kron, input_signature=[spec, spec])
            >>> kron(csr.eye(2), csr.eye(3))
            <CSRMatrix shape=(6, 6) dtype=float32 nnz=6>
        """

        def __init__(self, shape: Any = None, dtype: Any = tf.float32) -> None:
            shape = shapes.of_matrix(tf.TensorShape(shape))
            self.row_pointers = tf.TensorSpec([None], tf.int64)
            self.col_indices = tf.TensorSpec([None], tf.uint32)
            self.values = tf.TensorSpec([None], arguments.value_dtype(dtype))
            self.dense_shape = tf.TensorSpec([shape.rank], tf.int32)
            self.shape = shape

        @property
        def dtype(self) -> tf.DType:
            return self.values.dtype

        @classmethod
        def from_value(cls, value: "CSRMatrix") -> "CSRMatrix.Spec":
            return _spec_of(value.shape, value.dtype)

        # Each call of a tf.function uses the next two methods. The inherited ones would double its
        # overhead, and would not notice a wrong shape.

        def to_tensors(self, value: "CSRMatrix") -> list[tf.Tensor]:
            fits = isinstance(value, CSRMatrix) and value.dtype == self.dtype
            if not fits or not self.shape.is_compatible_with(value.shape):
                raise TypeError(f"{value!r} does not fit {self}")
            return list(tensors_of(value))

        def from_tensors(self, tensors: Iterator[tf.Tensor]) -> "CSRMatrix":
            row_pointers, col_indices, values, dense_shape = itertools.islice(tensors, 4)
            return wrap(Sparse(row_pointers, col_indices, values, dense_shape, self.shape))

        def __repr__(self) -> str:
            return f"CSRMatrix.Spec(shape={self.shape}, dtype={self.dtype.name})"

    def __init__(
        self, row_pointers: Any, col_indices: Any, values: Any, dense_shape: Any, shape: Any = None
    ) -> None:
        checked = self.from_csr(row_pointers, col_indices, values, dense_shape)
        self.row_pointers, self.col_indices, self.values, self.dense_shape = tensors_of(checked)
        self.shape = checked.shape.merge_with(shape)

    # Constructors

    @classmethod
    def from_csr(
        cls, row_pointers: Any, col_indices: Any, values: Any, shape: Any, dtype: Any = None
    ) -> "CSRMatrix":
        """Makes a matrix from the arrays of the compressed sparse row format.

        Args:
            row_pointers: integers, [members * rows + 1]: where each row's entries start, and where
                the last row's end. In a batch they run on from one member to the next.
            col_indices: integers, [nnz]. Within a row they may repeat, and be in any order.
            values: [nnz].
            shape: the dimensions, as integers or as a tensor. Any batch axes come first.
            dtype: the dtype to cast the values to.

        Returns:
            A matrix with sorted rows, in which values that share a position are summed.

        Raises:
            TypeError: if the indices are not integers, or the dtype is not supported.
            ValueError: if `shape` has a rank below 2, or a negative or unknown dimension.
            tf.errors.InvalidArgumentError: if a column is outside the shape, or the row pointers
                and the lengths of the arrays do not fit each other.

        Example:
            >>> m = csr.CSRMatrix.from_csr([0, 2, 3], [2, 0, 1], [5.0, 4.0, 6.0], shape=[2, 3])
            >>> print(m.to_dense().numpy())
            [[4. 0. 5.]
             [0. 6. 0.]]
        """
        return wrap(conversions.from_csr(row_pointers, col_indices, values, shape, dtype))

    @classmethod
    def from_coo(cls, indices: Any, values: Any, shape: Any, dtype: Any = None) -> "CSRMatrix":
        """Makes a matrix from a list of positions and their values.

        Args:
            indices: integers, [n, rank], as in a `tf.SparseTensor`. They may repeat, and be in any
                order.
            values: [n]. Each gets a gradient, in this order.
            shape: the dimensions, as integers or as a tensor. Any batch axes come first.
            dtype: the dtype to cast the values to.

        Returns:
            A matrix with sorted entries, in which values that share a position are summed.

        Raises:
            TypeError: if the indices are not integers, or the dtype is not supported.
            ValueError: if `shape` has a rank below 2, or a negative or unknown dimension.
            tf.errors.InvalidArgumentError: if an index is outside the shape, or there is not one
                value for each index.

        Example:
            >>> m = csr.CSRMatrix.from_coo([[1, 0], [0, 1], [1, 0]], [1.0, 2.0, 3.0], shape=[2, 2])
            >>> print(m.to_dense().numpy())
            [[0. 2.]
             [4. 0.]]
        """
        return wrap(conversions.from_coo(indices, values, shape, dtype))

    @classmethod
    def from_sparse_tensor(cls, st: tf.SparseTensor, dtype: Any = None) -> "CSRMatrix":
        """Converts a `tf.SparseTensor`.

        Args:
            st: a sparse tensor of rank 2 or more. Its indices may repeat, and be in any order.
            dtype: the dtype to cast the values to.

        Returns:
            A matrix with sorted entries, in which values that share a position are summed.

        Raises:
            TypeError: if `st` is not a `tf.SparseTensor`, or the dtype is not supported.
            ValueError: if its rank is below 2.
            tf.errors.InvalidArgumentError: if an index is outside its shape.

        Example:
            >>> st = tf.SparseTensor([[1, 0], [0, 1]], [1.0, 2.0], [2, 2])
            >>> print(csr.CSRMatrix.from_sparse_tensor(st).values.numpy())
            [2. 1.]
        """
        if not isinstance(st, tf.SparseTensor):
            raise TypeError(f"expected a tf.SparseTensor, not {type(st).__name__}")
        return wrap(conversions.from_sparse_tensor(st, dtype))

    @classmethod
    def from_scipy(cls, m: Any, dtype: Any = None) -> "CSRMatrix":
        """Converts a SciPy sparse array or matrix.

        Args:
            m: a matrix in any of SciPy's formats, or a list of matrices of one shape, which become
                a batch.
            dtype: the dtype to cast the values to.

        Returns:
            A matrix with sorted entries, in which values that share a position are summed.

        Raises:
            TypeError: if `m` is not one of SciPy's sparse types, or the dtype is not supported.
            ValueError: if a list is empty, or its members differ in shape.

        Example:
            >>> import scipy.sparse
            >>> csr.CSRMatrix.from_scipy([scipy.sparse.eye(3), scipy.sparse.eye(3, k=1)])
            <CSRMatrix shape=(2, 3, 3) dtype=float64 nnz=5>
        """
        return wrap(conversions.from_scipy(m, dtype))

    @classmethod
    def from_dense(cls, x: Any, dtype: Any = None) -> "CSRMatrix":
        """Stores the elements of a dense tensor that are not zero. Only they get a gradient.

        Args:
            x: a tensor, an array or nested lists, of rank 2 or more.
            dtype: the dtype to cast the values to.

        Returns:
            A matrix with the shape of `x`.

        Raises:
            TypeError: if `x` is sparse already, or the dtype is not supported.
            ValueError: if its rank is below 2.

        Example:
            >>> csr.CSRMatrix.from_dense([[1, 0, 2], [0, 0, 3]])
            <CSRMatrix shape=(2, 3) dtype=float32 nnz=3>
        """
        if operands.is_sparse(x):
            raise TypeError(f"expected a dense tensor or array, not {type(x).__name__}")
        return wrap(formats.from_dense(arguments.as_values(x, dtype)))

    @classmethod
    def from_variant(cls, v: tf.Tensor, dtype: Any) -> "CSRMatrix":
        """Converts TensorFlow's own CSRSparseMatrix.

        Args:
            v: a scalar variant tensor that holds a CSRSparseMatrix.
            dtype: the dtype of its values: float32, float64, complex64 or complex128.

        Returns:
            A matrix that shares the variant's columns and values, unless its rows had to be sorted.

        Raises:
            TypeError: if `v` is not a variant tensor, or `dtype` is not one of the four.
            tf.errors.InvalidArgumentError: if `v` holds something else, has another dtype, or has
                indices outside its shape.

        Example:
            >>> v = tf.raw_ops.DenseToCSRSparseMatrix(dense_input=[[0.0, 5.0]], indices=[[0, 1]])
            >>> csr.CSRMatrix.from_variant(v, tf.float32)
            <CSRMatrix shape=(1, 2) dtype=float32 nnz=1>
        """
        if not tf.is_tensor(v) or v.dtype != tf.variant:
            raise TypeError(f"expected a variant tensor that holds a CSRSparseMatrix, not {v!r}")
        return wrap(formats.from_variant(v, arguments.value_dtype(dtype, arguments.VARIANT_DTYPES)))

    # Conversions

    def to_dense(self) -> tf.Tensor:
        """Converts to a dense tensor.

        Returns:
            A tensor of the same shape and dtype, with zeros where no entry is stored.

        Example:
            >>> print(csr.eye(2, 3).to_dense().numpy())
            [[1. 0. 0.]
             [0. 1. 0.]]
        """
        return formats.to_dense(unwrap(self))

    def to_sparse_tensor(self) -> tf.SparseTensor:
        """Converts to a `tf.SparseTensor`.

        Returns:
            A sparse tensor with the same entries, in row-major order.

        Example:
            >>> csr.eye(2).to_sparse_tensor().indices.numpy().tolist()
            [[0, 0], [1, 1]]
        """
        return formats.to_sparse_tensor(unwrap(self))

    def to_scipy(self) -> Any:
        """Converts to SciPy's format. SciPy has no 16-bit floats, so those become float32.

        Returns:
            A `scipy.sparse.csr_array`, or for a batch nested lists of them.

        Raises:
            TypeError: inside a `tf.function`, where the matrix has no contents yet.

        Example:
            >>> print(csr.eye(2).to_scipy().toarray())
            [[1. 0.]
             [0. 1.]]
        """
        if not all(isinstance(array, tf_private.EagerTensor) for array in tensors_of(self)):
            raise TypeError("to_scipy needs the matrix's contents, so it cannot run in a graph")
        values = self.values.numpy()
        if self.dtype.size == 2:
            values = values.astype(np.float32)
        return scipy_arrays.from_csr(
            self.row_pointers.numpy(), self.col_indices.numpy(), values, tuple(self.shape)
        )

    def to_variant(self) -> tf.Tensor:
        """Converts to TensorFlow's own CSRSparseMatrix, which its `tf.raw_ops` take.

        Returns:
            A scalar variant tensor, which shares this matrix's columns and values.

        Raises:
            TypeError: if the values are 16-bit floats.
            ValueError: if the rank is above 3.

        Example:
            >>> variant = csr.eye(3).to_variant()
            >>> int(tf.raw_ops.SparseMatrixNNZ(sparse_matrix=variant))
            3
        """
        arguments.value_dtype(self.dtype, arguments.VARIANT_DTYPES)
        return formats.to_variant(unwrap(self))

    # Properties

    @property
    def dtype(self) -> tf.DType:
        """The dtype of the values.

        Example:
            >>> csr.eye(2).dtype
            tf.float32
        """
        return self.values.dtype

    @property
    def is_tensor_like(self) -> bool:
        """Always true. TensorFlow reads it, and Keras then takes a matrix as a layer's input.

        Example:
            >>> tf.is_tensor(csr.eye(2))
            True
        """
        return True

    @property
    def nnz(self) -> tf.Tensor:
        """The number of entries in all members, stored zeros included, as an int64 scalar.

        Example:
            >>> int(csr.stack([csr.eye(3), csr.eye(3)]).nnz)
            6
        """
        return tf.size(self.col_indices, tf.int64)

    @property
    def indices(self) -> tf.Tensor:
        """The position of each entry, as int64 [nnz, rank], in the order of `values`.

        Example:
            >>> csr.CSRMatrix.from_dense([[0, 5], [7, 0]]).indices.numpy().tolist()
            [[0, 1], [1, 0]]
        """
        return structure.indices(unwrap(self))

    @property
    def T(self) -> "CSRMatrix":
        """The transpose of the last two axes.

        It takes memory for each column. To multiply by a transpose, prefer the flags of `matmul`.

        Example:
            >>> print(csr.CSRMatrix.from_dense([[1, 2]]).T.to_dense().numpy())
            [[1.]
             [2.]]
        """
        return wrap(structure.transpose(unwrap(self)))

    @property
    def H(self) -> "CSRMatrix":
        """The conjugate transpose of the last two axes.

        Example:
            >>> print(csr.CSRMatrix.from_dense([[1 + 2j, 3 - 4j]]).H.to_dense().numpy())
            [[1.-2.j]
             [3.+4.j]]
        """
        return wrap(structure.transpose(conjugate(unwrap(self))))

    # Comparisons

    def __eq__(self, other: Any) -> Any:
        """`m == other` and `m != other`: compares two whole matrices.

        Args:
            other: another CSRMatrix. An unrelated object, such as None, is simply unequal.

        Returns:
            A scalar bool tensor: whether the shapes, dtypes, patterns and values are all the same.

        Raises:
            TypeError: if `other` is a number, an array or a tensor. There is no comparison element
                by element, so `<`, `<=`, `>` and `>=` always raise it.

        Example:
            >>> bool(csr.eye(2) == csr.eye(2).T), bool(csr.eye(2) == csr.eye(3))
            (True, False)
        """
        refusals.check_equality_operand(other)
        equal = super().__eq__(other)
        # For another shape or dtype, that is Python's False. As a tensor it is refused as a scale,
        # so that `m * (m == n)` cannot silently give zeros.
        return tf.convert_to_tensor(equal) if isinstance(other, CSRMatrix) else equal

    def __lt__(self, other: Any) -> NoReturn:
        refusals.refuse_comparison()

    __le__ = __gt__ = __ge__ = __lt__

    # What Python and NumPy call

    def __repr__(self) -> str:
        nnz = self.col_indices.shape[0]
        return f"<CSRMatrix shape={self.shape} dtype={self.dtype.name} nnz={nnz}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return refusals.as_object_array(self, dtype)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return refusals.call_numpy_function(function, args, kwargs)


class Row(CSRMatrix):
    """A 1 x n matrix that tf.data has sliced from a matrix of rank 2.

    It differs from other matrices only in that B of them are batched to [B, n], not [B, 1, n].
    Its methods and operators give a Row again if the result has one row, so that this lasts
    through `Dataset.map`.
    """

    __name__ = "tf_csr_ops.CSRMatrix.Row"  # Saved datasets store this name.
    __batch_encoder__ = batching.RowEncoder(_wrap_as_row_if_one, CSRMatrix.Spec)
    _wrap = staticmethod(_wrap_as_row_if_one)

    class Spec:
        def __init__(self, shape: Any, dtype: Any) -> None:
            plain = CSRMatrix.Spec(shape, dtype)
            self.row_pointers, self.col_indices = plain.row_pointers, plain.col_indices
            self.values, self.dense_shape, self.shape = plain.values, plain.dense_shape, plain.shape

        @property
        def dtype(self) -> tf.DType:
            return self.values.dtype

        @classmethod
        def from_value(cls, value: "Row") -> "Row.Spec":
            return cls(value.shape, value.dtype)

        def __repr__(self) -> str:
            return f"Row.Spec(shape={self.shape}, dtype={self.dtype.name})"

    def __repr__(self) -> str:
        return super().__repr__().replace("CSRMatrix", "CSRMatrix row")

    def __eq__(self, other: Any) -> Any:
        """TensorFlow would call a row and an ordinary matrix unequal, for their types alone."""
        return wrap(unwrap(self)) == (wrap(unwrap(other)) if isinstance(other, Row) else other)


# Every eager result needs a shape, and every argument of a tf.function needs a spec.
_shape_of = shapes.cached(lambda dims: shapes.of_matrix(tf.TensorShape(dims)))
_spec_of = shapes.cached(CSRMatrix.Spec)

tf_private.customize_composite(
    CSRMatrix,
    to_components=tensors_of,
    from_components=lambda spec, tensors: wrap(Sparse._make((*tensors, spec.shape))),
)
tf_private.customize_composite(
    Row,
    to_components=tensors_of,
    from_components=lambda spec, tensors: _wrap_as_row_if_one(Sparse._make((*tensors, spec.shape))),
)
tf_private.decode_without_nest(CSRMatrix)
tf_private.decode_without_nest(Row)
