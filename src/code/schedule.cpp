#include "code/schedule.h"

#include <algorithm>
#include <utility>

#include "core/parallel.h"

namespace unmix::code {
namespace {

/// A row that meets both punctured columns can say nothing until one of them is known, and a short
/// row says the most. Taking rows in that order saves about 5% of the iterations.
std::vector<Row> in_decoding_order(std::vector<Row> rows) {
  std::ranges::stable_sort(rows, {}, [](const Row& row) {
    const auto is_punctured = [](Edge edge) { return edge.column < Graph::kPuncturedColumns; };
    return std::pair(std::ranges::count_if(row, is_punctured), row.size());
  });
  return rows;
}

}  // namespace

Schedule::Schedule(const Graph& graph)
    : z(graph.z),
      strips_a_block(divide_up(z, kStrip)),
      slots(divide_up(kMostSlots, strips_a_block)),
      rotations(graph.columns()) {
  const std::vector<Row> layers = in_decoding_order(graph.rows);
  for (const Row& layer : layers) {
    degrees.push_back(layer.size());
    for (const Edge edge : layer) rotations[edge.column] = edge.shift;
  }
  for (const Row& layer : layers) {
    for (const auto [column, shift] : layer)
      steps.push_back({column, shift, (shift + z - rotations[column]) % z});
  }
  for (std::size_t slot = 0; slot < slots; ++slot) {
    for (std::size_t check = 0; check < z; check += kStrip)
      strips.push_back(
          {slot * posteriors_a_slot() + check, slot * messages_a_slot() + check, check == 0});
  }
  std::vector<std::size_t> current = rotations;
  for (const Step& step : steps) {
    const std::size_t further = step.shift + z - std::exchange(current[step.column], step.shift);
    for (std::size_t slot = 0; slot < slots; ++slot) {
      const std::size_t column = slot * posteriors_a_slot() + step.column * column_stride();
      for (std::size_t check = 0; check < z; check += kStrip)
        reads.push_back(static_cast<std::uint16_t>(column + (check + further) % z));
    }
  }
}

}  // namespace unmix::code
