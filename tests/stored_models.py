"""Models and matrices as each release stored them. Run this file to add the current version's."""

import pickle
from pathlib import Path

import models
import numpy as np
import tensorflow as tf

import tf_csr_ops as csr

ROOT = Path(__file__).parent / "layers" / "stored"
NODES = 7
BATCH = np.array([[[0, 1.5, 0], [-2, 0, 3]], [[0, 0, 0], [0, 4, 0]]])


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


if __name__ == "__main__":
    folder = ROOT / csr.__version__
    folder.mkdir()
    store_model(folder)
    store_matrices(folder)
