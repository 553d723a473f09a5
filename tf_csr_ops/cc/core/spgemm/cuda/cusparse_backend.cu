// Loads cuSPARSE and drives its SpGEMM. Without cusparse.h, the back end only reports its absence.
#include "tf_csr_ops/cc/core/base/error.h"
#include "tf_csr_ops/cc/core/spgemm/cuda/cusparse_backend.h"

#if __has_include(<cusparse.h>)

#include <cusparse.h>
#include <dlfcn.h>

#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "tf_csr_ops/cc/core/format/format.h"

namespace tf_csr_ops::cuda {
namespace {

// cuSPARSE is not linked, because TensorFlow exports stubs of the same names, and because the
// library may be absent.
void* FindSymbol(const char* name) {
  static void* const library = [] {
    void* handle = dlopen("libcusparse.so.12", RTLD_LAZY | RTLD_LOCAL);
    if (!handle) Fail(ErrorCode::kUnavailable, "the cuSPARSE back end cannot load: ", dlerror());
    return handle;
  }();
  void* symbol = dlsym(library, name);
  if (!symbol) Fail(ErrorCode::kUnavailable, "this version of cuSPARSE has no ", name);
  return symbol;
}

#define CUSPARSE(name) reinterpret_cast<decltype(&cusparse##name)>(FindSymbol("cusparse" #name))

void Check(cusparseStatus_t status) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  const bool exhausted =
      status == CUSPARSE_STATUS_INSUFFICIENT_RESOURCES || status == CUSPARSE_STATUS_ALLOC_FAILED;
  Fail(exhausted ? ErrorCode::kResourceExhausted : ErrorCode::kInternal,
       "cuSPARSE failed: ", CUSPARSE(GetErrorString)(status), "; try the algorithm 'auto'");
}

template <typename Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

// Handles are slow to create and not thread-safe. So each GPU has one, which is borrowed under that
// GPU's own lock.
class BorrowedHandle {
 public:
  explicit BorrowedHandle(const Device& device)
      : shared_(SharedOn(device.ordinal())), lock_(shared_.mutex) {
    if (!shared_.handle) Check(CUSPARSE(Create)(&shared_.handle));
    Check(CUSPARSE(SetStream)(shared_.handle, device.stream()));
  }

  cusparseHandle_t get() const { return shared_.handle; }

 private:
  struct Shared {
    std::mutex mutex;
    cusparseHandle_t handle = nullptr;
  };

  static Shared& SharedOn(int ordinal) {
    static std::mutex mutex;
    static std::map<int, Shared> by_ordinal;
    const std::lock_guard lock(mutex);
    return by_ordinal[ordinal];
  }

  Shared& shared_;
  std::lock_guard<std::mutex> lock_;
};

// Scratch memory for cuSPARSE. Each member asks for its own size, and the block is replaced only
// when a larger one is needed.
class Workspace {
 public:
  void* Reserve(const Allocator& allocator, size_t bytes) {
    if (!block_ || bytes > bytes_) {
      block_.reset();
      bytes_ = std::max<size_t>(bytes, 1);  // cuSPARSE takes a null pointer for a query.
      block_ = Allocate<std::byte>(allocator, bytes_);
    }
    return block_.get();
  }

 private:
  Array<std::byte> block_;
  size_t bytes_ = 0;
};

cudaDataType CudaType(DType dtype) {
  if (dtype == DType::kFloat32) return CUDA_R_32F;
  if (dtype == DType::kFloat64) return CUDA_R_64F;
  return dtype == DType::kComplex64 ? CUDA_C_32F : CUDA_C_64F;
}

// The members of a matrix as cuSPARSE sees them.
class Members {
 public:
  Members(const Device& device, const Csr& m)
      : m_(m),
        stride_(m.shape.rows() + int64_t{1}),
        row_pointers_(Allocate<int32_t>(device.allocator(), m.shape.members() * stride_)),
        starts_(m.shape.members() + 1) {
    ToMemberRowPointers(device, m.shape, m.row_pointers.get(), row_pointers_.get(), starts_.data());
  }

  int32_t nnz(int32_t member) const { return starts_[member + 1] - starts_[member]; }

  Owned<cusparseSpMatDescr_t> Describe(int32_t member) const {
    cusparseSpMatDescr_t matrix;
    Check(CUSPARSE(CreateCsr)(
        &matrix, m_.shape.rows(), m_.shape.cols(), nnz(member),
        row_pointers_.get() + member * stride_,
        const_cast<int32_t*>(m_.cols.get()) + starts_[member],
        const_cast<std::byte*>(m_.values_as<std::byte>()) + starts_[member] * SizeOf(m_.dtype),
        CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CudaType(m_.dtype)));
    return {matrix, CUSPARSE(DestroySpMat)};
  }

 private:
  Csr m_;
  int64_t stride_;
  Array<int32_t> row_pointers_;  // They restart at 0 in each member.
  std::vector<int32_t> starts_;  // The first entry of each member, and then nnz.
};

// Multiplies one member after another, by the fastest of cuSPARSE's algorithms that fits in memory.
class Multiplier {
 public:
  Multiplier(const Device& device, const Product& product, const Csr& result)
      : device_(device),
        handle_(device),
        dtype_(result.dtype),
        broadcast_(product.a.shape, product.b.shape),
        a_(device, product.a),
        b_(device, product.b),
        c_(device, result) {}

  // Members of a batch tend to be alike, so an algorithm that has run out of memory on one is not
  // tried on the rest.
  void Multiply(int32_t member) {
    if (c_.nnz(member) == 0) return;
    for (; algorithms_failed_ + 1 < std::size(kAlgorithms); ++algorithms_failed_) {
      try {
        return MultiplyBy(kAlgorithms[algorithms_failed_], device_.pool().allocator_without_waiting,
                          member);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::kResourceExhausted) throw;
        estimation_ = computation_ = {};
      }
    }
    // Only the last resort is worth a wait for memory.
    MultiplyBy(kAlgorithms[algorithms_failed_], device_.allocator(), member);
  }

 private:
  // Each needs less memory than the one before, and more time.
  static constexpr cusparseSpGEMMAlg_t kAlgorithms[] = {CUSPARSE_SPGEMM_ALG1, CUSPARSE_SPGEMM_ALG2,
                                                        CUSPARSE_SPGEMM_ALG3};
  // The share of the terms that ALG3 forms at a time. More takes more memory, and less more time.
  static constexpr float kChunkFraction = 0.05f;

  void MultiplyBy(cusparseSpGEMMAlg_t algorithm, const Allocator& allocator, int32_t member) {
    const Broadcast::Members source = broadcast_(member);
    const auto a = a_.Describe(source.a), b = b_.Describe(source.b), c = c_.Describe(member);
    cusparseSpGEMMDescr_t raw_state;
    Check(CUSPARSE(SpGEMM_createDescr)(&raw_state));
    const Owned<cusparseSpGEMMDescr_t> state(raw_state, CUSPARSE(SpGEMM_destroyDescr));

    // The factors alpha = 1 and beta = 0, for all four dtypes. A real number is the first half of a
    // complex one, and zero has the same bytes in any type.
    const float single_one[] = {1, 0};
    const double double_one[] = {1, 0}, zero[] = {0, 0};
    const bool is_single = dtype_ == DType::kFloat32 || dtype_ == DType::kComplex64;
    const void* one = is_single ? static_cast<const void*>(single_one) : double_one;
    const auto call = [&](auto step, auto... rest) {
      Check(step(handle_.get(), CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE,
                 one, a.get(), b.get(), zero, c.get(), CudaType(dtype_), algorithm, state.get(),
                 rest...));
    };

    size_t bytes = 0;
    call(CUSPARSE(SpGEMM_workEstimation), &bytes, nullptr);
    call(CUSPARSE(SpGEMM_workEstimation), &bytes, estimation_.Reserve(allocator, bytes));
    if (algorithm == CUSPARSE_SPGEMM_ALG1) {
      call(CUSPARSE(SpGEMM_compute), &bytes, nullptr);
    } else {
      size_t probe_bytes = 0;
      call(CUSPARSE(SpGEMM_estimateMemory), kChunkFraction, &probe_bytes, nullptr, nullptr);
      call(CUSPARSE(SpGEMM_estimateMemory), kChunkFraction, &probe_bytes,
           Workspace().Reserve(allocator, probe_bytes), &bytes);
    }
    call(CUSPARSE(SpGEMM_compute), &bytes, computation_.Reserve(allocator, bytes));

    int64_t rows, cols, nnz;
    Check(CUSPARSE(SpMatGetSize)(c.get(), &rows, &cols, &nnz));
    if (nnz != c_.nnz(member)) {
      Fail(ErrorCode::kInternal, "cuSPARSE gave ", nnz, " entries in place of ", c_.nnz(member));
    }
    call(CUSPARSE(SpGEMM_copy));
  }

  const Device& device_;
  BorrowedHandle handle_;
  DType dtype_;
  Broadcast broadcast_;
  Members a_, b_, c_;
  Workspace estimation_, computation_;
  size_t algorithms_failed_ = 0;
};

}  // namespace

void RunNumericPhaseByCusparse(const Device& device, const Product& product,
                               const int64_t* row_pointers, ResultEntries entries) {
  const Shape shape = product.shape();
  const int64_t nnz = ReadOnHost(device, row_pointers + shape.tall_rows());
  if (nnz == 0) return;
  Multiplier multiplier(
      device, product,
      Csr::AssumeValid(shape, product.a.dtype, nnz, Borrow(row_pointers), Borrow(entries.cols),
                       Borrow(static_cast<std::byte*>(entries.values))));
  for (int32_t member = 0; member < shape.members(); ++member) multiplier.Multiply(member);
}

}  // namespace tf_csr_ops::cuda

#else

void tf_csr_ops::cuda::RunNumericPhaseByCusparse(const Device&, const Product&, const int64_t*,
                                                 ResultEntries) {
  Fail(ErrorCode::kUnavailable, "this build has no cuSPARSE back end: cusparse.h was not found");
}

#endif
