#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include "convert.h"
#include "unmix/cluster.h"
#include "unmix/regress.h"

namespace unmix::python {
namespace {

using Optional = std::optional<double>;

constexpr std::pair<const char*, std::vector<double> Clusters::*> kClusterFields[] = {
    {"weights", &Clusters::weights},
    {"log_weights", &Clusters::log_weights},
    {"means", &Clusters::means},
    {"mean_precision", &Clusters::mean_precision},
    {"degrees_of_freedom", &Clusters::degrees_of_freedom},
    {"covariances", &Clusters::covariances}};

Clusters clusters_of(CovarianceType type, const nb::dict& fields) {
  Clusters clusters{type};
  for (const auto& [name, member] : kClusterFields)
    clusters.*member = vector_of<double>(fields[name]);
  return clusters;
}

nb::dict as_dict(const AscentSummary& summary) {
  nb::dict fields;
  fields["elbo"] = array_of(summary.elbo);
  fields["converged"] = summary.converged;
  return fields;
}

nb::dict fit_clusters(nb::handle data, nb::handle weights, const ClusterOptions& options,
                      const Execution& execution) {
  const Buffer table(data), weighting(weights);
  const Clustering result = without_gil(
      [&, x = table.view(), w = weighting.view()] { return cluster(x, options, w, execution); });
  nb::dict fields = as_dict(result);
  for (const auto& [name, member] : kClusterFields) fields[name] = array_of(result.*member);
  fields["groups"] = array_of(result.groups);
  fields["counts"] = array_of(result.counts);
  const ClusterPrior& prior = result.prior;
  fields["prior"] =
      nb::make_tuple(prior.concentration, prior.mean_precision, prior.degrees_of_freedom,
                     array_of(prior.mean), array_of(prior.covariance));
  return fields;
}

nb::dict fit_regression(nb::handle x, nb::handle y, nb::handle weights,
                        const RegressOptions& options, const Execution& execution) {
  const Buffer table(x), target(y), weighting(weights);
  Regression result = without_gil([&, a = table.view(), b = target.view(), w = weighting.view()] {
    return regress(a, b, options, w, execution);
  });
  nb::dict fields = as_dict(result);
  fields["coefficients"] = array_of(std::move(result.coefficients));
  fields["intercept"] = result.intercept;
  fields["kept"] = array_of(std::move(result.kept));
  fields["covariance"] = array_of(std::move(result.covariance));
  fields["reduction"] = array_of(std::move(result.reduction));
  fields["deviations"] = array_of(std::move(result.deviations));
  fields["inclusion"] = array_of(std::move(result.inclusion));
  fields["precisions"] = array_of(std::move(result.precisions));
  fields["noise_precision"] = result.noise_precision;
  fields["column_means"] = array_of(std::move(result.column_means));
  return fields;
}

}  // namespace

void bind_variational(nb::module_& module) {
  using namespace nb::literals;
  using Pair = std::pair<double, double>;
  nb::enum_<CovarianceType>(module, "CovarianceType")
      .value("full", CovarianceType::kFull)
      .value("tied", CovarianceType::kTied)
      .value("diag", CovarianceType::kDiagonal)
      .value("spherical", CovarianceType::kSpherical);
  nb::enum_<WeightPrior>(module, "WeightPrior")
      .value("dirichlet_process", WeightPrior::kDirichletProcess)
      .value("dirichlet_distribution", WeightPrior::kDirichlet);
  nb::class_<AscentOptions>(module, "AscentOptions").def(nb::init<int, double, int, double>());

  module.def(
      "cluster",
      [](nb::handle data, nb::handle weights, std::optional<int> components, CovarianceType type,
         WeightPrior weight_prior, std::tuple<Optional, Optional, Optional> scalars,
         nb::handle mean, nb::handle covariance, double regularisation, bool moves,
         const AscentOptions& ascent, nb::handle start, std::uint64_t seed, int threads,
         nb::handle progress) {
        const auto [concentration, mean_precision, degrees] = scalars;
        ClusterOptions options{components,
                               type,
                               weight_prior,
                               {concentration, mean_precision, degrees, vector_of<double>(mean),
                                vector_of<double>(covariance)},
                               regularisation,
                               moves,
                               ascent,
                               std::nullopt,
                               seed};
        if (!start.is_none()) {
          options.start = clusters_of(type, nb::cast<nb::dict>(start));
          options.start->prior.mean_precision = nb::cast<double>(start["mean_precision_prior"]);
        }
        return fit_clusters(data, weights, options, interruptible(threads, progress));
      },
      "data"_a, "weights"_a.none(), "components"_a.none(), "type"_a, "weight_prior"_a, "scalars"_a,
      "mean"_a.none(), "covariance"_a.none(), "regularisation"_a, "moves"_a, "ascent"_a,
      "start"_a.none(), "seed"_a, "threads"_a, "progress"_a.none());
  module.def("apply_clusters", [](CovarianceType type, const nb::dict& fields, nb::handle data,
                                  bool density, int threads) {
    const Clusters clusters = clusters_of(type, fields);
    const Buffer table(data);
    return array_of(without_gil([&, x = table.view()] {
      return density ? clusters.log_density(x, interruptible(threads, Py_None))
                     : clusters.responsibilities(x, {.threads = threads});
    }));
  });
  module.def(
      "regress",
      [](nb::handle x, nb::handle y, nb::handle weights, bool sparse, bool intercept,
         Pair noise_prior, Pair coefficient_prior, std::pair<Optional, Optional> start,
         const AscentOptions& ascent, int threads, nb::handle progress) {
        const RegressOptions options{sparse,
                                     intercept,
                                     {noise_prior.first, noise_prior.second},
                                     {coefficient_prior.first, coefficient_prior.second},
                                     start.first,
                                     start.second,
                                     ascent};
        return fit_regression(x, y, weights, options, interruptible(threads, progress));
      },
      "x"_a, "y"_a, "weights"_a.none(), "sparse"_a, "intercept"_a, "noise_prior"_a,
      "coefficient_prior"_a, "start"_a, "ascent"_a, "threads"_a, "progress"_a.none());
}

}  // namespace unmix::python
