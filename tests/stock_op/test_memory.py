"""Products that must not ask for much memory, or must fail cleanly, under a cap."""

SCRIPT = """
    import numpy as np, pytest, tensorflow as tf
    import tf_csr_ops
    from memory_cap import cap_memory
    from oracle import Batch, random_batch
    from variants import Op, from_variant, to_variant

    multiply = Op(sys.argv[1])

    def ones(*shape):
        return Batch.of(np.ones(shape, np.float32))

    cap_memory(sys.argv[1], lambda: multiply(ones(300, 300), ones(300, 300), transpose_b=True))

    # Nothing costs in proportion to a column count.
    width = 2**31 - 1
    three = Batch.of(np.array([[3]], np.float32))
    wide = Batch.from_csr((1, width), [0, 1], [width - 1], np.array([2], np.float32))
    for flags in ({}, {"transpose_a": True}, {"adjoint_a": True}):
        product = multiply(three, wide, **flags)
        assert product.shape == (1, width)
        assert (product.tall.indices.tolist(), product.tall.data.tolist()) == ([width - 1], [6])
    for flags in ({"transpose_b": True}, {"adjoint_b": True}):
        assert multiply(wide, wide, **flags).dense() == [[4]]
    ends = Batch.from_csr((2, width), [0, 1, 2], [width - 1, 0], np.array([2, 5], np.float32))
    assert multiply(ones(1, 2), ends).tall.data.tolist() == [5, 2]

    variant = to_variant(wide)
    with tf.GradientTape() as tape:
        tape.watch(variant)
        product = multiply.on_variants(variant, variant, transpose_b=True)
    by_wide = tape.gradient(product, variant, to_variant(three))
    assert from_variant(by_wide, tf.float32).tall.data.tolist() == [12]

    # A matrix against a large, nearly empty batch: not in proportion to both sizes either.
    rng = np.random.default_rng(0)
    a, b = random_batch(rng, (64, 512), 400), random_batch(rng, (4000, 1, 512), 5)
    expected = a.dense() @ b.dense().swapaxes(1, 2)
    np.testing.assert_allclose(multiply(a, b, transpose_b=True).dense(), expected, atol=1e-5)

    # Too many entries for the variant: refused before any are allocated.
    with pytest.raises(tf.errors.InvalidArgumentError, match="2147488281 entries.*2147483647"):
        multiply(ones(46341, 1), ones(1, 46341))

    # Too large for memory, in its entries or in its rows.
    with pytest.raises(tf.errors.ResourceExhaustedError, match="400000000"):
        multiply(ones(20_000, 1), ones(1, 20_000))
    with pytest.raises(tf.errors.ResourceExhaustedError, match="17179869184 bytes"):
        multiply(wide, three, transpose_a=True)
    assert multiply(ones(2, 2), ones(2, 2)).tall.data.tolist() == [2] * 4
"""


def test_under_a_memory_cap(run_python, device):
    run_python(SCRIPT, device)
