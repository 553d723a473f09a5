// A libFuzzer target for the checks and the CPU kernels. Each operation must reject a matrix that
// is not sound, and otherwise agree with a plain loop over small integers.
#include <cstdlib>
#include <optional>
#include <thread>
#include <vector>

#include "tests/core/expect.h"
#include "tests/core/fuzz_entries.h"
#include "tests/core/fuzz_everyday.h"
#include "tests/core/fuzz_graph_layers.h"
#include "tests/core/fuzz_input.h"
#include "tf_csr_ops/cc/core/device/cpu/device.h"
#include "tf_csr_ops/cc/core/format/format.h"
#include "tf_csr_ops/cc/core/masked/masked.h"
#include "tf_csr_ops/cc/core/planned/planned.h"
#include "tf_csr_ops/cc/core/spgemm/spgemm.h"
#include "tf_csr_ops/cc/core/spmm/spmm.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops::fuzz {
namespace {

template <typename T>
class Trial {
 public:
  Trial(Choices& choices, DType dtype, const cpu::Device& device, const Shape& a, const Shape& b)
      : choices_(choices),
        device_(device),
        dtype_(dtype),
        flags_{choices.OneIn(4) && a.cols() <= kMaxRows, choices.OneIn(4) && b.cols() <= kMaxRows},
        a_(choices, dtype, flags_.transpose_a ? a.Transposed() : a),
        b_(choices, dtype, flags_.transpose_b ? b.Transposed() : b),
        c_(choices, dtype, ProductShape(a, false, b, false)) {}

  void Run() {
    constexpr void (Trial::* kOperations[])() = {&Trial::Multiply, &Trial::Select,
                                                 &Trial::Mask,     &Trial::ByPlan,
                                                 &Trial::Combine,  &Trial::ByDense};
    const bool sound = a_.IsSound() && b_.IsSound() && c_.IsSound();
    try {
      (this->*kOperations[choices_.Below(std::size(kOperations))])();
    } catch (const Error& error) {
      const bool is_due = error.code() == ErrorCode::kResourceExhausted ||
                          (error.code() == ErrorCode::kInvalidArgument && !sound);
      if (!is_due) throw;
    }
  }

  static constexpr int64_t kMaxRows = 70;

 private:
  static void ExpectValues(const Csr& pattern, const std::vector<T>& values, Entries sums,
                           bool transpose) {
    ForEachEntry(pattern.shape, pattern.row_pointers.get(), pattern.cols.get(),
                 [&](Position at, int64_t e) {
                   EXPECT(IsRounded(values[e], sums[TransposedIf(transpose, at)]));
                 });
  }

  CanonicalCsr Checked(const Matrix<T>& m) const { return Canonical(device_, m.input()); }

  // Calls visit(entry of A, entry of B, position in the product).
  template <typename Visit>
  void ForEachProduct(Visit visit) const {
    const Entries a = EntriesOf(a_, flags_.transpose_a), b = EntriesOf(b_, flags_.transpose_b);
    for (int32_t member = 0; member < c_.shape.members(); ++member) {
      const int32_t in_a = member % a_.shape.members(), in_b = member % b_.shape.members();
      for (auto x = a.lower_bound({in_a}); x != a.lower_bound({in_a + 1}); ++x) {
        const auto end = b.lower_bound({in_b, x->first[2] + 1});
        for (auto y = b.lower_bound({in_b, x->first[2]}); y != end; ++y) {
          visit(*x, *y, Position{member, x->first[1], y->first[2]});
        }
      }
    }
  }

  Entries Product() const {
    Entries product;
    ForEachProduct([&](auto x, auto y, Position at) { product[at] += x.second * y.second; });
    return product;
  }

  SpgemmOptions Options() const {
    const auto transform = [](bool on) { return on ? Transform::kTranspose : Transform::kNone; };
    return {transform(flags_.transpose_a), transform(flags_.transpose_b)};
  }

  void Multiply() {
    const auto row_pointers = Allocate<int64_t>(device_.allocator(), c_.shape.tall_rows() + 1);
    std::optional<Csr> product;
    const auto adopt = [&](int64_t nnz, Array<int32_t> cols, std::shared_ptr<void> values) {
      product = Csr::AssumeValid(c_.shape, dtype_, nnz, row_pointers, cols, values);
    };
    const auto allocate = [&](int64_t nnz) {
      const auto cols = Allocate<int32_t>(device_.allocator(), nnz);
      const auto values = Allocate<T>(device_.allocator(), nnz);
      adopt(nnz, cols, values);
      return ResultEntries{cols.get(), values.get()};
    };
    const bool by_member = choices_.OneIn(2);
    Spgemm(device_, by_member ? a_.ByMember() : a_.input(), by_member ? b_.ByMember() : b_.input(),
           Options(), {row_pointers.get(), allocate, adopt});
    ExpectEntries<T>(product.value(), Product());
  }

  void Select() {
    if constexpr (!kIsComplex<T>) {
      const auto [a, b] = ValidateTogether(device_, a_.input(), b_.input());
      const Csr selected = SelectedSpgemm(device_, a, b, Options(), {kMaxDimension, 2});
      Entries above;
      for (const auto& entry : Product()) {
        if (entry.second > 2) above.insert(entry);
      }
      ExpectEntries<T>(selected, above);
    }
  }

  void Mask() {
    const CanonicalCsr a = Checked(a_), b = Checked(b_), c = Checked(c_);
    const Entries weights = EntriesOf(c_);
    Entries by_a, by_b;
    ForEachProduct([&](auto x, auto y, Position at) {
      const double weight = weights.count(at) ? weights.at(at) : 0;
      by_a[x.first] += weight * y.second;
      by_b[y.first] += weight * x.second;
    });
    std::vector<T> on_a(a.nnz), on_b(b.nnz), on_c(c.nnz);
    MaskedProduct(device_, a, b, c, flags_, on_c.data());
    ExpectValues(c, on_c, Product(), false);
    const bool wants_a = !choices_.OneIn(4), wants_b = !choices_.OneIn(4);
    ProductGradients(device_, a, b, c, flags_, wants_a ? on_a.data() : nullptr,
                     wants_b ? on_b.data() : nullptr);
    if (wants_a) ExpectValues(a, on_a, by_a, flags_.transpose_a);
    if (wants_b) ExpectValues(b, on_b, by_b, flags_.transpose_b);
  }

  // A plan, of which the limit may leave only a part, must agree with the masked product.
  void ByPlan() {
    if constexpr (sizeof(T) > 2) {
      const CanonicalCsr a = Checked(a_), b = Checked(b_), c = Checked(c_);
      const PlannedPatterns patterns{a.AsUnchecked("a"), b.AsUnchecked("b"), c.AsUnchecked("c"),
                                     flags_.transpose_a, flags_.transpose_b};
      const Plan plan = MakePlan(device_, patterns, choices_.OneOf({0, 5000, 50'000, 1 << 24}));
      std::vector<T> expected[] = {std::vector<T>(a.nnz), std::vector<T>(b.nnz),
                                   std::vector<T>(c.nnz)};
      ProductGradients(device_, a, b, c, flags_, expected[0].data(), expected[1].data());
      MaskedProduct(device_, a, b, c, flags_, expected[2].data());
      const auto check = [&](PlannedSum::Target target, const Csr& x, const Csr& y) {
        std::vector<T> sums(expected[target].size());
        SumPlanned(device_, plan, patterns,
                   {target, dtype_, x.values.get(), y.values.get(), sums.data()},
                   /*deterministic=*/false);
        EXPECT(std::equal(sums.begin(), sums.end(), expected[target].begin(),
                          [](T one, T other) { return RealPart(one) == RealPart(other); }));
      };
      check(PlannedSum::kA, b, c);
      check(PlannedSum::kB, a, c);
      check(PlannedSum::kProduct, a, b);
    }
  }

  void Combine() {
    const Matrix<T> other(choices_, dtype_, b_.shape);
    if (!other.IsSound()) return;
    const CanonicalCsr b = Checked(b_), sum = Add(device_, b, Checked(other));
    Entries sums = EntriesOf(other);
    for (const auto& [at, value] : EntriesOf(b_)) sums[at] += value;
    ExpectEntries<T>(sum, sums);
    if (b.shape.cols() == kMaxDimension) return;  // A batch of them has too many rows.
    ExpectEntries<T>(Transpose(device_, b, false), EntriesOf(b_, true));
  }

  void ByDense() {
    const Shape& shape = a_.shape;
    const int64_t width = choices_.OneOf({1, 1, 3, 8, 37, 70});
    std::vector<T> x(shape.cols() * width), result(shape.tall_rows() * width), sampled(a_.nnz());
    for (T& element : x) element = SmallInteger<T>(choices_);
    const DenseInput dense{Shape({shape.cols(), width}), x.data()};
    const Shape result_shape(shape.batch_dims(), shape.rows(), width);
    CheckSparseDense(a_.input(), result_shape, dense.shape);
    Spmm(device_, a_.input(), dense, {}, {result_shape, result.data()});
    if (a_.nnz() == 0) return;  // Then no row pointer is read.
    std::vector<double> expected(result.size());
    for (const auto& [at, value] : EntriesOf(a_)) {
      for (int64_t i = 0; i < width; ++i) {
        expected[(at[0] * shape.rows() + at[1]) * width + i] +=
            value * RealPart(x[at[2] * width + i]);
      }
    }
    EXPECT(std::equal(result.begin(), result.end(), expected.begin(), IsRounded<T>));

    for (T& element : result) element = SmallInteger<T>(choices_);
    ByDenseTransposed({result_shape, result.data()});
    Sddmm(device_, a_.input(), {result_shape, result.data()}, dense, sampled.data());
    ForEachEntry(shape, a_.row_pointers.data(), a_.cols.data(), [&](Position at, int64_t e) {
      double dot = 0;
      for (int64_t i = 0; i < width; ++i) {
        dot += RealPart(result[(at[0] * shape.rows() + at[1]) * width + i]) *
               RealPart(x[at[2] * width + i]);
      }
      EXPECT(IsRounded(sampled[e], dot));
    });
  }

  // The result has the batch axes, or is summed over them.
  void ByDenseTransposed(const DenseInput& r) {
    const int64_t rows = a_.shape.rows(), cols = a_.shape.cols(), width = r.shape.cols();
    const Shape shape(choices_.OneIn(2) ? a_.shape.batch_dims() : Dims(), cols, width);
    std::vector<T> result(shape.tall_rows() * width);
    Spmm(device_, a_.input(), r, {/*transpose_a=*/true}, {shape, result.data()});
    std::vector<double> expected(result.size());
    for (const auto& [at, value] : EntriesOf(a_)) {
      const T* linked = static_cast<const T*>(r.elements) + (at[0] * rows + at[1]) * width;
      double* sums = &expected[(at[0] % shape.members() * cols + at[2]) * width];
      for (int64_t i = 0; i < width; ++i) sums[i] += value * RealPart(linked[i]);
    }
    EXPECT(std::equal(result.begin(), result.end(), expected.begin(), IsRounded<T>));
  }

  Choices& choices_;
  const cpu::Device& device_;
  DType dtype_;
  MaskedOptions flags_;
  Matrix<T> a_, b_, c_;
};

std::shared_ptr<void> AllocateUpTo64Megabytes(size_t bytes) {
  return {bytes <= 64 << 20 ? std::malloc(bytes) : nullptr, std::free};
}

template <typename T>
void RunTrial(Choices& choices, DType dtype) {
  const auto side = [&] { return choices.Below(1 + choices.OneOf({3, 20, Trial<T>::kMaxRows})); };
  const auto batch = [&, members = choices.Below(4)] {
    return choices.OneIn(3) ? std::vector{members} : std::vector<int64_t>();
  };
  const int64_t inner = side(),
                width = choices.OneOf({side(), 300, 70'000, 1 << 24, kMaxDimension});
  const Shape a{batch(), side(), inner}, b{batch(), inner, width};
  const cpu::Device device{AllocateUpTo64Megabytes, static_cast<int>(choices.OneOf({1, 1, 3})),
                           [](auto closure) { std::thread(closure).detach(); },
                           std::min<int>(choices.OneOf({16, 32, 64}), cpu::WidestVectorBytes())};
  if (choices.OneIn(3)) return EverydayTrial<T>(choices, dtype, device, b).Run();
  if (choices.OneIn(4)) return GraphLayerTrial<T>(choices, dtype, device, a).Run();
  Trial<T>(choices, dtype, device, a, b).Run();
}

}  // namespace
}  // namespace tf_csr_ops::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  using namespace tf_csr_ops;
  fuzz::Choices choices(bytes, size);
  // One type of each size.
  switch (choices.Below(4)) {
    case 0:
      fuzz::RunTrial<Float16>(choices, DType::kFloat16);
      break;
    case 1:
      fuzz::RunTrial<double>(choices, DType::kFloat64);
      break;
    case 2:
      fuzz::RunTrial<Complex<double>>(choices, DType::kComplex128);
      break;
    default:
      fuzz::RunTrial<float>(choices, DType::kFloat32);
  }
  return 0;
}
