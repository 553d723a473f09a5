"""What tools/probe.py finds on this machine, as the repository @installed."""

_BUILD = """
load(":config.bzl", "PYTHON", "XLA_INCLUDES")

package(default_visibility = ["//visibility:public"])

py_runtime(name = "python", interpreter_path = PYTHON, python_version = "PY3")

cc_library(name = "build_info", hdrs = ["info/tf_csr_ops/cc/build_info.h"], includes = ["info"])

cc_library(name = "eigen", hdrs = glob(["tensorflow/Eigen/**"]), includes = ["tensorflow"])

cc_library(
    name = "tensorflow",
    srcs = ["libtensorflow_framework.so.2"],
    hdrs = glob(["tensorflow/**"]),
    includes = ["tensorflow"],
)

cc_library(
    name = "xla",
    srcs = ["libtensorflow_cc.so.2"],
    hdrs = glob(["xla/**"]),
    includes = ["xla/" + folder for folder in XLA_INCLUDES],
    deps = [":tensorflow"],
)

cc_library(name = "pybind11", hdrs = glob(["pybind/**", "cpython/**"]), includes = ["pybind", "cpython"])

cc_library(name = "cudart", srcs = glob(["libcudart_static.a"], allow_empty = True))
"""

def _installed_impl(ctx):
    python = ctx.getenv("PYTHON_BIN_PATH") or ctx.which("python3")
    probe = ctx.path(Label("//tools:probe.py"))
    ctx.watch_tree(probe.dirname)
    ctx.watch(Label("//:build_config.bzl"))
    result = ctx.execute([python, probe])
    if result.return_code:
        fail("{} could not run tools/probe.py:\n{}".format(python, result.stderr))
    config = json.decode(result.stdout)
    if not config["TENSORFLOW_INCLUDE"]:
        fail("TensorFlow is not installed for {}; set PYTHON_BIN_PATH to a Python that has it".format(python))

    for folder in ctx.path(config["TENSORFLOW_INCLUDE"]).readdir():
        if folder.basename != "external":  # Large, and only a little of it is needed.
            ctx.symlink(folder, "tensorflow/" + folder.basename)
    for folder in config["XLA_INCLUDES"]:
        ctx.symlink(config["TENSORFLOW_INCLUDE"] + "/" + folder, "xla/" + folder)
    ctx.symlink(config["TENSORFLOW_LIBRARY"], "libtensorflow_framework.so.2")
    ctx.symlink(config["XLA_LIBRARY"], "libtensorflow_cc.so.2")
    ctx.symlink(config["PYBIND_INCLUDE"], "pybind")
    ctx.symlink(config["PYTHON_INCLUDE"], "cpython")
    if config["CUDART"]:
        ctx.symlink(config["CUDART"], "libcudart_static.a")
    ctx.file("info/tf_csr_ops/cc/build_info.h", config["BUILD_INFO_HEADER"])
    ctx.file("config.bzl", "".join(["{} = {}\n".format(name, repr(value)) for name, value in config.items()]))
    ctx.file("BUILD", _BUILD)

installed = repository_rule(
    _installed_impl,
    environ = ["CUDACXX", "PATH", "TF_CSR_OPS_CUDA_ARCHS", "TF_CSR_OPS_WERROR"],
    local = True,
)
