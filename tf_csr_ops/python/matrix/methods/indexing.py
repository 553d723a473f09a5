"""The methods that take parts of a matrix by their indices."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from tf_csr_ops.python.functional.indexing import find
from tf_csr_ops.python.matrix import arguments, indexing
from tf_csr_ops.python.matrix.fields import MatrixFields, unwrap

if TYPE_CHECKING:
    from typing_extensions import Self


class IndexingMethods(MatrixFields):
    def __getitem__(self, key: Any) -> Any:
        """`m[rows]`, `m[:, cols]`, `m[i:j, k:l]`, `m[rows, cols]`: indexes as SciPy does.

        It reads only the rows that it selects, so its time does not depend on the others.

        Args:
            key: for each axis an integer, a slice, a list of integers or a vector of bools. Batch
                axes come first, and `...` stands for any that are taken whole. Integers may repeat,
                count from the end if they are negative, and may be arrays or tensors.

        Returns:
            A dense tensor of elements, if neither the rows nor the columns are sliced. The indices
            of the axes are then paired. Otherwise, and for `np.ix_(rows, cols)`, it is a matrix.
            A single index drops a batch axis, but leaves a row or a column with size 1.

        Raises:
            IndexError: if an index is outside its axis, or lists do not fit each other. Where that
                shows only when a graph runs, the error is a `tf.errors.InvalidArgumentError`.
            TypeError: for any other key, such as a float, a single bool or a matrix.
            ValueError: if a step is zero, or the rank is unknown.

        Example:
            >>> m = csr.CSRMatrix.from_dense([[1, 0, 2], [0, 3, 0]])
            >>> print(m[[1, 0], 1:].to_dense().numpy())
            [[3. 0.]
             [0. 2.]]
            >>> print(m[[0, 1], [2, 2]].numpy())
            [2. 0.]
        """
        return self._wrap_if_sparse(indexing.take(unwrap(self), key))

    def __iter__(self) -> Iterator["Self"]:
        """`for each in m`: goes through the members of a batch, or the rows of a single matrix.

        Returns:
            An iterator over `m[0]`, `m[1]` and so on.

        Raises:
            TypeError: if the size of the first axis is unknown while tracing.

        Example:
            >>> [int(row.nnz) for row in csr.CSRMatrix.from_dense([[1, 2], [0, 3]])]
            [2, 1]
        """
        if self.shape.rank is None or self.shape[0] is None:
            raise TypeError(f"cannot iterate over a CSRMatrix of shape {self.shape}")
        return (self[i] for i in range(self.shape[0]))

    def find(self, indices: Any) -> tf.Tensor:
        """Finds where positions are stored. That also tells which of them are stored at all.

        Args:
            indices: integers, [..., rank]. A negative one counts from the end.

        Returns:
            An int64 tensor, [...]: the place of each position in `values`, or -1 if it has none.

        Raises:
            IndexError: if an index is outside its axis. In a graph, the error is a
                `tf.errors.InvalidArgumentError`.
            ValueError: if the last axis of `indices` is not as long as the rank.
            TypeError: if they are not integers.

        Example:
            >>> m = csr.CSRMatrix.from_dense([[0, 5], [7, 0]])
            >>> print(m.find([[1, 0], [0, 0], [0, 1]]).numpy())
            [ 1 -1  0]
        """
        positions = arguments.as_signed_indices(indices, "indices")
        if positions.shape.rank == 1 and positions.shape[0] == 0:  # An empty list shows no rank.
            positions = tf.reshape(positions, [0, tf.size(self.dense_shape)])
        return find(unwrap(self), positions)
