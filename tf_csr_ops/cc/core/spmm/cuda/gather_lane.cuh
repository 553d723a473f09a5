// The argument of the gathering kernel, and the part of the dense matrices that one lane works on.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/device/cuda/packs.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/gather_plan.cuh"
#include "tf_csr_ops/cc/core/spmm/cuda/row_analysis.cuh"

namespace tf_csr_ops::cuda {

template <typename T, int kPackSize>
struct Gather : GatherPlan {
  Links links;
  const T *values, *c;  // The values of S, and the elements of C.
  T* r;
  RowAnalysis analysis;
  // [layers][tiles][2][groups.lanes()]: the sums of the two parts of split rows that a tile can
  // have.
  Pack<Sum<T>, kPackSize>* parts;
  uint32_t first_layer, layers;  // Those that this launch takes.
  bool follows_slabs;            // Whether slab_gather.cuh has had its turn before.
};

// A lane has the same pack in each row of C and of R: that of its rank, in its layer's panel.
template <typename T, int kPackSize>
class GatherLane {
 public:
  using Elements = Pack<T, kPackSize>;
  using Sums = Pack<Sum<T>, kPackSize>;

  __device__ explicit GatherLane(const Gather<T, kPackSize>& gather) : gather_(gather) {
    const uint32_t layer = gather.first_layer + GridLayer();
    repeat_ = layer < gather.panels ? 0 : layer / gather.panels;
    const uint32_t first = (layer - repeat_ * gather.panels) * gather.groups.lanes() * kPackSize;
    column_ = first + gather.groups.rank() * kPackSize;
    // A lane beyond the width reads what the first of its group does, and writes nothing.
    c_ = Formed(gather.c + (column_ < gather.links.width ? column_ : first));
  }

  // The same lane, but its rows of C count from this tall row on.
  __device__ GatherLane From(int32_t c_row) const {
    GatherLane moved = *this;
    moved.c_ = Formed(InRow(c_, c_row));
    return moved;
  }

  // Whether rows and columns of S differ from the tall rows of R and C that they stand for.
  __device__ bool has_offsets() const { return gather_.links.members > 1 || repeat_ > 0; }

  __device__ Links::Offsets OffsetsOfMember(int32_t member) const {
    return gather_.links.OffsetsOf(member, repeat_);
  }

  __device__ Links::Offsets OffsetsOfRow(int32_t tall_row) const {
    return has_offsets() ? OffsetsOfMember(tall_row / gather_.links.member_rows) : Links::Offsets{};
  }

  __device__ Elements Load(uint32_t c_row) const { return Elements::Load(InRow(c_, c_row)); }

  // The store is marked as streaming, so that R leaves the cache before the rows of C do.
  __device__ void Store(const Sums& sums, uint32_t r_row) const {
    if (column_ >= gather_.links.width) return;
    T* to = InRow(gather_.r + column_, r_row);
    const Elements elements = sums.template As<T>();
    if constexpr (sizeof(Elements) == sizeof(int4)) {
      __stcs(reinterpret_cast<int4*>(to), BitCast<int4>(elements));
    } else {
      elements.Store(to);
    }
  }

 private:
  // A row has less than 4 GiB, so one instruction forms the address.
  template <typename Element>
  __device__ Element* InRow(Element* first, uint32_t row) const {
    using Byte = std::conditional_t<std::is_const_v<Element>, const char, char>;
    const uint32_t row_bytes = gather_.links.width * sizeof(T);
    return reinterpret_cast<Element*>(reinterpret_cast<Byte*>(first) + uint64_t{row} * row_bytes);
  }

  const Gather<T, kPackSize>& gather_;
  int32_t repeat_;
  uint32_t column_;  // The first of its pack.
  const T* c_;
};

// The sums of a row that has no entries.
template <typename Semiring, typename Sums>
__device__ Sums SumsOfEmptyRow() {
  Sums sums{};
  if (!kZeroesEmptyRows<Semiring>) SetToIdentity<Semiring>(sums);
  return sums;
}

}  // namespace tf_csr_ops::cuda
