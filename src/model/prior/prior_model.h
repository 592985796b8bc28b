// What every prior provides: its scalar step, in working units and part by part, so that a complex
// element is two reals of half its variance. A kind is one file, and a line in kernel.cpp.
#pragma once

#include <memory>

#include "core/padded.h"
#include "core/refuse.h"
#include "model/prior/components.h"
#include "simd/random.h"

namespace unmix {

/// How a problem's unknowns lie in memory: snapshot after snapshot, with parts interleaved.
struct Layout {
  std::size_t elements;
  std::size_t parts;
  std::size_t snapshots = 1;  ///< Signals that share a support

  std::size_t snapshot_size() const { return elements * parts; }
  std::size_t size() const { return snapshots * snapshot_size(); }
  /// The element that the real number at this index belongs to.
  std::size_t element_of(std::size_t real) const { return real / parts % elements; }
};

/// Adds `offset` to every element.
template <class T>
void shift_elements(std::complex<double> offset, const Layout& layout, T* values) {
  for (std::size_t i = 0; offset != 0.0 && i < layout.size(); i += layout.parts) {
    values[i] += static_cast<T>(offset.real());
    if (layout.parts == 2) values[i + 1] += static_cast<T>(offset.imag());
  }
}

/// r = x + Gaussian noise.
template <class T>
struct Noisy {
  const T* r;
  double variance;
  const T* variances = nullptr;  ///< If not null, one for each real instead
};

/// Both parts of a complex element get the same variance, and the same probability.
template <class T>
struct Estimate {
  T* mean;
  T* variance;
  T* active = nullptr;  ///< The probability of not being 0. A prior with no zeros leaves it alone
};

/// One signal's scalar step.
template <class T>
struct Denoising {
  Noisy<T> noisy;
  Estimate<T> estimate;
  // These three are for a mixture, and optional.
  const Components* learned = nullptr;  ///< In place of the components that were given
  MixtureSums* sums = nullptr;
  double* log_evidence = nullptr;  ///< ln p(r), less a constant

  double mean_variance = 0;  ///< Of the posterior
};

template <class T>
class PriorModel {
 public:
  explicit PriorModel(const Layout& layout) : layout(layout) {}
  virtual ~PriorModel() = default;

  /// The posterior moments of each signal.
  virtual void denoise(std::span<Denoising<T>> signals) const = 0;
  /// Whether it has moments of its own and can be drawn from, which a mere denoiser cannot.
  virtual bool is_distribution() const { return false; }
  /// Draws one signal, in working units.
  virtual void draw(RandomStream&, T*) const {
    refuse("signals cannot be drawn from a denoiser; give a prior that is a distribution");
  }
  /// Null unless it is a mixture that all elements share.
  virtual const Components* components() const { return nullptr; }
  /// Whether it suits x of any size, so that the working unit may follow y.
  virtual bool is_scale_free() const { return false; }
  /// Whether it is the caller's function, which must get the whole batch on the calling thread.
  virtual bool calls_back() const { return false; }

  /// Returns the mean variance.
  double denoise_one(Denoising<T> signal) const {
    denoise({&signal, 1});
    return signal.mean_variance;
  }
  /// The prior's own moments, which are the posterior's under overwhelming noise.
  double moments(const Estimate<T>& estimate, const Components* learned = nullptr) const {
    const Padded<T> zeros(layout.size());
    const double power = learned != nullptr ? learned->power(layout.parts) : 1;
    return denoise_one({{zeros, 1e12 * power}, estimate, learned});
  }

  const Layout layout;
  double unit = 1;  ///< The caller's x over ours
};

template <class T>
using PriorPointer = std::shared_ptr<const PriorModel<T>>;

/// Checks `prior` for a signal of this layout.
template <class T>
PriorPointer<T> make_prior(const Prior& prior, const Layout& layout);

bool is_complex(const Prior& prior);
void check(const Bounds& bounds, std::size_t parts);

/// Redraws until a value lies within the bounds.
template <class Draw>
double draw_within(const Bounds& bounds, const Draw& draw) {
  for (int attempt = 0; attempt < 100'000; ++attempt) {
    if (const double value = draw(); value >= bounds.lower && value <= bounds.upper) return value;
  }
  refuse("the prior's bounds leave too little of it to draw from");
}

template <class T, Isa kIsa>
struct PriorKernels {
  static PriorPointer<T> make(const Prior& prior, const Layout& layout);
};

}  // namespace unmix
