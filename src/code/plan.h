// All that follows from a code's sizes, worked out once.
#pragma once

#include "code/graph.h"
#include "code/schedule.h"
#include "unmix/code.h"

namespace unmix::code {

/// Rate matching (clause 5.4.2.1) sends the graph's bits from `position` on, as those of the
/// codeword from `first` on, before interleaving.
struct Run {
  std::size_t first;
  std::size_t position;
  std::size_t count;
};

struct Plan {
  Plan(std::size_t k, std::size_t n, const LdpcOptions& options);

  std::size_t state_size() const { return schedule.steps.size() * graph.z; }

  std::size_t k;
  std::size_t n;
  std::size_t length;
  std::size_t bits_per_symbol;
  Graph graph;
  std::vector<Run> runs;
  Schedule schedule;
};

/// `is_quantised` is whether the LLRs are int8.
void validate(const DecodeOptions& options, bool is_quantised);

}  // namespace unmix::code
