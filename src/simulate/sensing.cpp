#include "core/parallel.h"
#include "core/refuse.h"
#include "model/operator/operator_model.h"
#include "model/prior/mixture.h"
#include "unmix/simulate.h"

namespace unmix {
namespace {

ArrayView view_of(const float* values, std::size_t count, std::size_t size, std::size_t stride,
                  bool complex) {
  const ElementType type = complex ? ElementType::kComplex64 : ElementType::kFloat32;
  return {values, type, {count, size}, {stride * sizeof(float), element_bytes(type)}};
}

std::vector<RecoveryTallies> run_chunk(const SensingModel& sensing,
                                       const std::vector<RecoverOptions>& methods,
                                       const ChunkKey& key, std::size_t signals) {
  constexpr std::size_t kMostAtOnce = 384;
  constexpr std::size_t kLongestSide = 16384;
  if (sensing.rows - 1 >= kLongestSide || sensing.columns - 1 >= kLongestSide)
    refuse("A would be ", sensing.rows, " x ", sensing.columns, "; each must be from 1 to ",
           kLongestSide);
  if (!(sensing.density > 0 && sensing.density <= 1))
    refuse("density is ", sensing.density, "; it must be above 0 and at most 1");
  if (!(sensing.snr_db >= -100)) refuse("snr_db is ", sensing.snr_db, "; it must be -100 or more");
  const std::size_t parts = sensing.is_complex ? 2 : 1;
  const auto rows = static_cast<Index>(sensing.rows * parts);
  const auto columns = static_cast<Index>(sensing.columns * parts);
  RandomStream random(key.seed, key.point, key.chunk);
  std::vector<float> entries(sensing.rows * columns);
  random.fill_normal(entries.data(), entries.size());
  const Operator a(
      view_of(entries.data(), sensing.rows, sensing.columns, columns, sensing.is_complex));
  const MapPointer<float> map = a.model().source->map<float>(parts, 1);
  // Each part of x, as drawn, has unit mean energy.
  const MixturePrior<float> prior(Mixture::bernoulli_gaussian(sensing.density),
                                  {sensing.columns, parts});
  const auto deviation =
      static_cast<float>(std::sqrt(columns) * std::pow(10, -sensing.snr_db / 20));

  std::vector<RecoveryTallies> tallies(methods.size());
  Recovery<float> found;
  VectorOf<float> noise(rows);
  for (std::size_t done = 0; done < signals; done += kMostAtOnce) {
    report_done(done);
    heartbeat();
    const std::size_t count = std::min(kMostAtOnce, signals - done);
    const Rows<float> x(count, columns), y(count, rows);
    for (float* signal : x.all()) prior.draw(random, signal);
    map->forward(x.all(), y.all(), {.maybe_sparse = true});
    for (float* measured : y.all()) {
      random.fill_normal(noise.data(), rows);
      VectorOf<float>::Map(measured, rows) += deviation * noise;
    }
    for (std::size_t method = 0; method < methods.size(); ++method) {
      recover({.y = view_of(y[0], count, sensing.rows, y.stride(), sensing.is_complex)}, a,
              methods[method], found, {.threads = 1});
      for (std::size_t i = 0; i < count; ++i) {
        const auto truth = VectorOf<float>::Map(x[i], columns);
        const double error =
            (VectorOf<float>::Map(&found.x[i * columns], columns) - truth).squaredNorm();
        tallies[method].error.add(error);
        tallies[method].energy.add(truth.squaredNorm());
        tallies[method].wrong.add(error > std::max<double>(truth.squaredNorm(), 1) *
                                              std::pow(10, sensing.success_db / 10)
                                      ? 1
                                      : 0);
        tallies[method].flagged.add(found.status[i] != Status::kOk ? 1 : 0);
      }
    }
  }
  return tallies;
}

}  // namespace

std::vector<RecoveryTallies> simulate(const SensingModel& sensing,
                                      const std::vector<RecoverOptions>& methods,
                                      const ChunkKey& key, std::size_t signals,
                                      const Execution& execution) {
  std::vector<RecoveryTallies> tallies;
  run_tasks(1, signals, execution,
            [&](std::size_t) { tallies = run_chunk(sensing, methods, key, signals); });
  return tallies;
}

}  // namespace unmix
