#include "tf_csr_ops/cc/core/masked/cpu/triangle_strips.h"

#include <limits>
#include <utility>

namespace tf_csr_ops::cpu {
namespace {

// In entries walked. Most of it is the mispredicted end of a loop.
constexpr int64_t kWorkPerRow = 8;
constexpr int64_t kWorkPerXEntry = 4;
constexpr int64_t kMaxSharingStrips = 64;

constexpr EntryRange kNoEntries{std::numeric_limits<int64_t>::max(), 0};

EntryRange Hull(EntryRange a, EntryRange b) {
  return {std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

int64_t MeanRow(const Csr& m) { return m.nnz / m.shape.tall_rows(); }

}  // namespace

const Csr& TriangleStrips::TargetOf(const Triangles& triangles) {
  if (triangles.target == Target::kX) return triangles.x;
  return triangles.target == Target::kZ ? triangles.z : triangles.y;
}

TriangleStrips::TriangleStrips(const Device& device, const Triangles& triangles)
    : device_(device),
      view_(triangles),
      members_(triangles.x.shape.members()),
      work_per_entry_(kWorkPerXEntry + std::min(MeanRow(triangles.y), 4 * MeanRow(triangles.z))) {
  // A *run* is one member of X in one repeat.
  const int64_t runs = members_ * view_.pairing.repeats();
  const Csr& target = TargetOf(triangles);
  rows_share_target_ = &target == &triangles.y || target.shape.members() != runs;

  std::vector<int64_t> before_run(runs + 1, 0);
  for (int64_t run = 0; run < runs; ++run) {
    before_run[run + 1] = before_run[run] + WorkBefore(run, view_.rows);
  }
  work_ = before_run[runs];

  const int64_t count = rows_share_target_
                            ? std::clamp<int64_t>(work_ / kMinTaskWork, 1, kMaxSharingStrips)
                            : device.TaskCount(work_);
  for (int64_t strip = 1, begin = 0; strip <= count; ++strip) {
    const int64_t goal = PartStart(work_, strip, count);
    const int64_t end = PartitionPoint(begin, runs * view_.rows, [&](int64_t row) {
      const int64_t run = row / view_.rows;
      return before_run[run] + WorkBefore(run, row % view_.rows) < goal;
    });
    strips_.push_back({std::exchange(begin, end), end, kNoEntries});
  }
  if (!rows_share_target_) return;

  device.RunTasks(count, [&](int64_t strip, int) {
    strips_[strip].reach = Reach(strips_[strip], triangles.target);
  });
  const int64_t entries = triangles.x.nnz + triangles.y.nnz + triangles.z.nnz;
  MergeToFit(std::min(entries, work_ / 2));
}

// From the row pointers alone: the rows of Y are taken to be equally long, and Z's rows, which grow
// with the triangles, make up for those that are not.
int64_t TriangleStrips::WorkBefore(int64_t run, int32_t row) const {
  const int32_t member = run % members_;
  const int64_t* x = view_.x.row_pointers + member * view_.rows;
  const int64_t* z = view_.z.row_pointers + view_.pairing(member, run / members_).b * view_.rows;
  return kWorkPerRow * row + work_per_entry_ * (x[row] - x[0]) + 2 * (z[row] - z[0]);
}

EntryRange TriangleStrips::Reach(const Strip& strip, Target target) const {
  if (target == Target::kX || target == Target::kZ) {
    EntryRange reach = kNoEntries;
    ForEachRow(strip, [&](const TriangleRow& row) {
      reach = Hull(reach, target == Target::kX ? row.x : row.z);
    });
    return reach;
  }
  const int64_t *first = nullptr, *last = nullptr;  // Among Y's row pointers.
  ForEachRow(strip, [&](const TriangleRow& row) {
    if (row.x.size() == 0) return;
    const int64_t* low = row.y_row_pointers + view_.x.cols[row.x.begin];
    const int64_t* high = row.y_row_pointers + view_.x.cols[row.x.end - 1];
    last = first ? std::max(last, high) : high;
    first = first ? std::min(first, low) : low;
  });
  return first ? EntryRange{first[0], last[1]} : kNoEntries;
}

// The first strip needs no sums of its own.
void TriangleStrips::MergeToFit(int64_t max_sums) {
  while (true) {
    int64_t sums = 0;
    for (size_t i = 1; i < strips_.size(); ++i) {
      sums += std::max<int64_t>(strips_[i].reach.size(), 0);
    }
    if (sums <= max_sums) return;
    const size_t count = CeilDiv<size_t>(strips_.size(), 2);
    for (size_t i = 0; i < count; ++i) {
      const Strip left = strips_[2 * i], right = strips_[std::min(2 * i + 1, strips_.size() - 1)];
      strips_[i] = {left.begin, right.end, Hull(left.reach, right.reach)};
    }
    strips_.resize(count);
  }
}

}  // namespace tf_csr_ops::cpu
