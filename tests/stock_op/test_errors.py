"""Bad input raises InvalidArgument with the offending values, and the next call works."""

import contextlib

import numpy as np
import pytest
import tensorflow as tf
from oracle import Batch
from variants import Op, forge_variant, from_variant, to_variant


def ones(*shape, dtype=np.float32):
    return to_variant(Batch.of(np.ones(shape, dtype)))


@contextlib.contextmanager
def rejected(device, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        yield
    product = from_variant(Op(device).on_variants(ones(1, 2), ones(2, 1)), tf.float32)
    assert product.dense() == [[2]]


@pytest.mark.parametrize(
    ("a", "b", "flags", "message"),
    [
        ((2, 3), (4, 5), {}, r"\[2,3\] and \[4,5\]: inner dimensions 3 and 4 differ"),
        ((2, 3), (3, 5), {"transpose_a": True}, r"\[2,3\] \(transposed\) and .* 2 and 3 differ"),
        ((2, 3), (3, 5), {"adjoint_b": True}, r"\[3,5\] \(transposed\): .* 3 and 5 differ"),
        ((2, 1, 1), (3, 1, 1), {}, r"\[2,1,1\] and \[3,1,1\]: batch dimensions 2 and 3 differ"),
        ((1, 1), (1, 1), {"transpose_a": True, "adjoint_a": True}, "transpose_a and adjoint_a"),
        ((1, 1), (1, 1), {"transpose_b": True, "adjoint_b": True}, "transpose_b and adjoint_b"),
    ],
)
def test_shapes_and_flags(device, a, b, flags, message):
    with rejected(device, message):
        Op(device).on_variants(ones(*a), ones(*b), **flags)


def test_shapes_that_a_graph_learns_only_as_it_runs(device):
    @tf.function(input_signature=[tf.TensorSpec([None, None])] * 2, autograph=False)
    def multiply(*dense):
        with tf.device("CPU"):
            operands = [
                tf.raw_ops.DenseToCSRSparseMatrix(dense_input=x, indices=tf.where(x)) for x in dense
            ]
        return Op(device).on_variants(*operands)

    with rejected(device, "inner dimensions 3 and 4 differ"):
        multiply(tf.ones([2, 3]), tf.ones([4, 5]))


def test_dtypes(device):
    single, double = ones(1, 1), ones(1, 1, dtype=np.float64)
    with rejected(device, "b has dtype float64, but the op's type is float32"):
        Op(device).on_variants(single, double)
    with rejected(device, "a has dtype float32, but the op's type is complex64"):
        Op(device).on_variants(single, single, tf.complex64)


def test_a_variant_of_another_kind(device):
    with tf.device("CPU"):
        tensor_list = tf.raw_ops.EmptyTensorList(
            element_shape=[1], max_num_elements=1, element_dtype=tf.float32
        )
    with rejected(device, "a must hold a CSRSparseMatrix, not 'tensorflow::TensorList'"):
        Op(device).on_variants(tensor_list, ones(1, 1))


def test_a_vector_of_variants(device):
    with tf.device("CPU"):
        pair = tf.stack([ones(1, 1)] * 2)
    with rejected(device, r"b must be a scalar variant, but has shape \[2\]"):
        Op(device).on_variants(ones(1, 1), pair)


MALFORMED = [
    ([2, 2], [0, 2], [1, 1, 2], [0, 1], "row pointers of {} must start at 0, not 1"),
    ([2, 2], [0, 2], [0, -1, 2], [0, 1], "row pointers of {} fall from 0 to -1 at index 1"),
    ([2, 2], [0, 2], [0, 2**31 - 1, 2], [0, 1], "row pointers of {} fall from 2147483647 to 2"),
    ([2, 2], [0, 2], [0, 1, 9], [0, 1], "row pointers of {} end at 9, but there are 2 entries"),
    ([2, 2], [0, 2], [0, 1, 1], [0, 1], "row pointers of {} end at 1, but there are 2 entries"),
    ([2, 2], [0, 2], [0, 1, 2], [0, 2], r"entry 1 of {} has column 2, outside its shape \[2,2\]"),
    ([2, 2], [0, 2], [0, 1, 2], [-(2**31), 1], "entry 0 of {} has column -2147483648"),
    ([2, 2], [0, 7], [0, 1, 2], [0, 1], "batch pointers of {} end at 7, but there are 2 entries"),
    ([2, 2], [1, 2], [0, 1, 1], [0, 1], "batch pointers of {} must start at 0, not 1"),
    ([2, 2, 2], [0, 3, 2], [0, 1, 1] * 2, [0, 1], "batch pointers of {} fall from 3 to 2"),
    ([2, 2, 2], [0, 1, 2], [0, 1, 1, 0, 1, 2], [0, 1], r"row pointers of {}\[1\] end at 2"),
    ([2, 2, 2], [0, 1, 2], [0, 1, 1, 1, 1, 1], [0, 1], r"row pointers of {}\[1\] must start at 0"),
    ([2, -2], [0, 0], [0, 0, 0], [], r"shape \[2,-2\] has dimension -2"),
    ([2, 2**31], [0, 0], [0, 0, 0], [], "has dimension 2147483648, outside"),
]


@pytest.mark.parametrize("flags", [{}, {"transpose_a": True, "adjoint_b": True}], ids=str)
@pytest.mark.parametrize(("shape", "batch_pointers", "row_pointers", "cols", "message"), MALFORMED)
def test_malformed_variants(
    device, algorithm, flags, shape, batch_pointers, row_pointers, cols, message
):
    bad = forge_variant(shape, batch_pointers, row_pointers, cols, np.ones(len(cols)))
    with rejected(device, message.format("a")):
        Op(device).on_variants(bad, ones(2, 2), **flags)
    with rejected(device, message.format("b")):
        Op(device).on_variants(ones(2, 2), bad, **flags)


def test_entries_without_rows(device):
    with rejected(device, r"a has 1 entries, but its shape \[0,2\] has no rows"):
        Op(device).on_variants(forge_variant([0, 2], [0, 1], [0], [1], [1]), ones(2, 2))


@pytest.mark.parametrize("seed", range(4))
def test_one_damaged_index_is_rejected_or_multiplied_as_stored(device, seed):
    rng = np.random.default_rng(seed)
    identity = to_variant(Batch.of(np.eye(6, dtype=np.float32)))
    for _ in range(40):
        row_pointers, cols = np.tile(np.arange(0, 13, 2), 2), rng.integers(6, size=24)
        damaged = (row_pointers, cols)[rng.integers(2)]
        damaged[rng.integers(len(damaged))] += rng.choice([-(2**30), -3, -1, 1, 3, 2**30])
        members = row_pointers.reshape(2, 7)
        sound = (
            (members[:, [0, -1]] == [0, 12]).all()
            and (np.diff(members) >= 0).all()
            and ((cols >= 0) & (cols < 6)).all()
        )
        a = forge_variant([2, 6, 6], [0, 12, 24], row_pointers, cols, np.arange(24))
        if sound:
            running = np.append(members[0], members[1, 1:] + 12)
            expected = Batch.from_csr((2, 6, 6), running, cols, np.arange(24.0)).dense()
            product = from_variant(Op(device).on_variants(a, identity), tf.float32)
            np.testing.assert_array_equal(product.dense(), expected)
        else:
            with rejected(device, "row pointers of a|of a has column"):
                Op(device).on_variants(a, identity)
