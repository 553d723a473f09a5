// A warp's walk over the triangles of one tile of X.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/device/cuda/atomic_add.cuh"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"
#include "tf_csr_ops/cc/core/masked/cuda/intersection.cuh"
#include "tf_csr_ops/cc/core/masked/cuda/row_bitmaps.cuh"
#include "tf_csr_ops/cc/core/masked/cuda/warp_reduce.cuh"

namespace tf_csr_ops::cuda {

template <typename T>
struct IndexedTriangles : TiledTriangles<T> {
  // Of the searched row, or RowBitmaps::kNone.
  __device__ int32_t BitmapFor(const Intersection& rows) const {
    return rows.walks_y() ? z_bitmaps.Of(rows.z) : RowBitmaps::kNone;
  }

  RowBitmaps::View z_bitmaps;
};

// The tile's probes are numbered consecutively and dealt to the lanes in turn. So every lane is
// busy however unequal the rows are, and neighbours read neighbouring columns and search along the
// same path, which the L1 cache then serves as well as shared memory would.
template <typename Semiring, typename T, Target kTarget>
class ProbeWalk {
 public:
  using S = Sum<T>;

  // The most probes that one warp takes. A longer tile is cut into pieces.
  static constexpr int kPieceProbes = 1024;

  // An intersection that has probes in the piece. Pointers into the walked row are set back so
  // that a probe's number indexes them.
  struct alignas(16) Slot {
    const int32_t *walked_cols, *searched_cols;
    // Into the two rows, by a probe's number or by the place that it found.
    std::conditional_t<kSumsY<kTarget>, S*, const T*> y;
    std::conditional_t<kSumsZ<kTarget>, S*, const T*> z;
    uint32_t last_place;  // In the searched row.
    int32_t bitmap;       // Of that row.
    int16_t walks_y;
    int16_t x_lane;  // Its entry of X, within the tile.
    S x;
  };

  // `slots` is shared memory for this warp alone, with one for each lane.
  __device__ ProbeWalk(const IndexedTriangles<T>& view, TriangleSums<S> sums, Slot* slots)
      : view_(view), sums_(sums), slots_(slots) {}

  // Returns the number of pieces in the tile.
  __device__ int64_t Run(int64_t tile, int32_t repeat, int64_t piece) {
    const int64_t x_entry = tile * kWarpSize + Lane();
    if constexpr (kSumsX<kTarget>) sums_.x += tile * kWarpSize;
    Intersection rows{};
    if (x_entry < view_.x_nnz) rows = view_.Intersect(x_entry, view_.row_of(x_entry), repeat);
    const int64_t through = WarpScan<int64_t>(rows.probes());
    const int64_t total = ShuffleFrom(through, kWarpSize - 1);
    const int64_t first = through - rows.probes() - piece * kPieceProbes;

    const bool takes_part = rows.probes() > 0 && first < kPieceProbes && first + rows.probes() > 0;
    const unsigned participants = __ballot_sync(kAllLanes, takes_part);
    const int32_t bitmap = takes_part ? view_.BitmapFor(rows) : RowBitmaps::kNone;
    has_bitmaps_ = __any_sync(kAllLanes, bitmap != RowBitmaps::kNone);
    if (takes_part) {
      slots_[__popc(participants & LanesBelow())] = MakeSlot(x_entry, rows, bitmap, first);
    }
    __syncwarp();

    own_start_ = takes_part ? max(first, int64_t{0}) : -1;
    probes_ = min(total - piece * kPieceProbes, int64_t{kPieceProbes});
    while (probes_ - done_ > 2 * kWarpSize) Probe<4>();
    if (probes_ - done_ > kWarpSize) Probe<2>();
    if (probes_ > done_) Probe<1>();
    __syncwarp();
    return CeilDiv<uint64_t>(total, kPieceProbes);
  }

 private:
  struct Search {
    unsigned heads;  // The lanes of this round at which a slot starts.
    const Slot* slot;
    const int32_t* row;
    int32_t col;
    uint32_t probe, last_place;
    Match match;
  };

  // Of a triangle. Zero without one, and for a sole target.
  struct Values {
    T y, z;
  };

  __device__ Slot MakeSlot(int64_t x_entry, const Intersection& rows, int32_t bitmap,
                           int64_t first_probe) const {
    const bool walks_y = rows.walks_y();
    const int64_t y = rows.y.begin - (walks_y ? first_probe : 0);
    const int64_t z = rows.z.begin - (walks_y ? 0 : first_probe);
    Slot slot;
    slot.walked_cols = walks_y ? view_.y.cols + y : view_.z.cols + z;
    slot.searched_cols = walks_y ? view_.z.cols + z : view_.y.cols + y;
    slot.y = SumsOrValues<kSumsY<kTarget>>(sums_.y, view_.y) + y;
    slot.z = SumsOrValues<kSumsZ<kTarget>>(sums_.z, view_.z) + z;
    slot.last_place = (walks_y ? rows.z.size() : rows.y.size()) - 1;
    slot.bitmap = bitmap;
    slot.walks_y = walks_y;
    if constexpr (kSumsX<kTarget>) slot.x_lane = Lane();
    if constexpr (kTarget != Target::kX) slot.x = S(view_.x.values[x_entry]);
    return slot;
  }

  template <bool kIsTarget>
  __device__ static auto* SumsOrValues(S* sums, const CsrView<T>& m) {
    if constexpr (kIsTarget) {
      return sums;
    } else {
      return m.values;
    }
  }

  // Each lane runs its next kRounds searches side by side, since every step waits for a load.
  template <int kRounds>
  __device__ void Probe() {
    Search searches[kRounds];
#pragma unroll
    for (int i = 0; i < kRounds; ++i) searches[i] = Start(done_ + i * kWarpSize);
    if (!has_bitmaps_ || !LookUp(searches)) Bisect(searches);
    Values values[kRounds];  // All first, since no load starts before an earlier atomic.
#pragma unroll
    for (int i = 0; i < kRounds; ++i) values[i] = LoadValues(searches[i]);
#pragma unroll
    for (int i = 0; i < kRounds; ++i) AddTerms(searches[i], values[i]);
    done_ += kRounds * kWarpSize;
  }

  // Declines unless all the searched rows have bitmaps: one search takes the warp as long as many.
  template <int kRounds>
  __device__ bool LookUp(Search (&searches)[kRounds]) const {
    bool lacks_one = false;
#pragma unroll
    for (const Search& s : searches) lacks_one |= s.slot->bitmap == RowBitmaps::kNone;
    if (__any_sync(kAllLanes, lacks_one)) return false;
#pragma unroll
    for (Search& s : searches) {
      s.match = view_.z_bitmaps.Find(s.slot->bitmap, max(s.col, 0));
      s.match.found &= s.col >= 0;
    }
    return true;
  }

  template <int kRounds>
  __device__ static void Bisect(Search (&searches)[kRounds]) {
    uint32_t longest = 0;
#pragma unroll
    for (const Search& s : searches) longest = max(longest, s.last_place);
    // Each search ends at the last place whose column is not above the one sought.
    for (uint32_t step = 0x80000000u >> __clz(WarpMax(longest) | 1); step > 0; step /= 2) {
#pragma unroll
      for (Search& s : searches) {
        const uint32_t place = min(s.match.place + step, s.last_place);
        if (__ldg(s.row + place) <= s.col) s.match.place = place;
      }
    }
#pragma unroll
    for (Search& s : searches) s.match.found = __ldg(s.row + s.match.place) == s.col;
  }

  // A lane past the last probe searches the last slot for a column that no row has.
  __device__ Search Start(int first_probe) {
    const unsigned own_offset = own_start_ - first_probe;
    const unsigned heads = WarpOr(own_offset < kWarpSize ? 1u << own_offset : 0);
    const Slot* slot = slots_ + (slots_started_ + __popc(heads & LanesThrough()) - 1);
    slots_started_ += __popc(heads);
    const int probe = first_probe + Lane();
    const int32_t col = probe < probes_ ? __ldg(slot->walked_cols + probe) : -1;
    return {heads, slot, slot->searched_cols, col, uint32_t(probe), slot->last_place, {}};
  }

  // Pointers that come from shared memory would otherwise be taken for generic ones.
  template <typename Element>
  __device__ static Element* Global(Element* pointer) {
    __builtin_assume(__isGlobal(pointer));
    return pointer;
  }

  __device__ static auto* InY(const Search& s) {
    return Global(s.slot->y + (s.slot->walks_y ? s.probe : s.match.place));
  }

  __device__ static auto* InZ(const Search& s) {
    return Global(s.slot->z + (s.slot->walks_y ? s.match.place : s.probe));
  }

  __device__ Values LoadValues(const Search& s) const {
    Values values{};
    if (!s.match.found) return values;
    if constexpr (!kSumsY<kTarget>) values.y = *InY(s);
    if constexpr (kTarget == Target::kXAndY) values.y = view_.y.values[InY(s) - sums_.y];
    if constexpr (!kSumsZ<kTarget>) values.z = *InZ(s);
    return values;
  }

  // Either value of a term may be the one from A, since Combine is commutative.
  __device__ void AddTerms(const Search& s, const Values& values) const {
    if (s.match.found) {
      if constexpr (kSumsY<kTarget>) {
        AtomicReduce<Semiring>(InY(s), Semiring::Combine(s.slot->x, S(values.z)));
      }
      if constexpr (kSumsZ<kTarget>) {
        AtomicReduce<Semiring>(InZ(s), Semiring::Combine(s.slot->x, S(values.y)));
      }
    }
    if (kSumsX<kTarget> && __any_sync(kAllLanes, s.match.found)) {
      // A lane that found no triangle gives the identity. In ordinary arithmetic that takes no
      // test, because its values are zero.
      const S term = kIsPlusTimes<Semiring> || s.match.found
                         ? Semiring::Combine(S(values.z), S(values.y))
                         : Semiring::template Identity<S>();
      // The lanes of a slot sum among themselves, and the last of them adds to memory.
      const S sum = ReduceSegment<Semiring>(term, s.heads);
      if (EndsSegment(s.heads)) AtomicReduce<Semiring>(sums_.x + s.slot->x_lane, sum);
    }
  }

  const IndexedTriangles<T>& view_;
  TriangleSums<S> sums_;
  Slot* slots_;
  int own_start_;     // The first probe of this lane's slot, or negative if it has none.
  bool has_bitmaps_;  // In any slot.
  int probes_, done_ = 0, slots_started_ = 0;
};

}  // namespace tf_csr_ops::cuda
