// The names under which the tests see the ways of forming a row.
#include "tf_csr_ops/cc/core/spgemm/cpu/row_former.h"

namespace tf_csr_ops::cpu {

void RowCounts::operator+=(const RowCounts& other) {
  for (const auto way : {&RowCounts::narrow, &RowCounts::copied, &RowCounts::dense,
                         &RowCounts::dense_by_blocks, &RowCounts::rank, &RowCounts::sorted,
                         &RowCounts::hash, &RowCounts::short_sorted, &RowCounts::windows}) {
    this->*way += other.*way;
  }
}

void RowCounts::AddTo(RowTally& tally, bool can_use_blocks) const {
  tally["narrow"] += narrow;
  tally["copy"] += copied;
  tally["sorted with its neighbours"] += short_sorted;
  tally["dense"] += dense;
  if (can_use_blocks) tally["dense, by blocks"] += dense_by_blocks;
  tally["rank"] += rank;
  tally["sorted"] += sorted;
  tally["hash"] += hash;
  tally["slice of a huge row"] += windows;
}

}  // namespace tf_csr_ops::cpu
