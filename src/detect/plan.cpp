#include "detect/plan.h"

#include <algorithm>
#include <cmath>

#include "core/checks.h"

namespace unmix::detection {
namespace {

constexpr int kMaxIterations = 1000;
constexpr int kMaxPaths = 256;
constexpr std::size_t kMaxLevels = 64;
constexpr double kMaxLlrScale = 1e30;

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

bool is_searchable(const Alphabet<double>& axis) {
  return axis.grid && axis.points.size() <= kMaxLevels;
}

std::size_t checked_paths(const char* name, int paths) {
  if (paths < 1 || paths > kMaxPaths)
    refuse(name, " is ", paths, "; it must be from 1 to ", kMaxPaths);
  return paths;
}

}  // namespace

Plan::Plan(const std::vector<Constellation>& constellations, const DetectOptions& options)
    : method(options.method == DetectMethod::kAuto && (options.variant == EpVariant::kTextbook ||
                                                       options.iterations || options.damping)
                 ? DetectMethod::kEp
                 : options.method),
      demap(options.demap),
      variant(options.variant),
      device(options.device),
      llr_scale(options.llr_step ? 1 / *options.llr_step : 0),
      effort(options.effort) {
  if (device == Device::kCuda && (method == DetectMethod::kAuto || method == DetectMethod::kKbest ||
                                  method == DetectMethod::kMl)) {
    refuse("device 'cuda' needs method 'ep', 'amp', 'lmmse' or 'zf'");
  }
  if (variant == EpVariant::kTextbook && method != DetectMethod::kEp) {
    refuse("variant 'textbook' applies only to method 'ep'");
  }
  if (options.paths && method != DetectMethod::kKbest)
    refuse("paths applies only to method 'kbest'; effort limits 'auto'");
  if (effort && method != DetectMethod::kAuto) refuse("effort applies only to method 'auto'");
  if (options.llr_step && !(llr_scale >= 1 / kMaxLlrScale && llr_scale <= kMaxLlrScale))
    refuse("llr_step is ", *options.llr_step, "; it must be from 1e-30 to 1e30, such as 0.25");
  plan_iterations(options);
  make_tables(constellations);
  if (method == DetectMethod::kAuto || method == DetectMethod::kKbest) plan_searches(options.paths);
}

void Plan::plan_iterations(const DetectOptions& options) {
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
}

void Plan::make_tables(const std::vector<Constellation>& constellations) {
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
    all_on_grids = all_on_grids && all_on_axes && std::ranges::all_of(table.axes, is_searchable);
    all_gray_qam = all_gray_qam && table.is_gray_qam;
    all_real = all_real && table.axes.size() == 1;
    all_centred = all_centred && table.plane.mean == 0.0;
    all_unit_energy = all_unit_energy && table.gain == 1;
  }
  const auto& axes = doubles.front().axes;
  all_on_one_grid =
      doubles.size() == 1 && axes.size() == 2 && axes[0].grid && axes[0].grid == axes[1].grid;
  tables = {std::move(singles), std::move(doubles)};
  table_of_stream = std::move(indices);
}

void Plan::plan_searches(std::optional<int> paths) {
  for (const Modulation<double>& table : std::get<1>(tables)) {
    if (!all_on_grids) branches = std::max(branches, table.plane.points.size());
    for (const Alphabet<double>& axis : table.axes)
      branches = std::max(branches, axis.points.size());
  }
  if (method == DetectMethod::kKbest) {
    searches.emplace_back(checked_paths("paths", paths.value_or(32)), branches);
    return;
  }
  const std::size_t most = checked_paths("effort", effort.value_or(kMaxPaths));
  for (const std::size_t width : {8, 16, 32, 64, kMaxPaths}) {
    searches.emplace_back(std::min(width, most), branches);
    if (width >= most) break;
  }
}

std::size_t Plan::bits_per_vector(std::size_t streams) const {
  std::size_t bits = 0;
  for (std::size_t k = 0; k < streams; ++k) bits += modulation<double>(k).plane.bit_position.size();
  return bits;
}

}  // namespace unmix::detection
