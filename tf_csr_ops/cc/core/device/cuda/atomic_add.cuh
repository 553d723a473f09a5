#pragma once

#include "tf_csr_ops/cc/core/base/scalar.h"

namespace tf_csr_ops::cuda {

template <typename Real>
__device__ void AtomicAdd(Real* sum, Real value) {
  atomicAdd(sum, value);
}
template <typename Real>
__device__ void AtomicAdd(Complex<Real>* sum, Complex<Real> value) {
  atomicAdd(&sum->real, value.real);
  atomicAdd(&sum->imag, value.imag);
}

}  // namespace tf_csr_ops::cuda
