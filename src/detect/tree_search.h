// A K-best search of the real model (`E` real) or the complex one.
//
//   1. A Gaussian posterior is written as a chain, the surest unknown first.
//   2. At each depth every path tries its nearest children. A child's cost is that of the chain,
//      with the Gaussian prior divided out and the true one put in.
//   3. The best survive. The others are taken to fare later as they would under the Gaussian prior,
//      which gives the odds that x is none of the survivors.
#pragma once

#include "detect/pam_branches.h"
#include "detect/point_branches.h"

UNMIX_KERNEL_BEGIN

template <class E>
class TreeSearch {
  using V = RealOf<E>;

 public:
  TreeSearch(const SearchPlan& plan, const Symbols<V>& symbols, std::size_t branches,
             Scratch& scratch)
      : plan_(plan),
        size_(symbols.template unknowns<E>()),
        ordering_(size_, scratch),
        paths_(plan, size_, branches, scratch),
        branches_(symbols, branches, paths_.room, scratch) {}

  /// Eq. 1, for a new covariance.
  void order(const InverseFactor<E>& factor) { ordering_.order(factor); }

  /// `sites` are the Gaussian priors of the posterior whose mean is `mean`.
  void run(const E* mean, const Site<E>* sites, V noise_variance) {
    ordering_.centre(mean);
    branches_.start(sites);
    paths_.start();
    log_rivals = 0;
    for (std::size_t depth = 0; depth < size_; ++depth) {
      const Expansion& expansion = plan_.at(depth);
      const V log_growth =
          branches_.expand(ordering_, depth, noise_variance, expansion, paths_);  // Eq. 2
      paths_.keep_survivors(expansion, depth, log_growth);                        // Eq. 3
      log_rivals += log_growth;
    }
    pruned_log_odds = paths_.finish(plan_.at(size_ - 1).survivors);
    log_mass = paths_.log_mass;
  }

  /// Whether naming a key leaves its cost seven bits or more.
  bool has_room_for_names() const {
    return paths_.name_bits + 7 <= Bits<typename V::Scalar>::kMantissa;
  }

  /// For each branch, the share of the paths' probability in which an unknown takes it. Valid until
  /// the next call.
  HWY_INLINE const V* shares(std::size_t unknown) {
    return paths_.shares(ordering_.depth_of[unknown]);
  }

  /// ln of the odds that x is none of the paths.
  V pruned_log_odds;
  /// ln of how many wrong candidates may be expected to explain y as well as the right one does.
  V log_rivals;
  /// ln of the sum of e^-cost over the paths.
  V log_mass;

 private:
  const SearchPlan& plan_;
  std::size_t size_;
  Ordering<E> ordering_;
  Paths<V> paths_;
  std::conditional_t<kIsComplex<E>, PointBranches<V>, PamBranches<V>> branches_;
};

UNMIX_KERNEL_END
