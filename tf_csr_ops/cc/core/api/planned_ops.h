// The ops of planned/planned.h. A plan travels as four vectors of 32-bit words, since TensorFlow
// can move those to and from any device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/core/planned/planned.h"

namespace tf_csr_ops::api {

inline constexpr const char* kPlanArrays[] = {"tile_pointers", "runs", "places", "b_positions"};
inline constexpr int64_t kWordsInRun = sizeof(tf_csr_ops::Run) / sizeof(uint32_t),
                         kPlacesInWord = 2;

// Appends the inputs that ReadPlannedPatterns reads.
inline Signature WithPlannedPatterns(Signature signature) {
  return signature.Flag("transpose_a")
      .Flag("transpose_b")
      .Pattern("a", "a")
      .Pattern("b", "b")
      .Pattern("product", "the product");
}

inline PlannedPatterns ReadPlannedPatterns(const Inputs& in) {
  return {in.Matrix("a"), in.Matrix("b"), in.Matrix("product"), in.Flag("transpose_a"),
          in.Flag("transpose_b")};
}

// Rejects arrays whose lengths cannot be those of a plan for these patterns.
inline Plan ReadPlan(const Inputs& in, const PlannedPatterns& patterns) {
  const int64_t pointers = in.Length("tile_pointers"), run_words = in.Length("runs");
  if (pointers + run_words + in.Length("places") + in.Length("b_positions") == 0) return {};
  const auto borrow = [&](const char* name, auto element) {
    return Borrow(static_cast<const decltype(element)*>(in.Tensor(name).data));
  };
  const Plan plan{pointers - 1,
                  run_words / kWordsInRun - 1,
                  in.Length("places") * kPlacesInWord,
                  in.Length("b_positions"),
                  borrow("tile_pointers", uint32_t{}),
                  borrow("runs", tf_csr_ops::Run{}),
                  borrow("places", uint16_t{}),
                  borrow("b_positions", uint32_t{})};
  const bool fits =
      plan.tiles > 0 && (plan.tiles - 1) * kPlanTileSize < patterns.product.nnz &&
      plan.run_count >= 0 && run_words % kWordsInRun == 0 &&
      (run_words + in.Length("places")) * int64_t{sizeof(uint32_t)} <= kMaxPlanBytes &&
      plan.b_position_count == (patterns.transpose_b ? patterns.b.nnz : 0);
  if (!fits) Reject("the plan is damaged: the lengths of its arrays do not fit its patterns");
  if (reinterpret_cast<uintptr_t>(plan.runs.get()) % alignof(tf_csr_ops::Run) != 0) {
    Reject("the runs of a plan must be aligned to ", alignof(tf_csr_ops::Run), " bytes");
  }
  return plan;
}

struct MakePlanOp {
  static Signature Declare() {
    Signature signature = WithPlannedPatterns(Signature("TfCsrMakePlan").WithoutValues())
                              .HostInput("max_bytes", ElementType::kInt64);
    for (const char* name : kPlanArrays) signature.Gives({name, ElementType::kUInt32});
    return signature;
  }

  const Inputs& in;
  PlannedPatterns patterns = ReadPlannedPatterns(in);

  OutputShapes Check() const {
    CheckPlannedPatterns(patterns);
    const Dims unknown{kDependsOnData};
    return {unknown, unknown, unknown, unknown};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const auto max_bytes = in.Scalar<int64_t>("max_bytes");
    if (max_bytes < 0) Reject("max_bytes must not be negative, but is ", max_bytes);
    const Plan plan = MakePlan(device, patterns, max_bytes);
    const int ends = plan.tiles > 0;  // Two arrays have one more element, unless they have none.
    out.Adopt("tile_pointers", plan.tile_pointers, plan.tiles + ends);
    out.Adopt("runs", plan.runs, (plan.run_count + ends) * kWordsInRun);
    out.Adopt("places", plan.places, plan.place_count / kPlacesInWord);
    out.Adopt("b_positions", plan.b_positions, plan.b_position_count);
  }
};

// The product, or a gradient: the values on the pattern that `target` names, from those on the
// other two.
struct SumPlannedOp {
  static Signature Declare() {
    Signature signature = WithPlannedPatterns(
        Signature("TfCsrSumPlanned")
            .DTypes({DType::kFloat32, DType::kFloat64, DType::kComplex64, DType::kComplex128})
            .Choice("target", {"product", "a", "b"})
            .Input("x")
            .Input("y"));
    for (const char* name : kPlanArrays) signature.Input(name, ElementType::kUInt32);
    return signature.GivesDense("values");
  }

  const Inputs& in;
  const std::string& name = in.Attribute<std::string>("target");
  PlannedSum::Target target = name == "a"   ? PlannedSum::kA
                              : name == "b" ? PlannedSum::kB
                                            : PlannedSum::kProduct;
  PlannedPatterns patterns = ReadPlannedPatterns(in);
  Plan plan = ReadPlan(in, patterns);

  OutputShapes Check() const {
    CheckPlannedPatterns(patterns);
    const UncheckedCsr* all[] = {&patterns.a, &patterns.b, &patterns.product};
    const UncheckedCsr* of_x = all[target == PlannedSum::kA ? 1 : 0];
    const UncheckedCsr* of_y = all[target == PlannedSum::kProduct ? 1 : 2];
    CheckValueCount(in.Tensor("x"), of_x->nnz, of_x->name);
    CheckValueCount(in.Tensor("y"), of_y->nnz, of_y->name);
    return {Dims{all[target]->nnz}};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const PlannedSum sum{target, in.dtype(), in.Tensor("x").data, in.Tensor("y").data,
                         out.Allocate("values")};
    SumPlanned(device, plan, patterns, sum, in.settings().deterministic);
  }
};

// Gives the values of `m`, if its pattern is `planned`.
struct CheckPatternOp {
  static Signature Declare() {
    return Signature("TfCsrCheckPattern")
        .Matrix("m", "the operand")
        .Pattern("planned", "the planned operand")
        .GivesValuesOn("m");
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m"), planned = in.Matrix("planned");

  OutputShapes Check() const {
    if (m.shape.dims() != planned.shape.dims() || m.nnz != planned.nnz) {
      Reject("the plan was made for an operand of shape ", planned.shape, " with ", planned.nnz,
             " entries, but this one has shape ", m.shape, " and ", m.nnz);
    }
    return {Dims{m.nnz}};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    CheckSamePattern(device, m, planned);
    out.Adopt("values", Borrow(static_cast<const std::byte*>(m.values)), m.nnz);
  }
};

}  // namespace tf_csr_ops::api
