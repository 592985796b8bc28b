#include "detect/plan.h"

#include <algorithm>
#include <cmath>

#include "core/checks.h"

namespace unmix::detection {
namespace {

constexpr int kMaxIterations = 1000;
constexpr int kMaxPaths = 256;
constexpr std::size_t kMaxLevels = 64;

struct Schedule {
  int iterations;
  double damping;
};

Schedule default_schedule(DetectMethod method, EpVariant variant) {
  if (method == DetectMethod::kAmp) return {16, 0.1};
  return variant == EpVariant::kTextbook ? Schedule{10, 0.9} : Schedule{7, 0};
}

std::vector<double> annealing(int updates) {
  constexpr double kFirst = 0.53;
  constexpr double kLast = 1.5;
  std::vector<double> sharpness;
  for (int update = 0; update < updates; ++update) {
    const double progress = updates == 1 ? 0.5 : update / (updates - 1.0);
    sharpness.push_back(kFirst * std::pow(kLast / kFirst, progress));
  }
  return sharpness;
}

}  // namespace

Plan::Plan(const std::vector<Constellation>& constellations, const DetectOptions& options)
    : method(options.method == DetectMethod::kAuto && (options.variant == EpVariant::kTextbook ||
                                                       options.iterations || options.damping)
                 ? DetectMethod::kEp
                 : options.method),
      demap(options.demap),
      variant(options.variant),
      device(options.device) {
  if (device == Device::kCuda && (method == DetectMethod::kAuto || method == DetectMethod::kKbest ||
                                  method == DetectMethod::kMl)) {
    refuse("device 'cuda' needs method 'ep', 'amp', 'lmmse' or 'zf'");
  }
  if (variant == EpVariant::kTextbook && method != DetectMethod::kEp) {
    refuse("variant 'textbook' applies only to method 'ep'");
  }
  if (options.paths && method != DetectMethod::kKbest)
    refuse("paths applies only to method 'kbest'");
  if (method == DetectMethod::kEp || method == DetectMethod::kAmp ||
      method == DetectMethod::kAuto) {
    const Schedule defaults = default_schedule(method, variant);
    iterations = options.iterations.value_or(defaults.iterations);
    damping = options.damping.value_or(defaults.damping);
  } else if (options.iterations || options.damping) {
    refuse("iterations and damping apply only to the methods 'ep' and 'amp'");
  }
  if (method == DetectMethod::kKbest)
    iterations = default_schedule(DetectMethod::kEp, variant).iterations;
  if (iterations < 1 || iterations > kMaxIterations) {
    refuse("iterations is ", iterations, "; it must be from 1 to ", kMaxIterations);
  }
  check_damping(damping);
  sharpness = annealing(iterations - 1);
  if (constellations.empty()) refuse("modulation is empty; give one, or one for each stream");

  std::vector<Modulation<float>> singles;
  std::vector<Modulation<double>> doubles;
  std::vector<std::size_t> indices;
  for (const Constellation& constellation : constellations) {
    const auto earlier =
        std::find_if(constellations.begin(), constellations.end(),
                     [&](const auto& other) { return other.points() == constellation.points(); });
    if (&*earlier != &constellation) {
      indices.push_back(indices[earlier - constellations.begin()]);
      continue;
    }
    indices.push_back(singles.size());
    singles.emplace_back(constellation);
    const Modulation<double>& table = doubles.emplace_back(constellation);
    bits_per_symbol = std::max(bits_per_symbol, constellation.bits_per_symbol());
    all_on_axes = all_on_axes && !table.axes.empty();
    all_unit_energy = all_unit_energy && table.gain == 1;
  }
  const auto& axes = doubles.front().axes;
  all_on_one_grid =
      doubles.size() == 1 && axes.size() == 2 && axes[0].grid && axes[0].grid == axes[1].grid;
  tables = {std::move(singles), std::move(doubles)};
  table_of_stream = std::move(indices);
  if (method == DetectMethod::kAuto || method == DetectMethod::kKbest) plan_search(options.paths);
}

void Plan::plan_search(std::optional<int> paths) {
  bool searchable = all_on_axes;
  for (const Modulation<double>& table : std::get<1>(tables)) {
    for (const Alphabet<double>& axis : table.axes) {
      searchable = searchable && axis.grid && axis.points.size() <= kMaxLevels;
      levels = std::max(levels, axis.points.size());
    }
  }
  if (!searchable) {
    if (method == DetectMethod::kKbest)
      refuse("method 'kbest' needs BPSK or QAM; 'ep' and 'ml' take any constellation");
    method = DetectMethod::kEp;
    cannot_search = true;
    return;
  }
  if (paths && (*paths < 1 || *paths > kMaxPaths))
    refuse("paths is ", *paths, "; it must be from 1 to ", kMaxPaths);
  narrow = SearchPlan(paths.value_or(method == DetectMethod::kKbest ? 32 : 16), levels);
  if (method == DetectMethod::kAuto) wide = SearchPlan(64, levels);
}

std::array<Effort, 3> Plan::efforts(std::size_t antennas, std::size_t streams) const {
  if (method != DetectMethod::kAuto) return {{{&narrow, true}}};
  const Effort ep{nullptr, true, false};
  const Effort quick{&narrow, false, false};
  const Effort thorough{&wide, true};
  // The deeper the tree, the less of it any search sees, and the nearer EP is to exact.
  if (streams > 40) return {{{nullptr, true}}};
  if (streams > 24) return {ep, thorough};
  // A tall channel is often nearly orthogonal, and EP is then enough.
  const Effort easy{nullptr, true, false, true};
  return antennas >= 3 * streams ? std::array{easy, quick, thorough}
                                 : std::array{quick, thorough, thorough};
}

}  // namespace unmix::detection
