#include <algorithm>
#include <cub/block/block_reduce.cuh>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/cuda/inspect.h"
#include "tf_csr_ops/cc/core/cuda/inspector.cuh"
#include "tf_csr_ops/cc/core/cuda/launch.cuh"

namespace tf_csr_ops::cuda {
namespace {

constexpr int64_t kEntriesPerThread = 8;

__device__ void AddOverBlock(int64_t* total, int64_t value) {
  using Reduce = cub::BlockReduce<int64_t, kBlockSize>;
  __shared__ Reduce::TempStorage storage;
  if (!__syncthreads_or(value != 0)) return;
  value = Reduce(storage).Sum(value);
  if (threadIdx.x == 0) atomicAdd(reinterpret_cast<unsigned long long*>(total), value);
}

__device__ void InspectOperand(const Inspector& inspector, Findings* total) {
  Findings findings{};
  const uint32_t member_rows = inspector.member_rows();
#pragma unroll 2
  for (uint32_t row = GridThread(); row < inspector.rows(); row += GridSize()) {
    const uint32_t member = row < member_rows ? 0 : row / member_rows;
    inspector.CheckRow(member, row - member * member_rows, findings);
  }
  if (GridThread() == 0 && inspector.entries() > 0) findings.faults += inspector.IsOutOfRange(0);
  for (int64_t first = 1 + GridThread(); first < inspector.entries();
       first += kEntriesPerThread * GridSize()) {
#pragma unroll
    for (int i = 0; i < kEntriesPerThread; ++i) {
      // A repeat in place of a branch lets all loads start together.
      const int64_t entry = first + i * GridSize();
      const bool exists = entry < inspector.entries();
      findings.faults += inspector.IsOutOfRange(exists ? entry : first);
      findings.disorder += exists & inspector.Descends(exists ? entry : first);
    }
  }
  AddOverBlock(&total->faults, findings.faults);
  AddOverBlock(&total->disorder, findings.disorder);
}

struct Inspectors {
  Inspector each[Inspection::kMaxInputs];
};

// Each layer of the grid takes one operand.
__global__ void __launch_bounds__(kBlockSize)
    InspectKernel(const __grid_constant__ Inspectors inspectors, Findings* findings) {
  InspectOperand(inspectors.each[GridLayer()], findings + GridLayer());
}

[[noreturn]] void RejectOnHost(const Device& device, CsrInput input, std::string_view name) {
  const std::vector<int32_t> cols = ReadOnHost(device, input.cols, input.nnz);
  input.cols = cols.data();
  const int64_t rows = input.shape.tall_rows();
  if (auto* members = std::get_if<MemberRowPointers>(&input.row_pointers)) {
    const auto pointers = ReadOnHost(device, members->row_pointers, rows + input.shape.members());
    members->row_pointers = pointers.data();
    RejectMalformed(input, name);
  }
  const auto pointers = ReadOnHost(device, std::get<const int64_t*>(input.row_pointers), rows + 1);
  input.row_pointers = pointers.data();
  RejectMalformed(input, name);
}

}  // namespace

Inspection::Inspection(const Device& device, std::vector<NamedInput> inputs)
    : device_(device),
      inputs_(std::move(inputs)),
      findings_(Allocate<Findings>(device.allocator(), inputs_.size())) {
  if (inputs_.size() > kMaxInputs) Fail(ErrorCode::kInternal, "too many matrices to inspect");
  Inspectors inspectors{};
  Array<int32_t> batch_pointers[kMaxInputs];
  int64_t longest = 0;
  for (const auto& [input, name] : inputs_) {
    const int i = matrices_.size();
    CheckHostFields(input, name);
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
    inspectors.each[i] = Inspector(input, batch_pointers[i].get(), joined.get());
    matrices_.push_back(AsCsr(input, joined));
    longest = std::max({longest, rows * kEntriesPerThread, input.nnz});
  }
  device.Zero(findings_.get(), inputs_.size() * sizeof(Findings));
  Grid grid = StridedGrid(device, CeilDiv(longest, kEntriesPerThread));
  grid.layers = inputs_.size();
  Launch(device, InspectKernel, grid, inspectors, findings_.get());
}

std::vector<InspectedCsr> Inspection::Finish() const {
  const std::vector<Findings> findings = ReadOnHost(device_, findings_.get(), inputs_.size());
  std::vector<InspectedCsr> inspected;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (findings[i].faults > 0) RejectOnHost(device_, inputs_[i].input, inputs_[i].name);
    inspected.push_back({matrices_[i], findings[i].disorder == 0});
  }
  return inspected;
}

}  // namespace tf_csr_ops::cuda
