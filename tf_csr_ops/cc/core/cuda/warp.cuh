// What the lanes of a warp do together. All of them must reach each call.
#pragma once

#include <cstring>

namespace tf_csr_ops::cuda {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kAllLanes = ~0u;

__device__ inline int Lane() { return threadIdx.x % kWarpSize; }
__device__ inline unsigned LanesBelow() { return (1u << Lane()) - 1; }
__device__ inline unsigned LanesThrough() { return (2u << Lane()) - 1; }

// Applies a shuffle to each word of a value of any type.
template <typename T, typename Shuffle>
__device__ T ShuffleWords(T value, Shuffle shuffle) {
  static_assert(sizeof(T) % sizeof(int) == 0);
  int words[sizeof(T) / sizeof(int)];
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (int& word : words) word = shuffle(word);
  memcpy(&value, words, sizeof(T));
  return value;
}

template <typename T>
__device__ T ShuffleFrom(T value, int lane) {
  return ShuffleWords(value, [=](int word) { return __shfl_sync(kAllLanes, word, lane); });
}

template <typename T>
__device__ T ShuffleUp(T value, int distance) {
  return ShuffleWords(value, [=](int word) { return __shfl_up_sync(kAllLanes, word, distance); });
}

// Gives each lane the result for its *group*: an aligned run of lanes, a power of two of them.
template <typename T, typename Combine>
__device__ T GroupReduce(T value, int lanes, Combine combine) {
  for (int step = 1; step < lanes; step *= 2) {
    const auto exchange = [=](int word) { return __shfl_xor_sync(kAllLanes, word, step); };
    value = combine(value, ShuffleWords(value, exchange));
  }
  return value;
}

#if __CUDA_ARCH__ >= 800
__device__ inline int WarpSum(int value) { return __reduce_add_sync(kAllLanes, value); }
__device__ inline int WarpMax(int value) { return __reduce_max_sync(kAllLanes, value); }
__device__ inline unsigned WarpOr(unsigned bits) { return __reduce_or_sync(kAllLanes, bits); }
#else
__device__ inline int WarpSum(int value) {
  return GroupReduce(value, kWarpSize, [](int a, int b) { return a + b; });
}
__device__ inline int WarpMax(int value) {
  return GroupReduce(value, kWarpSize, [](int a, int b) { return max(a, b); });
}
__device__ inline unsigned WarpOr(unsigned bits) {
  return GroupReduce(bits, kWarpSize, [](unsigned a, unsigned b) { return a | b; });
}
#endif

// The sum over this lane and the `peers` lanes just below it.
template <typename T>
__device__ T WarpScan(T value, int peers = Lane()) {
#pragma unroll
  for (int step = 1; step < kWarpSize; step *= 2) {
    const T below = ShuffleUp(value, step);
    if (step <= peers) value += below;
  }
  return value;
}

template <typename T>
__device__ T WarpTotal(T value) {
  return ShuffleFrom(WarpScan(value), kWarpSize - 1);
}

}  // namespace tf_csr_ops::cuda
