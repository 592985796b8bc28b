// Takes a regression between the caller's units and standardised ones, and fits it.
#include "steps/relevance.h"
#include "unmix/recover.h"
#include "variational/centred_table.h"
#include "variational/ridge.h"

namespace unmix {
namespace {

using namespace variational;

void check(const ArrayView& x, const ArrayView& y, const RegressOptions& options) {
  constexpr Index kMostRidgeColumns = 16384;
  if (x.rank() != 2 || x.shape().elements() == 0 || y.shape() != Shape(x.shape()[0]))
    refuse("X has shape ", x.shape(), " and y has shape ", y.shape(),
           "; they must be [samples, N] and [samples]");
  if (!options.sparse && x.shape()[1] > kMostRidgeColumns)
    refuse("X has ", x.shape()[1], " columns; ridge regression takes up to ", kMostRidgeColumns);
  for (const GammaPrior& prior : {options.noise_prior, options.coefficient_prior}) {
    if (!(prior.shape >= 0 && prior.rate >= 0))
      refuse("alpha_1, alpha_2, lambda_1 and lambda_2 must be 0 or more");
  }
  if (!(options.noise_precision.value_or(1) > 0 && options.coefficient_precision.value_or(1) > 0))
    refuse("alpha_init and lambda_init must be positive");
}

template <class E>
class Standardised {
 public:
  Standardised(const CentredTable<E>& table, const RegressOptions& options) {
    const Index columns = table.means.size() - 1;
    const MatrixOf<E>& samples = table.samples;
    const Vector energies = samples.rowwise().squaredNorm();
    Vector scales(columns + 1);
    Vector factors(columns + 1);
    for (Index j = 0; j <= columns; ++j) {
      const bool constant = table.is_constant(energies[j]);
      const double deviation = std::sqrt(energies[j] / table.total_weight);
      factors[j] = constant ? 0 : 1 / deviation;
      scales[j] = constant ? std::max(table.units[j], 1.0) : table.units[j] * deviation;
    }
    design = {{std::max(table.total_weight - (options.intercept ? 1 : 0), 1e-9),
               options.noise_prior.shape, options.noise_prior.rate},
              samples.topRows(columns).transpose() * factors.head(columns).asDiagonal(),
              samples.row(columns).transpose() * factors[columns]};
    means_ = table.means.head(columns);
    scales_ = scales.head(columns);
    y_mean_ = table.means[columns];
    y_scale_ = scales[columns];
  }

  double noise_from(double precision) const { return 1 / (precision * y_scale_ * y_scale_); }
  double precision_from(double precision) const {
    return precision * y_scale_ * y_scale_ / scales_.cwiseAbs2().mean();
  }

  Regression restore(const Coefficients<E>& found, const AscentSummary& summary) const {
    Regression out;
    static_cast<AscentSummary&>(out) = summary;
    for (double& elbo : out.elbo)
      elbo -= 2 * Design<E>::kHalf * design.samples * std::log(y_scale_);
    std::vector<Index> order(found.kept.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Index i) { return found.kept[i]; });
    const Vector units = y_scale_ * scales_(found.kept).cwiseInverse();
    out.coefficients.resize(means_.size());
    out.precisions.assign(means_.size(), HUGE_VAL);
    out.intercept = y_mean_;
    for (const Index i : order) {
      const Index column = found.kept[i];
      out.kept.push_back(column);
      out.coefficients[column] = found.mean[i] * units[i];
      out.precisions[column] = found.precisions[i] / (units[i] * units[i]);
      out.intercept -= out.coefficients[column] * means_[column];
      for (const Index j : order)
        out.covariance.emplace_back(Eigen::numext::conj(found.covariance(j, i)) *
                                    (units[i] * units[j]));
    }
    out.noise_precision = 1 / (found.noise * y_scale_ * y_scale_);
    out.column_means.assign(means_.begin(), means_.end());
    return out;
  }

  Design<E> design;

 private:
  VectorOf<E> means_;
  Vector scales_;
  E y_mean_;
  double y_scale_;
};

template <class E>
struct Fitted {
  Coefficients<E> posterior;
  AscentSummary summary;
};

template <class E>
Fitted<E> fit_ridge(const Standardised<E>& problem, const RegressOptions& options) {
  const RidgeBasis<E> basis(problem.design);
  const RidgeModel<E> start(
      problem.design, basis, options.coefficient_prior,
      options.noise_precision ? problem.noise_from(*options.noise_precision) : 1,
      options.coefficient_precision ? problem.precision_from(*options.coefficient_precision) : 1);
  const auto ascent = coordinate_ascent(start, options.ascent);
  return {ascent.model.posterior(), ascent};
}

/// Message passing weighs all the columns at once.
template <class E>
Coefficients<E> start_from_vamp(const Design<E>& design) {
  const auto size = static_cast<std::ptrdiff_t>(sizeof(E));
  const Index rows = design.x.rows();
  const Operator a(
      ArrayView(design.x.data(), kElementType<E>, {rows, design.x.cols()}, {size, size * rows}));
  const auto found =
      recover<double>({.y = {design.y.data(), {rows}}}, a,
                      {.method = RecoverMethod::kVamp, .damping = 0.3}, {.threads = 1});
  const Eigen::ArrayXd energies =
      VectorOf<E>::Map(reinterpret_cast<const E*>(found.x.data()), design.x.cols()).cwiseAbs2();
  Coefficients<E> start{.noise = std::max(found.noise[0], 1e-6)};
  for (Index j = 0; j < energies.size() && std::ssize(start.kept) < rows; ++j) {
    if (energies[j] > found.var[j] + 1e-12) start.kept.push_back(j);
  }
  start.precisions = energies(start.kept).inverse();
  return start;
}

template <class E>
Fitted<E> fitted_by(const Ascent<RelevanceModel<E>>& ascent) {
  const SupportPosterior<E>& found = ascent.model.posterior;
  const double noise = ascent.model.noise;
  Coefficients<E> posterior{{}, found.mean, found.covariance * noise, Vector(found.size()), noise};
  for (Index i = 0; i < found.size(); ++i) {
    posterior.kept.push_back(found.column_of(i));
    posterior.precisions[i] = 1 / (found.members[i].ratio * noise);
  }
  return {posterior, ascent};
}

/// With few samples for the columns, a greedy search can stall and call the rest noise.
template <class E>
Fitted<E> fit_sparse(const Standardised<E>& problem, const RegressOptions& options) {
  constexpr Index kMostColumnsRetried = 2048;
  constexpr double kDecisiveNats = 3;
  const Design<E>& design = problem.design;
  const MatrixOf<E> y = design.y;
  const Dictionary<E> dictionary(
      design.x.colwise().squaredNorm(), [&](Index j) { return design.x.col(j); },
      [&](const VectorOf<E>& vector) { return design.x.adjoint() * vector; });
  const auto ascend_from = [&](const Coefficients<E>& start) {
    SupportPosterior<E> posterior(dictionary, y);
    for (Index i = 0; i < start.precisions.size(); ++i)
      posterior.members.push_back(
          {dictionary.column(start.kept[i]), 1 / (start.precisions[i] * start.noise)});
    return coordinate_ascent(RelevanceModel<E>(std::move(posterior), design, start.noise),
                             options.ascent);
  };
  auto ascent = ascend_from({.noise = 0.1});
  const double samples_a_column = design.samples / static_cast<double>(design.x.cols());
  if (ascent.model.noise < 0.01 || samples_a_column > 20 || design.x.cols() > kMostColumnsRetried ||
      design.x.isZero())
    return fitted_by(ascent);
  if (samples_a_column < 2) {
    auto other = ascend_from(start_from_vamp(design));
    if (other.elbo.back() > ascent.elbo.back() + kDecisiveNats) ascent = std::move(other);
  }
  Fitted<E> dense = fit_ridge(problem, options);
  if (dense.summary.elbo.back() > ascent.model.evidence() + kDecisiveNats) return dense;
  return fitted_by(ascent);
}

template <class E>
Regression fit(const ArrayView& x, const ArrayView& y, const RegressOptions& options,
               const ArrayView& weights, int threads) {
  const Standardised<E> problem({x, y, weights, options.intercept, threads}, options);
  const auto [posterior, summary] =
      (options.sparse ? fit_sparse<E> : fit_ridge<E>)(problem, options);
  return problem.restore(posterior, summary);
}

}  // namespace

Regression regress(const ArrayView& x, const ArrayView& y, const RegressOptions& options,
                   const ArrayView& weights, const Execution& execution) {
  check(x, y, options);
  Regression result;
  run_tasks(1, 1, execution, [&](std::size_t) {
    result = (is_complex(x.type()) || is_complex(y.type())
                  ? fit<std::complex<double>>
                  : fit<double>)(x, y, options, weights, execution.threads);
  });
  return result;
}

}  // namespace unmix
