"""GraphAttention, GraphSAGE and GraphConv, on whole graphs and on sampled blocks."""

import dense_attention
import keras
import numpy as np
import pytest
import semirings
import tensorflow as tf
from matrices import Runner, assert_close, random_sparse, stored, to_matrix

import tf_csr_ops as csr
from tf_csr_ops.layers import GraphAttention, GraphConv, GraphSAGE

LAYERS = {
    "attention": lambda **options: GraphAttention(3, 2, **options),
    "averaged_heads": lambda **options: GraphAttention(
        3, 2, concat=False, self_loops=False, negative_slope=0.5, **options
    ),
    "mean": lambda **options: GraphSAGE(3, **options),
    "wide_sum": lambda **options: GraphSAGE(9, "sum", **options),
    "max": lambda **options: GraphSAGE(3, reduce="max", **options),
    "row": lambda **options: GraphConv(3, normalization="row", self_loops=False, **options),
    "row_with_loops": lambda **options: GraphConv(3, normalization="row", **options),
    "wide_with_loops": lambda **options: GraphConv(9, normalization=None, **options),
}
each_layer = pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)


def block(rng, rows=6, columns=10, batch=()):
    adjacency = random_sparse(rng, (*batch, rows, columns), tf.float32)
    return rng.uniform(-1, 1, (*batch, columns, 5)).astype(np.float32), adjacency


def expected_output(layer, x, adjacency):
    weights = {weight.name: np.float64(weight.numpy()) for weight in layer.weights}
    rows, pattern = adjacency.shape[-2], stored(adjacency)
    if isinstance(layer, GraphConv):
        a = np.float64(adjacency.dense()) + layer.self_loops * np.eye(*pattern.shape[-2:])
        sums = a.sum(-1, keepdims=True) if layer.normalization else 1
        return a / np.where(sums == 0, np.inf, sums) @ x @ weights["kernel"] + weights["bias"]
    if isinstance(layer, GraphSAGE):
        reduced, _ = semirings.product(
            adjacency.dense(), x, pattern, np.ones(x.shape, bool), layer.reduce
        )
        return (
            reduced @ weights["kernel"]
            + x[..., :rows, :] @ weights["self_kernel"]
            + weights["bias"]
        )
    z = (x @ weights["kernel"]).reshape(*x.shape[:-1], layer.heads, layer.units)
    query, key = ((z * weights[name].T).sum(-1) for name in ("query", "key"))
    pattern |= layer.self_loops & np.eye(*pattern.shape[-2:], dtype=bool)
    heads = dense_attention.attention(
        query[..., :rows, :], key, z, pattern, negative_slope=layer.negative_slope
    ).numpy()
    return (heads.reshape(*heads.shape[:-2], -1) if layer.concat else heads.mean(-2)) + weights[
        "bias"
    ]


@each_layer
@pytest.mark.parametrize(
    "sizes", [(6, 6, ()), (6, 10, ()), (4, 7, (2,))], ids=["graph", "block", "batch"]
)
def test_against_dense_algebra(run, rng, make, sizes):
    x, adjacency = block(rng, *sizes)
    layer, m = make(bias_initializer="random_normal"), to_matrix(adjacency)
    layer.build([x.shape, adjacency.shape])
    expected = expected_output(layer, x, adjacency)
    assert layer.compute_output_shape([x.shape, adjacency.shape]) == expected.shape
    for inputs in (tf.constant(x), m), (csr.CSRMatrix.from_dense(x), m.to_dense()):
        assert_close(run(lambda *inputs: layer(list(inputs)), *inputs), expected, tf.float32)


@each_layer
@pytest.mark.parametrize(
    "initializer",
    [
        "glorot_uniform",
        keras.initializers.HeNormal(seed=1),
        lambda shape, dtype: tf.random.normal(shape, dtype=dtype),
    ],
    ids=["name", "seeded", "function"],
)
def test_the_weights_start_apart_and_all_get_gradients(rng, make, initializer):
    # The query has a gradient only through rows with scores of both signs, so take many rows.
    x, adjacency = block(rng, 40, 50)
    layer = make(kernel_initializer=initializer)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(layer([x, adjacency.tall]) ** 2)
    assert all(np.abs(each).max() > 0 for each in tape.gradient(loss, layer.trainable_weights))
    assert len({weight.numpy().tobytes() for weight in layer.weights}) == len(layer.weights)


def test_a_constraint_acts_on_each_head(rng):
    x, adjacency = block(rng)
    layer = GraphAttention(3, heads=2, kernel_constraint=keras.constraints.UnitNorm())
    layer([x, adjacency.tall])
    keras.optimizers.SGD().apply([tf.ones_like(layer.query)], [layer.query])
    assert_close(tf.norm(layer.query, axis=0), np.ones(layer.heads), tf.float32)


@each_layer
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16", "float64"])
def test_dtype_policies(rng, make, policy):
    x, adjacency = block(rng)
    layer = make(dtype=policy)
    output = layer([x, adjacency.tall])
    assert output.dtype == layer.compute_dtype and layer.kernel.dtype == layer.variable_dtype
    assert_close(
        output,
        expected_output(layer, x, adjacency),
        output.dtype if "mixed" in policy else tf.float32,
    )


def test_a_hub_does_not_overflow_16_bits():
    inputs = [tf.fill([70_000, 1], 8.0), csr.CSRMatrix.from_dense(tf.ones([1, 70_000]))]
    options = {"kernel_initializer": "ones", "dtype": "mixed_float16"}
    assert GraphSAGE(1, **options)(inputs) == 16 and GraphAttention(1, **options)(inputs) == 8
    options["kernel_initializer"] = keras.initializers.Constant(2**-10)
    assert_close(GraphSAGE(2, "sum", **options)(inputs), [[70_001 / 128] * 2], tf.float16)


def functional_model(make, **options):
    inputs = keras.Input(batch_shape=(None, 5)), keras.Input(batch_shape=(None, None), sparse=True)
    return keras.Model(inputs, make(activation="tanh", **options)(inputs))


@each_layer
def test_fit_on_blocks_of_changing_size_then_save_and_reload(rng, make, tmp_path):
    model = functional_model(make)
    width = model.output_shape[-1]
    blocks = [block(rng, rows, 2 * rows) for rows in (3, 5, 8)]
    batches = [
        ((x, to_matrix(a).to_sparse_tensor()), np.full((a.shape[0], width), 0.5, np.float32))
        for x, a in blocks
    ]
    signature = (
        (tf.TensorSpec([None, 5]), tf.SparseTensorSpec([None, None])),
        tf.TensorSpec([None, width]),
    )
    dataset = tf.data.Dataset.from_generator(lambda: batches, output_signature=signature)
    model.compile(keras.optimizers.Adam(0.05), "mse")
    losses = model.fit(dataset.repeat(), steps_per_epoch=9, epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2

    model.save(tmp_path / "model.keras")
    loaded, inputs = keras.saving.load_model(tmp_path / "model.keras"), batches[1][0]
    inputs = tf.constant(inputs[0]), inputs[1]
    assert loaded.layers[-1].get_config() == model.layers[-1].get_config()
    assert_close(loaded(inputs), model(inputs), tf.float32)
    model.export(tmp_path / "served", verbose=False)
    served = tf.saved_model.load(tmp_path / "served")
    assert_close(
        served.serve((inputs[0], tf.sparse.to_dense(inputs[1]))), model(inputs), tf.float32
    )


@pytest.mark.parametrize("name", ["averaged_heads", "mean", "max", "row_with_loops"])
def test_a_fixed_graph_trains_under_xla(rng, name):
    x, adjacency = block(rng)
    dataset = tf.data.Dataset.from_tensors(((x, to_matrix(adjacency)), np.ones((6, 3), np.float32)))
    losses = []
    for jit in False, True:
        keras.utils.set_random_seed(1)
        model = functional_model(LAYERS[name], supports_jit=jit)
        model.compile("sgd", "mse", jit_compile=jit)
        losses.append(model.fit(dataset, epochs=3, verbose=0).history["loss"])
        assert model.jit_compile == jit
    assert_close(*losses, tf.float32)


@pytest.mark.parametrize("name", ["averaged_heads", "max"])
def test_second_gradients_of_a_block_under_xla(rng, name):
    x, adjacency = block(rng)
    layer, m = LAYERS[name](), to_matrix(adjacency)

    def second_gradient(x):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch(x)
                loss = tf.reduce_sum(layer([x, m]) ** 2)
            steepness = tf.reduce_sum(inner.gradient(loss, x) ** 2)
        return outer.gradient(steepness, x)

    expected = second_gradient(tf.constant(x))
    assert_close(tf.function(second_gradient, jit_compile=True)(x), expected, tf.float32)


@pytest.mark.parametrize("jit", [False, True])
def test_dropout_only_while_training_and_anew_each_time(rng, jit):
    x, adjacency = block(rng)
    inputs = [tf.constant(x), to_matrix(adjacency)]
    options = {"self_loops": False, "dropout": 0.5, "seed": 3, "kernel_initializer": "ones"}
    layer, twin = (GraphAttention(3, 4, **options) for _ in range(2))
    assert_close(layer(inputs), expected_output(layer, x, adjacency), tf.float32)
    train = tf.function(lambda: layer(inputs, training=True), jit_compile=jit)
    first = train()
    assert not np.allclose(first, train())
    assert_close(twin(inputs, training=True), first, tf.float32)


@each_layer
def test_a_keras_mask_zeros_the_padding(rng, make):
    x, adjacency = block(rng, 4, 7, (2,))
    x[1, 2] = 0
    inputs = keras.Input((7, 5)), keras.Input((4, 7), sparse=True)
    layer = make(bias_initializer="ones")
    model = keras.Model(inputs, layer([keras.layers.Masking()(inputs[0]), inputs[1]]))
    expected = expected_output(layer, x, adjacency)
    expected[1, 2] = 0
    assert_close(model((tf.constant(x), to_matrix(adjacency))), expected, tf.float32)


@each_layer
def test_shapes_that_do_not_fit(make):
    layer = make()
    signature = [tf.TensorSpec([None, 5]), csr.CSRMatrix.Spec([None, None])]
    traced, compiled = (
        tf.function(lambda x, adjacency: layer([x, adjacency]), signature, jit_compile=jit)
        for jit in (False, True)
    )
    for nodes, shape in (3, (3, 4)), (1, (3, 1)), (4, (2, 3)):
        with pytest.raises(ValueError, match="a column for each row of the features"):
            layer([tf.ones([nodes, 5]), csr.eye(*shape)])
        with pytest.raises(tf.errors.InvalidArgumentError, match="a column for each row"):
            traced(tf.ones([nodes, 5]), csr.eye(*shape))
        if make is LAYERS["row"] and shape == (3, 1):
            continue  # XLA drops the assertion, and this layer never reads a receiver's features.
        with pytest.raises(tf.errors.InvalidArgumentError):
            compiled(tf.ones([nodes, 5]), csr.eye(*shape))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "normalization=.+symmetric.+ needs a square adjacency"),
        ({"hops": 2, "normalization": "row"}, "hops=2 needs a square adjacency"),
    ],
)
def test_options_that_have_no_meaning_on_a_block(options, message):
    layer, x, m = GraphConv(2, **options), tf.ones([4, 5]), csr.eye(1, 4)
    symbolic = keras.Input(batch_shape=(4, 5)), keras.Input(batch_shape=(1, 4), sparse=True)
    for inputs in (x, m), symbolic:
        with pytest.raises(ValueError, match=rf"\(1, 4\), but {message}") as error:
            layer(inputs)
        assert "`fit`" not in str(error.value)
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        Runner("relaxed")(lambda *inputs: layer(inputs), x, m)
    with pytest.raises(tf.errors.InvalidArgumentError):
        Runner("compiled_relaxed")(lambda *inputs: layer(inputs), x, m)


@each_layer
def test_an_adjacency_of_unknown_rank_is_named(make):
    layer, x = make(), tf.ones([3, 5])
    layer([x, csr.eye(3)])
    traced = tf.function(lambda adjacency: layer([x, adjacency]), [tf.TensorSpec(None)])
    with pytest.raises(ValueError, match=r"for its adjacency, Graph\w+ needs .* rank is known"):
        traced(tf.eye(3))


def test_bad_options():
    for make, message in [
        (lambda: GraphSAGE(3, "median"), "reduce must be one of"),
        (lambda: GraphAttention(3, 0), "heads must be a positive integer"),
        (lambda: GraphAttention(3, dropout=1), "below 1"),
        (lambda: GraphAttention(3, supports_jit=True), "needs self_loops=False"),
    ]:
        with pytest.raises(ValueError, match=message):
            make()
    with pytest.raises(TypeError, match="concat must be True or False"):
        GraphAttention(3, concat="mean")
