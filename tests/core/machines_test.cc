// Machines that the tests do not run on: their memory limits, and the advice for their GPUs.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "tests/core/expect.h"
#include "tf_csr_ops/cc/core/device/cpu/memory_limit.h"
#include "tf_csr_ops/cc/core/device/cuda/advice.h"

namespace tf_csr_ops {
namespace {

// The limit on a machine whose /proc and /sys hold these files.
MemoryLimit LimitWith(const std::map<std::string, std::string>& files) {
  std::string root = std::filesystem::temp_directory_path() / "machine-XXXXXX";
  EXPECT(mkdtemp(root.data()));
  for (const auto& [name, contents] : files) {
    const std::filesystem::path path = root + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << contents << "\n";
  }
  const MemoryLimit limit = cpu::LowestMemoryLimit(root);
  std::filesystem::remove_all(root);
  return limit;
}

bool Contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

void TheLowestOfTheEnclosingCgroupsBinds() {
  const MemoryLimit version_2 = LimitWith({
      {"/proc/self/cgroup", "0::/slurm/job_7/step_0/task_0"},
      {"/sys/fs/cgroup/slurm/memory.max", "9000"},
      {"/sys/fs/cgroup/slurm/memory.swap.max", "0"},
      {"/sys/fs/cgroup/slurm/job_6/memory.max", "1000"},
      {"/sys/fs/cgroup/slurm/job_7/memory.max", "4000"},
      {"/sys/fs/cgroup/slurm/job_7/step_0/memory.max", "5000"},
      {"/sys/fs/cgroup/slurm/job_7/step_0/task_0/memory.max", "max"},
  });
  EXPECT(version_2.bytes == 4000 && version_2.name == "the memory limit of cgroup /slurm/job_7");

  const MemoryLimit version_1 = LimitWith({
      {"/proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/slurm/job:7/step_0\n0::/"},
      {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712"},
      {"/sys/fs/cgroup/memory/other/memory.memsw.limit_in_bytes", "1000"},
      {"/sys/fs/cgroup/memory/slurm/job:7/memory.limit_in_bytes", "4000"},
      {"/sys/fs/cgroup/memory/slurm/job:7/memory.memsw.limit_in_bytes", "4000"},
  });
  EXPECT(version_1.bytes == 4000 && version_1.name == "the memory limit of cgroup /slurm/job:7");
}

// A container has its own cgroup at the top, whether or not /proc gives the path on the host.
void AContainersLimitBinds() {
  for (const char* own : {"0::/", "0::/docker/abc"}) {
    const MemoryLimit limit = LimitWith({{"/proc/self/cgroup", own},
                                         {"/sys/fs/cgroup/memory.max", "4000"},
                                         {"/sys/fs/cgroup/memory.swap.max", "0"}});
    EXPECT(limit.bytes == 4000 && Contains(limit.name, "container"));
  }
  EXPECT(Contains(LimitWith({{"/proc/self/cgroup", "0::/"}}).name, "machine"));
}

void AdviceOnAGpuCanBeFollowed() {
  const cuda::KernelBuild by_12{12040, {80, 90}}, by_13{13000, {80, 90}};
  const std::string t4 = cuda::AdviseOnArchitecture(by_13, 75);
  EXPECT(Contains(t4, "TF_CSR_OPS_CUDA_ARCHS=75,80,90") && !Contains(t4, "nvcc"));
  EXPECT(Contains(cuda::AdviseOnArchitecture(by_13, 70), "ARCHS=70,80,90 and an nvcc 12"));
  EXPECT(!Contains(cuda::AdviseOnArchitecture(by_12, 70), "nvcc"));
  const std::string p100 = cuda::AdviseOnArchitecture(by_12, 60);
  EXPECT(Contains(p100, "sm_70 or later") && !Contains(p100, "reinstall"));

  EXPECT(Contains(cuda::AdviseOnDriver(by_13, 12040), "only CUDA 12.4; update the driver, or"));
  EXPECT(!Contains(cuda::AdviseOnDriver(by_12, 11080), "reinstall"));  // No nvcc 11 is accepted.
}

}  // namespace
}  // namespace tf_csr_ops

int main() {
  tf_csr_ops::TheLowestOfTheEnclosingCgroupsBinds();
  tf_csr_ops::AContainersLimitBinds();
  tf_csr_ops::AdviceOnAGpuCanBeFollowed();
}
