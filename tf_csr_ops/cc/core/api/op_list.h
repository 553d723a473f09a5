// The list of all ops, from which every binding gets them.
//
// An op is defined by a struct with these parts:
//
//   static Signature Declare();    its inputs, attributes and outputs
//   const Inputs& in;              the first member, from which the others are read by name
//   OutputShapes Check() const;    the checks that need no device, and the outputs' shapes
//   void Run(const Device&, Outputs&) const;    validates the matrices, and calls the operation
#pragma once

#include <vector>

#include "tf_csr_ops/cc/core/api/api.h"
#include "tf_csr_ops/cc/core/api/assembly_ops.h"
#include "tf_csr_ops/cc/core/api/attention_ops.h"
#include "tf_csr_ops/cc/core/api/format_ops.h"
#include "tf_csr_ops/cc/core/api/gemm_ops.h"
#include "tf_csr_ops/cc/core/api/indexing_ops.h"
#include "tf_csr_ops/cc/core/api/masked_ops.h"
#include "tf_csr_ops/cc/core/api/minibatch_ops.h"
#include "tf_csr_ops/cc/core/api/planned_ops.h"
#include "tf_csr_ops/cc/core/api/select_ops.h"
#include "tf_csr_ops/cc/core/api/spgemm_ops.h"
#include "tf_csr_ops/cc/core/api/spmm_ops.h"
#include "tf_csr_ops/cc/core/api/structure_ops.h"
#include "tf_csr_ops/cc/core/api/winners_ops.h"

namespace tf_csr_ops::api {

template <typename Definition, typename Device>
Op<Device> MakeOp() {
  return {{Definition::Declare(), [](const Inputs& inputs) { return Definition{inputs}.Check(); }},
          [](const Device& device, const Inputs& inputs, OutputBuffers& buffers) {
            CheckAndRun(Definition{inputs}, device, buffers);
          }};
}

template <typename Device>
const std::vector<Op<Device>>& Ops() {
  // Never freed, because a framework's kernels may outlive static destructors.
  static const auto* ops = new std::vector<Op<Device>>{
      MakeOp<FromCsrOp, Device>(),
      MakeOp<FromCooOp, Device>(),
      MakeOp<FromDenseOp, Device>(),
      MakeOp<PruneOp, Device>(),
      MakeOp<TransposeOp, Device>(),
      MakeOp<IndicesOp, Device>(),
      MakeOp<GatherOp, Device>(),
      MakeOp<SpreadOp, Device>(),
      MakeOp<ReduceOp, Device>(),
      MakeOp<CheckShapeOp, Device>(),
      MakeOp<CheckValuesOp, Device>(),
      MakeOp<AddOp, Device>(),
      MakeOp<MultiplyOp, Device>(),
      MakeOp<KronOp, Device>(),
      MakeOp<KronAdjointOp, Device>(),
      MakeOp<RepeatMaskOp, Device>(),
      MakeOp<SampleOp, Device>(),
      MakeOp<ExcludeOp, Device>(),
      MakeOp<IndexOp, Device>(),
      MakeOp<FindEntriesOp, Device>(),
      MakeOp<DiagonalOp, Device>(),
      MakeOp<FilterOp, Device>(),
      MakeOp<BandOp, Device>(),
      MakeOp<JoinOp, Device>(),
      MakeOp<FromDiagonalsOp, Device>(),
      MakeOp<PadOp, Device>(),
      MakeOp<CompactColumnsOp, Device>(),
      MakeOp<SampleNeighborsOp, Device>(),
      MakeOp<MatMulOp, Device>(),
      MakeOp<MatMulToDenseOp, Device>(),
      MakeOp<SelectedMatMulOp, Device>(),
      MakeOp<SelectedMatMulExceptOp, Device>(),
      MakeOp<MaskedMatMulOp, Device>(),
      MakeOp<MatMulGradientsOp, Device>(),
      MakeOp<MixedMaskedMatMulOp, Device>(),
      MakeOp<MakePlanOp, Device>(),
      MakeOp<SumPlannedOp, Device>(),
      MakeOp<CheckPatternOp, Device>(),
      MakeOp<SpmmOp, Device>(),
      MakeOp<SpmmToShapeOp, Device>(),
      MakeOp<SddmmOp, Device>(),
      MakeOp<SelectOp, Device>(),
      MakeOp<SelectedDenseMatMulOp, Device>(),
      MakeOp<SpmmWinnersOp, Device>(),
      MakeOp<SpmmGradientAtWinnersOp, Device>(),
      MakeOp<SparseWinnersOp, Device>(),
      MakeOp<LargestEntriesOp, Device>(),
      MakeOp<TakeOp, Device>(),
      MakeOp<TakeAdjointOp, Device>(),
      MakeOp<SoftmaxOp, Device>(),
      MakeOp<AttentionOp, Device>(),
      MakeOp<AttentionGradientsOp, Device>(),
      MakeOp<DropoutFactorsOp, Device>(),
      MakeOp<SegmentMatMulOp, Device>(),
      MakeOp<SegmentOuterOp, Device>(),
      MakeOp<GroupedMatMulOp, Device>(),
  };
  return *ops;
}

}  // namespace tf_csr_ops::api
