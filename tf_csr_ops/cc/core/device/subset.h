// A subset of the numbers below some count, which tells each member's place in it. This is how
// either device packs the elements that it keeps, with one bit for each.
#pragma once

#include <cstdint>
#include <utility>

#include "tf_csr_ops/cc/core/base/host_device.h"
#include "tf_csr_ops/cc/core/base/memory.h"
#include "tf_csr_ops/cc/core/base/scalar.h"

namespace tf_csr_ops {

// A Subset as plain pointers, to be passed to kernels by value.
struct SubsetView {
  static constexpr int kWordBits = 32;

  TF_CSR_HOST_DEVICE bool Contains(uint64_t i) const {
    return words[i / kWordBits] >> i % kWordBits & 1;
  }

  // The number of members below `i`, which may be the count itself.
  TF_CSR_HOST_DEVICE int64_t CountBefore(uint64_t i) const {
    return before[i / kWordBits] + PopCount(words[i / kWordBits] & ~(~0u << i % kWordBits));
  }

  // Calls visit(member, place) on the members in [begin, end), in order.
  template <typename Visit>
  TF_CSR_HOST_DEVICE void ForEachMember(uint64_t begin, uint64_t end, Visit visit) const {
    int64_t place = CountBefore(begin);
    while (begin < end) {
      const int size = Least<uint64_t>(end - begin, kWordBits - begin % kWordBits);
      uint32_t bits = words[begin / kWordBits] >> begin % kWordBits & ~0u >> (kWordBits - size);
      if (bits == ~0u) {  // The compiler can vectorise this loop.
        for (int bit = 0; bit < kWordBits; ++bit) visit(begin + bit, place++);
      } else {
        for (; bits; bits &= bits - 1) visit(begin + LowestBit(bits), place++);
      }
      begin += size;
    }
  }

  const uint32_t* words;  // A bit for each number.
  const int64_t* before;  // For each word, and for the end, the number of set bits before it.
};

struct Subset {
  // One more than the bits need, so that the count itself has a place.
  static int64_t WordCount(int64_t count) { return count / SubsetView::kWordBits + 1; }

  SubsetView view() const { return {words.get(), before.get()}; }

  Array<const uint32_t> words;
  Array<const int64_t> before;
  int64_t size;
};

// `words` has WordCount(count) elements. It waits for a GPU's stream, to learn the size.
template <typename Device>
Subset SubsetOfBits(const Device& device, Array<const uint32_t> words, int64_t count) {
  const int64_t word_count = Subset::WordCount(count);
  const auto storage = Allocate<int64_t>(device.allocator(), word_count + 1);
  const uint32_t* bits = words.get();
  int64_t* before = storage.get();
  ForEach(device, word_count + 1,
          [=] TF_CSR_DEVICE(int64_t w) { before[w] = w > 0 ? PopCount(bits[w - 1]) : 0; });
  PrefixSum(device, before, word_count + 1);
  return {std::move(words), storage, ReadOnHost(device, before + word_count)};
}

// Whether a Subset of the numbers below `count` is quicker to make than this many numbers are to
// sort. On the CPU, sorting one takes about as long as 32 words of bits do.
inline bool IsWorthABitmap(int64_t count, int64_t numbers) {
  return Subset::WordCount(count) <= 32 * numbers;
}

// The subset that `size` numbers below `count` form. They may repeat, and be in any order.
template <typename Device>
Subset SubsetOfNumbers(const Device& device, const int32_t* numbers, int64_t size, int64_t count) {
  constexpr int kWordBits = SubsetView::kWordBits;
  const auto storage = Allocate<uint32_t>(device.allocator(), Subset::WordCount(count));
  uint32_t* words = storage.get();
  device.Zero(words, Subset::WordCount(count) * sizeof(uint32_t));
  ForEach(device, size, [=] TF_CSR_DEVICE(int64_t i) {
    const uint32_t number = numbers[i];
    AtomicOr(words + number / kWordBits, 1u << number % kWordBits);
  });
  return SubsetOfBits(device, storage, count);
}

// The bits of eight flags. One multiplication moves the lowest bit of each byte into the top byte.
TF_CSR_HOST_DEVICE inline uint32_t PackFlags(const uint8_t* flags) {
  uint64_t bytes;
  memcpy(&bytes, flags, sizeof(bytes));
  return bytes * 0x0102040810204080 >> 56;
}

// The numbers in [0, count) at which `holds`.
template <typename Device, typename Predicate>
Subset SubsetWhere(const Device& device, int64_t count, Predicate holds) {
  constexpr int kWordBits = SubsetView::kWordBits;
  const auto storage = Allocate<uint32_t>(device.allocator(), Subset::WordCount(count));
  uint32_t* words = storage.get();
  ForEach(device, Subset::WordCount(count), [=] TF_CSR_DEVICE(int64_t w) {
    const int64_t first = w * kWordBits;
    uint32_t word = 0;
    if (first + kWordBits <= count) {
      uint8_t flags[kWordBits];  // The compiler can vectorise a loop over bytes, but not over bits.
      for (int bit = 0; bit < kWordBits; ++bit) flags[bit] = holds(first + bit);
      for (int bit = 0; bit < kWordBits; bit += 8) word |= PackFlags(flags + bit) << bit;
    } else {
      for (int bit = 0; first + bit < count; ++bit) word |= uint32_t{holds(first + bit)} << bit;
    }
    words[w] = word;
  });
  return SubsetOfBits(device, storage, count);
}

}  // namespace tf_csr_ops
