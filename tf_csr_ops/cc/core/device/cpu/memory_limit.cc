#include "tf_csr_ops/cc/core/device/cpu/memory_limit.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <map>
#include <vector>

#include "tf_csr_ops/cc/core/device/cpu/device.h"

namespace tf_csr_ops::cpu {
namespace {

constexpr uint64_t kUnlimited = UINT64_MAX / 2;  // Two of them can be added.

// A cgroup without the limit has no such file, or has the word "max" in it.
uint64_t ReadLimit(const std::string& path) {
  uint64_t bytes;
  return std::ifstream(path) >> bytes ? std::min(bytes, kUnlimited) : kUnlimited;
}

// For each hierarchy, by its controllers: the process's cgroup, then its parent, and so on up to
// the root, which is "". Each line of /proc/self/cgroup has a number, the controllers and a path.
std::map<std::string, std::vector<std::string>> EnclosingCgroups(const std::string& root) {
  std::map<std::string, std::vector<std::string>> hierarchies;
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(file, number, ':') &&
                                              std::getline(file, controllers, ':') &&
                                              std::getline(file, path);) {
    std::vector<std::string>& cgroups = hierarchies[controllers];
    for (; path.size() > 1 && path[0] == '/'; path.erase(path.rfind('/'))) cgroups.push_back(path);
    cgroups.emplace_back();
  }
  return hierarchies;
}

uint64_t OwnLimit(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

}  // namespace

MemoryLimit LowestMemoryLimit(const std::string& root) {
  struct sysinfo machine{};
  sysinfo(&machine);
  const uint64_t ram = uint64_t{machine.totalram} * machine.mem_unit;
  const uint64_t swap = uint64_t{machine.totalswap} * machine.mem_unit;

  MemoryLimit lowest{ram + swap, "the machine's memory, with its swap,"};
  const auto consider = [&](uint64_t bytes, const std::string& name) {
    if (bytes < lowest.bytes) lowest = {bytes, name};
  };
  const auto name_of = [](const std::string& cgroup) {
    return "the memory limit of " + (cgroup.empty() ? "this container" : "cgroup " + cgroup);
  };

  // Each large product reads these files, so those on swap are left out where there is none to
  // limit.
  auto cgroups = EnclosingCgroups(root);

  // Version 2 has one hierarchy, which lists no controllers. It limits memory and swap separately,
  // and each limit may come from another level.
  const std::vector<std::string>& unified = cgroups[""];
  const std::string mount = root + "/sys/fs/cgroup";
  uint64_t allowed_swap = swap;
  for (const std::string& cgroup : unified) {
    if (allowed_swap == 0) break;
    allowed_swap = std::min(allowed_swap, ReadLimit(mount + cgroup + "/memory.swap.max"));
  }
  for (const std::string& cgroup : unified) {
    consider(ReadLimit(mount + cgroup + "/memory.max") + allowed_swap, name_of(cgroup));
  }
  // Version 1 has a hierarchy for memory. It limits memory, and memory and swap together.
  for (const std::string& cgroup : cgroups["memory"]) {
    const std::string folder = mount + "/memory" + cgroup;
    consider(ReadLimit(folder + "/memory.limit_in_bytes") + swap, name_of(cgroup));
    if (swap > 0) consider(ReadLimit(folder + "/memory.memsw.limit_in_bytes"), name_of(cgroup));
  }
  consider(OwnLimit(RLIMIT_DATA), "this process's limit on data (ulimit -d)");
  consider(OwnLimit(RLIMIT_AS), "this process's limit on address space (ulimit -v)");
  return lowest;
}

// The allocator would not refuse: Linux grants the arrays one by one, and ends the process as they
// are filled.
void CheckRoomFor(const Device&, int64_t entries, size_t value_bytes) {
  if (entries > kEntriesThatAlwaysFit) CheckEntriesFit(entries, value_bytes, LowestMemoryLimit());
}

}  // namespace tf_csr_ops::cpu
