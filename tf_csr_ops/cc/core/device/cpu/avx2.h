// Vectors of eight 32-bit lanes, and the shuffles by which the sparse product moves entries between
// lanes. They are written with GCC's vector extensions, so they compile for other processors too.
#pragma once

#include <cstdint>
#include <cstring>

#include "tf_csr_ops/cc/core/device/cpu/device.h"

// Marks a function that may run only if HasAvx2. Fused multiply-adds are left out, so that it
// rounds as the portable code does.
#ifdef __x86_64__
#define TF_CSR_AVX2 [[gnu::target("avx2,bmi,bmi2")]]
#else
#define TF_CSR_AVX2
#endif

namespace tf_csr_ops::cpu {

inline bool HasAvx2(const Device& device) { return device.vector_bytes() >= 32; }

namespace avx2 {

inline constexpr int kLanes = 8;

using Words = uint32_t __attribute__((vector_size(32)));
using Ints = int32_t __attribute__((vector_size(32)));

inline constexpr Words kLaneIndex = {0, 1, 2, 3, 4, 5, 6, 7};

template <typename Vector = Words>
TF_CSR_AVX2 inline Vector Load(const void* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof(vector));
  return vector;
}

// Stores through a pointer to the element type, where memcpy would make the compiler assume that
// any object may have changed. The address need only be aligned for one element.
template <typename Element, typename Vector>
TF_CSR_AVX2 inline void Store(Element* to, Vector vector) {
  typedef Element Unaligned __attribute__((vector_size(sizeof(Vector)), aligned(alignof(Element))));
  *reinterpret_cast<Unaligned*>(to) = Unaligned(vector);
}

// The next two functions use built-ins, since <immintrin.h> would double the time to compile most
// files here.

// A bit for each lane in which a comparison holds.
TF_CSR_AVX2 inline uint32_t TrueLanes(Ints comparison) {
#ifdef __x86_64__
  using Floats = float __attribute__((vector_size(32)));
  return __builtin_ia32_movmskps256(Floats(comparison));
#else
  uint32_t bits = 0;
  for (int i = 0; i < kLanes; ++i) bits |= (comparison[i] & 1) << i;
  return bits;
#endif
}

// The sign bits of 32 bytes.
TF_CSR_AVX2 inline uint32_t SignBits(Words bytes) {
#ifdef __x86_64__
  using Chars = char __attribute__((vector_size(32)));
  return __builtin_ia32_pmovmskb256(Chars(bytes));
#else
  uint32_t bits = 0;
  for (int i = 0; i < 32; ++i) bits |= (bytes[i / 4] >> (i % 4 * 8 + 7) & 1) << i;
  return bits;
#endif
}

// Eight lane indices, to be used as a shuffle, for each mask of eight bits.
struct LaneTable {
  TF_CSR_AVX2 Words operator[](uint32_t mask) const { return Load(lanes[mask]); }

  alignas(Words) uint32_t lanes[256][kLanes];
};

// The positions of a mask's set bits, in ascending order. As a shuffle, it packs the lanes that the
// mask selects to the front of a vector.
inline constexpr LaneTable kSetBits = [] {
  LaneTable table{};
  for (int mask = 0; mask < 256; ++mask) {
    for (int bit = 0, count = 0; bit < kLanes; ++bit) {
      if (mask >> bit & 1) table.lanes[mask][count++] = bit;
    }
  }
  return table;
}();

// The reverse of kSetBits: as a shuffle, it deals the first elements of a vector out to the
// positions of the mask's set bits. An element takes kWords lanes. The lanes that get no element
// have a negative index, by which a caller can tell them.
template <int kWords>
inline constexpr LaneTable kDealt = [] {
  LaneTable table{};
  for (int mask = 0; mask < 256; ++mask) {
    for (uint32_t lane = 0, count = 0; lane < kLanes; ++lane) {
      table.lanes[mask][lane] = mask >> lane / kWords & 1 ? count++ : ~0u;
    }
  }
  return table;
}();

}  // namespace avx2
}  // namespace tf_csr_ops::cpu
