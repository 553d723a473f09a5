"""Many threads and many calls at once, and results that repeat."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf
from matrices import from_matrix, to_matrix
from oracle import assert_is_product, random_batch
from raw_ops import OPS, sound_call, with_and_without_xla
from variants import Op

import tf_csr_ops as csr

THREADS = 8


def on_threads(device, work):
    def placed(index):
        with tf.device(device):
            return work(index)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(placed, range(THREADS)))


@with_and_without_xla(OPS)
def test_threads_call_the_same_op(device, op, compiled):
    rngs = map(np.random.default_rng, range(THREADS))
    calls = [sound_call(op, rng, (300, 300), 5 + i, compiled) for i, rng in enumerate(rngs)]
    expected = [call.run() for call in calls]
    for own, results in enumerate(on_threads(device, lambda i: [calls[i].run() for _ in range(4)])):
        for actual in results:
            for one, other in zip(actual, expected[own], strict=True):
                np.testing.assert_allclose(one, other, atol=1e-3)


def test_threads_call_the_same_function_and_the_stock_op(device):
    @tf.function(input_signature=[csr.CSRMatrix.Spec([None, None], tf.float64)] * 2)
    def product_and_gradients(m, n):
        with tf.GradientTape() as tape:
            tape.watch([m, n])
            product = m @ n
        return product, *tape.gradient(product.values, [m.values, n.values])

    def check(index):
        rng = np.random.default_rng(index)
        for size in 50, 2000, 300:
            a, b = (random_batch(rng, (size, size), 5 + 3 * index, np.float64) for _ in "ab")
            product, by_a, by_b = product_and_gradients(to_matrix(a), to_matrix(b))
            assert_is_product(from_matrix(product), a, b)
            np.testing.assert_allclose(by_a, b.tall.sum(1)[a.tall.indices], atol=1e-12)
            np.testing.assert_allclose(by_b, a.tall.sum(0)[b.tall.tocoo().row], atol=1e-12)
            assert_is_product(Op(device)(a, b), a, b)

    on_threads(device, check)


MANY_CALLS = """
    import ctypes, functools, gc, itertools, re
    from pathlib import Path
    import numpy as np, pytest, tensorflow as tf
    from oracle import random_batch
    from raw_ops import COMPILED_OPS, OPS, sound_call
    from variants import Op, to_variant

    def memory():
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        host = int(re.search(r"VmRSS:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) << 10
        on_gpu = sys.argv[1] == "GPU"
        return host, tf.config.experimental.get_memory_info("GPU:0")["current"] if on_gpu else 0

    def growth(calls, count):
        def run(count):
            for call in itertools.islice(itertools.cycle(calls), count):
                call()
            return memory()

        before = run(count // 5)
        return np.subtract(run(count), before)

    def refuse(call):
        columns = call.arguments[call.key(call.matrices[0], "col_indices")]
        with pytest.raises(tf.errors.InvalidArgumentError):
            call.replace(call.matrices[0], col_indices=columns + 1000).run()

    rng = np.random.default_rng(0)
    with tf.device(sys.argv[1]):
        variant = to_variant(random_batch(rng, (2, 150, 150), 8))
        calls = [sound_call(op, rng, (2, 150, 150), 8).run for op in OPS]
        calls += [sound_call(op, rng, (2, 150, 150), 8, True).run for op in COMPILED_OPS]
        calls.append(lambda: Op(sys.argv[1]).on_variants(variant, variant))
        host, gpu = growth(calls, 320 * len(calls))
        # One op that kept the columns of one operand would add more than 2 MB.
        assert host < 1 << 20 and gpu == 0, (host, gpu)

        ops = "TfCsrAdd", "TfCsrMatMul", "TfCsrMaskedMatMul"
        calls = [functools.partial(refuse, sound_call(op, rng, (1000, 1000), 30)) for op in ops]
        host, gpu = growth(calls, 1000)
        # TensorFlow itself keeps about 1 KB of each error. Here one op's columns would add 40 MB.
        assert host < 8 << 20 and gpu == 0, (host, gpu)
"""


def test_thousands_of_calls_leave_memory_flat(run_python, device):
    # Without oneDNN, whose pool would hide a leak for a while.
    run_python(MANY_CALLS, device, TF_ENABLE_ONEDNN_OPTS="0", MALLOC_ARENA_MAX="1")


DIGEST = """
    import hashlib
    import numpy as np, tensorflow as tf
    import tf_csr_ops as csr
    from matrices import to_matrix
    from oracle import random_batch
    from raw_ops import COMPILED_OPS, OPS, sound_call

    tf.config.threading.set_intra_op_parallelism_threads(int(sys.argv[2]))
    tf.config.threading.set_inter_op_parallelism_threads(int(sys.argv[2]))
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

        # Each gradient is made of these ops.
        for op, compiled in [(op, False) for op in OPS] + [(op, True) for op in COMPILED_OPS]:
            for result in sound_call(op, rng, (3000, 3000), 3 * sizes, compiled).run():
                digest.update(result.tobytes())
    print(digest.hexdigest())
"""


def test_results_repeat_bit_for_bit_with_one_thread_or_many(run_python, device):
    first, second = (run_python(DIGEST, device, threads).stdout for threads in ("1", "5"))
    assert first == second and len(first.strip()) == 64
