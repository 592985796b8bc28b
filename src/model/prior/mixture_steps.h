// The scalar step under a mixture: in closed form, in general, and over snapshots.
#pragma once

#include "model/prior/mixture_posterior.h"
#include "simd/product.h"

UNMIX_KERNEL_BEGIN

/// A spike and one Gaussian need only one exponential.
template <class T>
void denoise_bernoulli_gaussian(const Component& slab, const Layout& layout, Denoising<T>& signal) {
  using V = Lane<T>;
  using W = Wide<T>;
  const Noisy<T> noisy = signal.noisy;
  const Estimate<T> estimate = signal.estimate;
  const std::size_t parts = layout.parts;
  const double gain = slab.variance / (slab.variance + noisy.variance);
  const V slab_variance = gain * noisy.variance;
  const V steepness = gain / (2 * noisy.variance);
  const V log_odds =
      std::clamp(std::log((1 - slab.weight) / slab.weight) +
                     0.5 * static_cast<double>(parts) * std::log1p(slab.variance / noisy.variance),
                 -1e4, 1e4);
  MomentWriter<T> writer(layout);
  W count = 0;
  W energy = 0;
  for (const auto at : sweep<T>(layout.size())) {
    const W r = at(noisy.r);
    const W odds = exp(
        min(neg_mul_add(sum_of_parts(r * r, parts), steepness, log_odds), -kLowestExponent<V> / 2));
    const W share = 1 / (1 + odds);
    const W slab_mean = r * gain;
    const W mean = share * slab_mean;
    writer.put(at, estimate, mean, mul_add(mean * odds, mean, share * slab_variance));
    if (estimate.active != nullptr) at.put(estimate.active, share);
    count += at.only(share);
    energy += at.only(mean * slab_mean);
  }
  signal.mean_variance = writer.mean_variance();
  if (signal.sums == nullptr) return;
  const double active = total(count);
  (*signal.sums)[0] = {std::max(static_cast<double>(layout.size()) - active, 0.0), 0, 0};
  (*signal.sums)[1] = {active, 0, total(energy) + active * gain * noisy.variance};
}

/// An element draws one component for all its snapshots, so the evidence of each counts for all.
/// `snapshots` holds where each one's estimate goes, and `r` its pseudo-data.
template <class T>
void denoise_mixture(MixturePosterior<T> posterior, const Layout& layout, Denoising<T>& signal,
                     std::span<const T* const> r, std::span<const Estimate<T>> snapshots) {
  using V = Lane<T>;
  MomentWriter<T> writer(layout);
  MomentSums<T> sums(posterior);
  double log_evidence = 0;
  for (const auto at : sweep<T, V>(layout.snapshot_size())) {
    const V variance = noise_at(at, signal.noisy);
    if (at.offset == 0 || signal.noisy.variances != nullptr || posterior.differs_by_element())
      posterior.prepare(at, variance);
    posterior.start();
    for (const T* snapshot : r) posterior.observe(at(snapshot), variance);
    posterior.normalise();
    for (std::size_t l = r.size(); l-- > 0;) {
      if (l + 1 < r.size()) posterior.observe_again(at(r[l]), variance);
      const Moments<V> moments = posterior.moments();
      writer.put(at, snapshots[l], moments.mean, moments.variance);
      if (snapshots[l].active != nullptr) at.put(snapshots[l].active, posterior.active());
      if (signal.sums != nullptr) sums.add(at);
    }
    if (signal.log_evidence != nullptr) log_evidence += total(at.only(posterior.log_evidence()));
  }
  signal.mean_variance = writer.mean_variance();
  if (signal.sums != nullptr) sums.write(*signal.sums);
  if (signal.log_evidence != nullptr)
    *signal.log_evidence = log_evidence / static_cast<double>(layout.parts);
}

/// Snapshots lie end to end, so each is moved to padded memory of its own and back.
template <class T>
void denoise_snapshots(const MixturePosterior<T>& posterior, const Layout& layout,
                       Denoising<T>& signal) {
  const std::size_t size = layout.snapshot_size();
  Scratch scratch;
  const RowList<T> r = take_rows<T>(scratch, layout.snapshots, size);
  std::vector<Estimate<T>> estimates;
  for (std::size_t l = 0; l < layout.snapshots; ++l) {
    std::copy_n(signal.noisy.r + l * size, size, r[l]);
    const RowList<T> own = take_rows<T>(scratch, 3, size);
    estimates.push_back({own[0], own[1], own[2]});
  }
  denoise_mixture<T>(posterior, layout, signal, r, estimates);
  for (std::size_t l = 0; l < layout.snapshots; ++l) {
    for (const auto field : {&Estimate<T>::mean, &Estimate<T>::variance, &Estimate<T>::active}) {
      if (signal.estimate.*field != nullptr)
        std::copy_n(estimates[l].*field, size, signal.estimate.*field + l * size);
    }
  }
}

UNMIX_KERNEL_END
