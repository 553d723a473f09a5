// Turns a fuzzer's bytes into matrices: mostly sound, so that they get past the checks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "tf_csr_ops/cc/core/base/csr.h"

namespace tf_csr_ops::fuzz {

// Past their end, the bytes repeat with a twist, so that a short input can make a large matrix.
class Choices {
 public:
  Choices(const uint8_t* bytes, size_t size) : bytes_(bytes), size_(size) {}

  // From [0, count), or 0 if that is empty.
  int64_t Below(int64_t count) {
    uint64_t value = 0;
    for (int64_t rest = count - 1; rest > 0; rest >>= 8) value = value << 8 | NextByte();
    return count > 0 ? value % count : 0;
  }

  int64_t OneOf(std::initializer_list<int64_t> options) {
    return options.begin()[Below(options.size())];
  }

  bool OneIn(int count) { return Below(count) == count - 1; }

 private:
  uint8_t NextByte() {
    const size_t place = taken_++;
    return size_ == 0 ? 0 : bytes_[place % size_] + place / size_ * (place % 251);
  }

  const uint8_t* bytes_;
  size_t size_, taken_ = 0;
};

template <typename T>
T FromReal(double real) {
  Sum<T> value{};
  if constexpr (kIsComplex<T>) {
    value.real = real;
  } else {
    value = real;
  }
  return T(value);
}

template <typename T>
T SmallInteger(Choices& choices) {
  return FromReal<T>(choices.Below(7) - 3);
}

template <typename T>
class Matrix {
 public:
  Matrix(Choices& choices, DType dtype, Shape shape) : shape(shape), dtype_(dtype) {
    const int64_t max_row =
        std::min<int64_t>(choices.OneOf({2, 6, 40, 300}), int64_t{2} * shape.cols());
    const int64_t max_step = choices.OneOf({1, 3, 100, shape.cols() / 8, shape.cols()});
    const bool sorts = !choices.OneIn(4);
    for (int32_t row = 0; row < shape.tall_rows(); ++row) {
      int64_t col = choices.Below(shape.cols());
      for (int64_t i = choices.Below(max_row + 1); i > 0; --i) {
        cols.push_back(col = (col + 1 + choices.Below(max_step)) % shape.cols());
      }
      if (sorts) {
        std::sort(cols.begin() + row_pointers.back(), cols.end());
        cols.erase(std::unique(cols.begin() + row_pointers.back(), cols.end()), cols.end());
      }
      row_pointers.push_back(cols.size());
    }
    for (size_t i = 0; i < cols.size(); ++i) values.push_back(SmallInteger<T>(choices));
    if (choices.OneIn(8)) Damage(choices, row_pointers);
    if (choices.OneIn(8)) Damage(choices, cols);
    // So that a sanitizer sees any read past their ends.
    row_pointers.shrink_to_fit();
    cols.shrink_to_fit();
    values.shrink_to_fit();
  }

  bool IsSound() const {
    return row_pointers.front() == 0 && row_pointers.back() == nnz() &&
           std::is_sorted(row_pointers.begin(), row_pointers.end()) &&
           std::all_of(cols.begin(), cols.end(),
                       [&](int32_t col) { return 0 <= col && col < shape.cols(); });
  }

  int64_t nnz() const { return cols.size(); }

  UncheckedCsr input() const {
    return {"m", shape, dtype_, nnz(), row_pointers.data(), cols.data(), values.data()};
  }

  // The same, as in TensorFlow's variant. It is sound exactly if the matrix is.
  UncheckedCsr ByMember() {
    const auto narrow = [](int64_t x) { return std::clamp<int64_t>(x, -1, kMaxDimension); };
    const int64_t rows = shape.rows();
    for (int64_t member = 0; member <= shape.members(); ++member) {
      batch_pointers_.push_back(narrow(row_pointers[member * rows]));
      for (int64_t row = 0; row <= rows && member < shape.members(); ++row) {
        member_pointers_.push_back(
            narrow(narrow(row_pointers[member * rows + row]) - batch_pointers_.back()));
      }
    }
    UncheckedCsr by_member = input();
    by_member.row_pointers = MemberRowPointers{member_pointers_.data(), batch_pointers_.data()};
    return by_member;
  }

  Shape shape;
  std::vector<int64_t> row_pointers{0};
  std::vector<int32_t> cols;
  std::vector<T> values;

 private:
  template <typename Index>
  void Damage(Choices& choices, std::vector<Index>& indices) const {
    // A matrix without rows has no use for its one row pointer.
    if (indices.empty() || shape.tall_rows() == 0) return;
    Index& index = indices[choices.Below(indices.size())];
    index = choices.OneOf({-1, 0, index - int64_t{1}, index + int64_t{1}, nnz() + 1, shape.cols(),
                           kMaxDimension, -kMaxDimension - 1, INT64_MAX, INT64_MIN});
  }

  DType dtype_;
  std::vector<int32_t> member_pointers_, batch_pointers_;
};

}  // namespace tf_csr_ops::fuzz
