// R = S C, where each row of R is one row of S: its sums stay in registers and are written once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/simd.h"
#include "tf_csr_ops/cc/core/spmm/cpu/checked_links.h"
#include "tf_csr_ops/cc/core/spmm/cpu/spmv.h"

namespace tf_csr_ops::cpu {

// Covers the width with *panels* of kCount registers. The last register, or the last panel,
// overlaps the one before it, so that no width has a remainder.
template <typename Semiring, typename T, int kBytes, int kCount>
void GatherPanels(const GatherRun<T> run) {
  using Register = Lanes<Sum<T>, kBytes>;
  constexpr int kPanel = kCount * Register::kSize;
  const CheckedLinks links = run.links;
  const int64_t width = links.width, last_panel = std::max<int64_t>(width - kPanel, 0);
  const int64_t last_register = std::min<int64_t>(width, kPanel) - Register::kSize;
  const auto place = [&](int i) { return i + 1 < kCount ? i * Register::kSize : last_register; };
  T* r = run.r;
  for (int32_t row = run.begin; row < run.end; ++row, r += width) {
    const EntryRange entries = links.Row(row);
    for (int64_t panel = 0;; panel = std::min(panel + kPanel, last_panel)) {
      Register sums[kCount];
#pragma GCC unroll 8
      for (int i = 0; i < kCount; ++i) SetToIdentity<Semiring>(sums[i]);
      for (int64_t entry = entries.begin; entry < entries.end; ++entry) {
        links.PrefetchAhead(run.c, entry, panel, kPanel * sizeof(T));
        const Sum<T> scale(run.values[entry]);
        const T* linked = run.c + links.Column(entry) * width + panel;
#pragma GCC unroll 8
        for (int i = 0; i < kCount; ++i) {
          ReduceScaled<Semiring>(sums[i], scale, Register::Load(linked + place(i)));
        }
      }
#pragma GCC unroll 8
      for (int i = 0; i < kCount; ++i) sums[i].Store(r + panel + place(i));
      if (panel == last_panel) break;
    }
  }
}

template <typename T>
using GatherKernel = void (*)(GatherRun<T>);

// The kernel whose panels have `count` registers, from 1 to kMaxCount.
template <typename Semiring, typename T, int kBytes, int kMaxCount>
GatherKernel<T> PanelKernel(int count) {
  if constexpr (kMaxCount > 1) {
    if (count < kMaxCount) return PanelKernel<Semiring, T, kBytes, kMaxCount - 1>(count);
  }
  return [](GatherRun<T> run) {
    Vectorized(Int<kBytes>{}, [&] { GatherPanels<Semiring, T, kBytes, kMaxCount>(run); });
  };
}

template <typename Semiring, typename T>
GatherKernel<T> ChooseGatherKernel(const Device& device, int32_t width) {
  constexpr int kMaxRegisters = 8;
  const int64_t row_bytes = width * sizeof(Sum<T>);
  if (width == 1) return GatherElements<Semiring, T>;
  if (row_bytes < 16) return PanelKernel<Semiring, T, sizeof(Sum<T>), 3>(width);
  GatherKernel<T> kernel;
  VisitVectorBytes(std::min<int64_t>(device.vector_bytes(), row_bytes), [&](auto bytes) {
    const int64_t registers = CeilDiv<int64_t>(row_bytes, bytes);
    const int64_t panels = CeilDiv<int64_t>(registers, kMaxRegisters);
    kernel = PanelKernel<Semiring, T, bytes, kMaxRegisters>(CeilDiv(registers, panels));
  });
  return kernel;
}

template <typename Semiring, typename T>
void GatherRows(const Device& device, const CheckedLinks& links, const T* values, const T* c,
                T* r) {
  const GatherKernel<T> kernel = ChooseGatherKernel<Semiring, T>(device, links.width);
  const int64_t repeats = links.repeats(), width = links.width;
  const int64_t tasks = device.TaskCount(links.Work(sizeof(T)) * repeats);
  const int64_t batches = std::min(tasks, repeats), parts = CeilDiv(tasks, batches);
  const std::vector<int32_t> starts = links.CutRows(parts);
  device.RunTasks(batches * parts, [&](int64_t task, int) {
    const int64_t batch = task / parts, part = task % parts;
    for (int32_t repeat = PartStart(repeats, batch, batches);
         repeat < PartStart(repeats, batch + 1, batches); ++repeat) {
      links.ForEachRun(starts[part], starts[part + 1], repeat,
                       [&](int32_t begin, int32_t end, Links::Offsets offsets) {
                         kernel({links, values, begin, end, c + offsets.c * width,
                                 r + (offsets.r + begin) * width});
                       });
    }
  });
}

}  // namespace tf_csr_ops::cpu
