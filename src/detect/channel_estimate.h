// What a block's pilots and detected symbols say of its channel and noise.
#pragma once

#include "core/dense.h"
#include "unmix/detect.h"

namespace unmix::detection {

/// Sums over vectors, with x at its posterior moments.
struct BlockSums {
  ComplexMatrix xx;
  ComplexMatrix yx;
  double yy;
  double vectors;
};

/// (X X')^-1 for pilots X, or nothing if those of the streams are not finite and independent.
inline std::optional<ComplexMatrix> inverse_gram(const ComplexMatrix& pilots) {
  if (!pilots.allFinite()) return std::nullopt;
  const ComplexMatrix gram = outer(pilots, pilots);
  const Vector scale = gram.diagonal().real().array().rsqrt();
  const auto factor =
      inverse_factor<std::complex<double>>(scale.asDiagonal() * gram * scale.asDiagonal());
  if (!factor || !(factor->squaredNorm() <= 1e10)) return std::nullopt;
  const ComplexMatrix whitener = *factor * scale.asDiagonal();
  return inner(whitener, whitener);
}

/// The posterior of H, whose rows are independent and share one covariance.
class ChannelEstimate {
 public:
  ChannelEstimate(ComplexMatrix y, const ComplexMatrix& y_pilots, const ComplexMatrix& pilots,
                  std::optional<double> given_noise)
      : y_(std::move(y)),
        pilots_{outer(pilots, pilots), outer(y_pilots, pilots), y_pilots.squaredNorm(),
                static_cast<double>(pilots.cols())} {
    h = ComplexMatrix::Constant(y_pilots.rows(), pilots.rows(), NAN);
    error = Vector::Zero(h.cols());
    const std::optional<ComplexMatrix> inverse = inverse_gram(pilots);
    const bool noise_is_valid = !given_noise || (*given_noise >= 0 && std::isfinite(*given_noise));
    if (!pilots.allFinite() || !std::isfinite(pilots_.yy) || !noise_is_valid) {
      status = Status::kInvalidInput;
    } else if (!inverse) {
      status = Status::kSingular;
    }
    if (status != Status::kOk) return;
    h = product(pilots_.yx, *inverse);
    noise = 0;
    usable = pilots_.yy > 0;
    if (!usable) return;
    const std::optional<double> measured =
        given_noise ? given_noise : noise_outside_the_signal(y_pilots);
    learns_noise_ = !measured;
    noise = std::max(measured.value_or(first_guess_of_noise()), least_noise());
    noise_is_guessed = learns_noise_ && pilots.cols() == pilots.rows();
    if (noise_is_guessed) {
      noise *= 1e-4;  // For hard decisions, from which `guess_noise_from` does better
    } else {
      update_channel(pilots_);
    }
  }

  /// A guess that is too high makes a dense constellation look Gaussian, and EM then raises it.
  template <class T>
  void guess_noise_from(const Detection<T>& decided) {
    const ComplexMatrix x = MatrixOf<std::complex<T>>::Map(decided.mean.data(), h.cols(), y_.cols())
                                .template cast<std::complex<double>>();
    Eigen::ArrayXd left = (y_ - product(h, x)).colwise().squaredNorm();
    left = left.isFinite().select(left, HUGE_VAL);
    std::sort(left.begin(), left.end());
    // Half of a residual is due to the error in H. A few vectors, or more streams than antennas,
    // can fit by chance.
    const bool telling = left.size() >= 8 && h.rows() >= h.cols();
    const double shown =
        telling ? left[left.size() / 2] / static_cast<double>(2 * h.rows()) : HUGE_VAL;
    noise = std::clamp(shown, least_noise(), first_guess_of_noise());
    update_channel(pilots_);
  }

  template <class T>
  DetectProblem problem(MatrixOf<std::complex<T>>& transposed_h, const MatrixOf<std::complex<T>>& y,
                        bool is_real) const {
    transposed_h = h.transpose().cast<std::complex<T>>();
    // The type of the views tells the detector whether the noise is real.
    const ElementType type = is_real ? kElementType<T> : kElementType<std::complex<T>>;
    const auto view = [&](const MatrixOf<std::complex<T>>& columns) {
      constexpr Index kBytes = sizeof(std::complex<T>);
      return ArrayView(columns.data(), type, {columns.cols(), columns.rows()},
                       {columns.rows() * kBytes, kBytes});
    };
    return {.y = view(y),
            .h = view(transposed_h),
            .noise = status == Status::kOk ? noise : 0,
            .h_error = {error.data(), {error.size()}}};
  }

  /// Returns whether H moved by much of its own uncertainty.
  template <class T>
  bool learn_from(const Detection<T>& found) {
    ComplexMatrix mean = MatrixOf<std::complex<T>>::Map(found.mean.data(), h.cols(), y_.cols())
                             .template cast<std::complex<double>>();
    Matrix variance =
        MatrixOf<T>::Map(found.var.data(), h.cols(), y_.cols()).template cast<double>();
    BlockSums all = pilots_;
    for (Index t = 0; t < y_.cols(); ++t) {
      if (found.status[t] == Status::kOk) {
        ++all.vectors;
      } else {
        y_.col(t).setZero();
        mean.col(t).setZero();
        variance.col(t).setZero();
      }
    }
    all.xx += outer(mean, mean);
    const Matrix deviation = variance.cwiseSqrt();
    all.xx += error_correlation().cwiseProduct(outer(deviation, deviation));
    all.yx += outer(y_, mean);
    all.yy += y_.squaredNorm();
    const ComplexMatrix before = h;
    const double noise_before = noise;
    update_channel(all);
    if (learns_noise_)
      noise = std::max(residual(all) / (all.vectors - static_cast<double>(h.cols()) + 0.5),
                       least_noise());
    return (h - before).squaredNorm() > 0.02 * static_cast<double>(h.rows()) * error.sum() ||
           std::abs(noise / noise_before - 1) > 0.1;
  }

  ComplexMatrix h;
  Vector error;  ///< The variance of each column's entries
  double noise = NAN;
  Status status = Status::kOk;
  bool usable = false;
  bool noise_is_guessed = false;

 private:
  double power() const { return pilots_.yy / (pilots_.vectors * static_cast<double>(h.rows())); }
  double least_noise() const { return 1e-13 * power(); }

  /// Symbols err together, along the directions that H hardly sees. Taking their errors as
  /// independent would swell the noise and shrink H; LMMSE's correlations stand in.
  ComplexMatrix error_correlation() const {
    ComplexMatrix precision = inner(h, h);
    precision.diagonal().array() += noise + error.sum();
    ComplexMatrix factor =
        inverse_factor(precision).value_or(ComplexMatrix::Identity(h.cols(), h.cols()));
    factor.colwise().normalize();
    return inner(factor, factor);
  }

  /// E|y - Hx|^2 at each antenna, summed over the vectors.
  double residual(const BlockSums& moments) const {
    return (moments.yy +
            (product(h, moments.xx) - 2 * moments.yx).cwiseProduct(h.conjugate()).sum().real()) /
           static_cast<double>(h.rows());
  }

  double first_guess_of_noise() const {
    const double spare = pilots_.vectors - static_cast<double>(h.cols());
    return spare > 0 ? residual(pilots_) / spare : power() / 100;
  }

  /// With spare antennas, all that lies outside the K strongest directions of y is noise.
  std::optional<double> noise_outside_the_signal(const ComplexMatrix& y_pilots) const {
    const Index spare = h.rows() - h.cols();
    ComplexMatrix all(h.rows(), y_pilots.cols() + y_.cols());
    Index count = y_pilots.cols();
    all.leftCols(count) = y_pilots;
    for (const auto& vector : y_.colwise()) {
      if (std::isfinite(vector.squaredNorm())) all.col(count++) = vector;
    }
    if (spare < 1 || spare * (count - h.cols()) < 2) return std::nullopt;
    all.conservativeResize(Eigen::NoChange, count);
    return Eigenpairs<std::complex<double>>(outer(all, all)).values.head(spare).sum() /
           static_cast<double>(spare * (count - h.cols()));
  }

  /// Each stream's prior power is its own, from the last estimate.
  void update_channel(const BlockSums& moments) {
    const Vector powers = (h.colwise().squaredNorm().transpose() / h.rows() + error)
                              .cwiseMax(1e-12 * power() / moments.xx.diagonal().real().maxCoeff());
    ComplexMatrix precision = moments.xx;
    precision.diagonal() += noise * powers.cwiseInverse();
    const auto factor = inverse_factor(precision);
    if (!factor) return;
    const ComplexMatrix covariance = inner(*factor, *factor);
    h = product(moments.yx, covariance);
    error = noise * covariance.diagonal().real();
  }

  ComplexMatrix y_;
  BlockSums pilots_;
  bool learns_noise_ = true;
};

}  // namespace unmix::detection
