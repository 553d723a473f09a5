// The Kronecker product. Each of its entries comes from one entry of each factor, and its place
// follows from a formula, so there is nothing to search or sort.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tf_csr_ops/cc/core/device/group_sums.h"
#include "tf_csr_ops/cc/core/device/new_entries.h"
#include "tf_csr_ops/cc/core/device/tabulate.h"
#include "tf_csr_ops/cc/core/structure/structure.h"

namespace tf_csr_ops {

// The entries of a row of one factor, and those of the member that the row is in.
struct FactorRow {
  EntryRange row, member;
};

struct KronFactor {
  explicit KronFactor(const Csr& m)
      : rows(RowGroups::Rows(m)), members(RowGroups::Members(m)), height(m.shape.rows()) {}

  TF_CSR_HOST_DEVICE FactorRow Row(int32_t member, int32_t row) const {
    return {rows[member * height + row], members[member]};
  }

  RowGroups rows, members;
  int32_t height;
};

// Where the product's row for `a` and `b` starts within its member. Before it come the earlier rows
// of A, each with all of B, and then this row of A with the earlier rows of B.
TF_CSR_HOST_DEVICE inline int64_t KronRowStart(const FactorRow& a, const FactorRow& b) {
  return (a.row.begin - a.member.begin) * b.member.size() +
         a.row.size() * (b.row.begin - b.member.begin);
}

// The first entry of each member of the product, and the end.
template <typename Device>
Array<int64_t> KronMemberStarts(const Device& device, const Csr& a, const Csr& b,
                                const Shape& shape) {
  const Broadcast broadcast(a.shape, b.shape);
  const RowGroups a_members = RowGroups::Members(a), b_members = RowGroups::Members(b);
  const auto starts = Tabulate<int64_t>(
      device, shape.members() + int64_t{1}, [=] TF_CSR_DEVICE(int64_t i) -> int64_t {
        if (i == 0) return 0;
        const Broadcast::Members source = broadcast(i - 1);
        return a_members[source.a].size() * b_members[source.b].size();
      });
  PrefixSum(device, starts.get(), shape.members() + int64_t{1});
  return starts;
}

// The number of entries in the product. A GPU is waited for only if the sizes do not tell it.
template <typename Device>
int64_t KronEntries(const Device& device, const Csr& a, const Csr& b,
                    const int64_t* member_starts) {
  if (AllMembersMeet(a.shape, b.shape)) return a.nnz * b.nnz;
  return ReadOnHost(device, member_starts + KronShape(a.shape, b.shape).members());
}

// Maps a tall row of the product to the rows of its factors.
struct KronRows {
  struct Pair {
    int32_t member;
    FactorRow a, b;
  };

  TF_CSR_HOST_DEVICE Pair operator()(int32_t tall_row) const {
    const int32_t member = tall_row / (a.height * b.height), row = tall_row % (a.height * b.height);
    const Broadcast::Members source = broadcast(member);
    return {member, a.Row(source.a, row / b.height), b.Row(source.b, row % b.height)};
  }

  KronFactor a, b;
  Broadcast broadcast;
};

template <typename T, typename Device>
Csr KronAs(const Device& device, const Csr& a, const Csr& b) {
  const Shape shape = KronShape(a.shape, b.shape);
  const Array<int64_t> member_starts = KronMemberStarts(device, a, b, shape);
  const int64_t* starts = member_starts.get();
  const int64_t tall_rows = shape.tall_rows(), nnz = KronEntries(device, a, b, starts);
  const NewEntries<T> entries(device, nnz);
  const KronRows rows{KronFactor(a), KronFactor(b), Broadcast(a.shape, b.shape)};
  const auto row_pointers =
      Tabulate<int64_t>(device, tall_rows + 1, [=] TF_CSR_DEVICE(int64_t tall_row) {
        if (tall_row == tall_rows) return nnz;
        const KronRows::Pair pair = rows(tall_row);
        return starts[pair.member] + KronRowStart(pair.a, pair.b);
      });

  const Csr result = entries.AsMatrix(shape, a.dtype, row_pointers);
  const CsrView<T> left(a), right(b), product(result);
  const int32_t b_width = b.shape.cols();
  const auto write = entries.writer();
  ForEachEntry(device, result, [=] TF_CSR_DEVICE(int32_t tall_row, int64_t entry) {
    const KronRows::Pair pair = rows(tall_row);
    const uint32_t place = entry - product.row_pointers[tall_row], b_size = pair.b.row.size();
    const int64_t i = pair.a.row.begin + place / b_size, j = pair.b.row.begin + place % b_size;
    write(entry, left.cols[i] * b_width + right.cols[j],
          [&] { return T(Sum<T>(left.values[i]) * Sum<T>(right.values[j])); });
  });
  return result;
}

template <typename Device>
CanonicalCsr Kron(const Device& device, const CanonicalCsr& a, const CanonicalCsr& b) {
  TF_CSR_ASSERT(a.dtype == b.dtype);
  return VisitDType(a.dtype, [&](auto zero) {
    return AssumeCanonical(device, KronAs<decltype(zero)>(device, a, b));
  });
}

// In each repeat, an entry of the target meets all entries of a member of the other factor. Those
// are cut into parts with a thread each, so that a small target beside a large factor still has
// enough parallel work. The parts' sums are added at the end.
template <typename T, typename Device>
void KronAdjointAs(const Device& device, const T* weights, int64_t count, const Csr& other,
                   const Csr& target, bool target_is_left, T* values) {
  // Smaller parts give more threads, but each part needs a stored sum and a search for its rows.
  constexpr int64_t kEntriesPerPart = 64;
  const Csr &a = target_is_left ? target : other, &b = target_is_left ? other : target;
  const Shape shape = KronShape(a.shape, b.shape);
  const Array<int64_t> member_starts = KronMemberStarts(device, a, b, shape);
  const int64_t* starts = member_starts.get();
  if (const int64_t nnz = KronEntries(device, a, b, starts); nnz != count) {
    Reject("the Kronecker product has ", nnz, " entries, but there are ", count, " weights");
  }
  if (count == 0) return device.Zero(values, target.nnz * sizeof(T));

  const Pairing pairing(target.shape, other.shape, shape);
  const KronFactor mine(target), theirs(other);
  const T* their_values = other.values_as<T>();
  const int64_t parts = CeilDiv(other.nnz, other.shape.members() * kEntriesPerPart);
  const int64_t sums_per_entry = parts * pairing.repeats();
  const auto part_sums =
      Tabulate<Sum<T>>(device, target.nnz * sums_per_entry, [=] TF_CSR_DEVICE(int64_t i) {
        const int64_t entry = i / sums_per_entry, repeat = i % sums_per_entry / parts,
                      part = i % parts;
        const int32_t tall_row = mine.rows.GroupOf(entry), member = tall_row / mine.height;
        const FactorRow my_row = mine.Row(member, tall_row % mine.height);
        const Broadcast::Members met = pairing(member, repeat);
        const EntryRange all = theirs.members[met.a];
        const int64_t part_size = CeilDiv(all.size(), parts), first = all.begin + part * part_size;

        Sum<T> sum{};
        int32_t row = theirs.rows.GroupOf(first);
        for (int64_t e = first; e < first + part_size && e < all.end; ++e) {
          if (theirs.rows[row].end <= e) {
            row = theirs.rows[row + 1].end > e ? row + 1 : theirs.rows.GroupOf(e);
          }
          const FactorRow their_row{theirs.rows[row], all};
          const int64_t my_place = entry - my_row.row.begin, their_place = e - their_row.row.begin;
          const int64_t place =
              target_is_left
                  ? KronRowStart(my_row, their_row) + my_place * their_row.row.size() + their_place
                  : KronRowStart(their_row, my_row) + their_place * my_row.row.size() + my_place;
          sum += Sum<T>(weights[starts[met.b] + place]) * Sum<T>(their_values[e]);
        }
        return sum;
      });
  SumGroups(device, part_sums.get(), target.nnz * sums_per_entry,
            EqualGroups{target.nnz, sums_per_entry}, values);
}

template <typename Device>
void KronAdjoint(const Device& device, const void* weights, int64_t count,
                 const CanonicalCsr& other, const CanonicalCsr& target, bool target_is_left,
                 void* values) {
  VisitDType(other.dtype, [&](auto zero) {
    using T = decltype(zero);
    KronAdjointAs(device, static_cast<const T*>(weights), count, other, target, target_is_left,
                  static_cast<T*>(values));
  });
}

}  // namespace tf_csr_ops
