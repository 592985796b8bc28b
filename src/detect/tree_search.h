// A K-best search of the real model. A path's symbols are packed into a few words, so that sorting
// moves next to nothing, and the probability of what is pruned is kept count of.
#pragma once

#include "detect/ordering.h"
#include "model/log_sum.h"

UNMIX_KERNEL_BEGIN

template <class V>
class TreeSearch {
  using T = typename V::Scalar;
  using B = Bits<T>;

 public:
  TreeSearch(const SearchPlan& plan, const Symbols<V>& symbols, std::size_t rungs, Scratch& scratch)
      : plan_(plan),
        symbols_(symbols),
        size_(symbols.template unknowns<V>()),
        rungs_(rungs),
        rung_bits_(static_cast<int>(std::bit_width(rungs - 1))),
        parent_bits_(static_cast<int>(std::bit_width(plan.paths - 1))),
        per_word_(B::kMantissa / rung_bits_),
        room_(std::bit_ceil(std::max(plan.paths, kGroup))),
        words_(scratch.take<V>(2 * divide_up(size_, per_word_) * room_)),
        next_words_(words_ + divide_up(size_, per_word_) * room_),
        costs_(scratch.take<V>(room_)),
        centres_(scratch.take<V>(room_)),
        keys_(scratch.take<V>(2 * room_)),
        by_unknown_(scratch.take<V>(kTraits * size_)),
        lowest_(scratch.take<V>(size_)),
        spacing_(scratch.take<V>(size_)),
        slopes_(scratch.take<V>(size_)),
        priors_(scratch.take<V>(rungs * size_)),
        level_priors_(scratch.take<V>(rungs)),
        shares_(scratch.take<V>(rungs * size_)) {
    std::fill_n(words_, 2 * (next_words_ - words_), V(0));
    std::fill_n(costs_, room_, V(0));
  }

  /// `sites` are the Gaussian priors under which `ordering` was made.
  void run(const Ordering<V>& ordering, const Site<V>* sites, V noise_variance) {
    describe_unknowns(sites);
    costs_[0] = 0;
    pruned_ = {-kHopeless, 0};
    for (std::size_t level = 0; level < size_; ++level) {
      const Expansion& expansion = plan_.at(level);
      const Step step = step_at(ordering, level, noise_variance);
      find_centres(ordering, level, expansion.children.size());
      expand(expansion, step);
      for (const auto& [low, high] : expansion.comparisons) {
        const V a = keys_[low], b = keys_[high];
        keys_[low] = min(a, b);
        keys_[high] = max(a, b);
      }
      keep_survivors(expansion, level, step);
    }
    tally(plan_.at(size_ - 1).survivors);
  }

  /// ln of the odds that x is none of the paths.
  V doubt;
  /// The share of the paths' probability in which the unknown at `level` takes this rung.
  HWY_INLINE V share(V level, std::size_t rung) const {
    return B::gather(shares_ + rung * size_, level);
  }

 private:
  static constexpr double kHopeless = 1e30;
  static constexpr std::size_t kGroup = 8;
  enum Trait : std::uint8_t { kLowest, kSpacing, kSteps, kSiteMean, kSitePrecision, kTraits };

  /// With x and its centre counted in rungs, a child costs
  /// curvature (x - centre)^2 - flatness (x - site)^2 - ln prior: the Gaussian prior is divided
  /// out.
  struct Step {
    V curvature, flatness, site, steps;
  };

  void describe_unknowns(const Site<V>* sites) {
    for (std::size_t i = 0; i < size_; ++i) {
      const Alphabet<T>& alphabet = symbols_.template alphabet<V>(i);
      const V traits[] = {alphabet.ladder->lowest, alphabet.ladder->spacing, alphabet.ladder->steps,
                          sites[i].mean, sites[i].precision};
      for (std::size_t trait = 0; trait < kTraits; ++trait)
        by_unknown_[trait * size_ + i] = traits[trait];
      if (!symbols_.has_priors()) continue;
      const auto prior = symbols_.template posterior<V>(alphabet, symbols_.axis(i).stream);
      V total = 0;
      for (std::size_t j = 0; j < alphabet.points.size(); ++j) total += exp(prior.log_prior(j));
      for (std::size_t rung = 0; rung < rungs_; ++rung) priors_[rung * size_ + i] = 0;
      for (std::size_t j = 0; j < alphabet.points.size(); ++j)
        priors_[alphabet.points[j].rung * size_ + i] = prior.log_prior(j) - log(total);
    }
  }

  Step step_at(const Ordering<V>& ordering, std::size_t level, V noise_variance) {
    const bool alike = symbols_.are_alike();
    const auto trait = [&](Trait which) HWY_ATTR {
      return alike ? by_unknown_[which * size_]
                   : B::gather(by_unknown_ + which * size_, ordering.unknown[level]);
    };
    const V spacing = spacing_[level] = trait(kSpacing);
    lowest_[level] = trait(kLowest);
    for (std::size_t rung = 0; symbols_.has_priors() && rung < rungs_; ++rung)
      level_priors_[rung] = B::gather(priors_ + rung * size_, ordering.unknown[level]);
    const V flatness = trait(kSitePrecision) * spacing * spacing;
    return {max(spacing * spacing / (ordering.variance[level] * noise_variance), flatness),
            flatness, (trait(kSiteMean) - lowest_[level]) / spacing, trait(kSteps)};
  }

  /// A rung, moved to the top of the mantissa of 1, reads as 1 + rung / rungs with no conversion.
  void find_centres(const Ordering<V>& ordering, std::size_t level, std::size_t parents) {
    const V inverse = 1 / spacing_[level];
    V base = ordering.offset[level] - lowest_[level];
    for (std::size_t k = 0; k < level; ++k) {
      const V span = spacing_[k] * rungs_;
      base = mul_add(ordering.pull(level)[k], lowest_[k] - span, base);
      slopes_[k] = ordering.pull(level)[k] * span * inverse;
    }
    for (std::size_t first = 0; first < parents; first += kGroup) {
      V sums[kGroup];
      UNMIX_FOR(p, 0, kGroup) sums[p] = base * inverse;
      for (std::size_t word = 0; word * per_word_ < level; ++word) {
        V packed[kGroup];
        UNMIX_FOR(p, 0, kGroup)
          packed[p] = B::up(words_[word * room_ + first + p],
                            B::kMantissa - rung_bits_ * static_cast<int>(per_word_));
        const V top = B::up(B::low(rung_bits_), B::kMantissa - rung_bits_);
        for (std::size_t k = word * per_word_; k < std::min(level, (word + 1) * per_word_); ++k) {
          UNMIX_FOR(p, 0, kGroup) {
            sums[p] = mul_add(B::either(B::both(packed[p], top), 1), slopes_[k], sums[p]);
            packed[p] = B::up(packed[p], rung_bits_);
          }
        }
      }
      UNMIX_FOR(p, 0, kGroup) centres_[first + p] = sums[p];
    }
  }

  /// A key is a cost whose last bits name the parent and the rung.
  void expand(const Expansion& expansion, const Step& step) {
    // Without priors the cheapest rung is the nearest to the unbiased centre.
    const V unbias = symbols_.has_priors() ? 0
                                           : step.flatness / max(step.curvature - step.flatness,
                                                                 1e-6 * step.flatness);
    const V name_mask = B::low(rung_bits_ + parent_bits_);
    V* key = keys_;
    for (std::size_t parent = 0; parent < expansion.children.size(); ++parent) {
      const V centre = centres_[parent];
      const V aim = mul_add(centre - step.site, unbias, centre);
      V window = 0;
      for (std::size_t rank = 0; rank < expansion.children[parent]; ++rank) {
        // The rank + 1 nearest rungs are adjacent, and each is one past the window of those before.
        const V wider =
            max(min(round(aim - 0.5 * static_cast<double>(rank)), step.steps - rank), 0);
        const V rung = rank == 0 ? wider : select(wider < window, wider, wider + rank);
        window = wider;
        const V rung_bits = B::from_number(rung, rung_bits_);
        V cost = mul_add(norm(rung - centre), step.curvature,
                         mul_sub(norm(rung - step.site), step.flatness, costs_[parent]));
        if (symbols_.has_priors()) cost = cost - B::gather(level_priors_, rung_bits);
        cost = select((rung <= step.steps) & (cost < kHopeless), cost, kHopeless);
        *key++ =
            B::either(B::without(cost, name_mask),
                      B::either(rung_bits, B::of(parent << static_cast<unsigned>(rung_bits_))));
      }
    }
  }

  void keep_survivors(const Expansion& expansion, std::size_t level, const Step& step) {
    const V name_mask = B::low(rung_bits_ + parent_bits_);
    const V best = B::without(keys_[0], name_mask);
    const std::size_t last_word = level / per_word_;
    const int place = rung_bits_ * static_cast<int>(per_word_ - 1 - level % per_word_);
    for (std::size_t path = 0; path < expansion.survivors; ++path) {
      const V name = B::both(keys_[path], name_mask);
      const V parent = B::down(name, rung_bits_);
      costs_[path] = B::without(keys_[path], name_mask) - best;
      V word = 0;
      for (std::size_t w = 0; w <= last_word; ++w) {
        word = w * per_word_ < level ? B::gather(words_ + w * room_, parent) : V(0);
        next_words_[w * room_ + path] = word;
      }
      next_words_[last_word * room_ + path] =
          B::either(word, B::up(B::both(name, B::low(rung_bits_)), place));
    }
    std::swap(words_, next_words_);

    // What was pruned earlier is taken to fare at this level as it would under the Gaussian prior.
    const V mean_prior = symbols_.has_priors() ? V(1) : step.steps + 1;
    pruned_ = shifted(pruned_,
                      best + 0.5 * log(mean_prior * mean_prior * step.flatness / step.curvature));
    const V edge = costs_[expansion.survivors - 1];
    V losers = 0;
    for (std::size_t i = expansion.survivors; i < expansion.candidates; ++i)
      losers += exp(best + edge - B::without(keys_[i], name_mask));
    if (expansion.candidates > expansion.survivors)
      pruned_ = log_add(pruned_, {-edge, losers}, true);
  }

  void tally(std::size_t paths) {
    V* const weights = costs_;
    V total = 0;
    for (std::size_t path = 0; path < paths; ++path) {
      weights[path] = exp(-costs_[path]);
      total += weights[path];
    }
    doubt = pruned_.peak + log(pruned_.sum / total);
    const V normaliser = 1 / total;
    for (std::size_t level = 0; level < size_; ++level) {
      const V* const words = words_ + level / per_word_ * room_;
      const int place = rung_bits_ * static_cast<int>(per_word_ - 1 - level % per_word_);
      for (std::size_t path = 0; path < paths; ++path)
        centres_[path] = B::to_number(B::both(B::down(words[path], place), B::low(rung_bits_)));
      for (std::size_t first = 0; first < rungs_; first += 2) {
        V sums[2] = {0, 0};
        for (std::size_t path = 0; path < paths; ++path) {
          UNMIX_FOR(i, 0, 2) sums[i] += select(equal(centres_[path], first + i), weights[path], 0);
        }
        UNMIX_FOR(i, 0, 2) shares_[(first + i) * size_ + level] = sums[i] * normaliser;
      }
    }
  }

  const SearchPlan& plan_;
  const Symbols<V>& symbols_;
  std::size_t size_;
  std::size_t rungs_;
  int rung_bits_;
  int parent_bits_;
  std::size_t per_word_;
  std::size_t room_;
  V* words_;  ///< [word, path], the earliest level in the highest bits
  V* next_words_;
  V* costs_;  ///< Above that of the best path
  V* centres_;
  V* keys_;
  V* by_unknown_;
  V* lowest_;
  V* spacing_;
  V* slopes_;
  V* priors_;  ///< [rung, unknown]
  V* level_priors_;
  V* shares_;
  LogSum<V> pruned_;  ///< Relative to the best path
};

UNMIX_KERNEL_END
