"""TensorFlow, XLA and `_native` are bindings of one op layer, so they agree on every op."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from raw_ops import COMPILED_OPS, OPS, sound_call
from tensorflow.python.framework import op_def_registry

from tf_csr_ops import _native

# Only TensorFlow has a variant.
CORE_OPS = [op for op in OPS if "Variant" not in op]
ON_HOST = {
    "shape",
    "ptr",
    "top_k",
    "threshold",
    "a_dense_shape",
    "b_dense_shape",
    "parameter",
    "dropout",
    "max_bytes",
    "slices",
    "offset",
    "offsets",
    "size",
    "nnz",
    "fanout",
    "table_shape",
}


def takes_a_matrix(op):
    return any("row_pointers" in each.name for each in op_def_registry.get(op).input_arg)


@pytest.fixture
def xp(device):
    return np if device == "CPU" else pytest.importorskip("cupy")


def native_arguments(call, xp):
    """`_native` takes a matrix as one tuple, and columns as signed integers."""

    def convert(value):
        if not isinstance(value, np.ndarray):
            return value
        signed = np.int64 if call.op == "TfCsrFromCsr" else np.int32
        return xp.asarray(value.astype(signed) if value.dtype == np.uint32 else value)

    arguments = dict(call.arguments)
    matrices = {}
    for name in call.matrices if call.op != "TfCsrFromCsr" else []:
        parts = [
            arguments.pop(f"{name}_{part}", None)
            for part in ("row_pointers", "col_indices", "values")
        ]
        matrices[name] = (arguments.pop(f"{name}_dense_shape"), *map(convert, parts))
    if call.op == "TfCsrJoin":
        matrices["m"] = [matrices["m"]] * 2
    return matrices | {
        name: value if name in ON_HOST else tf.nest.map_structure(convert, value)
        for name, value in arguments.items()
    }


@pytest.mark.parametrize("op", CORE_OPS)
def test_both_give_the_same_outputs(op, xp, rng, fixed_order):
    call = sound_call(op, rng, (2, 9, 9))
    options = {"deterministic": True, "allow_tf32": True}
    results = tf.nest.flatten(_native.prepare(op, **native_arguments(call, xp), **options)())
    for result, expected in zip(results, call.run(), strict=True):
        assert result.shape == expected.shape
        assert result.tobytes() == expected.tobytes()


@pytest.mark.parametrize("op", CORE_OPS)
def test_xla_gives_the_same_outputs_or_names_the_public_function(op, rng, fixed_order):
    call = sound_call(op, rng, (2, 9, 9), compiled=True)
    if op == "TfCsrCompactColumns":  # Compiled, it cannot merge the entries of a column.
        pointers, cols, _, columns = call.run()
        assert pointers.tolist() == call.arguments["m_row_pointers"].tolist()
        assert columns[cols].tolist() == call.arguments["m_col_indices"].tolist()
        return
    if op not in COMPILED_OPS:
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"XLA cannot compile (?!TfCsr)"):
            call.run()
        return
    plain = dataclasses.replace(call, compiled=False)
    for result, expected in zip(call.run(), plain.run(), strict=True):
        assert result.shape == expected.shape
        assert result.tobytes() == expected.tobytes()


@pytest.mark.parametrize("op", [op for op in CORE_OPS if takes_a_matrix(op)])
def test_both_refuse_a_wrong_length_in_the_same_words(op, xp, rng):
    call = sound_call(op, rng, (9, 9))
    call = call.replace(call.matrices[-1], row_pointers=[0])
    with pytest.raises(ValueError, match="has 1 row pointers") as native:
        _native.prepare(op, **native_arguments(call, xp))
    with pytest.raises(tf.errors.InvalidArgumentError) as through_tensorflow:
        call.run()
    assert str(native.value) in through_tensorflow.value.message


def test_native_names_a_mistake_in_its_arguments():
    x = np.ones((2, 2))
    m = ((1, 1), np.int64([0, 1]), np.int32([0]), np.ones(1))
    selection = {"top_k": 1, "threshold": 0, "use_threshold": False}
    for op, arguments, message in [
        ("TfCsrNothing", {}, "no op named 'TfCsrNothing'"),
        ("TfCsrFromDense", {}, "'dense' is missing"),
        ("TfCsrFromDense", {"dense": x, "sparse": x}, r"does not take \['sparse'\]"),
        ("TfCsrGroupedMatMul", {"xs": [x], "ys": [x, x]}, "lists must have one length"),
        ("TfCsrGroupedMatMul", {"xs": [x], "ys": [x], "transpose": "zs"}, "cannot be 'zs'"),
        ("TfCsrSelect", selection | {"m": m, "top_k": 2.7}, "top_k has a value that does not fit"),
        ("TfCsrSelect", selection | {"m": (*m[:3], np.ones(1, complex))}, "not take complex128"),
    ]:
        with pytest.raises(ValueError, match=message):
            _native.prepare(op, **arguments)
