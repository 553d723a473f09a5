// The dtype is looked at once for each chunk, so that the writer need not be a template.
#include "tf_csr_ops/cc/core/spgemm/cpu/result_writer.h"

#include <algorithm>
#include <type_traits>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace tf_csr_ops::cpu {
namespace {

// A result of this many entries would not stay in the cache anyway, so it is written past it. That
// saves reading each line first, and leaves the cache to B. It saved up to a tenth of the time on
// sixteen Xeon cores, and made no difference on two of Zen 5. With a lower limit, the op that reads
// a small result would have to fetch it from memory.
constexpr int64_t kEntriesToBypassCache = 1 << 22;

void CopyBytes(const void* source, size_t bytes, void* target,
               [[maybe_unused]] bool bypasses_cache) {
  const auto* from = static_cast<const char*>(source);
  auto* to = static_cast<char*>(target);
  size_t done = 0;
#ifdef __x86_64__
  if (bypasses_cache) {
    constexpr size_t kLineBytes = 64;
    done = std::min(bytes, -reinterpret_cast<uintptr_t>(to) % kLineBytes);
    std::copy_n(from, done, to);
    for (const size_t end = bytes - (bytes - done) % kLineBytes; done < end;
         done += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
    }
    _mm_sfence();
  }
#endif
  std::copy(from + done, from + bytes, to + done);
}

}  // namespace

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
  const bool bypasses_cache = capacity_ >= kEntriesToBypassCache;
  col_pages_.Approach(entries_.cols + offset + count);
  CopyBytes(cols, count * sizeof(int32_t), entries_.cols + offset, bypasses_cache);
  VisitDType(dtype_, [&](auto zero) {
    using T = decltype(zero);
    const auto* from = static_cast<const Sum<T>*>(sums);
    T* to = static_cast<T*>(entries_.values) + offset;
    value_pages_.Approach(to + count);
    if constexpr (std::is_same_v<T, Sum<T>>) {
      CopyBytes(from, count * sizeof(T), to, bypasses_cache);
    } else {
      std::transform(from, from + count, to, [](Sum<T> sum) { return T(sum); });
    }
  });
}

}  // namespace tf_csr_ops::cpu
