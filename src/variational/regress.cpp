// Takes a regression between the caller's units and standardised ones, and fits it.
#include "core/refuse.h"
#include "variational/centred_table.h"
#include "variational/ridge.h"
#include "variational/sparse_start.h"

namespace unmix {
namespace {

using namespace variational;
constexpr double kLeastNoise = 1e-20;  // Of the variance of y

void check(const ArrayView& x, const ArrayView& y, const RegressOptions& options) {
  constexpr Index kLargestSide = 16384;
  if (x.rank() != 2 || x.shape().elements() == 0 || y.shape() != Shape(x.shape()[0]))
    refuse("X has shape ", x.shape(), " and y has shape ", y.shape(),
           "; they must be [samples, N] and [samples]");
  if (!options.sparse && std::min(x.shape()[0], x.shape()[1]) > kLargestSide)
    refuse("X has shape ", x.shape(),
           "; ridge regression needs its rows or its columns to be at most ", kLargestSide);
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
  Standardised(const CentredTable& table, Index columns, const RegressOptions& options)
      : means_(columns), scales_(columns) {
    const Index rows = table.samples().rows();
    design = {{std::max(table.total_weight - (options.intercept ? 1 : 0), 1e-9),
               options.noise_prior.shape, options.noise_prior.rate, kLeastNoise},
              MatrixOf<E>(rows, columns),
              VectorOf<E>(rows)};
    for (Index j = 0; j < columns; ++j) {
      const Variable x = standardise(table, j * table.x_parts, table.x_parts, options.sparse,
                                     design.x.col(std::ssize(used_)));
      means_[j] = x.mean;
      scales_[j] = x.scale;
      if (x.varies || !options.sparse) used_.push_back(j);
    }
    design.x.conservativeResize(Eigen::NoChange, std::ssize(used_));
    y_ = standardise(table, columns * table.x_parts, table.y_parts, false, design.y);
  }

  double noise_from(double precision) const { return 1 / (precision * y_.scale * y_.scale); }
  double precision_from(double precision) const {
    return precision * y_.scale * y_.scale / scales_.cwiseAbs2().mean();
  }

  Regression restore(const Coefficients<E>& found, const AscentSummary& summary) const {
    Regression out;
    static_cast<AscentSummary&>(out) = summary;
    for (double& elbo : out.elbo)
      elbo -= 2 * Design<E>::kHalf * design.samples * std::log(y_.scale);
    const Index size = means_.size();
    const Vector units = y_.scale * scales_(used_).cwiseInverse();
    const Vector kept_units = units(found.kept);
    out.coefficients.resize(size);
    out.precisions.assign(size, HUGE_VAL);
    out.deviations.assign(size, HUGE_VAL);
    out.inclusion.assign(size, found.inclusion.size() > 0 || found.kept.empty() ? 0 : 1);
    for (Index j = 0; j < found.inclusion.size(); ++j) {
      out.inclusion[used_[j]] = found.inclusion[j];
      out.deviations[used_[j]] = std::sqrt(found.free_variances[j]) * units[j];
    }
    out.intercept = y_.mean;
    for (Index i = 0; i < found.mean.size(); ++i) {
      const Index column = used_[found.kept[i]];
      const double unit = kept_units[i];
      out.kept.push_back(column);
      out.coefficients[column] = found.mean[i] * unit;
      out.precisions[column] = found.precisions[i] / (unit * unit);
      out.intercept -= out.coefficients[column] * means_[column];
      double variance = 0;
      if (found.covariance.size() > 0) {
        variance = std::real(found.covariance(i, i));
        for (Index j = 0; j < found.mean.size(); ++j)
          out.covariance.emplace_back(Eigen::numext::conj(found.covariance(j, i)) *
                                      (unit * kept_units[j]));
      } else {
        variance = 1 / found.precisions[i] - found.reduction.row(i).squaredNorm();
        for (const E value : found.reduction.row(i)) out.reduction.emplace_back(value * unit);
      }
      out.deviations[column] = std::sqrt(std::max(variance, 0.0)) * unit;
    }
    out.noise_precision = 1 / (found.noise * y_.scale * y_.scale);
    out.column_means.assign(means_.begin(), means_.end());
    return out;
  }

  Design<E> design;

 private:
  struct Variable {
    E mean;
    double scale;
    bool varies;
  };

  /// Writes the variable whose parts start at column `first`, over its scale.
  static Variable standardise(const CentredTable& table, Index first, Index parts,
                              bool discounts_rare, Eigen::Ref<VectorOf<E>> out) {
    const auto values = table.samples().middleCols(first, parts);
    const double unit = table.units.segment(first, parts).maxCoeff();
    Eigen::Vector2d mean = Eigen::Vector2d::Zero(), factors = mean;
    double energy = 0, spread = 0;
    for (Index part = 0; part < parts; ++part) {
      mean[part] = table.means[first + part];
      const double own = values.col(part).squaredNorm();
      if (!table.is_constant(own)) factors[part] = table.units[first + part] / unit;
      energy += factors[part] * factors[part] * own;
      spread = std::hypot(spread, factors[part] * table.spreads[first + part]);
    }
    double deviation = std::sqrt(energy / table.total_weight);
    // A column that is rarely far from its mean, such as a rare category, would otherwise be
    // allowed a huge effect on those rows. A Gaussian one, whose spread is 0.8 of its deviation, is
    // as it was.
    if (discounts_rare && energy > 0) deviation *= 0.8 * deviation / spread;
    if (energy > 0) factors /= deviation;
    out = values.col(0) * factors[0];
    Variable variable{mean[0], energy > 0 ? unit * deviation : std::max(unit, 1.0), energy > 0};
    if constexpr (!std::is_same_v<E, double>) {
      out.imag() = values.col(parts - 1) * factors[1];
      variable.mean.imag(mean[1]);
    }
    return variable;
  }

  std::vector<Index>
      used_;  ///< The columns of the design, which in sparse regression are not constant
  VectorOf<E> means_;
  Vector scales_;
  Variable y_{};
};

template <class E>
struct Fitted {
  Coefficients<E> posterior;
  AscentSummary summary;
};

template <class E, class Model>
Fitted<E> ascend(const Model& start, const AscentOptions& options) {
  const auto ascent = coordinate_ascent(
      start, options, {.progress = [](std::size_t done, std::size_t) { report_done(done); }});
  return {ascent.model.posterior(), ascent};
}

template <class E>
Fitted<E> fit_ridge(const Standardised<E>& problem, const RegressOptions& options) {
  const RidgeBasis<E> basis(problem.design);
  RidgeModel<E> start(
      problem.design, basis, options.coefficient_prior,
      options.noise_precision ? problem.noise_from(*options.noise_precision) : 1,
      options.coefficient_precision ? problem.precision_from(*options.coefficient_precision) : 1);
  if (!options.noise_precision && !options.coefficient_precision) start.search_penalties(0.1);
  return ascend<E>(start, options.ascent);
}

/// The prior's grid stops short of p = 0, so the model with no column is weighed against it here.
template <class E>
Fitted<E> fit_sparse(const Standardised<E>& problem, const RegressOptions& options) {
  const Design<E>& design = problem.design;
  const double energy = design.y.squaredNorm();
  const double noise = design.likeliest_noise(energy, design.samples);
  const double without =
      design.log_evidence(design.samples * std::log(noise), energy / noise, noise);
  if (design.x.cols() == 0) return {{.noise = noise}, {{without}, true}};
  Fitted<E> fit = ascend<E>(sparse_start(design), options.ascent);
  if (!fit.summary.converged) return fit;
  const double log_odds = fit.summary.elbo.back() - without;
  fit.posterior.inclusion /= 1 + std::exp(-log_odds);
  if (log_odds > 0) return fit;
  fit.summary.elbo.back() = without;
  return {{.noise = noise,
           .inclusion = fit.posterior.inclusion,
           .free_variances = fit.posterior.free_variances},
          fit.summary};
}

template <class E>
Regression fit(const ArrayView& x, const ArrayView& y, const RegressOptions& options,
               const ArrayView& weights, int threads) {
  const Standardised<E> problem({x, y, weights, options.intercept, threads}, x.shape()[1], options);
  const auto [posterior, summary] =
      (options.sparse ? fit_sparse<E> : fit_ridge<E>)(problem, options);
  return problem.restore(posterior, summary);
}

}  // namespace

Regression regress(const ArrayView& x, const ArrayView& y, const RegressOptions& options,
                   const ArrayView& weights, const Execution& execution) {
  check(x, y, options);
  Regression result;
  run_tasks(1, std::max(options.ascent.max_iter, 1), execution, [&](std::size_t) {
    result = (is_complex(x.type()) || is_complex(y.type())
                  ? fit<std::complex<double>>
                  : fit<double>)(x, y, options, weights, execution.threads);
  });
  return result;
}

}  // namespace unmix
