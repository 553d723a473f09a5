#pragma once

#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/masked/triangles.h"

namespace tf_csr_ops::cpu {

TriangleCosts CostsOfTriangles(const Device& device, bool deterministic);

// Writes a Sum of the values' type for each entry of a target. The order of each sum depends on
// the matrices alone, so it is always deterministic.
void SumTriangles(const Device& device, const Triangles& triangles, bool deterministic,
                  TriangleSums<void> sums);

}  // namespace tf_csr_ops::cpu
