"""The public function `data.batch_graphs`."""

import numbers
from typing import Any

import tensorflow as tf

from tf_csr_ops.python.data import joining, padding
from tf_csr_ops.python.matrix import batching
from tf_csr_ops.python.matrix.arguments import as_flag
from tf_csr_ops.python.matrix.csr_matrix import CSRMatrix
from tf_csr_ops.python.runtime import tf_private


def batch_graphs(
    dataset: tf.data.Dataset, batch_size: int, *, pad: bool = False
) -> tf.data.Dataset:
    """Joins consecutive graphs of a dataset into one graph, with no edges between them.

    Args:
        dataset: its elements are `((features, adjacency), label)`, `((features, adjacency), label,
            weight)` or `(features, adjacency)`. The adjacency is sparse, [nodes, nodes]. The
            features are dense, [nodes, ...], or sparse, [nodes, width]. A label or a weight is for
            the whole graph, and may be a nested structure of tensors.
        batch_size: the number of graphs in a batch. The last batch may have fewer.
        pad: whether to round the numbers of nodes and entries up to powers of two, so that XLA
            compiles only a few times. The added nodes form one more graph, which is the last of
            its batch and has a sample weight of zero. The weights of the n real graphs are
            multiplied by (n + 1) / n, since Keras divides a loss by the number of all graphs.

    Returns:
        A dataset of `((features, adjacency, membership), labels)`, with the sample weights as a
        third part if there are any or `pad` is true. Without labels its elements are
        `((features, adjacency, membership),)`, as `predict` takes them. Each sparse input is a
        `CSRMatrix`. `membership` is [graphs, nodes], with a one for each node of a graph, so
        `matmul(membership, x, reduce=...)` gives a row for each graph.

    Raises:
        TypeError: if the elements have another structure, the adjacency is dense, or an argument
            has the wrong type.
        ValueError: if `batch_size` is not positive, an adjacency is not square, or the features do
            not have a row for each node. Where that shows only as the dataset is read, the error
            is a `tf.errors.InvalidArgumentError`, as it is for features of different widths.

    Example:
        >>> graphs = tf.data.Dataset.range(1, 4).map(lambda n: ((tf.ones([n, 8]), csr.eye(n)), n))
        >>> (features, adjacency, membership), labels = next(iter(csr.data.batch_graphs(graphs, 2)))
        >>> print(features.shape, adjacency.shape, labels.numpy())
        (3, 8) (3, 3) [1 2]
        >>> print(membership.to_dense().numpy())
        [[1. 0. 0.]
         [0. 1. 1.]]
    """
    if not isinstance(dataset, tf.data.Dataset):
        raise TypeError(f"dataset must be a tf.data.Dataset, not {type(dataset).__name__}")
    if isinstance(batch_size, bool) or not isinstance(batch_size, numbers.Integral):
        raise TypeError(f"batch_size must be an integer, not {batch_size!r}")
    if batch_size < 1:
        raise ValueError(f"batch_size must be positive, not {batch_size}")
    pad = as_flag(pad, "pad")
    (features, adjacency), target_specs = _split(dataset.element_spec)
    joining.check_specs(features, adjacency)
    # tf.data holds a CSRMatrix in the very form that we need, so it need not decode each one.
    is_encoded = isinstance(adjacency, CSRMatrix.Spec)
    held = joining.EncodedMatrix(*batching.ENCODING_SPECS) if is_encoded else adjacency
    graphs = tf_private.with_element_spec(dataset, ((features, held), target_specs))

    def encode(graph: tuple[Any, Any], targets: tuple[Any, ...]) -> Any:
        return tuple(map(joining.encode, graph)), targets

    def finish(encoded: tuple[Any, Any], targets: tuple[Any, ...]) -> Any:
        inputs = joining.join(encoded, (features, adjacency))
        if pad:
            return padding.pad_inputs(inputs), *padding.pad_targets(targets, inputs)
        return inputs, *targets

    return graphs.map(encode).batch(batch_size).map(finish)


def _split(element: Any) -> tuple[tuple[Any, Any], tuple[Any, ...]]:
    """The specs of the graph, and of whichever of the label and the weight the elements have."""
    if _is_graph(element):
        return element, ()
    if isinstance(element, tuple) and 1 <= len(element) <= 3 and _is_graph(element[0]):
        return element[0], element[1:]
    raise TypeError(
        "the elements must be ((features, adjacency), label), with or without a weight after the "
        f"label, or (features, adjacency), but are {element}"
    )


def _is_graph(x: Any) -> bool:
    return isinstance(x, tuple) and len(x) == 2 and not any(map(tf.nest.is_nested, x))
