"""Models as each release stored them. Run this file to add those of the current version."""

from pathlib import Path

import models
import numpy as np

import tf_csr_ops as csr

ROOT = Path(__file__).parent / "layers" / "stored"
NODES = 7

if __name__ == "__main__":
    folder, model = ROOT / csr.__version__, models.functional()
    folder.mkdir()
    np.savetxt(folder / "scores.txt", model(models.graph(NODES)[0]))
    model.save(folder / "model.keras")
    model.save_weights(folder / "model.weights.h5")
    models.export_for_serving(model, folder / "saved_model")
