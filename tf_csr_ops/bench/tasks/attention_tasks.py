"""Attention with a case's left operand as the mask, forward and backward."""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_csr_ops import CSRMatrix, additive_attention, attention
from tf_csr_ops.bench.tasks.checks import find_value_mistake, rows_to_check
from tf_csr_ops.bench.tasks.task import TensorFlowTask
from tf_csr_ops.bench.workloads.case import Case, block_diagonal

HEADS = 4
# An operand repeats this many random rows, so that the host never has to hold a whole one.
_DISTINCT_ROWS = 4099


class Ours(TensorFlowTask):
    """The score is a dot product of this `depth`, or additive if that is None."""

    def __init__(self, case: Case, device: str, width: int, depth: int | None = None) -> None:
        super().__init__(case, device)
        self._mask = CSRMatrix.from_scipy(block_diagonal(case.a))
        self._depth = depth
        rows, cols = self._mask.shape
        scored = () if depth is None else (depth,)
        rng = np.random.default_rng(0)
        self._distinct = [
            rng.random((_DISTINCT_ROWS, HEADS, *cell), np.float32)
            for cell in (scored, scored, (width,), (width,))
        ]
        *self._operands, self._incoming = (
            tf.gather(distinct, np.arange(count) % _DISTINCT_ROWS)
            for distinct, count in zip(self._distinct, (rows, cols, cols, rows), strict=True)
        )

    def start(self) -> Any:
        attend = additive_attention if self._depth is None else attention
        query, key, value = self._operands
        with tf.GradientTape() as tape:
            tape.watch(self._operands)
            output = attend(query, key, value, self._mask)
        return output, tape.gradient(output, self._operands, self._incoming)

    def find_mistake(self, result: Any, case: Case, product: Any) -> str | None:
        """Checks the output in some rows, and in the longest. The tests check the gradients."""
        mask = block_diagonal(case.a)
        rows = np.append(rows_to_check(mask), np.diff(mask.indptr).argmax())
        expected = [self._expected_row(row, mask[[row]].indices) for row in rows]
        return find_value_mistake(self.to_numpy(tf.gather(result[0], rows)), np.array(expected))

    def _expected_row(self, row: int, cols: np.ndarray) -> np.ndarray:
        queries, keys, values, _ = self._distinct
        query = queries[row % _DISTINCT_ROWS].astype(np.float64)
        # Queries and keys are positive, so the leaky ReLU changes nothing.
        scores = query + keys if self._depth is None else (query * keys).sum(2) / self._depth**0.5
        counts = np.bincount(cols % _DISTINCT_ROWS, minlength=_DISTINCT_ROWS)
        weights = counts[:, None] * np.exp(scores)
        sums = np.einsum("jh,jhw->hw", weights, values)
        return np.asarray(sums / weights.sum(0)[:, None] if len(cols) else sums)
