// Divides a walk between threads in such a way that no result depends on the number of threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/masked/triangles.h"

namespace tf_csr_ops::cpu {

// Cuts the rows of X into strips of about equal work. The walk visits the tall rows of X once for
// each repeat, and rows are numbered in that order here.
//
// If each row has its entries of the target to itself, the cuts cannot change a sum, and the number
// of strips suits the threads. Otherwise each strip but the first needs sums of its own, which are
// reduced afterwards. The cuts then affect rounding, so they follow from the matrices alone, and
// there are no more strips than keeps those extra sums within the size of the matrices.
class TriangleStrips {
 public:
  struct Strip {
    int64_t begin, end;  // Its rows.
    // Covers the target's entries that these rows can give terms to. It is set only if rows share
    // the target, and its size is not positive if there are none.
    EntryRange reach;
  };

  TriangleStrips(const Device& device, const Triangles& triangles);

  // The matrix whose sums the strips divide or share. With kXAndY it is Y, because each row has its
  // sums of X to itself.
  static const Csr& TargetOf(const Triangles& triangles);

  // An estimate for the whole walk, in the unit of Device::TaskCount.
  int64_t work() const { return work_; }
  // Whether two rows can give terms to the same entry of the target.
  bool rows_share_target() const { return rows_share_target_; }
  const std::vector<Strip>& strips() const { return strips_; }

  // Calls visit(TriangleRow) on each row of the strip.
  template <typename Visit>
  void ForEachRow(const Strip& strip, Visit visit) const {
    const int32_t rows = view_.rows;
    for (int64_t member_visit = strip.begin / rows; member_visit * rows < strip.end;
         ++member_visit) {
      const int32_t member = member_visit % members_;
      const Broadcast::Members others = view_.pairing(member, member_visit / members_);
      const int32_t first_row = std::max<int64_t>(strip.begin - member_visit * rows, 0);
      const int32_t end_row = std::min<int64_t>(strip.end - member_visit * rows, rows);
      for (int32_t row = first_row; row < end_row; ++row) {
        // The check between tasks is not enough, since a strip with sums of its own can be long.
        if (row % kRowsPerCancellationCheck == 0) device_.ThrowIfCancelled();
        visit(view_.Row(member, row, others));
      }
    }
  }

 private:
  // More rows would delay a cancellation, and fewer would spend more time on asking.
  static constexpr int kRowsPerCancellationCheck = 64;

  // A `member_visit` is one member of X in one repeat, numbered repeat * members_ + member.
  int64_t WorkBefore(int64_t member_visit, int32_t row) const;
  EntryRange Reach(const Strip& strip, Target target) const;
  void MergeToFit(int64_t max_sums);

  const Device& device_;
  TriangleView<void> view_;
  int64_t members_;         // Of X.
  int64_t work_per_entry_;  // For an entry of X, with its intersection.
  int64_t work_;
  bool rows_share_target_;
  std::vector<Strip> strips_;
};

}  // namespace tf_csr_ops::cpu
