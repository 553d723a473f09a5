// The dtype is looked at once for each chunk, so that the writer need not be a template.
#include "tf_csr_ops/cc/core/spgemm/cpu/result_writer.h"

#include <algorithm>
#include <type_traits>

namespace tf_csr_ops::cpu {

ResultWriter::ResultWriter(const Device& device, DType dtype, ResultEntries entries,
                           int64_t capacity)
    : dtype_(dtype),
      entries_(entries),
      capacity_(capacity),
      col_pages_(entries.cols, capacity * sizeof(int32_t), device.threads()),
      value_pages_(entries.values, capacity * SizeOf(dtype), device.threads()) {}

void ResultWriter::Write(int64_t offset, const int32_t* cols, const void* sums,
                         int64_t count) const {
  if (offset + count > capacity_) return;
  col_pages_.Approach(entries_.cols + offset + count);
  std::copy_n(cols, count, entries_.cols + offset);
  VisitDType(dtype_, [&](auto zero) {
    using T = decltype(zero);
    const auto* from = static_cast<const Sum<T>*>(sums);
    T* to = static_cast<T*>(entries_.values) + offset;
    value_pages_.Approach(to + count);
    if constexpr (std::is_same_v<T, Sum<T>>) {
      std::copy_n(from, count, to);
    } else {
      std::transform(from, from + count, to, [](Sum<T> sum) { return T(sum); });
    }
  });
}

}  // namespace tf_csr_ops::cpu
