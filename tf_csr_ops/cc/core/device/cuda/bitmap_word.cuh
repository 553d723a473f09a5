#pragma once

namespace tf_csr_ops::cuda {

// Of the word that holds a bitmap's bit `offset`: that bit, now the highest, and those before it.
__device__ inline unsigned BitsThrough(unsigned word, unsigned offset) {
  return word << (~offset % 32);
}

}  // namespace tf_csr_ops::cuda
