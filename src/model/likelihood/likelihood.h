// What every likelihood provides: what y says of z = Ax. A kind is one file, and a line in
// kernel.cpp.
#pragma once

#include <memory>

#include "core/isa.h"
#include "core/padded.h"
#include "unmix/prior.h"

namespace unmix {

/// Means over the measurements, of ln p(y | p) where z + w is Gaussian about the prediction p.
struct Scores {
  double curvature;  ///< Of -d^2 ln p(y | p) / dp^2
  double energy;     ///< Of the squared score, d ln p(y | p) / dp
  /// How badly p predicts y: the mean squared error, or what stands in for it.
  double prediction_error;
};

template <class T>
class Likelihood {
 public:
  virtual ~Likelihood() = default;

  /// Turns y, in the caller's units, into what `score` needs of it, in units `scale` times those.
  virtual void observe(std::span<const double> y, double scale, Padded<T>& observed) const = 0;
  /// Writes the score of each of `size` measurements, where z + w has this mean and variance.
  virtual Scores score(const T* observed, const T* predicted, double variance, std::size_t size,
                       T* score) const = 0;
  /// Whether y is z + w itself, which solvers have shorter forms for.
  virtual bool is_additive() const { return false; }
  /// Whether y would change if z and w were scaled.
  virtual bool reveals_scale() const { return true; }
};

template <class T>
using LikelihoodPointer = std::shared_ptr<const Likelihood<T>>;

template <class T, Isa kIsa>
struct LikelihoodKernels {
  static LikelihoodPointer<T> make(const std::optional<Quantiser>& quantiser);
};

/// Throws for one that is not valid.
template <class T>
LikelihoodPointer<T> make_likelihood(const std::optional<Quantiser>& quantiser) {
  return dispatch(active_isa(),
                  [&](auto tag) { return LikelihoodKernels<T, tag>::make(quantiser); });
}

}  // namespace unmix
