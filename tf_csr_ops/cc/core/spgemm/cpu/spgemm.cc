// The CPU's product of two sparse matrices: Gustavson's algorithm, which forms each row of the
// result from the rows of B that the same row of A selects.
//
// There is usually no symbolic phase, which would walk every term a second time. The result's size
// is estimated instead, and each row is formed once. The steps are these:
//
//  1. ../prepare.h         Make the validated operands canonical, and transpose them.
//  2. row_chunks.h         Row analysis: cut the rows into chunks of about equal work.
//  3. ../refuse_early.h    Refuse a result that plainly cannot be stored.
//  4. size_estimate.h      Form a sample of the chunks, and allocate the result from their sizes.
//  5. chunked_product.h    Form the other chunks, each in a thread's own buffer (chunk_buffer.h).
//  6. result_writer.h      Copy each chunk to the result once chunk_offsets.h knows its place.
//                          fresh_pages.h faults the result's pages in just ahead of the copies.
//
// If the estimate is too small or cannot be allocated, steps 5 and 6 serve as a symbolic phase, and
// run again on a result of the exact size. Eigen (eigen_backend.h) follows such a phase too.
//
// A thread forms the rows of a chunk with a RowFormer (row_former.h). For each row, it does this:
//
//  a. scaled_row_loader.h  Look up the rows of B that the row is made from (scaled_rows.h).
//  b. row_policy.h         Choose an accumulator by the row's terms and span.
//  c. accumulators/        Merge the terms into entries, in order of column. The ways are the
//                          files named *_accumulator.h, and the other files there are their parts.
//
// A product of very few columns skips a and b, since its accumulator reads the operands itself.
//
// A selected product takes steps 1 to 3, and then keeps the best of each row (row_selector.h).
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

#include <optional>
#include <type_traits>
#include <vector>

#include "tf_csr_ops/cc/core/base/invariant.h"
#include "tf_csr_ops/cc/core/base/semiring.h"
#include "tf_csr_ops/cc/core/device/wide_sums.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/select/cpu/select.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/chunked_product.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/eigen_backend.h"
#include "tf_csr_ops/cc/core/spgemm/cpu/row_selector.h"
#include "tf_csr_ops/cc/core/spgemm/prepare.h"
#include "tf_csr_ops/cc/core/spgemm/refuse_early.h"
#include "tf_csr_ops/cc/core/spgemm/vendor.h"

namespace tf_csr_ops::cpu {
namespace {

// No more than this is allocated on an estimate. A caller may refuse a larger result, and must then
// learn its exact size before anything is allocated.
constexpr int64_t kMaxEstimatedEntries = kMaxDimension;

// The product with its operands' values converted to Sum<T>. Each value is used many times, so
// converting it once costs less than converting it in the kernels.
template <typename T>
Product Widen(const Device& device, Product product) {
  if constexpr (!std::is_same_v<T, Sum<T>>) {
    for (Csr* m : {&product.a, &product.b}) {
      const auto values = Allocate<Sum<T>>(device.allocator(), m->nnz);
      Convert(device, m->values_as<T>(), m->nnz, values.get());
      m->values = values;
      m->dtype = DType::kFloat32;
    }
  }
  return product;
}

// Tries to form the result in arrays of an estimated size, and to hand those over. If it cannot, it
// has still written the row pointers, and returns the exact number of entries for a second pass.
template <typename S, typename Semiring>
std::optional<int64_t> TryOnePass(const Device& device, ChunkedProduct<S, Semiring>& chunks,
                                  DType dtype, const SpgemmResult& result) {
  Array<int32_t> cols;
  Array<std::byte> values;
  std::optional<ResultWriter> writer;
  const int64_t nnz = chunks.EstimateAndWrite([&](int64_t capacity) -> const ResultWriter& {
    if (capacity > kMaxEstimatedEntries) return writer.emplace();
    try {
      CheckRoomFor(device, capacity, SizeOf(dtype));
      cols = Allocate<int32_t>(device.allocator(), capacity);
      values = Allocate<std::byte>(device.allocator(), capacity * SizeOf(dtype));
    } catch (const Error&) {  // The exact size may still fit.
      cols = nullptr;
      return writer.emplace();
    }
    return writer.emplace(device, dtype, ResultEntries{cols.get(), values.get()}, capacity);
  });
  if (nnz > writer->capacity()) return nnz;
  result.adopt_entries(nnz, cols, values);
  return std::nullopt;
}

template <typename T, typename Semiring>
void FormProduct(const Device& device, const Product& product, const SpgemmOptions& options,
                 const SpgemmResult& result) {
  const bool uses_eigen = options.algorithm == VendorOf(device);
  if (uses_eigen) CheckVendorSemiring<Semiring>(options.algorithm);
  const DType dtype = product.a.dtype;
  const Product wide = Widen<T>(device, product);
  ChunkedProduct<Sum<T>, Semiring> chunks(device, wide, result.row_pointers);
  if (chunks.terms() > kMaxEstimatedEntries) {
    CheckResultSize(device, product, options, result, LeastEntries(device, product));
  }
  const auto allocate = [&](int64_t nnz) {
    CheckResultSize(device, product, options, result, nnz);
    return result.allocate_entries(nnz);
  };
  if (uses_eigen) {
    const ResultEntries entries = allocate(chunks.CountEntries());
    MultiplyWithEigen(device, product, result.row_pointers, entries);
  } else if (const std::optional<int64_t> nnz = TryOnePass(device, chunks, dtype, result)) {
    const int64_t written = chunks.Write({device, dtype, allocate(*nnz), *nnz});
    TF_CSR_ASSERT(written == *nnz);
  }
  if (result.tally) chunks.AddTo(*result.tally);
}

template <typename T>
CanonicalCsr FormSelectedProduct(const Device& device, const Product& product,
                                 const Selection& selection) {
  const ProductPattern pattern(product);
  const std::vector<Chunk> chunks = CutIntoChunks(device, product);
  std::vector<int32_t> starts{0};
  for (const Chunk& chunk : chunks) starts.push_back(chunk.end);
  const Product wide = Widen<T>(device, product);
  using Selector = RowSelector<T>;
  const Selector fresh(device, wide, Total(chunks), selection);  // Each thread gets a copy.
  return KeptRows<T>(device, product.shape(), product.a.dtype)
      .Collect(starts, fresh, [&](Selector& selector, int32_t begin, int32_t end, auto keep) {
        pattern.ForEachRun(begin, end, [&](const RowRun& run) {
          for (int32_t row = 0; row < run.rows; ++row) {
            keep(run.first_tall_row + row, selector.Select(run, row));
          }
        });
      });
}

}  // namespace

void Spgemm(const Device& device, const UncheckedCsr& a, const UncheckedCsr& b,
            const SpgemmOptions& options, const SpgemmResult& result) {
  const Shape shape = SpgemmShape(a, b, options);
  if (options.algorithm == VendorOf(device)) CheckVendorOperands(options.algorithm, a, b, shape);
  device.ExpectWork(TaskWork(GuessWork(a, b)));
  const auto operands = Validate(device, {a, b});
  const Product product = PrepareProduct(device, operands[0], operands[1], options);
  VisitDType(a.dtype, [&](auto zero) {
    using T = decltype(zero);
    VisitSemiring<T>(options.semiring, [&](auto semiring) {
      FormProduct<T, decltype(semiring)>(device, product, options, result);
    });
  });
}

CanonicalCsr SelectedSpgemm(const Device& device, const ValidatedCsr& a, const ValidatedCsr& b,
                            const SpgemmOptions& options, const Selection& selection) {
  TF_CSR_ASSERT(options.semiring == SemiringName::kPlusTimes);
  const Product product = PrepareProduct(device, a, b, options);
  CheckSelectionSize(device, product, selection);
  return VisitRealDType(product.a.dtype, [&](auto zero) {
    return FormSelectedProduct<decltype(zero)>(device, product, selection);
  });
}

}  // namespace tf_csr_ops::cpu
