// A mixture of Gaussians as a prior, shared by the elements or different for each.
#pragma once

#include "model/prior/prior_model.h"

namespace unmix {

/// One component of a mixture that differs from element to element.
template <class T>
struct ElementComponent {
  Padded<T> log_weight;
  Padded<T> mean;
  Padded<T> variance;
};

template <class T>
class MixturePrior final : public PriorModel<T> {
 public:
  MixturePrior(const Mixture& mixture, const Layout& layout);

  void denoise(std::span<Denoising<T>> signals) const override;
  bool is_distribution() const override { return true; }
  void draw(RandomStream& random, T* x) const override;
  const Components* components() const override { return by_element.empty() ? &shared : nullptr; }
  bool is_scale_free() const override { return learns_; }

  /// The E step alone: returns the log-likelihood of r, less a constant. It fills `sums`, if
  /// given, and adds each element's own three sums for each component to `element_sums`.
  double expect(const Components& components, const Noisy<T>& noisy, MixtureSums* sums,
                std::span<T* const> element_sums) const;

  /// The adjoint of `denoise`, for a mixture without bounds. It turns the adjoint of the mean into
  /// that of r, given that of the mean variance, and returns that of `noisy.variance`.
  double pull_back(const Noisy<T>& noisy, double variance_adjoint, T* adjoint) const;

  Components shared;
  std::vector<ElementComponent<T>> by_element;

 private:
  bool learns_;
};

template <class T, Isa kIsa>
struct MixtureKernels {
  static void denoise(const MixturePrior<T>& prior, Denoising<T>& signal);
  static double expect(const MixturePrior<T>& prior, const Components& components,
                       const Noisy<T>& noisy, MixtureSums* sums, std::span<T* const> element_sums);
  static double pull_back(const MixturePrior<T>& prior, const Noisy<T>& noisy,
                          double variance_adjoint, T* adjoint);
};

}  // namespace unmix
