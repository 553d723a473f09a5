// A warp's walk over the triangles of one tile of X, which reduces their terms with atomics.
//
// Each lane first finds the intersection for one entry of the tile, and describes it in shared
// memory. The probes of all these intersections are then numbered consecutively and dealt to the
// lanes in turn; in a *round*, each lane takes one. So every lane is busy however unequal the rows
// are. Neighbouring lanes also read neighbouring columns and search along the same path, which the
// L1 cache then serves as well as shared memory would.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/device/cuda/warp.cuh"
#include "tf_csr_ops/cc/core/masked/cuda/intersection.cuh"
#include "tf_csr_ops/cc/core/masked/cuda/row_bitmaps.cuh"
#include "tf_csr_ops/cc/core/masked/cuda/warp_reduce.cuh"

namespace tf_csr_ops::cuda {

// Where a walk's terms go. Reducer is one of those in scattered_sums.cuh.
template <typename Reducer>
struct ReducedSums : TriangleSums<typename Reducer::Stored> {
  Reducer reduce;
};

// All lanes of a warp make one of these, and call Run on it once, together.
template <typename Semiring, typename T, Target kTarget, typename Reducer>
class ProbeWalk {
 public:
  using S = Sum<T>;
  using Stored = typename Reducer::Stored;

  // A tile's probes are cut into *pieces* of this many, and a warp takes one piece at a time.
  // Larger pieces balance the warps less well. Smaller ones find the tile's intersections more
  // often, since each piece does that anew.
  static constexpr int kPieceProbes = 1024;

  // Describes an intersection that has probes in the piece. Probes are numbered from the start of
  // the piece, and the pointers into the walked row are offset so that a probe's number indexes
  // them. Those into the searched row are indexed by a place in that row.
  struct alignas(16) Record {
    const int32_t *walked_cols, *searched_cols;
    // The row's sums if its matrix is a target, and otherwise its values.
    std::conditional_t<kSumsY<kTarget>, Stored*, const T*> y;
    std::conditional_t<kSumsZ<kTarget>, Stored*, const T*> z;
    uint32_t last_place;  // The size of the searched row, less one.
    int32_t bitmap;       // The number of the searched row's bitmap, or RowBitmaps::kNone.
    int16_t walks_y;      // Whether the walked row is that of Y.
    int16_t x_lane;       // Which entry of the tile this is for. Set only if X is a target.
    S x;                  // The value of that entry. Not set if X is the only target.
  };

  // `records` is shared memory for this warp alone, with room for as many as it has lanes.
  __device__ ProbeWalk(const TiledTriangles<T>& view, ReducedSums<Reducer> sums, Record* records)
      : view_(view), sums_(sums), records_(records) {}

  // Walks one piece of the tile in one of its repeats. Returns the number of pieces in the tile.
  __device__ int64_t Run(int64_t tile, int32_t repeat, int64_t piece) {
    const int64_t x_entry = tile * kWarpSize + Lane();
    if constexpr (kSumsX<kTarget>) sums_.x += tile * kWarpSize;
    Intersection rows{};
    if (x_entry < view_.x_nnz) rows = view_.Intersect(x_entry, view_.row_of(x_entry), repeat);
    const int64_t probes_through = WarpScan<int64_t>(rows.probes());
    const int64_t total = ShuffleFrom(probes_through, kWarpSize - 1);
    // The number of this lane's first probe. It is negative if that lies in an earlier piece.
    const int64_t first = probes_through - rows.probes() - piece * kPieceProbes;

    const bool takes_part = rows.probes() > 0 && first < kPieceProbes && first + rows.probes() > 0;
    const unsigned participants = __ballot_sync(kAllLanes, takes_part);
    const int32_t bitmap = takes_part ? view_.BitmapFor(rows) : RowBitmaps::kNone;
    has_bitmaps_ = __any_sync(kAllLanes, bitmap != RowBitmaps::kNone);
    if (takes_part) {
      records_[__popc(participants & LanesBelow())] = MakeRecord(x_entry, rows, bitmap, first);
    }
    __syncwarp();

    own_start_ = takes_part ? max(first, int64_t{0}) : -1;
    probes_ = min(total - piece * kPieceProbes, int64_t{kPieceProbes});
    // Four rounds at a time hide the latency of their loads. More would take more registers.
    while (probes_ - done_ > 2 * kWarpSize) Probe<4>();
    if (probes_ - done_ > kWarpSize) Probe<2>();
    if (probes_ > done_) Probe<1>();
    __syncwarp();
    return CeilDiv<uint64_t>(total, kPieceProbes);
  }

 private:
  // One lane's probe in one round.
  struct Search {
    unsigned heads;  // A bit for each lane whose probe in this round is the first of its record.
    const Record* record;
    const int32_t* row;   // The columns of the searched row.
    int32_t col;          // The column that is sought, or -1 if the lane has no probe.
    uint32_t probe;       // The probe's number.
    uint32_t last_place;  // A copy of the record's.
    Match match;
  };

  // The values of a triangle in Y and Z. Both are zero if the probe found none, and so is that of a
  // matrix that is the only target.
  struct Values {
    T y, z;
  };

  __device__ Record MakeRecord(int64_t x_entry, const Intersection& rows, int32_t bitmap,
                               int64_t first_probe) const {
    const bool walks_y = rows.walks_y();
    const int64_t y = rows.y.begin - (walks_y ? first_probe : 0);
    const int64_t z = rows.z.begin - (walks_y ? 0 : first_probe);
    Record record;
    record.walked_cols = walks_y ? view_.y.cols + y : view_.z.cols + z;
    record.searched_cols = walks_y ? view_.z.cols + z : view_.y.cols + y;
    record.y = SumsOrValues<kSumsY<kTarget>>(sums_.y, view_.y) + y;
    record.z = SumsOrValues<kSumsZ<kTarget>>(sums_.z, view_.z) + z;
    record.last_place = (walks_y ? rows.z.size() : rows.y.size()) - 1;
    record.bitmap = bitmap;
    record.walks_y = walks_y;
    if constexpr (kSumsX<kTarget>) record.x_lane = Lane();
    if constexpr (kTarget != Target::kX) record.x = S(view_.x.values[x_entry]);
    return record;
  }

  template <bool kIsTarget>
  __device__ static auto* SumsOrValues(Stored* sums, const CsrView<T>& m) {
    if constexpr (kIsTarget) {
      return sums;
    } else {
      return m.values;
    }
  }

  // Runs the next kRounds rounds. A lane interleaves its searches, since each step waits for a
  // load.
  template <int kRounds>
  __device__ void Probe() {
    Search searches[kRounds];
#pragma unroll
    for (int i = 0; i < kRounds; ++i) searches[i] = Start(done_ + i * kWarpSize);
    if (!has_bitmaps_ || !LookUp(searches)) Bisect(searches);
    // All values are loaded before any term is reduced, because a load is not moved ahead of an
    // atomic.
    Values values[kRounds];
#pragma unroll
    for (int i = 0; i < kRounds; ++i) values[i] = LoadValues(searches[i]);
#pragma unroll
    for (int i = 0; i < kRounds; ++i) AddTerms(searches[i], values[i]);
    done_ += kRounds * kWarpSize;
  }

  // Finds the columns in bitmaps. It does nothing and returns false unless all searched rows have
  // one, because a binary search by one lane takes the warp as long as one by every lane.
  template <int kRounds>
  __device__ bool LookUp(Search (&searches)[kRounds]) const {
    bool lacks_one = false;
#pragma unroll
    for (const Search& s : searches) lacks_one |= s.record->bitmap == RowBitmaps::kNone;
    if (__any_sync(kAllLanes, lacks_one)) return false;
#pragma unroll
    for (Search& s : searches) {
      s.match = view_.z_bitmaps.Find(s.record->bitmap, max(s.col, 0));
      s.match.found &= s.col >= 0;
    }
    return true;
  }

  // Finds the columns by binary searches, all with the number of steps that the longest row needs.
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

  // Finds this lane's record and column in the round that starts at `first_probe`. A lane past the
  // last probe searches the last record for a column that no row has.
  __device__ Search Start(int first_probe) {
    const unsigned own_offset = own_start_ - first_probe;
    const unsigned heads = WarpOr(own_offset < kWarpSize ? 1u << own_offset : 0);
    const Record* record = records_ + (records_started_ + __popc(heads & LanesThrough()) - 1);
    records_started_ += __popc(heads);
    TF_CSR_ASSERT(records_ <= record && record < records_ + kWarpSize);
    const int probe = first_probe + Lane();
    const int32_t col = probe < probes_ ? __ldg(record->walked_cols + probe) : -1;
    return {heads, record, record->searched_cols, col, uint32_t(probe), record->last_place, {}};
  }

  // Tells the compiler that a pointer which was read from shared memory points to global memory. It
  // would otherwise use the slower instructions that work on any address.
  template <typename Element>
  __device__ static Element* Global(Element* pointer) {
    __builtin_assume(__isGlobal(pointer));
    return pointer;
  }

  // These two give the address of a found triangle's sum or value, in Y and in Z.
  __device__ static auto* InY(const Search& s) {
    return Global(s.record->y + (s.record->walks_y ? s.probe : s.match.place));
  }

  __device__ static auto* InZ(const Search& s) {
    return Global(s.record->z + (s.record->walks_y ? s.match.place : s.probe));
  }

  __device__ Values LoadValues(const Search& s) const {
    Values values{};
    if (!s.match.found) return values;
    if constexpr (!kSumsY<kTarget>) values.y = *InY(s);
    // The record points to the sums of Y, but the sums of X need its value too.
    if constexpr (kTarget == Target::kXAndY) values.y = view_.y.values[InY(s) - sums_.y];
    if constexpr (!kSumsZ<kTarget>) values.z = *InZ(s);
    return values;
  }

  // Either value of a term may be the one from A, since Combine is commutative.
  __device__ void AddTerms(const Search& s, const Values& values) const {
    if (s.match.found) {
      if constexpr (kSumsY<kTarget>) {
        sums_.reduce(InY(s), Semiring::Combine(s.record->x, S(values.z)));
      }
      if constexpr (kSumsZ<kTarget>) {
        sums_.reduce(InZ(s), Semiring::Combine(s.record->x, S(values.y)));
      }
    }
    if (kSumsX<kTarget> && __any_sync(kAllLanes, s.match.found)) {
      // A lane that found no triangle gives the identity. In ordinary arithmetic that takes no
      // test, because its values are zero.
      const S term = kIsPlusTimes<Semiring> || s.match.found
                         ? Semiring::Combine(S(values.z), S(values.y))
                         : Semiring::template Identity<S>();
      // The lanes of an intersection reduce their terms together, and the last of them updates
      // memory. Which lanes those are follows from the matrices alone, as determinism needs.
      const S sum = ReduceSegment<Semiring>(term, s.heads);
      if (EndsSegment(s.heads)) sums_.reduce(sums_.x + s.record->x_lane, sum);
    }
  }

  const TiledTriangles<T>& view_;
  ReducedSums<Reducer> sums_;  // Run moves `x` on to the tile's first entry.
  Record* records_;   // One for each intersection that has probes in the piece, with no holes.
  int own_start_;     // The first probe of the record that this lane wrote, or -1 if it wrote none.
  bool has_bitmaps_;  // Whether any record has a bitmap.
  int probes_;        // The number of probes in the piece.
  int done_ = 0;      // The number of probes that earlier rounds have taken.
  int records_started_ = 0;  // The number of records whose first probe has been dealt out.
};

}  // namespace tf_csr_ops::cuda
