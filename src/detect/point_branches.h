// The children of a path in the complex model, for any constellation. Every point is scored, and
// each parent keeps its best.
#pragma once

#include "detect/branch_priors.h"
#include "detect/ordering.h"
#include "detect/paths.h"

UNMIX_KERNEL_BEGIN

template <class V>
class PointBranches {
  using T = typename V::Scalar;
  using B = Bits<T>;
  using C = Complex<V>;

 public:
  PointBranches(const Symbols<V>& symbols, std::size_t points, std::size_t, Scratch& scratch)
      : symbols_(symbols),
        size_(symbols.template unknowns<C>()),
        points_(points),
        priors_(symbols, points, scratch),
        values_(scratch.take<C>(symbols.constellations() * points)),
        by_unknown_(scratch.take<V>(kTraits * size_)),
        first_value_(scratch.take<V>(size_)),
        children_(scratch.take<Child>(points)) {
    std::fill_n(values_, symbols.constellations() * points, zero<C>());
    for (std::size_t k = 0; k < size_; ++k) {
      const auto& own = symbols.modulation(k).plane.points;
      const std::size_t first = symbols.constellation_of(k) * points;
      for (const auto& point : own) values_[first + point.level] = value_of<C>(point);
      by_unknown_[kFirstValue * size_ + k] = B::of(first);
      by_unknown_[kCount * size_ + k] = own.size();
    }
  }

  void start(const Site<C>* sites) {
    for (std::size_t k = 0; k < size_; ++k) {
      by_unknown_[kSiteReal * size_ + k] = sites[k].mean.re;
      by_unknown_[kSiteImaginary * size_ + k] = sites[k].mean.im;
      by_unknown_[kSitePrecision * size_ + k] = sites[k].precision;
    }
    if (symbols_.has_priors()) priors_.load();
  }

  /// As for `PamBranches`.
  V expand(const Ordering<C>& ordering, std::size_t depth, V noise_variance,
           const Expansion& expansion, Paths<V>& paths) {
    const V unknown = ordering.unknown[depth];
    const V flatness = trait(kSitePrecision, unknown);
    const V curvature = max(1 / (ordering.variance[depth] * noise_variance), flatness);
    first_value_[depth] = trait(kFirstValue, unknown);
    list_children(unknown, first_value_[depth], flatness);
    V* keys = paths.keys;
    for (std::size_t parent = 0; parent < expansion.children.size(); ++parent) {
      C centre = ordering.offset[depth];
      for (std::size_t k = 0; k < depth; ++k) {
        const C value = B::gather(values_, B::bit_or(first_value_[k], paths.branch(parent, k)));
        centre = mul_add(ordering.feedback(depth)[k], value, centre);
      }
      const std::size_t tried = expansion.children[parent];
      const bool probes = parent < expansion.probed;
      keep_best(centre, curvature, paths, parent, {keys, tried + (probes ? 1 : 0)});
      keys += tried;
      if (probes) paths.probes[parent] = *keys;
    }
    const V count = symbols_.has_priors() ? V(1) : trait(kCount, unknown);
    return log_ratio(count * flatness, curvature);
  }

 private:
  enum Trait : std::uint8_t {
    kFirstValue,
    kCount,
    kSiteReal,
    kSiteImaginary,
    kSitePrecision,
    kTraits
  };

  /// A child costs curvature |x - centre|^2, plus its own cost, which is the same under every
  /// parent: -flatness |x - site|^2 - ln prior.
  struct Child {
    C value;
    V own_cost;
  };

  HWY_INLINE V trait(Trait which, V unknown) const {
    return B::gather(by_unknown_ + which * size_, unknown);
  }

  void list_children(V unknown, V first_value, V flatness) {
    const C site(trait(kSiteReal, unknown), trait(kSiteImaginary, unknown));
    const V count = trait(kCount, unknown);
    for (std::size_t j = 0; j < points_; ++j) {
      const C value =
          symbols_.constellations() == 1 ? values_[j] : B::gather(values_ + j, first_value);
      const V log_prior = symbols_.has_priors() ? priors_.at(unknown, j) : V(0);
      children_[j] = {value,
                      select(count > j, neg_mul_add(norm(value - site), flatness, -log_prior),
                             2 * Paths<V>::kHopeless)};
    }
  }

  /// An insertion sort that every lane can follow.
  HWY_INLINE void keep_best(C centre, V curvature, const Paths<V>& paths, std::size_t parent,
                            std::span<V> kept) const {
    const auto key_of = paths.keys_under(parent);
    const V so_far = paths.costs[parent];
    const std::span<V> rest = kept.subspan(1);
    V best = 2 * Paths<V>::kHopeless;
    std::ranges::fill(rest, best);
    for (std::size_t j = 0; j < points_; ++j) {
      const V key = key_of(
          mul_add(norm(children_[j].value - centre), curvature, so_far + children_[j].own_cost),
          B::of(j));
      V loser = max(best, key);
      best = min(best, key);
      for (V& place : rest) {
        const V held = place;
        place = min(held, loser);
        loser = max(held, loser);
      }
    }
    kept[0] = best;
  }

  const Symbols<V>& symbols_;
  std::size_t size_;
  std::size_t points_;
  BranchPriors<C> priors_;
  C* values_;  ///< [constellation, branch]
  V* by_unknown_;
  V* first_value_;  ///< At each depth, as bits
  Child* children_;
};

UNMIX_KERNEL_END
