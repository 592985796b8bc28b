// The children of a path in the real model, whose unknowns lie on evenly spaced levels. The nearest
// levels follow from rounding, and a path's values from its bits.
#pragma once

#include "detect/branch_priors.h"
#include "detect/ordering.h"
#include "detect/paths.h"

UNMIX_KERNEL_BEGIN

template <class V>
class PamBranches {
  using T = typename V::Scalar;
  using B = Bits<T>;

 public:
  PamBranches(const Symbols<V>& symbols, std::size_t levels, std::size_t room, Scratch& scratch)
      : symbols_(symbols),
        size_(symbols.template unknowns<V>()),
        levels_(levels),
        priors_(symbols, levels, scratch),
        centres_(scratch.take<V>(room)),
        by_unknown_(scratch.take<V>(kTraits * size_)),
        lowest_(scratch.take<V>(size_)),
        spacing_(scratch.take<V>(size_)),
        slopes_(scratch.take<V>(size_)),
        depth_priors_(scratch.take<V>(levels)) {}

  void start(const Site<V>* sites) {
    for (std::size_t i = 0; i < size_; ++i) {
      const PamGrid<T>& grid = *symbols_.template alphabet<V>(i).grid;
      const V traits[] = {grid.lowest, grid.spacing, grid.steps, sites[i].mean, sites[i].precision};
      for (std::size_t trait = 0; trait < kTraits; ++trait)
        by_unknown_[trait * size_ + i] = traits[trait];
    }
    if (symbols_.has_priors()) priors_.load();
  }

  /// Writes the keys of the children. Returns ln of what a parent's children would weigh together,
  /// as a multiple of the parent, on average under the Gaussian prior.
  V expand(const Ordering<V>& ordering, std::size_t depth, V noise_variance,
           const Expansion& expansion, Paths<V>& paths) {
    const Step step = step_at(ordering, depth, noise_variance);
    find_centres(ordering, depth, expansion.children.size(), paths);
    if (symbols_.has_priors()) {
      make_keys<true>(expansion, step, paths);
    } else {
      make_keys<false>(expansion, step, paths);
    }
    const V count = symbols_.has_priors() ? V(1) : step.steps + 1;
    return 0.5 * log_ratio(count * count * step.flatness, step.curvature);
  }

 private:
  static constexpr std::size_t kGroup = Paths<V>::kGroup;
  enum Trait : std::uint8_t { kLowest, kSpacing, kSteps, kSiteMean, kSitePrecision, kTraits };

  /// With x and its centre counted in levels, a child costs
  /// curvature (x - centre)^2 - flatness (x - site)^2 - ln prior: the Gaussian prior is divided
  /// out.
  struct Step {
    V curvature, flatness, site, steps;
  };

  Step step_at(const Ordering<V>& ordering, std::size_t depth, V noise_variance) {
    const auto trait = [&](Trait which) HWY_ATTR {
      return symbols_.are_alike() ? by_unknown_[which * size_]
                                  : B::gather(by_unknown_ + which * size_, ordering.unknown[depth]);
    };
    const V spacing = spacing_[depth] = trait(kSpacing);
    lowest_[depth] = trait(kLowest);
    for (std::size_t level = 0; symbols_.has_priors() && level < levels_; ++level)
      depth_priors_[level] = priors_.at(ordering.unknown[depth], level);
    const V flatness = trait(kSitePrecision) * spacing * spacing;
    return {max(spacing * spacing / (ordering.variance[depth] * noise_variance), flatness),
            flatness, (trait(kSiteMean) - lowest_[depth]) / spacing, trait(kSteps)};
  }

  /// A level, moved to the top of the mantissa of 1, reads as 1 + level / levels with no
  /// conversion.
  HWY_NOINLINE void find_centres(const Ordering<V>& ordering, std::size_t depth,
                                 std::size_t parents, const Paths<V>& paths) {
    const V inverse = 1 / spacing_[depth];
    V base = ordering.offset[depth] - lowest_[depth];
    for (std::size_t k = 0; k < depth; ++k) {
      const V span = spacing_[k] * levels_;
      base = mul_add(ordering.feedback(depth)[k], lowest_[k] - span, base);
      slopes_[k] = ordering.feedback(depth)[k] * span * inverse;
    }
    const int bits = paths.branch_bits;
    const std::size_t per_word = paths.per_word;
    const V top = B::shift_left(B::low(bits), B::kMantissa - bits);
    for (std::size_t first = 0; first < parents; first += kGroup) {
      V sums[kGroup];
      UNMIX_FOR(p, 0, kGroup) sums[p] = base * inverse;
      for (std::size_t word = 0; word * per_word < depth; ++word) {
        const V* const packed = paths.words(word) + first;
        int shift = B::kMantissa - bits * static_cast<int>(per_word);
        for (std::size_t k = word * per_word; k < std::min(depth, (word + 1) * per_word); ++k) {
          UNMIX_FOR(p, 0, kGroup) {
            const V level = B::bit_and(B::shift_left(packed[p], shift), top);
            sums[p] = mul_add(B::bit_or(level, 1), slopes_[k], sums[p]);
          }
          shift += bits;
        }
      }
      UNMIX_FOR(p, 0, kGroup) centres_[first + p] = sums[p];
    }
  }

  template <bool kHasPriors>
  HWY_INLINE void make_keys(const Expansion& expansion, const Step step, Paths<V>& paths) {
    // Without priors the cheapest level is the nearest to the unbiased centre.
    const V unbias =
        kHasPriors ? 0 : step.flatness / max(step.curvature - step.flatness, 1e-6 * step.flatness);
    const int bits = paths.branch_bits;
    V* key = paths.keys;
    for (std::size_t parent = 0; parent < expansion.children.size(); ++parent) {
      const auto key_of = paths.keys_under(parent);
      const V centre = centres_[parent];
      const V so_far = paths.costs[parent];
      const auto add_child = [&](V level, V cost) HWY_ATTR UNMIX_INLINE {
        const V level_bits = B::from_number(level, bits);
        cost = mul_add(norm(level - centre), step.curvature,
                       neg_mul_add(norm(level - step.site), step.flatness, cost));
        if constexpr (kHasPriors) cost = cost - B::gather(depth_priors_, level_bits);
        *key++ = key_of(cost, level_bits);
      };
      V aim = mul_add(centre - step.site, unbias, centre);
      V window = clamp(round(aim), 0, step.steps);
      add_child(window, so_far);
      V rank = 1;
      const bool probes = parent < expansion.probed;
      for (std::size_t left = expansion.children[parent] + (probes ? 1 : 0); left > 1;
           --left, rank += 1) {
        // The rank + 1 nearest levels are adjacent, and each is one past the window of those
        // before.
        aim = aim - 0.5;
        const V wider = max(min(round(aim), step.steps - rank), 0);
        const V level = select(wider < window, wider, wider + rank);
        window = wider;
        add_child(level, select(level <= step.steps, so_far, 2 * Paths<V>::kHopeless));
      }
      if (probes) paths.probes[parent] = *--key;
    }
  }

  const Symbols<V>& symbols_;
  std::size_t size_;
  std::size_t levels_;
  BranchPriors<V> priors_;
  V* centres_;
  V* by_unknown_;
  V* lowest_;
  V* spacing_;
  V* slopes_;
  V* depth_priors_;
};

UNMIX_KERNEL_END
