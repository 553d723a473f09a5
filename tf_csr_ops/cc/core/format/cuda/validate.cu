// One kernel checks the rows and the entries of all operands, and adds up its Findings for each.
#include <algorithm>
#include <cub/block/block_reduce.cuh>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/device/cuda/launch.cuh"
#include "tf_csr_ops/cc/core/format/cuda/stand_in.cuh"
#include "tf_csr_ops/cc/core/format/cuda/validate.h"
#include "tf_csr_ops/cc/core/format/cuda/validator.cuh"

namespace tf_csr_ops::cuda {
namespace {

// A thread's share of a tile. More keeps more loads in flight, but takes more registers and leaves
// fewer blocks for a small matrix.
constexpr int kEntriesPerThread = 8, kRowsPerThread = 2;

// A block checks one *tile* at a time, which has the same fraction of a matrix's rows as of its
// entries. Checking a row reads its first column. That is then mostly among the entries that were
// just checked, and still in the cache.
struct Tiles {
  Tiles() = default;
  Tiles(int64_t all_rows, int64_t all_entries)
      : count(
            std::max({CeilDiv<int64_t>(all_rows, kRowsPerThread * kBlockSize),
                      CeilDiv<int64_t>(all_entries, kEntriesPerThread * kBlockSize), int64_t{1}})),
        rows(CeilDiv(all_rows, count)),
        entries(CeilDiv(all_entries, count)) {}

  int64_t count;
  int32_t rows, entries;  // The most that one tile has.
};

__device__ void AddOverBlock(int64_t* total, int64_t value) {
  using Reduce = cub::BlockReduce<int64_t, kBlockSize>;
  __shared__ Reduce::TempStorage storage;
  if (!__syncthreads_or(value != 0)) return;
  value = Reduce(storage).Sum(value);
  if (threadIdx.x == 0) atomicAdd(reinterpret_cast<unsigned long long*>(total), value);
}

// `value` must not be negative.
__device__ void MaxOverBlock(int64_t* most, int64_t value) {
  using Reduce = cub::BlockReduce<int64_t, kBlockSize>;
  __shared__ Reduce::TempStorage storage;
  value = Reduce(storage).Reduce(value, [](int64_t a, int64_t b) { return max(a, b); });
  if (threadIdx.x == 0) atomicMax(reinterpret_cast<unsigned long long*>(most), value);
}

__device__ void ValidateEntries(const Validator& validator, int64_t begin, int64_t end,
                                Findings& findings) {
  if (begin >= end) return;
  const int size = end - begin;
  int faults = 0, descents = 0;
#pragma unroll
  for (int i = 0; i < kEntriesPerThread; ++i) {
    // A thread past the end reads the last entry again. Without a branch, all loads start together.
    const int place = threadIdx.x + i * kBlockSize;
    const int64_t entry = begin + min(place, size - 1);
    faults |= validator.IsOutOfRange(entry);
    descents += (place < size) & validator.Descends(entry);
  }
  findings.faults += faults;
  findings.disorder += descents;
}

__device__ void ValidateRows(const Validator& validator, int64_t begin, int64_t end,
                             Findings& findings) {
  const uint32_t member_rows = validator.member_rows();
#pragma unroll
  for (int i = 0; i < kRowsPerThread; ++i) {
    const int64_t tall_row = begin + threadIdx.x + i * kBlockSize;
    if (tall_row >= end) return;
    const uint32_t member = tall_row < member_rows ? 0 : uint32_t(tall_row) / member_rows;
    validator.CheckRow(member, tall_row - member * member_rows, findings);
  }
}

struct Operands {
  Validator validators[Validation::kMaxInputs];
  Tiles tiles[Validation::kMaxInputs];
};

// Each layer of the grid takes one operand.
__global__ void __launch_bounds__(kBlockSize)
    ValidateKernel(const __grid_constant__ Operands operands, Findings* totals) {
  const Validator& validator = operands.validators[GridLayer()];
  const Tiles& tiles = operands.tiles[GridLayer()];
  Findings findings{};
  // The first entry has none before it, so the tiles start after it.
  if (GridThread() == 0 && validator.entries() > 0) findings.faults += validator.IsOutOfRange(0);
  for (int64_t tile = blockIdx.x; tile < tiles.count; tile += gridDim.x) {
    const int64_t entry = 1 + tile * tiles.entries, row = tile * tiles.rows;
    ValidateEntries(validator, entry, min(entry + tiles.entries, validator.entries()), findings);
    ValidateRows(validator, row, min(row + tiles.rows, validator.rows()), findings);
  }
  AddOverBlock(&totals[GridLayer()].faults, findings.faults);
  AddOverBlock(&totals[GridLayer()].disorder, findings.disorder);
  MaxOverBlock(&totals[GridLayer()].longest_row, findings.longest_row);
}

// Copies a malformed matrix's indices to the host, to name the fault there.
[[noreturn]] void RejectOnHost(const Device& device, UncheckedCsr input) {
  const std::vector<int32_t> cols = ReadOnHost(device, input.cols, input.nnz);
  input.cols = cols.data();
  const int64_t rows = input.shape.tall_rows();
  if (auto* members = std::get_if<MemberRowPointers>(&input.row_pointers)) {
    const auto pointers = ReadOnHost(device, members->row_pointers, rows + input.shape.members());
    members->row_pointers = pointers.data();
    RejectMalformed(input);
  }
  const auto pointers = ReadOnHost(device, std::get<const int64_t*>(input.row_pointers), rows + 1);
  input.row_pointers = pointers.data();
  RejectMalformed(input);
}

}  // namespace

Validation::Validation(const Device& device, std::vector<UncheckedCsr> inputs)
    : device_(device),
      inputs_(std::move(inputs)),
      findings_(Allocate<Findings>(device.allocator(), inputs_.size())) {
  if (inputs_.size() > kMaxInputs) Fail(ErrorCode::kInternal, "too many matrices to validate");
  Operands operands{};
  Array<int32_t> batch_pointers[kMaxInputs];
  int64_t most_tiles = 0;
  for (const UncheckedCsr& input : inputs_) {
    const int i = matrices_.size();
    CheckHostFields(input);
    const int64_t rows = input.shape.tall_rows(), members = input.shape.members();
    const auto* per_member = std::get_if<MemberRowPointers>(&input.row_pointers);
    Array<int64_t> joined;
    if (per_member || rows == 0) joined = Allocate<int64_t>(device.allocator(), rows + 1);
    if (rows == 0) device.Zero(joined.get(), sizeof(int64_t));
    if (per_member && members > 1) {
      batch_pointers[i] = Allocate<int32_t>(device.allocator(), members + 1);
      device.CopyFromHost(batch_pointers[i].get(), per_member->batch_pointers,
                          (members + 1) * sizeof(int32_t));
    }
    operands.validators[i] = Validator(input, batch_pointers[i].get(), joined.get());
    operands.tiles[i] = Tiles(rows, input.nnz);
    matrices_.push_back(AsCsr(input, joined));
    most_tiles = std::max(most_tiles, operands.tiles[i].count);
  }
  device.Zero(findings_.get(), inputs_.size() * sizeof(Findings));
  Grid grid{std::min(most_tiles, BlocksToFill(device))};
  grid.layers = inputs_.size();
  Launch(device, ValidateKernel, grid, operands, findings_.get());
}

std::vector<ValidatedCsr> Validation::Finish() const {
  const std::vector<Findings> findings = ReadOnHost(device_, findings_.get(), inputs_.size());
  std::vector<ValidatedCsr> validated;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (findings[i].faults > 0) RejectOnHost(device_, inputs_[i]);
    validated.push_back({inputs_[i].name, matrices_[i], findings[i].disorder == 0});
  }
  return validated;
}

std::vector<ValidatedCsr> Validation::FinishWithoutWaiting() const {
  const AllFindings findings{findings_.get(), static_cast<int>(inputs_.size())};
  const auto is_damaged = Allocate<bool>(device_.allocator(), 1);
  device_.capture()->damage_flags.push_back(is_damaged);
  std::vector<ValidatedCsr> validated;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    validated.push_back({inputs_[i].name,
                         CopyOrStandIn(device_, matrices_[i], findings, is_damaged.get()),
                         /*is_canonical=*/true});
  }
  return validated;
}

std::vector<ValidatedCsr> Validate(const Device& device, const std::vector<UncheckedCsr>& inputs) {
  const Validation validation(device, inputs);
  return device.capture() ? validation.FinishWithoutWaiting() : validation.Finish();
}

}  // namespace tf_csr_ops::cuda
