// Attention and AttentionGradients, written once for both devices: they set up the passes.
//
// Each device provides MinTileShift(device), for pieces.h, and RunPass(device, pass), its kernel.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/attention/attention.h"
#include "tf_csr_ops/cc/core/attention/passes.h"
#include "tf_csr_ops/cc/core/attention/scores.h"

namespace tf_csr_ops {

template <typename Device>
Walk WalkOf(const Device& device, const Csr& pattern, const double* positions,
            const AttentionOperands& operands) {
  return Walk(pattern, positions, operands.shape.batch_dims(), MinTileShift(device));
}

template <typename Device>
void Attention(const Device& device, const Csr& mask, const AttentionOperands& operands,
               void* output) {
  if (operands.shape.tall_rows() == 0 || operands.heads == 0 || operands.width == 0) return;
  const Walk rows = WalkOf(device, mask, /*positions=*/nullptr, operands);
  VisitScore(mask.dtype, operands, [&](auto zero, auto score) {
    using T = decltype(zero);
    RunPass(device, Forward<T, decltype(score)>{{rows, operands, score, /*grad=*/nullptr},
                                                {static_cast<T*>(output), operands.width}});
  });
}

template <typename Device>
void AttentionGradients(const Device& device, const Csr& mask, const TransposedMask& transposed,
                        const AttentionOperands& operands, const void* grad,
                        const AttentionGradientResults& results) {
  if (operands.shape.members() == 0 || operands.heads == 0) return;
  const Walk rows = WalkOf(device, mask, /*positions=*/nullptr, operands);
  const Walk columns = WalkOf(device, transposed.pattern, transposed.positions, operands);
  VisitScore(mask.dtype, operands, [&](auto zero, auto score) {
    using T = decltype(zero);
    using Score = decltype(score);
    const auto statistics = Allocate<RowStatistics<Sum<T>>>(
        device.allocator(), int64_t{operands.shape.tall_rows()} * operands.heads);
    const Cells<T> by_query{static_cast<T*>(results.by_query), operands.depth};
    const Cells<T> by_key{static_cast<T*>(results.by_key), operands.depth};
    const Cells<T> by_value{static_cast<T*>(results.by_value), operands.width};
    RunPass(device, ByRow<T, Score>{{rows, operands, score, grad}, by_query, statistics.get()});
    RunPass(device, ByColumn<T, Score>{{columns, operands, score, grad},
                                       by_value,
                                       by_key,
                                       static_cast<T*>(results.by_bias),
                                       statistics.get()});
  });
}

}  // namespace tf_csr_ops
