// A ratio estimate from a stratified sample: the terms of every chunk are known, and the sample
// tells how many entries a term gives on average.
#include "tf_csr_ops/cc/core/spgemm/cpu/size_estimate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tf_csr_ops::cpu {
namespace {

// One chunk in this many is sampled, within these limits. A larger sample gives a tighter estimate,
// but takes more memory, since its entries are held until the result has been allocated.
constexpr int64_t kChunksPerSample = 16;
constexpr int64_t kMinSample = 16, kMaxSample = 128;

// These two set the room to spare. More of it takes address space, whose pages are mostly never
// touched. Less makes it likelier that the room runs out, which costs a second pass.
constexpr double kStandardErrors = 4;
constexpr double kMargin = 1.03;  // For rare kinds of row that the sample has missed.

}  // namespace

std::vector<int64_t> SampleChunks(int64_t chunks, int threads) {
  const int64_t wanted = std::clamp(chunks / kChunksPerSample, kMinSample, kMaxSample);
  const int64_t count = std::min(RoundUp<int64_t>(wanted, threads), chunks);
  std::vector<int64_t> sample;
  // The chunks are cut into equal strata, and one is taken from each. Its place in the stratum
  // follows the golden ratio, so that it cannot fall in step with a period of the matrix.
  constexpr double kGoldenRatio = 0.6180339887498949;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t begin = PartStart(chunks, i, count), end = PartStart(chunks, i + 1, count);
    sample.push_back(begin + static_cast<int64_t>(std::fmod(i * kGoldenRatio, 1) * (end - begin)));
  }
  return sample;
}

int64_t EstimateCapacity(const std::vector<Chunk>& chunks, const std::vector<int64_t>& sample,
                         const std::vector<int64_t>& sizes) {
  const int64_t count = sample.size(), others = chunks.size() - count;
  const int64_t entries = std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
  if (others == 0) return entries;
  int64_t terms = 0;
  for (const int64_t chunk : sample) terms += chunks[chunk].terms;
  const int64_t other_terms = Total(chunks).terms - terms;
  const double entries_per_term = terms > 0 ? static_cast<double>(entries) / terms : 1;

  // The variance is taken from differences between neighbours in the sample. That leaves out any
  // slow trend along the matrix, for which the strata already account.
  const auto residual = [&](int64_t i) {
    return sizes[i] - entries_per_term * chunks[sample[i]].terms;
  };
  double squares = 0;
  for (int64_t i = 1; i < count; ++i) squares += std::pow(residual(i) - residual(i - 1), 2);
  const double variance = squares / (2 * (count - 1));
  const double error = std::sqrt(variance * others * chunks.size() / count);
  const double likely = kMargin * entries_per_term * other_terms + kStandardErrors * error;
  // No chunk has more entries than terms.
  return entries + std::min<double>(std::ceil(likely), other_terms);
}

}  // namespace tf_csr_ops::cpu
