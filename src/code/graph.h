// The parity checks of the 5G NR LDPC code: a base graph, lifted (TS 38.212 clause 5.3.2).
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace unmix::code {

/// Check i of a row involves bit (i + shift) mod Z of the column.
struct Edge {
  std::uint16_t column;
  std::uint16_t shift;
};

/// A row's edges, by column.
using Row = std::vector<Edge>;

/// Columns of Z bits: the message, padded with filler bits of 0, and then one of parity a row.
struct Graph {
  static constexpr std::size_t kPuncturedColumns = 2;
  static constexpr std::size_t kMostMessageColumns = 22;
  /// These rows share their parity columns. Each later one has a column that is in no other.
  static constexpr std::size_t kCoreRows = 4;

  /// Chooses the lifting size for k bits. Edges to columns that hold only fillers are left out.
  Graph(int base_graph, std::size_t k);

  std::size_t columns() const { return message_columns + rows.size(); }
  /// Leaves out the rows whose own parity bits all lie past the first `bits`. Those can take any
  /// value, so the rows say nothing of the rest.
  void keep_rows_for(std::size_t bits);

  int base_graph;
  std::size_t message_columns;
  std::size_t z = 0;
  std::vector<Row> rows;
};

}  // namespace unmix::code
