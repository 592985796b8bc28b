#include "unmix/detect.h"

#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "convert.h"
#include "unmix/detect_block.h"

namespace unmix::python {
namespace {

/// NumPy's allocator and the names and types of the results, looked up once.
struct Fields {
  static constexpr std::size_t kCount = 8;
  /// The bit, after those of the fields, that asks for the LLRs as int8.
  static constexpr unsigned kQuantised = 1U << kCount;

  Fields() {
    const nb::module_ numpy = nb::module_::import_("numpy");
    const char* const table[kCount][3] = {{"llr", "f4", "f8"},    {"extrinsic", "f4", "f8"},
                                          {"bits", "u1", "u1"},   {"symbols", "i4", "i4"},
                                          {"mean", "c8", "c16"},  {"var", "f4", "f8"},
                                          {"status", "u1", "u1"}, {"logits", "f4", "f8"}};
    // These are never released, since the interpreter may be gone before they are.
    empty = nb::object(numpy.attr("empty")).release();
    int8 = numpy.attr("dtype")("i1").release();
    for (std::size_t i = 0; i < kCount; ++i) {
      name[i] = PyUnicode_InternFromString(table[i][0]);
      single_type[i] = numpy.attr("dtype")(table[i][1]).release();
      double_type[i] = numpy.attr("dtype")(table[i][2]).release();
    }
  }

  nb::handle empty;
  nb::handle int8;
  nb::handle name[kCount];
  nb::handle single_type[kCount];
  nb::handle double_type[kCount];
};

/// Gives `result` an array for each bit of `wanted`, and fills them. The arrays are new, unless
/// `supply(name, shape, dtype)` is there to provide them.
template <class T>
std::size_t run_into(const Fields& fields, const Detector& detector, const DetectProblem& problem,
                     unsigned wanted, nb::handle result, nb::handle supply,
                     const Execution& execution) {
  const DetectionShape shape = detector.result_shape(problem);
  const nb::tuple by_problem = as_tuple(shape.batch);
  const nb::tuple by_symbol = as_tuple(shape.batch, shape.streams);
  const nb::tuple by_bit = as_tuple(shape.batch, shape.streams, shape.bits_per_symbol);
  const bool quantised = (wanted & Fields::kQuantised) != 0;
  const auto is_wanted = [&](std::size_t field) { return ((wanted >> field) & 1U) != 0; };
  const auto array = [&](std::size_t field, const nb::tuple& extents) -> nb::object {
    if (!is_wanted(field)) return nb::none();
    const nb::handle type = quantised && field < 2
                                ? fields.int8
                                : (sizeof(T) == 4 ? fields.single_type : fields.double_type)[field];
    nb::object made =
        supply.is_none() ? fields.empty(extents, type) : supply(fields.name[field], extents, type);
    nb::setattr(result, fields.name[field], made);
    return made;
  };
  const Contiguous<T> llr(quantised ? nb::none() : array(0, by_bit));
  const Contiguous<T> extrinsic(quantised ? nb::none() : array(1, by_bit));
  const Contiguous<std::int8_t> quantised_llr(quantised ? array(0, by_bit) : nb::none());
  const Contiguous<std::int8_t> quantised_extrinsic(quantised ? array(1, by_bit) : nb::none());
  const Contiguous<std::uint8_t> bits(array(2, by_bit));
  const Contiguous<std::int32_t> symbols(array(3, by_symbol));
  const Contiguous<std::complex<T>> mean(array(4, by_symbol));
  const Contiguous<T> var(array(5, by_symbol));
  const Contiguous<Status> status(array(6, by_problem));
  const Contiguous<T> logits(
      is_wanted(7) ? array(7, as_tuple(shape.batch, shape.streams, 1U << shape.bits_per_symbol))
                   : nb::none());
  const GilRelease released;
  return detector.run(
      problem,
      DetectionSpans<T>{llr.span(), extrinsic.span(), bits.span(), symbols.span(), mean.span(),
                        var.span(), status.span(), quantised_llr.span(), quantised_extrinsic.span(),
                        logits.span()},
      execution);
}

std::size_t run(const Fields& fields, const Detector& detector, const nb::tuple& inputs,
                unsigned wanted, nb::handle result, nb::handle supply, const Execution& execution) {
  const Buffer y(inputs[0]);
  const Buffer h(inputs[1]);
  const Buffer noise(inputs[2]);
  const Buffer noise_cov(inputs[3]);
  const Buffer h_error(inputs[4]);
  const Buffer prior_llr(inputs[5]);
  const Buffer noise_diag(inputs[6]);
  const DetectProblem problem{y.view(),       h.view(),         noise.view(),     noise_cov.view(),
                              h_error.view(), prior_llr.view(), noise_diag.view()};
  const bool single = is_single(problem.y.type()) && is_single(problem.h.type());
  return (single ? run_into<float> : run_into<double>)(fields, detector, problem, wanted, result,
                                                       supply, execution);
}

template <class T>
nb::dict run_blocks(const BlockProblem& problem, const std::vector<Constellation>& modulation,
                    const DetectOptions& options, const Execution& execution) {
  BlockDetection<T> out =
      without_gil([&] { return detect_block<T>(problem, modulation, options, execution); });
  const auto* status = reinterpret_cast<const std::uint8_t*>(out.status.data());
  nb::dict fields;
  fields["shape"] = as_tuple(out.shape.batch, out.shape.streams, out.shape.bits_per_symbol);
  fields["llr"] = array_of(std::move(out.llr));
  fields["bits"] = array_of(std::move(out.bits));
  fields["symbols"] = array_of(std::move(out.symbols));
  fields["mean"] = array_of(std::move(out.mean));
  fields["var"] = array_of(std::move(out.var));
  fields["status"] = array_of(std::vector(status, status + out.status.size()));
  fields["h"] = array_of(std::move(out.h));
  fields["noise"] = array_of(std::move(out.noise));
  return fields;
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
      .value("ml", DetectMethod::kMl)
      .value("kbest", DetectMethod::kKbest);
  nb::enum_<Demap>(module, "Demap").value("app", Demap::kApp).value("maxlog", Demap::kMaxLog);
  nb::enum_<EpVariant>(module, "EpVariant")
      .value("calibrated", EpVariant::kCalibrated)
      .value("textbook", EpVariant::kTextbook);

  nb::enum_<Device>(module, "Device").value("cpu", Device::kCpu).value("cuda", Device::kCuda);

  nb::class_<DetectOptions>(module, "DetectOptions")
      .def(nb::init<DetectMethod, Demap, EpVariant, std::optional<int>, std::optional<double>,
                    std::optional<int>, Device, std::optional<int>, std::optional<double>>(),
           "method"_a, "demap"_a, "variant"_a, "iterations"_a.none(), "damping"_a.none(),
           "paths"_a.none(), "device"_a, "effort"_a.none(), "llr_step"_a.none());

  module.def(
      "detect_block",
      [](nb::handle y, nb::handle y_pilots, nb::handle pilots, nb::handle noise,
         const std::vector<Constellation>& modulation, const DetectOptions& options, int threads,
         nb::handle progress) {
        const Buffer inputs[] = {Buffer(y), Buffer(y_pilots), Buffer(pilots), Buffer(noise)};
        const BlockProblem problem{inputs[0].view(), inputs[1].view(), inputs[2].view(),
                                   inputs[3].view()};
        return (is_single(problem.y.type()) ? run_blocks<float>
                                            : run_blocks<double>)(problem, modulation, options,
                                                                  interruptible(threads, progress));
      },
      "y"_a, "y_pilots"_a, "pilots"_a, "noise"_a.none(), "modulation"_a, "options"_a, "threads"_a,
      "progress"_a.none());

  nb::class_<Detector>(module, "Detector")
      .def(nb::init<const std::vector<Constellation>&, const DetectOptions&>())
      .def(
          "run",
          [fields = Fields()](const Detector& detector, const nb::tuple& inputs, unsigned wanted,
                              nb::handle result, nb::handle supply, int threads,
                              nb::handle progress) {
            return run(fields, detector, inputs, wanted, result, supply,
                       interruptible(threads, progress));
          },
          "inputs"_a, "wanted"_a, "result"_a, "supply"_a.none(), "threads"_a, "progress"_a.none());
}

}  // namespace unmix::python
