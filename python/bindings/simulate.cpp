#include "unmix/simulate.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "convert.h"

namespace unmix::python {
namespace {

using Key = std::tuple<std::uint64_t, std::uint32_t, std::uint32_t>;
/// The code, the coherence, the rounds and the iterations.
using Coding = std::tuple<Ldpc, std::size_t, int, int>;

/// Flat: for each method, each tally's sum and squares.
template <class Model, class Options>
nb::object tallies_of(const Model& model, const std::vector<Options>& methods, const Key& key,
                      std::size_t trials, nb::handle progress) {
  const auto [seed, point, chunk] = key;
  const ChunkKey own{seed, point, chunk};
  const auto tallies = without_gil(
      [&] { return simulate(model, methods, own, trials, interruptible(1, progress)); });
  const auto* first = reinterpret_cast<const double*>(tallies.data());
  return array_of(std::vector(first, first + tallies.size() * sizeof(tallies[0]) / sizeof(double)));
}

}  // namespace

void bind_simulate(nb::module_& module) {
  using namespace nb::literals;
  module.def(
      "channel_level", [](nb::handle channels) { return channel_level(Buffer(channels).view()); },
      "channels"_a.none());
  module.def(
      "simulate_link",
      [](std::size_t antennas, std::size_t streams, const Constellation& modulation, double snr_db,
         std::pair<double, double> correlation, nb::handle channels, double level,
         const std::optional<Coding>& coding, const std::vector<DetectOptions>& methods,
         const Key& key, std::size_t trials, nb::handle progress) {
        const Buffer given(channels);
        const LinkModel link{
            antennas,           streams,      modulation, snr_db, correlation.first,
            correlation.second, given.view(), level};
        if (!coding) return tallies_of(link, methods, key, trials, progress);
        const auto& [code, coherence, rounds, iterations] = *coding;
        return tallies_of(CodedLinkModel{link, code, coherence, rounds, iterations}, methods, key,
                          trials, progress);
      },
      "antennas"_a, "streams"_a, "modulation"_a, "snr_db"_a, "correlation"_a, "channels"_a.none(),
      "level"_a, "coding"_a.none(), "methods"_a, "key"_a, "trials"_a, "progress"_a);
  module.def("simulate_sensing",
             [](std::size_t rows, std::size_t columns, double density, double snr_db, bool complex,
                double success_db, const std::vector<RecoverMethod>& methods, const Key& key,
                std::size_t trials, nb::handle progress) {
               std::vector<RecoverOptions> options(methods.size());
               for (std::size_t i = 0; i < methods.size(); ++i) options[i].method = methods[i];
               return tallies_of(SensingModel{rows, columns, density, snr_db, complex, success_db},
                                 options, key, trials, progress);
             });
}

}  // namespace unmix::python
