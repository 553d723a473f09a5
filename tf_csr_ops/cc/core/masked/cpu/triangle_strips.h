// Dividing Triangles between threads so that no sum depends on how many there are.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/masked/triangles.h"

namespace tf_csr_ops::cpu {

// The rows of X, repeat after repeat, in strips of about equal work.
//
// Where rows share entries of the target, each strip needs sums of its own for the entries that it
// can reach. Their number then follows from the matrices alone, and is as large as keeps all those
// sums within the size of the matrices.
class TriangleStrips {
 public:
  struct Strip {
    int64_t begin, end;
    EntryRange reach;  // Set only if rows share the target.
  };

  TriangleStrips(const Device& device, const Triangles& triangles);

  // The matrix whose sums the strips divide or share. With kXAndY it is Y: each row has those of X
  // to itself.
  static const Csr& TargetOf(const Triangles& triangles);

  int64_t work() const { return work_; }
  bool rows_share_target() const { return rows_share_target_; }
  const std::vector<Strip>& strips() const { return strips_; }

  // Calls visit(TriangleRow) on each row of the strip.
  template <typename Visit>
  void ForEachRow(const Strip& strip, Visit visit) const {
    const int32_t rows = view_.rows;
    for (int64_t run = strip.begin / rows; run * rows < strip.end; ++run) {
      const int32_t member = run % members_;
      const Broadcast::Members others = view_.pairing(member, run / members_);
      const int32_t first_row = std::max<int64_t>(strip.begin - run * rows, 0);
      const int32_t end_row = std::min<int64_t>(strip.end - run * rows, rows);
      for (int32_t row = first_row; row < end_row; ++row) {
        // Strips that share sums are few, and so can be long.
        if (row % kRowsPerCancellationCheck == 0) device_.ThrowIfCancelled();
        visit(view_.Row(member, row, others));
      }
    }
  }

 private:
  static constexpr int kRowsPerCancellationCheck = 64;

  int64_t WorkBefore(int64_t run, int32_t row) const;
  EntryRange Reach(const Strip& strip, Target target) const;
  void MergeToFit(int64_t max_sums);

  const Device& device_;
  TriangleView<void> view_;
  int64_t members_;
  int64_t work_per_entry_, work_;
  bool rows_share_target_;
  std::vector<Strip> strips_;
};

}  // namespace tf_csr_ops::cpu
