// EP's linear step: the exact Gaussian posterior, with a variance for each element.
#include "recover/linear_step.h"

namespace unmix::recovery {
namespace {

/// `E` is double, or for complex signals complex, whose two parts share a variance.
template <class T, class E>
class EpStep final : public LinearStep<T> {
  using LinearStep<T>::job_;
  static constexpr int kParts = sizeof(E) / sizeof(double);

 public:
  EpStep(const Job<T>& job, MatrixOf<E> a) : LinearStep<T>(job), a_(std::move(a)) {}

  void run(Flight<T> signals) override {
    for (Messages<T>* signal : signals) {
      heartbeat();
      run_one(*signal);
    }
  }

  /// Where the site's precision would be negative, or nearly so, it is held at a small one.
  void feed_back(Messages<T>& signal) override {
    const auto v1 = view(signal.v1_by_element);
    const Eigen::ArrayX<T> slope =
        (for_each_part(by_element(signal.variance)).template cast<T>() / v1)
            .max(T(1e-6))
            .min(T(0.9));
    const auto kept = static_cast<T>(signal.damping);
    view(signal.r2) = kept * view(signal.r2) +
                      (1 - kept) * (view(signal.mean) - slope * view(signal.r1)) / (1 - slope);
    view(signal.v2_by_element) =
        (kept * view(signal.v2_by_element).sqrt() + (1 - kept) * (v1 * slope / (1 - slope)).sqrt())
            .square();
  }

 private:
  auto view(Padded<T>& vector) const { return Eigen::ArrayX<T>::Map(vector, job_.columns()); }

  Eigen::ArrayXd by_element(Padded<T>& variances) const {
    return view(variances).reshaped(kParts, a_.cols()).colwise().mean().template cast<double>();
  }
  static Eigen::ArrayXd for_each_part(const Eigen::ArrayXd& values) {
    return values.transpose().replicate<kParts, 1>().reshaped();
  }
  static VectorOf<E> numbers_in(const T* parts, Index size) {
    VectorOf<E> numbers(size);
    std::copy_n(parts, size * kParts, reinterpret_cast<double*>(numbers.data()));
    return numbers;
  }

  void run_one(Messages<T>& signal) {
    if (signal.step == 0) {
      signal.v1_by_element = Padded<T>(job_.columns());
      signal.v2_by_element = signal.variance;
    }
    const Eigen::ArrayXd v2 = by_element(signal.v2_by_element);
    const VectorOf<E> r2 = numbers_in(signal.r2, a_.cols());
    work_.noalias() = a_ * v2.sqrt().matrix().asDiagonal();
    MatrixOf<E> covariance = lower_gram(work_, Side::kPlain);
    covariance.diagonal().array() +=
        std::max(signal.noise_now, 1e-12 * covariance.diagonal().real().maxCoeff());
    const std::optional<MatrixOf<E>> whitener = inverse_factor(std::move(covariance));
    if (!whitener) {
      signal.misfit = NAN;
      return;
    }

    MatrixOf<E>& whitened = work_ = a_;
    lapack::trmm(static_cast<int>(a_.rows()), static_cast<int>(a_.cols()), whitener->data(),
                 whitened.data());
    const VectorOf<E> residual = *whitener * (numbers_in(signal.y, a_.rows()) - a_ * r2);
    const Eigen::ArrayXd gain = whitened.colwise().squaredNorm().array().max(1e-12);
    const Eigen::ArrayX<E> correction = whitened.adjoint() * residual;
    const Eigen::ArrayX<E> r1 = r2.array() + correction / gain;
    const Eigen::ArrayXd v1 = (1 / gain - v2).max(1e-12 * v2 + 1e-30);
    std::copy_n(reinterpret_cast<const double*>(r1.data()), job_.columns(), signal.r1.data());
    view(signal.v1_by_element) = for_each_part(v1).template cast<T>();
    signal.v1 = 1 / v1.inverse().mean();
    signal.misfit = (correction.abs2() / gain).mean() / kParts;
    this->learn_noise(signal, (whitener->adjoint() * residual).squaredNorm(),
                      kParts * whitener->squaredNorm());
  }

  MatrixOf<E> a_;
  MatrixOf<E> work_;
};

}  // namespace

template <class T>
std::unique_ptr<LinearStep<T>> make_ep_step(const Job<T>& job) {
  if (job.prior.parts == 1) return std::make_unique<EpStep<T, double>>(job, *job.matrix);
  return std::make_unique<EpStep<T, std::complex<double>>>(job, as_complex(*job.matrix));
}

template std::unique_ptr<LinearStep<float>> make_ep_step(const Job<float>&);
template std::unique_ptr<LinearStep<double>> make_ep_step(const Job<double>&);

}  // namespace unmix::recovery
