"""A training step in PyTorch, on the layers of PyG (PyTorch Geometric)."""

from typing import Any

import numpy as np

from tf_csr_ops.bench.tasks import memory
from tf_csr_ops.bench.tasks.task import StepTask
from tf_csr_ops.bench.workloads.alignment import aligned
from tf_csr_ops.bench.workloads.training import (
    BETAS,
    EPSILON,
    HEADS,
    LEARNING_RATE,
    NEGATIVE_SLOPE,
    Model,
    Training,
    Weights,
)


def _tensor(array: np.ndarray) -> Any:
    import torch

    return torch.from_numpy(aligned(array))


def _layer(model: Model, weights: Weights) -> Any:
    """PyG's layer with these weights. The graph has its self-loops and edge weights already."""
    import torch
    from torch_geometric import nn

    inputs, outputs = weights["kernel"].shape
    if model is Model.GCN:
        layer = nn.GCNConv(inputs, outputs, normalize=False, bias=False)
        state = {"lin.weight": weights["kernel"].T}
    elif model is Model.GAT:
        layer = nn.GATConv(
            inputs,
            outputs // HEADS,
            HEADS,
            negative_slope=NEGATIVE_SLOPE,
            add_self_loops=False,
            bias=False,
        )
        state = {
            "lin.weight": weights["kernel"].T,
            "att_dst": weights["query"][None],
            "att_src": weights["key"][None],
        }
    else:
        layer = nn.SAGEConv(inputs, outputs, aggr="max", bias=False)
        state = {"lin_l.weight": weights["kernel"].T, "lin_r.weight": weights["self_kernel"].T}
    layer.load_state_dict({name: torch.from_numpy(value) for name, value in state.items()})
    return layer


def _takes_csr(model: Model, device: str, compiled: bool) -> bool:
    """Whether PyG gets a CSR tensor, for PyTorch's sparse product, instead of a list of edges."""
    if device == "cpu":
        # The product is several times faster than even compiled messages. GATConv never uses it.
        return model is not Model.GAT
    # On a GPU the product takes no maximum. `torch.compile` does not trace it, and only from a list
    # of edges makes kernels of its own, which win on small graphs.
    return model is Model.GCN and not compiled


def _graph_arguments(case: Training, as_csr: bool) -> list[Any]:
    """What a layer takes after the features."""
    import torch

    a = case.adjacency
    if as_csr:
        # The product multiplies by the values also before a maximum.
        values = a.data if case.model is Model.GCN else np.ones_like(a.data)
        arrays = a.indptr.astype(np.int64), a.indices.astype(np.int64), values
        return [torch.sparse_csr_tensor(*map(_tensor, arrays), a.shape)]
    rows, cols = case.edges()
    edge_index = _tensor(np.stack([cols, rows]))  # The sources come first.
    return [edge_index, _tensor(a.data)] if case.model is Model.GCN else [edge_index]


class Step(StepTask):
    def __init__(self, case: Training, device: str, compiled: bool) -> None:
        import torch

        self._device = device
        target = "cuda" if device == "gpu" else "cpu"
        torch.backends.cuda.matmul.allow_tf32 = True  # TensorFlow allows it by default.
        layers = torch.nn.ModuleList(_layer(case.model, each) for each in case.first_weights())
        layers.to(target)
        self._optimizer = torch.optim.Adam(
            layers.parameters(), LEARNING_RATE, BETAS, EPSILON, fused=True
        )
        data = map(_tensor, (case.features(), case.labels()))
        graph = _graph_arguments(case, _takes_csr(case.model, device, compiled))
        self._arguments = [tensor.to(target) for tensor in (*data, *graph)]

        def loss(h: Any, labels: Any, *graph: Any) -> Any:
            for index, layer in enumerate(layers):
                h = layer(h.relu() if index else h, *graph)
            return torch.nn.functional.cross_entropy(h, labels)

        self._loss = loss
        if compiled:
            # After earlier cases, PyTorch would compile for general shapes, or stop compiling.
            torch.compiler.reset()
            self._loss = torch.compile(loss, dynamic=False)

    def run(self) -> float:
        self._optimizer.zero_grad()
        loss = self._loss(*self._arguments)
        loss.backward()
        self._optimizer.step()
        return float(loss.item())  # The copy waits for the whole step, which is on one stream.

    def peak_bytes(self) -> int | None:
        return memory.torch_gpu_peak(self.run) if self._device == "gpu" else super().peak_bytes()
