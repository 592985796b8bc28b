#include "unmix/separate.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "convert.h"
#include "unmix/convolutive.h"

namespace unmix::python {
namespace {

nb::dict as_dict(Separation result) {
  nb::dict fields;
  fields["mean"] = array_of(std::move(result.mean));
  fields["unmixing"] = array_of(std::move(result.unmixing));
  fields["mixing"] = array_of(std::move(result.mixing));
  fields["whitening"] = array_of(std::move(result.whitening));
  fields["scale"] = array_of(std::move(result.scale));
  fields["covariance"] = array_of(std::move(result.covariance));
  fields["samples"] = result.samples;
  fields["glitches"] = array_of(std::move(result.glitches));
  fields["lagged_coherence"] = array_of(std::move(result.lagged_coherence));
  fields["separated"] = result.separated;
  fields["non_gaussianity"] = array_of(std::move(result.non_gaussianity));
  fields["identifiable"] = array_of(std::move(result.identifiable));
  fields["interference"] = array_of(std::move(result.interference));
  fields["stability"] = array_of(std::move(result.stability));
  fields["iterations"] = result.iterations;
  fields["converged"] = result.converged;
  fields["gradient"] = result.gradient;
  return fields;
}

}  // namespace

void bind_separate(nb::module_& module) {
  using namespace nb::literals;
  nb::enum_<IcaAlgorithm>(module, "IcaAlgorithm")
      .value("auto", IcaAlgorithm::kAuto)
      .value("parallel", IcaAlgorithm::kParallel)
      .value("deflation", IcaAlgorithm::kDeflation)
      .value("picard", IcaAlgorithm::kPicard);
  nb::enum_<Contrast>(module, "Contrast")
      .value("logcosh", Contrast::kLogcosh)
      .value("exp", Contrast::kExp)
      .value("cube", Contrast::kCube);
  module.def(
      "separate",
      [](nb::handle data, std::optional<int> components, IcaAlgorithm algorithm, Contrast contrast,
         double alpha, nb::handle score, bool whiten, bool adaptive, bool differences, bool streams,
         int max_iter, std::optional<double> tol, nb::handle start, bool keeps_order, int restarts,
         std::uint64_t seed, std::optional<double> variance_share, std::vector<int> channel_types,
         std::optional<bool> robust, int threads, nb::handle progress) {
        SeparateOptions options{components,
                                algorithm,
                                contrast,
                                alpha,
                                nullptr,
                                whiten,
                                adaptive,
                                differences,
                                streams,
                                max_iter,
                                tol,
                                vector_of<double>(start),
                                keeps_order,
                                restarts,
                                seed,
                                variance_share,
                                std::move(channel_types),
                                robust};
        if (!score.is_none()) {
          options.score = [score](std::span<double> u, std::span<double> slopes) {
            with_gil([&] {
              const nb::object answer = score(slopes.size(), copy_of(u));
              fill(u, answer[0]);
              fill(slopes, answer[1]);
            });
          };
        }
        const Buffer table(data);
        return as_dict(without_gil([&, view = table.view()] {
          return separate(view, options, interruptible(threads, progress));
        }));
      },
      "data"_a, "components"_a.none(), "algorithm"_a, "contrast"_a, "alpha"_a, "score"_a.none(),
      "whiten"_a, "adaptive"_a, "differences"_a, "streams"_a, "max_iter"_a, "tol"_a.none(),
      "start"_a.none(), "keeps_order"_a, "restarts"_a, "seed"_a, "variance_share"_a.none(),
      "channel_types"_a, "robust"_a.none(), "threads"_a, "progress"_a.none());
  module.def(
      "separate_convolutive",
      [](nb::handle data, std::optional<int> components, std::optional<int> frame, int iterations,
         int threads, nb::handle progress) {
        const Buffer table(data);
        ConvolutiveSeparation found = without_gil([&, view = table.view()] {
          return separate_convolutive(view, {components, frame, iterations},
                                      interruptible(threads, progress));
        });
        return nb::make_tuple(array_of(std::move(found.filters)), array_of(std::move(found.levels)),
                              found.separated);
      },
      "data"_a, "components"_a.none(), "frame"_a.none(), "iterations"_a, "threads"_a,
      "progress"_a.none());
  module.def("apply_filters", [](nb::handle filters, nb::handle data, int threads) {
    const Buffer bank(filters);
    const Buffer table(data);
    return array_of(without_gil([&, taps = bank.view(), view = table.view()] {
      return apply_filters(taps, view, interruptible(threads, nb::none()));
    }));
  });
  module.def("performance_index",
             [](nb::handle gains) { return performance_index(Buffer(gains).view()); });
  module.def("signal_to_interference", [](nb::handle gains) {
    return array_of(signal_to_interference(Buffer(gains).view()));
  });
}

}  // namespace unmix::python
