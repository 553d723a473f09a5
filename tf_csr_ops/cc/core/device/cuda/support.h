// Whether a GPU can run this build.
#pragma once

#include <string>

namespace tf_csr_ops::cuda {

// Why this build's kernels cannot run on the GPU with this CUDA ordinal; empty if they can.
std::string WhyUnusable(int ordinal);

// Fails with that reason unless they can run on the current GPU. It is quick if they can.
void RequireUsableGpu();

}  // namespace tf_csr_ops::cuda
