"""CSRMatrix where TensorFlow takes a tensor: functions, control flow, datasets and SavedModels."""

import pickle

import numpy as np
import pytest
import tensorflow as tf
from matrices import assert_close, assert_matrix, random_sparse, stored, to_matrix

import tf_csr_ops as csr
from tf_csr_ops import CSRMatrix

pytestmark = pytest.mark.usefixtures("soft_placement")


def test_a_new_nnz_is_not_traced_again(rng):
    square = tf.function(lambda m: m @ m)
    for max_row in 1, 3, 9:
        batch = random_sparse(rng, (9, 9), max_row=max_row)
        assert_close(square(to_matrix(batch)).to_dense(), batch.dense() @ batch.dense())
    assert square.experimental_get_tracing_count() == 1


def test_signatures_with_unknown_dimensions_or_rank(rng):
    for spec_shape, shapes in ([None, None], [(2, 3), (5, 1)]), (None, [(2, 3), (2, 4, 1)]):
        gram = tf.function(lambda m: m.T @ m, [CSRMatrix.Spec(spec_shape, tf.float64)])
        for shape in shapes:
            dense = rng.normal(size=shape)
            result = gram(CSRMatrix.from_dense(dense))
            assert result.shape == (*shape[:-2], shape[-1], shape[-1])
            assert_close(result.to_dense(), dense.swapaxes(-1, -2) @ dense)
        assert gram.experimental_get_tracing_count() == 1


def test_specs():
    spec = CSRMatrix.Spec([2, 2], tf.float32)
    assert tf.type_spec_from_value(csr.eye(2)) == spec
    assert (spec.shape, spec.dtype) == ((2, 2), tf.float32)
    assert repr(spec) == "CSRMatrix.Spec(shape=(2, 2), dtype=float32)"
    assert CSRMatrix.Spec([None, 2]).is_compatible_with(csr.eye(2))
    assert not spec.is_compatible_with(csr.eye(3))
    assert not spec.is_compatible_with(csr.eye(2, tf.float64))


def test_a_matrix_that_does_not_fit_a_signature():
    function = tf.function(lambda m: m.to_dense(), [CSRMatrix.Spec([2, 2])])
    for call in function, function.get_concrete_function():
        for wrong in csr.eye(3), csr.eye(2, tf.float64):
            with pytest.raises((TypeError, ValueError), match=r"CSRMatrix"):
                call(wrong)


def test_reduce_retracing():
    trace = tf.function(lambda m: m.diagonal(), reduce_retracing=True)
    assert [len(trace(csr.eye(n))) for n in range(1, 5)] == [1, 2, 3, 4]
    assert trace.experimental_get_tracing_count() == 2


def test_branches_of_different_shape_and_nnz():
    @tf.function
    def choose(flag, m):
        return tf.cond(flag, lambda: m + m.T, lambda: csr.eye(3))

    m = CSRMatrix.from_dense([[0, 1], [0, 0]])
    assert choose(tf.constant(True), m).to_dense().numpy().tolist() == [[0, 1], [1, 0]]
    assert choose(tf.constant(False), m).shape == (3, 3)


def test_a_loop_whose_matrix_fills_in(rng):
    @tf.function
    def power(m, steps):
        result = m
        for _ in tf.range(steps):
            result = result @ m
        return result

    batch = random_sparse(rng, (8, 8), max_row=2)
    result = power(to_matrix(batch), tf.constant(3))
    assert_close(result.to_dense(), np.linalg.matrix_power(batch.dense(), 4))


@pytest.mark.parametrize("invariant", [CSRMatrix.Spec([None, None]), tf.TensorShape([None, None])])
def test_a_loop_whose_matrix_grows(invariant):
    @tf.function
    def grow(m):
        return tf.while_loop(
            lambda m: tf.shape(m)[0] < 5,
            lambda m: [csr.block_diag([m, 2 * m])],
            [m],
            shape_invariants=[invariant],
        )[0]

    assert grow(csr.eye(2)).diagonal().numpy().tolist() == [1, 1, 2, 2, 2, 2, 4, 4]


@pytest.mark.parametrize("use", [CSRMatrix.to_dense, lambda m: m[-1], lambda m: m.sum(0)])
def test_a_loop_that_changes_the_shape_unannounced_is_an_error(use):
    @tf.function
    def transpose_once(m):
        _, m = tf.while_loop(lambda i, m: i < 1, lambda i, m: (i + 1, m.T), (0, m))
        return use(m)

    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\[3,2\].*\[2,3\].*shape_invariants"):
        transpose_once(CSRMatrix.from_dense(np.ones((2, 3))))


def dataset_of(batches, dtype=tf.float64):
    return tf.data.Dataset.from_generator(
        lambda: (to_matrix(batch, dtype) for batch in batches),
        output_signature=CSRMatrix.Spec([None] * len(batches[0].shape), dtype),
    )


def test_datasets_batch_members_of_unequal_nnz(rng, dtype):
    members = [random_sparse(rng, (4, 5), dtype, max_row) for max_row in (0, 1, 5, 2, 3)]
    dataset = dataset_of(members, dtype).map(lambda m: m.T).cache().batch(2)
    for _ in range(2):  # The second pass comes from the cache.
        for start, m in zip(range(0, 5, 2), dataset, strict=True):
            dense = np.stack([member.dense().T for member in members[start : start + 2]])
            assert_matrix(m, dense, dense != 0, dtype)


def test_datasets_take_batches_apart_and_stack_them_again(rng, tmp_path):
    batch = random_sparse(rng, (4, 2, 3, 5))
    members = tf.data.Dataset.from_tensor_slices(to_matrix(batch)).unbatch()
    assert members.element_spec == CSRMatrix.Spec([3, 5], tf.float64)
    dataset = members.cache(str(tmp_path / "cache")).batch(2).batch(4, drop_remainder=True)
    for _ in range(2):
        (m,) = dataset
        assert_matrix(m, batch.dense(), stored(batch))


@pytest.mark.parametrize("shape", [(2, 0, 3), (2, 3, 0), (2, 0, 3, 3)], ids=str)
def test_datasets_of_empty_members(shape):
    m = CSRMatrix.from_dense(np.zeros(shape))
    assert next(iter(tf.data.Dataset.from_tensor_slices(m).batch(2))).shape == shape


def test_a_dataset_inside_a_function(rng):
    batch = random_sparse(rng, (5, 3, 3))

    @tf.function
    def total(dataset):
        result = tf.zeros([], tf.float64)
        for m, weights in dataset:
            result += (m @ m * weights[:, None, None]).sum()
        return result

    dataset = tf.data.Dataset.from_tensor_slices((to_matrix(batch), np.full(5, 2.0))).batch(2)
    assert_close(total(dataset), 2 * (batch.dense() @ batch.dense()).sum())


@pytest.mark.parametrize(
    "shapes",
    [[(2, 2), (3, 3)], [(4, 1), (0, 6), (2, 3), (0, 0)], [(2, 1, 5), (2, 4, 2), (2, 0, 0)]],
    ids=str,
)
def test_members_of_unequal_shape_are_padded_to_the_largest(rng, shapes):
    members = [rng.normal(size=shape) * (rng.random(shape) < 0.7) for shape in shapes]
    dataset = tf.data.Dataset.from_generator(
        lambda: map(CSRMatrix.from_dense, members),
        output_signature=CSRMatrix.Spec([None] * len(shapes[0]), tf.float64),
    )
    largest = np.max(shapes, 0)
    dense = np.stack([np.pad(x, [(0, more) for more in largest - x.shape]) for x in members])
    for batches in dataset.batch(9), dataset.batch(9).map(lambda m: m):
        (m,) = batches
        assert_matrix(m, dense, dense != 0)


def test_map_fn_over_members_of_unequal_nnz(run, rng, device):
    if device == "GPU" and run.mode != "eager":
        pytest.skip("in a GPU graph, TensorFlow cannot differentiate map_fn over ragged tensors")

    def squares(m):
        with tf.GradientTape() as tape:
            tape.watch(m)
            result = tf.map_fn(lambda member: member @ member, m)
            loss = result.sum()
        return result, tape.gradient(loss, m)

    batch = random_sparse(rng, (3, 4, 4))
    result, gradient = run(squares, to_matrix(batch))
    dense = batch.dense()
    assert_close(result.to_dense(), dense @ dense)
    assert_matrix(gradient, dense.sum(2)[:, None, :] + dense.sum(1)[:, :, None], stored(batch))


def test_vectorized_map_gives_a_batch(rng):
    batch = random_sparse(rng, (4, 4))
    m, samples = to_matrix(batch), rng.normal(size=(3, batch.tall.nnz))
    result = tf.vectorized_map(lambda values: m.with_values(values) @ m, tf.constant(samples))
    assert_close(result.to_dense(), [batch.with_values(v).dense() @ batch.dense() for v in samples])


def test_pickling(rng):
    batch = random_sparse(rng, (2, 3, 4))
    m = to_matrix(batch)
    tf.type_spec_from_value(m)
    assert_matrix(pickle.loads(pickle.dumps(m)), batch.dense(), stored(batch))


class Model(tf.Module):
    def __init__(self):
        self.pattern = CSRMatrix.from_dense([[1.0, 1.0], [0, 1.0]])
        self.values = tf.Variable([1.0, 2.0, 3.0])

    @tf.function(input_signature=[CSRMatrix.Spec([None, 2])])
    def __call__(self, x):
        return x @ self.pattern.with_values(self.values)

    @tf.function(input_signature=[tf.TensorSpec([None, 2])])
    def serve(self, x):
        return self(CSRMatrix.from_dense(x)).to_dense()


def test_saved_models(tmp_path, run_python, device):
    model = Model()
    tf.saved_model.save(model, str(tmp_path), signatures=model.serve)
    script = """
        import tensorflow as tf
        folder, device, *libraries = sys.argv[1:]
        for library in libraries:
            tf.load_op_library(library)
        with tf.device(device):
            served = tf.saved_model.load(folder).signatures["serving_default"](tf.eye(2))
            assert served["output_0"].numpy().tolist() == [[1, 2], [0, 3]]

            import tf_csr_ops as csr
            model = tf.saved_model.load(folder)
            with tf.GradientTape() as tape:
                result = model(csr.CSRMatrix.from_dense([[1, 0], [0, 5], [1, 0]]))
                loss = result.sum()
            assert isinstance(result, csr.CSRMatrix) and result.shape == (3, 2)
            assert result.values.numpy().tolist() == [1, 2, 15, 1, 2]
            assert tape.gradient(loss, model.values).numpy().tolist() == [2, 2, 5]
    """
    run_python(script, str(tmp_path), device, *csr.library_paths())


def test_printing_and_python_loops_though_it_is_like_a_tensor(capfd):
    @tf.function
    def squares(batch):
        tf.print([batch, 7])
        results = []
        for member in batch:
            results.append(member @ member)
        return results

    batch = csr.stack([csr.eye(2), 3 * csr.eye(2)])
    assert tf.is_tensor(batch) and [m.sum() for m in squares(batch)] == [2, 18]
    assert "<CSRMatrix shape=(2, 2, 2)" in capfd.readouterr().err


def test_a_dataset_gives_a_matrix_on_the_device_of_its_tensors():
    dataset = tf.data.Dataset.range(2, 3).map(lambda n: (csr.eye(n), tf.ones([n])))
    m, x = next(iter(dataset))
    assert m.values.device == m.col_indices.device == m.row_pointers.device == x.device
