// The fuzzer's trials of what graph layers need besides a sum: a mask on a product with a dense
// operand, the gradient of a maximum, and attention.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <type_traits>
#include <vector>

#include "tests/core/expect.h"
#include "tests/core/fuzz_entries.h"
#include "tests/core/fuzz_input.h"
#include "tf_csr_ops/cc/core/attention/attention.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/masked/masked.h"
#include "tf_csr_ops/cc/core/spmm/spmm.h"
#include "tf_csr_ops/cc/core/winners/winners.h"

namespace tf_csr_ops::fuzz {

// These operations take validated matrices, so a damaged one ends the trial.
template <typename T>
class GraphLayerTrial {
 public:
  GraphLayerTrial(Choices& choices, DType dtype, const cpu::Device& device, const Shape& shape)
      : choices_(choices), device_(device), dtype_(dtype), m_(choices, dtype, shape) {}

  void Run() {
    if (!m_.IsSound()) return;
    const CanonicalCsr m = Canonical(device_, m_.input());
    if constexpr (std::is_floating_point_v<T>) {
      if (choices_.OneIn(3)) return MaximumGradient(m);
      if (choices_.OneIn(2)) return Attend(m);
    }
    MaskOnMixedOperands(m);
  }

 private:
  std::vector<T> Dense(int64_t size) {
    std::vector<T> elements(size);
    for (T& element : elements) element = SmallInteger<T>(choices_);
    return elements;
  }

  // The product is m x, and the mask may lack its batch axes.
  void MaskOnMixedOperands(const CanonicalCsr& m) {
    const int64_t width = choices_.OneOf({1, 5, 40});
    const Dims batch_dims = choices_.OneIn(2) ? m.shape.batch_dims() : Dims();
    const Matrix<T> given_mask(choices_, dtype_, Shape(batch_dims, m.shape.rows(), width));
    if (!given_mask.IsSound()) return;
    const CanonicalCsr mask = Canonical(device_, given_mask.input());
    const std::vector<T> x = Dense(m.shape.cols() * width);
    std::vector<T> values(mask.nnz);
    MixedMaskedProduct(device_, m, {Shape({m.shape.cols(), width}), x.data()},
                       /*sparse_is_left=*/true, mask, {}, values.data());
    Entries product;
    for (const auto& [at, value] : EntriesOf(m_)) {
      for (int32_t j = 0; j < width; ++j) {
        product[{at[0] % mask.shape.members(), at[1], j}] += value * RealPart(x[at[2] * width + j]);
      }
    }
    ForEachEntry(mask.shape, mask.row_pointers.get(), mask.cols.get(),
                 [&](Position at, int64_t e) { EXPECT(IsRounded(values[e], product[at])); });
  }

  void MaximumGradient(const CanonicalCsr& m) {
    const int64_t width = choices_.OneOf({1, 3, 16, 70});
    const Shape shape(m.shape.batch_dims(), m.shape.rows(), width);
    const std::vector<T> x = Dense(m.shape.cols() * width), grad = Dense(shape.tall_rows() * width);
    const DenseInput dense{Shape({m.shape.cols(), width}), x.data()};
    std::vector<T> product(grad.size()), by_x(x.size()), expected(x.size());
    Spmm(device_, m.AsUnchecked("m"), dense, {false, false, SemiringName::kMaxTimes},
         {shape, product.data()});
    SpmmGradientAtWinners(device_, m, dense, {shape, product.data()}, grad.data(),
                          SemiringName::kMaxTimes, /*deterministic=*/false, by_x.data());
    const CsrView<T> view(m);
    for (size_t i = 0; i < grad.size(); ++i) {
      const auto [begin, end] = view.Row(i / width);
      const auto element_of = [&](int64_t e) { return view.cols[e] * width + i % width; };
      const auto term = [&](int64_t e) { return view.values[e] * x[element_of(e)]; };
      int64_t winner = begin;
      for (int64_t e = begin; e < end; ++e) winner = term(e) > term(winner) ? e : winner;
      if (begin < end) expected[element_of(winner)] += grad[i] * view.values[winner];
    }
    EXPECT(by_x == expected);
  }

  // The output and the gradient by the value are compared. The sanitizers watch the other two.
  void Attend(const CanonicalCsr& mask) {
    const bool is_dot = choices_.OneIn(2);
    const int32_t heads = choices_.OneOf({1, 3, 8}), width = choices_.OneOf({1, 5, 32});
    const int32_t depth = is_dot ? choices_.OneOf({1, 7, 16}) : 1;
    const int64_t rows = mask.shape.rows(), cols = mask.shape.cols();
    const int64_t row_cells = mask.shape.members() * rows * heads;
    const int64_t column_cells = mask.shape.members() * cols * heads;
    const std::vector<T> query = Dense(row_cells * depth), key = Dense(column_cells * depth);
    const std::vector<T> value = Dense(column_cells * width), grad = Dense(row_cells * width);
    constexpr double kParameter = 0.25;
    const AttentionOperands operands{mask.shape,
                                     heads,
                                     depth,
                                     width,
                                     query.data(),
                                     key.data(),
                                     value.data(),
                                     /*bias=*/nullptr,
                                     /*bias_heads=*/1,
                                     is_dot ? ScoreName::kDot : ScoreName::kAdditive,
                                     kParameter,
                                     {}};
    std::vector<T> output(grad.size()), by_query(query.size()), by_key(key.size());
    std::vector<T> by_value(value.size());
    Attention(device_, mask, operands, output.data());
    const std::vector<double> positions(mask.nnz);  // Only a bias and dropout read them.
    const TransposedMask transposed{Transpose(device_, mask, false), positions.data()};
    AttentionGradients(device_, mask, transposed, operands, grad.data(),
                       {by_query.data(), by_key.data(), by_value.data(), /*by_bias=*/nullptr});

    std::vector<double> right_output(output.size()), right_by_value(value.size());
    for (int64_t own = 0; own < row_cells; ++own) {
      const auto [begin, end] = CsrView<T>(mask).Row(own / heads);
      const auto other_of = [&](int64_t e) {
        return (own / heads / rows * cols + mask.cols[e]) * heads + own % heads;
      };
      const auto weight = [&](int64_t e) {
        const T *q = &query[own * depth], *k = &key[other_of(e) * depth];
        const double match = is_dot ? std::inner_product(q, q + depth, k, 0.0) : *q + *k;
        return std::exp(is_dot || match < 0 ? kParameter * match : match);
      };
      double total = 0;
      for (int64_t e = begin; e < end; ++e) total += weight(e);
      for (int64_t e = begin; e < end; ++e) {
        const double share = weight(e) / total;
        for (int32_t j = 0; j < width; ++j) {
          right_output[own * width + j] += share * value[other_of(e) * width + j];
          right_by_value[other_of(e) * width + j] += share * grad[own * width + j];
        }
      }
    }
    const auto is_close = [](T actual, double right) { return std::abs(actual - right) < 1e-3; };
    EXPECT(std::equal(output.begin(), output.end(), right_output.begin(), is_close));
    EXPECT(std::equal(by_value.begin(), by_value.end(), right_by_value.begin(), is_close));
  }

  Choices& choices_;
  const cpu::Device& device_;
  DType dtype_;
  Matrix<T> m_;
};

}  // namespace tf_csr_ops::fuzz
