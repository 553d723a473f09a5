// The fuzzer's trials of indexing, assembling and sampling.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <vector>

#include "tests/core/fuzz_entries.h"
#include "tf_csr_ops/cc/core/assembly/assembly.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/indexing/indexing.h"
#include "tf_csr_ops/cc/core/minibatch/minibatch.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops::fuzz {

// Some of these operations read only a part of a matrix. They may take a damaged one, and must then
// only stay within bounds.
template <typename T>
class EverydayTrial {
 public:
  EverydayTrial(Choices& choices, DType dtype, const cpu::Device& device, const Shape& shape)
      : choices_(choices),
        device_(device),
        dtype_(dtype),
        m_(choices, dtype, shape),
        n_(choices, dtype, shape) {}

  void Run() {
    using Self = EverydayTrial;
    constexpr void (Self::* kOperations[])() = {&Self::ByKey,         &Self::ByPosition,
                                                &Self::ByJoining,     &Self::ByPadding,
                                                &Self::ByMultiplying, &Self::BySampling};
    try {
      (this->*kOperations[choices_.Below(std::size(kOperations))])();
    } catch (const Error& error) {
      const bool is_due =
          error.code() == ErrorCode::kResourceExhausted ||
          (error.code() == ErrorCode::kInvalidArgument && !(IsCanonical(m_) && IsCanonical(n_)));
      if (!is_due) throw;
    }
  }

 private:
  bool IsCanonical(const Matrix<T>& m) const {
    return m.IsSound() && Validate(device_, {m.input()})[0].is_canonical;
  }

  std::vector<int64_t> Indices(int64_t size, int64_t count) {
    std::vector<int64_t> indices(size > 0 ? count : 0);
    for (int64_t& index : indices) index = choices_.Below(2 * size) - size;
    return indices;
  }

  // The places along an axis at which the key takes an index.
  static std::vector<int32_t> PlacesOf(int64_t index, const AxisKey& key, int64_t size) {
    std::vector<int32_t> places;
    if (key.kind == AxisKey::kList) {
      for (int64_t i = 0; i < key.count; ++i) {
        if ((key.indices[i] + size) % size == index) places.push_back(i);
      }
    } else if (const int64_t i = (index - key.start) / key.step;
               i >= 0 && i < key.count && key.start + i * key.step == index) {
      places.push_back(i);
    }
    return places;
  }

  void ByKey() {
    const Dims& dims = m_.shape.dims();
    const int listed = choices_.Below(dims.size() + 1);
    std::vector<int64_t> list;
    IndexKey key;
    for (const int64_t size : dims) {
      const auto bound = [&] {
        return choices_.OneOf({AxisKey::kOmitted, choices_.Below(4 * size) - 2 * size});
      };
      if (static_cast<int>(key.size()) == listed) {
        list = Indices(size, choices_.Below(40));
        key.push_back(AxisKey::List(list.data(), list.size()));
      } else {
        key.push_back(AxisKey::Slice(bound(), bound(), choices_.OneOf({1, 1, 1, 3, -1, -2}), size));
      }
    }
    const Csr result = Index(device_, m_.input(), key);
    if (!IsCanonical(m_)) return;
    if (key.size() == 2) key.insert(key.begin(), AxisKey::Slice(0, 1, 1, 1));
    Entries expected;
    for (const auto& [at, value] : EntriesOf(m_)) {
      for (const int32_t member : PlacesOf(at[0], key[0], m_.shape.members())) {
        for (const int32_t row : PlacesOf(at[1], key[1], m_.shape.rows())) {
          for (const int32_t col : PlacesOf(at[2], key[2], m_.shape.cols()))
            expected[{member, row, col}] = value;
        }
      }
    }
    ExpectEntries<T>(result, expected);
  }

  void ByPosition() {
    const Shape& shape = m_.shape;
    if (shape.tall_rows() == 0 || shape.cols() == 0) return;
    const int64_t count = choices_.OneOf({1, 3, 60});
    std::vector<int64_t> by_axis, places(count);
    for (const int64_t size : shape.dims()) {
      for (int64_t i = 0; i < count; ++i) by_axis.push_back(choices_.Below(size));
    }
    std::vector<T> values(count);
    Find(device_, m_.input(), {by_axis.data(), count}, places.data(), values.data());
    if (!IsCanonical(m_)) return;
    Entries entries = EntriesOf(m_);
    const int64_t* cols = &by_axis.back() + 1 - count;
    for (int64_t i = 0; i < count; ++i) {
      const Position at{int32_t(shape.rank() == 3 ? by_axis[i] : 0), int32_t(cols[i - count]),
                        int32_t(cols[i])};
      const auto found = entries.find(at);
      const bool is_stored = found != entries.end();
      EXPECT(places[i] == (is_stored ? std::distance(entries.begin(), found) : -1));
      EXPECT(IsRounded(values[i], is_stored ? found->second : 0));
    }
  }

  void ByJoining() {
    const Shape& shape = m_.shape;
    const bool adds_rows = shape.cols() > kMaxDimension / 2 || choices_.OneIn(2);
    const bool adds_cols = shape.cols() <= kMaxDimension / 2 && (!adds_rows || choices_.OneIn(2));
    Dims axes;
    if (adds_rows) axes.push_back(-2);
    if (adds_cols) axes.push_back(-1);
    const std::vector<UncheckedCsr> parts{m_.input(), n_.input()};
    const Csr result = Join(device_, parts, Joint(parts, axes));
    Entries expected = EntriesOf(m_);
    for (const auto& [at, value] : EntriesOf(n_)) {
      expected[{at[0], at[1] + adds_rows * shape.rows(), at[2] + adds_cols * shape.cols()}] = value;
    }
    ExpectEntries<T>(result, expected);
  }

  void ByPadding() {
    const CanonicalCsr m = Canonical(device_, m_.input());
    Dims dims = m.shape.dims();
    for (int64_t& size : dims) size = std::min(size + choices_.Below(3), kMaxDimension);
    const Shape shape(dims);
    const int64_t room = int64_t{shape.tall_rows() - m.shape.tall_rows()} * shape.cols();
    const int64_t nnz = m.nnz + choices_.Below(std::min<int64_t>(room, 500) + 1);
    const CanonicalCsr padded = Pad(device_, m, shape, nnz);
    EXPECT(padded.nnz == nnz);
    IndexKey own;
    for (const int64_t size : m.shape.dims()) own.push_back(AxisKey::Slice(0, size, 1, size));
    ExpectEntries<T>(Index(device_, padded.AsUnchecked("padded"), own), EntriesOf(m_));
  }

  void ByMultiplying() {
    const CanonicalCsr m = Canonical(device_, m_.input()), n = Canonical(device_, n_.input());
    const Entries other = EntriesOf(n_);
    Entries expected;
    for (const auto& [at, value] : EntriesOf(m_)) {
      if (other.count(at) && at[2] >= at[1]) expected[at] = value * other.at(at);
    }
    ExpectEntries<T>(Band(device_, Multiply(device_, m, n), 0, kMaxDimension), expected);
  }

  void BySampling() {
    if (m_.shape.rank() != 2 || m_.shape.rows() > m_.shape.cols()) return;
    const int64_t height = m_.shape.rows(), fanout = choices_.OneOf({0, 1, 5, 100});
    const std::vector<int64_t> rows = Indices(height, choices_.Below(30));
    const int64_t seed[] = {choices_.Below(99), 0}, count = rows.size();
    const Renumbered sample =
        SampleNeighbors(device_, m_.input(), {rows.data(), count, fanout, seed});
    if (!IsCanonical(m_)) return;
    const Entries entries = EntriesOf(m_);
    const CsrView<T> block(sample.matrix);
    for (int64_t i = 0; i < count; ++i) {
      const int32_t row = (rows[i] + height) % height;
      EXPECT(sample.columns[i] == row);
      EXPECT(block.Row(i).size() ==
             std::min(m_.row_pointers[row + 1] - m_.row_pointers[row], fanout));
      for (int64_t e = block.Row(i).begin; e < block.Row(i).end; ++e) {
        EXPECT(IsRounded(block.values[e],
                         entries.at({0, row, int32_t(sample.columns[block.cols[e]])})));
      }
    }
  }

  Choices& choices_;
  const cpu::Device& device_;
  DType dtype_;
  Matrix<T> m_, n_;
};

}  // namespace tf_csr_ops::fuzz
