// The six value types, and how a dtype that is known at run time selects one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/base/host_device.h"

namespace tf_csr_ops {

enum class DType { kFloat16, kBFloat16, kFloat32, kFloat64, kComplex64, kComplex128 };

inline constexpr DType kDTypes[] = {DType::kFloat16, DType::kBFloat16,  DType::kFloat32,
                                    DType::kFloat64, DType::kComplex64, DType::kComplex128};

template <typename To, typename From>
TF_CSR_HOST_DEVICE To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

// We have our own complex type because std::complex does not run on the GPU, and because its
// multiplication calls a slow library function to recover infinities.
template <typename Real>
struct Complex {
  Real real, imag;

  TF_CSR_HOST_DEVICE Complex& operator+=(Complex other) {
    real += other.real;
    imag += other.imag;
    return *this;
  }
  TF_CSR_HOST_DEVICE Complex operator*(Complex other) const {
    return {real * other.real - imag * other.imag, real * other.imag + imag * other.real};
  }
};

// The two 16-bit types only store values: arithmetic is done in float. Conversions from float round
// to nearest, ties to even.
class BFloat16 {
 public:
  BFloat16() = default;
  TF_CSR_HOST_DEVICE explicit BFloat16(float value) {
    const auto wide = BitCast<uint32_t>(value);
    const uint32_t rounded = wide + 0x7fff + (wide >> 16 & 1);
    bits_ = value != value ? 0x7fc0 : rounded >> 16;
  }
  TF_CSR_HOST_DEVICE explicit operator float() const {
    return BitCast<float>(uint32_t{bits_} << 16);
  }

 private:
  uint16_t bits_;
};

class Float16 {
 public:
  Float16() = default;
  TF_CSR_HOST_DEVICE explicit Float16(float value) {
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits_) : "f"(value));
#else
    const uint32_t wide = BitCast<uint32_t>(value) & 0x7fffffff;
    const float magnitude = BitCast<float>(wide);
    uint32_t narrow;
    if (!(magnitude < 0x1p16f)) {
      narrow = value != value ? kQuietNan : kInfinity;
    } else if (magnitude < kMinNormal) {
      // Floats near 0.5 are spaced like subnormal halves, so the addition does the rounding.
      narrow = BitCast<uint32_t>(magnitude + 0.5f) - BitCast<uint32_t>(0.5f);
    } else {
      narrow = (wide - kRebias + 0xfff + (wide >> 13 & 1)) >> 13;
    }
    bits_ = (BitCast<uint32_t>(value) >> 16 & kSign) | narrow;
#endif
  }
  TF_CSR_HOST_DEVICE explicit operator float() const {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits_));
    return value;
#else
    const uint32_t narrow = bits_ & ~kSign;
    uint32_t wide = (narrow << 13) + kRebias;
    if (narrow >= kInfinity) wide += kRebias;
    if (narrow < 0x400) wide = BitCast<uint32_t>(narrow * 0x1p-24f);
    return BitCast<float>((bits_ & kSign) << 16 | wide);
#endif
  }

 private:
  static constexpr uint32_t kSign = 0x8000, kInfinity = 0x7c00, kQuietNan = 0x7e00;
  static constexpr uint32_t kRebias = (127 - 15) << 23;
  static constexpr float kMinNormal = 0x1p-14f;

  uint16_t bits_;
};

// The type in which values of type T are multiplied and summed.
template <typename T>
using Sum = std::conditional_t<sizeof(T) == 2, float, T>;

template <typename T>
inline constexpr bool kIsComplex = false;
template <typename Real>
inline constexpr bool kIsComplex<Complex<Real>> = true;

template <typename T>
TF_CSR_HOST_DEVICE T Conjugate(T value) {
  return value;
}
template <typename Real>
TF_CSR_HOST_DEVICE Complex<Real> Conjugate(Complex<Real> value) {
  return {value.real, -value.imag};
}

// This looks at the bits, because a processor that flushes subnormal numbers would compare them
// equal to zero. The shift drops the sign.
template <typename T>
TF_CSR_HOST_DEVICE bool IsZero(T value) {
  using Bits = std::conditional_t<sizeof(T) == 2, uint16_t,
                                  std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;
  return static_cast<Bits>(BitCast<Bits>(value) << 1) == 0;
}
template <typename Real>
TF_CSR_HOST_DEVICE bool IsZero(Complex<Real> value) {
  return IsZero(value.real) && IsZero(value.imag);
}

// Calls `visit` with a value of the C++ type that `dtype` stands for.
template <typename Visit>
decltype(auto) VisitDType(DType dtype, Visit&& visit) {
  switch (dtype) {
    case DType::kFloat16:
      return visit(Float16{});
    case DType::kBFloat16:
      return visit(BFloat16{});
    case DType::kFloat32:
      return visit(float{});
    case DType::kFloat64:
      return visit(double{});
    case DType::kComplex64:
      return visit(Complex<float>{});
    case DType::kComplex128:
      return visit(Complex<double>{});
  }
  Fail(ErrorCode::kInternal, "unknown dtype ", static_cast<int>(dtype));
}

inline const char* NameOf(DType dtype) {
  constexpr const char* kNames[] = {"float16", "bfloat16",  "float32",
                                    "float64", "complex64", "complex128"};
  return kNames[static_cast<int>(dtype)];
}

// VisitDType for the dtypes that have an order. It rejects the others.
template <typename Visit>
auto VisitRealDType(DType dtype, Visit visit) {
  return VisitDType(dtype, [&](auto zero) -> decltype(visit(float{})) {
    if constexpr (kIsComplex<decltype(zero)>) {
      Reject("the dtype must be a real one, not ", NameOf(dtype));
    } else {
      return visit(zero);
    }
  });
}

// VisitDType for float32 and float64. It rejects the others.
template <typename Visit>
auto VisitFloatOrDouble(DType dtype, Visit visit) {
  if (dtype == DType::kFloat32) return visit(float{});
  if (dtype == DType::kFloat64) return visit(double{});
  Reject("the dtype must be float32 or float64, not ", NameOf(dtype));
}

inline size_t SizeOf(DType dtype) {
  return VisitDType(dtype, [](auto value) { return sizeof(value); });
}

inline size_t SizeOfSum(DType dtype) {
  return VisitDType(dtype, [](auto value) { return sizeof(Sum<decltype(value)>); });
}

inline void CheckSameDType(DType a, DType b) {
  if (a != b) Reject("a and b must have one dtype, not ", NameOf(a), " and ", NameOf(b));
}

}  // namespace tf_csr_ops
