// SampleNeighbors, in three steps: draw the entries, number the nodes that they lead to, and sort
// each row by those numbers.
#pragma once

#include <cstdint>
#include <vector>

#include "tf_csr_ops/cc/core/base/random.h"
#include "tf_csr_ops/cc/core/device/new_entries.h"
#include "tf_csr_ops/cc/core/format/index_list.h"
#include "tf_csr_ops/cc/core/format/some_rows.h"
#include "tf_csr_ops/cc/core/minibatch/compact.h"
#include "tf_csr_ops/cc/core/minibatch/minibatch.h"

namespace tf_csr_ops {

// A set of numbers that are not negative, as a hash table in memory that the caller provides.
class SmallSet {
 public:
  static constexpr int kSlotsPerMember = 2;

  TF_CSR_HOST_DEVICE SmallSet(int32_t* slots, int64_t members)
      : slots_(slots), size_(kSlotsPerMember * members) {
    for (uint64_t i = 0; i < size_; ++i) slots_[i] = kEmpty;
  }

  // Returns whether the number is new.
  TF_CSR_HOST_DEVICE bool Insert(int32_t number) {
    // Multiplying by the golden ratio scatters consecutive numbers.
    uint64_t i = static_cast<uint32_t>(number * 0x9e3779b9u) * size_ >> 32;
    while (slots_[i] != kEmpty && slots_[i] != number) i = i + 1 < size_ ? i + 1 : 0;
    const bool is_new = slots_[i] == kEmpty;
    slots_[i] = number;
    return is_new;
  }

 private:
  static constexpr int32_t kEmpty = -1;

  int32_t* slots_;
  uint64_t size_;
};

// Fills `places` with `count` distinct numbers below `size`, where each such set is equally likely.
//
// This is Floyd's algorithm, which takes one step for each draw however large the size is. Step by
// step it widens the range by one number, and draws from it. If the draw is taken already, it takes
// the new number instead, which cannot be.
TF_CSR_HOST_DEVICE inline void DrawDistinct(RandomSequence random, int64_t size, int64_t count,
                                            int32_t* slots, int32_t* places) {
  SmallSet taken(slots, count);
  for (int64_t draw = 0; draw < count; ++draw) {
    const int64_t newest = size - count + draw;
    places[draw] = random[draw] % (newest + 1);
    if (!taken.Insert(places[draw])) taken.Insert(places[draw] = newest);
  }
}

// The drawn entries of each row, in no order and with the graph's columns, which are not checked.
template <typename T, typename Device>
Csr DrawEntriesAs(const Device& device, const UncheckedCsr& graph,
                  const NeighborSampling sampling) {
  const UncheckedRows rows(graph);
  const int64_t height = graph.shape.rows(), width = graph.shape.cols();
  const auto row_of = [=] TF_CSR_DEVICE(int64_t i) {
    const EntryRange row = rows[FromFront(sampling.rows[i], height)];
    return row.size() <= width ? row : EntryRange{-1, -1};  // A longer one repeats a column.
  };
  const Excerpts excerpts = ListExcerpts(device, sampling.count, [=] TF_CSR_DEVICE(int64_t i) {
    const EntryRange row = row_of(i);
    return EntryRange{row.begin,
                      row.size() > sampling.fanout ? row.begin + sampling.fanout : row.end};
  });
  CheckExcerpts(device, graph, excerpts);
  const NewEntries<T> entries(device, EntryCount(device, excerpts));
  const Csr drawn =
      entries.AsMatrix(Shape({sampling.count, width}), graph.dtype, excerpts.row_pointers);

  // For each entry of a row that is not taken whole, its place within the graph's row.
  const auto place_storage = Allocate<int32_t>(device.allocator(), drawn.nnz);
  const auto slot_storage =
      Allocate<int32_t>(device.allocator(), SmallSet::kSlotsPerMember * drawn.nnz);
  int32_t *places = place_storage.get(), *slots = slot_storage.get();
  const CsrView<T> from(AsCsr(graph, nullptr)), to(drawn);
  ForEach(device, sampling.count, [=] TF_CSR_DEVICE(int64_t i) {
    const int64_t size = row_of(i).size(), first = to.row_pointers[i];
    if (size <= sampling.fanout) return;
    const RandomSequence own_sequence(RandomSequence(sampling.seed)[i]);
    DrawDistinct(own_sequence, size, sampling.fanout, slots + SmallSet::kSlotsPerMember * first,
                 places + first);
  });
  const auto write = entries.writer();
  ForEachEntry(device, drawn, [=] TF_CSR_DEVICE(int32_t i, int64_t entry) {
    const EntryRange row = row_of(i);
    const bool is_whole = row.size() <= sampling.fanout;
    const int64_t source = row.begin + (is_whole ? entry - to.row_pointers[i] : places[entry]);
    write(entry, from.cols[source], [&] { return from.values[source]; });
  });
  return drawn;
}

// One row that lists the sampled rows as columns, and then the column of each drawn entry.
template <typename Device>
Csr ListNodes(const Device& device, const UncheckedCsr& graph, const NeighborSampling sampling,
              const Csr& drawn) {
  const int64_t count = sampling.count + drawn.nnz, height = graph.shape.rows();
  const int32_t* cols = drawn.cols.get();
  return OneRow(device, count, graph.shape.cols(), [=] TF_CSR_DEVICE(int64_t i) {
    return i < sampling.count ? FromFront(sampling.rows[i], height) : cols[i - sampling.count];
  });
}

template <typename Device>
Renumbered SampleNeighbors(const Device& device, const UncheckedCsr& graph,
                           const NeighborSampling& sampling) {
  const int64_t seeds = Shape({sampling.count, 0}).rows();  // The sampled rows are the *seeds*.
  CheckIndexList(device, sampling.rows, seeds, /*axis=*/0, graph.shape);
  const Csr drawn = VisitDType(graph.dtype, [&](auto zero) {
    return DrawEntriesAs<decltype(zero)>(device, graph, sampling);
  });
  const int32_t* cols = drawn.cols.get();
  const uint32_t width = graph.shape.cols();
  const auto is_outside = [=] TF_CSR_DEVICE(int64_t entry) {
    return static_cast<uint32_t>(cols[entry]) >= width;
  };
  if (FindFirst(device, drawn.nnz, is_outside) < drawn.nnz) RejectDamaged(device, graph);

  // For each distinct node, the first seed that is this node. Other nodes keep kNotASeed.
  constexpr int32_t kNotASeed = kMaxDimension;
  const DistinctColumns distinct =
      FindDistinctColumns(device, ListNodes(device, graph, sampling, drawn));
  const int32_t* node_of = distinct.places.get();
  const auto seed_storage =
      Tabulate<int32_t>(device, distinct.count, [] TF_CSR_DEVICE(int64_t) { return kNotASeed; });
  int32_t* seed_of = seed_storage.get();
  ForEach(device, seeds, [=] TF_CSR_DEVICE(int64_t i) { AtomicMin(seed_of + node_of[i], i); });
  const Subset subset = SubsetWhere(device, distinct.count, [=] TF_CSR_DEVICE(int64_t node) {
    return seed_of[node] == kNotASeed;
  });
  const SubsetView others = subset.view();

  const auto columns = Allocate<int64_t>(device.allocator(), seeds + subset.size);
  const int64_t* old_numbers = distinct.columns.get();
  int64_t* listed = columns.get();
  ForEach(device, seeds, [=] TF_CSR_DEVICE(int64_t i) { listed[i] = old_numbers[node_of[i]]; });
  ForEachRange(device, distinct.count, [=] TF_CSR_DEVICE(int64_t begin, int64_t end) {
    others.ForEachMember(begin, end, [=](int64_t node, int64_t place) {
      listed[seeds + place] = old_numbers[node];
    });
  });
  const auto new_cols = Tabulate<int32_t>(device, drawn.nnz, [=] TF_CSR_DEVICE(int64_t entry) {
    const int32_t node = node_of[seeds + entry];
    return others.Contains(node) ? seeds + others.CountBefore(node) : seed_of[node];
  });

  const CanonicalCsr block =
      Canonicalize(device, WithColumns(drawn, new_cols, seeds + subset.size));
  if (block.nnz < drawn.nnz) RejectDamaged(device, graph);
  return {block, columns};
}

}  // namespace tf_csr_ops
