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
  TreeSearch(const SearchPlan& plan, const Symbols<V>& symbols, std::size_t levels,
             Scratch& scratch)
      : plan_(plan),
        symbols_(symbols),
        size_(symbols.template unknowns<V>()),
        levels_(levels),
        level_bits_(static_cast<int>(std::bit_width(levels - 1))),
        parent_bits_(static_cast<int>(std::bit_width(plan.paths - 1))),
        per_word_(B::kMantissa / level_bits_),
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
        priors_(scratch.take<V>(levels * size_)),
        depth_priors_(scratch.take<V>(levels)),
        shares_(scratch.take<V>(levels * size_)) {
    std::fill_n(words_, 2 * (next_words_ - words_), V(0));
    std::fill_n(costs_, room_, V(0));
  }

  /// `sites` are the Gaussian priors under which `ordering` was made.
  void run(const Ordering<V>& ordering, const Site<V>* sites, V noise_variance) {
    describe_unknowns(sites);
    costs_[0] = 0;
    pruned_ = {-kHopeless, 0};
    for (std::size_t depth = 0; depth < size_; ++depth) {
      const Expansion& expansion = plan_.at(depth);
      const Step step = step_at(ordering, depth, noise_variance);
      find_centres(ordering, depth, expansion.children.size());
      expand(expansion, step);
      for (const auto& [low, high] : expansion.comparisons) {
        const V a = keys_[low], b = keys_[high];
        keys_[low] = min(a, b);
        keys_[high] = max(a, b);
      }
      keep_survivors(expansion, depth, step);
    }
    tally(plan_.at(size_ - 1).survivors);
  }

  /// ln of the odds that x is none of the paths.
  V doubt;
  /// The share of the paths' probability in which the unknown at `depth` takes this level.
  HWY_INLINE V share(V depth, std::size_t level) const {
    return B::gather(shares_ + level * size_, depth);
  }

 private:
  static constexpr double kHopeless = 1e30;
  static constexpr std::size_t kGroup = 8;
  enum Trait : std::uint8_t { kLowest, kSpacing, kSteps, kSiteMean, kSitePrecision, kTraits };

  /// With x and its centre counted in levels, a child costs
  /// curvature (x - centre)^2 - flatness (x - site)^2 - ln prior: the Gaussian prior is divided
  /// out.
  struct Step {
    V curvature, flatness, site, steps;
  };

  void describe_unknowns(const Site<V>* sites) {
    for (std::size_t i = 0; i < size_; ++i) {
      const Alphabet<T>& alphabet = symbols_.template alphabet<V>(i);
      const V traits[] = {alphabet.grid->lowest, alphabet.grid->spacing, alphabet.grid->steps,
                          sites[i].mean, sites[i].precision};
      for (std::size_t trait = 0; trait < kTraits; ++trait)
        by_unknown_[trait * size_ + i] = traits[trait];
      if (!symbols_.has_priors()) continue;
      const auto prior = symbols_.template posterior<V>(alphabet, symbols_.axis(i).stream);
      V total = 0;
      for (std::size_t j = 0; j < alphabet.points.size(); ++j) total += exp(prior.log_prior(j));
      for (std::size_t level = 0; level < levels_; ++level) priors_[level * size_ + i] = 0;
      for (std::size_t j = 0; j < alphabet.points.size(); ++j)
        priors_[alphabet.points[j].level * size_ + i] = prior.log_prior(j) - log(total);
    }
  }

  Step step_at(const Ordering<V>& ordering, std::size_t depth, V noise_variance) {
    const bool alike = symbols_.are_alike();
    const auto trait = [&](Trait which) HWY_ATTR {
      return alike ? by_unknown_[which * size_]
                   : B::gather(by_unknown_ + which * size_, ordering.unknown[depth]);
    };
    const V spacing = spacing_[depth] = trait(kSpacing);
    lowest_[depth] = trait(kLowest);
    for (std::size_t level = 0; symbols_.has_priors() && level < levels_; ++level)
      depth_priors_[level] = B::gather(priors_ + level * size_, ordering.unknown[depth]);
    const V flatness = trait(kSitePrecision) * spacing * spacing;
    return {max(spacing * spacing / (ordering.variance[depth] * noise_variance), flatness),
            flatness, (trait(kSiteMean) - lowest_[depth]) / spacing, trait(kSteps)};
  }

  /// A level, moved to the top of the mantissa of 1, reads as 1 + level / levels with no
  /// conversion.
  void find_centres(const Ordering<V>& ordering, std::size_t depth, std::size_t parents) {
    const V inverse = 1 / spacing_[depth];
    V base = ordering.offset[depth] - lowest_[depth];
    for (std::size_t k = 0; k < depth; ++k) {
      const V span = spacing_[k] * levels_;
      base = mul_add(ordering.feedback(depth)[k], lowest_[k] - span, base);
      slopes_[k] = ordering.feedback(depth)[k] * span * inverse;
    }
    for (std::size_t first = 0; first < parents; first += kGroup) {
      V sums[kGroup];
      UNMIX_FOR(p, 0, kGroup) sums[p] = base * inverse;
      for (std::size_t word = 0; word * per_word_ < depth; ++word) {
        V packed[kGroup];
        UNMIX_FOR(p, 0, kGroup)
          packed[p] = B::shift_left(words_[word * room_ + first + p],
                                    B::kMantissa - level_bits_ * static_cast<int>(per_word_));
        const V top = B::shift_left(B::low(level_bits_), B::kMantissa - level_bits_);
        for (std::size_t k = word * per_word_; k < std::min(depth, (word + 1) * per_word_); ++k) {
          UNMIX_FOR(p, 0, kGroup) {
            sums[p] = mul_add(B::bit_or(B::bit_and(packed[p], top), 1), slopes_[k], sums[p]);
            packed[p] = B::shift_left(packed[p], level_bits_);
          }
        }
      }
      UNMIX_FOR(p, 0, kGroup) centres_[first + p] = sums[p];
    }
  }

  /// A key is a cost whose last bits name the parent and the level.
  void expand(const Expansion& expansion, const Step& step) {
    // Without priors the cheapest level is the nearest to the unbiased centre.
    const V unbias = symbols_.has_priors() ? 0
                                           : step.flatness / max(step.curvature - step.flatness,
                                                                 1e-6 * step.flatness);
    const V name_mask = B::low(level_bits_ + parent_bits_);
    V* key = keys_;
    for (std::size_t parent = 0; parent < expansion.children.size(); ++parent) {
      const V centre = centres_[parent];
      const V aim = mul_add(centre - step.site, unbias, centre);
      V window = 0;
      for (std::size_t rank = 0; rank < expansion.children[parent]; ++rank) {
        // The rank + 1 nearest levels are adjacent, and each is one past the window of those
        // before.
        const V wider =
            max(min(round(aim - 0.5 * static_cast<double>(rank)), step.steps - rank), 0);
        const V level = rank == 0 ? wider : select(wider < window, wider, wider + rank);
        window = wider;
        const V level_bits = B::from_number(level, level_bits_);
        V cost = mul_add(norm(level - centre), step.curvature,
                         neg_mul_add(norm(level - step.site), step.flatness, costs_[parent]));
        if (symbols_.has_priors()) cost = cost - B::gather(depth_priors_, level_bits);
        cost = select((level <= step.steps) & (cost < kHopeless), cost, kHopeless);
        *key++ =
            B::bit_or(B::and_not(cost, name_mask),
                      B::bit_or(level_bits, B::of(parent << static_cast<unsigned>(level_bits_))));
      }
    }
  }

  void keep_survivors(const Expansion& expansion, std::size_t depth, const Step& step) {
    const V name_mask = B::low(level_bits_ + parent_bits_);
    const V best = B::and_not(keys_[0], name_mask);
    const std::size_t last_word = depth / per_word_;
    const int place = level_bits_ * static_cast<int>(per_word_ - 1 - depth % per_word_);
    for (std::size_t path = 0; path < expansion.survivors; ++path) {
      const V name = B::bit_and(keys_[path], name_mask);
      const V parent = B::shift_right(name, level_bits_);
      costs_[path] = B::and_not(keys_[path], name_mask) - best;
      V word = 0;
      for (std::size_t w = 0; w <= last_word; ++w) {
        word = w * per_word_ < depth ? B::gather(words_ + w * room_, parent) : V(0);
        next_words_[w * room_ + path] = word;
      }
      next_words_[last_word * room_ + path] =
          B::bit_or(word, B::shift_left(B::bit_and(name, B::low(level_bits_)), place));
    }
    std::swap(words_, next_words_);

    // What was pruned earlier is taken to fare at this depth as it would under the Gaussian prior.
    const V mean_prior = symbols_.has_priors() ? V(1) : step.steps + 1;
    pruned_ = shifted(pruned_,
                      best + 0.5 * log(mean_prior * mean_prior * step.flatness / step.curvature));
    const V edge = costs_[expansion.survivors - 1];
    V losers = 0;
    for (std::size_t i = expansion.survivors; i < expansion.candidates; ++i)
      losers += exp(best + edge - B::and_not(keys_[i], name_mask));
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
    for (std::size_t depth = 0; depth < size_; ++depth) {
      const V* const words = words_ + depth / per_word_ * room_;
      const int place = level_bits_ * static_cast<int>(per_word_ - 1 - depth % per_word_);
      for (std::size_t path = 0; path < paths; ++path)
        centres_[path] =
            B::to_number(B::bit_and(B::shift_right(words[path], place), B::low(level_bits_)));
      for (std::size_t first = 0; first < levels_; first += 2) {
        V sums[2] = {0, 0};
        for (std::size_t path = 0; path < paths; ++path) {
          UNMIX_FOR(i, 0, 2) sums[i] += select(equal(centres_[path], first + i), weights[path], 0);
        }
        UNMIX_FOR(i, 0, 2) shares_[(first + i) * size_ + depth] = sums[i] * normaliser;
      }
    }
  }

  const SearchPlan& plan_;
  const Symbols<V>& symbols_;
  std::size_t size_;
  std::size_t levels_;
  int level_bits_;
  int parent_bits_;
  std::size_t per_word_;
  std::size_t room_;
  V* words_;  ///< [word, path], the earliest depth in the highest bits
  V* next_words_;
  V* costs_;  ///< Above that of the best path
  V* centres_;
  V* keys_;
  V* by_unknown_;
  V* lowest_;
  V* spacing_;
  V* slopes_;
  V* priors_;  ///< [level, unknown]
  V* depth_priors_;
  V* shares_;
  LogSum<V> pruned_;  ///< Relative to the best path
};

UNMIX_KERNEL_END
