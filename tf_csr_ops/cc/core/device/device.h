// What a device must offer to the code that is written once for both.
//
// Such code is a template over a `Device`, and finds these functions in that device's namespace.
// cpu/ and cuda/ provide them. Pointers are in the device's memory unless a comment says otherwise.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "tf_csr_ops/cc/core/base/csr.h"
#include "tf_csr_ops/cc/core/base/memory.h"

// Declares a function once for both devices. In it, `Device` is cpu::Device and then cuda::Device.
// A device that lacks the definition, or has another one, fails to build.
#define TF_CSR_ON_EACH_DEVICE(...) \
  namespace cpu {                  \
  __VA_ARGS__;                     \
  }                                \
  namespace cuda {                 \
  __VA_ARGS__;                     \
  }                                \
  static_assert(true, "This takes the semicolon that follows the macro.")

namespace tf_csr_ops {

TF_CSR_ON_EACH_DEVICE(class Device);

// Replaces each value by the sum of itself and all before it.
TF_CSR_ON_EACH_DEVICE(void PrefixSum(const Device& device, int64_t* values, int64_t count));

// Refuses a result that is larger than all the memory the device could ever give.
TF_CSR_ON_EACH_DEVICE(void CheckRoomFor(const Device& device, int64_t entries, size_t value_bytes));

// The rest of the interface is members and templates, which cannot be declared for both at once.
// Each device asserts this function instead. It does not compile if one of them is missing, and is
// false if one has the wrong result.
template <typename Device>
constexpr bool OffersDeviceInterface(const Device* device = nullptr, const Csr* m = nullptr) {
  using Visitor = void (*)(int64_t index);
  using EntryVisitor = void (*)(int32_t tall_row, int64_t entry);
  using RangeVisitor = void (*)(int64_t begin, int64_t end);
  using PieceVisitor = void (*)(int32_t tall_row, EntryRange piece);
  using Predicate = bool (*)(int64_t index);
  using std::is_same_v;
  return
      // The source of all scratch memory, and of results whose size depends on the data.
      is_same_v<decltype(device->allocator()), const Allocator&> &&
      // Zero(block, bytes) sets each byte to zero.
      is_same_v<decltype(device->Zero(nullptr, size_t{})), void> &&
      // Copy(to, from, bytes) copies between two blocks that do not overlap.
      is_same_v<decltype(device->Copy(nullptr, nullptr, size_t{})), void> &&
      // ForEach(device, count, visit) visits each index in [0, count), in parallel.
      is_same_v<decltype(ForEach(*device, int64_t{}, Visitor{})), void> &&
      // ForEachEntry(device, m, visit) visits each entry of a matrix, in parallel. Threads get
      // equal shares, however long the rows are. A fourth argument may give the work of one visit,
      // by which the CPU chooses its number of threads.
      is_same_v<decltype(ForEachEntry(*device, *m, EntryVisitor{})), void> &&
      is_same_v<decltype(ForEachEntry(*device, *m, EntryVisitor{}, int64_t{})), void> &&
      // ForEachRange and ForEachPiece are those two loops for code that gains from having many
      // neighbours at once, as a copy does. The CPU visits long ranges, and rows whole unless two
      // threads share one. A GPU visits single elements, so that a warp's accesses are adjacent.
      is_same_v<decltype(ForEachRange(*device, int64_t{}, RangeVisitor{})), void> &&
      is_same_v<decltype(ForEachPiece(*device, *m, PieceVisitor{})), void> &&
      // FindFirst(device, count, holds) gives the least index at which `holds`, or `count`.
      is_same_v<decltype(FindFirst(*device, int64_t{}, Predicate{})), int64_t> &&
      // ReadOnHost(device, pointer) gives one value. Like FindFirst, it waits for a GPU.
      is_same_v<decltype(ReadOnHost(*device, m->row_pointers.get())), int64_t> &&
      // OnDevice(device, elements) makes a vector on the host readable by the device.
      is_same_v<decltype(OnDevice(*device, std::vector<int>())), Array<const int>>;
}

}  // namespace tf_csr_ops
