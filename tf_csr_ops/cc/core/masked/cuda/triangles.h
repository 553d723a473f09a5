#pragma once

#include "tf_csr_ops/cc/core/device/cuda/device.h"
#include "tf_csr_ops/cc/core/masked/triangles.h"

namespace tf_csr_ops::cuda {

TriangleCosts CostsOfTriangles(const Device& device, bool deterministic);

// Writes a Sum of the values' type for each entry of a target. That must be X alone if the sums are
// to be deterministic. It does not wait for the stream.
void SumTriangles(const Device& device, const Triangles& triangles, bool deterministic,
                  TriangleSums<void> sums);

}  // namespace tf_csr_ops::cuda
