#include <algorithm>
#include <cub/block/block_reduce.cuh>
#include <utility>
#include <vector>

#include "tf_csr_ops/cc/core/cuda/inspect.h"
#include "tf_csr_ops/cc/core/cuda/launch.cuh"

namespace tf_csr_ops::cuda {
namespace {

__device__ void AddOverBlock(int64_t* total, int64_t value) {
  using Reduce = cub::BlockReduce<int64_t, kBlockSize>;
  __shared__ Reduce::TempStorage storage;
  if (!__syncthreads_or(value != 0)) return;
  value = Reduce(storage).Sum(value);
  if (threadIdx.x == 0) atomicAdd(reinterpret_cast<unsigned long long*>(total), value);
}

__device__ void InspectOperand(const Inspector& inspector, Findings* total) {
  Findings findings{};
  for (int64_t row = GridThread(); row < inspector.rows(); row += GridSize()) {
    const auto tall_row = static_cast<int32_t>(row);
    inspector.CheckRow(tall_row / inspector.member_rows(), tall_row % inspector.member_rows(),
                       findings);
  }
#pragma unroll 4
  for (int64_t entry = GridThread(); entry < inspector.entries(); entry += GridSize()) {
    findings.faults += inspector.IsOutOfRange(entry);
    findings.disorder += entry > 0 && inspector.Descends(entry);
  }
  AddOverBlock(&total->faults, findings.faults);
  AddOverBlock(&total->disorder, findings.disorder);
}

struct Inspectors {
  Inspector each[Inspection::kMaxInputs];
  int count;
};

__global__ void __launch_bounds__(kBlockSize)
    InspectKernel(const Inspectors inspectors, Findings* findings) {
#pragma unroll
  for (int i = 0; i < Inspection::kMaxInputs; ++i) {
    if (i < inspectors.count) InspectOperand(inspectors.each[i], findings + i);
  }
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
    const int i = inspectors.count++;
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
    longest = std::max({longest, rows, input.nnz});
  }
  device.Zero(findings_.get(), inputs_.size() * sizeof(Findings));
  Launch(device, InspectKernel, StridedGrid(device, longest), inspectors, findings_.get());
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
