// Brings a few words from a kernel to the host, sooner than a copy and a wait for the stream do.
//
// The kernel writes them straight into pinned memory, which the host watches. An op that has to
// learn a size or the outcome of a check leaves the GPU idle until it knows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "tf_csr_ops/cc/core/device/cuda/device.h"

namespace tf_csr_ops::cuda {

// For one message. It cannot be used by an op that is being captured.
class Mailbox {
 public:
  // The host clears and reads a letter for each word, so a longer message is better copied.
  static constexpr int kMaxWords = 512;

  // What a kernel is given.
  struct Address {
    // A letter has a word in its low half, and in its high half a flag that says it has arrived.
    // One store writes both, so no fence is needed between them.
    __device__ void PostWord(int index, uint32_t word) const { letters[index] = 1ull << 32 | word; }

    template <typename Message>
    __device__ void Post(const Message& message) const {
      constexpr int kWords = sizeof(Message) / sizeof(uint32_t);
      static_assert(sizeof(Message) % sizeof(uint32_t) == 0 && kWords <= kMaxWords);
      uint32_t words[kWords];
      memcpy(words, &message, sizeof(words));
      for (int i = 0; i < kWords; ++i) PostWord(i, words[i]);
    }

    volatile uint64_t* letters;
  };

  Mailbox(const Device& device, size_t bytes);  // The size of the message, in whole words.
  Mailbox(const Mailbox&) = delete;

  Address address() const { return {letters_}; }

  // Waits until a kernel on the device's stream has posted the whole message.
  void Receive(void* to);

 private:
  Stream stream_;
  int words_;
  uint64_t* letters_;
};

}  // namespace tf_csr_ops::cuda
