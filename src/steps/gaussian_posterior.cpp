#include "steps/gaussian_posterior.h"

#include "steps/dual_posterior.h"

namespace unmix {
namespace {

template <class E>
class DensePosterior final : public GaussianPosterior {
  static constexpr Index kParts = sizeof(E) / sizeof(double);

 public:
  explicit DensePosterior(MatrixOf<E> a) : a_(std::move(a)) {}

  std::optional<Cavities> cavities(const Vector& y, const Vector& r2, const Vector& v2,
                                   double noise) override {
    if (!dual_.solve(a_, snapshots_in(y, a_.rows()), snapshots_in(r2, a_.cols()), v2, noise))
      return std::nullopt;
    return Cavities{Vector::Map(reinterpret_cast<const double*>(dual_.r1.data()), r2.size()),
                    dual_.v1, dual_.weighted_energy,
                    static_cast<double>(kParts * dual_.r1.cols()) * dual_.whitener.squaredNorm()};
  }

 private:
  static MatrixOf<E> snapshots_in(const Vector& reals, Index size) {
    return MatrixOf<E>::Map(reinterpret_cast<const E*>(reals.data()), size,
                            reals.size() / (kParts * size));
  }

  MatrixOf<E> a_;
  DualPosterior<E> dual_;
};

}  // namespace

std::unique_ptr<GaussianPosterior> make_gaussian_posterior(const Matrix& a, std::size_t parts) {
  if (parts == 1) return std::make_unique<DensePosterior<double>>(a);
  return std::make_unique<DensePosterior<std::complex<double>>>(as_complex(a));
}

}  // namespace unmix
