"""What needs a process of its own: a cap on memory, or another number of threads."""

UNDER_A_CAP = """
    import numpy as np, pytest, tensorflow as tf
    import tf_csr_ops as csr
    from memory_cap import cap_memory

    def ones(*shape):
        return csr.CSRMatrix.from_dense(np.ones(shape, np.float32))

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

DIGEST = """
    import hashlib
    import numpy as np, tensorflow as tf
    import tf_csr_ops as csr
    from matrices import to_matrix
    from oracle import random_batch

    tf.config.threading.set_intra_op_parallelism_threads(int(sys.argv[2]))
    tf.config.experimental.enable_op_determinism()
    rng, digest = np.random.default_rng(0), hashlib.sha256()
    with tf.device(sys.argv[1]):
        sizes = (1000 / np.arange(1, 3001) + 10).astype(int)
        a = to_matrix(random_batch(rng, (3000, 3000), sizes))
        b = to_matrix(random_batch(rng, (3, 3000, 3000), 12))
        for x, y, flags in (a, a, {}), (a, b, {}), (b, a, {"transpose_b": True}):
            with tf.GradientTape() as tape:
                tape.watch([x, y])
                product = csr.matmul(x, y, **flags)
                masked = csr.matmul(x, y, transpose_a=True, mask=a)
                loss = product.with_values(product.values**2).sum() + (masked + x).sum()
            gradients = [m.values for m in tape.gradient(loss, [x, y])]
            for result in loss, masked.values, product.sum(-2), *gradients:
                digest.update(result.numpy().tobytes())

        x = tf.constant(rng.normal(size=(3000, 40)), tf.float32)
        weights = tf.constant(rng.normal(size=(3, 40, 40)), tf.float32)
        with tf.GradientTape(persistent=True) as tape:
            tape.watch([a.values, x, weights])
            results = [
                a @ (b @ x),
                csr.matmul(b, x, transpose_a=True),
                csr.matvec(a, x[:, 0], transpose_a=True),
                csr.matmul(x, x, transpose_b=True, mask=a).values,
                csr.matmul(a, a, top_k=5).values,
                csr.kron(a[:3], a[:300]).values,
                csr.segment_matmul(x, [0, 10, 10, 3000], weights),
            ]
        for result in results:
            gradients = tape.gradient(result, [a.values, x, weights], result, "zero")
            for each in result, *gradients:
                digest.update(each.numpy().tobytes())
    print(digest.hexdigest())
"""


def test_under_a_memory_cap(run_python, device):
    run_python(UNDER_A_CAP, device)


def test_results_repeat_bit_for_bit_with_any_number_of_threads(run_python, device):
    first, second = (run_python(DIGEST, device, threads).stdout for threads in ("1", "5"))
    assert first == second and len(first.strip()) == 64
