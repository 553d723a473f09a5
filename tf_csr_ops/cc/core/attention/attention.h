// Softmax over the entries of a sparse matrix, alone and fused into attention.
//
// In attention, row i attends to the columns j that a mask stores. For each head:
//
//   score[i, j]  = a function of query[i], key[j] and the entry's bias
//   share[i, j]  = exp(score[i, j]) / the sum of that over row i
//   output[i]    = the sum over j of dropout(share[i, j]) * value[j]
//
// A row that is empty, or whose scores are all -inf, gives zeros. Scores and shares are never
// stored: the gradients form them again. Values are real, and 16-bit ones are computed in float32.
// On both devices, every sum has a fixed order and nothing waits for a GPU's stream.
//
// To read the implementation, start with passes.h, then pieces.h, and then either device's kernel.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/dense.h"
#include "tf_csr_ops/cc/core/device/device.h"

namespace tf_csr_ops {

// Writes, for each entry, its share among those that fall on the same element of a dense array with
// these `dims`, which must pass CheckReduction. Entries that are all -inf get zeros.
template <typename Device>
void Softmax(const Device& device, const CanonicalCsr& m, const Dims& dims, void* values);

enum class ScoreName {
  kDot,       // parameter * (query . key) + bias
  kAdditive,  // leaky_relu(query + key + bias), whose negative slope is the parameter
};

struct DropoutOptions {
  double rate;          // From 0 up to, but not including, 1.
  const int64_t* seed;  // Two numbers in the device's memory.
};

// The dense arrays have the mask's dtype and common batch axes, to which those of the mask
// broadcast. Each repeat of the mask has its own dropout, and all share the bias.
struct AttentionOperands {
  Shape shape;  // The mask's rows and columns, with the batch axes of the dense arrays.
  int32_t heads;
  int32_t depth;  // It is 1 for an additive score.
  int32_t width;
  const void* query;   // [..., rows, heads, depth]
  const void* key;     // [..., columns, heads, depth]
  const void* value;   // [..., columns, heads, width]
  const void* bias;    // [nnz, bias_heads], or null
  int32_t bias_heads;  // Either `heads`, or 1 if they share a bias.
  ScoreName score;
  double parameter;
  DropoutOptions dropout;
};

// Writes `output`, which is [..., rows, heads, width].
template <typename Device>
void Attention(const Device& device, const Csr& mask, const AttentionOperands& operands,
               void* output);

// The first three have the shapes of their operands. `by_bias` may be null. It is [repeats, nnz,
// heads], and has yet to be summed over the repeats, and over heads that share a bias.
struct AttentionGradientResults {
  void *by_query, *by_key, *by_value, *by_bias;
};

// The caller forms the mask's transpose, so that all layers on one graph can share it. If it has
// the right shape and number of entries but is not the transpose, the gradients are meaningless,
// and all accesses stay within bounds.
struct TransposedMask {
  Csr pattern;
  // Each entry's position in the mask. They are float64 because they were transposed as its values.
  const double* positions;
};

// `grad` is the gradient by the output. Scratch memory holds four numbers for each row and head.
template <typename Device>
void AttentionGradients(const Device& device, const Csr& mask, const TransposedMask& transposed,
                        const AttentionOperands& operands, const void* grad,
                        const AttentionGradientResults& results);

// Writes what dropout multiplies each of `count` shares by: 0 or 1 / (1 - rate). They are those of
// Attention, in the order [repeats, nnz, heads].
template <typename Device>
void DropoutFactors(const Device& device, DType dtype, DropoutOptions dropout, int64_t count,
                    void* factors);

}  // namespace tf_csr_ops
