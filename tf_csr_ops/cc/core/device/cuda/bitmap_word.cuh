// Finding a column's place among those that are marked in a bitmap.
#pragma once

namespace tf_csr_ops::cuda {

// `word` is the word of a bitmap that holds bit `offset`. Shifts out the bits after that one, so
// that it is now the highest, and a population count gives the word's marks up to and including it.
__device__ inline unsigned BitsThrough(unsigned word, unsigned offset) {
  return word << (~offset % 32);
}

}  // namespace tf_csr_ops::cuda
