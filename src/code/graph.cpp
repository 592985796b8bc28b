#include "code/graph.h"

#include <algorithm>
#include <span>

#include "core/parallel.h"

namespace unmix::code {
namespace {

struct Entry {
  std::uint16_t row;
  std::uint16_t column;
  std::uint16_t shifts[8];
};

#include "code/base_graphs.inc"

/// Table 5.3.2-1: the lifting sizes of a set are its first times a power of two, up to 384.
constexpr std::size_t kFirstLiftingSizes[] = {2, 3, 5, 7, 9, 11, 13, 15};

/// K_b of clause 5.2.2: the columns that the message may fill.
std::size_t columns_to_fill(int base_graph, std::size_t k) {
  if (base_graph == 1) return Graph::kMostMessageColumns;
  if (k > 640) return 10;
  if (k > 560) return 9;
  return k > 192 ? 8 : 6;
}

}  // namespace

Graph::Graph(int base_graph, std::size_t k)
    : base_graph(base_graph), message_columns(base_graph == 1 ? kMostMessageColumns : 10) {
  std::size_t chosen_set = 0;
  for (std::size_t set = 0; set < std::size(kFirstLiftingSizes); ++set) {
    std::size_t size = kFirstLiftingSizes[set];
    while (size * columns_to_fill(base_graph, k) < k) size *= 2;
    if (z == 0 || size < z) {
      z = size;
      chosen_set = set;
    }
  }
  using Entries = std::span<const Entry>;
  const Entries entries = base_graph == 1 ? Entries(kBaseGraph1) : Entries(kBaseGraph2);
  rows.resize(entries.back().row + 1);
  for (const Entry& entry : entries) {
    if (entry.column * z < k || entry.column >= message_columns)
      rows[entry.row].push_back(
          {entry.column, static_cast<std::uint16_t>(entry.shifts[chosen_set] % z)});
  }
}

void Graph::keep_rows_for(std::size_t bits) {
  rows.resize(std::max(divide_up(bits, z), message_columns + kCoreRows) - message_columns);
}

}  // namespace unmix::code
