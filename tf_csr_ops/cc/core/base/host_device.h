// Small algorithms that both the host and the GPU run.
#pragma once

#include <cstdint>
#include <cstring>

// TF_CSR_HOST_DEVICE marks a function that both can run. TF_CSR_DEVICE marks a lambda that is given
// to a device's loop, such as ForEach. A lambda must never have the former: nvcc then copies it
// through function pointers that each source file sets for itself. If two files instantiate the
// same template, the linker mixes their code, and the first call can find a pointer that is still
// null.
#ifdef __CUDACC__
#define TF_CSR_HOST_DEVICE __host__ __device__
#define TF_CSR_DEVICE __device__
#else
#define TF_CSR_HOST_DEVICE
#define TF_CSR_DEVICE
#endif

namespace tf_csr_ops {

template <typename Int>
TF_CSR_HOST_DEVICE constexpr Int CeilDiv(Int value, Int divisor) {
  return (value + divisor - 1) / divisor;
}

template <typename Int>
TF_CSR_HOST_DEVICE constexpr Int RoundUp(Int value, Int multiple) {
  return CeilDiv(value, multiple) * multiple;
}

// std::min, which a GPU's code cannot call.
template <typename Int>
TF_CSR_HOST_DEVICE constexpr Int Least(Int one, Int other) {
  return one < other ? one : other;
}

// The least n with 2^n >= count.
TF_CSR_HOST_DEVICE inline int CeilLog2(int64_t count) {
#ifdef __CUDA_ARCH__
  return count > 1 ? 64 - __clzll(count - 1) : 0;
#else
  return count > 1 ? 64 - __builtin_clzll(count - 1) : 0;
#endif
}

TF_CSR_HOST_DEVICE inline int PopCount(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  return __builtin_popcount(bits);
#endif
}

// The place of the lowest bit that is set. There must be one.
TF_CSR_HOST_DEVICE inline int LowestBit(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __ffs(bits) - 1;
#else
  return __builtin_ctz(bits);
#endif
}

// Copies between arrays that do not overlap. A GPU's memcpy would move single bytes.
template <typename T>
TF_CSR_HOST_DEVICE void CopyElements(T* to, const T* from, int64_t count) {
#ifdef __CUDA_ARCH__
  for (int64_t i = 0; i < count; ++i) to[i] = from[i];
#else
  std::memcpy(to, from, count * sizeof(T));
#endif
}

// Has a processor start to load an address. A GPU hides that wait with its other threads instead.
TF_CSR_HOST_DEVICE inline void Prefetch([[maybe_unused]] const void* address) {
#ifndef __CUDA_ARCH__
  __builtin_prefetch(address);
#endif
}

// Sets bits of a word, while other threads may do the same.
TF_CSR_HOST_DEVICE inline void AtomicOr(uint32_t* word, uint32_t bits) {
#ifdef __CUDA_ARCH__
  if (~*word & bits) atomicOr(word, bits);  // A stale read only costs a needless atomic.
#else
  if (~__atomic_load_n(word, __ATOMIC_RELAXED) & bits)
    __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
#endif
}

// Lowers `*least` to `value`, while other threads may do the same. The outcome does not depend on
// their order.
TF_CSR_HOST_DEVICE inline void AtomicMin(int32_t* least, int32_t value) {
#ifdef __CUDA_ARCH__
  if (value < *least) atomicMin(least, value);  // A stale read only costs a needless atomic.
#else
  int32_t seen = __atomic_load_n(least, __ATOMIC_RELAXED);
  while (value < seen && !__atomic_compare_exchange_n(least, &seen, value, /*weak=*/true,
                                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
}

// A binary search for the first index in [begin, end) at which `before` is false, or `end`.
// `before` must be true up to some index, and false from there on.
template <typename Int, typename Predicate>
TF_CSR_HOST_DEVICE Int PartitionPoint(Int begin, Int end, Predicate before) {
  while (begin < end) {
    const Int middle = begin + (end - begin) / 2;
    if (before(middle)) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

// The first index in [begin, end) whose column is at least `col`, or `end`.
TF_CSR_HOST_DEVICE inline int64_t LowerBound(const int32_t* cols, int64_t begin, int64_t end,
                                             int32_t col) {
  return PartitionPoint(begin, end, [=](int64_t entry) { return cols[entry] < col; });
}

// LowerBound with a number of steps that depends only on the range's length. A processor cannot
// guess where a search within a row leads, and here it does not have to.
TF_CSR_HOST_DEVICE inline int64_t BranchlessLowerBound(const int32_t* cols, int64_t begin,
                                                       int64_t end, int32_t col) {
  if (begin == end) return begin;
  for (uint64_t size = end - begin; size > 1; size -= size / 2) {
    const int64_t middle = begin + size / 2;
    begin = cols[middle] < col ? middle : begin;
  }
  return begin + (cols[begin] < col);
}

}  // namespace tf_csr_ops
