#include "code/plan.h"

#include <algorithm>

#include "core/parallel.h"
#include "core/refuse.h"

namespace unmix::code {
namespace {

constexpr std::size_t kMostBitsOfGraph2 = 3840;
constexpr std::size_t kMostTransmissions = 16;

void check_sizes(std::size_t k, std::size_t n, const LdpcOptions& options) {
  if (k < Ldpc::kMinK || k > Ldpc::kMaxK)
    refuse("k is ", k, "; a code block has ", Ldpc::kMinK, " to ", Ldpc::kMaxK, " bits");
  if (n > Ldpc::kMaxN) refuse("n is ", n, "; it must be at most ", Ldpc::kMaxN);
  // The highest rate of NR is 948/1024, which the rounding of a block's size can pass a little.
  if (const std::size_t least = divide_up(100 * k, 95); n < least)
    refuse("n is ", n, "; the rate k / n must be at most 0.95, so k = ", k, " needs n of ", least,
           " or more");
  if (options.bits_per_symbol == 0 || n % options.bits_per_symbol != 0)
    refuse("n is ", n, " and bits_per_symbol is ", options.bits_per_symbol,
           "; n must be a whole number of symbols");
  const std::vector<int>& versions = options.redundancy_versions;
  if (versions.empty() || versions.size() > kMostTransmissions)
    refuse("there are ", versions.size(), " redundancy versions; there must be 1 to ",
           kMostTransmissions);
  for (const int version : versions) {
    if (version < 0 || version > 3)
      refuse("a redundancy version is ", version, "; it must be from 0 to 3");
  }
}

/// The standard gives short blocks and low rates the second base graph.
Graph graph_for(std::size_t k, std::size_t n, const LdpcOptions& options) {
  check_sizes(k, n, options);
  const bool is_second = k <= 292 || (k <= 3824 && 100 * k <= 67 * n) || 4 * k <= n;
  const int base_graph = options.base_graph.value_or(is_second ? 2 : 1);
  if (base_graph != 1 && base_graph != 2)
    refuse("base_graph is ", base_graph, "; it must be 1 or 2");
  if (base_graph == 2 && k > kMostBitsOfGraph2)
    refuse("k is ", k, "; base graph 2, which the standard uses at rates up to 1/4, takes at most ",
           kMostBitsOfGraph2, " bits. Split the block, or set base_graph to 1");
  return {base_graph, k};
}

/// Clause 5.4.2.1, with the whole codeword as the circular buffer. It skips the punctured columns
/// and the fillers, and goes round again if n is longer.
std::vector<Run> select_bits(const Graph& graph, std::size_t k, std::size_t n,
                             const std::vector<int>& versions) {
  constexpr std::size_t kFirstColumns[2][4] = {{0, 17, 33, 56},
                                               {0, 13, 25, 43}};  // Table 5.4.2.1-2
  const std::size_t start = Graph::kPuncturedColumns * graph.z;
  const std::size_t parity = graph.message_columns * graph.z;
  const std::size_t end = graph.columns() * graph.z;
  std::vector<Run> runs;
  std::size_t sent = 0;
  for (const int version : versions) {
    std::size_t position = start + kFirstColumns[graph.base_graph - 1][version] * graph.z;
    for (const std::size_t last = sent + n; sent < last;) {
      if (position == end) position = start;
      if (position >= k) position = std::max(position, parity);
      const std::size_t count = std::min((position < k ? k : end) - position, last - sent);
      runs.push_back({sent, position, count});
      sent += count;
      position += count;
    }
  }
  return runs;
}

/// Leaves out the rows that no run reaches, and schedules the rest.
Schedule prune(Graph& graph, const std::vector<Run>& runs) {
  std::size_t reached = 0;
  for (const Run& run : runs) reached = std::max(reached, run.position + run.count);
  graph.keep_rows_for(reached);
  return Schedule(graph);
}

}  // namespace

Plan::Plan(std::size_t k, std::size_t n, const LdpcOptions& options)
    : k(k),
      n(n),
      length(n * options.redundancy_versions.size()),
      bits_per_symbol(options.bits_per_symbol),
      graph(graph_for(k, n, options)),
      runs(select_bits(graph, k, n, options.redundancy_versions)),
      schedule(prune(graph, runs)) {}

void validate(const DecodeOptions& options, bool is_quantised) {
  if (options.iterations < 1)
    refuse("iterations is ", options.iterations, "; it must be 1 or more");
  if (!options.llr_step) return;
  if (!is_quantised) refuse("llr_step is only for int8 LLRs; multiply any others by it yourself");
  if (!(*options.llr_step >= 1e-3 && *options.llr_step <= 1e3))
    refuse("llr_step is ", *options.llr_step, "; it must be from 0.001 to 1000");
}

}  // namespace unmix::code
