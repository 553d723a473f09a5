// Runs the fuzz target on a fixed series of random inputs, for which libFuzzer is not needed.
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size);

int main() {
  constexpr int kInputs = 3000;
  std::mt19937 random(0);
  std::vector<uint8_t> bytes(4096);
  for (int input = 0; input < kInputs; ++input) {
    for (uint8_t& byte : bytes) byte = random();
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
}
