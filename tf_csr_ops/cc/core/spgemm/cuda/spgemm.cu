// The row-by-row product in two passes over the whole batch: count each row, allocate the result
// once, then fill each row in place. Scratch grows with the rows, never with the terms.
#include <vector>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/format/cuda/validate.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/select/cuda/select.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/cusparse_backend.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/numeric.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_tally.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/symbolic.cuh"
#include "tf_csr_ops/cc/core/spgemm/prepare.h"
#include "tf_csr_ops/cc/core/spgemm/refuse_early.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"
#include "tf_csr_ops/cc/core/spgemm/vendor.h"

namespace tf_csr_ops::cuda {
namespace {

// Counting this many takes a fraction of a second.
constexpr uint64_t kMaxTermsOnTrust = uint64_t{1} << 33;

// A selected product is formed in *slabs* of rows, each of about this size.
constexpr int64_t kSlabBytes = 128 << 20;

// Where slabs of about `size` entries start, and the end.
std::vector<RowBoundary> CutSlabs(const Device& device, const int64_t* row_pointers, int32_t rows,
                                  int64_t nnz, int64_t size) {
  const int64_t count = CeilDiv(nnz, size);
  if (count <= 1) return {{0, 0}, {rows, nnz}};
  const auto starts =
      Tabulate<RowBoundary>(device, count, [=] TF_CSR_HOST_DEVICE(int64_t slab) -> RowBoundary {
        const int32_t row =
            PartitionPoint(0, rows, [&](int32_t row) { return row_pointers[row] < slab * size; });
        return {row, row_pointers[row]};
      });
  std::vector<RowBoundary> slabs = ReadOnHost(device, starts.get(), count);
  slabs.push_back({rows, nnz});
  return slabs;
}

}  // namespace

void Spgemm(const Device& device, const UncheckedCsr& a, const UncheckedCsr& b,
            const SpgemmOptions& options, const SpgemmResult& result) {
  const Shape shape = SpgemmShape(a, b, options);
  const bool uses_cusparse = options.algorithm == VendorOf(device);
  if (uses_cusparse) CheckVendorOperands(options.algorithm, a, b, shape);
  const Validation validation(device, {a, b});

  // Operands are nearly always sound and canonical, so counting starts before that is known.
  Product product{validation.provisional(0), validation.provisional(1)};
  SymbolicResult symbolic{SymbolicOutcome::kOperandsUnfit};
  if (options.transform_a == Transform::kNone && options.transform_b == Transform::kNone) {
    symbolic = RunSymbolicPhase(device, product, {validation.findings(), kMaxTermsOnTrust},
                                result.row_pointers);
  }
  if (symbolic.outcome == SymbolicOutcome::kOperandsUnfit) {
    const auto operands = validation.Finish();
    product = PrepareProduct(device, operands[0], operands[1], options);
    symbolic = RunSymbolicPhase(device, product, {nullptr, kMaxTermsOnTrust}, result.row_pointers);
  }
  if (symbolic.outcome == SymbolicOutcome::kTooManyTerms) {
    CheckResultSize(device, product, options, result, LeastEntries(device, product));
    symbolic = RunSymbolicPhase(device, product, {}, result.row_pointers);
  }

  CheckResultSize(device, product, options, result, symbolic.nnz);
  const ResultEntries entries = result.allocate_entries(symbolic.nnz);
  if (uses_cusparse) {
    RunNumericPhaseByCusparse(device, product, result.row_pointers, entries);
  } else {
    RunNumericPhase(device, product, symbolic, options, result.row_pointers, entries);
  }
  if (result.tally) TallyRows(device, product, symbolic, result.row_pointers, *result.tally);
}

CanonicalCsr SelectedSpgemm(const Device& device, const ValidatedCsr& a, const ValidatedCsr& b,
                            const SpgemmOptions& options, const Selection& selection) {
  const Product product = PrepareProduct(device, a, b, options);
  const Shape shape = product.shape();
  const DType dtype = product.a.dtype;
  CheckSelectionSize(device, product, selection);
  const auto row_pointers = Allocate<int64_t>(device.allocator(), shape.tall_rows() + int64_t{1});
  SymbolicOptions without_hubs;
  without_hubs.split_hubs = false;  // Only rows in bins can be filled slab by slab.
  const SymbolicResult symbolic =
      RunSymbolicPhase(device, product, without_hubs, row_pointers.get());

  const int64_t value_bytes = SizeOf(dtype);
  const std::vector<RowBoundary> slabs =
      CutSlabs(device, row_pointers.get(), shape.tall_rows(), symbolic.nnz,
               kSlabBytes / (sizeof(int32_t) + value_bytes));
  KeptRows kept(device, shape, dtype, selection);
  for (size_t i = 1; i < slabs.size(); ++i) {
    const RowBoundary begin = slabs[i - 1], end = slabs[i];
    const auto cols = Allocate<int32_t>(device.allocator(), end.entry - begin.entry);
    const auto values =
        Allocate<std::byte>(device.allocator(), (end.entry - begin.entry) * value_bytes);
    // Indexed like the whole product's arrays.
    const ResultEntries entries{cols.get() - begin.entry, values.get() - begin.entry * value_bytes};
    if (slabs.size() > 2) {
      BinSlab(device, dtype, row_pointers.get(), begin.row, end.row, symbolic.bins);
    }
    RunNumericPhase(device, product, symbolic, options, row_pointers.get(), entries);
    kept.SelectFrom({row_pointers.get(), entries.cols, entries.values, begin, end});
  }
  return kept.Finish();
}

}  // namespace tf_csr_ops::cuda
