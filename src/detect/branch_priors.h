// The prior of each branch of the search.
#pragma once

#include "detect/symbols.h"
#include "simd/bits.h"

UNMIX_KERNEL_BEGIN

template <class E>
class BranchPriors {
  using V = RealOf<E>;

 public:
  BranchPriors(const Symbols<V>& symbols, std::size_t branches, Scratch& scratch)
      : symbols_(symbols),
        size_(symbols.template unknowns<E>()),
        branches_(branches),
        by_unknown_(scratch.take<V>(branches * size_)) {}

  /// For the priors of this block.
  void load() {
    for (std::size_t i = 0; i < size_; ++i) {
      const auto& points = symbols_.template alphabet<E>(i).points;
      const auto prior = symbols_.template posterior<E>(i);
      V total = 0;
      for (std::size_t j = 0; j < points.size(); ++j) total += exp(prior.log_prior(j));
      const V log_total = log(total);
      for (std::size_t j = points.size(); j < branches_; ++j) by_unknown_[j * size_ + i] = 0;
      for (std::size_t j = 0; j < points.size(); ++j)
        by_unknown_[points[j].level * size_ + i] = prior.log_prior(j) - log_total;
    }
  }

  /// ln P(branch), for each lane's own unknown.
  HWY_INLINE V at(V unknown, std::size_t branch) const {
    return Bits<typename V::Scalar>::gather(by_unknown_ + branch * size_, unknown);
  }

 private:
  const Symbols<V>& symbols_;
  std::size_t size_;
  std::size_t branches_;
  V* by_unknown_;  ///< [branch, unknown]
};

UNMIX_KERNEL_END
