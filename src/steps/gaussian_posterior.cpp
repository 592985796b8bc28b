#include "steps/gaussian_posterior.h"

namespace unmix {
namespace {

template <class E>
class DensePosterior final : public GaussianPosterior {
  static constexpr Index kParts = sizeof(E) / sizeof(double);

 public:
  explicit DensePosterior(MatrixOf<E> a) : a_(std::move(a)) {}

  std::optional<Cavities> cavities(const Vector& y, const Vector& r2, const Vector& v2,
                                   double noise) override {
    work_.noalias() = a_ * v2.cwiseSqrt().asDiagonal();
    MatrixOf<E> covariance = lower_gram(work_, Side::kPlain);
    covariance.diagonal().array() +=
        std::max(noise, 1e-14 * covariance.diagonal().real().maxCoeff());
    const std::optional<MatrixOf<E>> whitener = inverse_factor(std::move(covariance));  // Eq. 1
    if (!whitener) return std::nullopt;

    MatrixOf<E>& whitened = work_ = a_;
    lapack::trmm(static_cast<int>(a_.rows()), static_cast<int>(a_.cols()), whitener->data(),
                 whitened.data());
    const MatrixOf<E> mean = snapshots_in(r2, a_.cols());
    const MatrixOf<E> residual =
        product<E>(*whitener, snapshots_in(y, a_.rows()) - product(a_, mean));
    const Eigen::ArrayXd inverse_gain =
        whitened.colwise().squaredNorm().array().max(1e-24).inverse();
    const MatrixOf<E> r1 =
        mean + inverse_gain.matrix().asDiagonal() * inner(whitened, residual);  // Eq. 2
    return Cavities{Vector::Map(reinterpret_cast<const double*>(r1.data()), r2.size()),
                    (inverse_gain - v2.array()).max(1e-12 * v2.array() + 1e-30),  // Eq. 3
                    inner(*whitener, residual).squaredNorm(),
                    static_cast<double>(kParts * mean.cols()) * whitener->squaredNorm()};
  }

 private:
  static MatrixOf<E> snapshots_in(const Vector& reals, Index size) {
    return MatrixOf<E>::Map(reinterpret_cast<const E*>(reals.data()), size,
                            reals.size() / (kParts * size));
  }

  MatrixOf<E> a_;
  MatrixOf<E> work_;
};

}  // namespace

std::unique_ptr<GaussianPosterior> make_gaussian_posterior(const Matrix& a, std::size_t parts) {
  if (parts == 1) return std::make_unique<DensePosterior<double>>(a);
  return std::make_unique<DensePosterior<std::complex<double>>>(as_complex(a));
}

}  // namespace unmix
