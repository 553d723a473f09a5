// The fuzzer's oracle: a matrix as a map from positions to values.
#pragma once

#include <array>
#include <cstdint>
#include <map>

#include "tests/core/expect.h"
#include "tests/core/fuzz_input.h"

namespace tf_csr_ops::fuzz {

using Position = std::array<int32_t, 3>;  // Member, row and column.
using Entries = std::map<Position, double>;

template <typename T>
double RealPart(T value) {
  if constexpr (kIsComplex<T>) {
    return value.real;
  } else {
    return Sum<T>(value);
  }
}

// Calls visit(position, entry).
template <typename Visit>
void ForEachEntry(const Shape& shape, const int64_t* row_pointers, const int32_t* cols,
                  Visit visit) {
  for (int32_t row = 0; row < shape.tall_rows(); ++row) {
    for (int64_t e = row_pointers[row]; e < row_pointers[row + 1]; ++e) {
      visit(Position{row / shape.rows(), row % shape.rows(), cols[e]}, e);
    }
  }
}

inline Position TransposedIf(bool transpose, Position at) {
  return transpose ? Position{at[0], at[2], at[1]} : at;
}

template <typename T>
Entries EntriesOf(const Matrix<T>& m, bool transpose = false) {
  EXPECT(m.IsSound());
  Entries entries;
  ForEachEntry(m.shape, m.row_pointers.data(), m.cols.data(), [&](Position at, int64_t e) {
    entries[TransposedIf(transpose, at)] += RealPart(m.values[e]);
  });
  return entries;
}

template <typename T>
bool IsRounded(T value, double exact) {
  return RealPart(value) == RealPart(FromReal<T>(exact));
}

// Also that it is canonical.
template <typename T>
void ExpectEntries(const Csr& m, const Entries& entries) {
  EXPECT(m.nnz == static_cast<int64_t>(entries.size()) &&
         m.row_pointers[m.shape.tall_rows()] == m.nnz);
  auto next = entries.begin();
  ForEachEntry(m.shape, m.row_pointers.get(), m.cols.get(), [&](Position at, int64_t e) {
    EXPECT(at == next->first && IsRounded(m.values_as<T>()[e], next->second));
    ++next;
  });
}

}  // namespace tf_csr_ops::fuzz
