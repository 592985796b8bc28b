// EP's linear step: the exact Gaussian posterior, with a variance for each element.
#include "recover/linear_step.h"

namespace unmix::recovery {
namespace {

template <class T>
class EpStep final : public LinearStep<T> {
  using LinearStep<T>::job_;

 public:
  using LinearStep<T>::LinearStep;

  void run(Flight<T> signals) override {
    for (Messages<T>* signal : signals) {
      heartbeat();
      run_one(*signal);
    }
  }

  /// Where the site's precision would be negative, or nearly so, it is held at a small one.
  void feed_back(Messages<T>& signal) override {
    const auto v1 = view(signal.v1_by_element);
    const Eigen::ArrayX<T> slope = (view(signal.variance) / v1).max(T(1e-6)).min(T(0.9));
    const auto kept = static_cast<T>(signal.damping);
    view(signal.r2) = kept * view(signal.r2) +
                      (1 - kept) * (view(signal.mean) - slope * view(signal.r1)) / (1 - slope);
    view(signal.v2_by_element) =
        (kept * view(signal.v2_by_element).sqrt() + (1 - kept) * (v1 * slope / (1 - slope)).sqrt())
            .square();
  }

 private:
  auto view(Padded<T>& vector) const { return Eigen::ArrayX<T>::Map(vector, job_.columns()); }

  void run_one(Messages<T>& signal) {
    const Matrix& a = *job_.matrix;
    if (signal.step == 0) {
      signal.v1_by_element = Padded<T>(job_.columns());
      signal.v2_by_element = signal.variance;
    }
    const Eigen::ArrayXd v2 = view(signal.v2_by_element).template cast<double>();
    const Vector r2 = view(signal.r2).template cast<double>();
    work_.noalias() = a * v2.sqrt().matrix().asDiagonal();
    Matrix covariance = lower_gram(work_, Side::kPlain);
    covariance.diagonal().array() +=
        std::max(signal.noise_now, 1e-12 * covariance.diagonal().maxCoeff());
    const std::optional<Matrix> whitener = inverse_factor(std::move(covariance));
    if (!whitener) {
      signal.misfit = NAN;
      return;
    }

    Matrix& whitened = work_ = a;
    lapack::trmm(static_cast<int>(a.rows()), static_cast<int>(a.cols()), whitener->data(),
                 whitened.data());
    const Vector residual =
        *whitener * (VectorOf<T>::Map(signal.y, a.rows()).template cast<double>() - a * r2);
    const Eigen::ArrayXd gain = whitened.colwise().squaredNorm().array().max(1e-12);
    const Eigen::ArrayXd correction = whitened.transpose() * residual;
    const Eigen::ArrayXd v1 = (1 / gain - v2).max(1e-12 * v2 + 1e-30);
    view(signal.r1) = (r2.array() + correction / gain).template cast<T>();
    view(signal.v1_by_element) = v1.template cast<T>();
    signal.v1 = 1 / v1.inverse().mean();
    signal.misfit = (correction.square() / gain).mean();
    this->learn_noise(signal, (whitener->transpose() * residual).squaredNorm(),
                      whitener->squaredNorm());
  }

  Matrix work_;
};

}  // namespace

template <class T>
std::unique_ptr<LinearStep<T>> make_ep_step(const Job<T>& job) {
  return std::make_unique<EpStep<T>>(job);
}

template std::unique_ptr<LinearStep<float>> make_ep_step(const Job<float>&);
template std::unique_ptr<LinearStep<double>> make_ep_step(const Job<double>&);

}  // namespace unmix::recovery
