// The scalar step for a block: what the constellations and the bit priors say of each unknown.
#pragma once

#include "core/scratch.h"
#include "detect/faults.h"
#include "model/alphabet_posterior.h"
#include "model/pam_posterior.h"
#include "simd/load_lanes.h"

UNMIX_KERNEL_BEGIN

/// One axis of one stream: an unknown of the real model.
struct Axis {
  std::size_t stream;
  std::size_t part;  ///< 0 for the real part, 1 for the imaginary
};

/// An unknown is a stream (`E` complex) or an axis (`E` real). An axis reports twice its variance,
/// that of a circular Gaussian with the same spread along it, so that both obey the same equations.
/// So does a stream of a real problem.
template <class V>
class Symbols {
  using T = typename V::Scalar;
  using C = Complex<V>;

 public:
  UNMIX_HD Symbols(const Job& job, Scratch& scratch)
      : job_(job),
        bits_(job.plan.bits_per_symbol),
        modulations_(scratch.take<const Modulation<T>*>(job.streams)),
        axes_(scratch.take<Axis>(2 * job.streams)),
        prior_llr_(job.inputs[kPrior] ? scratch.take<V>(job.streams * bits_) : nullptr),
        work_(scratch.take<V>(std::size_t{1} << bits_)) {
    for (std::size_t k = 0; k < job.streams; ++k) {
      modulations_[k] = &job.plan.modulation<T>(k);
      for (std::size_t part = 0; part < modulation(k).axes.size(); ++part) {
        axes_[axis_count_++] = {k, part};
      }
    }
    if (!has_priors() && job.plan.all_on_one_grid) grid_ = modulation(0).axes[0].grid;
  }

  UNMIX_HD void load_block(const Tile& tile, Faults<V>& faults) {
    if (!has_priors()) return;
    load_lanes(job_.inputs[kPrior], tile.layout(kPrior), prior_llr_);
    for (std::size_t k = 0; k < job_.streams; ++k) {
      for (const std::size_t position : modulation(k).plane.bit_position) {
        faults.require(abs(prior_llr(k)[position]) >= 0, Status::kInvalidInput);
      }
    }
  }

  UNMIX_HD bool has_priors() const { return prior_llr_ != nullptr; }
  /// Whether all axes have the same levels and priors.
  UNMIX_HD bool are_alike() const { return grid_.has_value(); }
  UNMIX_HD const V* prior_llr(std::size_t stream) const {
    return has_priors() ? prior_llr_ + stream * bits_ : nullptr;
  }
  UNMIX_HD const Modulation<T>& modulation(std::size_t stream) const {
    return *modulations_[stream];
  }
  /// The number of different constellations, and which of them a stream has.
  UNMIX_HD std::size_t constellations() const { return std::get<0>(job_.plan.tables).size(); }
  UNMIX_HD std::size_t constellation_of(std::size_t stream) const {
    return job_.plan.table_index(stream);
  }
  UNMIX_HD const Axis& axis(std::size_t unknown) const { return axes_[unknown]; }

  template <class E>
  UNMIX_HD std::size_t unknowns() const {
    return kIsComplex<E> ? job_.streams : axis_count_;
  }

  template <class E>
  UNMIX_HD const Alphabet<T>& alphabet(std::size_t unknown) const {
    return kIsComplex<E> ? modulation(unknown).plane
                         : modulation(axis(unknown).stream).axes[axis(unknown).part];
  }

  template <class E>
  HWY_INLINE AlphabetPosterior<E> posterior(const Alphabet<T>& values, std::size_t stream) const {
    return {values, prior_llr(stream), work_};
  }

  template <class E>
  HWY_INLINE AlphabetPosterior<E> posterior(std::size_t unknown) const {
    return posterior<E>(alphabet<E>(unknown), kIsComplex<E> ? unknown : axis(unknown).stream);
  }

  HWY_INLINE Moments<V> moments(std::size_t unknown, const Gaussian<V>& message) const {
    const Moments<V> result = posterior<V>(unknown).moments_given(message);
    return {result.mean, 2 * result.variance};
  }

  HWY_INLINE Moments<C> moments(std::size_t stream, const Gaussian<C>& message) const {
    const auto& axes = modulation(stream).axes;
    if (axes.empty()) return posterior<C>(stream).moments_given(message);
    const Moments<V> re =
        posterior<V>(axes[0], stream).moments_given({message.shift.re, message.precision});
    if (axes.size() == 1) return {C(re.mean), re.variance * (job_.is_real ? 2 : 1)};
    const Moments<V> im =
        posterior<V>(axes[1], stream).moments_given({message.shift.im, message.precision});
    return {C(re.mean, im.mean), re.variance + im.variance};
  }

  /// The moments of every unknown, from its message with the precision times `sharpness`.
  template <class E>
  UNMIX_HD void all_moments(const Gaussian<E>* messages, V sharpness, Moments<E>* result) const {
    const std::size_t count = unknowns<E>();
    if (!grid_) {
      for (std::size_t i = 0; i < count; ++i)
        result[i] = moments(i, widened(messages[i], sharpness));
      return;
    }
    const PamGrid<T> grid = *grid_;
    for (std::size_t first = 0; first < count; first += kBundled / kParts<E>) {
      Gaussian<Bundle<V>> axes;
      UNMIX_FOR(j, 0, kBundled) {
        const Gaussian<E>& message = messages[std::min(first + j / kParts<E>, count - 1)];
        axes.shift.part[j] = component(message.shift, j % kParts<E>) * sharpness;
        axes.precision.part[j] = message.precision * sharpness;
      }
      const auto [mean, variance] = pam_moments(grid, axes);
      UNMIX_FOR(j, 0, kBundled) {
        Moments<E>& target = result[std::min(first + j / kParts<E>, count - 1)];
        component(target.mean, j % kParts<E>) = mean.part[j];
        target.variance = variance.part[j] + variance.part[j ^ (kParts<E> - 1)];
      }
    }
  }

  template <class E>
  HWY_INLINE Moments<E> prior_moments(std::size_t unknown) const {
    return has_priors() ? moments(unknown, Gaussian<E>{zero<E>(), 0}) : uniform_moments<E>(unknown);
  }

  template <class E>
  HWY_INLINE Moments<E> uniform_moments(std::size_t unknown) const {
    const Alphabet<T>& values = alphabet<E>(unknown);
    const typename Alphabet<T>::Point mean{values.mean.real(), values.mean.imag(), 0, 0};
    return {value_of<E>(mean), values.variance * (kIsComplex<E> && !job_.is_real ? 1 : 2)};
  }

 private:
  const Job& job_;
  std::size_t bits_;
  const Modulation<T>** modulations_;
  Axis* axes_;
  std::size_t axis_count_ = 0;
  V* prior_llr_;
  V* work_;
  std::optional<PamGrid<T>> grid_;
};

UNMIX_KERNEL_END
