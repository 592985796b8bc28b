// A learned sparse prior starts with one slab, which entries far larger than the rest would take
// for themselves, leaving the rest to the noise. It gains a slab for each further size that shows.
#pragma once

#include "recover/messages.h"

namespace unmix::recovery {

/// Given the answer's summary of its zeros.
template <class T>
bool may_miss_small_entries(const Job<T>& job, const Messages<T>& signal) {
  constexpr double kNearNoise = 100;  // In energy
  const Iterate<T>& now = signal.now;
  const std::vector<Component>& list = now.prior.list;
  if (!job.learns_prior() || !now.prior.is_spike_and_slabs() ||
      list.size() == Mixture::kMaxComponents || now.v1 < kNearNoise * kLeastNoise<T> * signal.power)
    return false;
  // With a non-zero for every other measurement, a slab near the noise would only replace it.
  if (2 * (1 - list[0].weight) * static_cast<double>(job.columns()) >
      static_cast<double>(job.rows()))
    return false;

  // Small entries that were taken for noise show only faintly, as kurtosis. The fewer entries the
  // slabs expect near the noise, the less they have tested that, and the less of a hint is needed.
  double near_noise = 0;
  for (const Component& slab : std::span(list).subspan(1)) {
    near_noise += slab.weight * static_cast<double>(job.layout.elements) *
                  std::sqrt(std::min(kNearNoise * now.v1 / slab.variance, 1.0));
  }
  return signal.answer.zeros.kurtosis_z > std::min(3.5, 2.4 + std::log(near_noise));
}

/// Its variance is the one that would explain the kurtosis, or at least twice the noise.
template <class T>
void add_slab(Messages<T>& signal) {
  constexpr double kShare = 0.15;  // Of the spike's weight
  std::vector<Component>& list = signal.now.prior.list;
  const double ratio =
      std::max(std::sqrt(std::max(signal.answer.zeros.excess_kurtosis, 0.0) / kShare), 2.0);
  list.push_back({kShare * list[0].weight, 0, ratio * signal.now.v1});
  list[0].weight *= 1 - kShare;
}

}  // namespace unmix::recovery
