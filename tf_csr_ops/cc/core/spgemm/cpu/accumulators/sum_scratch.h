// Working memory for sums that must start from the semiring's identity.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/device/cpu/scratch.h"

namespace tf_csr_ops::cpu {

// A Scratch in which every element is the identity between rows. Its user puts the identity back
// as it takes each sum out, so that no row pays for clearing the sums that it did not touch.
template <typename S, typename Semiring>
class SumScratch {
 public:
  explicit SumScratch(const Allocator& allocator) : storage_(allocator) {}

  S* Reserve(int64_t count) {
    const bool grows = count > storage_.capacity();
    S* sums = storage_.Reserve(count);
    // A Scratch that has grown holds zero bytes, which are the identity of ordinary arithmetic.
    if (!kIsPlusTimes<Semiring> && grows) {
      std::fill_n(sums, storage_.capacity(), Semiring::template Identity<S>());
    }
    return sums;
  }

 private:
  Scratch<S> storage_;
};

}  // namespace tf_csr_ops::cpu
