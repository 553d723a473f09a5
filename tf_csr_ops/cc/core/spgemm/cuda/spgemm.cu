// The product of two sparse matrices on the GPU. This comment is a map of the folder.
//
// Each entry (i, k) of A scales row k of B, and row i of C = A B merges those scaled rows. Each
// entry of a scaled row is one term. The rows of all members of a batch are formed together, and
// scratch memory grows with the rows, never with the terms.
//
// A large product whose operands have only short rows takes a path of its own, in one_pass.cuh. For
// any other, these are the steps:
//
//   1. Validate the operands; sort or transpose them if needed.      ../prepare.h
//   2. Symbolic phase: find the size of each row.                    symbolic.cu
//      a. Row analysis finds each row's terms and span.              row_analysis.cuh
//      b. From those, the row gets threads and an accumulator,       row_plan.cuh
//         and is listed in the row bin for that many threads.        row_bins.cuh
//      c. One launch counts the columns of the rows of all bins.     row_pass.cuh
//      d. A scan turns the sizes into row pointers, while the long   grid_scan.cuh
//         rows are planned again by their true sizes.
//   3. The host waits for the result's size, and allocates it.       this file
//   4. Numeric phase: the launch of 2c again, now with values,       numeric.cu
//      writes each row in place. On request cuSPARSE does so.        cusparse_backend.cu
//
// In both phases a row takes one of three paths:
//
//   A short row, of up to 256 terms from up to 128 entries of A,     short_rows.cuh
//      gets 1 to 32 lanes of a warp, which sort them in registers.
//   A long row gets a team of 1 to 32 warps,                         row_task.cuh
//      which has a share of the block's shared memory,               team_memory.cuh
//      walks over the row's terms,                                   row_walk.cuh
//      and merges them in an array, a bitmap or a hash table.        accumulators/
//   A hub, one of the few heaviest rows, gets the whole device.      hub_rows.cu
//
// Only the numeric phase is compiled for each dtype and semiring. row_tally.cu tells the tests
// which path the rows took.
#include <vector>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/format/cuda/validate.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/select/cuda/select.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/cusparse_backend.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/numeric.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/row_tally.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/symbolic.cuh"
#include "tf_csr_ops/cc/core/spgemm/prepare.h"
#include "tf_csr_ops/cc/core/spgemm/refuse_early.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"
#include "tf_csr_ops/cc/core/spgemm/vendor.h"

namespace tf_csr_ops::cuda {
namespace {

// The symbolic phase gets through this many terms in a fraction of a second. Beyond that, a cheap
// lower bound first checks that the result can fit. A lower limit would give more products that
// extra step, and a higher one would take longer to refuse a product that is too large.
constexpr uint64_t kMaxTermsOnTrust = uint64_t{1} << 33;

// A selected product is formed in slabs of rows, each of about this size. Larger slabs take more
// memory. Smaller ones take more launches and waits, and may not fill the GPU.
constexpr int64_t kSlabBytes = 128 << 20;

// Cuts the rows into slabs of about `size` entries. Returns the start of each, and then the end.
std::vector<RowBoundary> CutSlabs(const Device& device, const int64_t* row_pointers, int32_t rows,
                                  int64_t nnz, int64_t size) {
  const int64_t count = CeilDiv(nnz, size);
  if (count <= 1) return {{0, 0}, {rows, nnz}};
  const auto starts =
      Tabulate<RowBoundary>(device, count, [=] TF_CSR_DEVICE(int64_t slab) -> RowBoundary {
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
  if (uses_cusparse) {
    VisitDType(a.dtype, [&](auto zero) {
      VisitSemiring<decltype(zero)>(options.semiring, [&](auto semiring) {
        CheckVendorSemiring<decltype(semiring)>(options.algorithm);
      });
    });
    CheckVendorOperands(options.algorithm, a, b, shape);
  }
  const Validation validation(device, {a, b});

  // Operands are nearly always valid and canonical, so the work starts before the host
  // knows that. If they prove not to be, or are to be transposed, it runs on prepared operands.
  Product product{validation.provisional(0), validation.provisional(1)};
  SymbolicResult symbolic{SymbolicOutcome::kOperandsUnfit};
  const auto form_in_one_pass = [&](const Findings* pending) {
    return !uses_cusparse && FormInOnePass(device, product, pending, options, result);
  };
  if (options.transform_a == Transform::kNone && options.transform_b == Transform::kNone) {
    if (form_in_one_pass(validation.findings())) return;
    symbolic = RunSymbolicPhase(device, product, {validation.findings(), kMaxTermsOnTrust},
                                result.row_pointers);
  }
  if (symbolic.outcome == SymbolicOutcome::kOperandsUnfit) {
    const auto operands = validation.Finish();
    product = PrepareProduct(device, operands[0], operands[1], options);
    if (form_in_one_pass(nullptr)) return;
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
  // Only rows that are in bins can be formed slab by slab.
  without_hubs.split_hubs = false;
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
    // The pointers are shifted, so that the whole product's row pointers index the slab's arrays.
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
