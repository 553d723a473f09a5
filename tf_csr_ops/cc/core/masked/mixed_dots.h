// The dot products of a masked product with one sparse and one dense operand.
//
// Each entry of the mask is the dot product of one sparse row with one *line* of the dense matrix,
// which is a row or a column. If the mask lacks batch axes, the entry has such a row and line for
// each repeat (see Pairing). The repeats are divided into *runs*, usually just one. A *dot* is the
// sum for one entry over one run, and its *terms* are those of its sparse rows, one after another.
//
// Both devices first sum the short dots, and only count the terms of the others. They then share
// out the long dots by those counts, and cut the longest into *parts*.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/dense.h"
#include "tf_csr_ops/cc/core/device/device.h"

namespace tf_csr_ops {

// The mask's entry (i, j) takes row i of `sparse` if that is the left operand, and otherwise row j.
// The other index picks a line of `dense`: a row if `reads_dense_rows`, and otherwise a column.
struct MixedOperands {
  const Csr& sparse;
  const DenseInput& dense;
  const Csr& mask;
  bool sparse_is_left, reads_dense_rows;
};

// Divides the repeats into runs, so that a small mask over a large batch has dots for all threads.
struct RepeatRuns {
  explicit RepeatRuns(const MixedOperands& operands) {
    // This many dots occupy a large GPU. More runs would only leave more sums to store and add.
    constexpr int64_t kEnoughDots = 1 << 17;
    // A shorter run would save less time than it takes to add up the runs.
    constexpr int64_t kMinRepeats = 16;
    const int64_t repeats =
        Pairing(operands.mask.shape, operands.sparse.shape, operands.dense.shape).repeats();
    const int64_t wanted = std::min(repeats / kMinRepeats, kEnoughDots / operands.mask.nnz);
    size = wanted > 1 ? CeilDiv(repeats, wanted) : repeats;
    count = wanted > 1 ? CeilDiv<int64_t>(repeats, size) : 1;
  }

  int32_t count;
  int32_t size;  // The repeats in each run. The last may have fewer.
};

// Writes the sum of each dot. With one run, `sums` are the mask's values. With more, they have the
// type Sum<T> and the shape [mask's entries, runs]. Both sparse matrices must have entries, and the
// dense operand must have members.
TF_CSR_ON_EACH_DEVICE(void SumMixedDots(const Device& device, const MixedOperands& operands,
                                        void* sums));

struct MixedDot {
  int64_t entry;        // Of the mask.
  int32_t member, row;  // Where that entry is.
  int32_t run;
  Broadcast::Members only;  // The members of the sparse and the dense operand, with one repeat.
};

// The threads that share a dot take its terms in turn. This is the calling thread's place in them.
struct DotThread {
  int rank = 0, count = 1;
};

// The operands as plain pointers, to be passed to kernels by value.
template <typename T>
class MixedDots {
 public:
  MixedDots(const MixedOperands& operands, void* sums)
      : sparse_(operands.sparse),
        elements_(static_cast<const T*>(operands.dense.elements)),
        mask_cols_(operands.mask.cols.get()),
        sums_(sums),
        mask_nnz_(operands.mask.nnz),
        member_size_(int64_t{operands.dense.shape.rows()} * operands.dense.shape.cols()),
        line_step_(operands.reads_dense_rows ? operands.dense.shape.cols() : 1),
        element_step_(operands.reads_dense_rows ? 1 : operands.dense.shape.cols()),
        mask_rows_(operands.mask.shape.rows()),
        sparse_rows_(operands.sparse.shape.rows()),
        sparse_is_left_(operands.sparse_is_left),
        pairing_(operands.mask.shape, operands.sparse.shape, operands.dense.shape),
        runs_(operands) {}

  // The dots are numbered run by run, and within a run in the order of the mask's entries.
  TF_CSR_HOST_DEVICE int64_t count() const { return mask_nnz_ * runs_.count; }
  TF_CSR_HOST_DEVICE int64_t dots_per_run() const { return mask_nnz_; }
  int32_t repeats_per_dot() const { return runs_.size; }

  TF_CSR_HOST_DEVICE MixedDot At(int32_t run, int32_t tall_row, int64_t entry) const {
    if (tall_row < mask_rows_) return {entry, 0, tall_row, run, {0, 0}};  // This saves a division.
    const int32_t member = tall_row / mask_rows_;
    return {entry, member, tall_row % mask_rows_, run, pairing_(member, 0)};
  }

  struct Attempt {
    int64_t terms;
    Sum<T> sum;  // The calling thread's share. It means nothing if there are too many terms.
  };

  // Counts a dot's terms, and sums them unless there are more than `max_terms`.
  TF_CSR_HOST_DEVICE Attempt SumIfShort(const MixedDot& dot, int64_t max_terms,
                                        DotThread thread = {}) const {
    Attempt attempt{};
    ForEachRow(dot, [&](EntryRange entries, const T* line) {
      attempt.terms += entries.size();
      if (attempt.terms <= max_terms) AddTerms(entries, line, thread, attempt.sum);
    });
    return attempt;
  }

  TF_CSR_HOST_DEVICE int64_t CountTerms(const MixedDot& dot) const {
    return SumIfShort(dot, /*max_terms=*/-1).terms;
  }

  // The calling thread's share of one part, if a dot is cut into parts of `part_size` terms.
  TF_CSR_HOST_DEVICE Sum<T> SumPart(const MixedDot& dot, int64_t part, int64_t part_size,
                                    DotThread thread = {}) const {
    Sum<T> sum{};
    int64_t start = part * part_size;  // Counted from the current row, so it may become negative.
    ForEachRow(dot, [&](EntryRange entries, const T* line) {
      const EntryRange shared{entries.begin + (start > 0 ? start : 0),
                              Least(entries.begin + start + part_size, entries.end)};
      AddTerms(shared, line, thread, sum);
      start -= entries.size();
    });
    return sum;
  }

  TF_CSR_HOST_DEVICE void Write(const MixedDot& dot, Sum<T> sum) const {
    if (runs_.count == 1) {
      static_cast<T*>(sums_)[dot.entry] = T(sum);
    } else {
      static_cast<Sum<T>*>(sums_)[dot.entry * runs_.count + dot.run] = sum;
    }
  }

 private:
  // Calls visit(entries, line) with the sparse row and the dense line of each of a dot's repeats.
  template <typename Visit>
  TF_CSR_HOST_DEVICE void ForEachRow(const MixedDot& dot, Visit visit) const {
    const int32_t col = mask_cols_[dot.entry];
    const int32_t sparse_row = sparse_is_left_ ? dot.row : col;
    const T* first_line = elements_ + (sparse_is_left_ ? col : dot.row) * line_step_;
    const auto visit_members = [&](Broadcast::Members members) {
      visit(sparse_.Row(members.a * sparse_rows_ + sparse_row),
            first_line + members.b * member_size_);
    };
    // This is the usual case, in which the loop below would take longer than a short row does.
    if (pairing_.repeats() == 1) return visit_members(dot.only);
    const int32_t first = dot.run * runs_.size;
    const int32_t end = first + Least(runs_.size, pairing_.repeats() - first);
    for (int32_t repeat = first; repeat < end; ++repeat)
      visit_members(pairing_(dot.member, repeat));
  }

  // `entries` may end before it begins, and is then empty.
  TF_CSR_HOST_DEVICE void AddTerms(EntryRange entries, const T* line, DotThread thread,
                                   Sum<T>& sum) const {
    const auto term = [&](int64_t entry) {
      return Sum<T>(sparse_.values[entry]) * Sum<T>(line[sparse_.cols[entry] * element_step_]);
    };
    const int step = thread.count;
    int64_t entry = entries.begin + thread.rank;
    // Four terms at a time overlap their loads, and only one addition in four waits for `sum`.
    for (; entry + 3 * step < entries.end; entry += 4 * step) {
      Sum<T> four = term(entry);
      for (int i = 1; i < 4; ++i) four += term(entry + i * step);
      sum += four;
    }
    for (; entry < entries.end; entry += step) sum += term(entry);
  }

  CsrView<T> sparse_;
  const T* elements_;
  const int32_t* mask_cols_;
  void* sums_;
  int64_t mask_nnz_;
  int64_t member_size_, line_step_, element_step_;  // Distances among `elements_`.
  int32_t mask_rows_, sparse_rows_;
  bool sparse_is_left_;
  Pairing pairing_;
  RepeatRuns runs_;
};

}  // namespace tf_csr_ops
