// The driver: checks a call, fits, and puts the sources in a fixed order.
#include <numeric>

#include "separate/fit.h"

namespace unmix {
namespace {

using namespace separation;
using RowMajor =
    Eigen::Matrix<std::complex<double>, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

void check(const ArrayView& data, const SeparateOptions& options) {
  constexpr Index kMostChannels = 4096;
  const Shape& shape = data.shape();
  if (shape.rank() != 2 || shape[1] < 1)
    refuse("X has shape ", shape, "; it must be [samples, channels]");
  if (shape[0] < (options.differences ? 3 : 2))
    refuse("X has ", shape[0], " sample(s), which is too few");
  if (shape[1] > kMostChannels ||
      (shape[0] < shape[1] && !options.components && !options.variance_share)) {
    refuse("X has shape ", shape, "; it must be [samples, channels], with at most ", kMostChannels,
           " channels. ",
           shape[0] < shape[1]
               ? "If it is channels x samples, transpose it; if not, set the number of components"
               : "");
  }
  if (options.components.value_or(1) < 1 || options.max_iter < 1 || options.restarts < 0)
    refuse("n_components and max_iter must be positive, and restarts 0 or more");
  if (const double share = options.variance_share.value_or(1); !(share > 0 && share <= 1))
    refuse("n_components is ", share, "; a share of the variance must be over 0 and at most 1");
  if (!options.channel_types.empty() && std::ssize(options.channel_types) != shape[1])
    refuse("there are ", options.channel_types.size(), " channel types for ", shape[1],
           " channels");
  if (!(options.tol.value_or(0) >= 0)) refuse("tol is ", *options.tol, "; it must be 0 or more");
  if (!(options.alpha >= 1 && options.alpha <= 2))
    refuse("alpha must be in [1,2]; it is ", options.alpha);
  if (is_complex(data.type()) && (options.score || options.adaptive))
    refuse("an adaptive score, or your own, needs real data");
  if (options.score && options.adaptive) refuse("give either your own score or an adaptive one");
}

Separation::Values values_of(const RowMajor& matrix) {
  return {matrix.data(), matrix.data() + matrix.size()};
}

/// Fills the matrices of `out`, and returns the source of W that each of its sources is.
std::vector<Index> arrange(const WhiteData& data, const Matrix& w, const SeparateOptions& options,
                           Separation& out) {
  const std::size_t parts = data.parts();
  const std::optional<Matrix> factor = inverse_factor(outer(w, w));
  if (!factor) refuse("the iteration broke down on these data; try algorithm 'auto'");
  Matrix unmixing = product(w, data.basis.to_white);
  Matrix mixing = product(data.basis.from_white, inner(w, inner(*factor, *factor)));
  if (options.whiten) {
    const Vector deviation =
        (product(unmixing, data.covariance).cwiseProduct(unmixing).rowwise().sum() * parts)
            .cwiseSqrt();
    unmixing = deviation.cwiseInverse().asDiagonal() * unmixing;
    mixing *= deviation.asDiagonal();
  }
  const Vector scale = data.basis.scale(Eigen::seq(0, Eigen::last, parts));
  ComplexMatrix to_sources = complex_form(unmixing, parts);
  ComplexMatrix to_channels = complex_form(mixing, parts);
  const Matrix shares = scale.cwiseInverse().asDiagonal() * to_channels.cwiseAbs();
  std::vector<Index> order(shares.cols());
  std::iota(order.begin(), order.end(), 0);
  if (!options.keeps_order) {
    std::ranges::stable_sort(order, std::greater(),
                             [&](Index source) { return shares.col(source).squaredNorm(); });
    for (const Index source : order) {
      Index channel = 0;
      shares.col(source).maxCoeff(&channel);
      const std::complex<double> phase =
          to_channels(channel, source) / std::abs(to_channels(channel, source));
      to_channels.col(source) *= std::conj(phase);
      to_sources.row(source) *= phase;
    }
  }
  out.channels = scale.size();
  out.components = order.size();
  for (Index j = 0; j < scale.size(); ++j) {
    out.mean.push_back(parts == 2 ? std::complex(data.mean[2 * j], data.mean[2 * j + 1])
                                  : data.mean[j]);
  }
  out.unmixing = values_of(to_sources(order, Eigen::all));
  out.mixing = values_of(to_channels(Eigen::all, order));
  out.whitening = values_of(complex_form(data.principal.to_white / std::sqrt(parts), parts));
  out.scale.assign(scale.begin(), scale.end());
  out.covariance = values_of(complex_form(data.covariance * parts, parts));
  out.samples = data.recording->table().data.shape()[0] - data.left_out.size();
  return order;
}

/// For each source, its mean |correlation| with the nearest source of each restart.
Vector stability_of(const Fit& fit, const WhiteData& data, const SeparateOptions& options) {
  Vector sum = Vector::Zero(fit.diagnosis.interference.size());
  for (int restart = 1; restart <= options.restarts; ++restart) {
    const Matrix other = search(data, fit.score, start_for(data, options, restart), options).w;
    sum += complex_form(outer(fit.w(), other), data.parts()).cwiseAbs().rowwise().maxCoeff();
  }
  return sum / options.restarts;
}

Separation report(const Fit& fit, const WhiteData& data, const SeparateOptions& options) {
  Separation out;
  const std::vector<Index> order = arrange(data, fit.w(), options, out);
  const auto in_order = [&](const auto& values, auto& field) {
    for (const Index source : order) field.push_back(values[source]);
  };
  in_order(fit.diagnosis.non_gaussianity, out.non_gaussianity);
  in_order(fit.diagnosis.identifiable, out.identifiable);
  in_order(fit.diagnosis.interference, out.interference);
  in_order(fit.diagnosis.lagged_coherence, out.lagged_coherence);
  if (options.restarts > 0) in_order(stability_of(fit, data, options), out.stability);
  out.separated = fit.diagnosis.separated;
  out.iterations = fit.found.iterations;
  out.converged = fit.found.converged;
  out.gradient = fit.found.gradient;
  return out;
}

RowMajor matrix_of(const ArrayView& array, const char* name) {
  if (array.rank() != 2) refuse(name, " has shape ", array.shape(), "; it must be a matrix");
  RowMajor matrix(array.shape()[0], array.shape()[1]);
  for (Index i = 0; i < matrix.rows(); ++i)
    read_row(array, i, 2, 1, reinterpret_cast<double*>(matrix.row(i).data()));
  return matrix;
}

Eigen::ArrayXXd powers_of(const ArrayView& gains) {
  Eigen::ArrayXXd powers = matrix_of(gains, "the gains").cwiseAbs2();
  if (powers.rows() != powers.cols() || powers.rows() < 2)
    refuse("the gains have shape ", gains.shape(),
           "; they must be square, for two or more sources");
  return powers;
}

}  // namespace

Separation separate(const ArrayView& data, const SeparateOptions& options,
                    const Execution& execution) {
  check(data, options);
  Separation result;
  run_tasks(1, 1, execution, [&](std::size_t) {
    RobustFitter fitter(data, options, execution.threads);
    const Fit fit = fitter.run();
    result = report(fit, fitter.data(), options);
    result.glitches = fitter.glitch_rows();
  });
  return result;
}

Separation::Values Separation::sources(const ArrayView& data) const {
  ComplexMatrix centred = matrix_of(data, "X");
  if (centred.cols() != std::ssize(mean))
    refuse("X has shape ", data.shape(), "; it must be [samples, ", channels, "]");
  centred.rowwise() -= RowMajor::Map(mean.data(), 1, centred.cols()).row(0);
  return values_of(product<std::complex<double>>(
      centred,
      ComplexMatrix::Map(unmixing.data(), centred.cols(), static_cast<Index>(components))));
}

double performance_index(const ArrayView& gains) {
  const Eigen::ArrayXXd p = powers_of(gains);
  const auto n = static_cast<double>(p.rows());
  return ((p.rowwise().sum() / p.rowwise().maxCoeff()).sum() +
          (p.colwise().sum() / p.colwise().maxCoeff()).sum() - 2 * n) /
         (2 * n * (n - 1));
}

std::vector<double> signal_to_interference(const ArrayView& gains) {
  const Eigen::ArrayXXd p = powers_of(gains);
  const Eigen::ArrayXd best =
      (p / (p.rowwise().sum().replicate(1, p.cols()) - p)).colwise().maxCoeff().log10() * 10;
  return {best.begin(), best.end()};
}

}  // namespace unmix
