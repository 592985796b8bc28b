#include "unmix/unfolded.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>

#include "convert.h"
#include "prior.h"

namespace unmix::python {
namespace {

template <class T>
std::size_t predict(const Unfolded& self, nb::handle y, nb::handle x, nb::handle status,
                    int threads, nb::handle progress) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): another thread may be training it
  const Unfolded network = self;
  const Buffer measured(y);
  const ArrayView view = measured.view();
  const Contiguous<T> estimate(x);
  const Contiguous<Status> statuses(status);
  const GilRelease released;
  return network.predict(view, estimate.span(), statuses.span(), interruptible(threads, progress));
}

/// Trains a copy, and takes it back with the GIL held, however the training ends.
void fit(Unfolded& self, const TrainingData& data, const TrainingOptions& options,
         const Execution& execution) {
  Unfolded network = self;
  try {
    const GilRelease released;
    network.fit(data, options, execution);
  } catch (...) {
    self = network;
    throw;
  }
  self = network;
}

}  // namespace

void bind_unfolded(nb::module_& module) {
  using namespace nb::literals;
  using Optional = std::optional<double>;
  nb::enum_<NetworkKind>(module, "NetworkKind")
      .value("lista", NetworkKind::kLista)
      .value("lamp", NetworkKind::kLamp)
      .value("tista", NetworkKind::kTista)
      .value("vamp", NetworkKind::kVamp);
  nb::class_<NetworkOptions>(module, "NetworkOptions")
      .def(nb::init<NetworkKind, int, bool, bool, double, double, Optional, std::uint64_t>(),
           "kind"_a, "layers"_a, "tied"_a, "two_step"_a, "omega"_a, "psi"_a, "ridge"_a.none(),
           "seed"_a)
      .def_ro("kind", &NetworkOptions::kind)
      .def_ro("layers", &NetworkOptions::layers)
      .def_ro("two_step", &NetworkOptions::two_step)
      .def_ro("omega", &NetworkOptions::omega)
      .def_ro("psi", &NetworkOptions::psi);
  nb::class_<TrainingOptions>(module, "TrainingOptions")
      .def(nb::init<bool, int, int, double, bool, std::filesystem::path>());
  nb::class_<Unfolded>(module, "Unfolded")
      .def(nb::init<const Operator&, const NetworkOptions&>(), nb::call_guard<GilRelease>())
      .def(
          "fit",
          [](Unfolded& self, nb::handle prior, nb::handle examples, Optional snr_db, Optional noise,
             const TrainingOptions& options, int threads, nb::handle progress) {
            fit(self, {prior_of(prior), Buffer(examples).view(), snr_db, noise}, options,
                interruptible(threads, progress));
          },
          "prior"_a.none(), "examples"_a.none(), "snr_db"_a.none(), "noise"_a.none(), "options"_a,
          "threads"_a, "progress"_a.none())
      .def(
          "predict",
          [](const Unfolded& self, nb::handle y, bool single, nb::handle x, nb::handle status,
             int threads, nb::handle progress) {
            return (single ? predict<float> : predict<double>)(self, y, x, status, threads,
                                                               progress);
          },
          "y"_a, "single"_a, "x"_a, "status"_a, "threads"_a, "progress"_a.none())
      .def("save",
           [](const Unfolded& self, const std::filesystem::path& path) {
             without_gil([&path, network = self] { network.save(path); });
           })
      .def_static("load", &Unfolded::load)
      .def("__getstate__",
           [](const Unfolded& self) {
             const std::vector<std::byte> bytes = self.to_bytes();
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("__setstate__",
           [](Unfolded& self, const nb::bytes& bytes) {
             new (&self) Unfolded(
                 Unfolded::from_bytes({static_cast<const std::byte*>(bytes.data()), bytes.size()}));
           })
      .def("history",
           [](const Unfolded& self) {
             const auto* first = reinterpret_cast<const double*>(self.history().data());
             return array_of(std::vector(
                 first, first + self.history().size() * sizeof(TrainingStep) / sizeof(double)));
           })
      .def_prop_ro("rows", &Unfolded::rows)
      .def_prop_ro("columns", &Unfolded::columns)
      .def_prop_ro("is_complex", &Unfolded::is_complex)
      .def_prop_ro("options", &Unfolded::options);
}

}  // namespace unmix::python
