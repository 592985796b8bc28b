// A prior in the form that the scalar step reads: in working units, and part by part, so that a
// complex element is two reals of half its variance.
#pragma once

#include <array>
#include <optional>

#include "core/padded.h"
#include "model/alphabet.h"
#include "simd/random.h"
#include "unmix/prior.h"

namespace unmix {

struct Component {
  double weight = 0;
  std::complex<double> mean = 0;
  double variance = 0;
};

/// What EM needs of a component: sums of its responsibility times 1, x - mean and (x - mean)^2.
struct ComponentSums {
  double count = 0;
  double first = 0;
  double second = 0;
};
using MixtureSums = std::array<ComponentSums, Mixture::kMaxComponents>;

/// A mixture that all elements share. Each signal learns its own copy.
struct Components {
  std::vector<Component> list;
  Bounds bounds;

  /// E x^2 of a part, ignoring the bounds.
  double power(std::size_t parts) const;
  void rescale(double factor);
  bool is_bernoulli_gaussian() const;
  bool is_bounded() const { return bounds != Bounds{}; }
  /// The M step. Spikes stay where they are, and so do all means unless `moves_means`.
  void learn(const MixtureSums& sums, bool moves_means);
  Mixture in_units(double unit, std::size_t parts) const;
};

/// One component of a mixture that differs from element to element.
template <class T>
struct ElementComponent {
  Padded<T> log_weight;
  Padded<T> mean;
  Padded<T> variance;
};

/// r = x + Gaussian noise.
template <class T>
struct Noisy {
  const T* r;
  double variance;
  const T* variances;  ///< If not null, one for each element instead
  std::size_t size;
  std::size_t parts;
};

/// Both parts of a complex element get the same variance.
template <class T>
struct Estimate {
  T* mean;
  T* variance;
};

template <class T>
class PriorModel {
 public:
  /// Checks `prior` for a signal of `elements`.
  PriorModel(const Prior& prior, std::size_t elements, std::size_t parts);

  /// The posterior moments, under `components` if the prior is a shared mixture. Returns the mean
  /// variance. Not for a `Denoiser`.
  double denoise(const Components& components, const Noisy<T>& noisy, const Estimate<T>& estimate,
                 MixtureSums* sums = nullptr) const;

  /// The E step alone, for a mixture: returns the log-likelihood of r, less a constant. It fills
  /// `sums`, if given, and adds each element's own three sums for each component to `element_sums`.
  double expect(const Components& components, const Noisy<T>& noisy, MixtureSums* sums,
                std::span<T* const> element_sums) const;

  /// The adjoint of `denoise`, for a mixture without bounds. It turns the adjoint of the mean into
  /// that of r, given that of the mean variance, and returns that of `noisy.variance`.
  double pull_back(const Noisy<T>& noisy, double variance_adjoint, T* adjoint) const;

  /// Whether it is a distribution, which `SoftThreshold` and `Denoiser` are not.
  bool is_distribution() const;
  /// Draws one signal, in working units.
  void draw(RandomStream& random, T* x) const;

  const Prior prior;
  const std::size_t size;  ///< In reals
  const std::size_t parts;
  double unit = 1;  ///< The caller's x over ours
  Components shared;
  std::vector<ElementComponent<T>> by_element;
  std::optional<Modulation<T>> modulation;

 private:
  void take(const Mixture& mixture);
};

/// Sums over the measurements of what a quantiser's cells say of z = Ax.
struct Scores {
  double curvature;  ///< The mean of -d^2 ln p(y | p) / dp^2
  double energy;     ///< The mean squared score
};

template <class T, Isa kIsa>
struct ScalarKernels {
  static double denoise(const PriorModel<T>& model, const Components& components,
                        const Noisy<T>& noisy, const Estimate<T>& estimate, MixtureSums* sums);
  static double expect(const PriorModel<T>& model, const Components& components,
                       const Noisy<T>& noisy, MixtureSums* sums, std::span<T* const> element_sums);
  static double pull_back(const PriorModel<T>& model, const Noisy<T>& noisy,
                          double variance_adjoint, T* adjoint);
  static Scores score_cells(const Noisy<T>& predicted, const T* lower, const T* upper, T* score);
};

/// Writes d ln p(y | p) / dp, where y says that p plus the noise lies in [lower, upper].
template <class T>
Scores score_cells(const Noisy<T>& predicted, const T* lower, const T* upper, T* score) {
  return dispatch(active_isa(), [&](auto tag) {
    return ScalarKernels<T, tag>::score_cells(predicted, lower, upper, score);
  });
}

bool is_complex(const Prior& prior);
void check(const Quantiser& quantiser);
/// The cell that `value` lies in. A value on a threshold belongs to the cell below.
Bounds cell_of(const Quantiser& quantiser, double value);

}  // namespace unmix
