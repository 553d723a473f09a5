// Copies excerpts with a thread for each entry.
#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/device/new_entries.h"
#include "tf_csr_ops/cc/core/format/excerpts.h"

namespace tf_csr_ops::cuda {
namespace {

template <typename T>
Csr CopyExcerptsAs(const Device& device, const Csr& source, const Excerpts& excerpts,
                   const Shape& shape, int64_t nnz) {
  const NewEntries<T> entries(device, nnz, source.values != nullptr);
  const Csr result = entries.AsMatrix(shape, source.dtype, excerpts.row_pointers);
  const auto write = entries.writer();
  const CsrView<T> from(source);
  const int64_t *starts = excerpts.starts.get(), *row_pointers = excerpts.row_pointers.get();
  ForEachEntry(device, result, [=] __device__(int32_t row, int64_t entry) {
    write.Copy({entry, entry + 1}, from, starts[row] + entry - row_pointers[row]);
  });
  return result;
}

}  // namespace

Csr CopyExcerpts(const Device& device, const Csr& source, const Excerpts& excerpts,
                 const Shape& shape, int64_t nnz) {
  return VisitDType(source.dtype, [&](auto zero) {
    return CopyExcerptsAs<decltype(zero)>(device, source, excerpts, shape, nnz);
  });
}

}  // namespace tf_csr_ops::cuda
