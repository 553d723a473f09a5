// The kernel of one_pass.cuh, and the choice of its Method. A Method has:
//
//   log_lanes                            each row gets 2^log_lanes lanes
//   kWarps                               the warps of a block, if static shared memory allows
//   Memory<T>                            the shared memory of a warp
//   kSharedPercent                       how much of a multiprocessor's shared memory to ask for;
//                                        what is left serves as L1 cache
//   Form(view, row, memory, placement)   forms the rows of a warp, and returns the end of the
//                                        calling lane's row, counted from the warp's first entry
//
// The whole block calls Form. Lanes that have no row pass one without entries.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/format/cuda/validate.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/hashed_rows.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/merged_rows.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/placement.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/row_sample.cuh"
#include "tf_csr_ops/cc/core/spgemm/cuda/one_pass/sorted_rows.cuh"

namespace tf_csr_ops::cuda {
namespace {

using AnyMethod = std::variant<MergedRows<5>, MergedRows<7>, MergedRows<9>, SortedRows, HashedRows>;

// The rows of a larger block share more rows of B, but its warps wait longer for each other. Static
// shared memory is limited to 48 KiB, of which Placement needs a little.
template <typename Method, typename T>
constexpr int kWarpsFor =
    std::min<int>(Method::kWarps, (47 << 10) / sizeof(typename Method::template Memory<T>));

template <typename Method, typename T, typename Semiring>
__global__ void __launch_bounds__(kWarpsFor<Method, T>* kWarpSize)
    OnePassKernel(const __grid_constant__ ProductView<T, Semiring> view, const Method method,
                  const __grid_constant__ Destination<T> destination, int64_t* row_pointers) {
  __shared__ typename Method::template Memory<T> memory[kWarpsFor<Method, T>];
  const int64_t row = GridThread() >> method.log_lanes;
  const bool has_row = row < view.tall_rows();
  RowFactors factors = has_row ? view.Factors(row) : RowFactors{};
  // Once the pass has failed, the remaining tiles get through it quickly.
  if (__any_sync(kAllLanes, destination.outcome->has_failed)) factors = {};

  Placement<T> placement(destination);
  const int end = method.Form(view, factors, memory[WarpInBlock()], placement);
  if (GridThread() == 0) row_pointers[0] = 0;
  if (has_row && row << method.log_lanes == GridThread()) {
    row_pointers[row + 1] = placement.first_entry() + end;
  }
}

// Returns the number of entries, unless the pass fails.
template <typename Method, typename T, typename Semiring>
std::optional<int64_t> RunOnePass(const Device& device, const ProductView<T, Semiring>& view,
                                  Method method, int64_t* row_pointers, ResultEntries entries,
                                  int64_t capacity) {
  constexpr int kThreads = kWarpsFor<Method, T> * kWarpSize;
  const int64_t tiles = CeilDiv<int64_t>(view.tall_rows(), kThreads >> method.log_lanes);
  if (tiles > TileSums::kMaxTiles) return std::nullopt;

  // One allocation holds the outcome and then the words of the TileSums.
  const int64_t bytes = sizeof(PassOutcome) + TileSums::Words(tiles) * sizeof(TileSums::Word);
  const auto storage = Allocate<std::byte>(device.allocator(), bytes);
  auto* outcome = reinterpret_cast<PassOutcome*>(storage.get());
  const Destination<T> destination{entries.cols,
                                   static_cast<T*>(entries.values),
                                   capacity,
                                   {reinterpret_cast<TileSums::Word*>(outcome + 1)},
                                   outcome};
  device.Zero(storage.get(), bytes);
  const auto kernel = OnePassKernel<Method, T, Semiring>;
  Check(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                             Method::kSharedPercent));
  Launch(device, kernel, {tiles, kThreads}, view, method, destination, row_pointers);
  const PassOutcome found = ReadOnHost(device, outcome);
  return found.has_failed ? std::nullopt : std::optional(found.nnz);
}

// Whether the mean sizes of the rows make a sample worth its wait.
bool IsPromising(const Device& device, const Product& product) {
  // A smaller product gains less than the second wait costs.
  constexpr int kMinTermsPerMultiprocessor = 1 << 15;
  const double a_row = MeanRowSize(product.a), b_row = MeanRowSize(product.b);
  // The methods count the entries of B in 32 bits.
  return product.b.nnz <= UINT32_MAX && StepsFit(std::llround(a_row), std::llround(b_row)) &&
         a_row * b_row * product.shape().tall_rows() >=
             kMinTermsPerMultiprocessor * device.multiprocessors();
}

UncheckedCsr Unchecked(std::string_view name, const Csr& m) {
  return {name, m.shape, m.dtype, m.nnz, m.row_pointers.get(), m.cols.get(), m.values.get()};
}

// The methods are tried from the fastest to the slowest.
std::optional<AnyMethod> ChooseMethod(const Product& product, const RowSample& sample) {
  const RowSizes sizes{sample.longest_in_a, sample.longest_in_b, MeanRowSize(product.a),
                       MeanRowSize(product.b), sample.MeanEntries()};
  if (sample.ReadsNeighbours()) {
    if (MergedRows<5>::Suits(sizes)) return MergedRows<5>{};
    if (MergedRows<7>::Suits(sizes)) return MergedRows<7>{};
    if (MergedRows<9>::Suits(sizes)) return MergedRows<9>{};
  }
  if (SortedRows::Suits(sizes)) return SortedRows(sizes);
  if (HashedRows::Suits(sizes)) return HashedRows{};
  return std::nullopt;
}

}  // namespace

bool FormInOnePass(const Device& device, const Product& product, const Findings* pending,
                   const SpgemmOptions& options, const SpgemmResult& result) {
  if (!IsPromising(device, product)) return false;
  // Prepared operands are valid, but it is the validation that finds their longest rows.
  std::optional<Validation> validation;
  if (!pending) {
    const std::vector<UncheckedCsr> operands{Unchecked("a", product.a), Unchecked("b", product.b)};
    pending = validation.emplace(device, operands).findings();
  }
  const RowSample sample = SampleRows(device, product, pending);
  if (!sample.IsComplete()) return false;
  const std::optional<AnyMethod> any_method = ChooseMethod(product, sample);
  const std::optional<int64_t> capacity = sample.CapacityFor(product.shape().tall_rows());
  if (!any_method || !capacity || *capacity > result.max_entries) return false;

  // Without room for the margin, the general path may still find room for the exact result. But it
  // adds in another order, and under determinism the free memory must not decide that.
  const size_t value_bytes = SizeOf(product.a.dtype);
  if (options.deterministic) CheckRoomFor(device, *capacity, value_bytes);
  const auto allocate = [&](size_t bytes) -> std::shared_ptr<void> {
    if (options.deterministic) return Allocate<std::byte>(device.allocator(), bytes);
    return device.pool().allocator_without_waiting(bytes);
  };
  const std::shared_ptr<void> cols = allocate(*capacity * sizeof(int32_t));
  const std::shared_ptr<void> values = cols ? allocate(*capacity * value_bytes) : nullptr;
  if (!values) return false;
  const ResultEntries entries{static_cast<int32_t*>(cols.get()), values.get()};

  std::optional<int64_t> nnz;
  VisitDType(product.a.dtype, [&](auto zero) {
    using T = decltype(zero);
    VisitSemiring<T>(options.semiring, [&](auto semiring) {
      const ProductView<T, decltype(semiring)> view(product);
      const auto run = [&](auto method) {
        nnz = RunOnePass(device, view, method, result.row_pointers, entries, *capacity);
        if (result.tally) {
          (*result.tally)[nnz ? method.Name() : "one pass in vain"] += view.tall_rows();
        }
      };
      std::visit(run, *any_method);
    });
  });
  if (nnz) result.adopt_entries(*nnz, Array<int32_t>(cols, entries.cols), values);
  return nnz.has_value();
}

}  // namespace tf_csr_ops::cuda
