// What to tell the owner of a GPU that this build cannot serve. None of it needs a GPU, so that the
// tests can try the cards that they do not have.
#pragma once

#include <set>
#include <string>

#include "tf_csr_ops/cc/core/base/error.h"

namespace tf_csr_ops::cuda {

// How the kernels were compiled. CUDA versions are numbered as CUDA does it: 12.4 is 12040.
struct KernelBuild {
  int cuda_version;
  std::set<int> architectures;
};

inline std::string CudaVersionText(int version) {
  return Concat("CUDA ", version / 1000, ".", version % 1000 / 10);
}

inline std::string ArchitecturesText(const std::set<int>& architectures) {
  std::string text;
  for (const int architecture : architectures)
    text += Concat(text.empty() ? "" : ",", architecture);
  return text;
}

// For a GPU that can run none of the build's machine code, nor its PTX.
inline std::string AdviseOnArchitecture(const KernelBuild& build, int architecture) {
  constexpr int kOldestServed = 70, kOldestInCuda13 = 75;
  if (architecture < kOldestServed) {
    return Concat("it is an sm_", architecture, ", and the kernels need sm_", kOldestServed,
                  " or later");
  }
  std::set<int> wanted = build.architectures;  // The machine's other GPUs may need those.
  wanted.insert(architecture);
  const bool needs_older_nvcc = architecture < kOldestInCuda13 && build.cuda_version >= 13000;
  return Concat("it is an sm_", architecture, ", and the kernels were compiled for ",
                ArchitecturesText(build.architectures),
                "; reinstall with TF_CSR_OPS_CUDA_ARCHS=", ArchitecturesText(wanted),
                needs_older_nvcc ? " and an nvcc 12 in CUDACXX, since later ones dropped it" : "");
}

// For a driver that is too old for the build's CUDA runtime, or for its PTX. Without a driver,
// `driver_version` is 0.
inline std::string AdviseOnDriver(const KernelBuild& build, int driver_version) {
  constexpr int kOldestNvcc = 12000;
  if (driver_version == 0) return "no NVIDIA driver was found";
  return Concat("the kernels were compiled with ", CudaVersionText(build.cuda_version),
                ", and the driver supports only ", CudaVersionText(driver_version),
                "; update the driver",
                driver_version >= kOldestNvcc
                    ? ", or reinstall with an nvcc in CUDACXX that is no newer than that"
                    : "");
}

}  // namespace tf_csr_ops::cuda
