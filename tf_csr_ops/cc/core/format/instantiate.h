// Compiles matrix_ops.h for one device, which the including file names as ThisDevice.
//
// This folder is written over what both cpu/ and cuda/ provide for their Device: Zero, ForEach,
// ForEachEntry, FindFirst, PrefixSum, ReadOnHost, CheckRoomFor, SortByColumn, Transpose, and
// triangles.h.
#pragma once

#include "tf_csr_ops/cc/core/format/canonicalize.h"
#include "tf_csr_ops/cc/core/format/coo.h"
#include "tf_csr_ops/cc/core/format/dense.h"
#include "tf_csr_ops/cc/core/format/nonzeros.h"
#include "tf_csr_ops/cc/core/masked/masked_product.h"
#include "tf_csr_ops/cc/core/masked/mixed_product.h"
#include "tf_csr_ops/cc/core/structure/add.h"
#include "tf_csr_ops/cc/core/structure/kron.h"
#include "tf_csr_ops/cc/core/structure/repeat.h"
#include "tf_csr_ops/cc/core/structure/sample.h"

namespace tf_csr_ops {

template decltype(Canonical<ThisDevice>) Canonical<ThisDevice>;
template decltype(NarrowColumns<ThisDevice>) NarrowColumns<ThisDevice>;
template decltype(FromCoo<ThisDevice>) FromCoo<ThisDevice>;
template decltype(WriteIndices<ThisDevice>) WriteIndices<ThisDevice>;
template decltype(Gather<ThisDevice>) Gather<ThisDevice>;
template decltype(Sample<ThisDevice>) Sample<ThisDevice>;
template decltype(FromDense<ThisDevice>) FromDense<ThisDevice>;
template decltype(Prune<ThisDevice>) Prune<ThisDevice>;
template decltype(Spread<ThisDevice>) Spread<ThisDevice>;
template decltype(Reduce<ThisDevice>) Reduce<ThisDevice>;
template decltype(Repeat<ThisDevice>) Repeat<ThisDevice>;
template decltype(Add<ThisDevice>) Add<ThisDevice>;
template decltype(AddInStoredOrder<ThisDevice>) AddInStoredOrder<ThisDevice>;
template decltype(Kron<ThisDevice>) Kron<ThisDevice>;
template decltype(KronAdjoint<ThisDevice>) KronAdjoint<ThisDevice>;
template decltype(MaskedProduct<ThisDevice>) MaskedProduct<ThisDevice>;
template decltype(ProductGradients<ThisDevice>) ProductGradients<ThisDevice>;
template decltype(MixedMaskedProduct<ThisDevice>) MixedMaskedProduct<ThisDevice>;

}  // namespace tf_csr_ops
