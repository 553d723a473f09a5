"""Each example on generated input, where it must learn something."""

import os
from pathlib import Path

import compare_with_stock
import cora_gat
import cora_gcn
import edge_lengths
import multigrid_prolongator
import nearest_documents
import numpy as np
import proteins_joined
import proteins_pooling
import pubmed_sage
import pytest
import stock_twins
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


@pytest.mark.parametrize("variant", [[], ["--xla"]], ids=["plain", "xla"])
def test_proteins_joined(variant):
    accuracy, baseline = proteins_joined.main(["--epochs", "5", *variant])
    assert accuracy > 0.85 > baseline


def test_pubmed_sage():
    assert pubmed_sage.main(["--epochs", "5"]) > 0.8  # A paper's own features give about 0.63.


def test_the_stock_twins_have_the_same_loss():
    losses = compare_with_stock.main(["--epochs", "1"])
    assert [len(each) for each in losses.values()] == [8, 5]
    for each in losses.values():
        np.testing.assert_allclose(each, each[0], rtol=1e-3)


def test_the_stock_sampler_draws_distinct_neighbours():
    graph = pubmed_sage.load(None)
    ids = np.arange(len(graph.labels))
    batches = stock_twins.sampled_batches(graph._replace(features=tf.constant(ids)))
    (nodes, far, _), _ = next(iter(batches))
    nodes, senders, receivers, counts = (x.numpy() for x in (nodes, *far))
    adjacency = graph.adjacency.to_scipy()[nodes[: len(counts)]]
    drawn = np.minimum(np.diff(adjacency.indptr), pubmed_sage.FANOUT)
    assert np.all(adjacency[receivers, nodes[senders]] == 1) and drawn.sum() < adjacency.nnz
    assert len(set(zip(senders, receivers, strict=True))) == len(senders)
    np.testing.assert_array_equal(np.bincount(receivers, minlength=len(counts)), drawn)
    np.testing.assert_array_equal(counts, np.maximum(drawn, 1))


def test_wn18rr_relations():
    assert wn18rr_relations.main(["--steps", "40"]) > 0.7


def test_multigrid_prolongator(tmp_path):
    plot = tmp_path / "plot.png"
    factors = multigrid_prolongator.main(["--side", "16", "--steps", "25", "--plot", str(plot)])
    assert factors[-1] < 0.9 * factors[0] and plot.read_bytes().startswith(b"\x89PNG")


def test_nearest_documents():
    assert nearest_documents.main(["--documents", "1000"]) > 0.3  # Chance is 0.1.
