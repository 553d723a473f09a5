// Batcher's bitonic sort on vectors of eight keys, without a branch that depends on them.
//
// While it runs on `count` vectors, key i is lane i / count of vector i % count. Most steps of the
// network compare keys that are close in the order. Those then lie in the same lane of two vectors,
// and need no shuffle. A sequence is *bitonic* if it rises and then falls, or is a rotation of one
// that does.
#pragma once

#include <algorithm>

#include "tf_csr_ops/cc/core/device/cpu/avx2.h"

namespace tf_csr_ops::cpu::avx2 {
namespace network {

// Leaves the lesser key of each lane in `low`, and the greater in `high`.
TF_CSR_AVX2 inline void Order(Words& low, Words& high) {
  const Words least = low < high ? low : high;
  high = low < high ? high : low;
  low = least;
}

// Takes the lanes whose index has kBit set from `high`, and the others from `low`.
template <uint32_t kBit>
TF_CSR_AVX2 inline Words Blend(Words low, Words high) {
  return __builtin_shuffle(low, high, kLaneIndex + (kLaneIndex & kBit) * (kLanes / kBit));
}

// Sorts each lane's bitonic runs of `size` vectors.
TF_CSR_AVX2 inline void CleanVectors(Words* keys, int count, int size) {
#pragma GCC unroll 4
  for (int distance = size / 2; distance > 0; distance /= 2) {
#pragma GCC unroll 8
    for (int pair = 0; pair < count / 2; ++pair) {
      const int i = pair + (pair & -distance);
      Order(keys[i], keys[i + distance]);
    }
  }
}

// Merges each lane's sorted runs of kSize / 2 vectors in pairs, and so on up to all the vectors.
template <int kCount, int kSize = 2>
TF_CSR_AVX2 inline void SortEachLane(Words* keys) {
  if constexpr (kSize <= kCount) {
#pragma GCC unroll 8
    for (int pair = 0; pair < kCount / 2; ++pair) {
      const int i = pair + (pair & -(kSize / 2));
      Order(keys[i], keys[i ^ (kSize - 1)]);
    }
    CleanVectors(keys, kCount, kSize / 2);
    SortEachLane<kCount, 2 * kSize>(keys);
  }
}

// Orders the lanes of one vector that are kDistance apart, then those half as far apart, and so on.
template <uint32_t kDistance>
TF_CSR_AVX2 inline Words CleanLanes(Words low) {
  if constexpr (kDistance == 0) {
    return low;
  } else {
    Words high = __builtin_shuffle(low, kLaneIndex ^ kDistance);
    Order(low, high);
    return CleanLanes<kDistance / 2>(Blend<kDistance>(low, high));
  }
}

// Merges sorted runs of kRun lanes in pairs.
template <int kCount, uint32_t kRun>
TF_CSR_AVX2 inline void MergeLanes(Words* keys) {
  constexpr Words kMirror = kLaneIndex ^ (2 * kRun - 1);
#pragma GCC unroll 4
  for (int i = 0; i < (kCount + 1) / 2; ++i) {
    Words low = keys[i], high = __builtin_shuffle(keys[kCount - 1 - i], kMirror);
    Order(low, high);
    keys[kCount - 1 - i] = CleanLanes<kRun / 2>(__builtin_shuffle(Blend<kRun>(high, low), kMirror));
    keys[i] = CleanLanes<kRun / 2>(Blend<kRun>(low, high));
  }
  CleanVectors(keys, kCount, kCount);
}

// Writes lane 0 of all kCount vectors, then lane 1, and so on, to every `stride`-th vector of `to`.
template <int kCount>
TF_CSR_AVX2 inline void Interleave(const Words* from, Words* to, int stride) {
  Words vectors[kCount];
  for (int i = 0; i < kCount; ++i) vectors[i] = from[i];
#pragma GCC unroll 3
  for (int run = 1; run < kCount; run *= 2) {
    Words zipped[kCount];
    for (int i = 0; i < kCount / 2; ++i) {
      const Words x = vectors[i], y = vectors[i + kCount / 2];
      zipped[2 * i] = __builtin_shuffle(x, y, Words{0, 8, 1, 9, 2, 10, 3, 11});
      zipped[2 * i + 1] = __builtin_shuffle(x, y, Words{4, 12, 5, 13, 6, 14, 7, 15});
    }
    for (int i = 0; i < kCount; ++i) vectors[i] = zipped[i];
  }
  for (int i = 0; i < kCount; ++i) to[i * stride] = vectors[i];
}

}  // namespace network

// Writes the keys in ascending order to `sorted`, vector after vector. It overwrites `keys`.
template <int kCount>
TF_CSR_AVX2 inline void SortKeys(Words (&keys)[kCount], Words (&sorted)[kCount]) {
  static_assert((kCount & (kCount - 1)) == 0, "The network needs a power of two of vectors.");
  network::SortEachLane<kCount>(keys);
  network::MergeLanes<kCount, 1>(keys);
  network::MergeLanes<kCount, 2>(keys);
  network::MergeLanes<kCount, 4>(keys);
  constexpr int kGroup = std::min(kCount, kLanes), kGroups = kCount / kGroup;
  for (int group = 0; group < kGroups; ++group) {
    network::Interleave<kGroup>(keys + group * kGroup, sorted + group, kGroups);
  }
}

}  // namespace tf_csr_ops::cpu::avx2
