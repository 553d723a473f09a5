#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdint>
#include <fstream>

#include "tf_csr_ops/cc/core/cpu/device.h"

namespace tf_csr_ops::cpu {
namespace {

// The least of the machine's, its container's and the process's own.
uint64_t MemoryLimit() {
  struct sysinfo machine{};
  sysinfo(&machine);
  uint64_t limit = machine.totalram * machine.mem_unit;
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (uint64_t container; std::ifstream(path) >> container) limit = std::min(limit, container);
  }
  rlimit own{};
  getrlimit(RLIMIT_DATA, &own);
  return std::min<uint64_t>(limit + machine.totalswap * machine.mem_unit, own.rlim_cur);
}

}  // namespace

void CheckRoomFor(const Device&, int64_t entries, size_t value_bytes) {
  constexpr int64_t kAlwaysFit = 1 << 22;  // And need no system calls.
  if (entries > kAlwaysFit) CheckEntriesFit(entries, value_bytes, MemoryLimit());
}

}  // namespace tf_csr_ops::cpu
