// The product of two sparse matrices whose patterns stay the same from call to call.
//
// A *plan* keeps the outcome of the symbolic phase: it lists each term a[p] * b[q] with the entry r
// of the product to which it belongs. The numeric phase then needs no search, hash or sort. The
// gradients walk the same list, since all three are sums over those terms:
//
//   product[r] += a[p] * b[q]      by_a[p] += b[q] * g[r]      by_b[q] += a[p] * g[r]
//
// The product's entries are cut into *tiles* of one size, whatever rows they are in, so that a
// tile's sums fit in the fastest memory. A *run* is the terms that one value of A makes with
// consecutive values of one row of B, as far as they fall in one tile. The plan lists the runs tile
// by tile, and gives each term's *place* in its tile. Rows, batches and transposes do not appear in
// it. It is the same for both devices and for all dtypes.
//
// A plan that would be too large covers only the first tiles. The masked product forms the rest.
//
// To read the implementation, start with runs.h, then either device's kernels, then make_plan.h.
#pragma once

#include <cstdint>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/device/device.h"
#include "tf_csr_ops/cc/core/masked/masked.h"

namespace tf_csr_ops {

// Users store plans, so this constant and the two structs below are a file format.
//
// Larger tiles cut fewer runs in two. Smaller ones take less of a GPU's shared memory, so that more
// warps fit. With 256, short runs were a third faster on an H200, but a power-law graph was 40%
// slower on a CPU.
inline constexpr int kPlanTileSize = 512;

// The place of a term that a mask leaves out.
inline constexpr uint16_t kDroppedTerm = kPlanTileSize;

struct alignas(16) Run {
  uint32_t tile;
  uint32_t in_a;        // The position of its value of A.
  uint32_t first_in_b;  // That of its first value of B, after any transpose.
  uint32_t first_term;  // Where its places start. They end where those of the next run start.
};

// A plan that a caller gives may hold anything: the kernels check each index as they read it.
struct Plan {
  int64_t tiles = 0, run_count = 0, place_count = 0, b_position_count = 0;
  // Where each tile's runs start, and then `run_count`. A plan without tiles has no arrays at all.
  Array<const uint32_t> tile_pointers;
  Array<const Run> runs;         // [run_count + 1]. The last only says where the places end.
  Array<const uint16_t> places;  // `place_count` is even, so that they fill whole 32-bit words.
  // If B is transposed, the position that each value of its transpose has in B itself.
  Array<const uint32_t> b_positions;
};

// With more, positions in a plan would not fit 32 bits.
inline constexpr int64_t kMaxPlanBytes = int64_t{1} << 33;

// The patterns that a plan is made for. `product` is that of the whole product, or a mask. It has
// all batch axes.
struct PlannedPatterns {
  UncheckedCsr a, b, product;
  bool transpose_a, transpose_b;
};

// Rejects patterns that do not fit each other, or that have 2^31 entries or more.
void CheckPlannedPatterns(const PlannedPatterns& patterns);

// The plan's arrays take at most `max_bytes`. The patterns must pass CheckPlannedPatterns. This
// validates them, and waits for a GPU's stream.
template <typename Device>
Plan MakePlan(const Device& device, const PlannedPatterns& patterns, int64_t max_bytes);

// One of the three sums above. `x` and `y` are the values on the two other patterns, in the order
// A, B, product. Nothing is conjugated, and 16-bit values are not supported.
struct PlannedSum {
  enum Target { kA, kB, kProduct };

  Target target;
  DType dtype;
  const void *x, *y;
  void* result;
};

// The patterns are validated and read only for what the plan does not cover. A damaged plan gives
// wrong values, unless it leads outside an array. The CPU then rejects it, and a GPU skips the run.
//
// The CPU's sums have the same bits for any number of threads. A GPU sums the product's planned
// entries in a fixed order, but the gradients with atomics. So if `deterministic`, it leaves the
// gradients to the masked product.
template <typename Device>
void SumPlanned(const Device& device, const Plan& plan, const PlannedPatterns& patterns,
                const PlannedSum& sum, bool deterministic);

// Rejects a matrix whose pattern is not the planned one. They must have one shape and one number of
// entries. Arrays that they share are not read. An op that a CUDA graph captures cannot reject, so
// it flags the difference as damage (api/cuda/capture.h).
TF_CSR_ON_EACH_DEVICE(void CheckSamePattern(const Device& device, const UncheckedCsr& m,
                                            const UncheckedCsr& planned));

}  // namespace tf_csr_ops
