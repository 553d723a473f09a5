// Allocating and writing the entries of a result whose size is known, on either device.
#pragma once

#include <cstdint>
#include <utility>

#include "tf_csr_ops/cc/core/base/csr.h"

namespace tf_csr_ops {

// The columns and values of a matrix that is being built.
template <typename T>
class NewEntries {
 public:
  struct Writer {
    // `value` is called only if the result has values.
    template <typename Value>
    TF_CSR_HOST_DEVICE void operator()(int64_t entry, int32_t col, Value value) const {
      cols[entry] = col;
      if (values) values[entry] = value();
    }

    // Fills `piece` with the entries of another matrix, from its entry `first` on.
    TF_CSR_HOST_DEVICE void Copy(EntryRange piece, const CsrView<T>& from, int64_t first) const {
      CopyElements(cols + piece.begin, from.cols + first, piece.size());
      if (values) CopyElements(values + piece.begin, from.values + first, piece.size());
    }

    int32_t* cols;
    T* values;
  };

  template <typename Device>
  NewEntries(const Device& device, int64_t nnz, bool with_values = true) : nnz_(nnz) {
    CheckRoomFor(device, nnz, with_values ? sizeof(T) : 0);
    cols_ = Allocate<int32_t>(device.allocator(), nnz);
    values_ = Allocate<T>(device.allocator(), with_values ? nnz : 0);
  }

  Writer writer() const { return {cols_.get(), values_.get()}; }

  Csr AsMatrix(const Shape& shape, DType dtype, Array<const int64_t> row_pointers) const {
    return Csr::AssumeValid(shape, dtype, nnz_, std::move(row_pointers), cols_, values_);
  }

 private:
  int64_t nnz_;
  Array<int32_t> cols_;
  Array<T> values_;
};

}  // namespace tf_csr_ops
