// The ops of indexing/indexing.h.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/api/outputs.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/indexing/indexing.h"

namespace tf_csr_ops::api {

// `slices` has the start, the stop and the step of each axis in turn. For one of `single_axes` only
// the start counts. The one axis in `listed_axes`, if there is one, takes `indices` instead.
struct IndexOp {
  static Signature Declare() {
    return Signature("TfCsrIndex")
        .IntegerList("single_axes")
        .IntegerList("listed_axes")
        .Matrix("m", "the matrix")
        .ConstantInput("slices", ElementType::kInt64)
        .Input("indices", ElementType::kInt64)
        .GivesMatrix();
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m");
  IndexKey key = ReadKey();

  OutputShapes Check() const { return MatrixShapes(IndexedShape(key)); }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    out.AdoptMatrix(Index(device, m, key));
  }

  IndexKey ReadKey() const {
    const Dims slices = in.Integers("slices");
    const Dims &single = in.Attribute<Dims>("single_axes"),
               &listed = in.Attribute<Dims>("listed_axes");
    const int rank = m.shape.rank();
    if (static_cast<int64_t>(slices.size()) != 3 * rank) {
      Reject("slices needs three numbers for each axis of shape ", m.shape, ", not ",
             slices.size());
    }
    if (listed.size() > 1 || (listed.size() == 1 && (listed[0] < 0 || listed[0] >= rank))) {
      Reject("listed_axes must be at most one axis of the matrix, not ", DimsText(listed));
    }
    const auto* indices = static_cast<const int64_t*>(in.Tensor("indices").data);
    IndexKey axes;
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t* slice = slices.data() + 3 * axis;
      if (listed == Dims{axis}) {
        axes.push_back(AxisKey::List(indices, in.Length("indices")));
      } else if (std::count(single.begin(), single.end(), axis) > 0) {
        axes.push_back(AxisKey::Single(slice[0], axis, m.shape));
      } else {
        axes.push_back(AxisKey::Slice(slice[0], slice[1], slice[2], m.shape.dims()[axis]));
      }
    }
    return axes;
  }
};

// `indices` has a row for each axis, and a column for each position.
struct FindEntriesOp {
  static Signature Declare() {
    return Signature("TfCsrFind")
        .Matrix("m", "the matrix")
        .Input("indices", ElementType::kInt64)
        .Gives({"places", ElementType::kInt64})
        .GivesDense("values");
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m");
  const TensorView& indices = in.Tensor("indices");

  OutputShapes Check() const {
    if (indices.dims.size() != 2 || indices.dims[0] != m.shape.rank()) {
      Reject("positions in shape ", m.shape, " need ", m.shape.rank(),
             " indices each, but the indices by axis have shape ", DimsText(indices.dims));
    }
    return {Dims{indices.dims[1]}, Dims{indices.dims[1]}};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const IndicesByAxis positions{static_cast<const int64_t*>(indices.data), indices.dims[1]};
    Find(device, m, positions, out.Allocate<int64_t>("places"), out.Allocate("values"));
  }
};

// `offset` is a vector of one number, since that is how a compiler passes a constant.
struct DiagonalOp {
  static Signature Declare() {
    return Signature("TfCsrDiagonal")
        .Matrix("m", "the matrix")
        .ConstantInput("offset", ElementType::kInt64)
        .GivesDense("diagonal");
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m");
  Dims offset = in.Integers("offset");

  OutputShapes Check() const {
    if (offset.size() != 1) Reject("offset must be one number, not ", DimsText(offset));
    Dims dims = m.shape.batch_dims();
    dims.push_back(DiagonalLength(m.shape, offset[0]));
    return {dims};
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const CanonicalCsr canonical = Canonical(device, m);
    TakeDiagonal(device, canonical, offset[0], out.Allocate("diagonal"));
  }
};

// The matrix must be canonical already, since the flags are matched with its entries by position.
struct FilterOp {
  static Signature Declare() {
    return Signature("TfCsrFilter")
        .Matrix("m", "the matrix")
        .Input("keep", ElementType::kBool)
        .GivesMatrix();
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m");

  OutputShapes Check() const {
    if (in.Length("keep") != m.nnz) {
      Reject("keep has ", in.Length("keep"), " flags, but the matrix has ", m.nnz, " entries");
    }
    return MatrixShapes(m.shape);
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    const CanonicalCsr canonical = RequireCanonical(Validate(device, {m})[0]);
    out.AdoptMatrix(Filter(device, canonical, static_cast<const bool*>(in.Tensor("keep").data)));
  }
};

// `offsets` has the lowest and the highest diagonal to keep.
struct BandOp {
  static Signature Declare() {
    return Signature("TfCsrBand")
        .Matrix("m", "the matrix")
        .ConstantInput("offsets", ElementType::kInt64)
        .GivesMatrix();
  }

  const Inputs& in;
  UncheckedCsr m = in.Matrix("m");
  Dims offsets = in.Integers("offsets");

  OutputShapes Check() const {
    if (offsets.size() != 2) Reject("a band needs two offsets, not ", DimsText(offsets));
    return MatrixShapes(m.shape);
  }

  template <typename Device>
  void Run(const Device& device, Outputs& out) const {
    out.AdoptMatrix(Band(device, Canonical(device, m), offsets[0], offsets[1]));
  }
};

}  // namespace tf_csr_ops::api
