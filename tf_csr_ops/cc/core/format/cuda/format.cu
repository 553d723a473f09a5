#include "tf_csr_ops/cc/core/device/cuda/entries.cuh"
#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/format/cuda/sort.h"
#include "tf_csr_ops/cc/core/format/cuda/transpose.h"
#include "tf_csr_ops/cc/core/format/cuda/validate.h"
#include "tf_csr_ops/cc/core/masked/cuda/triangles.h"

using ThisDevice = tf_csr_ops::cuda::Device;

#include "tf_csr_ops/cc/core/format/instantiate.h"
