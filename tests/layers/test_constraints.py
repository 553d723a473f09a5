"""The constraints and regularizers of SparseDense, against those of the same kernel held dense."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import constraints, regularizers

from tf_csr_ops import layers

WIDTH, UNITS = 6, 4


@keras.saving.register_keras_serializable("tests")
class SharesOfEachRow(constraints.MaxNorm):
    """Inherits from a class that SparseDense knows, but computes something else."""

    def __call__(self, w):
        return w / (keras.ops.sum(abs(w), axis=1, keepdims=True) + 1e-3)


@keras.saving.register_keras_serializable("tests")
def group_lasso(w):
    return keras.ops.sum(keras.ops.sqrt(keras.ops.sum(w * w, axis=0) + 1e-3))


NORMS = [
    constraints.MaxNorm(0.5),
    constraints.MaxNorm(0.5, axis=[0, 1]),
    constraints.UnitNorm(axis=-1),
    constraints.MinMaxNorm(0.9, 1.0, rate=0.5),
]


def pruned_layer(density=0.4, **options):
    dense = keras.layers.Dense(UNITS, **options)
    dense.build((None, WIDTH))
    return layers.SparseDense.from_dense(dense, density)


def reloaded(layer, folder):
    keras.Sequential([keras.Input((WIDTH,)), layer]).save(folder / "model.keras")
    return keras.saving.load_model(folder / "model.keras").layers[0]


def assert_a_step_applies(layer, constraint):
    """A step at rate 0 leaves only the constraint's effect."""
    expected = constraint(tf.cast(layer.kernel.to_dense(), tf.float64))
    keras.optimizers.SGD(0.0).apply([tf.ones_like(layer.kernel_values)], [layer.kernel_values])
    np.testing.assert_allclose(layer.kernel.to_dense(), expected, atol=1e-5)


@pytest.mark.parametrize("constraint", [*NORMS, constraints.NonNeg(), SharesOfEachRow()])
def test_a_pruned_layer_keeps_its_constraint(constraint, tmp_path):
    layer = pruned_layer(kernel_constraint=constraint)
    for each in reloaded(layer, tmp_path), layer:
        assert_a_step_applies(each, constraint)


@pytest.mark.parametrize(
    "regularizer", [regularizers.OrthogonalRegularizer(1.0), regularizers.L1L2(1, 2), group_lasso]
)
def test_a_pruned_layer_keeps_its_regularizer(regularizer, tmp_path):
    layer = pruned_layer(0.8, kernel_regularizer=regularizer)
    kernel = layer.kernel.to_dense()
    with tf.GradientTape() as tape:
        tape.watch(kernel)
        expected = regularizer(kernel)
    expected_gradient = tape.gradient(expected, kernel).numpy().T[kernel.numpy().T != 0]
    for each in layer, reloaded(layer, tmp_path):
        with tf.GradientTape() as tape:
            (penalty,) = each.losses
        np.testing.assert_allclose(penalty, expected, rtol=1e-5)
        gradient = tape.gradient(penalty, each.kernel_values)
        np.testing.assert_allclose(gradient, expected_gradient, atol=1e-5)


@pytest.mark.parametrize("constraint", [constraints.MaxNorm(0.5), SharesOfEachRow()])
def test_fit_matches_the_dense_layer(constraint, rng):
    dense = keras.layers.Dense(UNITS, kernel_constraint=constraint, kernel_regularizer=group_lasso)
    dense.build((None, WIDTH))
    sparse = layers.SparseDense.from_dense(dense, 1.0)
    x, y = (rng.normal(size=(8, n)).astype(np.float32) for n in (WIDTH, UNITS))
    for layer in dense, sparse:
        model = keras.Sequential([layer])
        model.compile(keras.optimizers.SGD(0.1), "mse", jit_compile=False)
        model.fit(x, y, epochs=2, shuffle=False, verbose=0)
    np.testing.assert_allclose(sparse.kernel.to_dense(), dense.kernel.numpy(), atol=1e-5)


def test_a_constraint_that_fills_pruned_weights_is_refused():
    def centre(w):
        return w - keras.ops.mean(w, axis=0)

    with pytest.raises(ValueError, match="makes pruned weights nonzero"):
        pruned_layer(kernel_constraint=centre)
    assert_a_step_applies(pruned_layer(1.0, kernel_constraint=centre), centre)


@pytest.mark.parametrize("constraint", NORMS)
def test_the_constructor_takes_norms_along_the_kernels_axes(constraint, tmp_path):
    layer = layers.SparseDense(UNITS, 0.3, kernel_constraint=constraint)
    for each in reloaded(layer, tmp_path), layer:
        assert_a_step_applies(each, constraint)


def test_a_kernel_that_was_never_dense_stays_sparse():
    """Dense, this one would take 4 TB."""
    shapes = []

    def penalty(values):
        shapes.append(values.shape)
        return keras.ops.sum(values)

    layer = layers.SparseDense(
        1000, 1e-8, kernel_constraint=constraints.UnitNorm(), kernel_regularizer=penalty
    )
    layer.build((None, 10**9))
    assert len(layer.losses) == 1 and shapes == [(10_000,)]
    keras.optimizers.SGD(0.0).apply([tf.ones_like(layer.kernel_values)], [layer.kernel_values])
    squares = np.split(layer.kernel_values.numpy() ** 2, layer.get_weights()[2][1:-1])
    np.testing.assert_allclose([unit.sum() for unit in squares if unit.size], 1, rtol=1e-3)
