// How much memory Linux will let this process have.
#pragma once

#include <string>

#include "tf_csr_ops/cc/core/base/memory.h"

namespace tf_csr_ops::cpu {

// The lowest limit on this process's memory: the machine's, that of a cgroup that holds it, or its
// own. /proc and /sys are read below `root`, where a test can lay out another machine's.
MemoryLimit LowestMemoryLimit(const std::string& root = "");

}  // namespace tf_csr_ops::cpu
