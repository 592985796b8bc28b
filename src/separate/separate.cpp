// The driver: checks a call, whitens, rotates, and puts the sources in a fixed order.
#include <numeric>

#include "core/parallel.h"
#include "core/read.h"
#include "core/refuse.h"
#include "separate/adaptive.h"
#include "separate/cumulants.h"
#include "separate/whitening.h"
#include "simd/random.h"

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
  if (shape[1] > kMostChannels || (shape[0] < shape[1] && !options.components)) {
    refuse("X has shape ", shape, "; it must be [samples, channels], with at most ", kMostChannels,
           " channels. ",
           shape[0] < shape[1]
               ? "If it is channels x samples, transpose it; if not, set the number of components"
               : "");
  }
  if (options.components.value_or(1) < 1 || options.max_iter < 1 || options.restarts < 0)
    refuse("n_components and max_iter must be positive, and restarts 0 or more");
  if (!(options.tol.value_or(0) >= 0)) refuse("tol is ", *options.tol, "; it must be 0 or more");
  if (!(options.alpha >= 1 && options.alpha <= 2))
    refuse("alpha must be in [1,2]; it is ", options.alpha);
  if (is_complex(data.type()) && (options.score || options.adaptive))
    refuse("an adaptive score, or your own, needs real data");
  if (options.score && options.adaptive) refuse("give either your own score or an adaptive one");
}

SampleMoments moments_of(const Table& table) {
  SampleMoments moments =
      dispatch(active_isa(), [&](auto tag) { return Kernels<tag>::moments(table); });
  for (Index j = 0; j < moments.mean.size(); ++j) {
    if (!std::isfinite(moments.mean[j]))
      refuse("X contains NaN or infinity, in channel ", j / table.parts());
  }
  if (!moments.covariance.allFinite()) refuse("X is too large to square");
  return moments;
}

Matrix random_start(Index size, std::size_t parts, std::uint64_t seed, std::uint32_t restart) {
  Matrix start(size, size);
  RandomStream(seed, restart).fill_normal(start.data(), start.size());
  return parts == 2 ? as_real(as_complex(start)) : start;
}

Matrix given_start(const SeparateOptions& options, Index size, std::size_t parts) {
  const Index count = size / static_cast<Index>(parts);
  const Index given = std::ssize(options.start);
  if (given < count * count || (options.keeps_order && given != count * count))
    refuse("w_init must have shape ", Shape(count, count), ", since X has that many components");
  const Matrix start = Matrix::Map(options.start.data(), count, count).transpose();
  if (!inverse_factor(outer(start, start))) refuse("w_init must be finite and of full rank");
  return parts == 2 ? as_real(ComplexMatrix(start.cast<std::complex<double>>())) : start;
}

ComplexMatrix complex_form(const Matrix& matrix, std::size_t parts) {
  return parts == 2 ? as_complex(matrix) : matrix.cast<std::complex<double>>();
}

Separation::Values values_of(const RowMajor& matrix) {
  return {matrix.data(), matrix.data() + matrix.size()};
}

/// The asymptotic errors of symmetric FastICA (Tichavsky, Koldovsky and Oja 2006).
void diagnose(const Standing& found, const std::vector<Index>& rows, std::size_t parts,
              Separation& out) {
  const Eigen::ArrayXd noise = score_noise(found)(rows);
  const Eigen::ArrayXd excess = found.excess(rows).cwiseAbs();
  for (Index i = 0; i < noise.size(); ++i) {
    Eigen::ArrayXd leaks =
        (noise[i] + noise + excess.square()) / (excess[i] + excess).square() / found.means.samples;
    leaks[i] = 0;
    out.non_gaussianity.push_back(-found.excess[rows[i]]);
    out.identifiable.push_back(
        excess[i] > 4 * std::sqrt(4 * noise[i] / static_cast<double>(parts) / found.means.samples)
            ? 1
            : 0);
    out.interference.push_back(leaks.min(1).sum());
  }
}

class Separator {
 public:
  Separator(const ArrayView& data, const SeparateOptions& options, int threads)
      : options_(options),
        table_{data, options.differences, threads},
        parts_(table_.parts()),
        moments_(moments_of(table_)),
        original_(options.differences ? moments_of({data, false, threads}) : moments_) {
    choose_basis();
    const bool fixed_point = options.algorithm == IcaAlgorithm::kParallel ||
                             options.algorithm == IcaAlgorithm::kDeflation;
    // Single precision resolves a gradient of 1e-7, whatever the precision of the data.
    const bool single = options.tol.value_or(1) >= (fixed_point ? 1e-10 : 1e-7);
    recording_ = dispatch(active_isa(), [&](auto tag) {
      return Kernels<tag>::whitened(table_, moments_.mean, basis_.to_white, options, single);
    });
    if (parts_ == 1 || !options.whiten) return;
    Matrix of_parts = outer(product(basis_.to_white, moments_.of_parts), basis_.to_white);
    if (is_improper(of_parts, table_.samples()))
      recording_ = std::make_unique<CumulantRecording>(std::move(recording_), std::move(of_parts));
  }

  Separation run() const {
    const Index size = basis_.to_white.rows();
    const Score score{options_.score               ? Score::kCallers
                      : !recording_->is_circular() ? Score::kCube
                                                   : static_cast<Score::Shape>(options_.contrast),
                      options_.alpha};
    Search search{*recording_, {score}, parts_, options_};
    const Standing rotated =
        search.run(options_.start.empty() ? random_start(size, parts_, options_.seed, 0)
                                          : given_start(options_, size, parts_));
    const Standing found =
        options_.adaptive ? refine_with_own_scores(*recording_, score, rotated) : rotated;

    Separation out;
    out.iterations = search.iterations;
    out.converged = search.converged;
    out.gradient = rotated.steepest;
    const std::vector<Index> rows = arrange(found.w, out);
    diagnose(found, rows, parts_, out);
    out.stability.resize(options_.restarts > 0 ? rows.size() : 0);
    for (int restart = 1; restart <= options_.restarts; ++restart) {
      const Matrix other = Search{*recording_, {score}, parts_, options_}
                               .run(random_start(size, parts_, options_.seed, restart))
                               .w;
      const Vector nearest =
          complex_form(outer(found.w, other), parts_).cwiseAbs().rowwise().maxCoeff();
      for (std::size_t i = 0; i < rows.size(); ++i)
        out.stability[i] += nearest[rows[i] / static_cast<Index>(parts_)] / options_.restarts;
    }
    return out;
  }

 private:
  void choose_basis() {
    const Index channels = moments_.mean.size();
    if (!options_.whiten) {
      basis_ = principal_ = {Matrix::Identity(channels, channels),
                             Matrix::Identity(channels, channels), Vector::Ones(channels)};
      moments_.mean = original_.mean = Vector::Zero(channels);
      return;
    }
    const bool single = is_single(table_.data.type());
    basis_ = whiten(moments_, parts_, single);
    if (single && !(basis_.to_white.cwiseAbs().maxCoeff() < 1e37))
      refuse("X is too small for single precision; rescale it");
    const Index rank = basis_.to_white.rows();
    if (options_.differences && whiten(original_, parts_, single).to_white.rows() > rank)
      refuse("the differences of X lose a part of it, such as a steady ramp; fit on X itself");
    principal_ = on_principal_axes(basis_, parts_);
    if (const Index wanted = options_.components.value_or(rank) * static_cast<Index>(parts_);
        wanted < rank) {
      basis_ =
          principal_ = {principal_.to_white.topRows(wanted), principal_.from_white.leftCols(wanted),
                        Vector::Constant(channels, basis_.scale.mean())};
    } else if (!options_.start.empty()) {
      basis_ = principal_;
    }
  }

  /// Fills the matrices of `out`, and returns the row of W that each source comes from.
  std::vector<Index> arrange(const Matrix& w, Separation& out) const {
    const std::optional<Matrix> factor = inverse_factor(outer(w, w));
    if (!factor) refuse("the iteration broke down on these data; try algorithm 'auto'");
    Matrix unmixing = product(w, basis_.to_white);
    Matrix mixing = product(basis_.from_white, inner(w, inner(*factor, *factor)));
    if (options_.whiten) {
      const Vector deviation =
          (product(unmixing, original_.covariance).cwiseProduct(unmixing).rowwise().sum() * parts_)
              .cwiseSqrt();
      unmixing = deviation.cwiseInverse().asDiagonal() * unmixing;
      mixing *= deviation.asDiagonal();
    }
    const Vector scale = basis_.scale(Eigen::seq(0, Eigen::last, parts_));
    ComplexMatrix to_sources = complex_form(unmixing, parts_);
    ComplexMatrix to_channels = complex_form(mixing, parts_);
    const Matrix shares = scale.cwiseInverse().asDiagonal() * to_channels.cwiseAbs();
    std::vector<Index> order(shares.cols());
    std::iota(order.begin(), order.end(), 0);
    if (!options_.keeps_order) {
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
      out.mean.push_back(parts_ == 2
                             ? std::complex(original_.mean[2 * j], original_.mean[2 * j + 1])
                             : original_.mean[j]);
    }
    out.unmixing = values_of(to_sources(order, Eigen::all));
    out.mixing = values_of(to_channels(Eigen::all, order));
    out.whitening = values_of(complex_form(principal_.to_white / std::sqrt(parts_), parts_));
    out.scale.assign(scale.begin(), scale.end());
    for (Index& source : order) source *= static_cast<Index>(parts_);
    return order;
  }

  const SeparateOptions& options_;
  Table table_;
  std::size_t parts_;
  SampleMoments moments_;
  SampleMoments original_;  ///< Of the data, where `moments_` are of their differences
  Whitening basis_;
  Whitening principal_;
  std::unique_ptr<Recording> recording_;
};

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
  run_tasks(1, 1, execution,
            [&](std::size_t) { result = Separator(data, options, execution.threads).run(); });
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
