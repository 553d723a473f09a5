// The gathering SpMM on the CPU: R = S C, where each row of R comes from one row of S.
//
// The dense matrices are cut into *panels* of adjacent columns, so narrow that a row's sums in one
// panel stay in vector registers while its entries go by, and are then written once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cpu/simd.h"
#include "tf_csr_ops/cc/core/spmm/cpu/checked_links.h"
#include "tf_csr_ops/cc/core/spmm/cpu/gather_range.h"
#include "tf_csr_ops/cc/core/spmm/cpu/restore_nans.h"
#include "tf_csr_ops/cc/core/spmm/cpu/segmented_spmv.h"
#include "tf_csr_ops/cc/core/spmm/cpu/spmv.h"

namespace tf_csr_ops::cpu {

// The kernel for panels of kCount registers of kBytes. Where the width is no multiple of those, the
// last register or the last panel moves back to overlap the one before it. The columns that they
// share are formed twice, to the same values, and no scalar loop is needed for a remainder.
template <typename Semiring, typename T, int kBytes, int kCount>
void GatherPanels(const GatherRange<T> range) {
  using Register = SimdRegister<Sum<T>, kBytes>;
  constexpr int kPanel = kCount * Register::kSize;
  const CheckedLinks links = range.links;
  const int64_t width = links.width, last_panel = std::max<int64_t>(width - kPanel, 0);
  const int64_t last_register = std::min<int64_t>(width, kPanel) - Register::kSize;
  // Every register must lie within the row.
  TF_CSR_ASSERT(width >= Register::kSize && width > kPanel - Register::kSize);
  const auto offset_of = [&](int i) {
    return i + 1 < kCount ? i * Register::kSize : last_register;
  };
  // With fewer checksums, their additions would wait for each other. More would not fit into the 16
  // registers of SSE and AVX2.
  constexpr int kChecksums = std::min(kCount, 4);
  Register checksums[kChecksums];
  T* r = range.r;
  for (int32_t row = range.begin; row < range.end; ++row, r += width) {
    const EntryRange entries = links.Row(row);
    const bool is_zero = kZeroesEmptyRows<Semiring> && entries.size() == 0;
    for (int64_t panel = 0;; panel = std::min(panel + kPanel, last_panel)) {
      Register sums[kCount];  // They start as zeros.
      if (!is_zero) {
#pragma GCC unroll 8
        for (int i = 0; i < kCount; ++i) SetToIdentity<Semiring>(sums[i]);
      }
      for (int64_t entry = entries.begin; entry < entries.end; ++entry) {
        links.PrefetchAhead(range.c, entry, panel, kPanel * sizeof(T));
        const Sum<T> scale(range.values[entry]);
        const T* linked = range.c + links.Column(entry) * width + panel;
#pragma GCC unroll 8
        for (int i = 0; i < kCount; ++i) {
          ReduceScaled<Semiring>(sums[i], scale, Register::Load(linked + offset_of(i)),
                                 checksums[i % kChecksums]);
        }
      }
#pragma GCC unroll 8
      for (int i = 0; i < kCount; ++i) sums[i].Store(r + panel + offset_of(i));
      if (panel == last_panel) break;
    }
  }
  for (int i = 1; i < kChecksums; ++i) checksums[0] += checksums[i];
  RestoreNans<Semiring>(range, checksums[0].Total());
}

template <typename T>
using GatherKernel = void (*)(GatherRange<T>);

// The kernel whose panels have `count` registers, from 1 to kMaxCount.
template <typename Semiring, typename T, int kBytes, int kMaxCount>
GatherKernel<T> PanelKernel(int count) {
  TF_CSR_ASSERT(count >= 1 && count <= kMaxCount);
  if constexpr (kMaxCount > 1) {
    if (count < kMaxCount) return PanelKernel<Semiring, T, kBytes, kMaxCount - 1>(count);
  }
  return [](GatherRange<T> range) {
    Vectorized(Int<kBytes>{}, [&] { GatherPanels<Semiring, T, kBytes, kMaxCount>(range); });
  };
}

template <typename Semiring, typename T>
GatherKernel<T> ChooseSpmvKernel(const Device& device) {
  if constexpr (kIsPlusTimes<Semiring> && !kIsComplex<T>) {
    GatherKernel<T> kernel;
    VisitVectorBytes(device.vector_bytes(),
                     [&](auto bytes) { kernel = SegmentedSpmv<T, bytes>::Run; });
    return kernel;
  } else {
    return GatherElements<Semiring, T>;
  }
}

// Takes the widest registers that a row fills, and the fewest panels of equal size that cover it.
template <typename Semiring, typename T>
GatherKernel<T> ChooseGatherKernel(const Device& device, int32_t width) {
  // The most registers in a panel. With fewer, a wide row would need more passes over its entries.
  // More would leave too few of the 16 registers of SSE and AVX2 for the operands, and each count
  // is one more kernel to compile.
  constexpr int kMaxRegisters = 8;
  const int64_t row_bytes = width * sizeof(Sum<T>);
  if (width == 1) return ChooseSpmvKernel<Semiring, T>(device);
  // A row too short for any vector has at most three elements, and each gets a scalar register.
  if (row_bytes < 16) return PanelKernel<Semiring, T, sizeof(Sum<T>), 3>(width);
  GatherKernel<T> kernel;
  VisitVectorBytes(std::min<int64_t>(device.vector_bytes(), row_bytes), [&](auto bytes) {
    const int64_t registers = CeilDiv<int64_t>(row_bytes, bytes);
    const int64_t panels = CeilDiv<int64_t>(registers, kMaxRegisters);
    kernel = PanelKernel<Semiring, T, bytes, kMaxRegisters>(CeilDiv(registers, panels));
  });
  return kernel;
}

// Writes all of R. Tasks divide the repeats among them, and also the rows if repeats are too few.
template <typename Semiring, typename T>
void GatherRows(const Device& device, const CheckedLinks& links, const T* values, const T* c,
                T* r) {
  const GatherKernel<T> kernel = ChooseGatherKernel<Semiring, T>(device, links.width);
  const int64_t repeats = links.repeats(), width = links.width;
  const int64_t tasks = device.TaskCount(links.Work(sizeof(T)) * repeats);
  const int64_t repeat_parts = std::min(tasks, repeats);
  const int64_t row_parts = CeilDiv(tasks, repeat_parts);
  const std::vector<int32_t> starts = links.CutRows(row_parts);
  device.RunTasks(repeat_parts * row_parts, [&](int64_t task, int) {
    const int64_t repeat_part = task / row_parts, row_part = task % row_parts;
    for (int32_t repeat = PartStart(repeats, repeat_part, repeat_parts);
         repeat < PartStart(repeats, repeat_part + 1, repeat_parts); ++repeat) {
      links.ForEachMember(starts[row_part], starts[row_part + 1], repeat,
                          [&](int32_t begin, int32_t end, Links::Offsets offsets) {
                            kernel({links, values, begin, end, c + offsets.c * width,
                                    r + (offsets.r + begin) * width});
                          });
    }
  });
}

}  // namespace tf_csr_ops::cpu
