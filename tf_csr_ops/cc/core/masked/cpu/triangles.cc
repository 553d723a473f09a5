#include "tf_csr_ops/cc/core/masked/triangles.h"

#include <algorithm>
#include <vector>

#include "tf_csr_ops/cc/core/device/wide_sums.h"
#include "tf_csr_ops/cc/core/masked/cpu/triangle_row.h"
#include "tf_csr_ops/cc/core/masked/cpu/triangle_strips.h"

namespace tf_csr_ops::cpu {
namespace {

using Strip = TriangleStrips::Strip;

// Each row has entries of the target to itself.
template <typename Semiring, typename T, Target kTarget>
void SumOwnRows(const Device& device, const Triangles& triangles, const TriangleStrips& plan,
                const TriangleRowSummer<Semiring, T, kTarget>& fresh, Sum<T>* sums) {
  PreferHugePages(sums, TriangleStrips::TargetOf(triangles).nnz * sizeof(Sum<T>));
  RunTasksWith(device, plan.strips().size(), fresh, [&](auto& summer, int64_t strip) {
    plan.ForEachRow(plan.strips()[strip], [&](const TriangleRow& row) {
      const EntryRange own = kTarget == Target::kX ? row.x : row.z;
      std::fill(sums + own.begin, sums + own.end, Semiring::template Identity<Sum<T>>());
      summer.Add(row, {sums, 0});
    });
  });
}

// Each strip but the first sums apart, and the results are added in the order of the strips.
template <typename Semiring, typename T, Target kTarget>
void SumSharedRows(const Device& device, const Triangles& triangles, const TriangleStrips& plan,
                   const TriangleRowSummer<Semiring, T, kTarget>& fresh, Sum<T>* sums) {
  const std::vector<Strip>& strips = plan.strips();
  const int64_t nnz = TriangleStrips::TargetOf(triangles).nnz;
  std::vector<int64_t> starts(strips.size() + 1, 0);
  for (size_t i = 1; i < strips.size(); ++i) {
    starts[i + 1] = starts[i] + std::max<int64_t>(strips[i].reach.size(), 0);
  }
  const auto apart = Allocate<Sum<T>>(device.allocator(), starts.back());
  PreferHugePages(apart.get(), starts.back() * sizeof(Sum<T>));
  const auto window = [&](int64_t i) {
    return i == 0 ? SumWindow<Sum<T>>{sums, 0}
                  : SumWindow<Sum<T>>{apart.get() + starts[i], strips[i].reach.begin};
  };

  FillWithIdentity<Semiring>(device, sums, nnz);
  RunTasksWith(device, strips.size(), fresh, [&](auto& summer, int64_t i) {
    if (strips[i].reach.size() <= 0) return;
    std::fill(apart.get() + starts[i], apart.get() + starts[i + 1],
              Semiring::template Identity<Sum<T>>());
    plan.ForEachRow(strips[i],
                    [&, own = window(i)](const TriangleRow& row) { summer.Add(row, own); });
  });

  const int64_t parts = device.TaskCount(starts.back() / 4);
  device.RunTasks(parts, [&](int64_t part, int) {
    for (size_t i = 1; i < strips.size(); ++i) {
      const int64_t begin = std::max(PartStart(nnz, part, parts), strips[i].reach.begin);
      const int64_t end = std::min(PartStart(nnz, part + 1, parts), strips[i].reach.end);
      const SumWindow<Sum<T>> own = window(i);
      for (int64_t entry = begin; entry < end; ++entry) {
        Semiring::Reduce(sums[entry], *own.At(entry));
      }
    }
  });
}

}  // namespace

TriangleCosts CostsOfTriangles(const Device&, bool) {
  return {/*per_entry_of_x=*/6,
          /*per_entry_of_z=*/1,
          /*per_search=*/kLookupsPerSearch,
          /*per_transpose=*/2000,
          /*per_transposed_entry=*/8,
          /*target_must_be_x=*/false};
}

void SumTriangles(const Device& device, const Triangles& triangles, bool,
                  TriangleSums<void> untyped_sums) {
  const TriangleStrips plan(device, triangles);
  VisitDType(triangles.x.dtype, [&](auto zero) {
    using T = decltype(zero);
    VisitSemiringAndTarget<T>(triangles, [&](auto semiring, auto target) {
      using Semiring = decltype(semiring);
      constexpr Target kTarget = target();
      const auto [x, y, z] = untyped_sums.As<Sum<T>>();
      if (kTarget == Target::kXAndY) FillWithIdentity<Semiring>(device, x, triangles.x.nnz);
      const TriangleRowSummer<Semiring, T, kTarget> fresh(device.allocator(), triangles,
                                                          plan.work(), x);
      const auto sum = kSumsY<kTarget> || plan.rows_share_target()
                           ? SumSharedRows<Semiring, T, kTarget>
                           : SumOwnRows<Semiring, T, kTarget>;
      sum(device, triangles, plan, fresh, kSumsY<kTarget> ? y : kSumsZ<kTarget> ? z : x);
    });
  });
}

}  // namespace tf_csr_ops::cpu
