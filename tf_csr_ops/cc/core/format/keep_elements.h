// Making a matrix of some of the elements of a dense array, or of some entries of another matrix.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/device/new_entries.h"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops {

// A bit for each element that is kept. The number of bits before one is its place in the result.
struct KeptElements {
  static constexpr int kWordBits = 32;

  TF_CSR_HOST_DEVICE bool Contains(uint64_t i) const {
    return words[i / kWordBits] >> i % kWordBits & 1;
  }

  TF_CSR_HOST_DEVICE int64_t CountBefore(uint64_t i) const {
    return before[i / kWordBits] + PopCount(words[i / kWordBits] & ~(~0u << i % kWordBits));
  }

  uint32_t* words;
  int64_t* before;  // For each word, and for the end, the number of set bits before it.
};

// Keeps each of `count` elements for which is_kept(element) holds. It waits for a GPU's stream.
// Rows start at row_start(tall_row) in `values`, and an element's column is col_of(element).
template <typename T, typename Device, typename IsKept, typename RowStart, typename ColOf>
CanonicalCsr KeepElements(const Device& device, const Shape& shape, DType dtype, const T* values,
                          int64_t count, IsKept is_kept, RowStart row_start, ColOf col_of) {
  constexpr int kWordBits = KeptElements::kWordBits;
  const int64_t word_count = count / kWordBits + 1;
  const auto words = Allocate<uint32_t>(device.allocator(), word_count);
  const auto before = Allocate<int64_t>(device.allocator(), word_count + 1);
  const KeptElements kept{words.get(), before.get()};
  device.Zero(kept.before, sizeof(int64_t));
  ForEach(device, word_count, [=] TF_CSR_HOST_DEVICE(int64_t w) {
    uint32_t word = 0;
    for (int bit = 0; bit < kWordBits && w * kWordBits + bit < count; ++bit) {
      word |= uint32_t{is_kept(w * kWordBits + bit)} << bit;
    }
    kept.words[w] = word;
    kept.before[w + 1] = PopCount(word);
  });
  PrefixSum(device, kept.before + 1, word_count);

  const auto row_pointers = Tabulate<int64_t>(
      device, shape.tall_rows() + int64_t{1},
      [=] TF_CSR_HOST_DEVICE(int64_t row) { return kept.CountBefore(row_start(row)); });
  const NewEntries<T> entries(device, ReadOnHost(device, kept.before + word_count));
  const auto write = entries.writer();
  ForEach(device, count, [=] TF_CSR_HOST_DEVICE(int64_t i) {
    if (kept.Contains(i)) write(kept.CountBefore(i), col_of(i), [&] { return values[i]; });
  });
  return AssumeCanonical(device, entries.AsMatrix(shape, dtype, row_pointers));
}

// KeepElements for the entries of a matrix.
template <typename T, typename Device, typename IsKept>
CanonicalCsr KeepEntries(const Device& device, const CanonicalCsr& m, IsKept is_kept) {
  const int64_t* row_pointers = m.row_pointers.get();
  const int32_t* cols = m.cols.get();
  const auto row_start = [=] TF_CSR_HOST_DEVICE(int64_t row) { return row_pointers[row]; };
  const auto col_of = [=] TF_CSR_HOST_DEVICE(int64_t entry) { return cols[entry]; };
  return KeepElements(device, m.shape, m.dtype, m.values_as<T>(), m.nnz, is_kept, row_start,
                      col_of);
}

}  // namespace tf_csr_ops
