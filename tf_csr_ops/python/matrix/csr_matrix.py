"""CSRMatrix: a batch of sparse matrices that behaves like a tensor."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_csr_ops.python.functional import reductions, shapes, slicing
from tf_csr_ops.python.matrix import arguments, batching, dtypes, refusals, scipy_arrays
from tf_csr_ops.python.runtime import ops, tf_private


def assemble(arrays: ops.Arrays, shape: tf.TensorShape) -> "CSRMatrix":
    """Wraps arrays that are known to be canonical. `shape` is what tracing knows of them."""
    if isinstance(arrays.dense_shape, tf_private.EagerTensor):
        shape = _shape_of(tuple(arrays.dense_shape.numpy().tolist()))
    elif isinstance(arrays.dense_shape, tf.Tensor):
        arrays.dense_shape.set_shape([shape.rank])
    matrix: CSRMatrix = object.__new__(CSRMatrix)
    matrix.__dict__.update(arrays._asdict(), shape=shape)
    return matrix


def _fields_of(m: "CSRMatrix") -> ops.Arrays:
    return ops.Arrays(m.row_pointers, m.col_indices, m.values, m.dense_shape)


def arrays_of(m: "CSRMatrix") -> ops.Arrays:
    """For an op. A graph checks the static shape first: tf.while_loop would let it go stale."""
    arrays = _fields_of(m)
    if isinstance(m.dense_shape, tf_private.EagerTensor) or m.shape.rank is None:
        return arrays
    return arrays._replace(dense_shape=ops.check_shape(m.dense_shape, m.shape))


class _GradientByValues:
    """Makes the gradient by a matrix a matrix on the same pattern."""

    def get_gradient_components(self, m: "CSRMatrix") -> tf.Tensor:
        return m.values

    def replace_gradient_components(self, m: "CSRMatrix", gradient: tf.Tensor) -> "CSRMatrix":
        return m._with_checked_values(tf.convert_to_tensor(gradient))


class CSRMatrix(tf.experimental.BatchableExtensionType):  # type: ignore[misc]
    """A sparse matrix, or a batch of them stored as one tall matrix.

    It is immutable, and differentiable in `values`. It takes a snapshot of a `tf.Variable`, so
    trainable values are `m.with_values(variable)` inside each step.

    Attributes:
        row_pointers: int64 [batch * rows + 1], one running offset over the whole batch.
        col_indices: uint32 [nnz], strictly ascending within each row.
        values: [nnz]. Stored zeros stay until `prune`.
        dense_shape: int32 [rank].
        shape: what is known of `dense_shape` while tracing.

    Constructors sort the entries, sum those at one position, and check all indices. Without a
    `dtype` they keep that of the values, except that bool and integers become float32.
    """

    __name__ = "tf_csr_ops.CSRMatrix"
    __batch_encoder__ = batching.BatchEncoder(assemble)
    __composite_gradient__ = _GradientByValues()
    __array_ufunc__ = None  # So that NumPy leaves `array @ m` to us.

    row_pointers: tf.Tensor
    col_indices: tf.Tensor
    values: tf.Tensor
    dense_shape: tf.Tensor
    shape: tf.TensorShape

    class Spec:
        """The type of a CSRMatrix with any nnz, as for an `input_signature`."""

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

        # Each call of a tf.function uses these two. The inherited ones double its overhead, and
        # would not notice a wrong shape.

        def to_tensors(self, value: "CSRMatrix") -> list[tf.Tensor]:
            fits = isinstance(value, CSRMatrix) and value.dtype == self.dtype
            if not fits or not self.shape.is_compatible_with(value.shape):
                raise TypeError(f"{value!r} does not fit {self}")
            return list(_fields_of(value))

        def from_tensors(self, tensors: Iterator[tf.Tensor]) -> "CSRMatrix":
            return assemble(ops.Arrays(*itertools.islice(tensors, 4)), self.shape)

        def __repr__(self) -> str:
            return f"CSRMatrix.Spec(shape={self.shape}, dtype={self.dtype.name})"

    def __init__(
        self, row_pointers: Any, col_indices: Any, values: Any, dense_shape: Any, shape: Any = None
    ) -> None:
        """Like `from_csr`. `shape` adds to what is known of `dense_shape`."""
        checked = self.from_csr(row_pointers, col_indices, values, dense_shape)
        self.row_pointers, self.col_indices, self.values, self.dense_shape = _fields_of(checked)
        self.shape = checked.shape.merge_with(shape)

    # Constructors

    @classmethod
    def from_csr(
        cls, row_pointers: Any, col_indices: Any, values: Any, shape: Any, dtype: Any = None
    ) -> "CSRMatrix":
        """`row_pointers` run on over all members of a batch."""
        dims, static_shape = arguments.as_shape(shape)
        arrays = ops.from_csr(
            arguments.as_indices(row_pointers, "row_pointers"),
            arguments.as_indices(col_indices, "col_indices", narrow=tf.uint32),
            arguments.as_values(values, dtype),
            dims,
        )
        return assemble(arrays, static_shape)

    @classmethod
    def from_coo(cls, indices: Any, values: Any, shape: Any, dtype: Any = None) -> "CSRMatrix":
        """`indices` is [n, rank], as in a SparseTensor, in any order."""
        dims, static_shape = arguments.as_shape(shape)
        indices = arguments.as_indices(indices, "indices")
        if indices.shape == [0]:
            indices = tf.reshape(indices, [0, tf.size(dims)])
        return assemble(
            ops.from_coo(indices, arguments.as_values(values, dtype), dims), static_shape
        )

    @classmethod
    def from_sparse_tensor(cls, st: tf.SparseTensor, dtype: Any = None) -> "CSRMatrix":
        if not isinstance(st, tf.SparseTensor):
            raise TypeError(f"expected a tf.SparseTensor, not {type(st).__name__}")
        m = cls.from_coo(st.indices, st.values, st.dense_shape, dtype)
        return assemble(_fields_of(m), shapes.of_matrix(m.shape.merge_with(st.shape)))

    @classmethod
    def from_scipy(cls, m: Any, dtype: Any = None) -> "CSRMatrix":
        """From any SciPy format, or from a list of matrices of one shape, which become a batch."""
        if sp.issparse(m) and m.format == "csr":
            return cls.from_csr(m.indptr, m.indices[: m.nnz], m.data[: m.nnz], m.shape, dtype)
        return cls.from_coo(*scipy_arrays.to_coo(m), dtype)

    @classmethod
    def from_dense(cls, x: Any, dtype: Any = None) -> "CSRMatrix":
        """Stores the elements that are not zero. Only they get a gradient."""
        if is_sparse(x):
            raise TypeError(f"expected a dense tensor or array, not {type(x).__name__}")
        dense = arguments.as_values(x, dtype)
        shape = shapes.of_matrix(dense.shape)
        return assemble(ops.from_dense(dense), shape)

    @classmethod
    def from_variant(cls, v: tf.Tensor, dtype: Any) -> "CSRMatrix":
        """From TensorFlow's CSRSparseMatrix, sharing its columns and values if they are sorted."""
        if not tf.is_tensor(v) or v.dtype != tf.variant:
            raise TypeError(f"expected a variant tensor that holds a CSRSparseMatrix, not {v!r}")
        arrays = ops.from_variant(v, arguments.value_dtype(dtype, arguments.VARIANT_DTYPES))
        return assemble(arrays, tf_private.variant_shape(v))

    # Conversions

    def to_dense(self) -> tf.Tensor:
        return reductions.to_dense(arrays_of(self), self.shape)

    def to_sparse_tensor(self) -> tf.SparseTensor:
        st = tf.SparseTensor(self.indices, self.values, tf.shape(self, tf.int64))
        st.set_shape(self.shape)
        return st

    def to_scipy(self) -> Any:
        """A `csr_array`, or nested lists of them. 16-bit floats become float32."""
        if not all(isinstance(array, tf_private.EagerTensor) for array in _fields_of(self)):
            raise TypeError("to_scipy needs the matrix's contents, so it cannot run in a graph")
        values = self.values.numpy()
        if self.dtype.size == 2:
            values = values.astype(np.float32)
        return scipy_arrays.from_csr(
            self.row_pointers.numpy(), self.col_indices.numpy(), values, tuple(self.shape)
        )

    def to_variant(self) -> tf.Tensor:
        """As TensorFlow's CSRSparseMatrix, sharing the columns and values."""
        arguments.value_dtype(self.dtype, arguments.VARIANT_DTYPES)
        if (self.shape.rank or 0) > 3:
            raise ValueError(f"a CSRSparseMatrix has rank 2 or 3, not shape {self.shape}")
        variant = ops.to_variant(arrays_of(self), self.shape)
        if isinstance(variant, tf_private.EagerTensor):  # For a tf.function that captures it.
            tf_private.set_variant_shape(variant, self.shape, self.dtype)
        return variant

    # Properties and methods

    @property
    def dtype(self) -> tf.DType:
        return self.values.dtype

    @property
    def is_tensor_like(self) -> bool:
        """Makes `tf.is_tensor` true, so that Keras takes a matrix as a layer's input."""
        return True

    @property
    def nnz(self) -> tf.Tensor:
        """The number of stored entries in all members, as an int64 scalar."""
        return tf.size(self.col_indices, tf.int64)

    @property
    def indices(self) -> tf.Tensor:
        """The position of each stored entry, as int64 [nnz, rank]."""
        return ops.indices(arrays_of(self).pattern)

    @property
    def T(self) -> "CSRMatrix":
        """The transpose of the last two axes."""
        return assemble(ops.transpose(arrays_of(self)), shapes.transposed(self.shape))

    @property
    def H(self) -> "CSRMatrix":
        """The conjugate transpose of the last two axes."""
        return assemble(ops.transpose(arrays_of(self).conj()), shapes.transposed(self.shape))

    def with_values(self, v: Any) -> "CSRMatrix":
        """The same pattern with other values, and with their dtype.

        They follow `indices`, which is sorted, whatever order the constructor was given.
        """
        values = arguments.as_values(v, hint=self.dtype)
        if not values.shape.is_compatible_with(self.col_indices.shape):
            raise ValueError(
                f"values of shape {values.shape} do not fit entries of shape "
                f"{self.col_indices.shape}"
            )
        if None in (values.shape.num_elements(), self.col_indices.shape[0]):
            values = ops.check_values(values, self.col_indices)
        return self._with_checked_values(values)

    def _with_checked_values(self, values: tf.Tensor) -> "CSRMatrix":
        return assemble(_fields_of(self).pattern.with_values(values), self.shape)

    def astype(self, dtype: Any) -> "CSRMatrix":
        """As `tf.cast`, which drops the imaginary part for a real dtype."""
        values = tf.cast(self.values, arguments.value_dtype(dtype))
        dtypes.warn_if_float_rounds(self.values, dtype)
        return self._with_checked_values(values)

    def prune(self) -> "CSRMatrix":
        """Drops the stored entries that are zero."""
        return assemble(ops.prune(arrays_of(self)), self.shape)

    def sum(self, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> tf.Tensor:
        """A dense sum over the given axes, or over all."""
        keepdims = arguments.as_flag(keepdims, "keepdims")
        return reductions.total(arrays_of(self), self.shape, axis, keepdims)

    def diagonal(self) -> tf.Tensor:
        """The main diagonal of each member, dense."""
        return reductions.diagonal(arrays_of(self), self.shape)

    def __repr__(self) -> str:
        nnz = self.col_indices.shape[0]
        return f"<CSRMatrix shape={self.shape} dtype={self.dtype.name} nnz={nnz}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return refusals.as_object_array(self, dtype)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return refusals.call_numpy_function(function, args, kwargs)

    # Operators

    def __eq__(self, other: Any) -> Any:
        """Whether two matrices store the same. The inherited `!=` calls this too."""
        refusals.check_equality_operand(other, CSRMatrix)
        equal = super().__eq__(other)
        # For another shape or dtype that is Python's False, by which `m * (m == n)` would scale.
        return tf.convert_to_tensor(equal) if isinstance(other, CSRMatrix) else equal

    def __lt__(self, other: Any) -> NoReturn:
        refusals.refuse_comparison()

    __le__ = __gt__ = __ge__ = __lt__

    def __getitem__(self, key: Any) -> "CSRMatrix":
        """An index or a slice of the first axis. At rank 2, `m[i]` is a 1 x n matrix."""
        return assemble(*slicing.take(arrays_of(self), self.shape, key))

    def __iter__(self) -> Iterator["CSRMatrix"]:
        if self.shape.rank is None or self.shape[0] is None:
            raise TypeError(f"cannot iterate over a CSRMatrix of shape {self.shape}")
        return (self[i] for i in range(self.shape[0]))

    def __matmul__(self, other: Any) -> Any:
        return _matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return _matmul(other, self)

    def __add__(self, other: Any) -> "CSRMatrix":
        """On the union of the patterns. Batch axes broadcast."""
        other = self._as_term(other)
        shape = shapes.of_pair(self.shape, other.shape, "add")
        return assemble(ops.add(arrays_of(self), arrays_of(other)), shape)

    def __radd__(self, other: Any) -> "CSRMatrix":
        starts_a_sum = isinstance(other, int) and other == 0  # As the built-in sum does.
        return self if starts_a_sum else self + other

    def __sub__(self, other: Any) -> "CSRMatrix":
        return self + -self._as_term(other)

    def __rsub__(self, other: Any) -> "CSRMatrix":
        return -self + self._as_term(other)

    def __neg__(self) -> "CSRMatrix":
        return self._with_checked_values(-self.values)

    def __mul__(self, scale: Any) -> "CSRMatrix":
        """By a scalar, or by a dense tensor that broadcasts to the shape. The pattern stays."""
        return self._scaled(operator.mul, scale)

    __rmul__ = __mul__

    def __truediv__(self, scale: Any) -> "CSRMatrix":
        return self._scaled(operator.truediv, scale)

    def _as_term(self, other: Any) -> "CSRMatrix":
        if not is_sparse(other):
            raise TypeError(
                f"cannot add {type(other).__name__} to a CSRMatrix: the sum would be dense. "
                "Use to_dense() for that, or with_values() to change the stored entries."
            )
        term: CSRMatrix = as_operands(self, other)[1]
        return term

    def _scaled(self, apply: Callable[[Any, Any], tf.Tensor], scale: Any) -> "CSRMatrix":
        if is_sparse(scale):
            raise TypeError("a CSRMatrix is scaled by a scalar or a dense tensor; @ multiplies two")
        refusals.check_scale(scale)
        scale = as_operands(self, scale)[1]
        if scale.shape.rank != 0:
            shapes.check_scale(self.shape, scale.shape)
            scale = ops.spread(scale, arrays_of(self).pattern)
        return self._with_checked_values(apply(self.values, scale))


def is_sparse(x: Any) -> bool:
    return isinstance(x, CSRMatrix | tf.SparseTensor) or scipy_arrays.is_scipy(x)


def check_sparse(x: Any, name: str) -> None:
    if not is_sparse(x):
        raise TypeError(
            f"{name} must be sparse, not {type(x).__name__}: CSRMatrix.from_dense converts it"
        )


def as_operand(x: Any, dtype: tf.DType | None = None) -> Any:
    """A CSRMatrix if `x` is sparse, or else a tensor."""
    if isinstance(x, CSRMatrix):
        return x
    if isinstance(x, tf.SparseTensor):
        return CSRMatrix.from_sparse_tensor(x, dtype)
    if scipy_arrays.is_scipy(x):
        return CSRMatrix.from_scipy(x, dtype)
    return arguments.as_values(x, dtype)


def as_operands(*xs: Any, names: Sequence[str] = ()) -> list[Any]:
    """Converts to one dtype: NumPy, SciPy and Python operands take that of the others."""
    if _need_no_conversion(xs):  # To find that out below would take as long as a small product.
        return list(xs)
    dtype = arguments.common_dtype(xs, names)
    return [as_operand(x, dtype) for x in xs]


def _need_no_conversion(xs: Sequence[Any]) -> bool:
    found = [x.dtype for x in xs if type(x) in (CSRMatrix, tf_private.EagerTensor)]
    return bool(found) and found.count(found[0]) == len(xs) and found[0] in arguments.VALUE_DTYPES


def _matmul(a: Any, b: Any) -> Any:
    from tf_csr_ops.python.matrix.matmul import matmul  # It imports this module.

    return matmul(a, b)


# Each result needs a shape, and each argument of a tf.function a spec.
_shape_of = functools.lru_cache(maxsize=256)(lambda dims: shapes.of_matrix(tf.TensorShape(dims)))
_spec_of = functools.lru_cache(maxsize=256)(CSRMatrix.Spec)
tf_private.customize_composite(
    CSRMatrix,
    to_components=lambda m: tuple(_fields_of(m)),
    from_components=lambda spec, components: assemble(ops.Arrays(*components), spec.shape),
)
