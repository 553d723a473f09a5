// Select on the CPU. Threads take chunks of rows, and offer the entries of each row to a
// BestEntries.
#include "tf_csr_ops/cc/core/select/cpu/select.h"

#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/entries.h"
#include "tf_csr_ops/cc/core/select/cpu/best_entries.h"
#include "tf_csr_ops/cc/core/select/cpu/kept_rows.h"
#include "tf_csr_ops/cc/core/select/dense_product.h"

namespace tf_csr_ops::cpu {

CanonicalCsr Select(const Device& device, const CanonicalCsr& m, const Selection& selection) {
  const int32_t rows = m.shape.tall_rows();
  const std::vector<int32_t> starts =
      CutRows(m.row_pointers.get(), rows, m.nnz, device.TaskCount(m.nnz + rows));
  return VisitRealDType(m.dtype, [&](auto zero) {
    using T = decltype(zero);
    const CsrView<T> view(m);
    const auto select = [&](BestEntries<T>& best, int32_t begin, int32_t end, auto keep) {
      for (int32_t row = begin; row < end; ++row) {
        const EntryRange entries = view.Row(row);
        best.Start(row);
        best.OfferAll(view.cols + entries.begin, view.values + entries.begin, entries.size());
        keep(row, best.Finish());
      }
    };
    return KeptRows<T>(device, m.shape, m.dtype).Collect(starts, BestEntries<T>(selection), select);
  });
}

}  // namespace tf_csr_ops::cpu

namespace tf_csr_ops {

template decltype(SelectedDenseProduct<cpu::Device>) SelectedDenseProduct<cpu::Device>;

}  // namespace tf_csr_ops
