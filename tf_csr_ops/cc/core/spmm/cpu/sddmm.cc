// SDDMM on the CPU: for each entry of the mask, the dot product of the two rows that it links.
#include <algorithm>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/simd.h"
#include "tf_csr_ops/cc/core/device/wide_sums.h"
#include "tf_csr_ops/cc/core/spmm/cpu/checked_links.h"
#include "tf_csr_ops/cc/core/spmm/spmm.h"

namespace tf_csr_ops::cpu {
namespace {

template <int kBytes, typename T>
Sum<T> Dot(const T* x, const T* y, int64_t count) {
  using Register = SimdRegister<Sum<T>, kBytes>;
  constexpr int kSize = Register::kSize;
  Register even, odd;  // With two sums, one addition need not wait for the one before it.
  int64_t i = 0;
  for (; i + 2 * kSize <= count; i += 2 * kSize) {
    even.MultiplyAdd(Register::Load(x + i), Register::Load(y + i));
    odd.MultiplyAdd(Register::Load(x + i + kSize), Register::Load(y + i + kSize));
  }
  if (i + kSize <= count) {
    even.MultiplyAdd(Register::Load(x + i), Register::Load(y + i));
    i += kSize;
  }
  Sum<T> sum = (even += odd).Total();
  for (; i < count; ++i) sum += Sum<T>(x[i]) * Sum<T>(y[i]);
  return sum;
}

// Adds the dot products of the tall rows [begin, end) to `sums`, over all repeats. One task does
// all repeats of an entry, so that its sum has one owner and a fixed order.
template <int kBytes, typename T>
void AddDots(const CheckedLinks links, int32_t begin, int32_t end, const T* r, const T* c,
             Sum<T>* sums) {
  // How much of a row to prefetch. Less would leave more of its start to wait for. More would crowd
  // out other loads, for a part that the hardware fetches by itself once the row is being read.
  constexpr int kPrefetchBytes = 512;
  const int64_t width = links.width;
  const int prefetch_bytes = std::min<int64_t>(width * sizeof(T), kPrefetchBytes);
  for (int32_t repeat = 0; repeat < links.repeats(); ++repeat) {
    links.ForEachMember(
        begin, end, repeat, [&](int32_t first, int32_t last, Links::Offsets offsets) {
          const T* member_c = c + offsets.c * width;
          for (int32_t row = first; row < last; ++row) {
            const T* r_row = r + (offsets.r + row) * width;
            for (auto [entry, stop] = links.Row(row); entry < stop; ++entry) {
              links.PrefetchAhead(member_c, entry, 0, prefetch_bytes);
              sums[entry] += Dot<kBytes>(r_row, member_c + links.Column(entry) * width, width);
            }
          }
        });
  }
}

template <typename T>
void AddAllDots(const Device& device, const CheckedLinks& links, const T* r, const T* c,
                Sum<T>* sums) {
  const std::vector<int32_t> starts =
      links.CutRows(device.TaskCount(links.Work(sizeof(T)) * links.repeats()));
  device.RunTasks(starts.size() - 1, [&](int64_t part, int) {
    VisitRegisterFor<Sum<T>>(device.vector_bytes(), links.width, [&](auto bytes) {
      Vectorized(bytes, [&] { AddDots<bytes>(links, starts[part], starts[part + 1], r, c, sums); });
    });
  });
}

}  // namespace

void Sddmm(const Device& device, const UncheckedCsr& mask, const DenseInput& r, const DenseInput& c,
           void* values) {
  const CheckedLinks links(Links(mask, r.shape, c.shape), mask);
  VisitDType(mask.dtype, [&](auto zero) {
    using T = decltype(zero);
    SumInto(device, static_cast<T*>(values), links.nnz, [&](Sum<T>* sums) {
      AddAllDots(device, links, static_cast<const T*>(r.elements),
                 static_cast<const T*>(c.elements), sums);
    });
  });
}

}  // namespace tf_csr_ops::cpu
