# The same libraries as CMakeLists.txt builds. Sources and flags are in build_config.bzl.
load(
    "@installed//:config.bzl",
    "COPTS",
    "CORE_SRCS",
    "CPU_PLUGIN_SRCS",
    "CUDA_SRCS",
    "GPU_PLUGIN_SRCS",
    "KERNEL_SRCS",
    "LINKOPTS",
    "NATIVE_SRCS",
    "NO_CUDA_SRCS",
    "NVCC",
    "NVCC_OPTS",
)

CORE_HDRS = glob(["tf_csr_ops/cc/core/**/*.h"])

# Symbols are hidden, so the internal libraries link statically.
cc_library(
    name = "core",
    srcs = CORE_SRCS,
    hdrs = CORE_HDRS,
    copts = COPTS,
    linkopts = LINKOPTS,
    linkstatic = True,
    visibility = ["//visibility:public"],
    deps = ["@installed//:eigen"],
)

[
    genrule(
        name = "nvcc_" + source.replace("/", "_"),
        srcs = [source] + CORE_HDRS + glob(["tf_csr_ops/cc/core/**/*.cuh"]),
        outs = [source + ".pic.o"],
        cmd = "'{}' '{}' -I. -c $(location {}) -o $@".format(NVCC, "' '".join(NVCC_OPTS), source),
    )
    for source in CUDA_SRCS
    if NVCC
]

cc_library(
    name = "core_cuda",
    srcs = [source + ".pic.o" for source in CUDA_SRCS] if NVCC else NO_CUDA_SRCS,
    copts = COPTS,
    linkstatic = True,
    visibility = ["//visibility:public"],
    deps = [
        ":core",
        "@installed//:build_info",
        "@installed//:cudart",
    ],
)

cc_library(
    name = "kernels",
    srcs = KERNEL_SRCS,
    hdrs = glob([
        "tf_csr_ops/cc/kernels/*.h",
        "tf_csr_ops/cc/xla/*.h",
    ]),
    copts = COPTS,
    linkstatic = True,
    deps = [
        ":core",
        "@installed//:build_info",
        "@installed//:xla",
    ],
)

cc_binary(
    name = "tf_csr_ops/_cpu_ops.so",
    srcs = CPU_PLUGIN_SRCS + glob(["tf_csr_ops/cc/ops/*.h"]),
    copts = COPTS,
    linkshared = True,
    deps = [":kernels"],
)

cc_binary(
    name = "tf_csr_ops/_gpu_ops.so",
    srcs = GPU_PLUGIN_SRCS,
    copts = COPTS,
    linkshared = True,
    # The static CUDA runtime must come before TensorFlow's stubs.
    deps = [
        ":core_cuda",
        ":kernels",
    ],
)

cc_binary(
    name = "tf_csr_ops/_native.so",
    srcs = NATIVE_SRCS + glob(["tf_csr_ops/cc/pybind/*.h"]),
    copts = COPTS,
    linkshared = True,
    deps = [
        ":core_cuda",
        "@installed//:build_info",
        "@installed//:pybind11",
    ],
)

py_library(
    name = "package",
    srcs = glob(["tf_csr_ops/**/*.py"]),
    data = [
        "tf_csr_ops/_cpu_ops.so",
        "tf_csr_ops/_gpu_ops.so",
        "tf_csr_ops/_native.so",
    ],
    visibility = ["//visibility:public"],
)

[
    cc_test(
        name = name,
        size = "small",
        srcs = [
            "tests/core/{}.cc".format(name),
            "tests/core/expect.h",
        ],
        copts = COPTS,
        deps = [":core"],
    )
    for name in [
        "device_test",
        "machines_test",
        "preallocated_test",
    ]
]

[
    py_test(
        name = name,
        size = "large",
        srcs = glob(["tests/**/*.py"]),
        args = paths,
        data = [
            "README.md",
            "build_config.bzl",
            "pyproject.toml",
            "tests/package/op_signatures.txt",
            "//tools:scripts",
        ] + glob([
            "docs/*.md",
            "examples/*.py",
            "tests/layers/stored/**",
            "tf_csr_ops/cc/**",
        ]),
        legacy_create_init = False,
        main = "tests/bazel_main.py",
        deps = [":package"],
    )
    for name, paths in {
        "model_test": [
            "tests/data",
            "tests/distribute",
            "tests/examples",
            "tests/layers",
        ],
        "op_test": [
            "tests/core",
            "tests/functional",
            "tests/gradients",
            "tests/io",
            "tests/matrix",
            "tests/runtime",
            "tests/stock_op",
            "tests/xla",
        ],
        "package_test": [
            "tests/bench",
            "tests/package",
        ],
        # Enough to show that these libraries are linked and loaded rightly.
        "smoke_test": [
            "tests/gradients/test_gradient_cases.py",
            "tests/stock_op/test_edge_cases.py",
            "tests/package/test_build.py",
            "tests/xla/test_refusals.py",
        ],
    }.items()
]
