"""Each example on generated input, where it must learn something."""

import os
from pathlib import Path

import cora_gat
import cora_gcn
import edge_lengths
import multigrid_prolongator
import nearest_documents
import proteins_pooling
import pytest
import tensorflow as tf
import unseen_items
import wn18rr_relations


@pytest.fixture(autouse=True)
def on_device(device, soft_placement):
    with tf.device(device):
        yield


@pytest.mark.parametrize("variant", [[], ["--two-hops"]], ids=["plain", "two_hops"])
def test_cora_gcn(variant):
    assert cora_gcn.main(["--seeds", "1", "--steps", "60", *variant]) > 0.6  # Chance is 0.25.


def test_cora_gcn_on_cora():
    folder = Path(os.environ.get("TF_CSR_OPS_TEST_MATRICES", "no folder"))
    if not (folder / "cora_meta.npz").exists():
        pytest.skip("TF_CSR_OPS_TEST_MATRICES names no folder with Cora")
    assert cora_gcn.main(["--data", str(folder)]) >= 0.8


def test_cora_gat():
    assert cora_gat.main(["--seeds", "1", "--steps", "80"]) > 0.6  # Chance is 0.25.


def test_unseen_items():
    recalls = unseen_items.main(["--rank", "10"])
    assert min(recalls["similar items"], recalls["embeddings"]) > 4 * recalls["popularity"]


def test_edge_lengths():
    before, after = edge_lengths.main(["--junctions", "49", "--origins", "32", "--steps", "100"])
    assert after < before / 4


def test_proteins_pooling():
    accuracy, baseline = proteins_pooling.main(["--epochs", "8"])
    assert accuracy > 0.85 > baseline


def test_wn18rr_relations():
    assert wn18rr_relations.main(["--steps", "40"]) > 0.7


def test_multigrid_prolongator(tmp_path):
    plot = tmp_path / "plot.png"
    factors = multigrid_prolongator.main(["--side", "16", "--steps", "25", "--plot", str(plot)])
    assert factors[-1] < 0.9 * factors[0] and plot.read_bytes().startswith(b"\x89PNG")


def test_nearest_documents():
    assert nearest_documents.main(["--documents", "1000"]) > 0.3  # Chance is 0.1.
