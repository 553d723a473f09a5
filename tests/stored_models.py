"""Models and matrices as each release stored them. Run this file to add the current version's."""

import pickle
from pathlib import Path

import keras
import models
import numpy as np
import tensorflow as tf

import tf_csr_ops as csr

ROOT = Path(__file__).parent / "layers" / "stored"
NODES = 7
BATCH = np.array([[[0, 1.5, 0], [-2, 0, 3]], [[0, 0, 0], [0, 4, 0]]])
PATTERN = np.arange(12).reshape(4, 3) % 5 < 3


def attention_model():
    """A model of the layers, and the kinds of SparseDense, that came with version 0.2.0."""
    features = keras.Input((models.WIDTH,), name="features")
    adjacency = keras.Input((None,), sparse=True, name="adjacency")
    dense = keras.layers.Dense(2, kernel_constraint=keras.constraints.UnitNorm())
    dense.build((None, 3))

    edges = csr.layers.SparseDropout(0.5, seed=1)(adjacency)
    x = csr.layers.GraphAttention(3, heads=2, dropout=0.25, activation="tanh")([features, edges])
    x = csr.layers.GraphSAGE(4, reduce="max")([x, edges])
    x = csr.layers.SparseDense(3, pattern=PATTERN, supports_jit=True)(x)
    return keras.Model((features, adjacency), csr.layers.SparseDense.from_dense(dense, 0.7)(x))


def attention_inputs():
    (features, adjacency, _), _ = models.graph(NODES)
    return features.to_dense(), adjacency


def store_model(folder):
    model = models.functional()
    np.savetxt(folder / "scores.txt", model(models.graph(NODES)[0]))
    model.save(folder / "model.keras")
    model.save_weights(folder / "model.weights.h5")
    models.export_for_serving(model, folder / "saved_model")


def store_matrices(folder):
    batch = csr.CSRMatrix.from_dense(BATCH)
    (folder / "matrix.pickle").write_bytes(pickle.dumps(batch))
    tf.data.Dataset.from_tensor_slices(batch).save(str(folder / "dataset"))


def store_attention_model(folder):
    model = attention_model()
    folder.mkdir()
    np.savetxt(folder / "scores.txt", model(attention_inputs()))
    model.save(folder / "model.keras")
    model.save_weights(folder / "model.weights.h5")
    tf.train.Checkpoint(model).write(str(folder / "checkpoint"))
    csr.export(model, folder / "saved_model")


def store_files_and_rows(folder):
    matrix = csr.CSRMatrix.from_dense(BATCH[0])
    for name in "matrix.mtx", "matrix.npz":
        csr.save(folder / name, matrix)
    tf.data.Dataset.from_tensor_slices(matrix).save(str(folder / "rows"))


def store_plan(folder):
    """Stores the plan of BATCH times its transpose, alone and inside a compiled function."""
    batch = csr.CSRMatrix.from_dense(BATCH)
    plan = csr.MatMulPlan(batch, batch, transpose_b=True)
    (folder / "plan.pickle").write_bytes(pickle.dumps(plan))

    module, values = tf.Module(), tf.TensorSpec.from_tensor(batch.values)
    module.get_plan = tf.function(lambda: plan, input_signature=[])
    module.multiply = tf.function(lambda v: plan(v, v), input_signature=[values], jit_compile=True)
    tf.saved_model.save(module, str(folder / "plan"))


if __name__ == "__main__":
    folder = ROOT / csr.__version__
    folder.mkdir()
    keras.utils.set_random_seed(0)
    store_model(folder)
    store_matrices(folder)
    store_attention_model(folder / "attention")
    store_files_and_rows(folder)
    store_plan(folder)
