// Putting our kernels in the place of TensorFlow's.
#pragma once

#include <dlfcn.h>

#include "absl/log/log.h"
#include "absl/strings/match.h"
#include "tensorflow/core/framework/kernel_def_builder.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/util/env_var.h"
#include "tf_csr_ops/cc/build_info.h"
#include "tf_csr_ops/cc/kernels/context.h"

namespace tf_csr_ops {

inline constexpr char kSpgemmOp[] = "SparseMatrixSparseMatMul";
inline constexpr tensorflow::DataType kVariantDTypes[] = {
    tensorflow::DT_FLOAT, tensorflow::DT_DOUBLE, tensorflow::DT_COMPLEX64,
    tensorflow::DT_COMPLEX128};

// Null in a program that links TensorFlow some other way than its wheel does.
inline const char* RunningTensorFlowVersion() {
  void* library = dlopen("libtensorflow_cc.so.2", RTLD_LAZY | RTLD_NOLOAD);
  void* version = library ? dlsym(library, "TF_Version") : nullptr;
  return version ? reinterpret_cast<const char* (*)()>(version)() : nullptr;
}

inline bool CompareTensorFlowVersions() {
  const char* running = RunningTensorFlowVersion();
  if (running && !absl::StartsWith(running, TF_CSR_OPS_TENSORFLOW_SERIES ".")) {
    LOG(ERROR) << "tf_csr_ops was built for TensorFlow " TF_CSR_OPS_TENSORFLOW_SERIES ", not "
               << running << ", and stays inactive. Rebuild it in this environment.";
    return false;
  }
  return true;
}

// Several parts of a library ask as it loads, and a mismatch should be logged only once.
inline bool IsBuiltForThisTensorFlow() {
  static const bool matches = CompareTensorFlowVersions();
  return matches;
}

// Decided here and not in Python, so that it holds for a bare tf.load_op_library too.
inline bool ShouldOverride() {
  bool enabled = true;
  const absl::Status status = tensorflow::ReadBoolFromEnvVar("TF_CSR_OPS_OVERRIDE", true, &enabled);
  LOG_IF(WARNING, !status.ok()) << status.message();
  return enabled;
}

// The op cannot be registered again, but a kernel of higher priority wins.
inline void OverrideSpgemm(const char* device_type, KernelFactory create) {
  const tensorflow::KernelDef* definition =
      tensorflow::KernelDefBuilder(kSpgemmOp)
          .Device(device_type)
          .TypeConstraint("type", absl::MakeSpan(kVariantDTypes))
          .Priority(1)
          .Build();
  tensorflow::kernel_factory::OpKernelRegistrar(definition, "tf_csr_ops::SpgemmOp", create);
}

}  // namespace tf_csr_ops
