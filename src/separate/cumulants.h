// Complex sources need not be circular. Two BPSK signals in quadrature are a QPSK one, with the
// same modulus, so no score of the modulus can part them. The full fourth cumulant can.
#pragma once

#include "separate/recording.h"

namespace unmix::separation {

/// Whether white complex data, with this covariance of their parts, are clearly not circular.
inline bool is_improper(const Matrix& covariance, std::size_t samples) {
  const double chance =
      3 * std::sqrt(static_cast<double>(covariance.rows()) / static_cast<double>(samples));
  return Eigenpairs<double>(covariance).values.maxCoeff() - 1 > std::clamp(chance, 0.2, 0.9);
}

/// Takes from the cubic score what a Gaussian with the same covariance would add to it, over a
/// circular one. That is Stein's E[g(u) z'] = E[dg/du] W cov(z).
class CumulantRecording final : public Recording {
 public:
  CumulantRecording(std::unique_ptr<Recording> plain, Matrix covariance)
      : plain_(std::move(plain)), covariance_(std::move(covariance)) {}

  const Table& table() const override { return plain_->table(); }
  bool is_circular() const override { return false; }

  Expectations expect(const Matrix& w, const std::vector<Score>& scores,
                      const Pass& pass) const override {
    Expectations means = plain_->expect(w, scores, pass);
    means.product -= gaussian_part(w);
    return means;
  }

  HeldOutSums held_out(const Matrix& w, const Score& score) const override {
    HeldOutSums sums = plain_->held_out(w, score);
    sums.score_by_u -=
        (gaussian_part(w).cwiseProduct(w).rowwise().sum() * sums.samples.matrix()).array();
    return sums;
  }

  std::vector<FarSample> beyond(double square_norm) const override {
    return plain_->beyond(square_norm);
  }

  Matrix outputs(const Matrix& w, const Table::Span& samples) const override {
    return plain_->outputs(w, samples);
  }

 private:
  Matrix gaussian_part(const Matrix& w) const {
    Matrix gaussian = product(w, covariance_);
    for (Index i = 0; i < w.rows(); i += 2) {
      const Matrix with_z = gaussian.middleRows(i, 2);
      gaussian.middleRows(i, 2) += with_z * w.middleRows(i, 2).transpose() * with_z;
    }
    return in_field(gaussian, 2) - 2 * w;
  }

  std::unique_ptr<Recording> plain_;
  Matrix covariance_;
};

}  // namespace unmix::separation
