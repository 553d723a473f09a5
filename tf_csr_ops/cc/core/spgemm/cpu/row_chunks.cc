// Chunks are made in two steps, because their best size depends on the total work. The threads
// first cut the rows into small chunks, which gives that total. Then neighbouring chunks are
// joined.
#include "tf_csr_ops/cc/core/spgemm/cpu/row_chunks.h"

#include <algorithm>
#include <utility>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/device/cpu/entries.h"

namespace tf_csr_ops::cpu {
namespace {

// What a row and an entry of A cost, in units of one term. If these are too low, a chunk of nearly
// empty rows takes longer than the others, and if they are too high it takes less time.
constexpr int64_t kWorkPerRow = 1;
constexpr int64_t kWorkPerAEntry = 2;

// More and smaller chunks make a better sample and a more even load, but each costs a turn at a
// lock. Larger ones no longer stay in the cache until they are copied out.
constexpr int64_t kWantedChunks = 512;
constexpr int64_t kMinChunkWork = 3 << 12, kMaxChunkWork = 5 << 13;
// The rows are first cut into pieces of kFirstCutWork, which are then joined into chunks. A small
// product joins fewer, so that kLeastChunks threads can share it. On sixteen Xeon cores, pieces of
// twice the size made a product of 64,000 terms 14% slower, and those of half the size 13%.
constexpr int64_t kLeastChunks = 16, kFirstCutWork = 1 << 12;

// Each window searches every scaled row of its hub, at about the cost of this many terms. A larger
// value makes fewer windows, and leaves threads idle. A smaller one spends more time searching.
constexpr int64_t kTermsPerSearch = 16;

// A window has about a thread's share of all the work, divided by this. More windows even out the
// load, and repeat the searches more often.
constexpr int kWindowsPerThread = 4;

void Extend(Chunk& chunk, const Chunk& next) {
  chunk.end = next.end;
  chunk.terms += next.terms;
  chunk.work += next.work;
}

// Cuts runs of rows into chunks of about kFirstCutWork. A loop over each short row would mostly
// mispredict its end, so it walks A's entries, and looks for the border of a row only at a cut.
class Cutter {
 public:
  Cutter(const Product& product, int32_t first_row)
      : a_cols_(product.a.cols.get()),
        narrow_width_(IsNarrow(product) ? product.b.shape.cols() : 0),
        open_{first_row, first_row, 0, 0, {}} {}

  void Add(const RowRun& run) {
    const int64_t* pointers = run.a_row_pointers;
    for (int32_t row = 0; row < run.rows;) {
      // Walk on until the open chunk is full or the run ends. `seen` is the terms on the way.
      int64_t entry = pointers[row], room = kFirstCutWork - open_.work;
      for (; entry < pointers[run.rows] && room > 0; ++entry) {
        room -= Terms(run, entry) + kWorkPerAEntry;
      }
      const int64_t seen =
          kFirstCutWork - open_.work - room - kWorkPerAEntry * (entry - pointers[row]);
      if (room > 0) return Take(run, row, run.rows, seen);

      // The chunk filled up in row `last`, of whose terms the walk has seen `head`. If that row
      // could fill a chunk alone, it gets one of its own, which SplitHubs can then split.
      const int32_t last =
          std::lower_bound(pointers + row, pointers + run.rows, entry) - pointers - 1;
      const int64_t head = Terms(run, {pointers[last], entry});
      const int64_t terms = head + Terms(run, {entry, pointers[last + 1]});
      Take(run, row, last, seen - head);
      if (terms > kFirstCutWork) Close();
      Take(run, last, last + 1, terms);
      row = last + 1;
    }
  }

  std::vector<Chunk> Finish() {
    Close();
    return std::move(chunks_);
  }

 private:
  // The number of terms that an entry of A gives, which is the size of its row of B.
  int64_t Terms(const RowRun& run, int64_t entry) const {
    if (narrow_width_ > 0) return narrow_width_;
    const int64_t* b_row = run.b_row_pointers + a_cols_[entry];
    return b_row[1] - b_row[0];
  }

  int64_t Terms(const RowRun& run, EntryRange entries) const {
    int64_t terms = 0;
    for (int64_t e = entries.begin; e < entries.end; ++e) terms += Terms(run, e);
    return terms;
  }

  // Adds the rows [begin, end) of the run to the open chunk, and closes it if it is then full.
  void Take(const RowRun& run, int32_t begin, int32_t end, int64_t terms) {
    open_.end = run.first_tall_row + end;
    open_.terms += terms;
    open_.work +=
        terms + kWorkPerAEntry * run.Entries(begin, end).size() + kWorkPerRow * (end - begin);
    if (open_.work >= kFirstCutWork) Close();
  }

  void Close() {
    if (open_.end > open_.begin) chunks_.push_back(open_);
    open_ = {open_.end, open_.end, 0, 0, {}};
  }

  const int32_t* a_cols_;
  int32_t narrow_width_;  // It is 0 unless the product is narrow.
  Chunk open_;            // The chunk that is being filled.
  std::vector<Chunk> chunks_;
};

// Divides the result's tall rows among the tasks of the row analysis, so that each walks about as
// many entries of A. Returns the first row of each part, and then `rows`.
std::vector<int32_t> AnalysisParts(const Device& device, const Product& product, int32_t rows) {
  const Csr& a = product.a;
  const int64_t parts = device.TaskCount(rows + rows * (a.nnz / a.shape.tall_rows()));
  if (rows == a.shape.tall_rows()) return CutRows(a.row_pointers.get(), rows, a.nnz, parts);
  std::vector<int32_t> starts;  // A is repeated over the batch.
  for (int64_t part = 0; part <= parts; ++part) starts.push_back(PartStart(rows, part, parts));
  return starts;
}

}  // namespace

std::vector<Chunk> CutIntoChunks(const Device& device, const Product& product) {
  const ProductPattern pattern(product);
  if (pattern.tall_rows() == 0) return {};
  const std::vector<int32_t> starts = AnalysisParts(device, product, pattern.tall_rows());
  std::vector<std::vector<Chunk>> parts(starts.size() - 1);
  device.RunTasks(parts.size(), [&](int64_t part, int) {
    Cutter cutter(product, starts[part]);
    pattern.ForEachRun(starts[part], starts[part + 1], [&](const RowRun& run) { cutter.Add(run); });
    parts[part] = cutter.Finish();
  });

  int64_t work = 0;
  for (const auto& part : parts) work += Total(part).work;
  const int64_t limit =
      std::min(work / kLeastChunks,
               std::clamp(2 * kFirstCutWork + work / kWantedChunks, kMinChunkWork, kMaxChunkWork));
  std::vector<Chunk> chunks;
  for (const auto& part : parts) {
    for (const Chunk& next : part) {
      if (!chunks.empty() && chunks.back().work + next.work <= limit) {
        Extend(chunks.back(), next);
      } else {
        chunks.push_back(next);
      }
    }
  }
  TF_CSR_ASSERT(Total(chunks).end == pattern.tall_rows());
  return chunks;
}

std::vector<Chunk> SplitHubs(const Device& device, const Product& product,
                             const std::vector<Chunk>& chunks) {
  if (device.threads() == 1) return chunks;
  const ProductPattern pattern(product);
  const int64_t window_work =
      std::max(Total(chunks).work / (kWindowsPerThread * device.threads()), kMinTaskWork);
  std::vector<Chunk> split;
  for (const Chunk& chunk : chunks) {
    int64_t count = chunk.end - chunk.begin == 1 ? chunk.terms / window_work : 1;
    const RowFactors row = count > 1 ? pattern.Factors(chunk.begin) : RowFactors{};
    if (count > 1) count = std::min(count, chunk.terms / (kTermsPerSearch * row.a.size()));
    if (count <= 1) {
      split.push_back(chunk);
      continue;
    }
    RowSummary summary;
    for (int64_t e = row.a.begin; e < row.a.end; ++e) summary.Merge(pattern.Summarize(row, e));
    const auto border = [&](int64_t i) -> int32_t {
      return summary.span.begin + PartStart(summary.span.size(), i, count);
    };
    for (int64_t i = 0; i < count; ++i) {
      const int64_t terms = PartStart(chunk.terms, i + 1, count) - PartStart(chunk.terms, i, count);
      split.push_back({chunk.begin, chunk.begin + (i + 1 == count), terms, chunk.work / count,
                       ColumnRange{border(i), border(i + 1)}});
    }
  }
  return split;
}

int64_t TaskWork(int64_t chunk_work) {
  // With more, a small product gets more threads. On sixteen Xeon cores, one of 64,000 terms took
  // 0.22 ms with 1, 0.17 with 4, and 0.19 with 8 and smaller chunks.
  constexpr int64_t kUnitsPerTerm = 4;
  return kUnitsPerTerm * std::min(chunk_work, INT64_MAX / kUnitsPerTerm);
}

int64_t GuessWork(const UncheckedCsr& a, const UncheckedCsr& b) {
  const int64_t b_row_size = b.nnz / std::max(b.shape.tall_rows(), 1);
  return std::min<int64_t>(a.nnz, kMaxDimension) *
         (kWorkPerAEntry + std::min<int64_t>(b_row_size, kMaxDimension));
}

Chunk Total(const std::vector<Chunk>& chunks) {
  Chunk total{};
  for (const Chunk& chunk : chunks) Extend(total, chunk);
  return total;
}

}  // namespace tf_csr_ops::cpu
