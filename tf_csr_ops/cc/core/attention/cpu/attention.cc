// Attention on the CPU. This file deals out the two steps of ../pieces.h to the threads, each of
// which has a RowSummer. Results have the same bits for any number of threads.
#include <cstdint>
#include <memory>
#include <vector>

#include "tf_csr_ops/cc/core/attention/cpu/row_summer.h"
#include "tf_csr_ops/cc/core/attention/instantiate.h"
#include "tf_csr_ops/cc/core/device/cpu/entries.h"

namespace tf_csr_ops::cpu {

// With smaller tiles, more rows would pay for leaving sums in scratch. With larger ones, a hub in a
// small graph would be shared among fewer threads.
inline int MinTileShift(const Device&) { return 10; }

// The work of one pass, for Device::TaskCount.
template <typename Pass>
int64_t WorkOf(const Pass& pass) {
  // The elements that count as a unit of work. With more, a call would wait longer for a second
  // thread; with fewer, it would wake threads that it cannot keep busy.
  constexpr int kElementsPerUnit = 8;
  const Walk& walk = pass.walk;
  const double per_head = 1 + (double{1} * pass.query.size + pass.value.size) / kElementsPerUnit;
  return per_head * pass.heads * walk.repeats() * (walk.nnz() + walk.tall_rows());
}

template <typename Pass>
void RunPass(const Device& device, const Pass& pass) {
  using Summer = RowSummer<Pass>;
  using Sums = RowSums<typename Summer::S>;
  const Walk& walk = pass.walk;
  if (walk.tall_rows() == 0) return;
  const int64_t repeats = walk.repeats(), tiles = walk.tiles();
  const int64_t tasks = device.TaskCount(WorkOf(pass));
  // Each thread makes its own summer. Its many small arrays then come from that thread's heap, and
  // share no cache lines with those of another thread.
  std::vector<std::unique_ptr<Summer>> summers(device.threads());
  const auto run_tasks = [&](int64_t count, auto run) {
    device.RunTasks(count, [&](int64_t task, int worker) {
      if (!summers[worker]) summers[worker] = std::make_unique<Summer>(device, pass);
      run(*summers[worker], task);
    });
  };

  std::vector<int64_t> tiles_with_pieces;
  for (int64_t tile = 0; tile < tiles; ++tile) {
    if (walk.PieceIn(tile).entries.size() > 0) tiles_with_pieces.push_back(tile);
  }
  std::vector<Sums> pieces(tiles_with_pieces.empty() ? 0 : repeats * tiles);
  if (!pieces.empty()) {
    run_tasks(repeats * tiles_with_pieces.size(), [&](Summer& summer, int64_t task) {
      const int64_t repeat = task % repeats, tile = tiles_with_pieces[task / repeats];
      const Walk::Run piece = walk.PieceIn(tile);
      Sums& sums = pieces[repeat * tiles + tile] = summer.NewSums();
      summer.SumEntries(walk.PlaceOf(piece.tall_row, repeat), piece.entries, sums);
    });
  }

  // Tasks divide the repeats among them, and also the rows if repeats are too few.
  const int64_t repeat_parts = std::min(tasks, repeats), row_parts = CeilDiv(tasks, repeat_parts);
  const std::vector<int32_t> starts =
      CutRows(walk.row_pointers(), walk.tall_rows(), walk.nnz(), row_parts);
  run_tasks(repeat_parts * row_parts, [&](Summer& summer, int64_t task) {
    const int64_t repeat_part = task / row_parts, row_part = task % row_parts;
    Sums sums = summer.NewSums();
    for (int64_t repeat = PartStart(repeats, repeat_part, repeat_parts);
         repeat < PartStart(repeats, repeat_part + 1, repeat_parts); ++repeat) {
      for (int32_t row = starts[row_part]; row < starts[row_part + 1]; ++row) {
        const Walk::Place place = walk.PlaceOf(row, repeat);
        summer.SumEntries(place, walk.Opening(row).entries, sums);
        for (auto [tile, end] = walk.TilesOfPieces(row); tile < end; ++tile) {
          summer.Merge(pieces[repeat * tiles + tile], sums);
        }
        summer.Finish(place, sums);
      }
    }
  });
}

}  // namespace tf_csr_ops::cpu

namespace tf_csr_ops {

TF_CSR_INSTANTIATE_ATTENTION(cpu::Device);

}  // namespace tf_csr_ops
