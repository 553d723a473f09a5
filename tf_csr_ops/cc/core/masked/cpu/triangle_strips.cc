// Estimates the work of the rows of X, cuts them into strips, and finds each strip's reach.
#include "tf_csr_ops/cc/core/masked/cpu/triangle_strips.h"

#include <limits>
#include <utility>

#include "tf_csr_ops/cc/core/base/invariant.h"

namespace tf_csr_ops::cpu {
namespace {

// The fixed work of a row and of an entry of X, where looking up one entry of Y counts as 1. Most
// of it is the mispredicted end of a loop. If these are too large, strips of short rows finish
// early, and if they are too small, such strips keep the other threads waiting.
constexpr int64_t kWorkPerRow = 8;
constexpr int64_t kWorkPerXEntry = 4;
// The most strips where rows share the target. More could keep more threads busy, but each has sums
// to clear and to reduce, however few threads there are.
constexpr int64_t kMaxSharingStrips = 64;

// Its hull with any range is that range.
constexpr EntryRange kNoEntries{std::numeric_limits<int64_t>::max(), 0};

// The least range that covers both.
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
  const int64_t member_visits = members_ * view_.pairing.repeats();
  const Csr& target = TargetOf(triangles);
  rows_share_target_ = &target == &triangles.y || target.shape.members() != member_visits;

  std::vector<int64_t> work_before(member_visits + 1, 0);
  for (int64_t member_visit = 0; member_visit < member_visits; ++member_visit) {
    work_before[member_visit + 1] =
        work_before[member_visit] + WorkBefore(member_visit, view_.rows);
  }
  work_ = work_before[member_visits];

  const int64_t count = rows_share_target_
                            ? std::clamp<int64_t>(work_ / kMinTaskWork, 1, kMaxSharingStrips)
                            : device.TaskCount(work_);
  for (int64_t strip = 1, begin = 0; strip <= count; ++strip) {
    const int64_t goal = PartStart(work_, strip, count);
    const int64_t end = PartitionPoint(begin, member_visits * view_.rows, [&](int64_t row) {
      const int64_t member_visit = row / view_.rows;
      return work_before[member_visit] + WorkBefore(member_visit, row % view_.rows) < goal;
    });
    strips_.push_back({std::exchange(begin, end), end, kNoEntries});
  }
  // No row is left over at the end, because even an empty one counts as work.
  TF_CSR_ASSERT(strips_.back().end == member_visits * view_.rows);
  if (!rows_share_target_) return;

  device.RunTasks(count, [&](int64_t strip, int) {
    strips_[strip].reach = Reach(strips_[strip], triangles.target);
  });
  const int64_t entries = triangles.x.nnz + triangles.y.nnz + triangles.z.nnz;
  // The extra sums must neither outgrow the matrices nor take as long to reduce as the walk.
  MergeToFit(std::min(entries, work_ / 2));
}

// The work of the rows before `row` in one visit of a member, estimated from the row pointers
// alone. All rows of Y are taken to be equally long. Counting the entries of Z partly corrects
// that, since a row with more triangles tends to have more of them.
int64_t TriangleStrips::WorkBefore(int64_t member_visit, int32_t row) const {
  const int32_t member = member_visit % members_;
  const int64_t* x = view_.x.row_pointers + member * view_.rows;
  const int64_t* z =
      view_.z.row_pointers + view_.pairing(member, member_visit / members_).b * view_.rows;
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
  // The pointers of the first and the last row of Y that the strip selects. X is canonical, so only
  // the two ends of each of its rows need to be read.
  const int64_t *first = nullptr, *last = nullptr;
  ForEachRow(strip, [&](const TriangleRow& row) {
    if (row.x.size() == 0) return;
    const int64_t* low = row.y_row_pointers + view_.x.cols[row.x.begin];
    const int64_t* high = row.y_row_pointers + view_.x.cols[row.x.end - 1];
    last = first ? std::max(last, high) : high;
    first = first ? std::min(first, low) : low;
  });
  return first ? EntryRange{first[0], last[1]} : kNoEntries;
}

// Merges neighbouring strips in pairs until they need at most `max_sums` sums of their own. The
// first strip needs none, because it uses the result.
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
