// Forms a product's chunks on all threads, and puts them into the result in order.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/chunk_buffer.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/chunk_offsets.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/result_writer.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/row_chunks.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/row_former.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/size_estimate.h"

namespace tf_csr_ops::cpu {

// Threads take the chunks in ascending order, and form each in a chunk buffer. Once all the chunks
// before it have been formed, its offset is known and it is copied out. Until then its thread goes
// on with other chunks in other buffers. A thread waits only for chunks that another has already
// begun, so there is no deadlock even if a busy pool runs the tasks one after the other.
//
// If the result's size must be estimated, the threads take a sample of the chunks first. The one
// that finishes the sample allocates the result, while the others go on forming chunks.
template <typename S, typename Semiring>
class ChunkedProduct {
 public:
  // Gives the writer for a result of about this many entries. Any thread may be the one to call it.
  using OpenResult = std::function<const ResultWriter&(int64_t capacity)>;

  ChunkedProduct(const Device& device, const Product& product, int64_t* row_pointers)
      : device_(device),
        row_pointers_(row_pointers),
        chunks_(SplitHubs(device, product, CutIntoChunks(device, product))),
        whole_(Total(chunks_)),
        threads_(std::clamp<int64_t>(
            std::min(device.TaskCount(TaskWork(whole_.work)), chunk_count()), 1, device.threads())),
        fresh_former_(device, product, whole_) {
    PreferHugePages(row_pointers, whole_.end * sizeof(int64_t));
    row_pointers[0] = 0;
  }

  int64_t terms() const { return whole_.terms; }

  // Forms the chunks, and returns the result's number of entries. It always writes the row
  // pointers. The entries are complete only if that number is within the writer's capacity.
  int64_t Write(const ResultWriter& writer) {
    return Write({}, [&](int64_t) -> const ResultWriter& { return writer; });
  }

  // The same, for a result that `open` allocates once its size has been estimated.
  int64_t EstimateAndWrite(const OpenResult& open) {
    return Write(SampleChunks(chunk_count(), threads_), open);
  }

  // The symbolic phase: it forms the chunks as Write does, but keeps only the row pointers.
  int64_t CountEntries() { return Write(ResultWriter()); }

  void AddTo(RowTally& tally) const { counts_.AddTo(tally, !kIsComplex<S>); }

 private:
  // A thread may have kAlwaysWaiting chunks that wait for their offsets, and beyond that all
  // threads together one in kWaitingShare of all chunks. Allowing more takes more memory. Allowing
  // fewer stalls the threads sooner behind one slow chunk.
  static constexpr int64_t kWaitingShare = 16;
  static constexpr size_t kAlwaysWaiting = 4;
  // The room that a buffer starts with. With less, it would grow many times, through an allocator
  // that all threads share. With more, it would hold memory that most chunks do not need.
  static constexpr int64_t kFirstBufferEntries = 1 << 15;

  // A chunk that is to be copied to the result. A sampled one has no buffer here.
  struct Formed {
    int64_t chunk;
    std::optional<ChunkBuffer<S>> buffer;
  };

  // What the threads share during one pass over the chunks.
  struct Pass {
    Pass(int64_t chunks, const std::vector<int64_t>& sample)
        : sample(sample), sample_sizes(sample.size()), sampled(chunks), offsets(chunks) {}

    const std::vector<int64_t>& sample;
    std::vector<int64_t> sample_sizes;
    std::vector<std::optional<ChunkBuffer<S>>> sampled;  // By chunk, until it has been copied out.
    std::atomic<size_t> next_in_sample{0}, formed_in_sample{0};
    std::atomic<int64_t> next{0};  // The first chunk that no thread has come to.
    ChunkOffsets offsets;
    const ResultWriter* writer = nullptr;  // It is set before any offset is known.
  };

  // One thread's state during a pass. The thread frees it too, which the others would wait for if
  // one thread did it for all.
  struct Worker {
    RowFormer<S, Semiring> former;
    std::deque<Formed> waiting;         // In ascending order.
    std::vector<ChunkBuffer<S>> spare;  // Buffers that are free for another chunk.
  };

  int64_t chunk_count() const { return chunks_.size(); }

  int64_t Write(const std::vector<int64_t>& sample, const OpenResult& open) {
    Pass pass(chunk_count(), sample);
    const auto open_result = [&] {
      pass.writer =
          &open(sample.empty() ? 0 : EstimateCapacity(chunks_, sample, pass.sample_sizes));
      pass.offsets.Open();
    };
    if (sample.empty()) open_result();
    std::mutex counts_mutex;
    device_.RunTasks(threads_, [&](int64_t, int) {
      try {
        Worker worker{fresh_former_, {}, {}};
        if (FormSample(worker, pass)) open_result();
        Work(worker, pass);
        const std::lock_guard lock(counts_mutex);
        counts_ += worker.former.counts();
      } catch (...) {
        pass.next_in_sample = sample.size();
        pass.next = chunk_count();
        pass.offsets.Abandon();
        throw;
      }
    });
    return pass.offsets[chunk_count()];
  }

  // Forms a chunk. Its row pointers are left relative to the chunk's own start.
  ChunkBuffer<S> Form(Worker& worker, int64_t chunk) {
    device_.ThrowIfCancelled();
    ChunkBuffer<S> buffer(device_.allocator());
    if (!worker.spare.empty()) {
      buffer = std::move(worker.spare.back());
      worker.spare.pop_back();
    }
    buffer.Clear();
    buffer.Reserve(std::min(chunks_[chunk].terms, kFirstBufferEntries));
    worker.former.Form(chunks_[chunk], buffer, row_pointers_ + 1);
    return buffer;
  }

  // Forms one thread's share of the sample. Returns whether that has completed it.
  bool FormSample(Worker& worker, Pass& pass) {
    for (size_t i; (i = pass.next_in_sample++) < pass.sample.size();) {
      const int64_t chunk = pass.sample[i];
      ChunkBuffer<S> buffer = Form(worker, chunk);
      pass.sample_sizes[i] = buffer.size();
      pass.offsets.Publish(chunk, buffer.size());
      if (2 * buffer.size() < buffer.capacity()) {  // It may be held for long, so it is cut to fit.
        pass.sampled[chunk] = buffer.Copy(buffer.size());
        worker.spare.push_back(std::move(buffer));
      } else {
        pass.sampled[chunk] = std::move(buffer);
      }
      if (++pass.formed_in_sample == pass.sample.size()) return true;
    }
    return false;
  }

  // One thread's loop: it forms the next chunk, and places those of its chunks that are ready.
  void Work(Worker& worker, Pass& pass) {
    std::deque<Formed>& waiting = worker.waiting;
    ChunkOffsets& offsets = pass.offsets;
    const size_t max_waiting = kAlwaysWaiting + chunks_.size() / (kWaitingShare * threads_);
    for (bool more = true; more;) {
      const int64_t chunk = pass.next++;
      more = chunk < chunk_count();
      if (more && std::binary_search(pass.sample.begin(), pass.sample.end(), chunk)) {
        waiting.push_back({chunk, std::nullopt});
      } else if (more) {
        waiting.push_back({chunk, Form(worker, chunk)});
        offsets.Publish(chunk, waiting.back().buffer->size());
      }
      // It waits for an offset only if there is nothing left to form, or too much is waiting.
      while (!waiting.empty() &&
             (!more || waiting.size() > max_waiting || offsets.IsKnown(waiting.front().chunk))) {
        auto& [first, buffer] = waiting.front();
        if (!offsets.Await(first)) return;
        Place(chunks_[first], buffer ? *buffer : *pass.sampled[first], offsets[first],
              *pass.writer);
        if (buffer) worker.spare.push_back(std::move(*buffer));
        pass.sampled[first].reset();
        waiting.pop_front();
      }
    }
  }

  // Moves a chunk's row pointers to its offset, and copies its entries there.
  void Place(const Chunk& chunk, const ChunkBuffer<S>& buffer, int64_t offset,
             const ResultWriter& writer) const {
    int64_t* row_ends = row_pointers_ + 1;
    for (int32_t row = chunk.begin, end = chunk.end; row < end; ++row) row_ends[row] += offset;
    writer.Write(offset, buffer.cols(), buffer.sums(), buffer.size());
  }

  const Device& device_;
  int64_t* row_pointers_;
  const std::vector<Chunk> chunks_;
  const Chunk whole_;
  const int threads_;
  const RowFormer<S, Semiring> fresh_former_;  // Each thread gets a copy.
  RowCounts counts_{};
};

}  // namespace tf_csr_ops::cpu
