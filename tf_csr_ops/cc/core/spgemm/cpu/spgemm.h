#pragma once

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/select/select.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops::cpu {

// The result is bit-identical for any number of threads.
void Spgemm(const Device& device, const CsrInput& a, const CsrInput& b,
            const SpgemmOptions& options, const SpgemmResult& result);

// The selected entries of the product, which is never held whole. It ignores `options.algorithm`.
Csr SelectedSpgemm(const Device& device, const CsrInput& a, const CsrInput& b,
                   const SpgemmOptions& options, const Selection& selection);

inline Algorithm VendorOf(const Device&) { return Algorithm::kEigen; }

}  // namespace tf_csr_ops::cpu
