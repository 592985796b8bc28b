#include "unmix/separate.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "convert.h"

namespace unmix::python {
namespace {

nb::dict as_dict(Separation result) {
  nb::dict fields;
  fields["mean"] = array_of(std::move(result.mean));
  fields["unmixing"] = array_of(std::move(result.unmixing));
  fields["mixing"] = array_of(std::move(result.mixing));
  fields["whitening"] = array_of(std::move(result.whitening));
  fields["scale"] = array_of(std::move(result.scale));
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
         std::uint64_t seed, int threads, nb::handle progress) {
        SeparateOptions options{components,  algorithm, contrast, alpha,
                                nullptr,     whiten,    adaptive, differences,
                                streams,     max_iter,  tol,      vector_of<double>(start),
                                keeps_order, restarts,  seed};
        if (!score.is_none()) {
          options.score = [score](std::span<double> u, std::span<double> slopes) {
            const nb::gil_scoped_acquire gil;
            score(view_of(u.data(), {slopes.size(), u.size() / slopes.size()}, {}),
                  view_of(slopes.data(), {slopes.size()}, {}));
          };
        }
        const Buffer table(data);
        return as_dict(without_gil([&, view = table.view()] {
          return separate(view, options, interruptible(threads, progress));
        }));
      },
      "data"_a, "components"_a.none(), "algorithm"_a, "contrast"_a, "alpha"_a, "score"_a.none(),
      "whiten"_a, "adaptive"_a, "differences"_a, "streams"_a, "max_iter"_a, "tol"_a.none(),
      "start"_a.none(), "keeps_order"_a, "restarts"_a, "seed"_a, "threads"_a, "progress"_a.none());
  module.def("performance_index",
             [](nb::handle gains) { return performance_index(Buffer(gains).view()); });
  module.def("signal_to_interference", [](nb::handle gains) {
    return array_of(signal_to_interference(Buffer(gains).view()));
  });
}

}  // namespace unmix::python
