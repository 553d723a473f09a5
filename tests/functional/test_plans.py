"""`MatMulPlan`: its products and gradients, its limit, and where it can be passed and stored."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matrices import (
    Runner,
    assert_close,
    assert_matrix,
    dense_product,
    from_matrix,
    hlo_of,
    random_sparse,
    stored,
    to_matrix,
    with_integers,
)
from oracle import FLAG_PAIRS, Batch, assert_exact, random_batch, random_operands, small_integers

import tf_csr_ops as csr

Invalid = tf.errors.InvalidArgumentError
EAGER = Runner("eager")
COMPILED = [Runner("compiled"), Runner("compiled_relaxed")]


def with_gradients(multiply, a, b):
    """The product, and its gradients for an incoming one of small integers."""
    with tf.GradientTape() as tape:
        tape.watch([a.values, b.values])
        product = multiply(a, b)
    incoming = tf.cast(tf.range(product.nnz) * 5 % 7 - 3, product.dtype)
    return product, *tape.gradient(product.values, [a.values, b.values], incoming)


def check(a, b, run=EAGER, dtype=tf.float64, max_bytes=None, mask=None, **flags):
    """The values must be small integers, so that a plan can match `matmul` exactly."""
    a, b = to_matrix(a, dtype), to_matrix(b, dtype)
    mask = None if mask is None else to_matrix(mask)
    plan = csr.MatMulPlan(a, b, **flags, mask=mask, max_bytes=max_bytes)
    product, *gradients = run(lambda a, b: with_gradients(plan, a, b), a, b)
    expected, *right = with_gradients(lambda a, b: csr.matmul(a, b, **flags, mask=mask), a, b)
    assert product.shape == expected.shape and product.dtype == dtype
    for name in "row_pointers", "col_indices", "values":
        assert_exact(getattr(product, name), getattr(expected, name).numpy())
    for one, other in zip(gradients, right, strict=True):
        assert_exact(one, other.numpy())
    return plan


def integer_operands(rng, *shapes, row_sizes=6, dtype=tf.float64):
    return [with_integers(rng, random_batch(rng, shape, row_sizes), dtype) for shape in shapes]


def test_the_product_is_that_of_dense_algebra(run, rng, dtype):
    a, b = random_sparse(rng, (70, 40), dtype, 9), random_sparse(rng, (40, 90), dtype, 9)
    x, y = to_matrix(a, dtype), to_matrix(b, dtype)
    product = run(csr.MatMulPlan(x, y), x, y)
    assert_matrix(product, dense_product(a.dense(), b.dense(), {}), stored(a) @ stored(b), dtype)


def test_gradients_in_each_dtype(run, rng, dtype, summation):
    check(*integer_operands(rng, (70, 40), (40, 90), dtype=dtype), run, dtype)


@pytest.mark.parametrize("flags", FLAG_PAIRS, ids=str)
@pytest.mark.parametrize("max_bytes", [None, 15_000])
def test_flags(rng, flags, max_bytes):
    operands = integer_operands(rng, (2, 60, 60), (60, 60), dtype=tf.complex64)
    plan = check(*operands, dtype=tf.complex64, max_bytes=max_bytes, **flags)
    assert plan.nbytes > 0


@pytest.mark.parametrize("seed", range(40))
def test_random_batches_flags_masks_and_limits(seed):
    rng = np.random.default_rng(seed)
    batches = [(), (1,), (3,), (2, 1), (2, 3)]
    a_batch, b_batch, mask_batch = (batches[i] for i in rng.integers(len(batches), size=3))
    flags = FLAG_PAIRS[rng.integers(len(FLAG_PAIRS))]
    operands = random_operands(rng, a_batch, b_batch, flags, np.float64, max_size=90)
    a, b = (with_integers(rng, m, tf.float64) for m in operands)
    shape = dense_product(a.dense(), b.dense(), flags).shape[-2:]
    mask = random_sparse(rng, (*mask_batch, *shape), max_row=40) if seed % 2 else None
    whole = check(a, b, mask=mask, **flags)
    limit = int(rng.uniform(0.2, 1) * whole.nbytes)
    assert check(a, b, mask=mask, max_bytes=limit, **flags).nbytes <= limit


def hub_and_others(rng):
    sizes = np.full(3000, 2)
    sizes[1500] = 4000
    return random_batch(rng, (3000, 3000), sizes), random_batch(rng, (3000, 50_000), 8)


def power_law(rng):
    sizes = rng.permutation((1500 / np.arange(1, 1501)).astype(int))
    m = random_batch(rng, (1500, 1500), sizes).tall
    return Batch.of(m + m.T), Batch.of(m + m.T)


def dense_blocks(rng):
    """Neighbouring rows of B have the same columns, so that runs repeat their places."""
    blocks = random_batch(rng, (150, 150), rng.integers(1, 30, size=150)).tall
    return [Batch.of(sp.kron(blocks, np.ones((3, 3)), "csr"))] * 2


def band_and_far_entries(rng):
    """A sample of the runs mostly misses the few that reach a far row of B."""
    size = 20_000
    band = sum(sp.eye_array(size, k=k) for k in range(-4, 5))
    far = sp.csr_array((np.ones(20), rng.integers(size, size=(2, 20))), (size, size))
    return Batch.of(band + far), Batch.of(band)


KINDS = {
    "dense blocks": dense_blocks,
    "a band and far entries": band_and_far_entries,
    "a row of many tiles": hub_and_others,
    "a power law": power_law,
    "tiles of many runs": lambda rng: (
        random_batch(rng, (40, 9000), 3000),
        random_batch(rng, (9000, 30), 4),
    ),
    "one entry": lambda rng: (Batch.of(np.ones((1, 20_000))), Batch.of(np.ones((20_000, 1)))),
    "runs that fill tiles": lambda rng: (Batch.of(np.ones((5, 7))), Batch.of(np.ones((7, 1024)))),
    "runs of one term": lambda rng: (
        random_batch(rng, (9000, 9000), 3),
        Batch.of(sp.eye_array(9000)),
    ),
    "a band": lambda rng: [Batch.of(sum(sp.eye_array(30_000, k=k) for k in range(-4, 5)))] * 2,
    "very many columns": lambda rng: (
        random_batch(rng, (2000, 2000), 8),
        random_batch(rng, (2000, 2**31 - 1), 8),
    ),
}


@pytest.mark.parametrize("dtype", [tf.float32, tf.complex128], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("kind", KINDS)
def test_kinds_of_rows(rng, kind, dtype):
    a, b = (with_integers(rng, m, dtype) for m in KINDS[kind](rng))
    plan = check(a, b, dtype=dtype)
    product = from_matrix(plan(to_matrix(a), to_matrix(b))).tall
    if kind != "very many columns":  # SciPy would allocate for each of them.
        assert (product != a.tall @ b.tall).nnz == 0
    product.data = rng.integers(2, size=product.nnz)
    product.eliminate_zeros()
    check(a, b, dtype=dtype, mask=Batch.of(product.astype(float)))


@pytest.mark.parametrize(
    "shapes", [((0, 4), (4, 5)), ((3, 0), (0, 5)), ((3, 4), (0, 4, 5))], ids=str
)
def test_empty_operands(run, rng, shapes):
    assert check(*integer_operands(rng, *shapes), run).nbytes == 0


def test_a_mask_that_no_term_reaches(run, rng):
    a, b = Batch.of(np.eye(40)[:, :3]), Batch.of(np.zeros((3, 40)))
    check(a, b, run, mask=Batch.of(np.ones((40, 40))))


def test_a_thin_mask_needs_a_small_plan(rng):
    size = 3000
    a, mask = (
        with_integers(rng, Batch.of(np.ones((size, 3))), tf.float64),
        random_batch(rng, (size, size), 4),
    )
    assert check(a, a, mask=mask, transpose_b=True).nbytes < 20 * 3 * mask.tall.nnz


@pytest.mark.parametrize("batch", [(), (2,)], ids=str)
def test_a_transposed_operand_may_have_very_many_columns(rng, batch):
    (a,) = integer_operands(rng, (*batch, 100, 2**31 - 1))
    assert check(a, a, transpose_b=True).nbytes > 0


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("kind", ["dense blocks", "a band and far entries", "a power law"])
def test_infinities_reach_only_their_own_sums(rng, kind, dtype):
    """On the CPU, vectors reach past the ends of runs, and over the terms that a mask drops."""
    a, b = (with_integers(rng, m, dtype).tall for m in KINDS[kind](rng))
    for m in a, b:
        m.data = abs(m.data) + 1
        m.data[rng.integers(m.nnz, size=5)] = np.inf
    whole = (a @ b).sorted_indices()
    mask = whole.copy()
    mask.data = rng.integers(2, size=mask.nnz).astype(mask.dtype)
    mask.eliminate_zeros()
    x, y = (to_matrix(Batch.of(m), dtype) for m in (a, b))
    plan = csr.MatMulPlan(x, y, mask=to_matrix(Batch.of(mask)))
    with tf.GradientTape() as tape:
        tape.watch([x.values, y.values])
        values = plan(x, y).values
    results = values, *tape.gradient(values, [x.values, y.values])
    expected = (whole, mask), (mask @ b.T, a), (a.T @ mask, b)
    for result, (full, pattern) in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, full.tocsr()[pattern.nonzero()])


def test_a_mask_may_drop_most_terms_of_a_very_long_run(rng):
    a, b = (with_integers(rng, Batch.of(np.ones(s)), tf.float64) for s in [(3, 4), (4, 6000)])
    check(a, b, mask=random_batch(rng, (3, 6000), 1000))


def test_a_term_outside_the_mask_does_not_spread_its_infinity():
    a, b = csr.CSRMatrix.from_dense([[2.0]]), csr.CSRMatrix.from_dense([[3.0, np.inf, 5.0]])
    plan = csr.MatMulPlan(a, b, mask=csr.CSRMatrix.from_dense([[1, 0, 1]]))
    product, by_a, by_b = with_gradients(plan, a, b)
    assert [x.numpy().tolist() for x in (product.values, by_a, by_b)] == [[6, 10], [1], [-6, 0, 4]]


@pytest.mark.parametrize("transpose_b", [False, True])
def test_the_limit_bounds_the_plan(rng, transpose_b):
    a, b = integer_operands(rng, (300, 300), (300, 300))
    whole = check(a, b, transpose_b=transpose_b).nbytes
    limits = [0, 30, whole // 3, whole // 2, whole - 1, whole, 10**30]
    sizes = [check(a, b, max_bytes=limit, transpose_b=transpose_b).nbytes for limit in limits]
    assert all(size <= limit for size, limit in zip(sizes, limits, strict=True))
    assert (
        sizes[:2] == [0, 0] and 0 < sizes[2] < sizes[3] < sizes[4] < sizes[5] == sizes[6] == whole
    )


@pytest.mark.parametrize("runner", COMPILED, ids=lambda runner: runner.mode)
@pytest.mark.parametrize("max_bytes", [None, 12_000, 0])
@pytest.mark.parametrize("transpose_b", [False, True])
def test_under_xla(rng, runner, max_bytes, transpose_b, summation):
    operands = integer_operands(rng, (2, 60, 50), (50, 50))
    check(*operands, runner, tf.float32, max_bytes, transpose_b=transpose_b)


@pytest.mark.parametrize("max_bytes", [None, 12_000])
def test_xla_does_not_wait_for_a_gpu(gpu, rng, max_bytes):
    a, b = map(to_matrix, integer_operands(rng, (80, 80), (80, 80)))
    with tf.device(gpu):
        step = tf.function(with_gradients, jit_compile=True)
        hlo = hlo_of(step, csr.MatMulPlan(a, b, max_bytes=max_bytes), a, b)
    calls = [line for line in hlo.splitlines() if 'custom_call_target="TfCsr' in line]
    assert len(calls) >= 3 and all("Capturable" in line for line in calls)


@pytest.mark.parametrize("dtype", [tf.float64, tf.complex128], ids=lambda dtype: dtype.name)
def test_higher_orders_and_forward_mode_use_the_plan(rng, dtype):
    a, b = (to_matrix(random_sparse(rng, (40, 40), dtype, 9)) for _ in "ab")
    plan = csr.MatMulPlan(a, b, adjoint_a=True)

    def derivatives(multiply, x, y):
        with tf.autodiff.ForwardAccumulator([x, y], [2 * x, y * y]) as forward:
            with tf.GradientTape() as outer:
                outer.watch([x, y])
                with tf.GradientTape() as inner:
                    inner.watch([x, y])
                    values = multiply(a.with_values(x), b.with_values(y)).values
                    loss = values * values * values
                first = [each * each for each in inner.gradient(loss, [x, y])]
            second = outer.gradient(first, [x, y])
        return [*first, *second, *forward.jvp(second)]

    planned = tf.function(lambda x, y: derivatives(plan, x, y), autograph=False)
    expected = derivatives(lambda m, n: csr.matmul(m, n, adjoint_a=True), a.values, b.values)
    for results in derivatives(plan, a.values, b.values), planned(a.values, b.values):
        for one, other in zip(results, expected, strict=True):
            np.testing.assert_allclose(one, other, 1e-9, 1e-9)
    graph = str(planned.get_concrete_function(a.values, b.values).graph.as_graph_def())
    assert "TfCsrSumPlanned" in graph and "MatMul" not in graph


def test_results_repeat_bit_for_bit_without_op_determinism(rng):
    a, b = (to_matrix(m, tf.float32) for m in power_law(rng))
    plan = csr.MatMulPlan(a, b)
    assert len({plan(a, b).values.numpy().tobytes() for _ in range(5)}) == 1


def test_operands_may_be_values_of_any_dtype_or_other_sparse_types(run, rng):
    a, b = integer_operands(rng, (30, 20), (20, 40))
    plan = csr.MatMulPlan(a.tall.astype(bool), to_matrix(b, tf.float16).to_sparse_tensor())
    x, y = small_integers(rng, a.tall.nnz, np.complex64), b.tall.data.astype(np.complex64)
    expected = a.with_values(x).dense() @ b.dense()
    assert_exact(run(plan, tf.constant(x), tf.constant(y)).to_dense(), expected)
    assert_exact(plan(tf.Variable(x), b.tall).to_dense(), expected)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_plan_is_an_argument_and_a_loop_can_call_it(rng, jit_compile):
    @tf.function(jit_compile=jit_compile)
    def total(plan, a, b):
        with tf.GradientTape() as tape:
            tape.watch(a.values)
            values = 0 * plan(a, b).values
            for step in tf.range(3.0, dtype=tf.float64):
                tf.autograph.experimental.set_loop_options(maximum_iterations=3)
                values += plan(step * a.values, b).values
        return values, tape.gradient(values, a.values)

    for size in 30, 50:
        a, b = map(to_matrix, integer_operands(rng, (size, size), (size, size)))
        values, by_a = total(csr.MatMulPlan(a, b), a, b)
        assert_exact(values, 3 * (a @ b).values)
        assert_exact(by_a, 3 * tf.gather(b.sum(-1), tf.cast(a.col_indices, tf.int64)))


def test_a_plan_is_a_function_to_compile():
    plan = tf.function(csr.MatMulPlan(csr.eye(2), csr.eye(2)), jit_compile=True)
    assert_exact(plan(csr.eye(2), tf.constant([2.0, 3.0])).values, [2, 3])


def test_a_plan_can_be_made_in_a_graph(run, rng):
    def multiply(a, b):
        plan = csr.MatMulPlan(a, b, transpose_a=True)
        return plan(a, 2 * b.values), plan.nbytes

    a, b = map(to_matrix, integer_operands(rng, (2, 30, 30), (30, 30)))
    product, nbytes = run(multiply, a, b)
    assert_exact(product.to_dense(), 2 * (a.T @ b).to_dense())
    assert nbytes == csr.MatMulPlan(a, b, transpose_a=True).nbytes


def test_a_plan_from_the_cpu_runs_anywhere_and_survives_a_pickle(rng):
    with tf.device("CPU"):
        a, b = map(to_matrix, integer_operands(rng, (90, 90), (90, 90)))
        data = pickle.dumps(csr.MatMulPlan(a, b, transpose_b=True))
    assert b"tf_csr_ops.python" not in data
    assert_exact(pickle.loads(data)(a, b).values, (a @ b.T).values)


LOAD = """
    import numpy as np, tensorflow as tf
    import tf_csr_ops as csr

    loaded = tf.saved_model.load(sys.argv[1])
    x, expected = (tf.constant(each) for each in np.load(sys.argv[2]).values())
    with tf.GradientTape() as tape:
        tape.watch(x)
        values = loaded.captured(x)
    assert np.array_equal(values, expected) and np.any(tape.gradient(values, x))
    plan = loaded.plan()
    assert isinstance(plan, csr.MatMulPlan)
    assert np.array_equal(plan(x, x).values, expected)
    assert np.array_equal(loaded.given(plan, x), expected)
"""


def test_a_saved_model_stores_a_plan(run_python, soft_placement, rng, tmp_path):
    (a,) = map(to_matrix, integer_operands(rng, (90, 90)))
    plan, spec = csr.MatMulPlan(a, a), tf.type_spec_from_value(a.values)
    module = tf.Module()
    module.captured = tf.function(lambda x: plan(x, x).values, [spec])
    module.given = tf.function(lambda p, x: p(x, x).values, [tf.type_spec_from_value(plan), spec])
    module.plan = tf.function(lambda: plan, [])
    tf.saved_model.save(module, str(tmp_path / "model"))
    np.savez(tmp_path / "data.npz", x=a.values, expected=(a @ a).values)
    run_python(LOAD, str(tmp_path / "model"), str(tmp_path / "data.npz"))


@pytest.mark.parametrize("mode", ["eager", "graph", "relaxed", "compiled"])
@pytest.mark.parametrize("other", [[[1, 0], [1, 0]], [[1, 1], [0, 0]]], ids=["columns", "rows"])
def test_another_pattern_is_an_error(device, mode, other):
    plan, run = csr.MatMulPlan(csr.eye(2), csr.eye(2)), Runner(mode)
    for operands in (
        (csr.eye(2), csr.CSRMatrix.from_dense(other)),
        (csr.CSRMatrix.from_dense(other), csr.eye(2)),
    ):
        if device == "GPU" and mode == "compiled":
            assert np.isnan(run(plan, *operands).values).all()
        else:
            with pytest.raises(Invalid, match="at other positions than the plan was made for"):
                run(plan, *operands)
    assert_close(run(plan, csr.eye(2), csr.eye(2)).to_dense(), np.eye(2))


@pytest.mark.parametrize("mode", ["graph", "compiled"])
def test_another_pattern_is_noticed_if_only_its_gradient_is_wanted(device, mode):
    a, other = (csr.CSRMatrix.from_dense(x) for x in ([[1, 2], [0, 7]], [[1, 0], [2, 3]]))
    plan = csr.MatMulPlan(a, a)

    def by_a(m):
        return with_gradients(plan, m, a)[1]

    if device == "GPU" and mode == "compiled":
        assert np.isnan(Runner(mode)(by_a, other)).all()
    else:
        with pytest.raises(Invalid, match="at other positions"):
            Runner(mode)(by_a, other)


def test_operands_of_other_sizes():
    plan, eye = csr.MatMulPlan(csr.eye(2), csr.eye(2)), csr.eye(2)
    full = csr.CSRMatrix.from_dense(tf.ones((2, 2)))
    for operand, error, message, message_when_run in [
        (csr.eye(3), ValueError, r"b has shape \(3, 3\), but the plan is for \(2, 2\)", r"\[3,3\]"),
        (full, Invalid, "with 2 entries, but this one has .* 4", "with 2 entries"),
        (tf.ones(3), ValueError, "or a vector of 2 values", "3 values, but indices for 2"),
        (tf.ones((2, 2)), ValueError, r"not a tensor of shape \(2, 2\)", None),
        (tf.ones(2, tf.float64), TypeError, r"float32 \(a\) and float64 \(b\)", None),
    ]:
        with pytest.raises(error, match=message):
            plan(eye, operand)
        if message_when_run:
            with pytest.raises(Invalid, match=message_when_run):
                Runner("relaxed")(plan, eye, operand)


MISTAKES = {
    "b must be sparse": (TypeError, {"b": np.eye(3)}),
    "mask must be sparse": (TypeError, {"mask": np.eye(3)}),
    r"\(4, 4\)": (ValueError, {"b": sp.eye_array(4)}),
    r"\(3, 4\)": (ValueError, {"mask": sp.eye_array(3, 4)}),
    "only one of transpose_a and adjoint_a": (ValueError, {"transpose_a": True, "adjoint_a": True}),
    "must not be negative, but is -1": (ValueError, {"max_bytes": -1}),
    "must be an integer, not 1.5": (TypeError, {"max_bytes": 1.5}),
    "must be an integer, not True": (TypeError, {"max_bytes": True}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes(message):
    error, arguments = MISTAKES[message]
    with pytest.raises(error, match=message):
        csr.MatMulPlan(**{"a": csr.eye(3), "b": csr.eye(3)} | arguments)


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_plan_is_refused_or_stays_in_bounds(seed):
    rng = np.random.default_rng(seed)
    a, b = map(to_matrix, integer_operands(rng, (200, 200), (200, 200), row_sizes=25))
    if seed % 3 == 0:  # The CPU has a path of its own for runs that repeat their places.
        a, b = (to_matrix(with_integers(rng, m, a.dtype)) for m in dense_blocks(rng))
    plan = csr.MatMulPlan(a, b, transpose_b=True)
    expected = with_gradients(plan, a, b)
    tensors = tf.nest.flatten(plan, expand_composites=True)
    for _ in range(25):
        index = rng.integers(len(tensors) - 4, len(tensors))
        words = tensors[index].numpy()
        if rng.random() < 0.2:
            words = words[: rng.integers(len(words))]
        else:
            at = rng.integers(len(words), size=rng.choice([1, 50]))
            words[at] = rng.choice([0, 1, 513, 70_000, 2**31, 2**32 - 1], len(at))
        damaged = [*tensors[:index], tf.constant(words), *tensors[index + 1 :]]
        try:
            results = with_gradients(tf.nest.pack_sequence_as(plan, damaged, True), a, b)
        except Invalid as error:
            assert "the plan is damaged" in error.message
        else:
            assert results[0].values.numpy().shape == expected[0].values.shape
    assert_exact(plan(a, b).values, expected[0].values)
