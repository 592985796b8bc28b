// What a Detector works out once: its settings with defaults filled in, and its tables.
#pragma once

#include <array>
#include <limits>
#include <tuple>
#include <vector>

#include "core/host_device.h"
#include "detect/search_plan.h"
#include "model/alphabet.h"
#include "unmix/detect.h"

namespace unmix::detection {

enum class Solver : std::uint8_t { kEqualiser, kMessagePassing, kStreamPair, kMl, kHybrid };

/// The problems that a pass leaves for the next.
enum class PassOn : std::uint8_t {
  kNone,
  kCorrelated,  ///< The columns are far from orthogonal; they are passed on unsolved
  kUnsettled,   ///< The same, but only where EP, too, cancels little of the interference
  kInDoubt,     ///< The search pruned too much, by `Effort::doubt`
  kWide,        ///< A pair of streams needs a wider window
};

/// When a wider search is worth running: the pruned probability has greater log-odds than the
/// first, and y leaves few enough candidates for a search to find the right one.
struct Doubt {
  double least_log_odds = -5;
  double most_log_rivals = std::numeric_limits<double>::infinity();
};

/// What one pass does.
struct Effort {
  Solver solver = Solver::kEqualiser;
  const SearchPlan* search = nullptr;
  bool iterates = false;  ///< EP stands in for the pruned paths, not LMMSE
  PassOn pass_on = PassOn::kNone;
  Doubt doubt = {};
  std::size_t window = 0;  ///< For a pair of streams: the most levels of an axis to try
};

/// The passes, up to the first that passes nothing on.
using Efforts = std::array<Effort, 5>;

struct Plan {
  Plan(const std::vector<Constellation>& constellations, const DetectOptions& options);

  template <class T>
  UNMIX_HD const Modulation<T>& modulation(std::size_t stream) const {
    return std::get<Table<Modulation<T>>>(tables)[table_index(stream)];
  }

  UNMIX_HD std::size_t table_index(std::size_t stream) const {
    return table_of_stream[table_of_stream.size() == 1 ? 0 : stream];
  }

  Efforts efforts(std::size_t antennas, std::size_t streams, bool has_priors,
                  bool has_h_error) const;

  /// The bits sent in one vector.
  std::size_t bits_per_vector(std::size_t streams) const;

  DetectMethod method;
  Demap demap;
  EpVariant variant;
  Device device;
  int iterations = 1;
  double damping = 0;
  double llr_scale = 0;  ///< 1 / llr_step, or 0 if the LLRs are not quantised
  std::optional<int> effort;
  /// For each update of annealed EP's sites, the factor on the precision of the cavities.
  Table<double> sharpness;

  std::size_t bits_per_symbol = 0;
  /// Every constellation splits into axes, so EP can use the real model.
  bool all_on_axes = true;
  /// Both axes of every stream have the same, evenly spaced levels.
  bool all_on_one_grid = false;
  /// Every axis has evenly spaced levels, so the search can use the real model.
  bool all_on_grids = true;
  bool all_gray_qam = true;
  bool all_real = true;
  bool all_centred = true;
  /// The most values of an unknown of the search.
  std::size_t branches = 0;
  std::vector<SearchPlan> searches;  ///< Narrowest first
  bool all_unit_energy = true;
  Table<std::size_t> table_of_stream;
  std::tuple<Table<Modulation<float>>, Table<Modulation<double>>> tables;

 private:
  void plan_iterations(const DetectOptions& options);
  void make_tables(const std::vector<Constellation>& constellations);
  void plan_searches(std::optional<int> paths);
};

}  // namespace unmix::detection
