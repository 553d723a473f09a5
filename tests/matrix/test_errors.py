"""Bad input gets an error that names the cause."""

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matrices import Runner, ones

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix

Invalid = tf.errors.InvalidArgumentError
coo, from_csr = CSRMatrix.from_coo, CSRMatrix.from_csr


BAD_CONTENTS = {
    r"indices\[1\] is \[2,0\], outside the shape \[2,2\]": lambda: coo(
        [[0, 0], [2, 0]], [1, 1], [2, 2]
    ),
    r"is \[0,-1\]": lambda: coo([[0, -1]], [1], [2, 2]),
    r"is \[0,4294967296\]": lambda: coo([[0, 2**32]], [1], [2, 2]),
    r"is \[0,2,0\]": lambda: coo([[0, 2, 0]], [1], [2, 2, 2]),
    r"must have shape \[n,2\], not \[1,3\]": lambda: coo([[0, 0, 0]], [1], [2, 2]),
    "2 values, but indices for 1": lambda: coo([[0, 0]], [1, 2], [2, 2]),
    "values must be a vector": lambda: coo([[0, 0]], [[1]], [2, 2]),
    "column 2, outside": lambda: from_csr([0, 1], np.int32([2]), [1], [1, 2]),
    "column -1, outside": lambda: from_csr([0, 1], np.int8([-1]), [1], [1, 2]),
    "column 4294967297, outside": lambda: from_csr([0, 1], [2**32 + 1], [1], [1, 2]),
    "fall from 2 to 1": lambda: from_csr([0, 2, 1], [0], [1], [2, 2]),
    "start at 0, not 1": lambda: from_csr([1, 1], [0], [1], [1, 2]),
    "end at 2, but there are 1": lambda: from_csr([0, 2], [0], [1], [1, 2]),
    r"4 row pointers, but its shape \[2,1,2\] needs 3": lambda: from_csr(
        [0, 1, 0, 1], [0, 0], [1, 1], [2, 1, 2]
    ),
    "3 values, but indices for 1": lambda: from_csr([0, 1], [0], [1, 2, 3], [1, 2]),
    "more than 2147483647 rows": lambda: coo([], [], [2**20, 2**20, 1]),
}


@pytest.mark.parametrize("message", BAD_CONTENTS)
@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_bad_contents(mode, message):
    with pytest.raises(Invalid, match=message):
        Runner(mode)(BAD_CONTENTS[message])
    assert (ones(1, 2) @ ones(2, 1)).sum() == 2


BAD_CALLS = {
    "indices must be integers": (TypeError, lambda: coo(np.array([[0.5, 0]]), [1], [2, 2])),
    "dimensions must be integers": (TypeError, lambda: coo([], [], [2.5, 2])),
    "negative dimension": (ValueError, lambda: csr.eye(-1)),
    "dimension above 2147483647": (ValueError, lambda: coo([], [], [1, 2**32 + 1])),
    "unknown dimension": (ValueError, lambda: coo([], [], [None, 2])),
    r"rank 2 or more, not shape \(3,\)": (ValueError, lambda: ones(3)),
    "must be one of float32.*not int32": (TypeError, lambda: ones(1, 1).astype(tf.int32)),
    "not string": (TypeError, lambda: CSRMatrix.from_dense(np.array([[b"a"]]))),
    "imaginary part": (TypeError, lambda: ones(1, 1) * np.complex64(1j)),
    "expected a dense": (TypeError, lambda: CSRMatrix.from_dense(sp.eye_array(2))),
    "expected a SciPy": (TypeError, lambda: CSRMatrix.from_scipy(np.eye(2))),
    "expected a tf.SparseTensor": (TypeError, lambda: CSRMatrix.from_sparse_tensor(tf.eye(2))),
    "expected a variant": (TypeError, lambda: CSRMatrix.from_variant(tf.eye(2), tf.float32)),
    "empty list": (ValueError, lambda: CSRMatrix.from_scipy([])),
    r"member 1 has shape \(3, 3\)": (
        ValueError,
        lambda: CSRMatrix.from_scipy([sp.eye_array(2), sp.eye_array(3)]),
    ),
    "not float16": (TypeError, lambda: ones(1, 1, dtype=tf.float16).to_variant()),
    "rank 2 or 3": (ValueError, lambda: ones(1, 1, 1, 1).to_variant()),
    "do not fit entries": (ValueError, lambda: ones(1, 2).with_values([[1, 2]])),
    "axis 2 is repeated, or outside": (ValueError, lambda: ones(1, 2).sum(2)),
    "index 2 is outside": (IndexError, lambda: ones(2, 2)[2]),
    "does not become a dense tensor": (TypeError, lambda: tf.exp(ones(2, 2))),
    "would be dense": (TypeError, lambda: ones(2, 2) + 1),
    "one dtype, not float32 and float64": (TypeError, lambda: ones(1, 1) @ csr.eye(1, tf.float64)),
    "one dtype, not float32 and int32": (TypeError, lambda: ones(1, 1) * tf.constant(2)),
    "only one of transpose_b": (
        ValueError,
        lambda: csr.matmul(ones(1, 1), ones(1, 1), transpose_b=True, adjoint_b=True),
    ),
    "not 'mkl'": (ValueError, lambda: csr.matmul(ones(1, 1), ones(1, 1), algorithm="mkl")),
    "no mask": (
        ValueError,
        lambda: csr.matmul(*[ones(1, 1)] * 2, mask=ones(1, 1), algorithm="eigen"),
    ),
    "mask must be sparse": (TypeError, lambda: csr.matmul(ones(1, 1), ones(1, 1), mask=np.eye(1))),
    "at least one": (ValueError, lambda: csr.stack([])),
    "member 1 must be sparse": (TypeError, lambda: csr.block_diag([ones(1, 1), np.eye(2)])),
}


@pytest.mark.parametrize("message", BAD_CALLS)
@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_bad_calls(mode, message):
    error, call = BAD_CALLS[message]
    with pytest.raises(error, match=message):
        Runner(mode)(call)


MISMATCHES = {
    "inner": (csr.matmul, (2, 3), (4, 5)),
    "transposed": (lambda a, b: csr.matmul(a, b, transpose_a=True), (2, 3), (3, 5)),
    "batch": (csr.matmul, (2, 1, 1), (3, 1, 1)),
    "masked_inner": (lambda a, b: csr.matmul(a, b, mask=ones(2, 5)), (2, 3), (4, 5)),
    "mask": (lambda a, mask: csr.matmul(a, a, mask=mask), (2, 2), (2, 3)),
    "mask_batch": (lambda a, mask: csr.matmul(a, a, mask=mask), (2, 1, 1), (3, 1, 1)),
    "dense_right": (lambda a, b: a @ b.to_dense(), (2, 3), (4, 5)),
    "dense_batch": (lambda a, b: a @ b.to_dense(), (2, 1, 1), (3, 1, 1)),
    "kron_batch": (csr.kron, (2, 1, 1), (3, 1, 1)),
    "top_k": (lambda a, b: csr.matmul(a, b, top_k=1), (2, 3), (4, 5)),
    "add": (lambda a, b: a + b, (2, 3), (2, 4)),
    "add_batch": (lambda a, b: a + b, (2, 1, 1), (3, 1, 1)),
    "scale": (lambda a, b: a * b.to_dense(), (1, 3), (2, 3)),
    "stack": (lambda a, b: csr.stack([a, b]), (2, 3), (2, 4)),
}


@pytest.mark.parametrize("name", MISMATCHES)
def test_mismatches_name_both_shapes_as_soon_as_they_are_known(run, name, soft_placement):
    function, *shapes = MISMATCHES[name]
    with pytest.raises(Invalid if run.mode == "relaxed" else ValueError) as raised:
        run(function, *(ones(*shape) for shape in shapes))
    for shape in shapes:
        assert raised.match(r"[\[(]" + "[, ]+".join(map(str, shape)) + r"[\])]")


def test_mistakes_that_show_only_when_a_graph_runs(soft_placement):
    run = Runner("relaxed")
    with pytest.raises(Invalid, match=r"index.*5.*outside"):
        run(lambda m: m[5], ones(2, 2))
    with pytest.raises(Invalid, match="3 values, but indices for 4"):
        run(lambda m: m.with_values([1, 2, 3])[0], ones(2, 2))
    with pytest.raises(Invalid, match="dimension 4294967298, outside"):
        run(csr.eye, tf.constant(2**32 + 2))
    with pytest.raises(Invalid, match=f"dimension {2**50}, outside"):  # No memory holds its ones.
        run(csr.eye, tf.constant(2**50))
    with pytest.raises(Invalid, match=r"\[1,1,1\], but member 0 has \[2,1,1\]"):
        run(lambda *ms: csr.block_diag(ms), ones(2, 1, 1), ones(1, 1, 1))
    with pytest.raises(TypeError, match="cannot run in a graph"):
        run(lambda m: m.to_scipy(), ones(2, 2))


def test_cusparse_is_refused_on_the_cpu():
    with tf.device("CPU"), pytest.raises(Invalid, match=r"'cusparse' does not run on .*CPU"):
        csr.matmul(ones(1, 1), ones(1, 1), algorithm="cusparse")


def forged(row_pointers, cols):
    """A matrix that has not been validated, as a damaged SavedModel or dataset could give it."""
    parts = np.int64(row_pointers), np.uint32(cols), np.ones(len(cols), "f"), np.int32([2, 2])
    return tf.nest.pack_sequence_as(csr.eye(2), list(map(tf.constant, parts)), True)


USES = [
    lambda m: m @ m,
    lambda m: csr.matmul(m, ones(2, 2), mask=ones(2, 2)),
    lambda m: csr.matmul(ones(3, 2, 2), ones(2, 2), mask=m),
    lambda m: ones(2, 2) + m,
    lambda m: csr.matmul(m, m, top_k=1),
    lambda m: csr.kron(m, m),
    lambda m: csr.matmul(tf.eye(2), m, mask=ones(2, 2)),
    lambda m: m * [1, 2],
    lambda m: m.T,
    lambda m: m.indices,
    CSRMatrix.prune,
    CSRMatrix.sum,
    CSRMatrix.diagonal,
    CSRMatrix.to_dense,
    CSRMatrix.to_variant,
]


def test_every_op_checks_its_indices():
    for use in USES:
        with pytest.raises(Invalid, match="column 7, outside"):
            use(forged([0, 1, 1], [7]))
        with pytest.raises(Invalid, match="fall from 900 to 1"):
            use(forged([0, 900, 1], [0]))
    unsorted = forged([0, 3, 3], [1, 0, 1])
    assert csr.matmul(unsorted, csr.eye(2), mask=ones(2, 2)).values.numpy().tolist() == [1, 2, 0, 0]
    with pytest.raises(Invalid, match="mask must ascend"):
        csr.matmul(csr.eye(2), csr.eye(2), mask=unsorted)


DENSE_USES = [
    lambda m, x: m @ x,
    lambda m, x: csr.matmul(m, x, transpose_a=True),
    lambda m, x: csr.matmul(x, x, transpose_b=True, mask=m).values,
]


@pytest.mark.parametrize("width", [1, 3, 64])
def test_products_with_dense_operands_stay_within_bounds(device, width):
    x = tf.ones([2, width])
    for use in DENSE_USES:
        if device == "GPU":  # It does not wait for a check.
            assert np.isnan(use(forged([0, 1, 1], [2**32 - 1]), x)).any()
            for pointers in [0, 2**40, 1], [-(2**62), 1, 1], [5, -3, 2**62]:
                assert use(forged(pointers, [0]), x).numpy().shape in [(1,), (2, width)]
            continue
        with pytest.raises(Invalid, match="column 7, outside"):
            use(forged([0, 1, 1], [7]), x)
        with pytest.raises(Invalid, match="fall from 900 to 1"):
            use(forged([0, 900, 1], [0]), x)
    unsorted = forged([0, 3, 3], [1, 0, 1])
    assert (unsorted @ tf.constant([1.0, 10.0])).numpy().tolist() == [21, 0]
    with pytest.raises(Invalid, match="each row of a must ascend"):
        csr.kron(unsorted, csr.eye(1))
