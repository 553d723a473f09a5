"""Sources and flags for both builds. Plain assignments only: Python reads this file too."""

CORE_SRCS = [
    "tf_csr_ops/cc/core/api/cpu/ops.cc",
    "tf_csr_ops/cc/core/api/inputs.cc",
    "tf_csr_ops/cc/core/api/outputs.cc",
    "tf_csr_ops/cc/core/api/signature.cc",
    "tf_csr_ops/cc/core/assembly/assembly.cc",
    "tf_csr_ops/cc/core/assembly/cpu/assembly.cc",
    "tf_csr_ops/cc/core/attention/cpu/attention.cc",
    "tf_csr_ops/cc/core/base/shape.cc",
    "tf_csr_ops/cc/core/device/cpu/crew.cc",
    "tf_csr_ops/cc/core/device/cpu/device.cc",
    "tf_csr_ops/cc/core/device/cpu/memory_limit.cc",
    "tf_csr_ops/cc/core/format/cpu/excerpts.cc",
    "tf_csr_ops/cc/core/format/cpu/format.cc",
    "tf_csr_ops/cc/core/format/cpu/member_rows.cc",
    "tf_csr_ops/cc/core/format/cpu/sort.cc",
    "tf_csr_ops/cc/core/format/cpu/sum_scattered.cc",
    "tf_csr_ops/cc/core/format/cpu/transpose.cc",
    "tf_csr_ops/cc/core/format/cpu/validate.cc",
    "tf_csr_ops/cc/core/format/dense_layout.cc",
    "tf_csr_ops/cc/core/format/validate.cc",
    "tf_csr_ops/cc/core/gemm/cpu/gemm.cc",
    "tf_csr_ops/cc/core/gemm/groups.cc",
    "tf_csr_ops/cc/core/indexing/cpu/indexing.cc",
    "tf_csr_ops/cc/core/indexing/indexing.cc",
    "tf_csr_ops/cc/core/masked/cpu/masked.cc",
    "tf_csr_ops/cc/core/masked/cpu/mixed_dots.cc",
    "tf_csr_ops/cc/core/masked/cpu/triangle_strips.cc",
    "tf_csr_ops/cc/core/masked/cpu/triangles.cc",
    "tf_csr_ops/cc/core/masked/plan.cc",
    "tf_csr_ops/cc/core/minibatch/cpu/minibatch.cc",
    "tf_csr_ops/cc/core/planned/cpu/gradients.cc",
    "tf_csr_ops/cc/core/planned/cpu/places.cc",
    "tf_csr_ops/cc/core/planned/cpu/planned.cc",
    "tf_csr_ops/cc/core/planned/cpu/sum_tiles.cc",
    "tf_csr_ops/cc/core/planned/planned.cc",
    "tf_csr_ops/cc/core/select/cpu/select.cc",
    "tf_csr_ops/cc/core/spgemm/cpu/accumulators/block_masks.cc",
    "tf_csr_ops/cc/core/spgemm/cpu/accumulators/column_flags.cc",
    "tf_csr_ops/cc/core/spgemm/cpu/accumulators/radix_sort.cc",
    "tf_csr_ops/cc/core/spgemm/cpu/accumulators/term_sorter.cc",
    "tf_csr_ops/cc/core/spgemm/cpu/eigen_backend.cc",
    "tf_csr_ops/cc/core/spgemm/cpu/fresh_pages.cc",
    "tf_csr_ops/cc/core/spgemm/cpu/result_writer.cc",
    "tf_csr_ops/cc/core/spgemm/cpu/row_chunks.cc",
    "tf_csr_ops/cc/core/spgemm/cpu/row_former.cc",
    "tf_csr_ops/cc/core/spgemm/cpu/size_estimate.cc",
    "tf_csr_ops/cc/core/spgemm/cpu/spgemm.cc",
    "tf_csr_ops/cc/core/spgemm/spgemm.cc",
    "tf_csr_ops/cc/core/spmm/cpu/sddmm.cc",
    "tf_csr_ops/cc/core/spmm/cpu/spmm.cc",
    "tf_csr_ops/cc/core/spmm/links.cc",
    "tf_csr_ops/cc/core/structure/cpu/merge.cc",
    "tf_csr_ops/cc/core/structure/cpu/structure.cc",
    "tf_csr_ops/cc/core/winners/cpu/gradient_at_winners.cc",
    "tf_csr_ops/cc/core/winners/cpu/winners.cc",
]

CUDA_SRCS = [
    "tf_csr_ops/cc/core/api/cuda/capture.cu",
    "tf_csr_ops/cc/core/api/cuda/ops.cu",
    "tf_csr_ops/cc/core/assembly/cuda/assembly.cu",
    "tf_csr_ops/cc/core/attention/cuda/attention.cu",
    "tf_csr_ops/cc/core/device/cuda/device.cu",
    "tf_csr_ops/cc/core/device/cuda/mailbox.cu",
    "tf_csr_ops/cc/core/device/cuda/support.cu",
    "tf_csr_ops/cc/core/format/cuda/excerpts.cu",
    "tf_csr_ops/cc/core/format/cuda/format.cu",
    "tf_csr_ops/cc/core/format/cuda/member_rows.cu",
    "tf_csr_ops/cc/core/format/cuda/sort.cu",
    "tf_csr_ops/cc/core/format/cuda/transpose.cu",
    "tf_csr_ops/cc/core/format/cuda/validate.cu",
    "tf_csr_ops/cc/core/gemm/cuda/gemm.cu",
    "tf_csr_ops/cc/core/indexing/cuda/indexing.cu",
    "tf_csr_ops/cc/core/masked/cuda/masked.cu",
    "tf_csr_ops/cc/core/masked/cuda/mixed_dots.cu",
    "tf_csr_ops/cc/core/masked/cuda/row_bitmaps.cu",
    "tf_csr_ops/cc/core/masked/cuda/triangles.cu",
    "tf_csr_ops/cc/core/minibatch/cuda/minibatch.cu",
    "tf_csr_ops/cc/core/planned/cuda/gradients.cu",
    "tf_csr_ops/cc/core/planned/cuda/planned.cu",
    "tf_csr_ops/cc/core/planned/cuda/sum_tiles.cu",
    "tf_csr_ops/cc/core/select/cuda/select.cu",
    "tf_csr_ops/cc/core/spgemm/cuda/cusparse_backend.cu",
    "tf_csr_ops/cc/core/spgemm/cuda/hub_rows.cu",
    "tf_csr_ops/cc/core/spgemm/cuda/numeric.cu",
    "tf_csr_ops/cc/core/spgemm/cuda/one_pass.cu",
    "tf_csr_ops/cc/core/spgemm/cuda/one_pass/row_sample.cu",
    "tf_csr_ops/cc/core/spgemm/cuda/row_tally.cu",
    "tf_csr_ops/cc/core/spgemm/cuda/spgemm.cu",
    "tf_csr_ops/cc/core/spgemm/cuda/symbolic.cu",
    "tf_csr_ops/cc/core/spmm/cuda/sddmm.cu",
    "tf_csr_ops/cc/core/spmm/cuda/spmm.cu",
    "tf_csr_ops/cc/core/structure/cuda/structure.cu",
    "tf_csr_ops/cc/core/winners/cuda/winners.cu",
]

# In the place of CUDA_SRCS where there is no nvcc.
NO_CUDA_SRCS = ["tf_csr_ops/cc/core/device/cuda/support_without_nvcc.cc"]

# What both of TensorFlow's libraries have.
KERNEL_SRCS = [
    "tf_csr_ops/cc/kernels/op_call.cc",
    "tf_csr_ops/cc/kernels/tensors.cc",
    "tf_csr_ops/cc/kernels/variant.cc",
    "tf_csr_ops/cc/xla/custom_call.cc",
    "tf_csr_ops/cc/xla/lowering.cc",
]

CPU_PLUGIN_SRCS = [
    "tf_csr_ops/cc/kernels/cpu_plugin.cc",
    "tf_csr_ops/cc/ops/definitions.cc",
    "tf_csr_ops/cc/xla/cpu_handler.cc",
]

# Folders among TensorFlow's headers that XLA's headers expect on the include path.
XLA_INCLUDES = [
    "external/farmhash_archive/src",
    "external/highwayhash",
]

GPU_PLUGIN_SRCS = [
    "tf_csr_ops/cc/kernels/gpu_plugin.cc",
    "tf_csr_ops/cc/xla/gpu_handler.cc",
]

NATIVE_SRCS = [
    "tf_csr_ops/cc/pybind/call.cc",
    "tf_csr_ops/cc/pybind/native.cc",
]

COPTS = [
    "-std=c++17",
    "-O3",
    "-DNDEBUG",
    "-Wall",
    # Holds the CPU's functions to their declarations. nvcc renames too much for this warning.
    "-Wmissing-declarations",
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
