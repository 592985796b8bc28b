#include "recover/prior_step.h"

#include "recover/starting_prior.h"
#include "recover/validate.h"

namespace unmix::recovery {
namespace {

/// Whether scaling x by positive numbers leaves the bounds as they are.
bool limits_only_the_sign(const Bounds& bounds) {
  return (bounds.lower == 0 || std::isinf(bounds.lower)) &&
         (bounds.upper == 0 || std::isinf(bounds.upper));
}

}  // namespace

template <class T>
PriorStep<T>::PriorStep(const Job<T>& job, const Vector& column_scale)
    : job_(job),
      scale_(padded_copy<T>(Vector(
          column_scale.transpose().replicate(job.layout.parts, job.layout.snapshots).reshaped()))),
      prior_is_scaled_(!scale_.empty() && learns_sparse_prior(job.options) &&
                       job.settings.prior != PriorForm::kOffset &&
                       limits_only_the_sign(job.options.bounds)) {
  if (!job.likelihood.is_additive() && job.options.prior &&
      std::holds_alternative<Constellation>(*job.options.prior))
    widening_ += 1 / std::sqrt(job.rows());
}

template <class T>
Components PriorStep<T>::starting_prior(const Messages<T>& signal) const {
  const PriorForm form = job_.settings.prior;
  if (form == PriorForm::kLevels) return levels_start(job_.findings[signal.index].skew);
  Components prior =
      form != PriorForm::kGiven
          ? sparse_start(static_cast<double>(job_.rows()) / static_cast<double>(job_.columns()))
      : job_.prior->components() != nullptr ? *job_.prior->components()
                                            : Components{};
  if (form != PriorForm::kOffset) prior.bounds = signal.bounds;
  return prior;
}

template <class T>
void PriorStep<T>::start(Messages<T>& signal) {
  const std::size_t size = job_.columns();
  Iterate<T>& now = signal.now;
  now.prior = starting_prior(signal);
  now.centre = 0;
  now.r1.fill(0);
  now.v1_by_element = {};
  now.v1 = 1e8 * (job_.learns_prior() ? signal.power : 1);
  if (job_.learns_prior())
    now.prior.rescale(std::sqrt(signal.power / now.prior.power(job_.layout.parts)));
  if (job_.prior->is_distribution()) {
    denoise(std::array{&now}, !scale_.empty() && !prior_is_scaled_, nullptr);
  } else {
    now.mean.fill(0);
    now.variance.fill(static_cast<T>(now.mean_variance = signal.power));
  }
  if (signal.x0.empty()) return;
  now.mean = signal.x0;
  if (!scale_.empty()) view(now.mean.data(), size) *= view(scale_.data(), size);
}

template <class T>
void PriorStep<T>::denoise_and_learn() {
  const bool unscales = !scale_.empty() && !prior_is_scaled_;
  const Components* const given = job_.prior->components();
  if (!job_.learns_prior() && !(job_.proposes && given != nullptr))
    return denoise(iterates_, unscales, nullptr);
  // Levels overlap, so EM needs more steps to follow the pseudo-data.
  const int rounds = job_.settings.prior == PriorForm::kLevels ? 3 : 1;
  for (Iterate<T>* now : iterates_) {
    const bool moves_means = job_.layout.parts == 1 && !now->prior.is_spike_and_slabs();
    for (int round = 0; round < rounds; ++round) {
      if (!job_.learns_prior()) now->prior = *given;
      MixtureSums sums;
      denoise({&now, 1}, unscales, &sums);
      now->prior.learn(sums, moves_means);
    }
    if (job_.settings.prior == PriorForm::kOffset) move_centre(*now);
  }
}

template <class T>
void PriorStep<T>::denoise(std::span<Iterate<T>* const> iterates, bool unscales, MixtureSums* sums,
                           double* log_evidence) {
  const std::size_t size = job_.columns();
  const auto scale = view(scale_.data(), scale_.empty() ? 0 : size);
  Scratch scratch;
  steps_.clear();
  for (Iterate<T>* now : iterates) {
    Noisy<T> noisy{now->r1, now->v1 * widening_,
                   now->v1_by_element.empty() ? nullptr : now->v1_by_element.data()};
    if (unscales || now->centre != 0.0) {
      const RowList<T> own = take_rows<T>(scratch, 2, size);
      auto r = view(own[0], size) = view(noisy.r, size);
      if (unscales) {
        r /= scale;
        noisy.variance =
            (view(own[1], size) = static_cast<T>(noisy.variance) / scale.square()).mean();
        noisy.variances = own[1];
      }
      shift_elements(-now->centre, job_.layout, own[0]);
      noisy.r = own[0];
    }
    steps_.push_back({noisy,
                      {now->mean, now->variance, now->active},
                      job_.learns_prior() ? &now->prior : nullptr,
                      sums,
                      log_evidence});
  }
  job_.prior->denoise(steps_);
  for (std::size_t i = 0; i < iterates.size(); ++i) {
    Iterate<T>& now = *iterates[i];
    now.mean_variance = steps_[i].mean_variance;
    shift_elements(now.centre, job_.layout, now.mean.data());
    if (!unscales) continue;
    view(now.mean.data(), size) *= scale;
    now.mean_variance = (view(now.variance.data(), size) *= scale.square()).mean();
  }
}

/// A step up the likelihood of the centre, whose slope is the sum of (r1 - mean) / v1.
template <class T>
void PriorStep<T>::move_centre(Iterate<T>& now) const {
  const std::size_t size = job_.columns();
  Eigen::ArrayX<T> pull = view(now.r1.data(), size) - view(now.mean.data(), size);
  if (!scale_.empty()) pull *= view(scale_.data(), size);
  double curvature = 0;
  for (const Component& each : now.prior.list)
    curvature += each.weight * now.v1 / (each.variance + now.v1);
  now.centre += sum_over_elements(pull, job_.layout) /
                (curvature * static_cast<double>(job_.layout.elements * job_.layout.snapshots));
}

/// Signs alone say nothing of the scale, which would drift.
template <class T>
void PriorStep<T>::hold_scale(Messages<T>& signal) const {
  if (job_.learns_prior() && !job_.likelihood.reveals_scale())
    signal.now.prior.rescale(std::sqrt(signal.power / signal.now.prior.power(job_.layout.parts)));
}

template <class T>
ZerosSummary PriorStep<T>::summarise_zeros(const Iterate<T>& now) const {
  if (!now.prior.is_spike_and_slabs()) return {};
  const auto [elements, parts, snapshots] = job_.layout;
  const std::size_t size = job_.columns();
  Scratch scratch;
  auto noise = view(scratch.take<T>(size), size) = view(now.r1.data(), size);
  if (scale_.empty())
    shift_elements(-now.centre, job_.layout, noise.data());
  else if (now.centre != 0.0)
    noise -= view(now.mean.data(), size);
  if (now.v1_by_element.empty())
    noise *= static_cast<T>(1 / std::sqrt(now.v1));
  else
    noise *= view(now.v1_by_element.data(), size).rsqrt();

  // Each element's energy is chi-squared, with a degree of freedom for each of its reals.
  auto is_zero = view(scratch.take<T>(size), size) = 1 - view(now.active.data(), size);
  if (!scale_.empty())
    is_zero = (view(scale_.data(), size) == T(kZeroColumnScale)).select(0, is_zero);
  const auto freedom = static_cast<double>(parts * snapshots);
  const double count = is_zero.sum() / freedom;
  if (!(count > 1)) return {};
  const double mean = std::abs(sum_over_elements(is_zero * noise, job_.layout));
  // This also keeps the fourth powers of large entries, which have no weight, from overflowing.
  noise = noise.square().min(T(1e6));
  const double first = (is_zero * noise).sum() / count;
  double second = 0;
  if (freedom == 1) {
    second = (is_zero * noise.square()).sum() / count;
  } else {
    const Eigen::ArrayX<T> energies = sum_by_element(noise, job_.layout);
    second = (is_zero(Eigen::seqN(0, elements, parts)) * energies.square()).sum() / count;
  }
  const double excess = second / (first * first * (1 + 2 / freedom)) - 1;
  return {excess, excess * std::sqrt(count * freedom * (freedom + 2) / 8),
          mean / std::sqrt(count * first)};
}

/// A prior learned on columns of equal norm leaves some noise in each, which a faint column would
/// magnify. So the last step is taken again with the prior on x itself, and that stands unless the
/// pseudo-data are decisively likelier the other way.
template <class T>
bool PriorStep<T>::prefers_prior_on_x(Iterate<T>& now) {
  const std::size_t size = job_.columns();
  double scaled_evidence = 0;
  denoise(std::array{&now}, false, nullptr, &scaled_evidence);
  Iterate<T> on_x = now;
  const auto active = view(now.active.data(), size);
  on_x.prior.rescale(std::sqrt(active.sum() / (active * view(scale_.data(), size).square()).sum()));
  double evidence = 0;
  denoise(std::array{&on_x}, true, nullptr, &evidence);
  evidence -= view(scale_.data(), size).log().sum();  // The density of r1, not of r1 over the scale
  if (!(evidence > scaled_evidence - std::log(size))) return false;
  now = std::move(on_x);
  return true;
}

/// The error bars allow for the signals on which v1 falls furthest short, since those hold nearly
/// all the wrong symbols.
template <class T>
void PriorStep<T>::widen_final_variance(Iterate<T>& now) {
  constexpr double kDeviations = 7;
  Iterate<T> wide = now;
  wide.v1 *= 1 + kDeviations * (widening_ - 1);
  denoise(std::array{&wide}, !scale_.empty(), nullptr);
  now.variance = wide.variance;
}

/// Nothing is known of the element of a zero column but its prior.
template <class T>
void PriorStep<T>::restore_unmeasured(const Iterate<T>& now, Answer<T>& answer) const {
  const Vector& energies = job_.a.column_energies();
  if (energies.minCoeff() > 0 || !job_.prior->is_distribution()) return;
  Answer<T> unknown(job_.columns());
  unknown.active.fill(1);
  job_.prior->moments({unknown.x, unknown.var, unknown.active},
                      job_.learns_prior() ? &now.prior : nullptr);
  shift_elements(now.centre, job_.layout, unknown.x.data());
  for (std::size_t i = 0; i < job_.columns(); ++i) {
    if (energies[static_cast<Index>(job_.layout.element_of(i))] > 0) continue;
    for (const auto field : {&Answer<T>::x, &Answer<T>::var, &Answer<T>::active})
      (answer.*field).data()[i] = (unknown.*field).data()[i];
  }
}

template <class T>
void PriorStep<T>::finish(Messages<T>& signal) {
  Iterate<T>& now = signal.now;
  Answer<T>& answer = signal.answer;
  if (widening_ > 1) widen_final_variance(now);
  answer.prior_is_scaled = prior_is_scaled_ && !prefers_prior_on_x(now);
  std::swap(answer.x, now.mean);
  std::swap(answer.var, now.variance);
  answer.active = now.active;
  answer.noise = now.noise;
  answer.left_out_error = now.left_out_error;
  answer.prior = now.prior;
  for (Component& component : answer.prior.list) component.mean += now.centre;
  if (!job_.likelihood.reveals_scale() && now.prior.is_spike_and_slabs()) {
    // Only the prior tells the size of x, and it tells that as well as so many Gaussians can.
    view(answer.var.data(), job_.columns()) +=
        view(answer.x.data(), job_.columns()).square() /
        (2 * view(now.active.data(), job_.columns()).sum() + 1);
  }
  if (scale_.empty()) return;
  const auto scale = view(scale_.data(), job_.columns());
  view(answer.x.data(), job_.columns()) /= scale;
  view(answer.var.data(), job_.columns()) /= scale.square();
  restore_unmeasured(now, answer);
}

template <class T>
double PriorStep<T>::negligible(const Iterate<T>& now) const {
  if (!job_.likelihood.is_additive() || !now.prior.is_spike_and_slabs() || now.centre != 0.0)
    return 0;
  return std::sqrt(3 * job_.settings.tol.value_or(kDefaultTol) * now.mean_variance);
}

template class PriorStep<float>;
template class PriorStep<double>;

}  // namespace unmix::recovery
