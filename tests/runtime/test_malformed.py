"""Each registered op, called directly with bad components."""

import re

import numpy as np
import pytest
import tensorflow as tf
from raw_ops import CAPTURED_OPS, OPS, arrays_of, as_batch, sound_call, with_and_without_xla
from tensorflow.python.framework import op_def_registry
from variants import forge_variant

from tf_csr_ops.python.runtime import loader

Invalid = tf.errors.InvalidArgumentError
SHAPES = [(6, 6), (2, 6, 6)]
OPS_ON_MATRICES = [
    op for op in OPS if any("row_pointers" in a.name for a in op_def_registry.get(op).input_arg)
]
# It only compares two patterns. The tests of plans give it others.
OPS_ON_MATRICES.remove("TfCsrCheckPattern")
# On the GPU these ops do not validate the indices, but must still stay within bounds.
UNCHECKED_ON_GPU = ["TfCsrSpmm", "TfCsrSpmmToShape", "TfCsrSddmm"]
# Their results have a value for each entry of the pattern, wherever it is stored.
BY_ENTRY = ["mask", "pattern"]
# A result lines up with the entries of these matrices, so they are refused unless they are sorted.
MUST_BE_SORTED = {
    "TfCsrAttention": ["mask"],
    "TfCsrAttentionGradients": ["mask", "transposed"],
    "TfCsrLargestEntries": ["m"],
    "TfCsrMakePlan": ["a", "b", "product"],
    "TfCsrSumPlanned": ["a", "b", "product"],
    "TfCsrSoftmax": ["m"],
    "TfCsrSparseWinners": ["a", "b", "product"],
    "TfCsrSpmmGradientAtWinners": ["a"],
    "TfCsrSpmmWinners": ["a"],
    "TfCsrKron": ["a", "b"],
    "TfCsrKronAdjoint": ["other", "target"],
    "TfCsrMaskedMatMul": ["mask"],
    "TfCsrMatMulGradients": ["a", "b"],
    "TfCsrRepeatMask": ["mask"],
    **{f"TfCsr{op}": ["m"] for op in ("CompactColumns", "Filter", "Find", "Index", "Join", "Pad")},
}


def test_these_tests_know_every_op():
    assert sorted(OPS) == [name for name in dir(loader.load()) if name.startswith("TfCsr")]


def put(array, index, value):
    changed = array.astype(np.int64)
    changed[index] = value
    return changed


BAD_INDICES = [
    ("row_pointers", lambda p: put(p, 1, p[-1]), "fall from"),
    ("row_pointers", lambda p: put(p, 2, -(2**63)), "fall from"),
    ("row_pointers", lambda p: put(p, 2, 2**63 - 1), "fall from"),
    ("row_pointers", lambda p: put(p, 0, 1), "must start at 0, not 1"),
    ("row_pointers", lambda p: put(p, 0, -1), "must start at 0, not -1"),
    ("row_pointers", lambda p: put(p, -1, p[-1] + 1), "end at .* but there are"),
    ("row_pointers", lambda p: put(p, -1, 2**40), "end at .* but there are"),
    ("row_pointers", lambda p: np.minimum(p, p[-1] - 1), "end at .* but there are"),
    ("col_indices", lambda c: put(c, -1, 6), "has column 6, outside"),
    ("col_indices", lambda c: put(c, 0, 2**31 - 1), "has column 2147483647, outside"),
    ("col_indices", lambda c: put(c, 1, 2**32 - 1), "has column .* outside"),
]
BAD_SIZES = [
    ("row_pointers", lambda p: p[:-1], "row pointers, but its shape"),
    ("row_pointers", lambda p: p[:0], "0 row pointers, but its shape"),
    ("row_pointers", lambda p: p[None], "row_pointers must be a vector"),
    ("col_indices", lambda c: c[0], "col_indices must be a vector|rank"),
    ("values", lambda v: v[1:], "values, but indices for"),
    ("values", lambda v: v[:, None], "values must be a vector"),
    ("dense_shape", lambda s: put(s, -1, -6), "has dimension -6"),
    ("dense_shape", lambda s: put(s, -2, 7), "row pointers, but its shape"),
    ("dense_shape", lambda s: [2**16, 2**16, *s], "more than 2147483647 rows"),
    ("dense_shape", lambda s: [2**31 - 1] * 10, "more than 2147483647 rows"),
    ("dense_shape", lambda s: [1] * 9 + [*s], "must have a rank from 2 to 10"),
    ("dense_shape", lambda s: s[:1], "must have a rank from 2 to 10"),
    ("dense_shape", lambda s: s[None], "a shape must be a vector"),
]


def damaged(call, damages):
    for matrix in call.matrices:
        for part, damage, message in damages:
            if (array := call.arguments.get(call.key(matrix, part))) is not None:
                yield call.replace(matrix, **{part: damage(array)}), message


def assert_same(actual, expected):
    for one, other in zip(actual, expected, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-5)


def poisons(device, call):
    """Whether the op validates its matrices but cannot reject one, since it is captured."""
    is_captured = device == "GPU" and call.compiled and call.op in CAPTURED_OPS
    return is_captured and call.op not in UNCHECKED_ON_GPU


def is_poison(results):
    """Whether all values are NaN and all indices -1. A shape is int32, and stays as it is."""
    return all(set(result.tobytes()) <= {0xFF} for result in results if result.dtype != np.int32)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@with_and_without_xla(OPS_ON_MATRICES)
def test_bad_matrices_are_refused_with_their_cause(device, rng, op, compiled, shape):
    call = sound_call(op, rng, shape, compiled=compiled)
    expected = call.run()
    for bad, message in damaged(call, BAD_SIZES):
        with pytest.raises(Invalid, match=message):
            bad.run()
    for bad, message in damaged(call, BAD_INDICES):
        if device == "GPU" and op in UNCHECKED_ON_GPU:
            assert bad.run()[0].shape == expected[0].shape
        elif poisons(device, call):
            assert is_poison(bad.run())
        else:
            with pytest.raises(Invalid, match=message):
                bad.run()
    assert_same(call.run(), expected)


@pytest.mark.parametrize("repeats", [1, 2], ids=["unsorted", "repeated"])
@with_and_without_xla(OPS_ON_MATRICES)
def test_unsorted_and_repeated_columns_are_taken_as_stored_or_refused(
    device, rng, op, compiled, repeats
):
    call = sound_call(op, rng, SHAPES[1], compiled=compiled)
    expected = call.run()
    for matrix in call.matrices:
        tall = as_batch(call, matrix).tall
        rows = np.repeat(np.arange(tall.shape[0]), repeats * np.diff(tall.indptr))
        entries = np.repeat(np.arange(tall.nnz), repeats)
        entries = entries[np.lexsort((-entries, rows))]
        disordered = call.replace(
            matrix,
            row_pointers=repeats * tall.indptr,
            col_indices=tall.indices[entries],
            values=tall.data[entries] / repeats,
        )
        if "bias" in call.arguments and matrix == "mask":
            disordered = disordered.with_arguments({"bias": call.arguments["bias"][entries]})
        # With more entries than positions, the host knows that it has to wait.
        is_captured = poisons(device, call) and len(entries) <= np.prod(tall.shape)
        if is_captured and repeats > 1 and op == "TfCsrKronAdjoint":
            with pytest.raises(Invalid, match=r"entries, but there are .* weights"):
                disordered.run()
        elif repeats > 1 and op == "TfCsrAttentionGradients":
            with pytest.raises(Invalid, match="entries, but its transpose has"):
                disordered.run()
        elif repeats > 1 and op == "TfCsrSumPlanned" and matrix != "product":
            with pytest.raises(Invalid, match="values, but indices for"):
                disordered.run()
        elif repeats > 1 and op in ("TfCsrFilter", "TfCsrPad", "TfCsrSampleNeighbors"):
            with pytest.raises(Invalid, match=r"flags, but|cannot pad|must ascend strictly"):
                disordered.run()
        elif is_captured:
            assert is_poison(disordered.run())
        elif matrix in MUST_BE_SORTED.get(op, []):
            with pytest.raises(Invalid, match="must ascend strictly"):
                disordered.run()
        elif compiled and repeats > 1 and op in ("TfCsrFromCsr", "TfCsrTranspose"):
            with pytest.raises(Invalid, match="distinct positions"):
                disordered.run()
        else:
            by_entry = matrix in BY_ENTRY or op == "TfCsrIndices"
            assert_same(disordered.run(), [expected[0][entries]] if by_entry else expected)


@pytest.mark.parametrize(
    ("op", "argument"), [("TfCsrFromVariant", "variant"), ("TfCsrSampleToVariant", "like")]
)
def test_bad_variants(rng, op, argument):
    call = sound_call(op, rng, (2, 2))
    expected = call.run()
    with tf.device("CPU"):
        others = {
            "must hold a CSRSparseMatrix": tf.raw_ops.OptionalNone(),
            "must be a scalar variant": tf.stack([call.arguments[argument]] * 2),
            "fall from 3 to 2": forge_variant([2, 2], [0, 2], [0, 3, 2], [0, 1], [1, 1]),
            "has column 2, outside": forge_variant([2, 2], [0, 2], [0, 1, 2], [0, 2], [1, 1]),
            "batch pointers .* end at 7": forge_variant([2, 2], [0, 7], [0, 1, 2], [0, 1], [1, 1]),
            "has dimension -2": forge_variant([2, -2], [0, 0], [0, 0, 0], [], []),
        }
    for message, variant in others.items():
        with pytest.raises(Invalid, match=message):
            call.with_arguments({argument: variant}).run()
    assert_same(call.run(), expected)


def mutated(rng, array):
    """The array with another length or rank, or with another integer in one place."""
    array = np.asarray(array)
    if not array.size:
        return np.ones(rng.integers(1, 9), array.dtype)
    kind = rng.integers(9 if array.dtype.kind in "iu" else 5)
    if kind == 0 or (kind < 5 and not array.ndim):
        return np.expand_dims(array, rng.integers(array.ndim + 1))
    axis = rng.integers(max(array.ndim, 1))
    if kind == 1:
        return array.take(0, axis)
    if kind < 5:
        length = [0, array.shape[axis] - 1, array.shape[axis] + 1][kind - 2]
        return array.take(np.arange(length), axis, mode="wrap")
    flat = array.ravel().astype(np.int64)
    index = rng.integers(flat.size)
    flat[index] = rng.choice([0, 1, -1, flat[index] - 1, flat[index] + 1, 1000, -(2**31)])
    return flat.astype(array.dtype).reshape(array.shape)


def is_sound(call):
    try:
        for matrix in call.matrices:
            batch = as_batch(call, matrix)
            batch.tall.check_format(full_check=True)
            for part, array in arrays_of(batch).items():
                given = call.arguments.get(call.key(matrix, part), array)
                np.testing.assert_array_equal(given.shape, array.shape)
    except (AssertionError, IndexError, TypeError, ValueError):
        return False
    return True


def test_the_mark_of_a_damaged_matrix_reaches_the_gradient(device, summation, rng):
    """A captured op on a GPU gives -1 as each position of a winner."""
    for op in "TfCsrTake", "TfCsrTakeAdjoint":
        call = sound_call(op, rng, SHAPES[0])
        marks = np.full_like(call.arguments["positions"], 2**32 - 1)
        assert np.isnan(call.with_arguments({"positions": marks}).run()[0]).any()


@pytest.mark.parametrize("position", [-1, 1e18, np.inf, np.nan])
def test_attention_does_not_follow_a_position_outside_the_mask(device, rng, position):
    call = sound_call("TfCsrAttentionGradients", rng, SHAPES[1])
    outside = np.full_like(call.arguments["positions"], position)
    results, expected = (
        call.with_arguments({"positions": x}).run() for x in (outside, np.zeros_like(outside))
    )
    assert_same(results[:3], expected[:3])


@with_and_without_xla(OPS)
def test_random_damage_to_any_argument(device, op, compiled):
    """An op that takes its arguments must have been given sound matrices."""
    rng = np.random.default_rng(OPS.index(op))
    call = sound_call(op, rng, SHAPES[OPS.index(op) % 2], compiled=compiled)
    expected = call.run()
    arrays = [n for n, v in call.arguments.items() if isinstance(v, np.ndarray | np.generic)]
    arrays += [name for name in ("xs", "ys") if name in call.arguments]
    trials = 30 if compiled else 150  # Most changes of a shape make XLA compile again.
    for name in rng.choice(arrays, trials) if arrays else []:
        value = call.arguments[name]
        value = [mutated(rng, value[0]), value[1]] if name[1:] == "s" else mutated(rng, value)
        bad = call.with_arguments({name: value})
        try:
            results = bad.run()
        except Invalid as error:
            cause = re.sub(r"\{\{.*?\}\}|\[Op:.*", "", error.message)  # Drops the op's name.
            assert len(re.findall(r"\w+", cause)) > 3
        else:
            # XLA leaves out an op whose result is empty, and so also its checks.
            is_left_out = compiled and not any(result.size for result in results)
            is_unchecked = device == "GPU" and op in UNCHECKED_ON_GPU
            is_poisoned = poisons(device, call) and is_poison(results)
            is_excused = is_left_out or is_unchecked or is_poisoned
            assert is_sound(bad) or is_excused, (name, value)
    assert_same(call.run(), expected)
