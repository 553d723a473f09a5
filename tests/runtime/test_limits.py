"""Under a cap on memory, and at the limits of size."""

import pytest
import tensorflow as tf
from matrices import ones

import tf_csr_ops as csr

UNDER_A_CAP = """
    import numpy as np, pytest, tensorflow as tf
    import tf_csr_ops as csr
    from matrices import ones
    from memory_cap import cap_memory

    cap_memory(sys.argv[1], lambda: ones(300, 300) @ ones(300, 300).T)

    def product_and_gradients(a, b, **options):
        with tf.GradientTape() as tape:
            tape.watch([a, b])
            product = csr.matmul(a, b, **options)
        results = product, *tape.gradient(product.values, [a, b])
        return [result.values.numpy().tolist() for result in results]

    def check_wide_products():
        width = 2**31 - 1
        wide = csr.CSRMatrix.from_coo([[0, width - 1]], [2], [1, width])
        three = 3 * ones(1, 1)
        for mask in None, wide:
            for flags in {}, {"transpose_a": True}:
                assert product_and_gradients(three, wide, mask=mask, **flags) == [[6], [2], [3]]
        assert csr.matmul([[3.0]], wide, mask=wide).values.numpy().tolist() == [6]
        for mask in None, three:
            results = product_and_gradients(wide, 2 * wide, adjoint_b=True, mask=mask)
            assert results == [[8], [4], [2]]

    def check_shared_weights():
        # A gradient for each member of the batch would take 32 GB.
        words = csr.CSRMatrix.from_csr(range(1001), [7] * 1000, [1] * 1000, [1000, 1, 10**6])
        weights = tf.ones([10**6, 8])
        with tf.GradientTape() as tape:
            tape.watch(weights)
            product = words @ weights
        assert tf.reduce_sum(tape.gradient(product, weights)[7]) == 8000

    with tf.device(sys.argv[1]):
        check_wide_products()
        with pytest.raises(tf.errors.ResourceExhaustedError, match="2147488281"):
            ones(46341, 1) @ ones(1, 46341)

        # Multiplied out, the gradient by the identity would have 1.6e9 entries.
        n = 40_000
        column, row = ones(n, 1), ones(1, n)
        assert product_and_gradients(csr.eye(n), column) == [[1] * n] * 3
        assert product_and_gradients(row, csr.eye(n)) == [[1] * n] * 3
        assert csr.matmul(column, row, mask=csr.eye(n)).sum() == n

        # Whole, this product would take 800 MB.
        ramp = csr.CSRMatrix.from_dense(np.arange(1, 10_001, dtype=np.float32)[None])
        for limit in {"top_k": 2}, {"threshold": 9998}:
            nearest = csr.matmul(ones(10_000, 1), ramp, **limit)
            assert nearest.values.numpy().tolist() == [9999, 10_000] * 10_000
        for threshold in 0, 2:  # Only the first is known beforehand to keep too many.
            with pytest.raises(tf.errors.ResourceExhaustedError, match="[0-9]{7}"):
                csr.matmul(ones(10_000, 1), ramp, threshold=threshold)
        assert csr.matmul(-ones(10_000, 1), ramp, threshold=0).nnz == 0

        # A row of 128 numbers for each entry would take 560 MB.
        full, features = ones(1050, 1050), tf.ones([1050, 128])
        with tf.GradientTape() as tape:
            tape.watch([full.values, features])
            product = full @ features
        by_values, by_features = tape.gradient(product, [full.values, features])
        assert np.all(by_values == 128) and np.all(by_features == 1050)

        check_shared_weights()
        tf.config.experimental.enable_op_determinism()
        check_shared_weights()
        check_wide_products()
"""


def test_under_a_memory_cap(run_python, device):
    run_python(UNDER_A_CAP, device)


@pytest.mark.parametrize("device", ["CPU"])
def test_under_a_memory_cap_with_many_threads_and_onednns_pool(run_python, device):
    """That is how TensorFlow runs by default on a large Intel server."""
    run_python(UNDER_A_CAP, device, TF_ENABLE_ONEDNN_OPTS="1", TF_NUM_INTRAOP_THREADS="16")


def test_a_result_larger_than_the_machine_is_refused_before_it_is_counted():
    """On the CPU, its symbolic phase would take hours."""
    column, row = ones(2_000_000, 2), ones(2, 2_000_000)
    with pytest.raises(tf.errors.ResourceExhaustedError, match="4000000000000 entries of 8 bytes"):
        column @ row
    with pytest.raises(tf.errors.ResourceExhaustedError, match="16000000000000 entries of 8 bytes"):
        csr.kron(column, row)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"least 4000000000000 .* 2147483647"):
        tf.raw_ops.SparseMatrixSparseMatMul(
            a=column.to_variant(), b=row.to_variant(), type=tf.float32
        )
    assert (row @ column).values.numpy().tolist() == [2_000_000] * 4


@pytest.mark.parametrize(
    ("selection", "entries"),
    [
        ({"top_k": 10**5}, 2 * 10**11),
        ({"top_k": 10**9}, 4 * 10**12),
        ({"threshold": 1.5}, 4 * 10**12),
        ({"top_k": 10**5, "threshold": -1}, 2 * 10**11),
    ],
    ids=str,
)
def test_a_selection_larger_than_the_machine_is_refused_before_it_is_formed(selection, entries):
    column = ones(2_000_000, 1)
    with pytest.raises(tf.errors.ResourceExhaustedError, match=f"least {entries} entries are kept"):
        csr.matmul(4 * column, column / 2, transpose_b=True, **selection)


def test_a_sum_with_more_elements_than_int32_can_count():
    m = csr.CSRMatrix.from_coo([[1, 1, 5]], [1], [2, 2, 2**30])
    message = r"shape \[2,2,1073741824\] to shape .* 2147483648 elements, .* at most 2147483647"
    for axis in 0, 1:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            m.sum(axis)
    assert m.sum(2).numpy().tolist() == [[0, 0], [0, 1]]


@pytest.mark.parametrize("device", ["CPU"])
@pytest.mark.parametrize(
    ("kind", "flag", "field"), [("RLIMIT_DATA", "-d", 5), ("RLIMIT_AS", "-v", 0)]
)
def test_a_refusal_names_the_ulimit_that_binds(run_python, kind, flag, field):
    script = f"""
        import math, resource, pytest, tensorflow as tf
        from matrices import ones

        with tf.device("CPU"):
            ones(300, 1) @ ones(1, 300)  # Starts TensorFlow's threads.
            used = int(open("/proc/self/statm").read().split()[{field}]) * resource.getpagesize()
            limit = used + 2**28
            resource.setrlimit(resource.{kind}, (limit, resource.RLIM_INFINITY))
            # The second result is below the limit, but does not fit beside what is in use.
            for n in 50_000, math.isqrt(limit // 8) - 1:
                with pytest.raises(tf.errors.ResourceExhaustedError) as refusal:
                    ones(n, 1) @ ones(1, n)
                assert refusal.value.message.count(f"(ulimit {flag}) is {{limit}} bytes") == 1
    """
    # oneDNN's pool would wait ten seconds at each failure.
    run_python(script, CUDA_VISIBLE_DEVICES="", TF_ENABLE_ONEDNN_OPTS="0")


@pytest.mark.parametrize("device", ["CPU"])
def test_a_cancelled_product_stops(run_python):
    """Left to run, it would take hours."""
    script = """
        import pytest, tensorflow as tf
        import tf_csr_ops as csr

        with tf.Graph().as_default(), tf.device("CPU"), tf.compat.v1.Session() as session:
            # With a constant, TensorFlow would form the product as it optimises the graph.
            rows = tf.compat.v1.placeholder(tf.int32, [])
            column = csr.CSRMatrix.from_dense(tf.ones([rows, 2]))
            nearest = csr.matmul(column, column, transpose_b=True, top_k=1)
            deadline = tf.compat.v1.RunOptions(timeout_in_ms=1500)
            with pytest.raises(tf.errors.DeadlineExceededError):
                session.run(nearest.values, {rows: 2_000_000}, deadline)
            assert session.run(nearest.values, {rows: 3}).tolist() == [2, 2, 2]
    """
    run_python(script)


def test_a_product_of_very_many_terms_is_formed_if_it_fits():
    n = 2100  # Its cube is past what either device takes on before it asks if that can fit.
    assert (ones(n, n) @ ones(n, n)).values.numpy().tolist() == [n] * n**2


BEYOND_INT32 = """
    import numpy as np, scipy.sparse as sp, tensorflow as tf
    import tf_csr_ops as csr
    from matrices import to_matrix
    from oracle import Batch, assert_is_product, random_batch

    # Long rows pass the 2^31st entry, and rows of every kind follow them.
    rng, height, width = np.random.default_rng(0), 22_000, 100_000
    sizes = np.concatenate([[width] * 2, rng.integers(12, size=2000)])
    b = random_batch(rng, (len(sizes), width), sizes).tall.tolil()
    b[0] = b[1] = rng.uniform(-1, 1, width)
    last = random_batch(rng, (300, len(sizes)), np.arange(300) ** 2 // 100).tall
    first = Batch.of(rng.uniform(1, 2, (height, 2)).astype(np.float32)).tall
    first.resize(height, len(sizes))
    a, b = Batch.of(sp.vstack([first, last])), Batch.of(b)

    with tf.device("GPU"):
        product = to_matrix(a) @ to_matrix(b)
        pointers = product.row_pointers.numpy()
        assert pointers[height] == height * width > 2**31 and pointers[-1] == product.nnz
        crossing = 2**31 // width
        for begin, end in (0, 3), (crossing - 1, crossing + 2), (height - 2, height + 300):
            start, size = pointers[begin : begin + 1], [pointers[end] - pointers[begin]]
            cols, values = (
                tf.slice(tf.bitcast(array, tf.float32), start, np.int64(size)).numpy()
                for array in (product.col_indices, product.values)
            )
            rows = Batch.from_csr(
                (end - begin, width), pointers[begin : end + 1] - start, cols.view(np.int32), values
            )
            assert_is_product(rows, Batch.of(a.tall[begin:end]), b)
        expected = a.tall.sum(0, dtype=float) @ b.tall.astype(float)
        np.testing.assert_allclose(tf.ones(height + 300) @ product, expected, rtol=1e-2, atol=2)
"""


def test_a_product_with_more_entries_than_int32_can_count(run_python, device):
    if device == "CPU":
        pytest.skip("it takes 18 GB, so it runs only on a GPU")
    cupy = pytest.importorskip("cupy")
    if cupy.cuda.Device().mem_info[0] < 40 << 30:
        pytest.skip("it needs a GPU with 40 GB free")
    run_python(BEYOND_INT32)
