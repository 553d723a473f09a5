// Shuffles, reductions and scans among the lanes of a warp. All 32 lanes must reach each such call.
#pragma once

#include <cstring>

namespace tf_csr_ops::cuda {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kAllLanes = ~0u;

__device__ inline int Lane() { return threadIdx.x % kWarpSize; }
// Bit i stands for lane i. The first leaves out the calling lane, and the second includes it.
__device__ inline unsigned LanesBelow() { return (1u << Lane()) - 1; }
__device__ inline unsigned LanesThrough() { return (2u << Lane()) - 1; }

// The shuffle changes nothing, but tells the compiler that all lanes agree. It then keeps whatever
// follows from the index in uniform registers, and branches on it without checks for divergence.
__device__ inline int WarpInBlock() { return __shfl_sync(kAllLanes, threadIdx.x / kWarpSize, 0); }

__device__ inline int CountLanes(bool holds) { return __popc(__ballot_sync(kAllLanes, holds)); }

// 1 << lane, or 0 if there is no such lane. That includes a negative int converted to unsigned.
__device__ inline unsigned LaneBit(unsigned lane) { return __funnelshift_lc(0, 1, lane); }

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

// From the lane of this `rank` in the caller's aligned run of `lanes` lanes, a power of two.
template <typename T>
__device__ T ShuffleFromRank(T value, int rank, int lanes) {
  return ShuffleWords(value, [=](int word) { return __shfl_sync(kAllLanes, word, rank, lanes); });
}

template <typename T>
__device__ T ShuffleXor(T value, int flip) {
  return ShuffleWords(value, [=](int word) { return __shfl_xor_sync(kAllLanes, word, flip); });
}

template <typename T>
__device__ T ShuffleUp(T value, int distance) {
  return ShuffleWords(value, [=](int word) { return __shfl_up_sync(kAllLanes, word, distance); });
}

// A *group* is a power of two of consecutive lanes, starting at a multiple of that number. This
// combines the values of each group of `lanes`, and gives the result to all its lanes.
template <typename T, typename Combine>
__device__ T GroupReduce(T value, int lanes, Combine combine) {
  for (int step = 1; step < lanes; step *= 2) value = combine(value, ShuffleXor(value, step));
  return value;
}

// Reductions over the whole warp. From Ampere on, each is a single instruction.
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

// A *segment* of lanes starts at lane 0 and at each lane whose bit is set in `heads`. Returns the
// sum over this lane and those below it in its segment.
template <typename T>
__device__ T SegmentedScan(T value, unsigned heads) {
  const int head = 31 - __clz((heads | 1) & LanesThrough());
  return WarpScan(value, Lane() - head);
}

// Whether this lane is the last of its segment, where SegmentedScan gives the segment's total.
__device__ inline bool EndsSegment(unsigned heads) { return (heads >> 1 | 1u << 31) >> Lane() & 1; }

// The sum over this lane and those below it in its group. Small groups take fewer steps than
// WarpScan's five.
__device__ inline int GroupScan(int value, int lanes) {
#pragma unroll 1
  for (int step = 1; step < lanes; step *= 2) {
    const int below = __shfl_up_sync(kAllLanes, value, step);
    if (step <= (Lane() & (lanes - 1))) value += below;
  }
  return value;
}

// Returns the same address in global memory, but hides how it was formed. The compiler would
// otherwise take it apart, and add up the parts again for each load that uses it.
template <typename T>
__device__ T* Formed(T* address) {
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

// Formed, for an address in shared memory.
template <typename T>
__device__ T* FormedInShared(T* address) {
  uint32_t offset = __cvta_generic_to_shared(address);
  asm("" : "+r"(offset));
  return static_cast<T*>(__cvta_shared_to_generic(offset));
}

}  // namespace tf_csr_ops::cuda
