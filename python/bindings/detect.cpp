#include "unmix/detect.h"

#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "convert.h"

namespace unmix::python {
namespace {

nb::tuple as_tuple(const Shape& shape) {
  nb::list extents;
  for (const std::ptrdiff_t extent : shape) extents.append(extent);
  return nb::tuple(extents);
}

template <class T>
std::size_t run_into(const Detector& detector, const DetectProblem& problem,
                     const nb::tuple& arrays, const Execution& execution) {
  const Output<T> llr(arrays[0]);
  const Output<T> extrinsic(arrays[1]);
  const Output<std::uint8_t> bits(arrays[2]);
  const Output<std::int32_t> symbols(arrays[3]);
  const Output<std::complex<T>> mean(arrays[4]);
  const Output<T> var(arrays[5]);
  const Output<Status> status(arrays[6]);
  const nb::gil_scoped_release released;
  return detector.run(problem,
                      DetectionSpans<T>{llr.span(), extrinsic.span(), bits.span(), symbols.span(),
                                        mean.span(), var.span(), status.span()},
                      execution);
}

/// `allocate(batch, streams, bits_per_symbol)` supplies the output arrays, so NumPy owns them.
nb::tuple run(const Detector& detector, const nb::tuple& inputs, bool single, nb::handle allocate,
              int threads, nb::handle progress) {
  const Buffer y(inputs[0]);
  const Buffer h(inputs[1]);
  const Buffer noise(inputs[2]);
  const Buffer noise_cov(inputs[3]);
  const Buffer h_error(inputs[4]);
  const Buffer prior_llr(inputs[5]);
  const DetectProblem problem{y.view(),         h.view(),       noise.view(),
                              noise_cov.view(), h_error.view(), prior_llr.view()};
  const DetectionShape shape = detector.result_shape(problem);
  const auto arrays =
      nb::cast<nb::tuple>(allocate(as_tuple(shape.batch), shape.streams, shape.bits_per_symbol));
  const Execution execution = interruptible(threads, progress);
  return nb::make_tuple(arrays, single ? run_into<float>(detector, problem, arrays, execution)
                                       : run_into<double>(detector, problem, arrays, execution));
}

}  // namespace

void bind_detect(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<Constellation>(module, "Constellation")
      .def(nb::init<std::vector<std::complex<double>>>())
      .def_static("named", &Constellation::named)
      .def_prop_ro("points", &Constellation::points);

  nb::enum_<DetectMethod>(module, "DetectMethod")
      .value("auto", DetectMethod::kAuto)
      .value("ep", DetectMethod::kEp)
      .value("amp", DetectMethod::kAmp)
      .value("lmmse", DetectMethod::kLmmse)
      .value("zf", DetectMethod::kZf)
      .value("ml", DetectMethod::kMl);
  nb::enum_<Demap>(module, "Demap").value("app", Demap::kApp).value("maxlog", Demap::kMaxLog);
  nb::enum_<EpVariant>(module, "EpVariant")
      .value("calibrated", EpVariant::kCalibrated)
      .value("textbook", EpVariant::kTextbook);

  nb::class_<DetectOptions>(module, "DetectOptions")
      .def(nb::init<DetectMethod, Demap, EpVariant, std::optional<int>, std::optional<double>>(),
           "method"_a, "demap"_a, "variant"_a, "iterations"_a.none(), "damping"_a.none());

  nb::class_<Detector>(module, "Detector")
      .def(nb::init<const std::vector<Constellation>&, const DetectOptions&>())
      .def("run", &run, "inputs"_a, "single"_a, "allocate"_a, "threads"_a, "progress"_a.none());
}

}  // namespace unmix::python
