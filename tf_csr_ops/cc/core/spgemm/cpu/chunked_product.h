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

// Forms a product's chunks on all threads, and puts them in order.
//
// Threads take chunks in turn and form each on a buffer. Once the chunks before it have been
// formed, its offset is known and it is copied out. Until then its thread goes on with other
// buffers. A thread waits only for chunks that are under way, so a busy pool cannot deadlock it.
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

  // Writes the row pointers, and the entries if they all fit. Returns their number.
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

  void AddTo(RowTally& tally) const {
    for (const Worker& worker : workers_) worker.former.AddTo(tally);
  }

 private:
  // Buffers that wait for their offsets hold at most this share of the result, or a few chunks.
  static constexpr int64_t kWaitingShare = 16;
  static constexpr size_t kAlwaysWaiting = 4;
  // A buffer that grew from nothing would take a dozen turns at the allocator that all threads
  // share.
  static constexpr int64_t kFirstBufferEntries = 1 << 15;

  struct Formed {
    int64_t chunk;
    ChunkBuffer<S> buffer;
    bool was_sampled;
  };

  struct alignas(128) Worker {  // Threads must not share cache lines.
    RowFormer<S, Semiring> former;
    std::deque<Formed> waiting;
    std::vector<ChunkBuffer<S>> spare;
  };

  int64_t chunk_count() const { return chunks_.size(); }

  // Leaves the chunk's row pointers counted from its own start.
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
  std::vector<std::optional<ChunkBuffer<S>>> sampled_;  // By chunk.
};

}  // namespace tf_csr_ops::cpu
