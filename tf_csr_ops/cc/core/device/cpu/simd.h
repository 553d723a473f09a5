// Vector arithmetic on the six value types, for instruction sets that are chosen at run time.
//
// A kernel is written once, over a SimdRegister of kBytes. VisitVectorBytes picks the size, and
// Vectorized compiles the kernel for the instruction set that has it: SSE, AVX2 or AVX-512. The
// last two fuse each multiplication with its addition, so results can differ between processors.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "tf_csr_ops/cc/core/base/scalar.h"
#include "tf_csr_ops/cc/core/base/semiring.h"

#ifdef __x86_64__
#include <immintrin.h>
#define TF_CSR_TARGET(features) [[gnu::target(features)]]
#else
#define TF_CSR_TARGET(features)
#endif

// GCC warns that passing a vector to a function depends on the instruction set. That does not
// matter here: Vectorized inlines everything, so no vector crosses a call.
#pragma GCC diagnostic ignored "-Wpsabi"

namespace tf_csr_ops::cpu {

template <int kValue>
using Int = std::integral_constant<int, kValue>;

// Vectorized(Int<kBytes>, body) runs `body`, compiled for registers of that size.
template <int kBytes, typename Body>
[[gnu::flatten, gnu::noinline]] void Vectorized(Int<kBytes>, Body body) {
  body();
}
template <typename Body>
TF_CSR_TARGET("avx2,fma,f16c")
[[gnu::flatten, gnu::noinline]] void Vectorized(Int<32>, Body body) {
  body();
}
template <typename Body>
TF_CSR_TARGET("avx512vl,fma,f16c")
[[gnu::flatten, gnu::noinline]] void Vectorized(Int<64>, Body body) {
  body();
}

// Calls visit(Int<kBytes>) for the widest registers up to `bytes`, which is at least 16.
template <typename Visit>
void VisitVectorBytes(int64_t bytes, Visit visit) {
  if (bytes >= 64) return visit(Int<64>{});
  if (bytes >= 32) return visit(Int<32>{});
  visit(Int<16>{});
}

// Calls visit(Int<kBytes>) for the widest registers up to `bytes` that `count` elements of type S
// fill. Too few for any vector get scalar registers.
template <typename S, typename Visit>
void VisitRegisterFor(int64_t bytes, int64_t count, Visit visit) {
  const int64_t filled = count * sizeof(S);
  if (filled < 16) return visit(Int<sizeof(S)>{});
  VisitVectorBytes(filled < bytes ? filled : bytes, visit);
}

// The operations under SimdRegister. Each has a generic form, on GCC's vector types, and overloads
// for the cases in which an intrinsic does better.
namespace simd {

template <typename Element, int kBytes>
struct VectorOf {
  typedef Element Type __attribute__((vector_size(kBytes)));
};

template <typename Vector>
void MultiplyAdd(const Vector& x, const Vector& y, Vector& sum) {
  sum += x * y;
}

template <typename Real, typename Vector>
void Broadcast(Real value, Vector& to) {
  to = value - Vector{};  // Adding zero instead would turn -0 into +0.
}

// `evens` is {0, 2, 4, ...}.
template <typename Vector, typename Positions>
void PairSums(const Vector& x, const Vector& y, const Positions& evens, Vector& sums) {
  sums = __builtin_shuffle(x, y, evens) + __builtin_shuffle(x, y, evens + 1);
}

// Loads 16-bit values as floats.
template <typename Narrow, typename Vector>
void Widen(const Narrow* from, Vector& to) {
  constexpr int kSize = sizeof(Vector) / sizeof(float);
  if constexpr (std::is_same_v<Narrow, BFloat16>) {
    typename VectorOf<uint16_t, 2 * kSize>::Type bits;
    std::memcpy(&bits, from, sizeof(bits));
    to = Vector(__builtin_convertvector(bits, typename VectorOf<uint32_t, 4 * kSize>::Type) << 16);
  } else {
    for (int i = 0; i < kSize; ++i) to[i] = float(from[i]);
  }
}

// Stores floats as 16-bit values.
template <typename Vector, typename Narrow>
void Round(const Vector& from, Narrow* to) {
  float wide[sizeof(Vector) / sizeof(float)];
  std::memcpy(wide, &from, sizeof(wide));
#pragma GCC unroll 1  // GCC vectorises this only if it is still a loop.
  for (const float value : wide) *to++ = Narrow(value);
}

#ifdef __x86_64__
using Floats8 = VectorOf<float, 32>::Type;
using Floats16 = VectorOf<float, 64>::Type;
using Doubles4 = VectorOf<double, 32>::Type;
using Doubles8 = VectorOf<double, 64>::Type;

[[gnu::target("fma")]] inline void MultiplyAdd(const Floats8& x, const Floats8& y, Floats8& sum) {
  sum = _mm256_fmadd_ps(x, y, sum);
}
[[gnu::target("fma")]] inline void MultiplyAdd(const Doubles4& x, const Doubles4& y,
                                               Doubles4& sum) {
  sum = _mm256_fmadd_pd(x, y, sum);
}
[[gnu::target("avx512f")]] inline void MultiplyAdd(const Floats16& x, const Floats16& y,
                                                   Floats16& sum) {
  sum = _mm512_fmadd_ps(x, y, sum);
}
[[gnu::target("avx512f")]] inline void MultiplyAdd(const Doubles8& x, const Doubles8& y,
                                                   Doubles8& sum) {
  sum = _mm512_fmadd_pd(x, y, sum);
}

// GCC would compile the generic Broadcast to one insertion for each element.
[[gnu::target("avx2")]] inline void Broadcast(float x, Floats8& to) { to = _mm256_set1_ps(x); }
[[gnu::target("avx2")]] inline void Broadcast(double x, Doubles4& to) { to = _mm256_set1_pd(x); }
[[gnu::target("avx512f")]] inline void Broadcast(float x, Floats16& to) { to = _mm512_set1_ps(x); }
[[gnu::target("avx512f")]] inline void Broadcast(double x, Doubles8& to) { to = _mm512_set1_pd(x); }

// AVX2 has no shuffle across two whole registers, so the generic PairSums would take seven
// instructions. These add within the halves of the registers, and then put the quarters in order.
template <typename Positions>
[[gnu::target("avx2")]] void PairSums(const Floats8& x, const Floats8& y, const Positions&,
                                      Floats8& sums) {
  const Floats8 in_halves = _mm256_shuffle_ps(x, y, 0x88) + _mm256_shuffle_ps(x, y, 0xdd);
  sums = Floats8(_mm256_permute4x64_pd(Doubles4(in_halves), 0xd8));
}
template <typename Positions>
[[gnu::target("avx2")]] void PairSums(const Doubles4& x, const Doubles4& y, const Positions&,
                                      Doubles4& sums) {
  sums = _mm256_permute4x64_pd(_mm256_unpacklo_pd(x, y) + _mm256_unpackhi_pd(x, y), 0xd8);
}

[[gnu::target("f16c")]] inline void Widen(const Float16* from, Floats8& to) {
  to = _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}
[[gnu::target("avx512f")]] inline void Widen(const Float16* from, Floats16& to) {
  to = _mm512_maskz_cvtph_ps(-1, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
}
[[gnu::target("f16c")]] inline void Round(const Floats8& from, Float16* to) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm256_cvtps_ph(from, _MM_FROUND_TO_NEAREST_INT));
}
[[gnu::target("avx512f")]] inline void Round(const Floats16& from, Float16* to) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                      _mm512_maskz_cvtps_ph(-1, from, _MM_FROUND_TO_NEAREST_INT));
}
#endif

template <typename S>
struct RealOf {
  using Type = S;
};
template <typename Real>
struct RealOf<Complex<Real>> {
  using Type = Real;
};

// An integer as wide as the real numbers in S, which is what a shuffle takes.
template <typename S>
using Index = std::conditional_t<sizeof(typename RealOf<S>::Type) == 4, int32_t, int64_t>;

}  // namespace simd

// A vector register of kBytes with elements of type S, which is a Sum<T>. It starts as zeros. Its
// own arithmetic is the ordinary one; the functions at the end of this file take a semiring.
template <typename S, int kBytes, bool kIsScalar = kBytes == sizeof(S)>
class SimdRegister {
 public:
  static constexpr int kSize = kBytes / sizeof(S);

  // T is S, or a narrower type that is summed in S.
  template <typename T>
  static SimdRegister Load(const T* from) {
    SimdRegister loaded;
    if constexpr (std::is_same_v<T, S>) {
      loaded.reals_ = *reinterpret_cast<const Unaligned*>(from);
    } else {
      simd::Widen(from, loaded.reals_);
    }
    return loaded;
  }

  // Element i is from[indices[i]]. S must be real. The loads are scalar, because the instructions
  // that gather are slower on AMD's processors, and on Intel's that are patched against Downfall.
  template <typename T>
  static SimdRegister Gather(const T* from, const uint32_t* indices) {
    return Gather(from, indices, std::make_integer_sequence<int, kSize>{});
  }

  template <typename T>
  void Store(T* to) const {
    if constexpr (std::is_same_v<T, S>) {
      *reinterpret_cast<Unaligned*>(to) = reals_;
    } else {
      simd::Round(reals_, to);
    }
  }

  // Element i of the result is element picks[i] of this one. S must be real.
  SimdRegister Shuffled(const simd::Index<S>* picks) const {
    PositionVector positions;
    std::memcpy(&positions, picks, sizeof(positions));
    SimdRegister shuffled;
    shuffled.reals_ = __builtin_shuffle(reals_, positions);
    return shuffled;
  }

  // Element i of the result is zero if mask[i] is 0, and that of this one if it is -1. S must be
  // real.
  SimdRegister Masked(const simd::Index<S>* mask) const {
    PositionVector bits;
    std::memcpy(&bits, mask, sizeof(bits));
    SimdRegister masked;
    masked.reals_ = Vector(PositionVector(reals_) & bits);
    return masked;
  }

  // The sums of adjacent pairs of elements: those of x, and then those of y. S must be real.
  static SimdRegister PairSums(const SimdRegister& x, const SimdRegister& y) {
    SimdRegister sums;
    simd::PairSums(x.reals_, y.reals_, PositionVector(2 * Positions()), sums.reals_);
    return sums;
  }

  // Adds scale * y[i] to element i.
  void MultiplyAdd(S scale, const SimdRegister& y) {
    if constexpr (kIsComplex<S>) {
      MultiplyAddComplex(Broadcast(scale.real), Broadcast(scale.imag), y.reals_);
    } else {
      simd::MultiplyAdd(Broadcast(scale), y.reals_, reals_);
    }
  }

  // Adds x[i] * y[i] to element i.
  void MultiplyAdd(const SimdRegister& x, const SimdRegister& y) {
    if constexpr (kIsComplex<S>) {
      MultiplyAddComplex(__builtin_shuffle(x.reals_, Positions() & ~1),
                         __builtin_shuffle(x.reals_, Positions() | 1), y.reals_);
    } else {
      simd::MultiplyAdd(x.reals_, y.reals_, reals_);
    }
  }

  SimdRegister& operator+=(const SimdRegister& other) {
    reals_ += other.reals_;
    return *this;
  }

  // S must be real.
  SimdRegister operator*(const SimdRegister& other) const {
    SimdRegister products;
    products.reals_ = reals_ * other.reals_;
    return products;
  }

  // The sum of all elements, found by adding one half to the other until one element is left.
  S Total() const {
    using Half = SimdRegister<S, kBytes / 2>;
    S sums[kSize];
    Store(sums);
    Half half = Half::Load(sums);
    half += Half::Load(sums + Half::kSize);
    return half.Total();
  }

 private:
  using Real = typename simd::RealOf<S>::Type;
  using Vector = typename simd::VectorOf<Real, kBytes>::Type;
  using Position = simd::Index<S>;
  using PositionVector = typename simd::VectorOf<Position, kBytes>::Type;
  typedef Real Unaligned __attribute__((vector_size(kBytes), aligned(alignof(Real))));

  // The vector {0, 1, 2, ...}, from which shuffles are made.
  template <Position... kPositions>
  static PositionVector Positions(std::integer_sequence<Position, kPositions...>) {
    return PositionVector{kPositions...};
  }
  static PositionVector Positions() {
    return Positions(std::make_integer_sequence<Position, kBytes / sizeof(Real)>{});
  }

  template <typename T, int... kLanes>
  static SimdRegister Gather(const T* from, const uint32_t* indices,
                             std::integer_sequence<int, kLanes...>) {
    const auto index = [&](int lane) {
      static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
      uint64_t pair;  // Loads are the bottleneck, so each brings two indices.
      std::memcpy(&pair, indices + lane / 2 * 2, sizeof(pair));
      return static_cast<uint32_t>(pair >> lane % 2 * 32);
    };
    SimdRegister gathered;
    gathered.reals_ = Vector{S(from[index(kLanes)])...};
    return gathered;
  }

  static Vector Broadcast(Real value) {
    Vector copies;
    simd::Broadcast(value, copies);
    return copies;
  }

  // Adds x * y = x_real * (y.real, y.imag) + x_imag * (-y.imag, y.real). `x_real` and `x_imag` hold
  // that part of each element of x twice, once against each part of y.
  void MultiplyAddComplex(const Vector& x_real, const Vector& x_imag, const Vector& y) {
    const Vector signs = __builtin_convertvector((Positions() & 1) * 2 - 1, Vector);
    simd::MultiplyAdd(x_real, y, reals_);
    simd::MultiplyAdd(x_imag, Vector(__builtin_shuffle(y, Positions() ^ 1) * signs), reals_);
  }

  Vector reals_ = {};  // A complex element is two of these: its real part, then its imaginary part.
};

// A register of one element, for rows that are too short for a vector.
template <typename S, int kBytes>
class SimdRegister<S, kBytes, /*kIsScalar=*/true> {
 public:
  static constexpr int kSize = 1;

  template <typename T>
  static SimdRegister Load(const T* from) {
    SimdRegister loaded;
    loaded.sum_ = S(*from);
    return loaded;
  }

  template <typename T>
  void Store(T* to) const {
    *to = T(sum_);
  }

  SimdRegister Shuffled(const simd::Index<S>*) const { return *this; }

  void MultiplyAdd(S scale, const SimdRegister& y) { sum_ += scale * y.sum_; }
  void MultiplyAdd(const SimdRegister& x, const SimdRegister& y) { sum_ += x.sum_ * y.sum_; }

  SimdRegister& operator+=(const SimdRegister& other) {
    sum_ += other.sum_;
    return *this;
  }

  S Total() const { return sum_; }

 private:
  S sum_ = {};
};

// Writes the total of each run of kRun elements in kCount registers, which it overwrites. That
// takes fewer instructions than asking each register for its own. It writes whole registers, so
// `totals` needs room for at least one. A total has the same bits for any kCount and any place
// among the registers. kCount is a power of two, and S must be real.
template <int kCount, typename S, int kBytes, int kRun = SimdRegister<S, kBytes>::kSize>
void StoreTotals(SimdRegister<S, kBytes>* sums, S* totals) {
  using Register = SimdRegister<S, kBytes>;
  if constexpr (kRun > 1) {
    constexpr int kPairs = (kCount + 1) / 2;
#pragma GCC unroll 4
    for (int i = 0; i < kPairs; ++i) {
      sums[i] = Register::PairSums(sums[2 * i], sums[std::min(2 * i + 1, kCount - 1)]);
    }
    StoreTotals<kPairs, S, kBytes, kRun / 2>(sums, totals);
  } else {
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) sums[i].Store(totals + i * Register::kSize);
  }
}

// Makes each sum the reduction of no terms.
template <typename Semiring, typename S, int kBytes>
void SetToIdentity(SimdRegister<S, kBytes>& sums) {
  S identities[SimdRegister<S, kBytes>::kSize];
  for (S& identity : identities) identity = Semiring::template Identity<S>();
  sums = SimdRegister<S, kBytes>::Load(identities);
}

// Reduces the term Combine(scale, y[i]) into sums[i], for each i. A semiring other than PlusTimes
// may drop a NaN term, so it also adds the term to checksums[i], where a NaN stays.
template <typename Semiring, typename S, int kBytes>
void ReduceScaled(SimdRegister<S, kBytes>& sums, S scale, const SimdRegister<S, kBytes>& y,
                  SimdRegister<S, kBytes>& checksums) {
  if constexpr (kIsPlusTimes<Semiring>) {
    sums.MultiplyAdd(scale, y);  // One fused instruction, where the processor has it.
  } else {
    // A semiring works on scalars. The compiler turns this loop back into vector instructions.
    constexpr int kSize = SimdRegister<S, kBytes>::kSize;
    S scalar_sums[kSize], scalar_y[kSize], terms[kSize];
    sums.Store(scalar_sums);
    y.Store(scalar_y);
#pragma GCC unroll 1
    for (int i = 0; i < kSize; ++i) {
      terms[i] = Semiring::Combine(scale, scalar_y[i]);
      Semiring::ReduceNumber(scalar_sums[i], terms[i]);
    }
    checksums += SimdRegister<S, kBytes>::Load(terms);
    sums = SimdRegister<S, kBytes>::Load(scalar_sums);
  }
}

}  // namespace tf_csr_ops::cpu
