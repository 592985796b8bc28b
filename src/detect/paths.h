// The survivors of a K-best search. A path's branches are packed into a few words, so that sorting
// moves next to nothing, and the probability of what is pruned is kept count of.
#pragma once

#include "core/parallel.h"
#include "detect/faults.h"
#include "model/log_sum.h"
#include "simd/bits.h"
#include "simd/sort.h"

UNMIX_KERNEL_BEGIN

template <class V>
class Paths {
  using B = Bits<typename V::Scalar>;

 public:
  /// The cost of a branch that does not exist.
  static constexpr double kHopeless = 1e30;
  /// Paths are read in groups of this many, for which there is always room.
  static constexpr std::size_t kGroup = 8;

  /// A tree of `size` depths, with up to `branches` at each node.
  Paths(const SearchPlan& plan, std::size_t size, std::size_t branches, Scratch& scratch)
      : branch_bits(static_cast<int>(std::bit_width(branches - 1))),
        name_bits(branch_bits + static_cast<int>(std::bit_width(plan.paths - 1))),
        per_word(B::kMantissa / branch_bits),
        room(std::bit_ceil(std::max(plan.paths, kGroup))),
        costs(scratch.take<V>(room)),
        keys(scratch.take<V>(2 * room + 1)),
        probes(scratch.take<V>(room)),
        size_(size),
        branches_(branches),
        words_(scratch.take<V>(2 * divide_up(size, per_word) * room)),
        next_words_(words_ + divide_up(size, per_word) * room),
        shares_(scratch.take<V>(round_up(branches, kAtOnce))) {
    std::fill_n(words_, 2 * (next_words_ - words_), V(0));
    std::fill_n(costs, room, V(0));
  }

  void start() {
    costs[0] = log_mass = 0;
    pruned_ = {-kHopeless, 0};
  }

  /// Word `index` of each path. The earliest depth has the highest bits.
  HWY_INLINE const V* words(std::size_t index) const { return words_ + index * room; }

  /// The branch that a path took at a depth, as bits.
  HWY_INLINE V branch(std::size_t path, std::size_t depth) const {
    return B::bit_and(B::shift_right(words(depth / per_word)[path], place_of(depth)),
                      B::low(branch_bits));
  }

  /// A key is a cost whose last bits name the parent and the branch.
  struct KeyMaker {
    HWY_INLINE V operator()(V cost, V branch) const {
      return B::bit_or(B::and_not(min(cost, kHopeless), name_mask), B::bit_or(branch, parent));
    }

    V name_mask;
    V parent;
  };
  HWY_INLINE KeyMaker keys_under(std::size_t parent) const {
    return {B::low(name_bits), B::of(parent << static_cast<unsigned>(branch_bits))};
  }

  /// Keeps the best of `keys`. What was pruned earlier is taken to gain `log_growth` at this depth.
  HWY_NOINLINE void keep_survivors(const Expansion& expansion, std::size_t depth, V log_growth) {
    LogSum<V> lost = untried(expansion, weight_of(log_growth));
    sort(expansion);
    const V name_mask = B::low(name_bits);
    const V best = B::and_not(keys[0], name_mask);
    const V edge = B::and_not(keys[expansion.survivors - 1], name_mask);
    V losers = 0;
    for (std::size_t i = expansion.survivors; i < expansion.candidates; ++i)
      losers += weight_of(edge - B::and_not(keys[i], name_mask));
    log_mass = log_mass - best;
    if (expansion.candidates > expansion.survivors) lost = log_add(lost, {-edge, losers}, true);
    // Where users are nearly parallel, a pruned path can do far better than the average.
    pruned_ =
        shifted(log_add(shifted(pruned_, max(log_growth, kLeastLogGrowth)), lost, true), best);
    for (std::size_t path = 0; path < expansion.survivors; ++path)
      costs[path] = B::and_not(keys[path], name_mask) - best;
    inherit_words(expansion, depth);
  }

  /// Turns the first `count` paths' costs into probabilities. Returns ln of the odds that x is none
  /// of them.
  V finish(std::size_t count) {
    count_ = count;
    V total = 0;
    for (std::size_t path = 0; path < count; ++path) {
      costs[path] = exp(-costs[path]);
      total += costs[path];
    }
    const V normaliser = 1 / total;
    for (std::size_t path = 0; path < count; ++path) costs[path] *= normaliser;
    log_mass += log(total);
    return pruned_.peak + log(pruned_.sum * normaliser);
  }

  /// After `finish`: the probability of each branch at each lane's own `depth`.
  HWY_NOINLINE const V* shares(V depth) {
    read_branches(depth);
    const V* const taken = keys;
    const V* const weights = costs;
    const std::size_t count = count_;
    for (std::size_t first = 0; first < branches_; first += kAtOnce) {
      V sums[kAtOnce] = {0, 0, 0, 0};
      for (std::size_t path = 0; path < count; ++path)
        UNMIX_FOR(i, 0, kAtOnce)
          sums[i] += B::where_equal(taken[path], B::of(first + i), weights[path]);
      UNMIX_FOR(i, 0, kAtOnce) shares_[first + i] = sums[i];
    }
    return shares_;
  }

  const int branch_bits;
  const int name_bits;
  const std::size_t per_word;
  const std::size_t room;
  V* const costs;  ///< Above that of the best path
  V* const keys;
  V* const probes;  ///< For the first parents, the key of the best child that they did not try
  V log_mass;       ///< After `finish`: ln of the sum of e^-cost over the paths

 private:
  static constexpr double kLeastLogGrowth = -1;
  static constexpr std::size_t kAtOnce = 4;

  HWY_INLINE int place_of(std::size_t depth) const {
    return branch_bits * static_cast<int>(per_word - 1 - depth % per_word);
  }

  /// The weight of the children that were not tried. A parent has about `growth` likely ones, which
  /// is several where y says little of the unknown, and they weigh as the last that was scored.
  LogSum<V> untried(const Expansion& expansion, V growth) const {
    const V name_mask = B::low(name_bits);
    LogSum<V> sum{-kHopeless, 0};
    const V* only_child = keys;
    for (std::size_t parent = 0; parent < expansion.probed; ++parent) {
      sum.peak = max(sum.peak, -B::and_not(probes[parent], name_mask));
      only_child += expansion.children[parent];
    }
    for (std::size_t parent = 0; parent < expansion.probed; ++parent) {
      const V weight = weight_of(-B::and_not(probes[parent], name_mask) - sum.peak);
      sum.sum = mul_add(weight, max(growth - expansion.children[parent], 1), sum.sum);
    }
    if (!any(growth > 1)) return sum;
    LogSum<V> rest{-keys[0], 0};
    for (; only_child != keys + expansion.candidates; ++only_child)
      rest.sum += weight_of(min(keys[0] - *only_child, 30));
    const LogSum<V> all = log_add(sum, {rest.peak, rest.sum * (growth - 1)}, true);
    const auto matters = (growth > 1) & (rest.sum > 0);
    return {select(matters, all.peak, sum.peak), select(matters, all.sum, sum.sum)};
  }

  HWY_INLINE void sort(const Expansion& expansion) {
    const std::size_t size = std::bit_ceil(std::max(expansion.candidates, kSortGroup));
    std::fill(keys + expansion.candidates, keys + size, V(2 * kHopeless));
    sort_smallest(keys, size, expansion.survivors);
  }

  HWY_NOINLINE void inherit_words(const Expansion& expansion, std::size_t depth) {
    const std::size_t survivors = expansion.survivors;
    const std::size_t parents = expansion.children.size();
    const V* const names = keys;
    const V name_mask = B::low(name_bits);
    const V branch_mask = B::low(branch_bits);
    const int shift = branch_bits;
    const int place = place_of(depth);
    for (std::size_t w = 0; w * per_word <= depth; ++w) {
      const V* const from = words(w);
      V* const to = next_words_ + w * room;
      const bool is_started = w * per_word < depth;
      const bool is_last = w == depth / per_word;
      for (std::size_t path = 0; path < survivors; ++path) {
        const V name = B::bit_and(names[path], name_mask);
        const V word = is_started ? B::gather(from, B::shift_right(name, shift), parents) : V(0);
        to[path] =
            is_last ? B::bit_or(word, B::shift_left(B::bit_and(name, branch_mask), place)) : word;
      }
    }
    std::swap(words_, next_words_);
  }

  /// Writes each path's branch at `depth` over the keys.
  HWY_INLINE void read_branches(V depth) {
    V* const taken = keys;
    const std::size_t count = count_;
    const V word = floor((depth + 0.5) * (1.0 / static_cast<double>(per_word)));
    const V place =
        B::from_number((mul_add(word, per_word, per_word - 1) - depth) * branch_bits, 6);
    std::copy_n(words(0), count, taken);
    for (std::size_t w = 1; w * per_word < size_; ++w) {
      const auto here = equal(word, w);
      const V* const from = words(w);
      for (std::size_t path = 0; path < count; ++path)
        taken[path] = select(here, from[path], taken[path]);
    }
    const V mask = B::low(branch_bits);
    for (std::size_t path = 0; path < count; ++path)
      taken[path] = B::bit_and(B::shift_right(taken[path], place), mask);
  }

  std::size_t size_;
  std::size_t branches_;
  V* words_;  ///< [word, path]
  V* next_words_;
  V* shares_;
  std::size_t count_ = 0;
  LogSum<V> pruned_;  ///< Relative to the best path
};

UNMIX_KERNEL_END
