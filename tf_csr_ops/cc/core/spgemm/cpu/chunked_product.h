// Forms a product's chunks on all threads, and puts them into the result in order.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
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
template <typename S, typename Semiring>
class ChunkedProduct {
 public:
  ChunkedProduct(const Device& device, const Product& product, int64_t* row_pointers)
      : device_(device), row_pointers_(row_pointers), chunks_(CutIntoChunks(device, product)) {
    SplitHubs(device, product, chunks_);
    sampled_.resize(chunk_count());
    const Chunk whole = Total(chunks_);
    const int64_t threads =
        std::min<int64_t>({device.threads(), device.TaskCount(whole.work), chunk_count()});
    workers_ =
        std::vector<Worker>(threads, {RowFormer<S, Semiring>(device, product, whole), {}, {}});
    PreferHugePages(row_pointers, whole.end * sizeof(int64_t));
    row_pointers[0] = 0;
  }

  int64_t terms() const { return Total(chunks_).terms; }

  // Forms a sample of the chunks and keeps it for Write. Returns how many entries to make room for.
  int64_t FormSample() {
    const std::vector<int64_t> sample = SampleChunks(chunk_count(), device_.threads());
    std::vector<int64_t> sizes(sample.size());
    std::atomic<size_t> next{0};
    device_.RunTasks(workers_.size(), [&](int64_t task, int) {
      for (size_t i; (i = next++) < sample.size();) {
        ChunkBuffer<S> buffer = Form(workers_[task], sample[i]);
        sizes[i] = buffer.size();
        sampled_[sample[i]] = buffer.Copy(buffer.size());
        workers_[task].spare.push_back(std::move(buffer));
      }
    });
    return EstimateCapacity(chunks_, sample, sizes);
  }

  // Forms the chunks, and returns the result's number of entries. It always writes the row
  // pointers. The entries are complete only if that number is within the writer's capacity.
  int64_t Write(const ResultWriter& writer) {
    ChunkOffsets offsets(chunk_count());
    std::atomic<int64_t> next{0};
    device_.RunTasks(workers_.size(), [&](int64_t task, int) {
      try {
        Work(workers_[task], next, offsets, writer);
      } catch (...) {
        next = chunk_count();
        offsets.Abandon();
        throw;
      }
    });
    return offsets[chunk_count()];
  }

  // The symbolic phase: it forms the chunks as Write does, but keeps only the row pointers.
  int64_t CountEntries() { return Write(ResultWriter()); }

  void AddTo(RowTally& tally) const {
    for (const Worker& worker : workers_) worker.former.AddTo(tally);
  }

 private:
  // A thread may have kAlwaysWaiting chunks that wait for their offsets, and beyond that all
  // threads together one in kWaitingShare of all chunks. Allowing more takes more memory. Allowing
  // fewer stalls the threads sooner behind one slow chunk.
  static constexpr int64_t kWaitingShare = 16;
  static constexpr size_t kAlwaysWaiting = 4;
  // The room that a buffer starts with. With less, it would grow many times, through an allocator
  // that all threads share. With more, it would hold memory that most chunks do not need.
  static constexpr int64_t kFirstBufferEntries = 1 << 15;

  // A chunk that has been formed, but not yet copied to the result.
  struct Formed {
    int64_t chunk;
    ChunkBuffer<S> buffer;
    bool was_sampled;  // Its buffer is then an exact fit, and not worth using again.
  };

  // One thread's state. It is aligned so that no two threads write to the same cache line.
  struct alignas(128) Worker {
    RowFormer<S, Semiring> former;
    std::deque<Formed> waiting;         // In ascending order.
    std::vector<ChunkBuffer<S>> spare;  // Buffers that are free for another chunk.
  };

  int64_t chunk_count() const { return chunks_.size(); }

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

  // One thread's loop: it forms the `next` chunk, and places those of its chunks that are ready.
  void Work(Worker& worker, std::atomic<int64_t>& next, ChunkOffsets& offsets,
            const ResultWriter& writer) {
    std::deque<Formed>& waiting = worker.waiting;
    const size_t max_waiting = kAlwaysWaiting + chunks_.size() / (kWaitingShare * workers_.size());
    for (bool more = true; more;) {
      const int64_t chunk = next++;
      more = chunk < chunk_count();
      if (more) {
        std::optional<ChunkBuffer<S>> sampled = std::exchange(sampled_[chunk], std::nullopt);
        waiting.push_back(
            {chunk, sampled ? std::move(*sampled) : Form(worker, chunk), sampled.has_value()});
        offsets.Publish(chunk, waiting.back().buffer.size());
      }
      // It waits for an offset only if there is nothing left to form, or too much is waiting.
      while (!waiting.empty() &&
             (!more || waiting.size() > max_waiting || offsets.IsKnown(waiting.front().chunk))) {
        Formed& first = waiting.front();
        if (!offsets.Await(first.chunk)) return;
        Place(first, offsets[first.chunk], writer);
        if (!first.was_sampled) worker.spare.push_back(std::move(first.buffer));
        waiting.pop_front();
      }
    }
  }

  // Moves a chunk's row pointers to its offset, and copies its entries there.
  void Place(const Formed& formed, int64_t offset, const ResultWriter& writer) const {
    const Chunk& chunk = chunks_[formed.chunk];
    int64_t* row_ends = row_pointers_ + 1;
    for (int32_t row = chunk.begin, end = chunk.end; row < end; ++row) row_ends[row] += offset;
    writer.Write(offset, formed.buffer.cols(), formed.buffer.sums(), formed.buffer.size());
  }

  const Device& device_;
  int64_t* row_pointers_;
  std::vector<Chunk> chunks_;
  std::vector<Worker> workers_;
  // By chunk: the entries that FormSample formed, until Write takes them.
  std::vector<std::optional<ChunkBuffer<S>>> sampled_;
};

}  // namespace tf_csr_ops::cpu
