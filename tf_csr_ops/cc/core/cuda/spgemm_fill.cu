#include "tf_csr_ops/cc/core/cuda/row_pass.cuh"
#include "tf_csr_ops/cc/core/cuda/spgemm_fill.cuh"

namespace tf_csr_ops::cuda {
namespace {

template <typename T>
struct FillPass {
  static constexpr int kSumBytes = sizeof(Sum<T>);

  template <typename Accumulator>
  __device__ void Run(const RowTask& task, int32_t row) const {
    Accumulator::Fill(view, task, row >= 0 ? result.Row(row) : RowOutput<T>{});
  }

  ProductView<T> view;
  ResultView<T> result;
  bool deterministic;
};

}  // namespace

void FillRows(const Device& device, const Product& product, const CountedRows& counted,
              bool deterministic, const int64_t* row_pointers, ResultEntries entries) {
  VisitDType(product.a.dtype, [&](auto zero) {
    using T = decltype(zero);
    const ResultView<T> result{row_pointers, entries.cols, static_cast<T*>(entries.values)};
    RunPass(device, FillPass<T>{ProductView<T>(product), result, deterministic}, counted.lists,
            &counted.sizes);
  });
}

}  // namespace tf_csr_ops::cuda
