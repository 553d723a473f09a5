// The kernels need GCC, whose coverage hook libFuzzer does not serve. This one, linked in its
// place, counts the visits to each block where libFuzzer looks for a program's own counters.
#include <cstdint>

namespace {
[[gnu::section("__libfuzzer_extra_counters"), gnu::used]] uint8_t counters[1 << 18];
}

extern "C" void __wrap___sanitizer_cov_trace_pc() {
  ++counters[reinterpret_cast<uintptr_t>(__builtin_return_address(0)) / 8 % sizeof(counters)];
}

// Only GCC traces comparisons of floating-point numbers.
extern "C" void __sanitizer_cov_trace_cmpf(float, float) {}
extern "C" void __sanitizer_cov_trace_cmpd(double, double) {}
