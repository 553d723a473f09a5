// SpmmWinners and TakeAdjoint on the CPU.
#include "tf_csr_ops/cc/core/winners/winners.h"

#include <algorithm>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/entries.h"
#include "tf_csr_ops/cc/core/device/cpu/simd.h"
#include "tf_csr_ops/cc/core/winners/cpu/row_winners.h"
#include "tf_csr_ops/cc/core/winners/instantiate.h"
#include "tf_csr_ops/cc/core/winners/is_winner.h"
#include "tf_csr_ops/cc/core/winners/spmm_terms.h"

namespace tf_csr_ops {

TF_CSR_INSTANTIATE_WINNERS(cpu::Device);

namespace cpu {
namespace {

template <typename Semiring, int kBytes, typename T>
void WriteRowWinners(const SpmmTerms<T> terms, int64_t nnz, int32_t tall_row, int32_t repeat,
                     Winners winners) {
  const auto starts = terms.StartsOf(tall_row, repeat);
  const int32_t width = terms.width;
  int32_t* __restrict in_a = winners.in_a + starts.in_product;
  FindRowWinners<Semiring, kBytes>(terms, nnz, terms.a.Row(tall_row), starts, in_a);
  if (!winners.in_b) return;
  int32_t* __restrict in_b = winners.in_b + starts.in_product;
  for (int32_t j = 0; j < width; ++j) {
    in_b[j] = in_a[j] == kNoWinner ? kNoWinner : starts.in_b + terms.a.cols[in_a[j]] * width + j;
  }
}

template <typename Semiring, typename T>
void FindAllWinners(const Device& device, const Csr& a, const SpmmTerms<T>& terms,
                    Winners winners) {
  // The elements that count as a unit of work. With more, a product would wait longer for a second
  // thread; with fewer, it would wake threads that it cannot keep busy.
  constexpr int kElementsPerUnit = 8;
  const int64_t rows = a.shape.tall_rows(), repeats = terms.pairing.repeats();
  const int64_t tasks =
      device.TaskCount((a.nnz + rows) * repeats * (1 + terms.width / kElementsPerUnit));
  const std::vector<int32_t> starts = CutRows(a.row_pointers.get(), rows, a.nnz, tasks);
  device.RunTasks(tasks, [&](int64_t task, int) {
    VisitRegisterFor<T>(device.vector_bytes(), terms.width, [&](auto bytes) {
      Vectorized(bytes, [&] {
        for (int32_t repeat = 0; repeat < repeats; ++repeat) {
          for (int32_t row = starts[task]; row < starts[task + 1]; ++row) {
            WriteRowWinners<Semiring, decltype(bytes)::value>(terms, a.nnz, row, repeat, winners);
          }
        }
      });
    });
  });
}

}  // namespace

void SpmmWinners(const Device& device, const CanonicalCsr& a, const DenseInput& b,
                 const DenseInput& product, SemiringName semiring_name, Winners winners) {
  VisitOrderedSemiring(a.dtype, semiring_name, [&](auto zero, auto semiring) {
    FindAllWinners<decltype(semiring)>(device, a, SpmmTerms<decltype(zero)>(a, b, product),
                                       winners);
  });
}

// One thread does all additions, which fixes their order. There is only one for each element of a
// product, where the product itself took one for each term.
void TakeAdjoint(const Device& device, DType dtype, const void* untyped_values, Positions positions,
                 bool, void* untyped_sums) {
  if (positions.size == 0) return;
  VisitFloatOrDouble(dtype, [&](auto zero) {
    using T = decltype(zero);
    const T* values = static_cast<const T*>(untyped_values);
    T* sums = static_cast<T*>(untyped_sums);
    device.Zero(sums, positions.size * sizeof(T));
    for (int64_t i = 0; i < positions.count; ++i) {
      sums[positions.Target(i)] += positions.Term(values, i);
    }
  });
}

}  // namespace cpu
}  // namespace tf_csr_ops
