"""Sources and flags for both builds. Plain assignments only: Python reads this file too."""

CORE_SRCS = [
    "tf_csr_ops/cc/core/cpu/block_masks.cc",
    "tf_csr_ops/cc/core/cpu/column_flags.cc",
    "tf_csr_ops/cc/core/cpu/device.cc",
    "tf_csr_ops/cc/core/cpu/fresh_pages.cc",
    "tf_csr_ops/cc/core/cpu/gemm.cc",
    "tf_csr_ops/cc/core/cpu/inspect.cc",
    "tf_csr_ops/cc/core/cpu/matrix_ops.cc",
    "tf_csr_ops/cc/core/cpu/memory_limit.cc",
    "tf_csr_ops/cc/core/cpu/product_sorter.cc",
    "tf_csr_ops/cc/core/cpu/radix_sort.cc",
    "tf_csr_ops/cc/core/cpu/result_writer.cc",
    "tf_csr_ops/cc/core/cpu/row_chunks.cc",
    "tf_csr_ops/cc/core/cpu/row_former.cc",
    "tf_csr_ops/cc/core/cpu/sddmm.cc",
    "tf_csr_ops/cc/core/cpu/select.cc",
    "tf_csr_ops/cc/core/cpu/size_estimate.cc",
    "tf_csr_ops/cc/core/cpu/sort.cc",
    "tf_csr_ops/cc/core/cpu/spgemm.cc",
    "tf_csr_ops/cc/core/cpu/spgemm_eigen.cc",
    "tf_csr_ops/cc/core/cpu/spmm.cc",
    "tf_csr_ops/cc/core/cpu/transpose.cc",
    "tf_csr_ops/cc/core/cpu/triangle_strips.cc",
    "tf_csr_ops/cc/core/cpu/triangles.cc",
    "tf_csr_ops/cc/core/dense_layout.cc",
    "tf_csr_ops/cc/core/gemm_groups.cc",
    "tf_csr_ops/cc/core/inspect.cc",
    "tf_csr_ops/cc/core/masked_plan.cc",
    "tf_csr_ops/cc/core/shape.cc",
    "tf_csr_ops/cc/core/sparse_dense.cc",
    "tf_csr_ops/cc/core/spgemm.cc",
]

CUDA_SRCS = [
    "tf_csr_ops/cc/core/cuda/device.cu",
    "tf_csr_ops/cc/core/cuda/gemm.cu",
    "tf_csr_ops/cc/core/cuda/hub_rows.cu",
    "tf_csr_ops/cc/core/cuda/inspect.cu",
    "tf_csr_ops/cc/core/cuda/matrix_ops.cu",
    "tf_csr_ops/cc/core/cuda/member_rows.cu",
    "tf_csr_ops/cc/core/cuda/row_bitmaps.cu",
    "tf_csr_ops/cc/core/cuda/row_tally.cu",
    "tf_csr_ops/cc/core/cuda/sddmm.cu",
    "tf_csr_ops/cc/core/cuda/select.cu",
    "tf_csr_ops/cc/core/cuda/sort.cu",
    "tf_csr_ops/cc/core/cuda/spgemm.cu",
    "tf_csr_ops/cc/core/cuda/spgemm_count.cu",
    "tf_csr_ops/cc/core/cuda/spgemm_cusparse.cu",
    "tf_csr_ops/cc/core/cuda/spgemm_fill.cu",
    "tf_csr_ops/cc/core/cuda/spmm.cu",
    "tf_csr_ops/cc/core/cuda/support.cu",
    "tf_csr_ops/cc/core/cuda/transpose.cu",
    "tf_csr_ops/cc/core/cuda/triangles.cu",
]

# In the place of CUDA_SRCS where there is no nvcc.
NO_CUDA_SRCS = ["tf_csr_ops/cc/core/cuda/support_without_nvcc.cc"]

KERNEL_SRCS = [
    "tf_csr_ops/cc/kernels/op_call.cc",
    "tf_csr_ops/cc/kernels/tensors.cc",
    "tf_csr_ops/cc/kernels/variant.cc",
]

CPU_PLUGIN_SRCS = [
    "tf_csr_ops/cc/kernels/cpu_plugin.cc",
    "tf_csr_ops/cc/ops/matrix_ops.cc",
]

GPU_PLUGIN_SRCS = ["tf_csr_ops/cc/kernels/gpu_plugin.cc"]

NATIVE_SRCS = ["tf_csr_ops/cc/pybind/native.cc"]

COPTS = [
    "-std=c++17",
    "-O3",
    "-DNDEBUG",
    "-Wall",
    "-fvisibility=hidden",
    # No fused multiply-adds, so that all accumulators and all processors round alike.
    "-ffp-contract=off",
    # As TensorFlow's wheels are built; a test compares these with tf.sysconfig.
    "-D_GLIBCXX_USE_CXX11_ABI=1",
    "-DEIGEN_MAX_ALIGN_BYTES=64",
]

# Safe on any processor that runs TensorFlow, which needs AVX.
X86_COPTS = [
    "-msse4.2",
    "-mpopcnt",
]

NVCC_OPTS = [
    "-std=c++17",
    "-O3",
    "-DNDEBUG",
    "--extended-lambda",
    "-Xcompiler=-fPIC,-fvisibility=hidden,-Wall",
    "-Xfatbin=-compress-all",
]

# Added under TF_CSR_OPS_WERROR=1, which CI sets. A user's compiler may warn where ours does not,
# and that must not stop an install.
WERROR_COPTS = ["-Werror"]

WERROR_NVCC_OPTS = [
    "-Werror=all-warnings",
    "-Xcompiler=-Werror",
]

# TensorFlow exports stubs with the CUDA runtime's names. Ours must stay bound to the static runtime.
LINKOPTS = [
    "-Wl,--exclude-libs,ALL",
    "-ldl",
    "-lrt",
    "-pthread",
]
