// The parity bits of TS 38.212 clause 5.3.2, by back substitution. With P^s a rotation by s:
//
//   1. In the sum of the four core rows every parity column cancels but the first, which leaves
//      P^s times that column equal to the sum of the rows' message terms.
//   2. After it, each row has one unknown column left: its last, which is not rotated. The fourth
//      row has none.
#pragma once

#include <algorithm>
#include <span>

#include "code/interleaver.h"
#include "core/scratch.h"
#include "simd/integers.h"

UNMIX_KERNEL_BEGIN

/// A bit takes a byte.
class Encoder {
  using V = Lane<std::uint8_t>;
  using Edges = std::span<const code::Edge>;

 public:
  Encoder(const code::Plan& plan, Scratch& scratch)
      : plan_(plan),
        z_(plan.graph.z),
        stride_(2 * z_ + V::kWidth),
        doubled_size_((plan.graph.message_columns + code::Graph::kCoreRows) * stride_),
        word_(scratch.take<std::uint8_t>(plan.graph.columns() * z_ + V::kWidth)),
        doubled_(scratch.take<std::uint8_t>(doubled_size_)),
        selected_(scratch.take<std::uint8_t>(plan.length)) {
    std::fill_n(doubled_, doubled_size_, 0);
  }

  void encode(const std::uint8_t* bits, std::uint8_t* codeword) {
    const code::Graph& graph = plan_.graph;
    std::fill(std::copy_n(bits, plan_.k, word_), column(graph.message_columns), 0);
    for (std::size_t j = 0; j < graph.message_columns; ++j) publish(j);
    solve_first_parity();  // Eq. 1
    for (std::size_t i = 0; i < graph.rows.size(); ++i) {
      if (i + 1 == code::Graph::kCoreRows) continue;
      const code::Row& row = graph.rows[i];
      sum({row.data(), row.size() - 1}, column(row.back().column));  // Eq. 2
      if (i < code::Graph::kCoreRows) publish(row.back().column);
    }
    std::uint8_t* const selected = plan_.bits_per_symbol > 1 ? selected_ : codeword;
    for (const code::Run& run : plan_.runs)
      std::copy_n(word_ + run.position, run.count, selected + run.first);
    if (selected != codeword) interleave(plan_, selected, codeword);
  }

 private:
  std::uint8_t* column(std::size_t j) const { return word_ + j * z_; }

  /// Writes a column twice in a row, so that every rotation of it lies in one piece.
  void publish(std::size_t j) {
    std::copy_n(column(j), z_, std::copy_n(column(j), z_, doubled_ + j * stride_));
  }

  /// It writes whole registers, and so spoils the start of the next column.
  void sum(Edges edges, std::uint8_t* out) const {
    for (std::size_t i = 0; i < z_; i += V::kWidth) {
      V total = 0;
      for (const code::Edge edge : edges)
        total = total ^ V::load(doubled_ + edge.column * stride_ + edge.shift + i);
      total.store(out + i);
    }
  }

  void solve_first_parity() {
    const code::Graph& graph = plan_.graph;
    code::Edge terms[code::Graph::kCoreRows * code::Graph::kMostMessageColumns];
    std::size_t count = 0;
    // Two of the column's three shifts are equal, and cancel here as their terms do.
    unsigned shift = 0;
    for (std::size_t i = 0; i < code::Graph::kCoreRows; ++i) {
      for (const code::Edge edge : graph.rows[i]) {
        if (edge.column < graph.message_columns) terms[count++] = edge;
        if (edge.column == graph.message_columns) shift ^= edge.shift;
      }
    }
    std::uint8_t* const first = column(graph.message_columns);
    sum({terms, count}, first);
    publish(graph.message_columns);
    std::copy_n(doubled_ + graph.message_columns * stride_ + z_ - shift, z_, first);
    publish(graph.message_columns);
  }

  const code::Plan& plan_;
  std::size_t z_;
  std::size_t stride_;
  std::size_t doubled_size_;  ///< A later parity column is in one row only, which does not read it
  std::uint8_t* word_;
  std::uint8_t* doubled_;
  std::uint8_t* selected_;
};

UNMIX_KERNEL_END
