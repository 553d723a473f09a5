"""SparseDense on a given pattern, and on one that changes while it trains."""

import io
import zipfile

import h5py
import keras
import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from keras import optimizers

import tf_csr_ops as csr
from tf_csr_ops.layers import SparseDense

WIDTH, UNITS, NNZ = 7, 4, 12


def random_mask(rng):
    return (rng.permutation(WIDTH * UNITS) < NNZ).reshape(WIDTH, UNITS)


def mask_of(layer):
    kernel = layer.kernel
    return kernel.with_values(tf.ones_like(kernel.values)).to_dense().numpy() != 0


def spread(vector, mask):
    """A vector in the order of `kernel_values`, as a dense kernel."""
    dense = np.zeros(mask.T.shape)
    dense[mask.T] = vector
    return dense.T


def model_on(*masks):
    """Its layers have equal names and sizes, so only identity tells their variables apart."""
    given = keras.Input((WIDTH,))
    layers = [SparseDense(UNITS, pattern=mask, use_bias=False, name="same") for mask in masks]
    for layer in layers:
        layer.build(given.shape)
    outputs = [keras.Sequential([given, layer])(given) for layer in layers]
    return keras.Model(given, sum(outputs[1:], outputs[0])), layers


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.ndarray.tolist,
        tf.constant,
        lambda mask: -0.5 * mask,
        sp.csc_array,
        tf.sparse.from_dense,
        lambda mask: 0.0 * csr.CSRMatrix.from_dense(mask),  # Stored zeros are entries.
    ],
)
@pytest.mark.usefixtures("each_path")
def test_a_given_pattern(run, rng, form):
    mask, x = random_mask(rng), rng.normal(size=(3, WIDTH)).astype(np.float32)
    layer = SparseDense(UNITS, pattern=form(mask))
    layer.build(x.shape)
    np.testing.assert_array_equal(mask_of(layer), mask)
    expected = x @ spread(layer.kernel_values.numpy(), mask)
    np.testing.assert_allclose(run(layer, tf.constant(x)), expected, atol=1e-5)


def test_a_pattern_too_large_to_be_dense():
    width = 2**31 - 1
    pattern = sp.coo_array(([1.0, 1.0], ([0, width - 1], [3, 3])), (width, 4))
    layer = SparseDense.from_config(SparseDense(4, pattern=pattern).get_config())
    layer.build((None, width))
    assert [each.tolist() for each in layer.get_weights()[2:]] == [[0, 0, 0, 0, 2], [0, width - 1]]


def test_the_pattern_survives_configs_and_files(rng, tmp_path):
    first, second = random_mask(rng), random_mask(rng)
    model = keras.Sequential([keras.Input((WIDTH,)), SparseDense(UNITS, pattern=first)])
    for mask in first, second:
        model.layers[0].set_pattern(mask, None)
        model.save(tmp_path / "model.keras")
        loaded = keras.saving.load_model(tmp_path / "model.keras")
        np.testing.assert_array_equal(loaded(tf.eye(WIDTH)), model(tf.eye(WIDTH)))
        from_json = keras.models.model_from_json(model.to_json())
        for other in loaded, keras.models.clone_model(model), from_json:
            np.testing.assert_array_equal(mask_of(other.layers[0]), mask)


def test_new_files_have_32_bit_indices(tmp_path):
    model = keras.Sequential([keras.Input((WIDTH,)), SparseDense(UNITS, 0.5)])
    model.save(tmp_path / "model.keras")
    model.save_weights(tmp_path / "model.weights.h5")
    inside = io.BytesIO(zipfile.ZipFile(tmp_path / "model.keras").read("model.weights.h5"))
    for source in inside, tmp_path / "model.weights.h5":
        with h5py.File(source) as file:
            stored = file["layers/sparse_dense/vars"].values()
            assert [each.dtype for each in stored] == ["float32", "float32", "int32", "int32"]
            for each, weight in zip(stored, model.get_weights(), strict=True):
                np.testing.assert_array_equal(each, weight)


class StartsAtThree(optimizers.SGD):
    def build(self, variables):
        super().build(variables)
        self.seen = self.add_optimizer_variables(variables, "seen", keras.initializers.Constant(3))

    def update_step(self, gradient, variable, learning_rate):
        super().update_step(gradient, variable, learning_rate)
        self.assign_add(self.seen[self._get_variable_index(variable)], gradient)


OPTIMIZERS = {
    **{
        name: getattr(optimizers, name)
        for name in (
            *("Adadelta", "Adafactor", "Adagrad", "Adamax", "AdamW", "Ftrl", "Lamb", "Lion"),
            *("Muon", "Nadam", "ScheduleFreeAdamW"),
        )
        if hasattr(optimizers, name)
    },
    "amsgrad": lambda: optimizers.Adam(amsgrad=True, use_ema=True),
    "accumulating": lambda: optimizers.SGD(momentum=0.9, gradient_accumulation_steps=2),
    "centered": lambda: optimizers.RMSprop(momentum=0.5, centered=True),
    "loss_scale": lambda: optimizers.LossScaleOptimizer(optimizers.Adagrad(use_ema=True)),
    "own": lambda: StartsAtThree(momentum=0.5),
}
if hasattr(optimizers, "MultiOptimizer"):
    OPTIMIZERS["multi"] = lambda: optimizers.MultiOptimizer(
        optimizers.OptimizerMap(optimizers.Adagrad())
    )


@pytest.mark.parametrize("make", OPTIMIZERS.values(), ids=OPTIMIZERS)
def test_state_is_kept_for_weights_that_stay_and_fresh_for_new_ones(rng, make):
    old, new = random_mask(rng), random_mask(rng)
    model, (_, layer) = model_on(old, old)
    optimizer, fresh = make(), make()
    # This one's variables show which of them belong to the layer, and how they start.
    fresh.build([keras.Variable(np.zeros(size, np.float32)) for size in (1, NNZ)])
    optimizer.build(model.trainable_weights)
    for _ in range(3):
        optimizer.apply([tf.random.normal([NNZ]) for _ in range(2)], model.trainable_weights)
    variables = [*model.trainable_weights, *optimizer.variables]
    starts = [np.zeros(1), np.zeros(NNZ), *(each.numpy() for each in fresh.variables)]
    before = [each.numpy() for each in variables]
    layer.set_pattern(new, optimizer)
    np.testing.assert_array_equal(mask_of(layer), new)
    assert sum(start.shape == (NNZ,) for start in starts) > 1
    for variable, value, start in zip(variables, before, starts, strict=True):
        if start.shape == (NNZ,):
            value = np.where(old, spread(value, old), start[0]).T[new.T]
        np.testing.assert_array_equal(variable.numpy(), value)


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.usefixtures("each_path")
def test_a_callback_changes_the_pattern_of_a_traced_step(rng, jit):
    masks = [random_mask(rng) for _ in range(4)]
    x, y = rng.normal(size=(9, WIDTH)), rng.normal(size=(9, UNITS))
    model, (layer,) = model_on(masks[0])
    kernel, velocity = spread(layer.kernel_values.numpy(), masks[0]), 0
    for mask in masks:
        velocity = mask * (0.9 * velocity - 0.1 * 2 * x.T @ (x @ (mask * kernel) - y) / y.size)
        kernel = mask * kernel + velocity

    model.compile(optimizers.SGD(0.1, momentum=0.9), "mse", jit_compile=jit)
    change = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda epoch, _: layer.set_pattern(masks[epoch], model.optimizer)
    )
    model.fit(x, y, epochs=len(masks), callbacks=[change], verbose=0)
    np.testing.assert_allclose(layer.kernel.to_dense(), kernel, atol=1e-5)


UNDER_A_STRATEGY = """
    import os
    os.environ.pop("TF_FORCE_GPU_ALLOW_GROWTH")
    import keras, numpy as np, pytest, tensorflow as tf, tf_csr_ops as csr
    kind, path = sys.argv[1:]
    tf.config.experimental.enable_tensor_float_32_execution(False)
    if path == "sparse":  # So small a layer chooses the dense path.
        csr.layers.SparseDense._forced_dense_path = False
    part = tf.config.LogicalDeviceConfiguration(256 if kind == "GPU" else None)
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices(kind)[0], [part] * 2)
    strategy = tf.distribute.MirroredStrategy(
        tf.config.list_logical_devices(kind), tf.distribute.ReductionToOneDevice()
    )
    rng = np.random.default_rng(0)
    masks = [(rng.permutation(28) < 12).reshape(7, 4) for _ in range(4)]
    x, y = rng.normal(size=(8, 7)), rng.normal(size=(8, 4))

    def train():
        layer = csr.layers.SparseDense(4, pattern=masks[0], kernel_initializer="ones")
        model = keras.Sequential([keras.Input((7,)), layer])
        model.compile(keras.optimizers.Adam(0.1), "mse")
        change = keras.callbacks.LambdaCallback(
            on_epoch_begin=lambda epoch, _: layer.set_pattern(masks[epoch], model.optimizer)
        )
        model.fit(x, y, epochs=4, callbacks=[change], verbose=0)
        return model

    single = train()
    with strategy.scope():
        mirrored = train()
    pairs = ([*model.weights, *model.optimizer.variables] for model in (single, mirrored))
    for expected, variable in zip(*pairs, strict=True):
        for copy in strategy.experimental_local_results(variable.value):
            np.testing.assert_allclose(copy, expected.numpy(), atol=1e-4)

    mirrored.layers[0].set_pattern(masks[0], mirrored.optimizer)  # Outside the scope too.
    single.layers[0].set_pattern(masks[0], single.optimizer)
    np.testing.assert_allclose(mirrored.predict(x, verbose=0), single(x), atol=1e-3)
    with pytest.raises(RuntimeError, match="between steps"):
        strategy.run(lambda: mirrored.layers[0].set_pattern(masks[1], None))
"""


@pytest.mark.parametrize("path", ["sparse", "chosen"])
def test_under_mirrored_strategy(run_python, device, path):
    hidden = {"CUDA_VISIBLE_DEVICES": ""} if device == "CPU" else {}
    run_python(UNDER_A_STRATEGY, device, path, **hidden)


class StateByName(optimizers.SGD):
    def build(self, variables):
        super().build(variables)
        self.state = {each.path: self.add_variable_from_reference(each) for each in variables}


def test_a_refused_change_changes_nothing(rng):
    old, new = random_mask(rng), random_mask(rng)
    model, (layer,) = model_on(old)
    optimizer, foreign, unreadable = optimizers.Adam(), optimizers.Adam(), StateByName()
    optimizer.apply([tf.random.normal([NNZ])], model.trainable_weights)
    foreign.build(model_on(old)[0].trainable_weights)
    unreadable.build(model.trainable_weights)
    variables = [*model.weights, *optimizer.variables]
    before = [each.numpy() for each in variables]
    for arguments, error, message in [
        ((np.ones_like(new), optimizer), ValueError, "12 entries, not .* 28 entries"),
        ((np.pad(new, [(0, 1), (0, 0)]), optimizer), ValueError, r"\(7, 4\) .* not shape \(8, 4\)"),
        ((new.T, optimizer), ValueError, r"shape \[width, 4\], not \(4, 7\)"),
        ((new, foreign), ValueError, "was built for other weights"),
        ((new, unreadable), ValueError, "StateByName must keep each kind of state in a list"),
        ((new, "adam"), TypeError, "must be a Keras optimizer or None, not 'adam'"),
    ]:
        with pytest.raises(error, match=message):
            layer.set_pattern(*arguments)
    with pytest.raises(RuntimeError, match=r"inside a tf\.function"):
        tf.function(lambda: layer.set_pattern(new, optimizer))()
    for variable, value in zip(variables, before, strict=True):
        np.testing.assert_array_equal(variable.numpy(), value)


MISTAKES = {
    "a pattern or a density, not both": lambda: SparseDense(2, 0.5, pattern=np.eye(2)),
    r"shape \[width, 3\], not \(2, 2\)": lambda: SparseDense(3, pattern=csr.eye(2)),
    r"shape \[width, 2\], not \(2,\)": lambda: SparseDense(2, pattern=[1, 0]),
    "at least one entry": lambda: SparseDense(2, pattern=np.zeros((2, 2))),
    "must have width 2, not shape": lambda: SparseDense(2, pattern=np.eye(2))(tf.ones([1, 3])),
    "is not built yet": lambda: SparseDense(2).set_pattern(np.eye(2), None),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes(message):
    with pytest.raises(ValueError, match=message):
        MISTAKES[message]()
