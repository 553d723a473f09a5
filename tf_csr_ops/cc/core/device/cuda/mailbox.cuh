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
  static constexpr int kMaxWords = 32;

  // What a kernel is given.
  struct Address {
    // A letter has a word in its low half, and in its high half a flag that says it has arrived.
    // One store writes both, so no fence is needed between them.
    __device__ void PostWord(int index, uint32_t word) const { letters[index] = 1ull << 32 | word; }

    template <typename Message>
    __device__ void Post(const Message& message) const {
      uint32_t words[WordsOf<Message>()];
      memcpy(words, &message, sizeof(words));
      for (int i = 0; i < WordsOf<Message>(); ++i) PostWord(i, words[i]);
    }

    volatile uint64_t* letters;
  };

  explicit Mailbox(const Device& device);
  Mailbox(const Mailbox&) = delete;

  Address address() const { return {letters_}; }

  // Waits until a kernel on the device's stream has posted that many words.
  void Receive(void* to, int words);

  template <typename Message>
  Message Receive() {
    Message message;
    Receive(&message, WordsOf<Message>());
    return message;
  }

 private:
  template <typename Message>
  __host__ __device__ static constexpr int WordsOf() {
    static_assert(sizeof(Message) % 4 == 0 && sizeof(Message) / 4 <= kMaxWords);
    return sizeof(Message) / 4;
  }

  Stream stream_;
  uint64_t* letters_;
};

}  // namespace tf_csr_ops::cuda
