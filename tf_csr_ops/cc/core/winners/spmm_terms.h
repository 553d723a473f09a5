// The terms of an SpMM, as both devices look through them for the winners.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/winners/winners.h"

namespace tf_csr_ops {

// The arguments of SpmmWinners as plain pointers, to be passed to kernels by value.
template <typename T>
struct SpmmTerms {
  SpmmTerms(const Csr& a, const DenseInput& b, const DenseInput& product)
      : a(a),
        b(static_cast<const T*>(b.elements)),
        product(static_cast<const T*>(product.elements)),
        pairing(a.shape, b.shape, product.shape),
        rows(a.shape.rows()),
        inner(a.shape.cols()),
        width(b.shape.cols()) {}

  // The first elements of a row of the product, and of the member of B that it comes from.
  struct Starts {
    int64_t in_product, in_b;
  };

  TF_CSR_HOST_DEVICE Starts StartsOf(int32_t tall_row, int32_t repeat) const {
    const Broadcast::Members members = pairing(tall_row / rows, repeat);
    return {(members.b * rows + tall_row % rows) * width, members.a * inner * width};
  }

  CsrView<T> a;
  const T *b, *product;
  Pairing pairing;  // From a member of A and a repeat, to the members of B and of the product.
  int32_t rows, inner;
  int64_t width;
};

}  // namespace tf_csr_ops
