// The transposed SpMM on the CPU for narrow dense matrices: C = S^T R, without transposing S.
//
// Each task owns a range of the rows of C. It goes through all entries of S in their order, picks
// those that link a row in its range, and adds their terms there. So every sum has one owner and
// the same order for any number of threads. Picking an entry costs far less than moving it to its
// place in a transpose, and takes no memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/avx2.h"
#include "tf_csr_ops/cc/core/device/cpu/entry_rows.h"
#include "tf_csr_ops/cc/core/device/cpu/simd.h"
#include "tf_csr_ops/cc/core/spmm/cpu/checked_links.h"

namespace tf_csr_ops::cpu {

// The widest row of sums for which this pays. Each term loads and stores its sums, so wider rows
// make up for a transposition. On a Zen 5 core, in the mean over ten matrices, scattering took 0.4
// of the time at 64 bytes, 0.8 at 256 and 1.1 at 512.
inline constexpr int64_t kMaxScatteredRowBytes = 256;

// The columns that a task owns in one member of S.
struct OwnedColumns {
  bool Has(uint32_t col) const { return col - first < count; }

  // This is a vector loop. In a banded matrix it mostly finds all entries or none.
  int CountIn(const uint32_t* cols, int size) const {
    int owned = 0;
    for (int i = 0; i < size; ++i) owned += Has(cols[i]);
    return owned;
  }

  // Lists each place in [begin, end) at which `cols` has an owned one.
  void Pick(const uint32_t* cols, int begin, int end, uint32_t* picked) const {
    for (int i = begin; i < end; ++i) {
      *picked = i;
      picked += Has(cols[i]);
    }
  }

  // The same from place 0 on, a vector at a time.
  TF_CSR_AVX2 void PickAvx2(const uint32_t* cols, int end, uint32_t* picked) const {
    const OwnedColumns local = *this;  // No store can alias it.
    int i = 0;
    for (; i + avx2::kLanes <= end; i += avx2::kLanes) {
      const uint32_t lanes = avx2::TrueLanes(avx2::Load(cols + i) - local.first < local.count);
      avx2::Store(picked, avx2::kSetBits[lanes] + i);
      picked += __builtin_popcount(lanes);
    }
    Pick(cols, i, end, picked);
  }

  uint32_t first, count;
};

// What one call of the kernel works on: some columns of one member of S, in one repeat.
template <typename T>
struct ScatterRange {
  int32_t begin, end;  // The member's tall rows.
  OwnedColumns cols;
  const T* values;  // The values of all of S.
  const T* r;       // The row of R that `begin` links. The others follow it.
  Sum<T>* c;        // The member of C.
};

// The kernel. It takes the entries a *window* at a time, in loops that have no branch on their
// columns or on the lengths of short rows, since those could not be predicted.
template <typename T, int kBytes>
class RangeScatter {
 public:
  RangeScatter(const CheckedLinks& links, const ScatterRange<T>& range)
      : links_(links), range_(range) {}

  void Run(const Device& device) const {
    const int64_t end = links_.Rows(range_.begin, range_.end).end;
    const int64_t* row_pointers = links_.row_pointers + range_.begin;
    EntryRows rows(row_pointers, 0, range_.end - range_.begin);
    uint32_t picked[kWindow];
    for (int64_t begin = row_pointers[0]; begin < end; begin += kWindow) {
      device.ThrowIfCancelled();
      const int size = std::min<int64_t>(kWindow, end - begin);
      const uint32_t* cols = links_.Columns({begin, begin + size});
      const int owned = range_.cols.CountIn(cols, size);
      if (owned == 0) continue;
      const Window window{rows.Of({begin, begin + size}), cols, range_.values + begin};
      if (owned == size) {
        AddTerms(window, size, [](int k) { return k; });
      } else {
        HasAvx2(device) ? range_.cols.PickAvx2(cols, size, picked)
                        : range_.cols.Pick(cols, 0, size, picked);
        AddTerms(window, owned, [&](int k) { return picked[k]; });
      }
    }
  }

 private:
  using S = Sum<T>;
  using Register = SimdRegister<S, kBytes>;

  static constexpr int kWindow = EntryRows::kWindow;
  // How many terms ahead their sums are prefetched, as in CheckedLinks::PrefetchAhead.
  static constexpr int kAhead = 8;

  struct Window {
    const int32_t* rows;  // They count from the member's first.
    const uint32_t* cols;
    const T* values;
  };

  // Adds `count` terms, of which the k-th is at place(k) in the window.
  template <typename Place>
  void AddTerms(Window window, int count, Place place) const {
    const auto add_terms = [&](auto width) {
      for (int k = 0; k < count; ++k) {
        const int64_t i = place(k), upcoming = place(std::min(k + kAhead, count - 1));
        AddRow(S(window.values[i]), range_.r + int64_t{window.rows[i]} * width, width,
               range_.c + int64_t{window.cols[i]} * width,
               range_.c + int64_t{window.cols[upcoming]} * width);
      }
    };
    // As a constant, the width of one register spares a third of the instructions.
    links_.width == Register::kSize ? add_terms(Int<Register::kSize>{}) : add_terms(links_.width);
  }

  static void AddRow(S scale, const T* from, int64_t width, S* to, const S* upcoming) {
    const auto sums_at = [&](int64_t j) {
      __builtin_prefetch(upcoming + j);
      Register sums = Register::Load(to + j);
      sums.MultiplyAdd(scale, Register::Load(from + j));
      return sums;
    };
    // The last register may overlap the one before it, so it is read before that is written.
    const int64_t last = width - Register::kSize;
    const Register last_sums = sums_at(last);
    for (int64_t j = 0; j < last; j += Register::kSize) sums_at(j).Store(to + j);
    last_sums.Store(to + last);
  }

  const CheckedLinks links_;
  const ScatterRange<T> range_;
};

// Cuts the tall rows of C into ranges that get about equal numbers of terms. Returns the first row
// of each, and then the end.
inline std::vector<int64_t> CutScatteredRows(const Links& links, int64_t c_rows, int64_t parts) {
  std::vector<int64_t> starts;
  for (int64_t part = 0; part <= parts; ++part) starts.push_back(PartStart(c_rows, part, parts));
  if (parts == 1 || c_rows > links.columns) return starts;  // A batch is cut evenly.
  // A larger sample of the columns would balance the ranges better, and take longer to sort.
  constexpr int64_t kSamplesPerPart = 128;
  std::vector<uint32_t> sample(parts * kSamplesPerPart);
  for (size_t i = 0; i < sample.size(); ++i) {
    sample[i] = links.cols[PartStart(links.nnz, i, sample.size())];
  }
  std::sort(sample.begin(), sample.end());
  for (int64_t part = 1; part < parts; ++part) {
    starts[part] = std::min<int64_t>(sample[part * kSamplesPerPart], c_rows);  // It is unchecked.
  }
  return starts;
}

// Writes all of C, which has `c_rows` tall rows.
template <typename T>
void ScatterRows(const Device& device, const CheckedLinks& links, const T* values, const T* r,
                 Sum<T>* c, int64_t c_rows) {
  // Each task reads all indices of its members. With more tasks on one member, that would be most
  // of their work.
  constexpr int64_t kMaxTasksPerMember = 8;
  const int64_t width = links.width;
  const int64_t tasks =
      std::min<int64_t>({device.threads(), kMaxTasksPerMember * (c_rows / links.columns),
                         device.TaskCount(links.Work(sizeof(T)) * links.repeats())});
  const std::vector<int64_t> starts = CutScatteredRows(links, c_rows, tasks);
  PreferHugePages(c, c_rows * width * sizeof(Sum<T>));
  device.RunTasks(tasks, [&](int64_t task, int) {
    // The owner clears its range, which brings that into its own cache.
    std::fill(c + starts[task] * width, c + starts[task + 1] * width, Sum<T>{});
    const auto add_member = [&](int32_t begin, int32_t end, Links::Offsets offsets) {
      const auto col_at = [&](int64_t c_row) -> uint32_t {
        return std::clamp<int64_t>(c_row - offsets.c, 0, links.columns);
      };
      const uint32_t first_col = col_at(starts[task]), cols = col_at(starts[task + 1]) - first_col;
      if (cols == 0) return;
      const T* member_r = r + (offsets.r + begin) * width;
      const ScatterRange<T> range{begin,  end,      {first_col, cols},
                                  values, member_r, c + offsets.c * width};
      VisitRegisterFor<Sum<T>>(device.vector_bytes(), width, [&](auto bytes) {
        using Kernel = RangeScatter<T, bytes>;
        Vectorized(bytes, [&] { Kernel(links, range).Run(device); });
      });
    };
    for (int32_t repeat = 0; repeat < links.repeats(); ++repeat) {
      links.ForEachMember(0, links.tall_rows, repeat, add_member);
    }
  });
}

}  // namespace tf_csr_ops::cpu
