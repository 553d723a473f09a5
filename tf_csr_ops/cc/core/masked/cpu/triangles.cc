// SumTriangles on the CPU. Threads take strips of the rows of X (triangle_strips.h), and walk each
// strip row by row (triangle_row.h).
#include "tf_csr_ops/cc/core/masked/triangles.h"

#include <algorithm>
#include <vector>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/wide_sums.h"
#include "tf_csr_ops/cc/core/masked/cpu/triangle_row.h"
#include "tf_csr_ops/cc/core/masked/cpu/triangle_strips.h"

namespace tf_csr_ops::cpu {
namespace {

using Strip = TriangleStrips::Strip;

// For rows that have their entries of the target to themselves, and so sum straight into the
// result.
template <typename Semiring, typename T, Target kTarget>
void SumOwnRows(const Device& device, const Triangles& triangles, const TriangleStrips& division,
                const TriangleRowSummer<Semiring, T, kTarget>& fresh, Sum<T>* sums) {
  PreferHugePages(sums, TriangleStrips::TargetOf(triangles).nnz * sizeof(Sum<T>));
  RunTasksWith(device, division.strips().size(), fresh, [&](auto& summer, int64_t strip) {
    division.ForEachRow(division.strips()[strip], [&](const TriangleRow& row) {
      const EntryRange own = kTarget == Target::kX ? row.x : row.z;
      std::fill(sums + own.begin, sums + own.end, Semiring::template Identity<Sum<T>>());
      summer.Add(row, {sums, 0});
    });
  });
}

// For rows that share entries of the target. The first strip sums into the result, and each other
// into sums of its own. Those are then reduced into the result in the order of the strips.
template <typename Semiring, typename T, Target kTarget>
void SumSharedRows(const Device& device, const Triangles& triangles, const TriangleStrips& division,
                   const TriangleRowSummer<Semiring, T, kTarget>& fresh, Sum<T>* sums) {
  const std::vector<Strip>& strips = division.strips();
  const int64_t nnz = TriangleStrips::TargetOf(triangles).nnz;
  std::vector<int64_t> starts(strips.size() + 1, 0);  // Of each strip's part of `extra_sums`.
  for (size_t i = 1; i < strips.size(); ++i) {
    starts[i + 1] = starts[i] + std::max<int64_t>(strips[i].reach.size(), 0);
  }
  const auto extra_sums = Allocate<Sum<T>>(device.allocator(), starts.back());
  PreferHugePages(extra_sums.get(), starts.back() * sizeof(Sum<T>));
  const auto sums_of = [&](int64_t i) {
    return i == 0 ? TargetSums<Sum<T>>{sums, 0}
                  : TargetSums<Sum<T>>{extra_sums.get() + starts[i], strips[i].reach.begin};
  };

  FillWithIdentity<Semiring>(device, sums, nnz);
  RunTasksWith(device, strips.size(), fresh, [&](auto& summer, int64_t i) {
    if (strips[i].reach.size() <= 0) return;
    TF_CSR_ASSERT(strips[i].reach.begin >= 0 && strips[i].reach.end <= nnz);
    std::fill(extra_sums.get() + starts[i], extra_sums.get() + starts[i + 1],
              Semiring::template Identity<Sum<T>>());
    division.ForEachRow(strips[i],
                        [&, own = sums_of(i)](const TriangleRow& row) { summer.Add(row, own); });
  });

  // Each task takes a part of the result through all the strips, which keeps their order.
  const int64_t parts = device.TaskCount(starts.back() / 4);
  device.RunTasks(parts, [&](int64_t part, int) {
    for (size_t i = 1; i < strips.size(); ++i) {
      const int64_t begin = std::max(PartStart(nnz, part, parts), strips[i].reach.begin);
      const int64_t end = std::min(PartStart(nnz, part + 1, parts), strips[i].reach.end);
      const TargetSums<Sum<T>> own = sums_of(i);
      for (int64_t entry = begin; entry < end; ++entry) {
        Semiring::Reduce(sums[entry], *own.At(entry));
      }
    }
  });
}

}  // namespace

TriangleCosts CostsOfTriangles(const Device&) {
  return {/*per_entry_of_x=*/6,
          /*per_entry_of_z=*/1,
          /*per_search=*/kLookupsPerSearch,
          /*per_transpose=*/2000,
          /*per_transposed_entry=*/8};
}

void SumTriangles(const Device& device, const Triangles& triangles, bool,
                  TriangleSums<void> untyped_sums) {
  TF_CSR_ASSERT(triangles.AreFitToWalk());
  const TriangleStrips division(device, triangles);
  VisitDType(triangles.x.dtype, [&](auto zero) {
    using T = decltype(zero);
    VisitSemiringAndTarget<T>(triangles, [&](auto semiring, auto target) {
      using Semiring = decltype(semiring);
      constexpr Target kTarget = target();
      const auto [x, y, z] = untyped_sums.As<Sum<T>>();
      if (kTarget == Target::kXAndY) FillWithIdentity<Semiring>(device, x, triangles.x.nnz);
      const TriangleRowSummer<Semiring, T, kTarget> fresh(device.allocator(), triangles,
                                                          division.work(), x);
      const auto sum = kSumsY<kTarget> || division.rows_share_target()
                           ? SumSharedRows<Semiring, T, kTarget>
                           : SumOwnRows<Semiring, T, kTarget>;
      sum(device, triangles, division, fresh, kSumsY<kTarget> ? y : kSumsZ<kTarget> ? z : x);
    });
  });
}

}  // namespace tf_csr_ops::cpu
