#include "recover/scalar_step.h"

#include "recover/starting_prior.h"

namespace unmix::recovery {
namespace {

template <class T>
auto view(T* values, std::size_t size) {
  using Array = Eigen::ArrayX<std::remove_const_t<T>>;
  return Array::Map(values, static_cast<Index>(size));
}

/// The variance is the noise times the mean slope, which a random perturbation shows.
void probe_variance(const Denoiser& denoiser, const std::vector<double>& noisy,
                    const std::vector<double>& noise, const std::vector<double>& mean,
                    std::vector<double>& variance) {
  const std::size_t size = noisy.size() / noise.size();
  const std::size_t elements = variance.size() / noise.size();
  Eigen::ArrayXd probe(size);
  RandomStream(0).fill_normal(probe.data(), size);
  probe = probe.sign();
  std::vector<double> nudged = noisy;
  std::vector<double> moved(noisy.size());
  const auto length = [&](std::size_t i) { return 0.1 * std::sqrt(noise[i]); };
  for (std::size_t i = 0; i < noise.size(); ++i) view(&nudged[i * size], size) += length(i) * probe;
  denoiser.denoise(nudged, noise, moved, variance);
  for (std::size_t i = 0; i < noise.size(); ++i) {
    const double slope =
        ((view(&moved[i * size], size) - view(&mean[i * size], size)) * probe).mean() / length(i);
    view(&variance[i * elements], elements) = noise[i] * std::max(slope, 0.0);
  }
}

}  // namespace

template <class T>
ScalarStep<T>::ScalarStep(const Job<T>& job)
    : job_(job), scale_(job.options.prior ? job.column_scale() : nullptr) {
  if (scale_ != nullptr) unscaled_ = unscaled_variance_ = Padded<T>(job.columns());
}

template <class T>
Components ScalarStep<T>::starting_prior(const Messages<T>& signal) const {
  if (job_.options.prior) {
    Components given = job_.prior.shared;
    const double factor = job_.prior.unit / signal.unit;
    given.bounds = {given.bounds.lower * factor, given.bounds.upper * factor};
    return given;
  }
  if (!signal.richer)
    return sparse_start(static_cast<double>(job_.rows()) / static_cast<double>(job_.columns()));
  if (job_.prior.parts == 2) return heavy_tailed_start();
  const auto best = view(signal.x.data(), job_.columns());
  return levels_start(best.cube().sum() / best.abs().cube().sum());
}

template <class T>
void ScalarStep<T>::start(Messages<T>& signal) {
  signal.r1.fill(0);
  signal.v1_by_element = {};
  Components& prior = signal.prior_now = starting_prior(signal);
  if (job_.learns_prior()) prior.rescale(std::sqrt(signal.power / prior.power(job_.prior.parts)));
  if (job_.prior.is_distribution()) {
    signal.v1 = 1e8 * (job_.learns_prior() ? signal.power : 1);
    denoise(signal, nullptr);
  } else {
    signal.mean.fill(0);
    signal.variance.fill(static_cast<T>(signal.mean_variance = signal.power));
  }
  signal.v2 = signal.mean_variance;
  if (job_.problem.x0) signal.mean = signal.start;
  signal.r2 = signal.mean;
}

template <class T>
void ScalarStep<T>::run(Flight<T> signals) {
  if (const auto* denoiser = std::get_if<Denoiser>(&job_.prior.prior))
    return call_denoiser(*denoiser, signals);
  for (Messages<T>* signal : signals) denoise_and_learn(*signal);
}

template <class T>
void ScalarStep<T>::denoise_and_learn(Messages<T>& signal) {
  if (!job_.learns_prior() && !job_.proposes) return denoise(signal, nullptr);
  Components& prior = signal.prior_now;
  const bool moves_means = job_.prior.parts == 1 && !prior.is_bernoulli_gaussian();
  for (int round = 0; round < (signal.richer ? 3 : 1); ++round) {
    if (job_.proposes) prior = job_.prior.shared;
    MixtureSums sums;
    denoise(signal, &sums);
    prior.learn(sums, moves_means);
  }
  // Signs alone say nothing of the scale, which would drift.
  if (job_.options.quantiser && job_.options.quantiser->thresholds == std::vector{0.0} &&
      !job_.proposes) {
    prior.rescale(std::sqrt(signal.power / prior.power(job_.prior.parts)));
  }
}

template <class T>
void ScalarStep<T>::denoise(Messages<T>& signal, MixtureSums* sums) {
  const std::size_t size = job_.columns();
  const T* const variances = signal.v1_by_element.empty() ? nullptr : signal.v1_by_element.data();
  Noisy<T> noisy{signal.r1, signal.v1, variances, size, job_.prior.parts};
  if (scale_ != nullptr) {
    view(unscaled_.data(), size) = view(noisy.r, size) / view(scale_, size);
    view(unscaled_variance_.data(), size) = static_cast<T>(signal.v1) / view(scale_, size).square();
    noisy.r = unscaled_;
    noisy.variances = unscaled_variance_;
  }
  signal.mean_variance =
      job_.prior.denoise(signal.prior_now, noisy, {signal.mean, signal.variance}, sums);
  if (scale_ == nullptr) return;
  view(signal.mean.data(), size) *= view(scale_, size);
  signal.mean_variance = (view(signal.variance.data(), size) *= view(scale_, size).square()).mean();
}

template <class T>
void ScalarStep<T>::call_denoiser(const Denoiser& denoiser, Flight<T> signals) const {
  const std::size_t size = job_.columns();
  const std::size_t parts = job_.prior.parts;
  const Eigen::ArrayXd scale = scale_ != nullptr ? view(scale_, size).template cast<double>().eval()
                                                 : Eigen::ArrayXd::Ones(static_cast<Index>(size));
  std::vector<double> noisy(signals.size() * size);
  std::vector<double> noise;
  for (Messages<T>* signal : signals) {
    view(&noisy[noise.size() * size], size) =
        view(signal->r1.data(), size).template cast<double>() / scale;
    noise.push_back(signal->v1 * static_cast<double>(parts) * scale.square().inverse().mean());
  }
  std::vector<double> mean(noisy.size());
  std::vector<double> variance(noisy.size() / parts);
  if (!denoiser.denoise(noisy, noise, mean, variance))
    probe_variance(denoiser, noisy, noise, mean, variance);
  for (std::size_t i = 0; i < signals.size(); ++i) {
    Messages<T>& signal = *signals[i];
    view(signal.mean.data(), size) = (view(&mean[i * size], size) * scale).template cast<T>();
    for (std::size_t j = 0; j < size; ++j) {
      signal.variance.data()[j] =
          static_cast<T>(variance[(i * size + j) / parts] / noise[i] * signal.v1);
    }
    signal.mean_variance = view(signal.variance.data(), size).mean();
  }
}

template class ScalarStep<float>;
template class ScalarStep<double>;

}  // namespace unmix::recovery
