// The ops of spgemm/spgemm.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/core/api/select_ops.h"
#include "tf_csr_ops/cc/core/api/semiring_attribute.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"

namespace tf_csr_ops::api {

inline SpgemmOptions ReadSpgemmOptions(const Inputs& in, Algorithm algorithm,
                                       SemiringName semiring = SemiringName::kPlusTimes) {
  const auto transform = [&](const char* flag) {
    return in.Flag(flag) ? Transform::kTranspose : Transform::kNone;
  };
  return {transform("transpose_a"), transform("transpose_b"), algorithm,
          in.settings().deterministic, semiring};
}

struct MatMulOp {
  static Signature Declare() {
    return WithSemiring(Signature("TfCsrMatMul")
                            .Flag("transpose_a")
                            .Flag("transpose_b")
                            .Choice("algorithm", {"auto", "eigen", "cusparse"}))
        .Matrix("a")
        .Matrix("b")
        .GivesMatrix();
  }

  const Inputs& in;
  const std::string& algorithm = in.Attribute<std::string>("algorithm");
  SpgemmOptions options =
      ReadSpgemmOptions(in, AlgorithmFromName(algorithm, "algorithm"), ReadSemiring(in));
  UncheckedCsr a = in.Matrix("a"), b = in.Matrix("b");
  RowTally* tally = nullptr;  // Only tests set it.

  OutputShapes Check() const { return MatrixShapes(SpgemmShape(a, b, options)); }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    if (options.algorithm != Algorithm::kAuto && options.algorithm != VendorOf(device)) {
      Reject("algorithm '", algorithm, "' does not run on ", in.settings().device_name);
    }
    SpgemmResult result{out.Allocate<int64_t>("row_pointers")};
    result.allocate_entries = [&](int64_t nnz) {
      return ResultEntries{static_cast<int32_t*>(out.AllocateVector("col_indices", nnz)),
                           out.AllocateVector("values", nnz)};
    };
    result.adopt_entries = [&](int64_t nnz, Array<int32_t> cols, std::shared_ptr<void> values) {
      out.Adopt("col_indices", cols, nnz);
      out.Adopt("values", values, nnz);
    };
    result.tally = tally;
    Spgemm(device, a, b, options, result);
    out.WriteDenseShape(SpgemmShape(a, b, options));
  }
};

// The product as a dense tensor, summed over the batch axes that `shape` lacks. It does what
// TfCsrMatMul and then TfCsrReduce would, but the size of its only output is known ahead.
struct MatMulToDenseOp {
  static Signature Declare() {
    return Signature("TfCsrMatMulToDense")
        .AlwaysWaits()
        .Flag("transpose_a")
        .Flag("transpose_b")
        .Matrix("a")
        .Matrix("b")
        .ConstantInput("shape", ElementType::kInt32)
        .GivesDense("dense");
  }

  const Inputs& in;
  SpgemmOptions options = ReadSpgemmOptions(in, Algorithm::kAuto);
  UncheckedCsr a = in.Matrix("a"), b = in.Matrix("b");
  Shape product_shape = SpgemmShape(a, b, options), shape = Shape(in.Sizes("shape"));

  OutputShapes Check() const {
    if (shape.rows() != product_shape.rows() || shape.cols() != product_shape.cols()) {
      Reject("a product of shape ", product_shape, " does not fit the shape ", shape);
    }
    CheckSpread(shape.dims(), product_shape);
    return {shape.dims()};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const CanonicalCsr product = Multiply(device);
    CheckReduction(product.shape, product.nnz, shape.dims());
    Reduce(device, product, shape.dims(), out.Allocate("dense"));
  }

  // The sparse product, in scratch memory.
  template <typename Device>
  CanonicalCsr Multiply(const Device& device) const {
    const auto row_pointers =
        Allocate<int64_t>(device.allocator(), product_shape.tall_rows() + int64_t{1});
    Csr product = Csr::AssumeValid(product_shape, in.dtype(), 0, row_pointers, nullptr, nullptr);
    SpgemmResult result{row_pointers.get()};
    result.adopt_entries = [&](int64_t nnz, Array<int32_t> cols, std::shared_ptr<void> values) {
      product = Csr::AssumeValid(product_shape, in.dtype(), nnz, row_pointers, cols, values);
    };
    result.allocate_entries = [&](int64_t nnz) {
      const auto cols = Allocate<int32_t>(device.allocator(), nnz);
      const auto values = Allocate<std::byte>(device.allocator(), nnz * SizeOf(in.dtype()));
      result.adopt_entries(nnz, cols, values);
      return ResultEntries{cols.get(), values.get()};
    };
    Spgemm(device, a, b, options, result);
    return AssumeCanonical(device, product);
  }
};

struct SelectedMatMulOp {
  static Signature Declare() {
    return WithSelection(Signature("TfCsrSelectedMatMul")
                             .Flag("transpose_a")
                             .Flag("transpose_b")
                             .Matrix("a")
                             .Matrix("b"))
        .GivesMatrix();
  }

  const Inputs& in;
  SpgemmOptions options = ReadSpgemmOptions(in, Algorithm::kAuto);
  UncheckedCsr a = in.Matrix("a"), b = in.Matrix("b");
  Selection selection = ReadSelection(in);

  OutputShapes Check() const { return MatrixShapes(SpgemmShape(a, b, options)); }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const auto [valid_a, valid_b] = ValidateTogether(device, a, b);
    out.AdoptMatrix(SelectedSpgemm(device, valid_a, valid_b, options, selection));
  }
};

// TfCsrSelectedMatMul, which first leaves out the positions of a pattern.
struct SelectedMatMulExceptOp {
  static Signature Declare() {
    return WithSelection(Signature("TfCsrSelectedMatMulExcept")
                             .Flag("transpose_a")
                             .Flag("transpose_b")
                             .Matrix("a")
                             .Matrix("b")
                             .Pattern("exclude", "exclude"))
        .GivesMatrix();
  }

  const Inputs& in;
  SpgemmOptions options = ReadSpgemmOptions(in, Algorithm::kAuto);
  UncheckedCsr a = in.Matrix("a"), b = in.Matrix("b"), exclude = in.Matrix("exclude");
  Selection selection = ReadSelection(in);
  Shape shape = SpgemmShape(a, b, options);

  OutputShapes Check() const {
    CheckExclusion(shape, exclude.shape);
    return MatrixShapes(shape);
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const auto valid = ValidateTogether(device, a, b, exclude);
    out.AdoptMatrix(SelectExcept(device, shape, valid[2], selection, [&](const Selection& wider) {
      return SelectedSpgemm(device, valid[0], valid[1], options, wider);
    }));
  }
};

}  // namespace tf_csr_ops::api
